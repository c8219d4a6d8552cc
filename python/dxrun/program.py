"""Finds the program, runs it, and turns what it prints into progress and exceptions."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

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


def _install_command() -> str:
    try:
        origin = json.loads(metadata.distribution("dxrun").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    source = shlex.quote(origin.get("url", str(Path(__file__).parents[2])))
    return f"git clone {source} dxrun-source && make -C dxrun-source install PREFIX=~/.local"


def find_program() -> Path:
    places = [os.environ.get("PATH", ""), Path(sys.prefix, "bin"), Path.home() / ".local/bin"]
    found = shutil.which("dxrun", path=os.pathsep.join(map(str, places)))
    if found is None:
        raise Error(f"The program dxrun is not on PATH. This installs it:\n{_install_command()}")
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
    with (
        tempfile.TemporaryFile("w+", errors="replace") as tables,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=tables,
            stderr=subprocess.PIPE,
            errors="replace",
            env=os.environ | {"TERM": "dumb"},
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
