"""Runs dxrun on live models and arrays. docs/python.md is the reference."""

from dxrun.interface import activations, run, write
from dxrun.plug_in import Batch, Layer, Profile, Subject
from dxrun.program import Error, InputError

__all__ = [
    "Batch",
    "Error",
    "InputError",
    "Layer",
    "Profile",
    "Subject",
    "activations",
    "run",
    "write",
]
