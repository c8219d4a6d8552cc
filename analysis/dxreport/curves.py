"""The trials' progress, averaged over repetitions."""

import numpy as np
import pandas as pd
from scipy.interpolate import interp1d

from dxreport.result import Result

POINTS = 200


def series_names(result: Result) -> "pd.Series[str]":
    """For each trial, its arm and whatever else the study varied: all but the repetition."""
    trials = result.trials
    after = list(trials.columns).index("model_rows") + 1
    of_arms = {key for arm in result.settings.get("arms", []) for key in arm}
    names = trials.arm.astype(str)
    for column in trials.columns[after:]:
        if column not in of_arms:
            names = names + ", " + trials[column].astype(str)
    return names


def effort(result: Result) -> str:
    """The column that progress is shown against. With a corpus, it goes on after the seeds."""
    return "steps" if result.trials.picks.any() else "seeds"


def progress(result: Result, quantity: str) -> pd.DataFrame:
    """Columns series, seeds, mean, low and high, for `coverage` (in percent) or `found`.

    A trial holds its value between rounds, and after a budget has ended it. `seeds` holds
    the column that effort() names.
    """
    curve = result.curve.assign(series=series_names(result)[result.curve.trial].to_numpy())
    curve = curve.assign(seeds=curve[effort(result)])
    if quantity == "coverage":
        curve = curve[curve.total > 0]
        curve = curve.assign(coverage=100 * curve.covered / curve.total)
    parts = [pd.DataFrame(columns=["series", "seeds", "mean", "low", "high"])]
    for series, rounds in curve.groupby("series", sort=False):
        ends = np.unique(rounds.seeds)
        seeds = ends[np.unique(np.geomspace(1, len(ends), POINTS).round().astype(int)) - 1]
        values = np.array(
            [
                interp1d(
                    [0, *trial.seeds], [0, *trial[quantity]], "previous", fill_value="extrapolate"
                )(seeds)
                for _, trial in rounds.groupby("trial")
            ]
        )
        summary = {"mean": values.mean(0), "low": values.min(0), "high": values.max(0)}
        parts.append(pd.DataFrame({"series": series, "seeds": seeds, **summary}))
    return pd.concat(parts[1:] or parts, ignore_index=True)
