"""Runs dxrun on live models and arrays. docs/python.md is the reference."""

from typing import TYPE_CHECKING, Any

from dxrun.plug_in import Batch, Case, Layer, Profile, Subject
from dxrun.worker.search import Coverage, Search

if TYPE_CHECKING:
    from dxrun.interface import activations, run, write
    from dxrun.program import Error, InputError

__all__ = [
    "Batch",
    "Case",
    "Coverage",
    "Error",
    "InputError",
    "Layer",
    "Profile",
    "Search",
    "Subject",
    "activations",
    "run",
    "write",
]


def __getattr__(name: str) -> Any:
    """The rest comes on demand, since a worker's Python need have no package but NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'dxrun' has no attribute {name!r}")
    from dxrun import interface, program

    return getattr(interface if name.islower() else program, name)
