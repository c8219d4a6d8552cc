"""Saves a class, a function or a model as it now stands, for a worker to load.

The user's own modules are saved too. The same state gives the same bytes, so that a call that is
repeated, even after a restart, finds its earlier run.
"""

import contextlib
import copyreg
import dis
import hashlib
import importlib
import importlib.util
import inspect
import io
import linecache
import os
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from dxrun.worker.classes import python_version
from dxrun.worker.own_modules import is_own, place_of

KEPT_OF_A_MODULE = ("__all__", "__doc__", "__file__", "__getattr__", "__package__")


def _own_modules() -> dict[str, types.ModuleType]:
    found = {}
    for name, module in sorted(sys.modules.copy().items()):
        is_plain = type(module) is types.ModuleType and module.__name__ == name
        if is_plain and is_own(name, place_of(module)):
            found[name] = module
    return found


@contextlib.contextmanager
def _by_value(modules: dict[str, types.ModuleType]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in set(modules) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, modules[name])
        yield


def _with_source(
    lines: list[str], name: str, _checksum: str, make: Any, arguments: tuple[Any, ...]
) -> Any:
    linecache.cache[name] = (0, None, lines, name)  # for tracebacks
    return make(*arguments)


def _tensor(data: bytearray, dtype: Any, shape: tuple[int, ...], device: str, tracks: bool) -> Any:
    import torch

    flat = torch.frombuffer(data, dtype=dtype).clone() if data else torch.empty(0, dtype=dtype)
    return flat.reshape(shape).to(device).requires_grad_(tracks)


def _set_names(target: Any, names: dict[str, Any]) -> None:
    vars(target).update(names)


def _moved(code: types.CodeType, name: str, lines_before: int) -> types.CodeType:
    constants = (
        _moved(one, name, lines_before) if isinstance(one, types.CodeType) else one
        for one in code.co_consts
    )
    first = max(code.co_firstlineno - lines_before, 1)
    return code.replace(co_filename=name, co_firstlineno=first, co_consts=tuple(constants))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, own: dict[str, types.ModuleType]) -> None:
        super().__init__(stream, protocol=5)
        self.own = own
        self.own_files = {vars(module).get("__file__") for module in own.values()}
        self.imported: set[str] = set()  # by statements inside functions
        self.moved: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        """The order of a set of texts changes from one process to the next."""
        if type(value) in (set, frozenset) and value and all(type(one) is str for one in value):
            return type(value), sorted(value)
        return None

    def _reduce_code(self, code: types.CodeType) -> Any:
        """Its place is left out, since that changes with each kernel and each edit above it."""
        steps = dis.get_instructions(code)
        self.imported |= {step.argval for step in steps if step.opname == "IMPORT_NAME"}
        if code.co_filename in self.moved:
            return NotImplemented
        file = os.path.basename(code.co_filename) if os.path.isfile(code.co_filename) else "cell"
        self.moved.add(name := f"{file}, from {code.co_qualname}")
        lines: list[str] = []
        with contextlib.suppress(OSError, SyntaxError):
            lines = inspect.getsourcelines(code)[0]
        reduced = self.dispatch_table[types.CodeType](_moved(code, name, code.co_firstlineno - 1))
        checksum = ""
        if code.co_filename in self.own_files and os.path.isfile(code.co_filename):
            checksum = hashlib.sha256(Path(code.co_filename).read_bytes()).hexdigest()
        return _with_source, (lines, name, checksum, *reduced)

    def _reduce_module(self, module: types.ModuleType) -> Any:
        """Its names are set afterwards, since modules may import each other."""
        names = {
            key: value
            for key, value in vars(module).items()
            if not key.startswith("__") or key in KEPT_OF_A_MODULE
        }
        if hasattr(module, "__path__"):
            names["__path__"] = list(module.__path__)
        return types.ModuleType, (module.__name__,), names, None, None, _set_names

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if isinstance(value, types.CodeType):
            return self._reduce_code(value)
        if isinstance(value, types.ModuleType) and self.own.get(value.__name__) is value:
            return self._reduce_module(value)
        if torch and type(value) is torch.Tensor and not (value.is_quantized or value.is_sparse):
            # PyTorch's own way writes the addresses of the tensors, and refuses computed ones.
            flat = value.detach().cpu().contiguous().reshape(-1).clone().view(torch.uint8)
            traits = value.dtype, tuple(value.shape), str(value.device)
            return _tensor, (bytearray(flat.numpy()), *traits, value.requires_grad)
        if torch and isinstance(value, torch.nn.Module) and "parametrizations" in value._modules:
            new = copyreg.__newobj__  # type: ignore[attr-defined]
            return new, (type(value),), vars(value), None, None, _set_names
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple):
            # cloudpickle gives each class a random number.
            parts = (
                None if isinstance(part, str) and re.fullmatch("[0-9a-f]{32}", part) else part
                for part in reduced[1]
            )
            if isinstance(state := reduced[2] if len(reduced) > 2 else None, tuple):
                state[0].pop("__firstlineno__", None)
            return reduced[0], tuple(parts), *reduced[2:]
        return reduced


def _own_package(name: str) -> str | None:
    """Imports it if it is one of the user's own, and gives the name of its outermost package."""
    top = name.partition(".")[0]
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            place = spec.origin or next(iter(spec.submodule_search_locations or []), "")
            if is_own(top, place):
                importlib.import_module(name)
                return top
    return None


def dumps(value: Any) -> bytes:
    packages: set[str | None] = {None}
    while True:
        own = _own_modules()
        imported = {name: one for name, one in own.items() if name.partition(".")[0] in packages}
        stream = io.BytesIO()
        stream.write(f"dxrun pickle {python_version()}\n".encode())
        with _by_value(own):
            (pickler := _Pickler(stream, own)).dump((value, imported))
        further = {_own_package(name) for name in sorted(pickler.imported)}
        if further <= packages:
            return stream.getvalue()
        packages |= further
