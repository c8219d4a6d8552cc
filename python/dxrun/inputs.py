"""Saves a user's inputs as files that the program reads."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxrun.program import InputError

MOST_CHANNELS = 4
IMAGE_FILES = {".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True)
class Inputs:
    path: Path
    shapes: list[tuple[int, ...]] = field(default_factory=list)  # that a model may take one in
    table: pd.DataFrame | None = None  # where the columns have names
    as_stored: bool = False  # a model takes floats as they are, and may scale whole grey levels


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def as_array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array


def _shapes(array: NDArray[Any]) -> list[tuple[int, ...]]:
    """Its own, and as an image with its channels first. Floats are likely to be a model's own."""
    own = array.shape[1:]
    if array.ndim == 3:
        image = (1, *own)
    elif array.ndim == 4 and own[2] <= MOST_CHANNELS:
        image = (own[2], *own[:2])
    else:
        return [own]
    return [own, image] if array.dtype.kind == "f" else [image, own]


def _describe_file(path: Path) -> Inputs:
    """Only as far as a live model's export needs; the program reads the file itself."""
    if path.is_dir():
        from PIL import Image

        for file in sorted(path.rglob("*")):
            if file.suffix.lower() in IMAGE_FILES and not file.name.startswith("."):
                with Image.open(file) as image:
                    return Inputs(path, [(c, image.height, image.width) for c in (3, 1)])
    elif path.suffix == ".npy" and path.exists():
        return Inputs(path, _shapes(np.load(path, mmap_mode="r")))
    return Inputs(path)


def save_inputs(inputs: Any, stem: Path) -> Inputs:
    if is_path(inputs):
        return _describe_file(Path(inputs).absolute())
    if isinstance(inputs, pd.DataFrame):
        inputs.to_csv(path := stem.with_suffix(".csv"), index=False)
        return Inputs(path, [inputs.shape[1:]], inputs)
    array = as_array(inputs)
    if array.ndim < 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"inputs must be rows, images or tensors of numbers, not {array.dtype} of shape "
            f"{array.shape}"
        )
    are_floats = array.ndim == 2 or array.dtype.kind == "f"
    np.save(path := stem.with_suffix(".npy"), array.astype(np.float32) if are_floats else array)
    return Inputs(path, _shapes(array), as_stored=are_floats)


def save_labels(labels: Any, stem: Path) -> dict[str, Any]:
    """The keys of a split that read them. Text that is no file names a column."""
    if labels is None:
        return {}
    if is_path(labels):
        is_file = os.path.isfile(labels) or not isinstance(labels, str)
        return {"labels": str(Path(labels).absolute())} if is_file else {"label_column": labels}
    np.save(path := stem.with_suffix(".npy"), as_array(labels))
    return {"labels": str(path)}
