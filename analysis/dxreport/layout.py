"""A table as it is printed in a report or a paper."""

import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dxreport.cells import as_text, describe
from dxreport.result import Table

HEADINGS = {"apfd": "APFD", "l1": "L1", "l2": "L2", "partial": "Partial rho"}


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class Part:
    """The rows of one panel."""

    title: str
    columns: list[str]
    headings: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]


def heading(column: str) -> str:
    words = column.replace("_", " ")
    return HEADINGS.get(column, words[:1].upper() + words[1:])


def _decimals(frame: pd.DataFrame, name: str) -> list[int]:
    """Two digits of a usual interval's width, and one at least of a row's own; or else four of the
    largest value."""

    def places(digits: int, size: float) -> int:
        return max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0

    if f"{name}_low" in frame:
        widths = frame[f"{name}_high"] - frame[f"{name}_low"]
        if (usual := widths[widths > 0].median()) > 0:
            return [max(places(2, usual), places(1, width / 2)) for width in widths]
    return [places(4, frame[name].abs().max())] * len(frame)


def _aligned_text(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Like as_text(), with as many decimals in all of a column's rows."""
    text = as_text(frame)
    for name in text.columns:
        if name in [*keys, "weight"] or not pd.api.types.is_float_dtype(frame[name]):
            continue
        ends = [f"{name}{end}" for end in ("_low", "_high", "_min", "_max")]
        rows = frame[[name, *(end for end in ends if end in frame)]].to_numpy()
        shown = [
            [f"{value:z.{decimals}f}" for value in row if pd.notna(value)]
            for row, decimals in zip(rows, _decimals(frame, name), strict=True)
        ]
        text[name] = [
            "{} ({} to {})".format(*row) if len(row) == 3 else "".join(row[:1]) for row in shown
        ]
    return text


def _part(title: str, frame: pd.DataFrame, text: pd.DataFrame, table: Table) -> Part:
    """Each value of `table.across` gets columns of its own."""
    keys = [key for key in table.keys if key in text and key != table.across]
    columns: dict[tuple[str, str], dict[Any, Cell]] = {}
    places = [tuple(row) for row in text[keys].to_numpy()] if table.across else list(text.index)
    spread = text[table.across] if table.across else pd.Series("", text.index)
    for name in text.columns.drop(table.across, errors="ignore"):
        best = frame[name].groupby(spread).transform("max") if name in table.best else None
        for place, row in zip(places, text.index, strict=True):
            # The highest of values that all show nothing is no winner.
            shows = re.match(r"[0.]*[1-9]", str(text[name][row])) is not None
            bold = best is not None and frame[name][row] == best[row] and shows
            under = "" if name in keys else str(spread[row])
            columns.setdefault((name, under), {})[place] = Cell(str(text[name][row]), bold)
    if table.best:
        columns = {
            key: cells for key, cells in columns.items() if any(c.text for c in cells.values())
        }
    return Part(
        title,
        [name for name, _ in columns],
        [", ".join(filter(None, [heading(n), under.replace("_", " ")])) for n, under in columns],
        [pd.api.types.is_numeric_dtype(frame[name]) for name, _ in columns],
        [
            [cells.get(place, Cell("")) for cells in columns.values()]
            for place in dict.fromkeys(places)
        ],
    )


def parts(table: Table) -> list[Part]:
    """Only a table with `best` values, or with keyed panels to read, is split and rounded."""
    frame = table.frame.reset_index(drop=True)
    if not (table.best or (table.keys and table.panels and not table.detail)):
        return [_part(table.title, frame, as_text(frame), table)]
    if not table.panels:
        return [_part(table.title, frame, _aligned_text(frame, table.keys), table)]
    return [
        _part(
            f"{table.title} ({describe(rows.iloc[0], table.panels)})",
            rows,
            _aligned_text(rows, table.keys).drop(columns=table.panels),
            table,
        )
        for _, rows in frame.groupby(table.panels, sort=False, dropna=False)
    ]
