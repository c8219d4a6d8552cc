"""Medians, paired tests and a ranking of the arms of a pool."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dxreport.pooling import Pool
from dxreport.result import ResultError, Table
from dxreport.statistics import ALPHA, a12, holm, median_interval, repetitions_needed, signed_rank

LESS_IS_BETTER = {"steps_per_finding", "seconds_per_finding", "l1", "l2"}
TOO_FEW = "too few repetitions"
UNDECIDED = "no difference shown"
AGAINST_UNGUIDED = "against_unguided"
BETWEEN_GUIDES = "between_guides"
BETWEEN_UNGUIDED = "between_unguided"
TITLES = {
    AGAINST_UNGUIDED: "Each guide against the same search without guidance",
    BETWEEN_GUIDES: "Guides against each other, under one generator",
    BETWEEN_UNGUIDED: "Generators and baselines against each other, without guidance",
}
TEST_COLUMNS = ["family", "quantity", "arm", "other", "pairs", "difference", "a12", "p", "p_holm"]


@dataclass(frozen=True)
class Comparison:
    """`tests` has a row for each quantity and pair of arms; `quantity` is the one that ranks."""

    pool: Pool
    quantity: str
    tests: pd.DataFrame
    ranking: pd.DataFrame

    def tests_of(self, family: str, quantity: str = "") -> pd.DataFrame:
        tests = self.tests
        return tests[(tests.family == family) & (tests.quantity == (quantity or self.quantity))]


def _by_arm(pool: Pool, quantity: str) -> pd.DataFrame:
    """Repetitions by arms."""
    return pd.DataFrame(pool.outcomes[quantity].unstack("arm"))[list(pool.arms)]


def _pairs(pool: Pool) -> dict[str, list[tuple[str, str]]]:
    unguided = [arm for arm in pool.arms if not pool.guided(arm)]
    pairs = {family: list[tuple[str, str]]() for family in TITLES}
    pairs[BETWEEN_UNGUIDED] += itertools.combinations(unguided, 2)
    for arms in pool.families():
        guided = [arm for arm in arms if pool.guided(arm)]
        controls = [arm for arm in arms if not pool.guided(arm)]
        pairs[AGAINST_UNGUIDED] += itertools.product(guided, controls[:1])
        pairs[BETWEEN_GUIDES] += itertools.combinations(guided, 2)
    return pairs


def _family(
    values: pd.DataFrame, repeats: pd.DataFrame, pairs: Sequence[tuple[str, str]], sign: int
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    columns = {arm: values[arm].to_numpy() for arm in values}
    same = {arm: repeats[arm].to_numpy() for arm in values}
    for arm, other in pairs:
        both = ~np.isnan(columns[arm] + columns[other]) & ~(same[arm] & same[other])
        a, b = columns[arm][both], columns[other][both]
        p, side = signed_rank(a - b)
        rows.append(
            {
                "arm": arm,
                "other": other,
                "pairs": len(a),
                "difference": np.median(a - b) if len(a) else math.nan,
                "a12": a12(a, b),
                "p": p,
                "verdict": "better" if side == sign else "worse",
            }
        )
    for row, adjusted in zip(rows, holm([row["p"] for row in rows]), strict=True):
        row["p_holm"] = adjusted
        if adjusted > ALPHA:
            row["verdict"] = TOO_FEW if row["pairs"] < repetitions_needed(len(rows)) else UNDECIDED
    return rows


def _sign(quantity: str) -> int:
    return -1 if quantity in LESS_IS_BETTER else 1


def _median(name: str, sample: "pd.Series[float]") -> dict[str, float]:
    return dict(zip([name, f"{name}_min", f"{name}_max"], median_interval(sample), strict=True))


def _ranking(pool: Pool, quantity: str) -> pd.DataFrame:
    values = _by_arm(pool, quantity)
    # Only repetitions that every arm was run in; there, an arm without a value comes last.
    complete = _by_arm(pool, "seeds").notna().all(axis=1)
    ranks = values[complete].rank(axis=1, ascending=_sign(quantity) < 0, na_option="bottom").mean()
    rows = [
        {"arm": arm, "repetitions": values[arm].count(), "mean_rank": ranks[arm]}
        | _median(quantity, values[arm])
        for arm in pool.arms
    ]
    frame = pd.DataFrame(rows).sort_values(
        ["mean_rank", quantity], ascending=[True, _sign(quantity) < 0], kind="stable"
    )
    return frame.reset_index(drop=True)


def compare(pool: Pool, quantity: str = "faults") -> Comparison:
    """Holm's correction spans one quantity's tests of one family."""
    quantities = [name for name in pool.outcomes.columns if name != "seeds"]
    if quantity not in quantities:
        raise ResultError(f'cannot rank by "{quantity}"; there are: {", ".join(quantities)}')
    pairs = _pairs(pool)
    repeats = pool.repeats().unstack("arm", fill_value=False).loc[_by_arm(pool, "seeds").index]
    rows = [
        {"family": family, "quantity": name} | row
        for name in quantities
        for family in pairs
        for row in _family(_by_arm(pool, name), repeats, pairs[family], _sign(name))
    ]
    tests = pd.DataFrame(rows, columns=[*TEST_COLUMNS, "verdict"])
    return Comparison(pool, quantity, tests, _ranking(pool, quantity))


def _medians(pool: Pool, prefix: str) -> pd.DataFrame:
    names = [n for n in pool.outcomes.columns if (n.startswith(prefix) if prefix else " " not in n)]
    rows = []
    for arm, outcomes in pool.outcomes.groupby("arm", sort=False):
        row: dict[str, Any] = {"arm": arm}
        for name in names:
            row |= _median(name.removeprefix(prefix), outcomes[name])
        rows.append(row)
    return pd.DataFrame(rows)


def tables(comparison: Comparison) -> Iterator[Table]:
    pool, quantity = comparison.pool, comparison.quantity
    interval = "Medians, with a distribution-free 95% interval where there are six repetitions."
    yield Table(
        "ranking",
        f"Ranking by {quantity}",
        [
            "Arms are ranked within each repetition that all have. Neighbours may not differ.",
            interval,
        ],
        comparison.ranking,
    )
    for name, title, prefix in [
        ("medians", "What each arm finds", ""),
        ("medians_gain", "Coverage that the findings add to their seeds'", "gain "),
        ("medians_equal", "Coverage by equally many findings", "equal "),
    ]:
        if len((frame := _medians(pool, prefix)).columns) > 1:
            yield Table(name, title, [interval], frame)
    method = (
        "Wilcoxon's signed-rank test, paired by repetition, with Holm's correction in this table. "
        "difference is the median of arm less other; a12 is the chance that arm's value is higher."
    )
    for family, title in TITLES.items():
        if len(tests := comparison.tests_of(family)):
            frame = tests.drop(columns=["family", "quantity"])
            yield Table(family, f"{title}: {quantity}", [method], frame)
