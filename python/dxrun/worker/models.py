"""A model that runs as it is. src/model/python_model.cpp is the other side of these calls."""

import contextlib
import functools
import itertools
import sys
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxrun.worker.classes import ContractError, settings
from dxrun.worker.rows import unpack

PASSES_KEPT = 8  # the slots of the program's evaluator
TERM = np.dtype([("tensor", "i4"), ("index", "i4"), ("weight", "f4"), ("element", "i4")])

_reading_of = functools.cache(settings)


@dataclass(frozen=True)
class Form:
    """How a model takes a batch: as an array, as a tensor on a device, as a DataFrame, or, where
    its type is `str`, as a list of texts."""

    shape: tuple[int, ...]
    dtype: Any = np.float32
    device: Any = None
    columns: dict[Any, Any] | None = None  # with their types

    def of(self, rows: NDArray[Any]) -> Any:
        rows = rows.reshape(-1, *self.shape)
        if self.dtype is str:
            return [str(text) for text in rows]
        if self.columns is not None:
            import pandas as pd

            return pd.DataFrame(rows, columns=pd.Index(list(self.columns))).astype(self.columns)
        if self.device is None:
            return rows.astype(self.dtype)
        import torch

        return torch.tensor(rows, dtype=self.dtype, device=self.device)


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def as_numbers(value: Any) -> NDArray[Any]:
    if is_tensor(value):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    return np.asarray(value)


def named_outputs(given: Any) -> dict[str, Any]:
    """An exporter flattens what is nested, so only the arrays before that keep a name."""
    if isinstance(given, list) and not all(hasattr(part, "__array__") for part in given):
        given = np.asarray(given)
    if not isinstance(given, Mapping):
        parts = given if isinstance(given, list | tuple) else [given]
        given = {f"output_{place}": part for place, part in enumerate(parts)}
    pairs = itertools.takewhile(lambda pair: hasattr(pair[1], "__array__"), given.items())
    return {str(name): array for name, array in pairs}


def holds_floats(value: Any) -> bool:
    return bool(
        value.is_floating_point() if is_tensor(value) else as_numbers(value).dtype.kind == "f"
    )


def chosen_output(given: Any, name: str | None) -> Any:
    """A domain names none where only one holds floats."""
    outputs = named_outputs(given)
    values = (
        outputs[name] if name and name in outputs else next(filter(holds_floats, outputs.values()))
    )
    return values if is_tensor(values) else np.asarray(values)


def _set_mode(network: Any, training: bool) -> None:
    try:
        network.train() if training else network.eval()
    except NotImplementedError:  # a module from torch.export has no modes
        for part in network.modules():
            part.training = training


@contextlib.contextmanager
def _weights_kept(network: Any) -> Iterator[None]:
    """A module's own `train` may merge weights, and taking them apart again would round them."""
    import torch

    changes = any(
        getattr(type(part), name) is not getattr(torch.nn.Module, name)
        for part in network.modules()
        for name in ("train", "eval")
    )
    tensors = [*network.parameters(), *network.buffers()] if changes else []
    kept = [(one, one.data, one.data.clone()) for one in tensors if one.layout == torch.strided]
    try:
        yield
    finally:
        for tensor, storage, values in kept:
            if not torch.equal(storage, values):
                storage.copy_(values)
            tensor.data = storage


@contextlib.contextmanager
def evaluating(network: Any) -> Iterator[None]:
    """Puts a module into evaluation mode, and afterwards leaves it as it was."""
    states = [(part, dict(vars(part)), part.training) for part in network.modules()]
    with _weights_kept(network):
        try:
            _set_mode(network, training=False)
            yield
        finally:
            # A parent comes before its parts, whose modes it sets too.
            for part, _, training in states:
                if part.training != training:
                    _set_mode(part, training)
            for part, state, _ in states:
                vars(part).update(state)


def logarithms(probabilities: Any) -> Any:
    import torch

    return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


def class_logits(values: Any, are_probabilities: bool) -> Any:
    """Along the last axis, where a single value stands for two classes."""
    import torch

    if values.shape[-1] == 1:
        pair = [1 - values, values] if are_probabilities else [-values / 2, values / 2]
        values = torch.cat(pair, -1)
    return logarithms(values) if are_probabilities else values


def _scores(output: Any, ending: Any, reading: Mapping[str, Any]) -> Any:
    """As src/model/onnx/scores.cpp gives them for an export."""
    kind, index = reading["kind"], reading.get("index")
    undoes = reading["probabilities"] and ending is not None
    if undoes and ending[0] == "Sigmoid":
        undoes = kind == "tags" or output.numel() == 1 or index is not None
    elif undoes:
        undoes = kind == "classes" and index is None
    values = (ending[1] if undoes else output).flatten().float()
    values = values if index is None else values[index : index + 1]
    are_probabilities = reading["probabilities"] and not undoes
    if kind == "classes":
        return class_logits(values, are_probabilities)
    return logarithms(values) - logarithms(1 - values) if are_probabilities else values


@dataclass
class Pass:
    given: Any
    outputs: dict[str, Any]
    watch: Any = None


@dataclass
class Model:
    """It gets one input at a time, so that no result depends on the batch."""

    call: Any
    form: Form
    is_module: bool = False
    description: str = ""  # as TOML, for the program
    layers: dict[str, tuple[int, int]] = field(default_factory=dict)  # channels, and their places
    passes: OrderedDict[bytes, Pass] = field(default_factory=OrderedDict)

    def describe(self) -> bytes:
        if self.is_module:
            for weights in self.call.parameters():
                weights.requires_grad_(False)
        return self.description.encode()

    def pass_on(self, row: NDArray[Any]) -> Pass:
        given = self.form.of(row)
        if not self.is_module:
            loaded = sys.modules.get("torch")
            with loaded.no_grad() if loaded else contextlib.nullcontext():
                return Pass(given, named_outputs(self.call(given)))
        import torch

        from dxrun.worker.layers import Watch

        with torch.enable_grad():
            copy = given.requires_grad_().clone()  # the module may change its input in place
            watch = Watch(copy)
            with watch.over(self.call):
                return Pass(given, named_outputs(self.call(copy)), watch)

    def _pass(self, values: bytes, numbers: bytes = b"", texts: bytes = b"") -> Pass:
        if values not in self.passes:
            found = self.pass_on(unpack(values, numbers, texts, self.form.shape))
            if not (values and self.is_module):
                return found
            self.passes[values] = found
            if len(self.passes) > PASSES_KEPT:
                self.passes.popitem(last=False)
        self.passes.move_to_end(values)
        return self.passes[values]

    def run(self, output: bytes, *row: bytes) -> bytes:
        return as_numbers(self._pass(*row).outputs[output.decode()]).astype(np.float32).tobytes()

    def _tensor(self, found: Pass, reading: Mapping[str, Any], number: int) -> Any:
        """As [channel, place]. The layers that the program lists come first, and then the scores
        and their softmax."""
        from dxrun.worker.layers import BEFORE

        names = reading["layers"]
        if number >= len(names):
            output = found.outputs[reading["output"]]
            scores = _scores(output, found.watch.endings.get(id(output)), reading)
            return (scores if number == len(names) else scores.softmax(0))[:, None]
        shape, layers = self.layers[names[number]], found.watch.layers
        # A branch may have left out only the activation.
        name = names[number] if names[number] in layers else names[number].removesuffix(BEFORE)
        if name not in layers:
            raise ContractError(
                f"its layer {name} does not run on every input, and has no values then; "
                f'leave it out, as in neurons={{"layers": ["!{name}"]}}'
            )
        values, axis = layers[name]
        if values.numel() != shape[0] * shape[1]:
            raise ContractError(f"the size of its layer {name} changes with the input")
        return values.movedim(axis, 0).reshape(shape).float()

    def read(self, reading: bytes, number: bytes, values: bytes) -> bytes:
        tensor = self._tensor(self._pass(values), _reading_of(reading), int(number))
        return as_numbers(tensor).tobytes()

    def gradient(self, reading: bytes, terms: bytes, values: bytes) -> bytes:
        import torch

        found, summands = self._pass(values), np.frombuffer(terms, TERM)
        objective: Any = torch.zeros(())
        for number in np.unique(summands["tensor"]):
            tensor = self._tensor(found, _reading_of(reading), int(number))
            weights = np.zeros(tuple(tensor.shape), np.float32)
            own = summands[summands["tensor"] == number]
            single, means = own[own["element"] != 0], own[own["element"] == 0]
            np.add.at(weights.reshape(-1), single["index"], single["weight"])
            np.add.at(weights, means["index"], means["weight"][:, None] / weights.shape[1])
            objective = objective + (tensor * torch.from_numpy(weights).to(tensor.device)).sum()
        slopes = None
        if objective.requires_grad:
            (slopes,) = torch.autograd.grad(
                objective, found.given, retain_graph=True, allow_unused=True
            )
        return bytes(len(values)) if slopes is None else as_numbers(slopes).tobytes()
