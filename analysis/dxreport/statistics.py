"""Distribution-free statistics for a few repetitions with many ties."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

ALPHA = 0.05


def median_interval(sample: ArrayLike) -> tuple[float, float, float]:
    """The median, and order statistics that enclose it at 95% or more. That takes six values."""
    values = np.sort(np.asarray(sample, np.float64))
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return math.nan, math.nan, math.nan
    outside = int(stats.binom.ppf(ALPHA / 2, len(values), 0.5))
    low, high = (values[outside - 1], values[-outside]) if outside else (math.nan, math.nan)
    return float(np.median(values)), float(low), float(high)


def signed_rank(differences: ArrayLike) -> tuple[float, int]:
    """Wilcoxon's two-sided p-value, and the side (1, -1 or 0) that the ranks lean to.

    Zeros are dropped. SciPy's test is exact only without ties, and counts tie all the time, so the
    distribution over all signs is built here. Doubled, tied ranks are whole numbers.
    """
    values = np.asarray(differences, np.float64)
    values = values[values != 0]
    if len(values) > 200:
        result = stats.wilcoxon(values, alternative="greater")
        return float(stats.wilcoxon(values).pvalue), 1 if result.pvalue < 0.5 else -1
    ranks = (2 * stats.rankdata(np.abs(values))).astype(np.int64)
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    above, below = ranks[values > 0].sum(), ranks[values < 0].sum()
    return min(1.0, 2 * float(chances[: min(above, below) + 1].sum())), int(np.sign(above - below))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's step-down adjustment of one family of tests."""
    values = np.asarray(p_values, np.float64)
    order = np.argsort(values, kind="stable")
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1)


def a12(a: ArrayLike, b: ArrayLike) -> float:
    """Vargha and Delaney: the chance that a run of `a` exceeds one of `b`, ties counting half."""
    signs = np.sign(np.subtract.outer(np.asarray(a, np.float64), np.asarray(b, np.float64)))
    return float(signs.mean() + 1) / 2 if signs.size else math.nan


def repetitions_needed(tests: int) -> int:
    """With n pairs, no p-value is below 2 / 2^n; Holm's first hurdle is ALPHA / tests."""
    return math.ceil(math.log2(2 * tests / ALPHA))
