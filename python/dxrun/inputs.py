"""Saves a user's inputs as files that the program reads."""

import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxrun.program import InputError

MOST_CHANNELS = 4
IMAGE_FILES = {".png", ".jpg", ".jpeg"}


@dataclass(frozen=True)
class Inputs:
    path: Path
    shapes: list[tuple[int, ...]] = field(default_factory=list)  # that a model may take one in
    table: pd.DataFrame | None = None  # where the columns have names
    unit: int | None = None  # where they are floats, which a model takes as they are


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def as_array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array


def _channels_last(images: NDArray[Any]) -> NDArray[Any]:
    if images.ndim == 3:
        return images[..., None]
    return images if images.shape[3] <= MOST_CHANNELS else images.transpose(0, 2, 3, 1)


def _shapes(array: NDArray[Any]) -> list[tuple[int, ...]]:
    if array.ndim == 2:
        return [array.shape[1:]]
    height, width, channels = _channels_last(array).shape[1:]
    return [(channels, height, width), array.shape[1:]]


def _save_images(images: NDArray[Any], path: Path) -> int | None:
    low, high = images.min(), images.max()
    if not 0 <= low <= high <= 255:
        raise InputError(
            f"the images hold values from {low:.3g} to {high:.3g}; give them from 0 to 1 or to "
            "255, and any standardisation as mean= and std="
        )
    unit = None if images.dtype.kind != "f" else (255 if high <= 1 else 1)
    levels = _channels_last(images) * (unit or 1)
    rounded = np.rint(levels) if unit else levels
    if unit and np.abs(rounded - levels).max() > 0.1:
        warnings.warn("the images are rounded to 256 grey levels", stacklevel=6)
    np.save(path, np.ascontiguousarray(rounded, np.uint8))
    return unit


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
    if array.ndim not in (2, 3, 4) or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"inputs must be rows or images of numbers, not {array.dtype} of shape {array.shape}"
        )
    path = stem.with_suffix(".npy")
    if array.ndim > 2:
        return Inputs(path, _shapes(array), unit=_save_images(array, path))
    np.save(path, array.astype(np.float32))
    return Inputs(path, _shapes(array), unit=1)


def save_labels(labels: Any, stem: Path) -> dict[str, Any]:
    """The keys of a split that read them. Text that is no file names a column."""
    if labels is None:
        return {}
    if is_path(labels):
        is_file = os.path.isfile(labels) or not isinstance(labels, str)
        return {"labels": str(Path(labels).absolute())} if is_file else {"label_column": labels}
    np.save(path := stem.with_suffix(".npy"), as_array(labels))
    return {"labels": str(path)}
