"""What a criterion or an oracle in Python is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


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


@dataclass(frozen=True)
class Case:
    """What an oracle judges. Scores are logits for classes and tags, and otherwise the values."""

    scores: Floats  # [model, score]
    seed_scores: Floats
    label: float | None  # the seed's


def layers_of(rows: Sequence[Mapping[str, Any]]) -> list[Layer]:
    return [
        Layer(row["layer"], row["kind"], slice(row["first"], row["first"] + row["neurons"]))
        for row in rows
    ]
