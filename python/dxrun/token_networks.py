"""A torch.nn.Module that takes tokens, as a model of text."""

import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxrun.functions import INT64, save_model
from dxrun.live_tokenizer import LiveTokenizer
from dxrun.networks import Exportable
from dxrun.program import InputError
from dxrun.worker.models import Form, Model, as_numbers, chosen_output, evaluating, holds_floats
from dxrun.worker.token_calls import TokenCall

IDS, MASK, SEGMENTS = "input_ids", "attention_mask", "token_type_ids"
EXAMPLE = "One more text, to try the model on."
EXAMPLE_TOKENS = 7


def _keywords(module: Any) -> dict[str, str]:
    """By port, the parameter of `forward` that takes it."""
    parameters = inspect.signature(module.forward).parameters
    if IDS in parameters:
        # Those of transformers that know no segments may still have the parameter.
        config = getattr(module, "config", None)
        has_segments = config is None or getattr(config, "type_vocab_size", 0) > 0
        ports = [IDS, MASK, *[SEGMENTS] * has_segments]
        return {port: port for port in ports if port in parameters}
    keywords = {}
    for place, (name, parameter) in enumerate(parameters.items()):
        if place == 0:
            keywords[IDS] = name
        elif "mask" in name and "pad" not in name:  # PyTorch's masks of padding are inverted
            keywords[MASK] = name
        elif "type" in name or "segment" in name:
            keywords[SEGMENTS] = name
        elif parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL:
            raise InputError(
                f"its parameter {name} is not known; wrap it in a module that takes {IDS}, and "
                f"{MASK} and {SEGMENTS} if it needs them"
            )
    return keywords


class TokenNetwork(Exportable):
    has_gradient = True
    obstacle = ""

    def __init__(self, module: Any, tokenizer: LiveTokenizer) -> None:
        import torch

        super().__init__(module)
        self.tokenizer = tokenizer
        self.call = TokenCall(self.module, _keywords(self.module), self.real.device)
        tokens = tokenizer.encode(EXAMPLE, EXAMPLE_TOKENS)
        self.example = {
            port: torch.tensor([tokens[port]] * 2, device=self.real.device)
            for port in self.call.keywords
        }
        if MASK in self.example:
            # A trace without padding may leave the mask out.
            self.example[MASK][1, -1] = 0
        self.free_axes = {0: "batch", 1: "tokens"}
        try:
            with self._in_use(), torch.no_grad():
                given = self.call.on(*self.example.values())
        except Exception as error:
            raise InputError(f"it does not run on its tokenizer's tokens ({error})") from error
        self.shapes = {name: one.shape for name, one in given.items() if holds_floats(one)}
        if not self.shapes:
            raise InputError("gives no floats; have it give its scores")
        self.output_names = list(self.shapes)
        names = getattr(getattr(self.module, "config", None), "id2label", None) or {}
        is_named = "logits" in self.shapes and any(names[i] != f"LABEL_{i}" for i in names)
        self.classes = [names[i] for i in sorted(names)] if is_named else []

    def _export(self, path: Path, **keywords: Any) -> None:
        import onnx
        import torch

        call, names = self.call, self.output_names

        class ByPosition(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = call.module

            def forward(self, ports: tuple[Any, ...]) -> tuple[Any, ...]:
                given = call.on(*ports)
                return tuple(given[name] for name in names)

        if "dynamic_shapes" in keywords:
            keywords["dynamic_shapes"] = (keywords["dynamic_shapes"],)
        with evaluating(self.module):
            wrapper = ByPosition().eval()
            self._write(wrapper, (tuple(self.example.values()),), path, names, **keywords)
        if self.classes:
            model = onnx.load(path)
            onnx.helper.set_model_props(model, {"classes": json.dumps(self.classes)})
            onnx.save(model, path)

    def save(self, path: Path, reason: str) -> Path:
        self.tolerance = max(self.tolerance, 1e-2)
        description = {
            "inputs": [{"name": port, "type": INT64, "dims": [0, 0]} for port in self.example],
            "outputs": [
                {"name": name, "dims": [0, *[0] * (len(shape) == 3), shape[-1]]}
                if len(shape) in (2, 3)
                else {"name": name}
                for name, shape in self.shapes.items()
            ],
            "classes": self.classes,
            "reason": reason,
        }
        with evaluating(self.module):
            return save_model(Model(self.call, Form((), np.int64)), path, description)

    def outputs(self, inputs: Sequence[str], keys: Mapping[str, Any]) -> NDArray[Any]:
        import torch

        rows = []
        with self._in_use(), torch.no_grad():
            for text in inputs:
                tokens = self.tokenizer.encode(text, keys["max_tokens"])
                given = self.call(np.array([tokens[port] for port in self.example]))
                values = as_numbers(chosen_output(given, keys.get("output_name")))[0]
                if pooling := keys.get("pooling"):
                    values = {"mean": values.mean(0), "first": values[0], "last": values[-1]}[
                        pooling
                    ]
                rows.append(values.ravel())
        return np.array(rows)
