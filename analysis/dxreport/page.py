"""The self-contained HTML page."""

import base64
import html
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jinja2

from dxreport.answer import answer
from dxreport.cells import cell
from dxreport.comparison import Comparison, tables
from dxreport.conclusions import conclusions
from dxreport.figures import Plot
from dxreport.gallery import examples, real_examples
from dxreport.layout import Part, parts
from dxreport.result import Result, Table

MOST_ROWS_OF_DETAIL = 500
PROVENANCE = [
    "command_line",
    "digest",
    "identity",
    "finished",
    "version",
    "commit",
    "backend",
    "simd",
    "ranks",
    "cpu",
    "libraries",
]


def _data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _table(table: Table, stand_in_note: str) -> dict[str, Any]:
    return {
        "notes": [note for note in table.notes if note != stand_in_note],
        "parts": parts(table),
        "is_laid_out": bool(table.best),
    }


def _verdicts(part: Part) -> Counter[str]:
    return Counter(
        cell.text
        for row in part.rows
        for name, cell in zip(part.columns, row, strict=True)
        if name == "verdict" and cell.text
    )


def _protected(result: Result) -> list[str]:
    """The features that any arm's oracle protects."""
    names: list[str] = []
    settings = result.settings
    for arm in [settings, *settings.get("arms", [])]:
        names += arm.get("oracle.protected", arm.get("oracle", {}).get("protected", []))
    return list(dict.fromkeys(names))


def _section(result: Result, plots: Sequence[Plot]) -> dict[str, Any]:
    note = str(result.attrs["stand_in_note"])
    facts = {key: result.attrs[key] for key in PROVENANCE} | result.timing
    return {
        "result": result,
        "stand_in_note": note,
        "answer": answer(result),
        "tables": [
            _table(table, note)
            for table in result.study
            if not table.detail and table.name != "answer"
        ],
        "details": [
            (table.name, table.title, {"tables": [_table(table, note)], "stand_in_note": note})
            for table in result.study
            if table.detail and len(table.frame) <= MOST_ROWS_OF_DETAIL
        ],
        "protected": _protected(result),
        "plots": plots,
        "real_examples": real_examples(result),
        "examples": examples(result),
        "provenance": {key.replace("_", " "): cell(value) for key, value in facts.items()},
    }


def render_tables(result: Result) -> str:
    """For a notebook, which has styles of its own."""
    note = str(result.attrs["stand_in_note"])
    pieces = [f"<p><b>{html.escape(note)}</b></p>"]
    pieces += [f"<p>{html.escape(line)}</p>" for line in answer(result)]
    for table in result.study:
        if not table.detail and table.name != "answer":
            rows = table.frame.to_html(index=False, na_rep="", float_format=cell, max_rows=60)
            notes = html.escape(" ".join(line for line in table.notes if line != note))
            pieces.append(f"<h4>{html.escape(table.title)}</h4>{rows}<p><small>{notes}</small></p>")
    return "\n".join(pieces)


def _comparison(comparison: Comparison, plots: Sequence[Plot]) -> dict[str, Any]:
    results = comparison.pool.results
    return {
        "files": [result.path.name for result in results],
        "stand_in_note": results[0].attrs["stand_in_note"],
        "conclusions": conclusions(comparison),
        "tables": [_table(table, "") for table in tables(comparison)],
        "plots": plots,
    }


def render(
    results: Sequence[tuple[Result, Sequence[Plot]]],
    comparisons: Sequence[tuple[Comparison, Sequence[Plot]]] = (),
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dxreport", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = _data_uri
    environment.filters["verdicts"] = _verdicts
    sections = [_section(result, plots) for result, plots in results]
    return environment.get_template("page.html.jinja").render(
        sections=sections, comparisons=[_comparison(*pair) for pair in comparisons]
    )
