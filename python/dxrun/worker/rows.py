"""Reads the inputs that src/model/python_model.cpp has packed for a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dxrun.worker.classes import floats

GAP = "nan"  # the program's spelling of a missing text


def unpack(values: bytes, numbers: bytes, texts: bytes, shape: Sequence[int]) -> Any:
    """Floats, or else a table's cells: doubles, or objects where some are texts."""
    if values:
        return floats(values).reshape(-1, *shape).copy()
    cells = np.frombuffer(numbers).copy()
    if texts:
        cells = cells.astype(object)
        for entry in texts.decode().split("\0")[:-1]:
            place, _, text = entry.partition(" ")
            cells[int(place)] = np.nan if text == GAP else text
    return cells.reshape(-1, *shape)
