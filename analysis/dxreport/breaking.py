"""How many seeds each arm broke, and how far from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dxreport.curves import POINTS, series_names
from dxreport.result import Result


@dataclass(frozen=True)
class Search:
    """The trials that differ only in their repetition."""

    name: str
    settings: dict[str, Any]  # by dotted path
    trials: pd.DataFrame
    norm: str  # linf, l2, or l1 for the words of a text
    distances: "pd.Series[float]"  # to each broken seed's nearest finding, by trial and seed
    radius: float | None  # that the constraint allows

    @property
    def open_seeds(self) -> "pd.Series[int]":
        """By trial, the seeds that could give a finding and were none at first."""
        trials = self.trials
        return trials.seeds - trials.already_differ - trials.of_chosen_class - trials.set_aside

    @property
    def reach(self) -> float:
        return self.radius or float(self.distances.max())


def _scale(result: Result, norm: str) -> float:
    """The largest change of a pixel is given in grey levels."""
    return result.unit if result.input_kind == "image" and norm == "linf" else 1


def distance_label(result: Result, norm: str) -> str:
    if norm == "l2":
        return "L2 distance"
    if norm == "l1":
        return "words changed"
    if result.input_kind == "image":
        return "largest change of a pixel, grey levels"
    return "largest change of a value, times its scale"


def searches(result: Result) -> list[Search]:
    """Of the arms whose generator changes its seeds."""
    arms, found = result.arms, result.findings.query("confirmed == 1 and step > 0")
    rows_of = found.groupby("trial").indices
    every = []
    for name, trials in result.trials.groupby(series_names(result), sort=False):
        settings = arms[trials.arm.iloc[0]]
        if settings["generator.name"] == "none":
            continue
        constraint = settings["constraint.name"]
        norm = settings.get("generator.norm", "l2" if constraint == "l2" else "linf")
        norm = "l1" if result.input_kind == "text" else norm
        scale = _scale(result, norm)
        own = found.iloc[[row for trial in trials.index for row in rows_of.get(trial, [])]]
        distances = own.groupby(["trial", "seed"])[norm].min().astype(float) * scale
        radius = settings["constraint.epsilon"] * scale if constraint == norm else None
        if result.input_kind == "image" and norm == "linf":
            distances, radius = distances.round(), radius and float(np.floor(radius + 1e-9))
        every.append(Search(str(name), settings, trials, norm, distances, radius))
    return every


def share_broken(search: Search, reach: float) -> pd.DataFrame:
    """Columns x, mean, low and high: the percent of the open seeds broken within the radius x."""
    radii = np.linspace(0, max(reach, search.distances.max()), POINTS)
    trials = search.distances.index.get_level_values("trial")
    shares = np.array(
        [
            100 * np.sort(search.distances[trials == trial]).searchsorted(radii, "right") / count
            for trial, count in search.open_seeds.items()
            if count > 0
        ]
    )
    return pd.DataFrame(
        {"x": radii, "mean": shares.mean(0), "low": shares.min(0), "high": shares.max(0)}
    )
