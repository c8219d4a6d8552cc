"""He et al.'s residual networks for CIFAR-10 as ONNX graphs, with Yerlan Idelbayev's weights."""

from collections.abc import Mapping

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

FOLDER = (
    "https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/"
    "d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/"
)
CHECKPOINTS = {
    "resnet20": "12fca82f0bebc4135bf1f32f6e3710e61d5108578464b84fd6d7f5c1b04036c8",
    "resnet32": "d509ac1820d7f25398913559d7e81a13229b1e7adc5648e3bfa5e22dc137f850",
}
MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]


def download(name: str, file: str) -> dict[str, np.ndarray]:
    digest = CHECKPOINTS[name]
    torch.hub.download_url_to_file(f"{FOLDER}{name}-{digest[:8]}.th", file, hash_prefix=digest)
    state = torch.load(file, map_location="cpu", weights_only=True)["state_dict"]
    return {key.removeprefix("module."): tensor.numpy() for key, tensor in state.items()}


class Builder:
    """A node's output has the node's name, and its weights have those of the checkpoint."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = dict(weights)
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, name: str, *inputs: str, **attributes: object) -> str:
        node = helper.make_node(kind, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self.nodes.append(node)
        return name

    def integers(self, name: str, *values: int) -> str:
        self.weights[name] = np.array(values, np.int64)
        return name

    def conv(self, x: str, block: str, number: int, stride: int = 1) -> str:
        conv, norm = f"{block}conv{number}", f"{block}bn{number}"
        x = self.add("Conv", conv, x, f"{conv}.weight", pads=[1] * 4, strides=[stride] * 2)
        parts = [f"{norm}.{part}" for part in ["weight", "bias", "running_mean", "running_var"]]
        return self.add("BatchNormalization", norm, x, *parts)

    def block(self, x: str, block: str) -> str:
        """A shortcut that changes shape subsamples and pads with zeros, the paper's option A."""
        outputs, inputs = self.weights[f"{block}conv1.weight"].shape[:2]
        extra = (outputs - inputs) // 2
        y = self.add("Relu", f"{block}relu1", self.conv(x, block, 1, 2 if extra else 1))
        y = self.conv(y, block, 2)
        if extra:
            ranges = {"starts": (0, 0), "ends": (32, 32), "axes": (2, 3), "steps": (2, 2)}
            names = [self.integers(name, *values) for name, values in ranges.items()]
            x = self.add("Slice", f"{block}subsample", x, *names)
            cells = self.integers(f"{block}pads", *[0, extra, 0, 0] * 2)
            x = self.add("Pad", f"{block}widen", x, cells)
        return self.add("Relu", f"{block}relu2", self.add("Add", f"{block}add", y, x))


def to_onnx(name: str, weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    build = Builder(weights)
    x = build.add("Relu", "relu1", build.conv("pixels", "", 1))
    for stage in (1, 2, 3):
        for block in range((int(name.removeprefix("resnet")) - 2) // 6):
            x = build.block(x, f"layer{stage}.{block}.")
    x = build.add("Flatten", "flatten", build.add("GlobalAveragePool", "pool", x))
    x = build.add("Gemm", "linear", x, "linear.weight", "linear.bias", transB=1)
    used = {source for node in build.nodes for source in node.input}
    graph = helper.make_graph(
        build.nodes,
        name,
        [helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, ["batch", 3, 32, 32])],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", 10])],
        [
            numpy_helper.from_array(array, key)
            for key, array in build.weights.items()
            if key in used
        ],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
