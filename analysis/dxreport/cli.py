"""The dxreport command."""

import argparse
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from dxreport.comparison import compare, tables
from dxreport.export import as_csv, as_latex
from dxreport.figures import Plot, note_on_missing_letters, plots
from dxreport.heat_map import heat_maps
from dxreport.page import render
from dxreport.pooling import is_comparison, pool
from dxreport.result import Result, ResultError, Table, load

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
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        partial.unlink(missing_ok=True)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK in file.read(512)


def _file_name(prefix: str, name: str) -> str:
    return re.sub(r"[^\w-]", "_", f"{prefix}-{name}")


def _prefix(result: Result) -> str:
    return f"{result.name}-{result.attrs['identity'][:8]}"


def _save_figures(folder: Path, prefix: str, drawn: Iterable[Plot]) -> None:
    for plot in drawn:
        for form in ("svg", "pdf"):
            write_whole(folder / f"{_file_name(prefix, plot.name)}.{form}", plot.encoded(form))


def _save_tables(
    folder: Path, prefix: str, saved: Iterable[Table], stand_in_note: str, intervals: bool = False
) -> None:
    for table in saved:
        name = _file_name(prefix, table.name)
        frame = table.frame
        if intervals:
            frame = frame.rename(
                columns=lambda n: re.sub("_max$", "_high", re.sub("_min$", "_low", n))
            )
        write_whole(folder / f"{name}.csv", as_csv(frame, stand_in_note).encode())
        if not table.detail and table.name != "answer":
            write_whole(folder / f"{name}.tex", as_latex(table, stand_in_note).encode())


@note_on_missing_letters()
def write_report(
    paths: Sequence[Path],
    out: Path,
    figure_folder: Path | None = None,
    table_folder: Path | None = None,
    rank_by: str | None = None,
    separate: bool = False,
    force: bool = False,
) -> None:
    results = load_all(paths)
    if out.exists() and any(out.samefile(path) for path in paths):
        raise ResultError(f"{out} is one of the result files; give another -o")
    if out.exists() and not force and not _is_report(out):
        raise ResultError(f"{out} exists and is not a report; give another -o, or --force")
    pooled = [result for result in results if is_comparison(result)]
    if rank_by and not pooled:
        raise ResultError('--rank-by needs a result of the study "comparison"')
    groups = [[result] for result in pooled] if separate or not pooled else [pooled]
    comparisons = [compare(pool(group), rank_by or "faults") for group in groups]
    drawn = [(result, plots(result)) for result in results]
    mapped = [(comparison, list(heat_maps(comparison))) for comparison in comparisons]
    write_whole(out, render(drawn, mapped).encode())

    for result, its_plots in drawn:
        if figure_folder:
            _save_figures(figure_folder, _prefix(result), its_plots)
        if table_folder:
            _save_tables(table_folder, _prefix(result), result.study, result.attrs["stand_in_note"])
    for comparison, its_plots in mapped:
        first = comparison.pool.results[0]
        prefix = _prefix(first) if separate else "comparison"
        if figure_folder:
            _save_figures(figure_folder, prefix, its_plots)
        if table_folder:
            every_test = Table("tests", "", [], comparison.tests, detail=True)
            saved = [*tables(comparison), every_test]
            _save_tables(table_folder, prefix, saved, first.attrs["stand_in_note"], intervals=True)


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("dxreport", description="Turns results into one HTML page.")
    parser.add_argument("results", metavar="RESULT.h5", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, help="default: the first result's name, as .html")
    parser.add_argument(
        "--figures", metavar="DIR", type=Path, help="also save plots as SVG and PDF"
    )
    parser.add_argument(
        "--tables", metavar="DIR", type=Path, help="also save tables as CSV and LaTeX"
    )
    parser.add_argument("--rank-by", metavar="QUANTITY", help="of a comparison; default: faults")
    parser.add_argument("--separate", action="store_true", help="do not pool comparisons")
    parser.add_argument("--force", action="store_true", help="replace a file that is not a report")
    arguments = parser.parse_args(words)
    first = arguments.results[0]
    out = arguments.out or first.parent / f"{first.stem}.html"
    try:
        write_report(
            arguments.results,
            out,
            arguments.figures,
            arguments.tables,
            arguments.rank_by,
            arguments.separate,
            arguments.force,
        )
    except ResultError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: cannot write {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    print(out)
    return 0
