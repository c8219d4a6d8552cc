"""Asks the program dxrun to round, write and test, so that each has one implementation."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from dxreport.result import ResultError

# Open MPI's library UCX spends a third of a second of each start on these. They serve only to cache
# the memory that is registered with an interconnect.
WITHOUT_UCX_HOOKS = {"UCX_MEM_MMAP_HOOK_MODE": "none"}


def installed_program() -> str | None:
    """That of this Python comes first, since pip installs it with this package."""
    places = [Path(sys.prefix, "bin"), os.environ.get("PATH", ""), Path.home() / ".local/bin"]
    return shutil.which("dxrun", path=os.pathsep.join(map(str, places)))


def tabulate(
    task: Literal["round", "csv", "latex", "test", "median"], items: Sequence[Any]
) -> list[Any]:
    """An answer for each item, with None for NaN. src/app/commands/tabulate.cpp has the tasks."""
    if (program := installed_program()) is None:
        raise ResultError("reports and comparisons need the program dxrun, which is not on PATH")
    done = subprocess.run(
        [program, "tabulate", task],
        input=json.dumps(items),
        capture_output=True,
        encoding="utf-8",
        env=os.environ | WITHOUT_UCX_HOOKS,
    )
    if done.returncode != 0:
        raise ResultError(f"{program} failed, and may be of another release: {done.stderr.strip()}")
    return list(json.loads(done.stdout))


def as_item(frame: pd.DataFrame) -> dict[str, Any]:
    """A table as the tasks `round` and `csv` take it."""
    return {"columns": list(frame.columns), "data": frame.astype(object).to_numpy().tolist()}
