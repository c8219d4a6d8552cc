"""Tables as text, rounded as `dxrun show` rounds them."""

import math
from typing import Any

import pandas as pd

from dxreport.program import as_item, tabulate


def cell(value: Any) -> str:
    """One number for a sentence: four significant digits, but every digit before the point."""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Shows the columns x, x_min and x_max as one, and likewise x, x_low and x_high."""
    names, *rows = tabulate("round", [as_item(frame)])[0]
    return pd.DataFrame(rows, index=frame.index, columns=names)


def describe(row: "pd.Series[Any]", keys: list[str]) -> str:
    """A row's keys on one line, such as "sound, step 1"."""
    bare = {"arm", "mode", "model", "quantity", "added", "change"}
    texts = {key: cell(row[key]) for key in keys}
    return ", ".join(
        text if key in bare else f"{key} {text}" for key, text in texts.items() if text
    )
