"""Plots. Lines are means, bands are ranges over the repetitions, and crosses are published."""

import io
import math
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dxreport.breaking import distance_label, searches, share_broken
from dxreport.cells import describe
from dxreport.curves import effort, progress
from dxreport.layout import heading
from dxreport.result import Result, Table

# Names come from users, so a dollar sign in one must not start a formula.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "svg.hashsalt": "dxreport",
    "pdf.fonttype": 42,
}
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555", "#56b4e9"]
DASHES = ["-", "--", ":", "-."]
MOST_SERIES = len(COLOURS) * len(DASHES)


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: Figure

    def encoded(self, form: str) -> bytes:
        buffer = io.BytesIO()
        # Without a date, the same plot gives the same bytes.
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
        with mpl.rc_context(STYLE):
            self.figure.savefig(buffer, format=form, bbox_inches="tight", metadata=undated)
        return buffer.getvalue()


@contextmanager
def note_on_missing_letters() -> Iterator[None]:
    """In place of Matplotlib's warning for each letter in each plot."""
    letters: set[str] = set()
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        if glyph := re.match(r"Glyph (\d+)", str(warning.message)):
            letters.add(chr(int(glyph[1])))
        elif not re.match("Matplotlib currently does not support", str(warning.message)):
            warnings.showwarning(
                warning.message, warning.category, warning.filename, warning.lineno
            )
    if letters:
        print(
            f"note: the plots' font lacks {' '.join(sorted(letters))}, so they show as boxes there;"
            " name a font that has them as font.family in a matplotlibrc file",
            file=sys.stderr,
        )


def mark_stand_ins(figure: Figure) -> None:
    figure.suptitle("On stand-in data or models", color="#9a3412")


class Sheet:
    """A figure of panels that share one legend, and one style for each series."""

    def __init__(self, panels: int, columns: int) -> None:
        rows = math.ceil(panels / columns)
        self.figure = Figure(figsize=(3.3 * columns, 2.6 * rows), layout="constrained")
        self.axes = [self.figure.add_subplot(rows, columns, i + 1) for i in range(panels)]
        self.lines: dict[str, Line2D] = {}

    def draw(self, axes: Axes, name: str, data: pd.DataFrame, marker: str = "") -> str:
        """`data` has the columns x, mean, low and high. Returns the series' colour."""
        index = [*self.lines, name].index(name)
        colour = COLOURS[index % len(COLOURS)]
        dash = DASHES[index // len(COLOURS) % len(DASHES)]
        (self.lines[name],) = axes.plot(
            data.x, data["mean"], color=colour, linestyle=dash, marker=marker, markersize=3
        )
        axes.fill_between(data.x, data.low, data.high, color=colour, alpha=0.15, linewidth=0)
        return colour

    def finish(self, name: str, caption: str, stand_in: bool) -> Plot:
        for band in (band for axes in self.axes for band in axes.collections):
            band.set_alpha(min(0.15, 0.8 / len(self.lines)))  # or many would hide the lines
        if len(self.lines) > 1:
            # A label that starts with an underscore would be left out.
            labels = [f" {label}" for label in self.lines]
            self.figure.legend(
                self.lines.values(), labels, loc="outside right upper", frameon=False
            )
            self.figure.set_figwidth(
                self.figure.get_figwidth() + 0.07 * max(map(len, labels)) + 0.6
            )
            self.figure.set_figheight(max(self.figure.get_figheight(), 0.2 * len(labels)))
        if stand_in:
            mark_stand_ins(self.figure)
        return Plot(name, caption, self.figure)


def _scale_x(axes: Axes, values: "pd.Series[float]") -> None:
    if not pd.api.types.is_numeric_dtype(values) or values.max() <= 0:
        return
    least = values[values > 0].min()
    if values.max() >= 100 * least:
        if values.min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=least)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")


def _draw_table(sheet: Sheet, axes: Axes, table: Table, rows: pd.DataFrame, y: str) -> None:
    keys = [key for key in table.keys if key not in [table.x, *table.panels]]
    for name, series in rows.groupby(
        [describe(row, keys) for _, row in rows.iterrows()], sort=False
    ):
        if pd.api.types.is_numeric_dtype(series[table.x]):
            series = series.sort_values(table.x)
        columns = {table.x: "x", y: "mean", f"{y}_min": "low", f"{y}_max": "high"}
        colour = sheet.draw(axes, str(name), series[list(columns)].rename(columns=columns), "o")
        if y == table.compared and "published" in series:
            axes.plot(series[table.x], series.published, "x", color=colour, markersize=5)
    _scale_x(axes, rows[table.x])
    axes.set(xlabel=heading(table.x), ylabel=heading(y))


def _table_plots(table: Table, stand_in: bool) -> Iterator[Plot]:
    caption = "Bands span the repetitions."
    if table.compared in table.y and "published" in table.frame:
        caption += f" Crosses are the published {table.compared}."
    placed = table.frame.dropna(subset=table.x)
    quantities = [y for y in table.y if placed[y].notna().any()]
    if not table.panels and quantities:
        sheet = Sheet(len(quantities), 2 if len(quantities) == 4 else len(quantities))
        for axes, y in zip(sheet.axes, quantities, strict=True):
            _draw_table(sheet, axes, table, table.frame, y)
        yield sheet.finish(table.name, caption, stand_in)
    for y in quantities if table.panels else []:
        panels = [rows for _, rows in placed.groupby(table.panels, sort=False)]
        sheet = Sheet(len(panels), min(3, len(panels)))
        for axes, rows in zip(sheet.axes, panels, strict=True):
            _draw_table(sheet, axes, table, rows, y)
            axes.set_title(describe(rows.iloc[0], table.panels))
        yield sheet.finish(
            f"{table.name}-{y}",
            caption if y == table.compared else "Bands span the repetitions.",
            stand_in,
        )


def _box_plot(table: Table, stand_in: bool) -> Plot:
    panels = list(table.frame.groupby(table.panels, sort=False))
    sheet = Sheet(len(panels), min(3, len(panels)))
    for axes, (_, rows) in zip(sheet.axes, panels, strict=True):
        boxes = [series for _, series in rows.groupby(table.keys, sort=False)]
        axes.boxplot(
            [series[table.box] for series in boxes],
            tick_labels=[", ".join(map(str, series[table.keys].iloc[0])) for series in boxes],
            orientation="horizontal",
            flierprops={"markersize": 2},
        )
        axes.invert_yaxis()
        sheet.figure.set_figheight(max(sheet.figure.get_figheight(), 0.2 * len(boxes)))
        axes.set(xlabel=heading(table.box), title=describe(rows.iloc[0], table.panels))
    sheet.figure.set_figwidth(1.4 * sheet.figure.get_figwidth())
    return sheet.finish(table.name, "Boxes span the quartiles, over all repetitions.", stand_in)


def _progress_plots(result: Result, stand_in: bool) -> Iterator[Plot]:
    labels = {"coverage": "guide's coverage, %", "found": "differences found"}
    curves = {quantity: progress(result, quantity) for quantity in labels}
    curves = {q: c for q, c in curves.items() if c.seeds.nunique() > 1 and np.any(c.high > 0)}
    if not curves:
        return
    names = list(dict.fromkeys(name for curve in curves.values() for name in curve.series))
    sheet = Sheet(len(curves), len(curves))
    for axes, (quantity, curve) in zip(sheet.axes, curves.items(), strict=True):
        for name, series in curve[curve.series.isin(names[:MOST_SERIES])].groupby(
            "series", sort=False
        ):
            sheet.draw(axes, str(name), series.rename(columns={"seeds": "x"}))
        if quantity == "coverage":
            _scale_x(axes, curve.seeds)
        axes.set(xlabel=f"{effort(result)} searched", ylabel=labels[quantity])
    caption = "After each round; coverage is pooled over the models. Bands span the repetitions."
    if len(names) > MOST_SERIES:
        caption += f" The first {MOST_SERIES} of {len(names)} series are shown."
    yield sheet.finish("progress", caption, stand_in)


def _radius_plots(result: Result, stand_in: bool) -> Iterator[Plot]:
    """A generator that seeks the nearest finding has its own table of radii, and plot."""
    broken = [search for search in searches(result) if len(search.distances)]
    if "radii" in result.tables or not broken:
        return
    norms = sorted({search.norm for search in broken})
    sheet = Sheet(len(norms), len(norms))
    for axes, norm in zip(sheet.axes, norms, strict=True):
        own = [search for search in broken[:MOST_SERIES] if search.norm == norm]
        for search in own:
            sheet.draw(axes, search.name, share_broken(search, max(one.reach for one in own)))
        axes.set(xlabel=distance_label(result, norm), ylabel="inputs broken, %", ylim=(0, 102))
    caption = (
        "The share of the searched inputs with a confirmed finding within each radius. "
        'It is a lower bound: the generator "smallest" looks for nearer ones. '
        "Bands span the repetitions."
    )
    if len(broken) > MOST_SERIES:
        caption += f" The first {MOST_SERIES} of {len(broken)} series are shown."
    yield sheet.finish("broken_by_radius", caption, stand_in)


def plots(result: Result) -> list[Plot]:
    if "gate_checks" in result.tables:  # its trials are parts of one sample, and have no curve
        return []
    stand_in = bool(result.attrs["stand_in"])
    with mpl.rc_context(STYLE):
        of_tables = [
            plot for table in result.study if table.x for plot in _table_plots(table, stand_in)
        ]
        boxes = [_box_plot(table, stand_in) for table in result.study if table.box]
        return [
            *of_tables,
            *boxes,
            *_radius_plots(result, stand_in),
            *_progress_plots(result, stand_in),
        ]
