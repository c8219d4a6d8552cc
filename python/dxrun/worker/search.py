"""What a generator in Python sees of one search. docs/python.md is the reference."""

import functools
import struct
import types
from collections.abc import Generator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dxrun.plug_in import Batch, Floats, Layer, layers_of
from dxrun.worker.classes import ContractError, floats, settings

Request = tuple[bytes, ...]

# The kinds of an objective's summands, as src/search/generators/python.cpp reads them.
LOSS, SCORE, NEURON, GUIDE = range(4)

_facts_of = functools.cache(settings)


@dataclass(frozen=True)
class Coverage:
    """One model's coverage under the guide."""

    score: float  # the number of covered items, or the criterion's own score
    gain: float  # what the input would add, as a share of all items or else of the score
    covered: NDArray[np.bool_] | None  # by item, where the criterion has a list of them


@types.coroutine
def _ask(*request: bytes) -> Generator[Request, bytes, bytes]:
    return (yield (*request, b"", b"")[:3])


class Search:
    """One seed, and models that answer when awaited. "The input" is the last one evaluated."""

    fires: bool
    steps: int
    passes_left: float

    def __init__(self, facts: bytes, label: float, key: int, values: bytes, scores: bytes) -> None:
        self._facts = _facts_of(facts)
        self.unit: float = self._facts["unit"]
        self.epsilon: float | None = self._facts.get("epsilon")
        self.label = None if np.isnan(label) else label
        self._key, self._values, self._scores = key, values, scores
        self.seed, self.seed_scores = self.input, self.scores

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._key)

    @property
    def input(self) -> Floats:
        return floats(self._values).reshape(self._facts["shape"])

    @property
    def scores(self) -> Floats:
        """As [model, score]."""
        return floats(self._scores).reshape(self._facts["models"], -1)

    def _like_input(self, given: ArrayLike, what: str) -> bytes:
        values = np.asarray(given, np.float32)
        if values.shape != self.seed.shape:
            raise ContractError(f"{what} has shape {values.shape}, and the seed {self.seed.shape}")
        return values.tobytes()

    def _model(self, model: int) -> int:
        if not 0 <= model < (count := self._facts["models"]):
            raise ContractError(f"there is no model {model}; the trial has {count}")
        return model

    async def _layers(self, model: int) -> list[Layer]:
        answer = await _ask(b"layers", struct.pack("i", self._model(model)))
        return layers_of(_facts_of(answer)["layers"])

    async def evaluate(self, values: ArrayLike) -> None:
        """Makes the nearest valid input that the constraint allows the input."""
        await _ask(b"evaluate", self._like_input(values, "what search.evaluate was given"))

    async def step(self, direction: ArrayLike, size: float) -> None:
        """Moves the input as the constraint allows, by `size` in the root mean square."""
        await _ask(b"step", self._like_input(direction, "a direction"), struct.pack("f", size))

    async def gradient(
        self,
        loss: Mapping[int, float] | None = None,
        scores: Mapping[int, ArrayLike] | None = None,
        neurons: Mapping[int, ArrayLike] | None = None,
        guide: float = 0,
    ) -> Floats:
        """That of a weighted sum, by the input. Each mapping gives the weights for some models."""
        terms = [(LOSS, self._model(model), 0, weight) for model, weight in (loss or {}).items()]
        for kind, by_model in [(SCORE, scores), (NEURON, neurons)]:
            for model, given in (by_model or {}).items():
                weights = np.ravel(given)
                if kind == SCORE:
                    size = len(self.scores[self._model(model)])
                else:
                    size = (await self._layers(model))[-1].neurons.stop
                if len(weights) != size:
                    raise ContractError(f"model {model} needs {size} weights, not {len(weights)}")
                terms += [(kind, model, int(i), weights[i]) for i in np.flatnonzero(weights)]
        terms += [(GUIDE, 0, 0, guide)] * (guide != 0)
        packed = b"".join([struct.pack("3if", *term) for term in terms])
        return floats(await _ask(b"gradient", packed)).reshape(self.seed.shape)

    async def report(self) -> None:
        """Records the input as a finding."""
        if not self.fires:
            raise ContractError("search.report needs an input on which the oracle fires")
        await _ask(b"report")

    async def neurons(self, model: int = 0) -> Batch:
        """The input's, as the guide sees them."""
        layers = await self._layers(model)
        return Batch(floats(await _ask(b"neurons", struct.pack("i", model)))[None], layers)

    async def coverage(self, model: int = 0) -> Coverage:
        answer = await _ask(b"coverage", struct.pack("i", self._model(model)))
        score, gain = struct.unpack_from("2d", answer)
        return Coverage(score, gain, np.frombuffer(answer[16:], bool) if answer[16:] else None)

    async def cover(self) -> bool:
        """Adds the input to the guide if that raises its coverage, and says whether it did."""
        return bool(await _ask(b"cover"))

    async def pick_goals(self) -> None:
        """Draws anew what `gradient(guide=...)` steers toward."""
        await _ask(b"pick_goals")
