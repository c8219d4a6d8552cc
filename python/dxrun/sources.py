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

HEAD = "from __future__ import annotations\n\nimport numpy\n"


def _expression(value: Any) -> ast.expr | None:
    """For numbers, text, arrays and collections of the first two."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        data = f"bytes.fromhex({value.tobytes().hex()!r}), {value.dtype.str!r}"
        return ast.parse(f"numpy.frombuffer({data}).reshape({value.shape})", mode="eval").body
    try:
        if ast.literal_eval(repr(value)) == value:
            return ast.parse(repr(value), mode="eval").body
    except (ValueError, SyntaxError):
        pass
    return None


def _function_node(function: types.FunctionType) -> ast.FunctionDef | None:
    """With its defaults as they were evaluated."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    for node in ast.walk(ast.parse(text)):
        if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
            continue
        if (node.decorator_list[0] if node.decorator_list else node).lineno != code.co_firstlineno:
            continue
        given = node.args
        pairs = zip(function.__defaults__ or (), given.defaults, strict=True)
        given.defaults = [_expression(value) or old for value, old in pairs]
        by_name = function.__kwdefaults__ or {}
        given.kw_defaults = [
            old and (_expression(by_name[name.arg]) or old)
            for name, old in zip(given.kwonlyargs, given.kw_defaults, strict=True)
        ]
        return node
    return None


def _definition(own: Any) -> tuple[str, dict[str, Any]]:
    """Its text as it now stands, and what names mean there.

    A class is put together from its members, since a notebook keeps only those of functions, and
    since its attributes may have been set later.
    """
    is_class = isinstance(own, type)
    names = {base.__name__: base for base in own.__bases__} if is_class else {}
    head = f"class {own.__name__}({', '.join(names)}):\n    pass\n"
    lines = []
    for key, member in (vars(own) if is_class else {own.__name__: own}).items():
        function = inspect.unwrap(getattr(member, "fget", member))
        if isinstance(function, types.FunctionType) and (node := _function_node(function)):
            lines.append(ast.unparse(node))
            lines += [f"{key} = {node.name}"] * (key != node.name)
            names = function.__globals__ | names | dict(inspect.getclosurevars(function).nonlocals)
        elif key.startswith(("__", "_abc_")) and not callable(member):
            continue
        elif value := _expression(member):
            lines.append(f"{key} = {ast.unparse(value)}")
        else:
            raise InputError(
                f"`{key}` of {own.__name__} cannot be sent to the ranks, or its source not found; "
                "put it in a file, and write {'name': 'python', 'file': ...}"
            )
    if not is_class:
        return lines[0], names
    tree = ast.parse(head)
    tree.body[0].body += ast.parse("\n".join(lines)).body  # type: ignore[attr-defined]
    return ast.unparse(tree), names


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _global_names(child)


def _constant(name: str, value: Any, user: str) -> str:
    if expression := _expression(value):
        return f"{name} = {ast.unparse(expression)}"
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
        elif isinstance(value, type | types.FunctionType) and value.__module__ == own.__module__:
            yield from _statements(value, seen)
            if value.__name__ != name:
                yield f"{name} = {value.__name__}"
        elif hasattr(value, "__name__") and getattr(value, "__module__", None):
            yield f"from {value.__module__} import {value.__name__} as {name}"
        else:
            yield _constant(name, value, own.__name__)
    yield text


def save_source(stem: str, source: bytes, folder: Path, suffix: str = ".py") -> Path:
    path = folder / f"{stem}_{hashlib.sha256(source).hexdigest()[:8]}{suffix}"
    path.write_bytes(source)
    return path


def save_class(own: type, folder: Path) -> Path:
    source = "\n\n".join([HEAD, *_statements(own, {own.__name__, "object"})]) + "\n"
    return save_source(own.__name__.lower(), source.encode(), folder)
