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


def tabulate(
    task: Literal["round", "csv", "latex", "test", "median"], items: Sequence[Any]
) -> list[Any]:
    """An answer for each item, with None for NaN. src/app/commands/tabulate.cpp has the tasks."""
    places = [os.environ.get("PATH", ""), Path(sys.prefix, "bin"), Path.home() / ".local/bin"]
    program = shutil.which("dxrun", path=os.pathsep.join(map(str, places)))
    if program is None:
        raise ResultError("reports and comparisons need the program dxrun, which is not on PATH")
    done = subprocess.run(
        [program, "tabulate", task], input=json.dumps(items), capture_output=True, encoding="utf-8"
    )
    if done.returncode != 0:
        raise ResultError(f"{program} failed, and may be of another release: {done.stderr.strip()}")
    return list(json.loads(done.stdout))


def as_item(frame: pd.DataFrame) -> dict[str, Any]:
    """A table as the tasks `round` and `csv` take it."""
    return {"columns": list(frame.columns), "data": frame.astype(object).to_numpy().tolist()}
