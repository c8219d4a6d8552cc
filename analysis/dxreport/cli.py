"""The dxreport command."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from dxreport.figures import plots
from dxreport.page import render
from dxreport.result import Result, ResultError, load

MARK = b'<meta name="generator" content="dxreport">'


def load_all(paths: Sequence[Path]) -> list[Result]:
    """Raises one ResultError that names every file that cannot be read."""
    results, problems = [], []
    for path in paths:
        try:
            results.append(load(path))
        except ResultError as error:
            problems.append(str(error))
    if problems:
        raise ResultError("\nerror: ".join(problems))
    return results


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK in file.read(512)


def _report(paths: list[Path], out: Path, figures: Path | None, force: bool) -> None:
    results = load_all(paths)
    if out.exists() and any(out.samefile(path) for path in paths):
        raise ResultError(f"{out} is one of the result files; give another -o")
    if out.exists() and not force and not _is_report(out):
        raise ResultError(f"{out} exists and is not a report; give another -o, or --force")
    drawn = [(result, plots(result)) for result in results]
    write_whole(out, render(drawn).encode())
    if figures is None:
        return
    for result, its_plots in drawn:
        for plot in its_plots:
            name = f"{result.name}-{result.attrs['identity'][:8]}-{plot.name}"
            for form in ("svg", "pdf"):
                write_whole(figures / f"{re.sub(r'[^\w-]', '_', name)}.{form}", plot.encoded(form))


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("dxreport", description="Turns results into one HTML page.")
    parser.add_argument("results", metavar="RESULT.h5", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, help="default: the first result's name, as .html")
    parser.add_argument(
        "--figures", metavar="DIR", type=Path, help="also save plots as SVG and PDF"
    )
    parser.add_argument("--force", action="store_true", help="replace a file that is not a report")
    arguments = parser.parse_args(words)
    first = arguments.results[0]
    out = arguments.out or first.parent / f"{first.stem}.html"
    try:
        _report(arguments.results, out, arguments.figures, arguments.force)
    except ResultError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: cannot write {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    print(out)
    return 0
