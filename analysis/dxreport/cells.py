"""Tables as text, rounded as `dxrun show` rounds them."""

import math
from itertools import product
from typing import Any

import pandas as pd


def cell(value: Any) -> str:
    """Four significant digits, but every digit before the point; nothing for NaN."""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def with_range(value: Any, low: Any, high: Any) -> str:
    low, high = cell(low), cell(high)
    if low == high:
        return cell(value)
    return f"{cell(value)} ({low}{' to ' if low.startswith('-') else '-'}{high})"


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Shows the columns x, x_min and x_max as one, and likewise x, x_low and x_high."""
    text = frame.map(cell)
    for name, (low, high) in product(frame, [("min", "max"), ("low", "high")]):
        ends = [f"{name}_{low}", f"{name}_{high}"]
        if set(ends) <= set(frame):
            text[name] = [with_range(*row) for row in frame[[name, *ends]].itertuples(index=False)]
            text = text.drop(columns=ends)
    return text


def describe(row: "pd.Series[Any]", keys: list[str]) -> str:
    """A row's keys on one line, such as "sound, step 1"."""
    bare = {"arm", "mode", "model", "quantity", "added", "change"}
    texts = {key: cell(row[key]) for key in keys}
    return ", ".join(
        text if key in bare else f"{key} {text}" for key, text in texts.items() if text
    )
