"""Writes an image classifier as an ONNX file.

It encodes the messages itself, since the Python of a clone or of `make install` lacks the package
onnx. The fields have the numbers of onnx.proto.
"""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

IR_VERSION = 8
OPSET = 17
INPUT = "pixels"
ELEMENT_TYPES = {"float32": 1, "int64": 7}

Attribute = int | float | list[int]
# The pieces are never joined, so that the weights are not copied at each level of nesting.
Message = list[bytes | memoryview]


def _varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _message(*fields: tuple[int, int | float | str | Message]) -> Message:
    pieces: Message = []
    for number, value in fields:
        if isinstance(value, int):
            pieces.append(_varint(number << 3) + _varint(value))
        elif isinstance(value, float):
            pieces.append(_varint(number << 3 | 5) + struct.pack("<f", value))
        else:
            inner: Message = [value.encode()] if isinstance(value, str) else value
            pieces += [_varint(number << 3 | 2) + _varint(sum(map(len, inner))), *inner]
    return pieces


def _attribute(name: str, value: Attribute) -> Message:
    if isinstance(value, list):
        return _message((1, name), *((8, one) for one in value), (20, 7))
    field, kind = (3, 2) if isinstance(value, int) else (2, 1)
    return _message((1, name), (field, value), (20, kind))


def _port(name: str, shape: Sequence[int]) -> Message:
    sizes = [_message((2, "batch")), *(_message((1, size)) for size in shape)]
    tensor = _message((1, ELEMENT_TYPES["float32"]), (2, _message(*((1, one) for one in sizes))))
    return _message((1, name), (2, _message((1, tensor))))


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Message] = []
        self._constants: dict[str, Message] = {}

    def constant(self, name: str, array: np.ndarray) -> str:
        sizes = ((1, size) for size in array.shape)
        raw: Message = [array.ravel().view(np.uint8).data]
        self._constants[name] = _message(
            *sizes, (2, ELEMENT_TYPES[array.dtype.name]), (8, name), (9, raw)
        )
        return name

    def node(
        self, kind: str, name: str, inputs: Sequence[str], output: str, **attributes: Attribute
    ) -> str:
        sources = ((1, source) for source in inputs)
        settings = ((5, _attribute(*pair)) for pair in attributes.items())
        self._nodes.append(_message(*sources, (2, output), (3, name), (4, kind), *settings))
        return output

    def save(self, path: Path, side: int, output: str, classes: int) -> None:
        graph = _message(
            *((1, node) for node in self._nodes),
            (2, path.stem),
            *((5, constant) for constant in self._constants.values()),
            (11, _port(INPUT, [3, side, side])),
            (12, _port(output, [classes])),
        )
        with path.open("wb") as file:
            file.writelines(_message((1, IR_VERSION), (7, graph), (8, _message((2, OPSET)))))
