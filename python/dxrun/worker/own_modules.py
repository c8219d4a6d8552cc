"""Tells the user's own modules, which are part of a run, from the packages that are installed."""

import ast
import contextlib
import functools
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


@functools.cache
def _holds_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def place_of(module: object) -> str:
    """Its file or, if it has none, its folder."""
    # A lazy module would load itself on any ordinary look at it.
    names = (
        object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
    )
    return str(names.get("__file__") or next(iter(names.get("__path__", [])), ""))


def is_own(name: str, path: str) -> bool:
    """`path` is the module's file or, if it has none, its folder."""
    if name.partition(".")[0] in ("dxrun", "dxreport", "__main__") or not os.path.isabs(path):
        return False
    file = Path(path)
    if file.suffix not in ("", ".py") or file.is_relative_to(sysconfig.get_path("stdlib")):
        return False
    if {"site-packages", "dist-packages"} & set(file.parts):
        return False
    return not _holds_packages(file.parents[name.count(".") + (file.stem == "__init__")])


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [above, node.module]))
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _find(module: str, folders: Sequence[str]) -> ModuleSpec | None:
    """As an import would, since an editable install may work by a finder of its own."""
    package, _, last = module.rpartition(".")
    for finder in sys.meta_path:
        spec = None
        if finder is PathFinder:
            # With the whole name, a namespace package would look for its parent in sys.modules.
            spec = PathFinder.find_spec(last, folders)
        elif hasattr(finder, "find_spec"):
            with contextlib.suppress(ImportError, KeyError):
                spec = finder.find_spec(module, folders if package else None)
        if spec is not None:
            return spec
    return None


def _own_files(name: str, folders: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Those that importing it would run, each with its module's name. Nothing is run."""
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        module = ".".join(parts[:depth])
        spec = _find(module, folders)
        if spec is None or (spec.origin and not is_own(module, spec.origin)):
            return
        if spec.origin:
            yield module, Path(spec.origin)
        folders = list(spec.submodule_search_locations or [])


def imported_files(file: Path) -> dict[str, Path]:
    """The user's own that this one imports, directly or not, by their modules' names."""
    files: dict[str, Path] = {}
    waiting = [("", file.read_bytes())] if file.suffix != ".pkl" else []
    while waiting:
        package, source = waiting.pop()
        try:
            names = list(_imported_names(source, package))
        except (SyntaxError, ValueError):  # importing it gives the better message
            continue
        for name in names:
            for module, path in _own_files(name, [str(file.parent), *sys.path]):
                if module not in files:
                    files[module] = path
                    own = module if path.stem == "__init__" else module.rpartition(".")[0]
                    waiting.append((own, path.read_bytes()))
    return files


def checksum_of_imports(file: Path) -> str:
    """Empty where there are none."""
    sources = sorted((name, path.read_bytes()) for name, path in imported_files(file).items())
    return hashlib.sha256(repr(sources).encode()).hexdigest() if sources else ""
