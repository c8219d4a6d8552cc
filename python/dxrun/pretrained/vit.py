"""The vision transformer of Hugging Face's transformers, with the layers of its eager attention."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dxrun.pretrained.graph import INPUT
from dxrun.pretrained.traced import Traced, window

ROOT = "/inner/vit"


def _sizes(*sizes: int) -> np.ndarray:
    return np.array(sizes, np.int64)


def _number(value: float) -> np.ndarray:
    return np.array(value, np.float32)


class _Transformer(Traced):
    """A scope names a layer in the graph, and a module names its weights in the file."""

    def __init__(self, safetensors: Path, config: Path) -> None:
        super().__init__(safetensors)
        self.config = json.loads(config.read_bytes())

    def linear(self, x: str, scope: str, module: str) -> str:
        weight, bias = self.parameters(module)
        return self.add("Add", scope, bias, self.add("MatMul", scope, x, weight.T))

    def norm(self, x: str, scope: str, module: str) -> str:
        epsilon = self.config["layer_norm_eps"]
        parameters = self.parameters(module)
        return self.add("LayerNormalization", scope, x, *parameters, axis=-1, epsilon=epsilon)

    def embeddings(self) -> str:
        scope, patches = f"{ROOT}/embeddings", f"{ROOT}/embeddings/patch_embeddings"
        side = self.config["patch_size"]
        parameters = self.parameters("vit.embeddings.patch_embeddings.projection")
        x = self.add(
            "Conv", f"{patches}/projection", INPUT, *parameters, **window(side, side, pad=False)
        )
        x = self.add("Reshape", patches, x, _sizes(0, 0, -1))
        x = self.add("Transpose", patches, x, perm=[0, 2, 1])
        batch = self.add("Gather", scope, self.add("Shape", scope, INPUT), _sizes(0), axis=0)
        shape = self.add("Concat", scope, batch, _sizes(1, 1), axis=0)
        token = self.add("Expand", scope, self.weights["vit.embeddings.cls_token"], shape)
        x = self.add("Concat", scope, token, x, axis=1)
        return self.add("Add", scope, x, self.weights["vit.embeddings.position_embeddings"])

    def attention(self, x: str, scope: str, module: str) -> str:
        width = self.config["hidden_size"] // self.config["num_attention_heads"]

        def heads(part: str) -> str:
            y = self.linear(x, f"{scope}/{part[0]}_proj", f"{module}.attention.{part}")
            return self.add("Reshape", scope, y, _sizes(0, 0, -1, width))

        query = self.add("Transpose", scope, heads("query"), perm=[0, 2, 1, 3])
        key = heads("key")
        value = self.add("Transpose", scope, heads("value"), perm=[0, 2, 1, 3])
        y = self.add("MatMul", scope, query, self.add("Transpose", scope, key, perm=[0, 2, 3, 1]))
        y = self.add("Softmax", scope, self.add("Mul", scope, y, _number(width**-0.5)), axis=-1)
        y = self.add("Transpose", scope, self.add("MatMul", scope, y, value), perm=[0, 2, 1, 3])
        y = self.add("Reshape", scope, y, _sizes(0, 0, -1))
        return self.linear(y, f"{scope}/o_proj", f"{module}.output.dense")

    def gelu(self, x: str, scope: str) -> str:
        y = self.add("Erf", scope, self.add("Div", scope, x, _number(2**0.5)))
        y = self.add("Mul", scope, x, self.add("Add", scope, y, _number(1)))
        return self.add("Mul", scope, y, _number(0.5))

    def block(self, x: str, scope: str, module: str) -> str:
        y = self.norm(x, f"{scope}/layernorm_before", f"{module}.layernorm_before")
        x = self.add(
            "Add", scope, self.attention(y, f"{scope}/attention", f"{module}.attention"), x
        )
        y = self.norm(x, f"{scope}/layernorm_after", f"{module}.layernorm_after")
        y = self.linear(y, f"{scope}/mlp/fc1", f"{module}.intermediate.dense")
        y = self.gelu(y, f"{scope}/mlp/activation_fn")
        y = self.linear(y, f"{scope}/mlp/fc2", f"{module}.output.dense")
        return self.add("Add", scope, y, x)


def export(files: Sequence[Path], target: Path) -> None:
    config, safetensors = files
    net = _Transformer(safetensors, config)
    x = net.embeddings()
    for index in range(net.config["num_hidden_layers"]):
        x = net.block(x, f"{ROOT}/layers.{index}", f"vit.encoder.layer.{index}")
    x = net.norm(x, f"{ROOT}/layernorm", "vit.layernorm")
    x = net.add("Gather", "/inner", x, np.array(0, np.int64), axis=1)
    net.classify_and_save(x, "/inner/classifier", "classifier", net.config["image_size"], target)
