"""A torch.nn.Module as a model."""

import contextlib
import io
import itertools
import logging
import os
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxrun.estimators import OPSET
from dxrun.functions import FLOAT, first_that_runs, save_model
from dxrun.inputs import Inputs
from dxrun.worker.models import (
    Form,
    Model,
    Pass,
    as_numbers,
    chosen_output,
    evaluating,
    holds_floats,
)

RECTIFIERS = ("relu", "relu6")
WRAPPERS = {
    "DataParallel": "module",
    "DistributedDataParallel": "module",
    "OptimizedModule": "_orig_mod",  # of torch.compile
}


def unwrapped(model: Any) -> Any:
    held = WRAPPERS.get(type(model).__name__)
    return unwrapped(getattr(model, held)) if held and hasattr(model, held) else model


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """An exporter that fails prints its whole graph, some of it from C++."""
    sys.stdout.flush()
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.callback(os.close, kept := os.dup(1))
        stack.callback(os.dup2, kept, 1)
        os.dup2(stack.enter_context(open(os.devnull, "wb")).fileno(), 1)
        yield


def _reaches_input(found: Pass) -> bool:
    import torch

    sums = [one.sum() for one in found.outputs.values() if getattr(one, "requires_grad", False)]
    try:
        return bool(sums) and torch.autograd.grad(sums, found.given)[0] is not None
    except RuntimeError:  # some operator has no derivative, or no output depends on the input
        return False


class Exportable(ABC):
    """What modules of any kind of input share."""

    gives_values = False  # nothing in a module says so
    example: dict[str, Any]  # a batch, by port
    free_axes: dict[int, str]

    def __init__(self, module: Any) -> None:
        import torch

        self.module = unwrapped(module)
        tensors = [*itertools.chain(self.module.parameters(), self.module.buffers())]
        self.real = next((one for one in tensors if one.is_floating_point()), torch.zeros(()))
        rounds = self.real.dtype.itemsize < 4 or any(
            "quantized" in type(part).__module__ for part in self.module.modules()
        )
        self.tolerance = 0.1 if rounds else 1e-3
        self.exporters = {
            "PyTorch's TorchScript exporter": self._trace,  # the other takes seconds for any model
            "PyTorch's dynamo exporter": self._capture,
        }

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[None]:
        import torch

        with contextlib.ExitStack() as stack:
            stack.enter_context(evaluating(self.module))
            # No exporter knows the fused operators of that path.
            attention = torch.backends.mha
            stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
            attention.set_fastpath_enabled(False)
            yield

    @abstractmethod
    def _export(self, path: Path, **keywords: Any) -> None: ...

    def _write(
        self, module: Any, given: tuple[Any, ...], path: Path, outputs: Any, **keywords: Any
    ) -> None:
        import torch

        names = {"input_names": list(self.example), "output_names": outputs}
        with self._in_use(), _silenced():
            torch.onnx.export(module, given, path, opset_version=OPSET, **names, **keywords)

    def _trace(self, path: Path) -> None:
        self._export(path, dynamic_axes=dict.fromkeys(self.example, self.free_axes), dynamo=False)

    def _capture(self, path: Path) -> None:
        import onnx

        shapes = (self.free_axes,) * len(self.example)
        self._export(path, dynamic_shapes=shapes, dynamo=True, external_data=False)
        # Its notes hold paths and addresses, which would give the same model another checksum.
        model = onnx.load(path)
        graph = model.graph
        for part in [model, graph, *graph.node, *graph.value_info, *graph.input, *graph.output]:
            del part.metadata_props[:]
        onnx.save(model, path)


class Network(Exportable):
    def __init__(self, module: Any, inputs: Inputs) -> None:
        import torch

        super().__init__(module)
        forms = (Form(shape, self.real.dtype, self.real.device) for shape in inputs.shapes)
        with self._in_use(), torch.inference_mode(False), warnings.catch_warnings(action="ignore"):
            self.model, examples = first_that_runs(
                (Model(self.module, form, is_module=True), inputs.examples(form.shape))
                for form in forms
            )
            passes = [self.model.pass_on(row) for row in examples]
            self.has_gradient = _reaches_input(passes[0])
        self.description = self._describe(passes)
        self.output_names = list(passes[0].outputs)
        # A trace would keep to the branch that its one input took.
        branches = any(one.watch.branches for one in passes)
        self.obstacle = "its Python code reads values that follow from the input" * branches
        self.example = {"input": self.model.form.of(np.zeros((2, *self.model.form.shape)))}
        self.free_axes = {0: "batch"}

    def _describe(self, passes: list[Pass]) -> dict[str, Any]:
        from dxrun.worker.layers import BEFORE, steady_layers

        layers: dict[str, dict[str, Any]] = {}
        steady = steady_layers(self.module, [one.watch for one in passes])
        self.lacks_layers = any(one.watch.layers.keys() - steady for one in passes)
        for found in passes if self.has_gradient else []:
            for name, (values, axis) in found.watch.layers.items():
                if name not in steady:
                    continue
                channels = values.shape[axis]
                places = values.numel() // channels
                if axis == 1:
                    layers[name] = {"dims": list(values.shape), "channel_axis": 1}
                else:
                    dims = [1, places, channels] if places > 1 else [1, channels]
                    layers[name] = {"dims": dims, "channel_axis": len(dims) - 1}
                self.model.layers[name] = channels, places
                if activation := found.watch.activations.get(name):
                    layers[name] |= {"origin": name + BEFORE, "rectifies": activation in RECTIFIERS}
        outputs, watch = [], passes[0].watch
        for name, values in passes[0].outputs.items():
            ending, _, layer = watch.endings.get(id(values), ("Python", None, ""))
            if holds_floats(values):
                layer = layer or watch.layer_of.get(id(values), "")
                layer = layer if layer in steady else ""
                outputs.append({"name": name, "ending": ending, "layer": layer})
        return {
            "inputs": [{"name": "input", "type": FLOAT, "dims": [0, *self.model.form.shape]}],
            "outputs": outputs,
            "layers": [
                {"name": name} | facts for name, facts in layers.items() if BEFORE not in name
            ],
            "has_gradient": self.has_gradient,
        }

    def _export(self, path: Path, **keywords: Any) -> None:
        names = self.output_names if len(self.output_names) > 1 else None
        self._write(self.module, (self.example["input"],), path, names, **keywords)

    def save(self, path: Path, reason: str) -> Path:
        self.tolerance = max(self.tolerance, 1e-2)  # on a GPU, a batch rounds differently
        reason += ", and its layers behind the first branch are no neurons" * self.lacks_layers
        with evaluating(self.module):
            return save_model(self.model, path, self.description | {"reason": reason})

    def outputs(self, inputs: NDArray[Any], keys: Mapping[str, Any]) -> NDArray[Any]:
        import torch

        def of_batch(batch: NDArray[Any]) -> NDArray[Any]:
            values = chosen_output(self.module(self.model.form.of(batch)), keys.get("output_name"))
            return as_numbers(values).reshape(len(batch), -1)

        with self._in_use(), torch.no_grad():
            if not self.obstacle:
                with contextlib.suppress(Exception):  # some modules take only one input at a time
                    return of_batch(inputs)
            return np.concatenate([of_batch(row[None]) for row in inputs])
