"""The other side of src/search/oracles/python.cpp."""

import struct
from typing import Any

import numpy as np

from dxrun.plug_in import Case, Floats
from dxrun.worker.classes import ContractError, PlugIn, floats


class Oracle:
    def __init__(self, own: Any) -> None:
        self.own, self.name = own, type(own).__name__

    def _fires(self, scores: Floats, seed_scores: Floats, label: float) -> bool:
        given = self.own.fires(Case(scores, seed_scores, None if np.isnan(label) else label))
        if not isinstance(given, bool | np.bool_):
            raise ContractError(f"{self.name}.fires must give True or False, not {given!r}")
        return bool(given)

    def judge(self, numbers: bytes, now: bytes, of_seed: bytes) -> bytes:
        """One byte if it fires, and two if it would whichever way float noise fell."""
        models, label, noise = struct.unpack("3d", numbers)
        scores, seed_scores = (floats(part).reshape(int(models), -1) for part in (now, of_seed))
        if not self._fires(scores, seed_scores, label):
            return b""
        if not self._fires(scores, seed_scores, label):
            raise ContractError(f"{self.name}.fires changes between calls on the same scores")
        # Each model's top score moves against its others, and the first model against the rest.
        lead = np.where(scores == scores.max(axis=1, keepdims=True), 0.5, -0.5)
        apart = np.where(np.arange(len(scores))[:, None] == 0, 0.5, -0.5)
        moves = [sign * noise * way for sign in (1, -1) for way in (lead, apart)]
        moved = ((scores + move).astype(np.float32) for move in moves)
        return b"11" if all(self._fires(one, seed_scores, label) for one in moved) else b"1"


def adapt(plug_in: PlugIn) -> Oracle:
    return Oracle(plug_in.make())
