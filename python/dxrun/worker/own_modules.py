"""Tells the user's own modules, which are part of a run, from the packages that are installed."""

import ast
import functools
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path


@functools.cache
def _holds_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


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


def _own_files(name: str, folders: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Those that importing it would run, each with its module's name. Nothing is run."""
    parts = name.split(".")
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, folders)
        module = ".".join(parts[:depth])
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
