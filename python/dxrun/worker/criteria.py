"""The other side of src/coverage/criteria/python.cpp."""

import sys
from typing import Any

import numpy as np

from dxrun.plug_in import Batch, Floats, Profile, Subject, layers_of
from dxrun.worker.classes import ContractError, PlugIn, floats, settings

MOST_ITEMS = 1 << 30


class _WatchedBatch(Batch):
    def __init__(self, batch: Batch) -> None:
        self.layers, self._neurons, self.was_read = batch.layers, batch.neurons, False

    @property
    def neurons(self) -> Floats:  # type: ignore[override]
        self.was_read = True
        return self._neurons


def _checked_slopes(name: str, given: Any, neurons: int) -> bytes:
    slopes = np.asarray(given, np.float32)
    if slopes.size != neurons:
        raise ContractError(
            f"{name}.steer gave shape {slopes.shape}; it must give one number for each of the "
            f"{neurons} neurons"
        )
    return slopes.tobytes()


class _Criterion:
    def __init__(self, own: Any, subject: Subject) -> None:
        self.own, self.layers, self.neurons = own, subject.layers, subject.neurons
        self.name = type(own).__name__

    def _batch(self, values: bytes) -> Batch:
        return Batch(floats(values).reshape(-1, self.neurons), self.layers)


class Gauge(_Criterion):
    """A criterion that is calibrated on one model."""

    def __init__(self, own: Any, subject: Subject) -> None:
        super().__init__(own, subject)
        self.count = getattr(own, "items", self.neurons)
        if not isinstance(self.count, int | np.integer) or not 0 < self.count <= MOST_ITEMS:
            raise ContractError(f"{self.name}.items must be a whole number from 1 to 2^30")
        if getattr(own, "layered", True) and self.count % self.neurons:
            raise ContractError(
                f"{self.name} has {self.count} items, which is no multiple of the {self.neurons} "
                "neurons; if they are not by neuron, say `layered = False`"
            )

    def items(self) -> bytes:
        return np.int64(self.count).tobytes()

    def observe(self, values: bytes) -> bytes:
        """Each covered item as row * items + item, ascending."""
        batch = self._batch(values)
        rows = len(batch.neurons)
        covered = np.asarray(self.own.observe(batch))
        if covered.dtype == bool and covered.shape == (rows, self.count):
            return np.flatnonzero(covered).tobytes()
        if covered.dtype.kind not in "iu" or covered.ndim not in (1, 2) or len(covered) != rows:
            raise ContractError(
                f"{self.name}.observe gave {covered.dtype} of shape {covered.shape}; it must give "
                f"booleans of shape ({rows}, {self.count}), or items' numbers in {rows} rows"
            )
        numbers = covered.reshape(rows, -1).astype(np.int64)
        if numbers.size and not -1 <= numbers.min() <= numbers.max() < self.count:
            raise ContractError(f"{self.name}.observe gave an item outside 0 to {self.count - 1}")
        places = numbers + np.arange(rows)[:, None] * self.count
        return np.unique(places[numbers >= 0]).tobytes()

    def surprise(self, values: bytes) -> bytes:
        batch = self._batch(values)
        scores = np.asarray(self.own.surprise(batch), np.float64)
        if scores.shape != batch.neurons.shape[:1]:
            raise ContractError(
                f"{self.name}.surprise gave shape {scores.shape}; it must give one number a row"
            )
        return scores.tobytes()

    def steer(self, item: bytes, values: bytes) -> tuple[bytes, bytes]:
        """Also says whether it read the input. If not, the program need not ask about it again."""
        batch = _WatchedBatch(self._batch(values))
        slopes = self.own.steer(int.from_bytes(item, sys.byteorder), batch)
        return _checked_slopes(self.name, slopes, self.neurons), b"1" * batch.was_read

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


class SuiteScore(_Criterion):
    """A criterion that gives one number for a whole suite."""

    def score(self, suite: bytes) -> bytes:
        score = np.asarray(self.own.score(self._batch(suite)), np.float64)
        if score.size != 1 or not np.isfinite(score).all():
            raise ContractError(
                f"{self.name}.score gave {score} for {len(self._batch(suite).neurons)} inputs; it "
                "must give one finite number"
            )
        return score.tobytes()

    def steer(self, suite: bytes, values: bytes) -> bytes:
        slopes = self.own.steer(self._batch(suite), self._batch(values))
        return _checked_slopes(self.name, slopes, self.neurons)

    def results(self, values: Floats) -> dict[str, Any]:
        found = {"score": [self.score(values[:count].tobytes()) for count in (1, len(values))]}
        if hasattr(self.own, "steer"):
            found["steer"] = [self.steer(values[1:].tobytes(), values[0].tobytes())]
        return found


def _require_repeatable(
    gauge: Gauge | SuiteScore, twin: Gauge | SuiteScore, values: Floats
) -> None:
    """Otherwise a result would depend on which rank saw which inputs."""
    first = gauge.results(values)
    for other, when in [(gauge, "calls on the same inputs"), (twin, "two objects of the class")]:
        for name, result in other.results(values).items():
            if result != first[name]:
                raise ContractError(
                    f"{gauge.name}.{name} changes between {when}; keep no state, and seed any "
                    "random numbers"
                )
    if isinstance(gauge, SuiteScore):
        return
    singly = [
        np.frombuffer(gauge.observe(row.tobytes()), np.int64) + i * gauge.count
        for i, row in enumerate(values)
    ]
    if np.concatenate(singly).tobytes() != first["observe"]:
        raise ContractError(f"{gauge.name}.observe lets one input of a batch change another's row")


def adapt(
    plug_in: PlugIn, layers: bytes, ranges: bytes, traces: bytes, predicted: bytes
) -> Gauge | SuiteScore:
    profile = None
    if ranges:
        classes = np.frombuffer(predicted, np.int64)
        rows = floats(traces).reshape(len(classes), -1 if traces else 0)
        low, high, deviation = np.frombuffer(ranges).reshape(-1, 3).T
        profile = Profile(low, high, deviation, rows, classes)
    subject = Subject(layers_of(settings(layers)["layers"]), profile)
    kind = Gauge if hasattr(plug_in.own, "observe") else SuiteScore
    gauge, twin = (kind(plug_in.make(subject), subject) for _ in range(2))
    _require_repeatable(gauge, twin, _made_up_values(subject))
    return gauge
