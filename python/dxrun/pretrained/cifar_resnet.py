"""He et al.'s residual networks for CIFAR-10, from Yerlan Idelbayev's checkpoints."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dxrun.pretrained.graph import INPUT, Attribute, Graph
from dxrun.pretrained.weight_files import read_checkpoint

SIDE = 32


class _Network(Graph):
    """A node's output has the node's name, and its weights have those of the checkpoint."""

    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        state = read_checkpoint(checkpoint)
        self.weights = {key.removeprefix("module."): array for key, array in state.items()}

    def add(self, kind: str, name: str, *inputs: str, **attributes: Attribute) -> str:
        for key in inputs:
            if key in self.weights:
                self.constant(key, self.weights[key])
        return self.node(kind, name, inputs, name, **attributes)

    def integers(self, name: str, *values: int) -> str:
        return self.constant(name, np.array(values, np.int64))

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
            ranges = {"starts": (0, 0), "ends": (SIDE, SIDE), "axes": (2, 3), "steps": (2, 2)}
            names = [self.integers(name, *values) for name, values in ranges.items()]
            x = self.add("Slice", f"{block}subsample", x, *names)
            cells = self.integers(f"{block}pads", *[0, extra, 0, 0] * 2)
            x = self.add("Pad", f"{block}widen", x, cells)
        return self.add("Relu", f"{block}relu2", self.add("Add", f"{block}add", y, x))


def export(files: Sequence[Path], target: Path) -> None:
    net = _Network(files[0])
    x = net.add("Relu", "relu1", net.conv(INPUT, "", 1))
    depth = sum(key.startswith("layer1.") and key.endswith(".conv1.weight") for key in net.weights)
    for stage in (1, 2, 3):
        for block in range(depth):
            x = net.block(x, f"layer{stage}.{block}.")
    x = net.add("Flatten", "flatten", net.add("GlobalAveragePool", "pool", x))
    x = net.add("Gemm", "linear", x, "linear.weight", "linear.bias", transB=1)
    net.save(target, SIDE, x, len(net.weights["linear.bias"]))
