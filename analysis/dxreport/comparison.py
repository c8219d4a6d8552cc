"""Medians, paired tests and a ranking of the arms of a pool."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dxreport.pooling import Pool
from dxreport.program import tabulate
from dxreport.result import ResultError, Table

# Less is better of distances, and of steps, passes and seconds, but not of a rate in 1,000 steps.
COST = re.compile(r"^(steps|passes|seconds)(_|$)|^(\w+_)?l[12]$|^seeds_to_goal$")
TOO_FEW = "too few repetitions"
UNEQUAL = "costs are not equal"
UNDECIDED = "no difference shown"
AGAINST_UNGUIDED = "against_unguided"
BETWEEN_GUIDES = "between_guides"
BETWEEN_UNGUIDED = "between_unguided"
AGAINST_ALL = "against_all"
TITLES = {
    AGAINST_ALL: "The tested arm against every other",
    AGAINST_UNGUIDED: "Each guide against the same search without guidance",
    BETWEEN_GUIDES: "Guides against each other, under one generator",
    BETWEEN_UNGUIDED: "Generators and baselines against each other, without guidance",
}
TEST_NUMBERS = ["difference", "a12", "p", "p_holm"]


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
    tested = pool.tested_arms()
    for place, arm in enumerate(tested, start=1):
        pairs[AGAINST_ALL] += [(arm, other) for other in pool.arms if other not in tested[:place]]
    for arms in pool.families():
        guided = [arm for arm in arms if pool.guided(arm)]
        controls = [arm for arm in arms if not pool.guided(arm)]
        pairs[AGAINST_UNGUIDED] += itertools.product(guided, controls[:1])
        pairs[BETWEEN_GUIDES] += itertools.combinations(guided, 2)
    return pairs


def _samples(
    values: pd.DataFrame, repeats: pd.DataFrame, pairs: Sequence[tuple[str, str]]
) -> list[tuple[list[float], list[float]]]:
    """For each pair of arms, their values in the repetitions that both have, each counted once."""
    columns = {arm: values[arm].to_numpy() for arm in values}
    same = {arm: repeats[arm].to_numpy() for arm in values}
    samples = []
    for arm, other in pairs:
        both = ~np.isnan(columns[arm] + columns[other]) & ~(same[arm] & same[other])
        samples.append((columns[arm][both].tolist(), columns[other][both].tolist()))
    return samples


def _sign(quantity: str) -> int:
    return -1 if COST.search(quantity) else 1


def _verdict(test: dict[str, Any], sign: int) -> str:
    if test["shown"]:
        return "better" if test["shown"] == sign else "worse"
    return TOO_FEW if test["too_few"] else UNDECIDED


def _medians_by_arm(pool: Pool, names: dict[str, str]) -> pd.DataFrame:
    """The median and its interval of each quantity, under the column name that it maps to."""
    values = [_by_arm(pool, quantity) for quantity in names]
    samples = [column[arm].tolist() for arm in pool.arms for column in values]
    numbers = np.array(tabulate("median", samples), np.float64)
    columns = [name + end for name in names.values() for end in ("", "_min", "_max")]
    return pd.DataFrame(
        numbers.reshape(len(pool.arms), -1), pd.Index(pool.arms, name="arm"), columns
    )


def _ranking(pool: Pool, quantity: str) -> pd.DataFrame:
    values = _by_arm(pool, quantity)
    # Only repetitions that every arm was run in; there, an arm without a value comes last.
    complete = _by_arm(pool, "seeds").notna().all(axis=1)
    is_cost = _sign(quantity) < 0
    ranks = values[complete].rank(axis=1, ascending=is_cost, na_option="bottom").mean()
    counts = pd.DataFrame({"repetitions": values.count(), "mean_rank": ranks})
    frame = counts.join(_medians_by_arm(pool, {quantity: quantity})).reset_index()
    return frame.sort_values(
        ["mean_rank", quantity], ascending=[True, is_cost], kind="stable", ignore_index=True
    )


def compare(pool: Pool, quantity: str = "faults") -> Comparison:
    """Holm's correction spans one quantity's tests of one family."""
    quantities = [name for name in pool.outcomes.columns if name != "seeds"]
    if quantity not in quantities:
        raise ResultError(f'cannot rank by "{quantity}"; there are: {", ".join(quantities)}')
    pairs = _pairs(pool)
    repeats = pool.repeats().unstack("arm", fill_value=False).loc[_by_arm(pool, "seeds").index]
    unequal = {pair for own in pairs.values() for pair in own if not pool.spent_alike(*pair)}
    families = list(itertools.product(quantities, pairs))
    answers = tabulate(
        "test", [_samples(_by_arm(pool, name), repeats, pairs[family]) for name, family in families]
    )
    rows = [
        {"family": family, "quantity": name, "arm": arm, "other": other}
        | test
        | {"verdict": UNEQUAL if (arm, other) in unequal else _verdict(test, _sign(name))}
        for (name, family), answer in zip(families, answers, strict=True)
        for (arm, other), test in zip(pairs[family], answer, strict=True)
    ]
    columns = [
        "family",
        "quantity",
        "arm",
        "other",
        "pairs",
        *TEST_NUMBERS,
        "verdict",
        "pairs_needed",
    ]
    tests = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(TEST_NUMBERS, float))
    return Comparison(pool, quantity, tests, _ranking(pool, quantity))


def _medians(pool: Pool, prefix: str) -> pd.DataFrame:
    names = [n for n in pool.outcomes.columns if (n.startswith(prefix) if prefix else " " not in n)]
    return _medians_by_arm(pool, {name: name.removeprefix(prefix) for name in names}).reset_index()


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
            frame = tests.drop(columns=["family", "quantity", "pairs_needed"])
            yield Table(family, f"{title}: {quantity}", [method], frame)
