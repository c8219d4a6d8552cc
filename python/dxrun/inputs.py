"""Saves a user's inputs as files that the program reads."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxrun.program import InputError
from dxrun.worker.models import as_numbers, is_tensor

MOST_CHANNELS = 4
EXAMPLES = 8
IMAGE_FILES = {".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}

Rows = NDArray[Any] | pd.DataFrame | list[str]  # inputs as the program has read them


@dataclass(frozen=True)
class Inputs:
    path: Path
    shapes: list[tuple[int, ...]] = field(default_factory=list)  # that a model may take one in
    table: pd.DataFrame | None = None  # where the columns have names
    as_stored: bool = False  # a model takes floats as they are, and may scale whole grey levels
    in_floats: bool = False  # a table's numbers all have 32 bits or fewer
    keys: dict[str, Any] = field(default_factory=dict)  # that its split needs
    sample: Any = None  # the first few, where they came as an array or a tensor
    columns: list[Any] = field(default_factory=list)  # of `table`, by the caller's own names
    is_rescaled: bool = False  # by keywords, so that no model takes them as they came
    texts: list[str] = field(default_factory=list)  # where the inputs are such; a few of a file's

    def examples(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """A few in that shape, to try a model on. They are made up where none are at hand."""
        rows = np.zeros(0) if self.sample is None else as_array(self.sample)
        if rows.ndim == 4 and rows.shape[1:] != shape:
            rows = rows.transpose(0, 3, 1, 2)
        if rows[:1].size == np.prod(shape):
            return np.nan_to_num(rows.reshape(-1, *shape))
        return np.random.default_rng(0).random((EXAMPLES, *shape))

    def without(self, label: str) -> "Inputs":
        """As a model takes them, where a column holds the labels."""
        if self.table is None or label not in self.table:
            return self
        kept = [own for own, name in zip(self.columns, self.table, strict=True) if name != label]
        return replace(
            self, shapes=[(len(kept),)], table=self.table.drop(columns=label), columns=kept
        )


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def as_array(value: Any) -> NDArray[Any]:
    array = as_numbers(value)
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


def _save_table(frame: pd.DataFrame, path: Path) -> Inputs:
    names = ["_".join(map(str, one)) if isinstance(one, tuple) else str(one) for one in frame]
    table = frame.set_axis(names, axis=1)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"inputs has several columns named {twice!r}; rename all but one")
    # An empty cell would make a row of gaps an empty line.
    table.to_csv(path, index=False, na_rep="nan")
    in_floats = all(kind in (np.float16, np.float32) for kind in table.dtypes)
    # Only names that are numbers leave the header in doubt. A file of labels shares the key.
    keys = {"header": True} if any(re.match(r"[-+.]?\d", name) for name in names) else {}
    return Inputs(
        path, [table.shape[1:]], table, in_floats=in_floats, keys=keys, columns=list(frame)
    )


def _save_texts(texts: Any, path: Path) -> Inputs:
    for row, text in enumerate(texts := list(texts)):
        if not isinstance(text, str):
            raise InputError(f"input {row} is {text!r}, and no text; fill it in, or drop it")
    if not texts:
        raise InputError("there are no inputs")
    try:
        path.write_bytes(json.dumps(texts, ensure_ascii=False).encode())
    except UnicodeEncodeError as error:
        broken = error.object[max(0, error.start - 20) : error.end]
        raise InputError(f"a text holds half of a surrogate pair, at {broken!r}") from error
    return Inputs(path, texts=texts)


def save_inputs(inputs: Any, stem: Path, are_texts: bool = False) -> Inputs:
    if is_path(inputs):
        path = Path(inputs).absolute()
        return Inputs(path, texts=["A text."]) if are_texts else _describe_file(path)
    if are_texts:
        return _save_texts(inputs, stem.with_suffix(".json"))
    if isinstance(inputs, np.ndarray) and inputs.ndim == 2 and inputs.dtype.kind in "OU":
        inputs = pd.DataFrame(inputs).infer_objects().rename(columns=lambda i: f"column{i + 1}")
    if isinstance(inputs, pd.DataFrame):
        return _save_table(inputs, stem.with_suffix(".csv"))
    array = as_array(inputs)
    if array.ndim < 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"inputs must be rows, images or tensors of numbers, not {array.dtype} of shape "
            f"{array.shape}"
        )
    are_floats = array.ndim == 2 or array.dtype.kind == "f"
    rounds = are_floats and (array.ndim > 2 or array.dtype.itemsize < 4)
    np.save(path := stem.with_suffix(".npy"), array.astype(np.float32) if rounds else array)
    in_floats = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    sample = inputs[:EXAMPLES] if is_tensor(inputs) else array[:EXAMPLES]
    return Inputs(path, _shapes(array), as_stored=are_floats, in_floats=in_floats, sample=sample)


def save_labels(labels: Any, stem: Path) -> dict[str, Any]:
    """The keys of a split that read them. Text that is no file names a column."""
    if labels is None:
        return {}
    if is_path(labels):
        is_file = os.path.isfile(labels) or not isinstance(labels, str)
        return {"labels": str(Path(labels).absolute())} if is_file else {"label_column": labels}
    if not is_tensor(labels) and (gaps := np.argwhere(pd.isna(np.asarray(labels)))).size:
        raise InputError(f"the label of row {gaps[0, 0]} is missing; fill it in, or drop the row")
    np.save(path := stem.with_suffix(".npy"), as_array(labels))
    return {"labels": str(path)}
