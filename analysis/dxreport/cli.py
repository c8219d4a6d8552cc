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


def _figure_files(folder: Path | None, prefix: str, drawn: Iterable[Plot]) -> dict[Path, bytes]:
    if folder is None:
        return {}
    return {
        folder / f"{_file_name(prefix, plot.name)}.{form}": plot.encoded(form)
        for plot in drawn
        for form in ("svg", "pdf")
    }


def _table_files(
    folder: Path | None,
    prefix: str,
    saved: Iterable[Table],
    stand_in_note: str,
    intervals: bool = False,
) -> dict[Path, bytes]:
    if folder is None:
        return {}
    files = {}
    for table in saved:
        name = _file_name(prefix, table.name)
        frame = table.frame
        if intervals:
            frame = frame.rename(
                columns=lambda n: re.sub("_max$", "_high", re.sub("_min$", "_low", n))
            )
        files[folder / f"{name}.csv"] = as_csv(frame, stand_in_note).encode()
        if not table.detail and table.name != "answer":
            files[folder / f"{name}.tex"] = as_latex(table, stand_in_note).encode()
    return files


def _refuse_to_replace(files: dict[Path, bytes]) -> None:
    taken = [path for path, new in files.items() if path.exists() and path.read_bytes() != new]
    if taken:
        more = f" and {len(taken) - 1} more files" if len(taken) > 1 else ""
        raise ResultError(
            f"{taken[0]}{more} would be replaced by other content; give another folder, or --force"
        )


@note_on_missing_letters()
def write_report(
    results: Sequence[Result],
    out: Path,
    figure_folder: Path | None = None,
    table_folder: Path | None = None,
    rank_by: str | None = None,
    separate: bool = False,
    force: bool = False,
) -> None:
    if out.exists() and any(out.samefile(result.path) for result in results):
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

    files: dict[Path, bytes] = {}
    for result, its_plots in drawn:
        note = result.attrs["stand_in_note"]
        files |= _figure_files(figure_folder, _prefix(result), its_plots)
        files |= _table_files(table_folder, _prefix(result), result.study, note)
    for comparison, its_plots in mapped:
        first = comparison.pool.results[0]
        prefix, note = _prefix(first) if separate else "comparison", first.attrs["stand_in_note"]
        saved = [*tables(comparison), Table("tests", "", [], comparison.tests, detail=True)]
        files |= _figure_files(figure_folder, prefix, its_plots)
        files |= _table_files(table_folder, prefix, saved, note, intervals=True)
    if not force:
        _refuse_to_replace(files)
    write_whole(out, render(drawn, mapped).encode())
    for path, content in files.items():
        write_whole(path, content)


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
    parser.add_argument(
        "--force", action="store_true", help="replace tables, figures, or a file that is no report"
    )
    arguments = parser.parse_args(words)
    first = arguments.results[0]
    out = arguments.out or first.parent / f"{first.stem}.html"
    try:
        write_report(
            load_all(arguments.results),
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
