"""Saves a class with all that it refers to, as a file that the ranks can run."""

import ast
import hashlib
import inspect
import linecache
import symtable
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dxrun.program import InputError

HEAD = "from __future__ import annotations\n"


def _functions(own: Any) -> list[types.FunctionType]:
    members = vars(own).values() if isinstance(own, type) else [own]
    return [one for one in members if isinstance(one, types.FunctionType)]


def _definition(own: Any) -> tuple[str, dict[str, Any]]:
    """Its text, and what names mean there. A notebook's class is only found by its methods."""
    for function in _functions(own):
        code = function.__code__
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        for node in ast.walk(ast.parse(text)):
            if not isinstance(node, ast.ClassDef | ast.FunctionDef) or node.name != own.__name__:
                continue
            first = min(part.lineno for part in [node, *node.decorator_list])
            if first <= code.co_firstlineno <= (node.end_lineno or 0):
                bases = getattr(own, "__bases__", ())
                names = function.__globals__ | {base.__name__: base for base in bases}
                for method in _functions(own):
                    names |= inspect.getclosurevars(method).nonlocals
                return ast.unparse(node), names
    raise InputError(
        f"the source of {own.__name__} cannot be found; put it in a file, and write "
        "{'name': 'python', 'file': ...}"
    )


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _global_names(child)


def _constant(name: str, value: Any, user: str) -> str:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        data = f"bytes.fromhex({value.tobytes().hex()!r})"
        flat = f"numpy.frombuffer({data}, {value.dtype.str!r})"
        return f"import numpy\n{name} = {flat}.reshape({value.shape})"
    try:
        if ast.literal_eval(repr(value)) == value:
            return f"{name} = {value!r}"
    except (ValueError, SyntaxError):
        pass
    raise InputError(
        f"{user} uses `{name}`, a {type(value).__name__}, which cannot be sent to the ranks; "
        "only modules, functions, classes, numbers, text and arrays can"
    )


def _statements(own: Any, seen: set[str]) -> Iterator[str]:
    text, names = _definition(own)
    for name in sorted(set(_global_names(symtable.symtable(HEAD + text, "", "exec")))):
        if name in seen or name not in names or name.startswith("__"):
            continue
        seen.add(name)
        value = names[name]
        if isinstance(value, types.ModuleType):
            yield f"import {value.__name__} as {name}"
        elif getattr(value, "__module__", None) == own.__module__ and _functions(value):
            yield from _statements(value, seen)
            if value.__name__ != name:
                yield f"{name} = {value.__name__}"
        elif hasattr(value, "__name__") and getattr(value, "__module__", None):
            yield f"from {value.__module__} import {value.__name__} as {name}"
        else:
            yield _constant(name, value, own.__name__)
    yield text


def save_class(own: type, folder: Path) -> Path:
    source = "\n\n".join([HEAD, *_statements(own, {own.__name__})]) + "\n"
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    path = folder / f"{own.__name__.lower()}_{digest}.py"
    path.write_text(source, encoding="utf-8")
    return path
