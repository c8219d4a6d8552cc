"""Tables as CSV and as booktabs LaTeX."""

import math
import re

import pandas as pd

from dxreport.layout import Cell, Part, parts
from dxreport.result import Table

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
ENGINE = "% Letters beyond Latin need lualatex or xelatex, and a font that has them.\n"
PACKAGES = "% Needs the packages booktabs and graphicx."
ROWS_PER_FLOAT = 35
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula. One number is harmless."""
    if not isinstance(value, str) or NUMBER.fullmatch(value):
        return value
    return f"'{value}" if value.startswith(tuple("=+-@\t\r")) else value


def as_csv(frame: pd.DataFrame, stand_in_note: str) -> str:
    """Unrounded."""
    if stand_in_note:
        frame = frame.assign(stand_in=stand_in_note)
    return frame.map(_inert).rename(columns=lambda name: str(_inert(name))).to_csv(index=False)


def _escaped(text: str) -> str:
    return "".join(LATEX.get(letter, letter) for letter in text)


def _latex_cell(cell: Cell, numeric: bool) -> str:
    text = _escaped(cell.text)
    if numeric:
        text = re.sub(r"(?<![\de])-", "$-$", text)
    return rf"\textbf{{\boldmath {text}}}" if cell.bold else text


def _latex_rows(part: Part) -> list[str]:
    return [" & ".join(map(_latex_cell, row, part.numeric)) + r" \\" for row in part.rows]


def _latex_float(part: Part, rows: list[str], caption: str, notes: list[str]) -> list[str]:
    return [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in part.numeric)}}}",
        r"\toprule",
        " & ".join(map(_escaped, part.headings)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        *(
            [rf"\par\smallskip{{\footnotesize\raggedright {_escaped(' '.join(notes))}\par}}"]
            if notes
            else []
        ),
        r"\end{table}",
    ]


def as_latex(table: Table, stand_in_note: str) -> str:
    """A float for each panel, or several where that would not fit a page."""
    notes = [note for note in table.notes if note != stand_in_note]
    lines = [PACKAGES]
    for part in parts(table):
        rows = _latex_rows(part)
        floats = max(1, math.ceil(len(rows) / ROWS_PER_FLOAT))
        each = math.ceil(len(rows) / floats)
        for i in range(floats):
            caption = f"{stand_in_note} {part.title}{', continued' if i else ''}".strip()
            own = rows[i * each : (i + 1) * each]
            lines += _latex_float(part, own, caption, notes if i == floats - 1 else [])
    source = "\n".join(lines) + "\n"
    return source if source.isascii() else ENGINE + source
