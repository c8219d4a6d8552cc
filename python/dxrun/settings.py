"""Turns keywords into an experiment's keys."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from dxrun.pickling import dumps
from dxrun.program import InputError
from dxrun.worker.own_modules import imported_files

PLUG_INS = {"study", "generator", "constraint", "oracle", "guide", "validity", "measure"}


def inline(value: Any) -> str:
    """As one TOML value, which is what --set takes."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(k)} = {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")


def _save_class(own: type, folder: Path) -> Path:
    try:
        data = dumps(own)
    except Exception as error:
        raise InputError(
            f"{own.__name__} cannot be sent to the ranks, since something that it refers to does "
            f"not pickle: {error}"
        ) from error
    path = folder / f"{own.__name__.lower()}_{hashlib.sha256(data).hexdigest()[:8]}.pkl"
    path.write_bytes(data)
    return path


def _copy_source(source: Path, folder: Path) -> Path:
    """Into a folder of its own, with the user's modules that it imports."""
    files = {source.name: source.read_bytes()}
    for module, path in imported_files(source.absolute()).items():
        ending = "/__init__.py" if path.stem == "__init__" else ".py"
        files[module.replace(".", "/") + ending] = path.read_bytes()
    own = folder / f"{source.stem}_{hashlib.sha256(repr(files).encode()).hexdigest()[:8]}"
    for name, content in files.items():
        (own / name).parent.mkdir(parents=True, exist_ok=True)
        (own / name).write_bytes(content)
    return own / source.name


def plain(key: str, value: Any, folder: Path) -> Any:
    """Of TOML's types alone. A class is saved in `folder`, and a plug-in's name is its table."""
    if isinstance(value, type) or (isinstance(value, str) and key in PLUG_INS):
        value = {"name": value}
    if isinstance(value, Mapping):
        table = dict(value)
        if isinstance(own := table.get("name"), type):
            table |= {"name": "python", "file": _save_class(own, folder), "class": own.__name__}
        elif isinstance(table.get("file"), str | os.PathLike) and os.path.isfile(table["file"]):
            table["file"] = _copy_source(Path(table["file"]), folder)
        return {str(k): plain(str(k), v, folder) for k, v in table.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(key, item, folder) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str | bool | int | float):
        raise InputError(f"{key}: an experiment cannot hold {value!r}")
    return value


def plain_keys(keywords: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    keys = {key: plain(key, value, folder) for key, value in keywords.items()}
    if isinstance(keys.get("measure"), dict):
        keys["measure"] = [keys["measure"]]
    return keys


def merged(usual: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """A table's options are added to the usual ones, unless it names another plug-in."""
    both = dict(usual)
    for path, value in keys.items():
        key, _, rest = path.partition(".")
        own = {rest: value} if rest else value
        base = both.get(key, {})
        if key != "vary" and isinstance(own, dict) and isinstance(base, dict):
            own = merged(base if own.get("name") in (None, base.get("name")) else {}, own)
        both[key] = own
    return both
