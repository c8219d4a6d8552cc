"""What a comparison shows, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from dxreport.cells import cell
from dxreport.comparison import (
    AGAINST_ALL,
    AGAINST_UNGUIDED,
    BETWEEN_GUIDES,
    BETWEEN_UNGUIDED,
    TOO_FEW,
    UNEQUAL,
    Comparison,
)

BETTER_OR_WORSE = {"better": "it is better than {}", "worse": "it is worse than {}"}


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _from_the_side_of(tests: pd.DataFrame, arm: str) -> pd.DataFrame:
    """The tests that involve `arm`, turned so that it is the first of each pair."""
    turned = tests[tests.other == arm]
    turned = turned.assign(
        other=turned.arm,
        difference=-turned.difference,
        verdict=turned.verdict.replace({"better": "worse", "worse": "better"}),
    )
    return pd.concat([tests[tests.arm == arm], turned])


def _too_few(tests: pd.DataFrame) -> str:
    return (
        f"there are too few repetitions to tell: {tests.pairs.max()} pair up, and "
        f"{tests.pairs_needed.max()} is the least with which a test could pass"
    )


def _outcomes(tests: pd.DataFrame, column: str, words: dict[str, str]) -> str:
    if (tests.verdict == TOO_FEW).all():
        return _too_few(tests)
    parts = []
    for verdict, wording in words.items():
        rows = tests[tests.verdict == verdict].sort_values("difference", key=abs, ascending=False)
        names = [f"{row[column]} ({row['difference']:+.4g})" for row in rows.to_dict("records")]
        if names:
            parts.append(wording.format(_listed(names)))
    if few := int((tests.verdict == TOO_FEW).sum()):
        parts.append(f"{few} of {len(tests)} have too few repetitions to tell")
    if unequal := int((tests.verdict == UNEQUAL).sum()):
        parts.append(f"{unequal} of {len(tests)} get no verdict, since costs are not equal")
    if rest := int((~tests.verdict.isin([*words, TOO_FEW, UNEQUAL])).sum()):
        parts.append(f"for {rest} of {len(tests)} no difference is shown")
    return "; ".join(parts)


def _guides(comparison: Comparison) -> Iterator[str]:
    family = comparison.tests_of(AGAINST_UNGUIDED)
    for control, tests in family.groupby("other", sort=False):
        words = {"better": "the outcome is better with {}", "worse": "the outcome is worse with {}"}
        if not tests.verdict.isin(["better", TOO_FEW, UNEQUAL]).any():
            yield f"No guide is shown to do better than {control} in {comparison.quantity}."
        outcomes = _outcomes(tests, "arm", words)
        yield f"In {comparison.quantity}, against {control}: {outcomes}."


def _best(comparison: Comparison, family: str, arms: list[str], kind: str) -> Iterator[str]:
    if len(arms) < 2:
        return
    first = next(arm for arm in comparison.ranking.arm if arm in arms)
    tests = comparison.tests_of(family)
    outcomes = _outcomes(_from_the_side_of(tests, first), "other", BETTER_OR_WORSE)
    yield f"Of {len(arms)} {kind}, {first} ranks first in {comparison.quantity}: {outcomes}."


def _own_coverage(comparison: Comparison) -> Iterator[str]:
    """Whether a guide raises the measure that has its own options."""
    tests = comparison.tests[comparison.tests.family == AGAINST_UNGUIDED]
    for prefix, what in [("gain ", "coverage gain"), ("equal ", "coverage at equal suite size")]:
        own = tests.loc[
            [
                name.startswith(prefix)
                and comparison.pool.is_own_measure(arm, name.removeprefix(prefix))
                for arm, name in zip(tests.arm, tests.quantity, strict=True)
            ]
        ]
        for control, rows in own.groupby("other", sort=False):
            words = {"better": "coverage rises with {}", "worse": "coverage falls with {}"}
            outcomes = _outcomes(rows, "arm", words)
            yield f"In each guide's own {what}, against {control}: {outcomes}."


def _caveats(comparison: Comparison) -> Iterator[str]:
    pool = comparison.pool
    tested = set(comparison.tests_of(AGAINST_UNGUIDED).arm)
    if untested := [arm for arm in pool.arms if pool.guided(arm) and arm not in tested]:
        yield f"No unguided arm has the other settings of {_listed(untested)}, to test it against."
    if pool.seed_lists.groupby("arm").apply(lambda lists: lists.duplicated().any()).any():
        yield (
            "Repetitions share their seeds, so this holds for those seeds alone. "
            "The tests count identical repetitions once."
        )
    constraints = [
        {k: v for k, v in arm.items() if k.startswith("constraint.")} for arm in pool.arms.values()
    ]
    if any(constraint != constraints[0] for constraint in constraints):
        yield "The arms' constraints differ, so some may change a seed in ways that others may not."
    if len({(result.attrs["build"], result.attrs["backend"]) for result in pool.results}) > 1:
        yield "These results come from different builds or back ends."


def _saturation(comparison: Comparison) -> Iterator[str]:
    if comparison.quantity != "faults":
        return
    broken = comparison.pool.outcomes.seeds_broken.groupby("arm").median()
    first = comparison.ranking.arm.iloc[0]
    if broken.max() > broken[first]:
        yield (
            f"But {broken.idxmax()} breaks more seeds: {cell(float(broken.max()))} against "
            f"{cell(float(broken[first]))}. The count of faults is one of pairs of classes, so it "
            "soon stops growing; --rank-by seeds_broken ranks by seeds."
        )


def conclusions(comparison: Comparison) -> list[str]:
    """Numbers in brackets are median differences."""
    pool, top = comparison.pool, comparison.ranking.iloc[0]
    sentences = []
    if not all(pool.spent_alike(top.arm, arm) for arm in pool.arms):
        spent = pool.costs.passes.groupby("arm").mean()
        sentences.append(
            f"The arms cannot be ranked, since costs are not equal: {spent.idxmin()} spent "
            f"{cell(float(spent.min()))} passes, and {spent.idxmax()} {cell(float(spent.max()))}. "
            "Raise seeds.count, or lower budget.passes."
        )
    elif pd.notna(top.mean_rank) and len(pool.arms) > 1:
        median = cell(float(top[comparison.quantity]))
        sentences.append(
            f"Of all {len(pool.arms)} arms, {top.arm} ranks first in {comparison.quantity}, "
            f"with a median of {median}. A rank alone is no proof of a difference."
        )
        sentences += _saturation(comparison)
    for arm, tests in comparison.tests_of(AGAINST_ALL).groupby("arm", sort=False):
        outcomes = _outcomes(tests, "other", BETTER_OR_WORSE)
        sentences.append(f"In {comparison.quantity}, {arm} against the others: {outcomes}.")
    sentences += _guides(comparison)
    for arms in pool.families():
        guided = [arm for arm in arms if pool.guided(arm)]
        sentences += _best(comparison, BETWEEN_GUIDES, guided, "guides")
    unguided = [arm for arm in pool.arms if not pool.guided(arm)]
    sentences += _best(comparison, BETWEEN_UNGUIDED, unguided, "unguided arms")
    sentences += _own_coverage(comparison)
    return sentences + list(_caveats(comparison))
