"""Takes inputs out of the containers and the form in which training code has them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dxrun.inputs import MOST_CHANNELS, as_array, is_path
from dxrun.program import InputError
from dxrun.worker.models import is_tensor

LABEL_KEYS = ("label", "labels", "target", "targets", "y")
RANDOM_SAMPLERS = ("RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler")
PASSES_COMPARED = 4
GREY_TOLERANCE = 0.05  # in grey levels


def _is_a(value: Any, name: str) -> bool:
    """By the class's name, so that PyTorch need not be loaded."""
    return any(one.__name__ == name for one in type(value).__mro__)


def _items(data: Any) -> Iterator[Any]:
    if _is_a(data, "IterableDataset") or not hasattr(data, "__len__"):
        return iter(data)
    return (data[row] for row in range(len(data)))


def _rows(loader: Any, has_labels: bool) -> list[Any]:
    """Those that it draws. Shuffled ones are sorted, so that the same loader gives the same run."""
    batches = loader.batch_sampler
    is_plain = batches is None or type(batches).__name__ == "BatchSampler"
    sampler = getattr(batches, "sampler", loader.sampler) if is_plain else batches

    def drawn() -> list[Any]:
        rows = sampler if is_plain else itertools.chain.from_iterable(sampler)
        return [row.tolist() if hasattr(row, "tolist") else row for row in rows]

    first = drawn()
    # A sampler that is an iterator gives its rows only once.
    others = [rows for _ in range(PASSES_COMPARED - 1) if (rows := drawn()) and rows != first]
    if not others and not any(_is_a(sampler, name) for name in RANDOM_SAMPLERS):
        return first
    first.sort()
    if any(sorted(rows) != first for rows in others):
        raise InputError(
            "the DataLoader draws other rows each time; give its data set, or a list of rows as "
            "its sampler"
        )
    if has_labels:
        raise InputError(
            "the DataLoader shuffles, so the order of separate labels is not known; give its data "
            "set with labels in that order, or let it give the labels itself"
        )
    return first


def _loaded(loader: Any, has_labels: bool) -> Iterator[Any]:
    """Its batches, or its items if it makes no batches."""
    if _is_a(loader.dataset, "IterableDataset"):
        yield from loader
        return
    rows, size = _rows(loader, has_labels), loader.batch_size or 1
    for first in range(0, len(rows), size):
        items = [loader.dataset[row] for row in rows[first : first + size]]
        yield loader.collate_fn(items[0] if loader.batch_sampler is None else items)


def _parts(item: Any) -> tuple[Any, ...]:
    """Its input, and its label if it has one."""
    if isinstance(item, Mapping):
        labels = [item[key] for key in item if key in LABEL_KEYS]
        inputs = [item[key] for key in item if key not in LABEL_KEYS]
        if len(inputs) == 1 and len(labels) <= 1:
            return *inputs, *labels
        raise InputError(f"each item has the keys {list(item)}; give pairs of an input and a label")
    if not isinstance(item, list | tuple):
        return (item,)
    if len(item) not in (1, 2):
        raise InputError(f"each item has {len(item)} parts; give pairs of an input and a label")
    return tuple(item)


def _joined(parts: tuple[Any, ...], are_batches: bool) -> Any:
    if is_list_of_texts(parts[0] if are_batches else parts):
        return [text for part in parts for text in (part if are_batches else [part])]
    arrays: list[Any] = [one if is_tensor(one) else np.asarray(one) for one in parts]
    arrays = arrays if are_batches else [one[None] for one in arrays]
    if len(shapes := {tuple(one.shape[1:]) for one in arrays}) > 1:
        first, second, *_ = sorted(shapes)
        raise InputError(f"the inputs have several shapes, such as {first} and {second}")
    if not is_tensor(arrays[0]):
        return np.concatenate(arrays)
    import torch

    return torch.cat(arrays)


def _holds_items(inputs: Any) -> bool:
    """A list of rows of numbers is an array."""
    if not isinstance(inputs, list | tuple) or not inputs:
        return _is_a(inputs, "Dataset")
    first = inputs[0]
    if isinstance(first, tuple) and len(first) == 2 and isinstance(first[0], str):
        return True
    first = first[0] if isinstance(first, list | tuple) and first else first
    return isinstance(first, Mapping) or (not isinstance(first, list) and np.ndim(first) > 0)


def _is_one_tensor(item: Any) -> bool:
    """An input and its label differ in shape, or else must be a tuple."""
    if not isinstance(item, list):
        return False
    shapes = {getattr(part, "shape", None) for part in item}
    return len(shapes) == 1 and None not in shapes


def is_list_of_texts(inputs: Any) -> bool:
    is_flat = isinstance(inputs, list | tuple) or getattr(inputs, "ndim", 0) == 1
    is_flat = is_flat and not isinstance(inputs, pd.Series)  # that is a table of one column
    return (is_flat or _is_a(inputs, "Column")) and isinstance(next(iter(inputs), None), str)


def texts_in(inputs: Any, labels: Any, column: str | None) -> tuple[Any, Any]:
    """Out of a table, whose labels count if `labels` names them or a usual name does."""
    if not isinstance(inputs, pd.DataFrame):
        return inputs, labels
    usual = [name for name in inputs if name in LABEL_KEYS] if labels is None else []
    label = labels if isinstance(labels, str) and labels in inputs else next(iter(usual), None)
    others = [name for name in inputs if name != label and inputs[name].dtype.kind in "OU"]
    if (column is None and len(others) != 1) or (column is not None and column not in inputs):
        raise InputError(
            f"inputs has the columns {list(inputs)}; name that of the texts in text_column"
        )
    return inputs[column or others[0]].tolist(), labels if label is None else inputs[label]


def with_labels(inputs: Any, labels: Any) -> tuple[Any, Any]:
    """The labels of a container count unless others are given."""
    if hasattr(inputs, "to_pandas"):
        return inputs.to_pandas(), labels
    if isinstance(inputs, pd.Series):
        return inputs.to_frame(), labels
    are_batches = False
    if _is_a(inputs, "DataLoader"):
        are_batches = inputs.batch_sampler is not None
        inputs = _loaded(inputs, has_labels=labels is not None)
    elif not _holds_items(inputs):
        return inputs, labels
    elif isinstance(inputs, list | tuple) and all(map(_is_one_tensor, inputs)):
        inputs = [_joined(tuple(item), are_batches=False) for item in inputs]
    items = [_parts(item) for item in _items(inputs)]
    if not items:
        raise InputError("there are no inputs")
    given, *own = (_joined(parts, are_batches) for parts in zip(*items, strict=True))
    return given, own[0] if own and labels is None else labels


def in_own_range(inputs: Any, mean: Any, deviation: Any) -> Any:
    """Undoes a standardisation of images, where that leaves whole grey levels and they had none."""
    if (mean is None and deviation is None) or inputs is None or is_path(inputs):
        return inputs
    array = as_array(inputs)
    if array.ndim not in (3, 4) or array.dtype.kind != "f" or 0 <= array.min() <= array.max() <= 1:
        return inputs
    channels_first = array.ndim == 4 and array.shape[1] <= MOST_CHANNELS
    shape = (-1, 1, 1) if channels_first else (-1,)
    shift, factor = (
        as_array(usual if given is None else given).astype(np.float32).reshape(shape)
        for given, usual in [(mean, 0), (deviation, 1)]
    )
    channels = array.shape[1 if channels_first else -1] if array.ndim == 4 else 1
    if not {shift.size, factor.size} <= {1, channels}:
        return inputs
    for white in (1, 255) if array.min() < 0 else (1,):
        levels = (array * factor + shift) * (255 / white)
        whole = np.clip(np.rint(levels), 0, 255)
        if np.abs(levels - whole).max() < GREY_TOLERANCE:
            undone = (whole * (white / 255)).astype(np.float32)
            return inputs.new_tensor(undone) if is_tensor(inputs) else undone
    return inputs
