"""Tables as CSV and as booktabs LaTeX."""

import re

import pandas as pd

from dxreport.cells import as_text
from dxreport.result import Table

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
ENGINE = "% Letters beyond Latin need lualatex or xelatex, and a font that has them.\n"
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


def as_latex(table: Table, stand_in_note: str) -> str:
    escapes = str.maketrans(LATEX)
    text = as_text(table.frame)
    numeric = [pd.api.types.is_numeric_dtype(table.frame[name]) for name in text.columns]
    header, *rows = (
        " & ".join(cell.translate(escapes) for cell in row) + r" \\"
        for row in [list(text.columns), *text.to_numpy().tolist()]
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{f'{stand_in_note} {table.title}'.strip().translate(escapes)}}}",
        rf"\begin{{tabular}}{{{''.join('r' if is_number else 'l' for is_number in numeric)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    source = "\n".join(lines) + "\n"
    return source if source.isascii() else ENGINE + source
