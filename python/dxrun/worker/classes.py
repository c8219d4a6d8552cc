"""Finds a user's class in a file of source or in a pickle."""

import hashlib
import importlib
import inspect
import io
import linecache
import os
import pickle
import random
import sys
import tomllib
import types
from pathlib import Path
from typing import Any

import numpy as np

from dxrun.plug_in import Floats
from dxrun.worker.own_modules import imported_files
from dxrun.worker.scopes import Scope


class ContractError(Exception):
    """Needs no traceback."""


def settings(part: bytes) -> dict[str, Any]:
    return tomllib.loads(part.decode())


def floats(part: bytes) -> Floats:
    return np.frombuffer(part, np.float32)


def rng_of(key: bytes) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(key, sys.byteorder))


def seed_global_draws(key: int) -> None:
    """Training code seldom takes its random numbers as an argument."""
    random.seed(key)
    np.random.seed(key % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(key)


def python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, saved: Any) -> Any:
        kind, members = saved
        return kind(members)


def unpickle(data: bytes) -> Any:
    """The reverse of dxrun.pickling.dumps."""
    stream = io.BytesIO(data)
    words = stream.readline(100).decode(errors="replace").split()
    if words[:2] != ["dxrun", "pickle"] or len(words) != 3:
        raise ContractError("is no pickle of dxrun's; give the object itself to dxrun.write")
    if words[2] != python_version():
        raise ContractError(
            f"was saved by Python {words[2]}, and {sys.executable} is {python_version()}; set "
            "DXRUN_PYTHON to a Python of that version"
        )
    value, modules = _Unpickler(stream).load()
    Scope.current.claim(modules)
    sys.modules.update(modules)
    return value


class PlugIn:
    """The user's class, with its options."""

    def __init__(self, own: type, options: dict[str, Any]) -> None:
        self.own, self.options = own, options

    def make(self, *given: Any) -> Any:
        self.accepts(b"1" * len(given))
        return self.own(*given, **self.options)

    def accepts(self, given: bytes) -> bytes:
        """`given` has a byte for each argument before the options."""
        try:
            inspect.signature(self.own).bind(*given, **self.options)
        except TypeError as error:
            first = "one argument and " if given else ""
            raise ContractError(
                f"{self.own.__name__} cannot be made from {first}these options: {error}"
            ) from None
        return b""

    def name(self) -> bytes:
        return self.own.__name__.encode()

    def attribute(self, name: bytes) -> bytes:
        """As lines of text: none where it is absent, and "1" or "0" for a flag or a method."""
        value = getattr(self.own, name.decode(), [])
        if isinstance(value, list | tuple):
            return "\n".join(value).encode()
        return (value if isinstance(value, str) else str(int(bool(value)))).encode()

    def adapt(self, kind: bytes, *parts: bytes) -> Any:
        """Gives the object of this folder's module `kind` that the program then calls."""
        return importlib.import_module(f"dxrun.worker.{kind.decode()}").adapt(self, *parts)


def _names_in(file: str, source: bytes) -> dict[str, Any]:
    name = f"plug_in_{hashlib.sha256(os.fsencode(file) + source).hexdigest()[:16]}"
    folder = os.path.dirname(file)
    scope = Scope.of(name) if file.endswith(".pkl") else Scope.of(folder, folder)
    scope.enter()
    if name in sys.modules:
        return vars(sys.modules[name])
    module = types.ModuleType(name)
    module.__file__ = file
    sys.modules[name] = module
    try:
        if file.endswith(".pkl"):
            own = unpickle(source)
            setattr(module, own.__name__, own)
        else:
            imported = imported_files(Path(file))
            scope.claim(module for module, path in imported.items() if path != Path(file))
            linecache.checkcache(file)
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return vars(module)


def load(path: bytes, source: bytes, methods: bytes, name: bytes, options: bytes) -> PlugIn:
    wanted = methods.decode().split()
    names = _names_in(os.fsdecode(path), source)
    classes = {
        key: value
        for key, value in names.items()
        if isinstance(value, type) and any(callable(getattr(value, one, None)) for one in wanted)
    }
    fitting = [own for key, own in classes.items() if name.decode() in ("", key)]
    # One that it only imports, such as a base class or an estimator, gives way to its own.
    fitting = [own for own in fitting if own.__module__ == names["__name__"]] or fitting
    if len(fitting) != 1:
        raise ContractError(
            f"must have one class with a method `{'` or `'.join(wanted)}`, or `class` must name "
            f"one; it has {', '.join(classes) or 'none'}"
        )
    return PlugIn(fitting[0], settings(options))
