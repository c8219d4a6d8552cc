import numpy as np
from dxrun import Batch, Subject
from numpy.typing import NDArray


class Rises:
    """A neuron is covered once an input takes it into the top `share` of its training range."""

    profiled = True

    def __init__(self, subject: Subject, share: float = 0.1) -> None:
        low, high = subject.profile.low, subject.profile.high
        self.bounds = high - share * (high - low)
        self.items = len(self.bounds)

    def observe(self, batch: Batch) -> NDArray[np.bool]:
        return batch.neurons > self.bounds

    def steer(self, item: int, batch: Batch) -> NDArray[np.float32]:
        slopes = np.zeros(self.items, np.float32)
        slopes[item] = 1
        return slopes
