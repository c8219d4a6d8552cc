"""The other side of src/search/validities/python.cpp."""

import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dxrun.plug_in import Floats
from dxrun.worker.classes import (
    ContractError,
    PlugIn,
    floats,
    seed_global_draws,
    settings,
    unpickle,
)


class Validity:
    own: Any
    threshold: float
    spread: float

    def __init__(self, plug_in: PlugIn, shape: list[int], false_alarms: float) -> None:
        self.plug_in, self.shape, self.false_alarms = plug_in, shape, false_alarms
        self.name = plug_in.own.__name__

    def _inputs(self, part: bytes) -> Floats:
        return floats(part).reshape(-1, *self.shape).copy()

    def _scores(self, inputs: Floats) -> NDArray[np.float64]:
        scores = np.asarray(self.own.strangeness(inputs), np.float64)
        if scores.shape != inputs.shape[:1]:
            raise ContractError(
                f"{self.name}.strangeness gave shape {scores.shape}; it must give one number for "
                "each input"
            )
        return scores

    def fit(self, training: bytes, held_out: bytes) -> bytes:
        """One rank fits it, and all load what this gives."""
        from dxrun.pickling import dumps

        seed_global_draws(0)
        self.own = self.plug_in.make(self._inputs(training))
        # Each is scored alone, as it will be in a search.
        scores, again = (
            np.concatenate([self._scores(one[None]) for one in self._inputs(held_out)])
            for _ in range(2)
        )
        if not np.isfinite(scores).all() or not np.array_equal(scores, again):
            raise ContractError(f"{self.name}.strangeness must be finite, and the same each time")
        threshold = float(np.quantile(scores, 1 - self.false_alarms))
        spread = threshold - float(np.median(scores))
        return pickle.dumps((dumps(self.own), threshold, spread if spread > 0 else 1.0))

    def load(self, fitted: bytes) -> bytes:
        saved, self.threshold, self.spread = pickle.loads(fitted)
        self.own = unpickle(saved)
        return b""

    def strangeness(self, values: bytes, with_gradient: bytes) -> tuple[bytes, bytes]:
        """It is 0 at the median of the held-out inputs, and 1 at the threshold."""
        inputs = self._inputs(values)
        score = 1 + (self._scores(inputs)[0] - self.threshold) / self.spread
        slopes = np.zeros(0)
        if with_gradient:
            if not hasattr(self.own, "gradient"):
                raise ContractError(f"validity.penalty needs a method {self.name}.gradient")
            slopes = np.asarray(self.own.gradient(inputs)) / self.spread
            if slopes.shape != inputs.shape:
                raise ContractError(f"{self.name}.gradient must have the shape of its inputs")
        score = np.inf if np.isnan(score) else score
        return np.float32(score).tobytes(), slopes.astype(np.float32).tobytes()


def adapt(plug_in: PlugIn, facts: bytes) -> Validity:
    plug_in.accepts(b"1")
    return Validity(plug_in, **settings(facts))
