"""Answers the calls of src/config/python_object.cpp, which describes the messages."""

import os
import signal
import struct
import sys
import traceback
from pathlib import Path
from typing import Any, BinaryIO

from dxrun.worker import classes, own_modules
from dxrun.worker.classes import ContractError
from dxrun.worker.scopes import Scope
from dxrun.worker.tokenizing import Tokenizer

SOCKET = 3
BUFFER_BYTES = 1 << 18
SECONDS_TO_END = 5


class Worker:
    """The object that the program starts from."""

    def __init__(self) -> None:
        self.models: dict[bytes, Any] = {}

    def imports(self, path: bytes) -> bytes:
        return own_modules.checksum_of_imports(Path(os.fsdecode(path))).encode()

    def plug_in(self, *parts: bytes) -> classes.PlugIn:
        return classes.load(*parts)

    def model(self, path: bytes, checksum: bytes) -> Any:
        Scope.of(checksum.decode()).enter()
        if checksum not in self.models:
            self.models[checksum] = classes.unpickle(Path(os.fsdecode(path)).read_bytes())
        return self.models[checksum]

    def tokenizer(self, path: bytes, content: bytes) -> Tokenizer:
        return Tokenizer(os.fsdecode(path), content)

    def check_recipe(self, recipe: bytes, collection: bytes) -> bytes:
        from dxrun import pretrained

        pretrained.check(recipe.decode(), collection.decode())
        return b""

    def export_pretrained(self, recipe: bytes, *paths: bytes) -> bytes:
        from dxrun import pretrained

        target, *files = (Path(os.fsdecode(path)) for path in paths)
        pretrained.export(recipe.decode(), files, target)
        return b""


def _read(stream: BinaryIO) -> list[bytes]:
    count = stream.read(8)
    if not count:
        return []
    (parts,) = struct.unpack("Q", count)
    return [stream.read(size) for size in struct.unpack(f"{parts}Q", stream.read(8 * parts))]


def _write(*parts: bytes) -> None:
    head = struct.pack(f"{len(parts) + 1}Q", len(parts), *map(len, parts))
    left = memoryview(b"".join([head, *parts]))
    while left:
        left = left[os.write(SOCKET, left) :]


def _explain(error: BaseException) -> bytes:
    text = str(error)
    if not isinstance(error, ContractError):
        frames, own = error.__traceback__, os.path.dirname(__file__)
        while frames is not None and frames.tb_frame.f_code.co_filename.startswith(own):
            frames = frames.tb_next
        lines = traceback.format_exception(type(error), error, frames)
        text = "Python raised an exception:\n" + "".join(lines).rstrip()
    if isinstance(error, ModuleNotFoundError):
        text += f"\nThat Python is {sys.executable}, and DXRUN_PYTHON can name another."
    return text.encode(errors="backslashreplace")


def serve() -> None:
    os.closerange(SOCKET + 1, os.sysconf("SC_OPEN_MAX"))  # the rank's files, among them its locks
    os.set_inheritable(SOCKET, False)
    objects: dict[int, tuple[Any, Scope]] = {0: (Worker(), Scope.start())}
    with open(SOCKET, "rb", BUFFER_BYTES) as stream:
        while parts := _read(stream):
            target, made, *released = memoryview(parts[0]).cast("Q")
            for number in released:
                objects.pop(number, None)
            try:
                callee, scope = objects[target]
                scope.enter()
                result = getattr(callee, parts[1].decode())(*parts[2:])
            except BaseException as error:  # even SystemExit must reach the program
                _write(_explain(error))
                continue
            if made:
                objects[made], result = (result, Scope.current), b""
            _write(b"", *(result if isinstance(result, tuple) else [result]))
    signal.alarm(SECONDS_TO_END)  # a user's thread must not keep the program waiting
