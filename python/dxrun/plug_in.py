"""What a criterion or mutator in Python is given, and how its results reach the program.

The program holds a copy of this file, and runs it in each rank under the name `dxrun`. So it
imports NumPy alone. Arrays travel as bytes, and settings as TOML.
"""

import inspect
import linecache
import sys
import tomllib
import traceback
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
MOST_ITEMS = 1 << 30


@dataclass(frozen=True)
class Layer:
    """`kind` is "spatial", "dense", "logits", "softmax" or, for no classes, "output"."""

    name: str
    kind: str
    neurons: slice


@dataclass(frozen=True)
class Profile:
    """Each neuron's range and standard deviation on the training inputs."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    deviation: NDArray[np.float64]
    traces: Floats  # [input, neuron of the layers in `traced`], ordered by class
    predicted: NDArray[np.int64]  # for each of those rows


@dataclass(frozen=True)
class Subject:
    """One model, as a criterion sees it."""

    layers: list[Layer]
    _profile: Profile | None = None

    @property
    def neurons(self) -> int:
        return int(self.layers[-1].neurons.stop)

    @property
    def profile(self) -> Profile:
        if self._profile is None:
            raise AttributeError("there is no profile, unless the class says `profiled = True`")
        return self._profile


@dataclass(slots=True)
class Batch(Mapping[str, Floats]):
    """Some inputs' neurons. As a mapping, it gives each layer's columns by name."""

    neurons: Floats  # [input, neuron]
    layers: list[Layer]

    @property
    def logits(self) -> Floats:
        for layer in self.layers:
            if layer.kind == "logits":
                return self.neurons[:, layer.neurons]
        raise AttributeError(
            "[neurons] leaves out the logits, or `output` does not say that there are classes"
        )

    @property
    def predicted(self) -> NDArray[np.intp]:
        return np.asarray(self.logits.argmax(axis=1))

    def __getitem__(self, name: str) -> Floats:
        return self.neurons[:, {layer.name: layer.neurons for layer in self.layers}[name]]

    def __iter__(self) -> Any:
        return (layer.name for layer in self.layers)

    def __len__(self) -> int:
        return len(self.layers)


def layers_of(rows: Sequence[Mapping[str, Any]]) -> list[Layer]:
    return [
        Layer(row["layer"], row["kind"], slice(row["first"], row["first"] + row["neurons"]))
        for row in rows
    ]


class _ContractError(Exception):
    """Needs no traceback."""


def _text(part: bytes) -> dict[str, Any]:
    return tomllib.loads(part.decode())


class _Gauge:
    """A criterion that is calibrated on one model."""

    def __init__(self, own: Any, subject: Subject) -> None:
        self.own, self.layers, self.neurons = own, subject.layers, subject.neurons
        self.name = type(own).__name__
        self.count = getattr(own, "items", self.neurons)
        if not isinstance(self.count, int | np.integer) or not 0 < self.count <= MOST_ITEMS:
            raise _ContractError(f"{self.name}.items must be a whole number from 1 to 2^30")
        if getattr(own, "layered", True) and self.count % self.neurons:
            raise _ContractError(
                f"{self.name} has {self.count} items, which is no multiple of the {self.neurons} "
                "neurons; if they are not by neuron, say `layered = False`"
            )

    def items(self) -> bytes:
        return np.int64(self.count).tobytes()

    def _batch(self, values: bytes) -> Batch:
        return Batch(np.frombuffer(values, np.float32).reshape(-1, self.neurons), self.layers)

    def observe(self, values: bytes) -> bytes:
        """Each covered item as row * items + item, ascending."""
        batch = self._batch(values)
        rows = len(batch.neurons)
        covered = np.asarray(self.own.observe(batch))
        if covered.dtype == bool and covered.shape == (rows, self.count):
            return np.flatnonzero(covered).tobytes()
        if covered.dtype.kind not in "iu" or covered.ndim not in (1, 2) or len(covered) != rows:
            raise _ContractError(
                f"{self.name}.observe gave {covered.dtype} of shape {covered.shape}; it must give "
                f"booleans of shape ({rows}, {self.count}), or items' numbers in {rows} rows"
            )
        numbers = covered.reshape(rows, -1).astype(np.int64)
        if numbers.size and not -1 <= numbers.min() <= numbers.max() < self.count:
            raise _ContractError(f"{self.name}.observe gave an item outside 0 to {self.count - 1}")
        places = numbers + np.arange(rows)[:, None] * self.count
        return np.unique(places[numbers >= 0]).tobytes()

    def surprise(self, values: bytes) -> bytes:
        batch = self._batch(values)
        scores = np.asarray(self.own.surprise(batch), np.float64)
        if scores.shape != batch.neurons.shape[:1]:
            raise _ContractError(
                f"{self.name}.surprise gave shape {scores.shape}; it must give one number a row"
            )
        return scores.tobytes()

    def steer(self, item: bytes, values: bytes) -> bytes:
        number = int.from_bytes(item, sys.byteorder)
        slopes = np.asarray(self.own.steer(number, self._batch(values)), np.float32)
        if slopes.size != self.neurons:
            raise _ContractError(
                f"{self.name}.steer gave shape {slopes.shape}; it must give one number for each of "
                f"the {self.neurons} neurons"
            )
        return slopes.tobytes()

    def results(self, values: Floats) -> dict[str, Any]:
        found: dict[str, Any] = {"items": self.count, "observe": self.observe(values.tobytes())}
        if hasattr(self.own, "surprise"):
            found["surprise"] = self.surprise(values.tobytes())
        if hasattr(self.own, "steer"):
            found["steer"] = self.steer(bytes(8), values[0].tobytes())
        return found


def _made_up_values(subject: Subject) -> Floats:
    shares = np.random.default_rng(0).uniform(0, 1.1, (32, subject.neurons))
    if (profile := subject._profile) is not None:
        shares = profile.low + shares * (profile.high - profile.low)
    for layer in subject.layers:
        if layer.kind == "softmax":
            shares[:, layer.neurons] /= shares[:, layer.neurons].sum(axis=1, keepdims=True)
    return shares.astype(np.float32)


def _require_repeatable(gauge: _Gauge, twin: _Gauge, values: Floats) -> None:
    """Otherwise a result would depend on which rank saw which inputs."""
    first = gauge.results(values)
    for other, when in [(gauge, "calls on the same inputs"), (twin, "two objects of the class")]:
        for name, result in other.results(values).items():
            if result != first[name]:
                raise _ContractError(
                    f"{gauge.name}.{name} changes between {when}; keep no state, and seed any "
                    "random numbers"
                )
    singly = [
        np.frombuffer(gauge.observe(row.tobytes()), np.int64) + i * gauge.count
        for i, row in enumerate(values)
    ]
    if np.concatenate(singly).tobytes() != first["observe"]:
        raise _ContractError(f"{gauge.name}.observe lets one input of a batch change another's row")


class _Mutator:
    def __init__(self, own: Any) -> None:
        self.own, self.name = own, type(own).__name__

    def parameters(self) -> bytes:
        values = np.asarray(getattr(self.own, "parameters", [0]), np.float64)
        if values.ndim != 1 or not 0 < len(values) <= 100_000 or not np.isfinite(values).all():
            raise _ContractError(f"{self.name}.parameters must list 1 to 100,000 numbers")
        return values.tobytes()

    def mutate(self, pixels: bytes, shape: bytes, parameter: bytes, key: bytes) -> bytes:
        channels, height, width = np.frombuffer(shape, np.intc).tolist()
        image = np.frombuffer(pixels, np.uint8).reshape(height, width, channels).copy()
        rng = np.random.default_rng(int.from_bytes(key, sys.byteorder))
        mutant = np.asarray(self.own.mutate(image, np.frombuffer(parameter).item(), rng))
        if mutant.shape != image.shape or np.isnan(mutant).any():
            raise _ContractError(
                f"{self.name}.mutate must give grey levels of shape {image.shape}, without NaN; "
                f"it gave shape {mutant.shape}"
            )
        return np.asarray(np.clip(np.rint(mutant), 0, 255), np.uint8).tobytes()


class _Class:
    """The user's class, with its options."""

    def __init__(self, own: type, options: dict[str, Any], is_criterion: bool) -> None:
        self.own, self.options = own, options
        try:
            inspect.signature(own).bind(*[None] * is_criterion, **options)
        except TypeError as error:
            first = "a subject and " if is_criterion else ""
            raise _ContractError(
                f"{own.__name__} cannot be made from {first}these options: {error}"
            ) from None

    def name(self) -> bytes:
        return self.own.__name__.encode()

    def attribute(self, name: bytes) -> bytes:
        """As lines of text: none where it is absent, and "1" or "0" for a flag or a method."""
        value = getattr(self.own, name.decode(), [])
        if isinstance(value, list | tuple):
            return "\n".join(value).encode()
        return (value if isinstance(value, str) else str(int(bool(value)))).encode()

    def gauge(self, layers: bytes, ranges: bytes, traces: bytes, predicted: bytes) -> _Gauge:
        profile = None
        if ranges:
            classes = np.frombuffer(predicted, np.int64)
            rows = np.frombuffer(traces, np.float32).reshape(len(classes), -1 if traces else 0)
            low, high, deviation = np.frombuffer(ranges).reshape(-1, 3).T
            profile = Profile(low, high, deviation, rows, classes)
        subject = Subject(layers_of(_text(layers)["layers"]), profile)
        gauge, twin = (_Gauge(self.own(subject, **self.options), subject) for _ in range(2))
        _require_repeatable(gauge, twin, _made_up_values(subject))
        return gauge

    def mutator(self) -> _Mutator:
        return _Mutator(self.own(**self.options))


_modules: dict[tuple[str, bytes], types.ModuleType] = {}


def _load(path: bytes, source: bytes, method: bytes, name: bytes, options: bytes) -> _Class:
    file = path.decode(errors="surrogateescape")
    if (file, source) not in _modules:
        module = types.ModuleType(f"plug_in_{len(_modules)}")
        module.__file__ = file
        sys.modules[module.__name__] = module
        linecache.checkcache(file)
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        _modules[file, source] = module
    module = _modules[file, source]
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and hasattr(value, method.decode())
    }
    fitting = [own for key, own in classes.items() if name.decode() in ("", key)]
    if len(fitting) != 1:
        raise _ContractError(
            f"must have one class with a method `{method.decode()}`, or `class` must name one; "
            f"it has {', '.join(classes) or 'none'}"
        )
    return _Class(fitting[0], _text(options), is_criterion=method == b"observe")


def _explain(error: BaseException) -> str:
    if isinstance(error, _ContractError):
        return str(error)
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return "Python raised an exception:\n" + text.encode(errors="backslashreplace").decode()
