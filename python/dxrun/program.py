"""Finds the program, runs it, and turns what it prints into progress and exceptions."""

import ctypes
import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dxreport.program import WITHOUT_UCX_HOOKS, installed_program

from dxrun.worker.start import PR_SET_PDEATHSIG

PROGRESS = re.compile(r"[^:]+: \d+/\d+ ")
BAD_INPUT, NOT_PASSED = 2, 3


class Error(Exception):
    """A run failed."""


class InputError(Error, ValueError):
    """Something that was asked for was refused, before any work."""


@dataclass(frozen=True)
class Output:
    tables: str
    messages: list[str]


def find_program() -> Path:
    if (found := installed_program()) is None:
        raise Error("The program dxrun is not on PATH. `pip install` of its wheel brings it.")
    return Path(found).resolve()


def printer() -> Callable[[str], None]:
    """In a notebook, progress overwrites itself."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if not hasattr(shell, "kernel"):
        return lambda line: print(line, file=sys.stderr, flush=True)
    status = sys.modules["IPython.display"].display({"text/plain": ""}, raw=True, display_id=True)

    def show(line: str) -> None:
        if PROGRESS.match(line):
            status.update({"text/plain": line}, raw=True)
        else:
            print(line, flush=True)

    return show


def call(
    arguments: Sequence[str | Path], ranks: int = 1, show: Callable[[str], None] | None = None
) -> Output:
    program = find_program()
    command = [*(["mpirun", "-n", str(ranks)] if ranks != 1 else []), program, *arguments]
    # An installation's script puts the mpirun of its own build first.
    activate = program.parent.parent / "share/dxrun/activate"
    if activate.exists():
        command = ["bash", "-c", '. "$0" && exec "$@"', activate, *command]
    messages: list[str] = []
    has_failed = False
    # The workers must find what the caller does.
    variables = {"DXRUN_PYTHON": sys.executable, "TERM": "dumb"} | WITHOUT_UCX_HOOKS
    variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    # The job has a session of its own, so only this ends it when the caller is killed.
    end_with_caller = functools.partial(
        ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(signal.SIGTERM)
    )
    with (
        tempfile.TemporaryFile("w+", errors="replace") as tables,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=tables,
            stderr=subprocess.PIPE,
            errors="replace",
            env=os.environ | variables,
            preexec_fn=end_with_caller,
            start_new_session=True,
        ) as process,
    ):
        try:
            for line in process.stderr or []:
                messages.append(line.rstrip("\n"))
                # Dashes open mpirun's own comment on an exit status.
                has_failed = has_failed or line.startswith(("error: ", "-----"))
                if show and not has_failed:
                    show(messages[-1])
            status = process.wait()
        except BaseException:
            os.killpg(process.pid, signal.SIGTERM)  # the journal holds all finished work
            process.communicate()
            raise
        tables.seek(0)
        if status in (0, NOT_PASSED):
            return Output(tables.read(), messages)
    text = "\n".join(messages)
    errors = re.findall(r"^error: (.*?)(?=^error: |^-{5}|\Z)", text, re.S | re.M)
    kind = InputError if status == BAD_INPUT else Error
    raise kind("\n".join(map(str.rstrip, errors)) or f"dxrun ended with status {status}:\n{text}")
