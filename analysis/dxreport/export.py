"""Tables as CSV and as booktabs LaTeX, written by dxrun's own writer."""

import pandas as pd

from dxreport.layout import parts
from dxreport.program import as_item, tabulate
from dxreport.result import Table


def as_csv(frame: pd.DataFrame, stand_in_note: str) -> str:
    """Unrounded."""
    if stand_in_note:
        frame = frame.assign(stand_in=stand_in_note)
    return str(tabulate("csv", [as_item(frame)])[0])


def as_latex(table: Table, stand_in_note: str) -> str:
    """A float for each panel, or several where that would not fit a page."""
    grids = [
        {
            "title": f"{stand_in_note} {part.title}".strip(),
            "lines": [part.headings, *([cell.text for cell in row] for row in part.rows)],
            "numeric": part.numeric,
            "bold": [
                (line, column)
                for line, row in enumerate(part.rows, start=1)
                for column, cell in enumerate(row)
                if cell.bold
            ],
        }
        for part in parts(table)
    ]
    notes = [note for note in table.notes if note != stand_in_note]
    return str(tabulate("latex", [{"name": table.name, "parts": grids, "notes": notes}])[0])
