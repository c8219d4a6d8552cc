"""Reads tensors from safetensors files and from PyTorch's old checkpoints, with NumPy alone."""

import json
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np


def read_safetensors(path: Path) -> dict[str, np.ndarray]:
    """Only those of single precision, since the rest merely count the batches of training."""
    content = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    data = np.asarray(content[start:])
    return {
        name: data[slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in json.loads(content[8:start].tobytes()).items()
        if entry.get("dtype") == "F32"
    }


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def within(self, numbers: np.ndarray) -> np.ndarray:
        """Indexing checks the bounds, which a strided view would not."""
        steps = zip(np.indices(self.shape, sparse=True), self.strides, strict=True)
        return np.asarray(numbers[self.offset + sum(index * stride for index, stride in steps)])


def _rebuild(storage: tuple[str, int], offset: int, shape: Any, strides: Any, *_: Any) -> _Tensor:
    key, start = storage
    return _Tensor(key, start + offset, tuple(shape), tuple(strides))


class _Unpickler(pickle.Unpickler):
    """A pickle can call whatever it can name, so this one can name only tensors and their parts."""

    def __init__(self, file: BinaryIO, storages: dict[str, np.dtype]) -> None:
        super().__init__(file)
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return _rebuild
            case "torch" | "torch.cuda", "FloatStorage" | "LongStorage":
                return np.dtype("<f4" if name == "FloatStorage" else "<i8")
        raise pickle.UnpicklingError(f"the checkpoint holds {module}.{name}, which is no tensor")

    def persistent_load(self, identity: Any) -> tuple[str, int]:
        _, dtype, key, _device, _size, view = identity
        self.storages[key] = dtype
        return key, view[1] if view else 0


def read_checkpoint(path: Path) -> dict[str, np.ndarray]:
    """The entry `state_dict` of what torch.save wrote before PyTorch 1.6."""
    dtypes: dict[str, np.dtype] = {}
    with path.open("rb") as file:
        *_header, saved, order = (_Unpickler(file, dtypes).load() for _ in range(5))
        storages = {}
        for key in order:
            count = int.from_bytes(file.read(8), "little")
            storages[key] = np.frombuffer(file.read(count * dtypes[key].itemsize), dtypes[key])
    return {name: one.within(storages[one.storage]) for name, one in saved["state_dict"].items()}
