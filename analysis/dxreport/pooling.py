"""Joins results of the comparison study that were run apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dxreport.result import Result, ResultError, flat

Settings = dict[str, Any]  # by dotted path
NOT_OF_THE_SEARCH = {"name", "domain", "study", "measure", "repetitions", "rng_seed", "keep_inputs"}
DEFINITIONS = {"neurons", "profile"}
# The outcomes may have these quantities too, so they are joined under other names.
COSTS = {"passes": "spent passes", "steps": "spent steps"}
OF_GUIDANCE = ["lambda", "lambda2", "guide_scale", "neurons", "strategies"]


@dataclass(frozen=True)
class Pool:
    """`outcomes` has a row for each (arm, rng_seed, repetition) and a column for each quantity."""

    results: list[Result]
    arms: dict[str, Settings]
    outcomes: pd.DataFrame
    seed_lists: "pd.Series[str]"  # by the same rows
    measures: dict[str, Settings]  # by label
    costs: pd.DataFrame  # `passes` and `steps`, by the rows of `outcomes`

    def guided(self, arm: str) -> bool:
        return bool(self.arms[arm]["guide.name"] != "none")

    def tested_arms(self) -> list[str]:
        """Those that `study.arm` names, or else those with a method of the user's own."""
        named = [result.settings["study"].get("arm") for result in self.results]
        kinds = {
            name: (one["generator.name"], one["guide.name"]) for name, one in self.arms.items()
        }
        own = [name for name, kind in kinds.items() if {"python", "imported"} & set(kind)]
        return [arm for arm in self.arms if arm in named] or own

    def repeats(self) -> "pd.Series[bool]":
        """Trials that had the seeds and the outcome of an earlier one of their arm."""
        timeless = self.outcomes[[name for name in self.outcomes.columns if "seconds" not in name]]
        arms = timeless.index.get_level_values("arm")
        return timeless.assign(seed_list=self.seed_lists, of_arm=arms).duplicated()

    def spent_alike(self, arm: str, other: str) -> bool:
        """Whether they spent the same passes, to within a step, in each repetition of both."""
        ours, theirs = self.costs.loc[arm].align(self.costs.loc[other], join="inner")
        step = np.minimum(ours.passes / ours.steps, theirs.passes / theirs.steps)
        return bool(((ours.passes - theirs.passes).abs() < step).all())

    def is_own_measure(self, arm: str, label: str) -> bool:
        guide = _within(self.arms[arm], {"guide"})
        guide = {k: v for k, v in guide.items() if k not in ("guide.guidance", "guide.label")}
        return all(self.measures[label].get(path[6:]) == value for path, value in guide.items())

    def families(self) -> list[list[str]]:
        """Sets of arms that differ in their guidance alone."""
        groups: dict[str, list[str]] = {}
        for name, settings in self.arms.items():
            rest = _without(settings, {"guide", *DEFINITIONS})
            for option in OF_GUIDANCE:
                rest.pop(f"generator.{option}", None)
            groups.setdefault(repr(sorted(rest.items())), []).append(name)
        return list(groups.values())


def is_comparison(result: Result) -> bool:
    return "comparison" in result.tables


def _outcomes(result: Result) -> pd.DataFrame:
    """The columns of `outcomes` that the comparison is about."""
    table = result.tables["outcomes"]
    kept = {"trial", "repetition", "seeds", "seeds_broken", "faults"}
    kept.update(result.tables["comparison"].columns)
    return table[[n for n in table.columns if n in kept or n.startswith(("gain ", "equal "))]]


def _without(settings: Settings, tables: set[str]) -> Settings:
    return {path: value for path, value in settings.items() if path.split(".")[0] not in tables}


def _within(settings: Settings, tables: set[str]) -> Settings:
    return {path: value for path, value in settings.items() if path.split(".")[0] in tables}


class _Facts:
    """What the files must agree on. The first to state a fact sets it."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[Result, Any]] = {}
        self.problems: dict[str, None] = {}

    def state(self, result: Result, subject: str, fact: Any, about: object = "") -> None:
        first, earlier = self.known.setdefault(f"{subject}{about}", (result, fact))
        if earlier == fact:
            return
        if isinstance(fact, dict):
            keys = sorted(key for key in {*fact, *earlier} if fact.get(key) != earlier.get(key))
            subject += f" ({', '.join(keys)})"
        self.problems[f"{result.path} and {first.path} differ in {subject}"] = None


def _check(result: Result, facts: _Facts) -> None:
    for split in result.data.to_dict("records"):
        facts.state(result, f"the data of the {split['split']} split", split["sha256"])
    facts.state(result, "their models", list(result.models.sha256))
    arms = result.arms
    for name, settings in arms.items():
        suite = {"study.suite_size": settings["study.suite_size"]}
        facts.state(
            result,
            "what arms must share",
            _within(settings, {"budget", "oracle", "findings"}) | suite,
        )
        facts.state(result, f'arm "{name}"', _without(settings, NOT_OF_THE_SEARCH | DEFINITIONS))
        # `dxrun measure` changes these only where the guide did not use them.
        if "measured_from" not in result.attrs and settings["guide.name"] != "none":
            facts.state(result, f'the guide of arm "{name}"', _within(settings, DEFINITIONS))
        for measure in settings["measure"]:
            inherited = _within(settings, DEFINITIONS - set(measure))
            definition = _without(inherited | dict(flat(measure)), {"by_layer"})
            facts.state(result, f'measure "{measure["label"]}"', definition)
    for trial in result.trials.to_dict("records"):
        block = (arms[trial["arm"]]["rng_seed"], trial["repetition"])
        facts.state(result, "their seeds", trial["seed_list"], block)
        outcome = (trial["steps"], trial["found"], trial["confirmed"])
        facts.state(result, f'what arm "{trial["arm"]}" found from the same seeds', outcome, block)


def pool(results: Sequence[Result]) -> Pool:
    """A trial that is in several files counts once, with the measures of all of them."""
    facts = _Facts()
    arms: dict[str, Settings] = {}
    measures: dict[str, Settings] = {}
    frames = []
    for result in results:
        if not is_comparison(result):
            raise ResultError(f'{result.path} is not a result of the study "comparison"')
        _check(result, facts)
        own = result.arms
        for name, settings in own.items():
            arms.setdefault(name, _without(settings, NOT_OF_THE_SEARCH))
            measures |= {measure["label"]: measure for measure in settings["measure"]}
        trials = result.trials[["seed_list", "passes", "steps"]].rename(columns=COSTS)
        trials = trials.assign(rng_seed=[own[arm]["rng_seed"] for arm in result.trials.arm])
        frames.append(_outcomes(result).join(trials, on="trial").drop(columns="trial"))
    if facts.problems:
        advice = "such results cannot be pooled; --separate reports each on its own"
        raise ResultError("\nerror: ".join([*facts.problems, advice]))
    outcomes = pd.concat(frames).groupby(["arm", "rng_seed", "repetition"], sort=False).first()
    seed_lists = outcomes.pop("seed_list")
    costs = pd.DataFrame({name: outcomes.pop(column) for name, column in COSTS.items()})
    return Pool(list(results), arms, outcomes, seed_lists, measures, costs)
