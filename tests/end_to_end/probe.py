"""Runs single models on arrays of floats, through tests/model/probe.cpp."""

import json
import os
import subprocess
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass
class Answer:
    refusal: str = ""
    backend: str = ""
    regresses: bool = False
    neurons: list = field(default_factory=list)  # by layer
    scores: np.ndarray = None
    gradient: np.ndarray = None  # of the scores weighted by mix()


def mix(count):
    return np.cos(np.arange(count)).astype(np.float32)


class Probe:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.process = subprocess.Popen(
            ["model_probe"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | variables,
        )

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def __call__(
        self, model, inputs, backend="auto", layer=-1, gradient=True, neurons=None, **keys
    ):
        """`inputs` are [row, feature] or [row, height, width, channel]; `model` may be a path."""
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, self.folder / "model.onnx")
            model = self.folder / "model.onnx"
        inputs = np.asarray(inputs, np.float32)
        shape = [1, 1, *inputs.shape[1:]][-3:]
        request = self.folder / "request.toml"
        request.write_text(
            f'shape = {shape}\nbackend = "{backend}"\nlayer = {layer}\n'
            + "".join(f"neurons.{k} = {json.dumps(v)}\n" for k, v in (neurons or {}).items())
            + f'gradient = {json.dumps(gradient)}\n[model]\nfile = "{model}"\n'
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        )
        inputs.tofile(request.with_suffix(".in"))
        print(request, file=self.process.stdin, flush=True)
        status, _, rest = self.process.stdout.readline().strip().partition(" ")
        if status == "refused":
            return Answer(rest)
        assert status == "ok", "the probe has died"
        used, kind, *sizes = rest.split()
        out = np.fromfile(request.with_suffix(".out"), np.float32).reshape(len(inputs), -1)
        size = inputs[0].size
        gradient = out[:, -size:].reshape(inputs.shape)
        return Answer("", used, kind == "value", list(map(int, sizes)), out[:, :-size], gradient)


def graph_model(nodes, shape, opset=17, outputs=("y",), **constants):
    """A model from x to y."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def node(kind, inputs, output="y", **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def assert_close(found, expected, tolerance=1e-4):
    """Relative to the largest expected value, which must not be zero."""
    scale = np.abs(expected).max()
    assert scale > 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)
