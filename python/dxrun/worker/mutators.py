"""The other side of src/search/mutators/python.cpp."""

from typing import Any

import numpy as np

from dxrun.worker.classes import ContractError, PlugIn, rng_of


class Mutator:
    def __init__(self, own: Any) -> None:
        self.own, self.name = own, type(own).__name__

    def parameters(self) -> bytes:
        values = np.asarray(getattr(self.own, "parameters", [0]), np.float64)
        if values.ndim != 1 or not 0 < len(values) <= 100_000 or not np.isfinite(values).all():
            raise ContractError(f"{self.name}.parameters must list 1 to 100,000 numbers")
        return values.tobytes()

    def mutate(self, pixels: bytes, shape: bytes, parameter: bytes, key: bytes) -> bytes:
        channels, height, width = np.frombuffer(shape, np.intc).tolist()
        image = np.frombuffer(pixels, np.uint8).reshape(height, width, channels).copy()
        mutant = np.asarray(self.own.mutate(image, np.frombuffer(parameter).item(), rng_of(key)))
        if mutant.shape != image.shape or np.isnan(mutant).any():
            raise ContractError(
                f"{self.name}.mutate must give grey levels of shape {image.shape}, without NaN; "
                f"it gave shape {mutant.shape}"
            )
        return np.asarray(np.clip(np.rint(mutant), 0, 255), np.uint8).tobytes()


def adapt(plug_in: PlugIn) -> Mutator:
    return Mutator(plug_in.make())
