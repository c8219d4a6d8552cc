"""Builds a graph with the names that PyTorch's TorchScript exporter would give it.

Experiments choose layers by those names, and recorded results depend on them.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from dxrun.pretrained.graph import Attribute, Graph
from dxrun.pretrained.weight_files import read_safetensors

BATCH_NORM_EPSILON = 1e-5


def scope_of(module: str) -> str:
    """As /layer1/layer1.0/conv1 is that of layer1.0.conv1."""
    scopes = [""]
    for part in module.split("."):
        scopes.append(f"{scopes[-1]}.{part}" if part.isdigit() else part)
    return "/".join(scopes)


class Traced:
    def __init__(self, safetensors: Path) -> None:
        self.weights = read_safetensors(safetensors)
        self._graph = Graph()
        self._uses: Counter[str] = Counter()

    def has(self, module: str) -> bool:
        return f"{module}.weight" in self.weights

    def parameters(self, module: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{module}.weight"], self.weights[f"{module}.bias"]

    def add(self, kind: str, scope: str, *inputs: str | np.ndarray, **attributes: Attribute) -> str:
        name = first = f"{scope}/{kind}"
        if self._uses[first]:
            name += f"_{self._uses[first]}"
        self._uses[first] += 1
        sources = [
            one if isinstance(one, str) else self._graph.constant(f"{name}_input_{place}", one)
            for place, one in enumerate(inputs)
        ]
        return self._graph.node(kind, name, sources, f"{name}_output_0", **attributes)

    def conv(
        self, x: str, module: str, norm: str = "", stride: int = 1, pad: bool = True, group: int = 1
    ) -> str:
        weight, bias = self._folded(module, norm) if norm else self.parameters(module)
        side = weight.shape[-1]
        return self.add(
            "Conv", scope_of(module), x, weight, bias, group=group, **window(side, stride, pad)
        )

    def _folded(self, module: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
        scale, shift = self.parameters(norm)
        scale = scale / np.sqrt(self.weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
        weight = self.weights[f"{module}.weight"] * scale[:, None, None, None]
        return weight, shift - self.weights[f"{norm}.running_mean"] * scale

    def classify_and_save(self, x: str, scope: str, module: str, side: int, path: Path) -> None:
        weight, bias = self.parameters(module)
        names = [self._graph.constant(f"{module}.weight", weight)]
        names.append(self._graph.constant(f"{module}.bias", bias))
        self._graph.node("Gemm", f"{scope}/Gemm", [x, *names], "logits", transB=1)
        self._graph.save(path, side, "logits", len(bias))


def window(side: int, stride: int, pad: bool) -> dict[str, Attribute]:
    pads = [side // 2 if pad else 0] * 4
    return {"kernel_shape": [side] * 2, "pads": pads, "strides": [stride] * 2}
