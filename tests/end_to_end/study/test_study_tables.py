"""The tables versus, breaking, thresholds and validity, recomputed from the stored findings."""

import numpy as np
import pandas as pd
import pytest
from harness import classes, covered_neurons, write_idx
from scipy import stats

SEEDS = 30
NEURONS = 36
MAX_STEPS = 6


def run(toy, text, *settings):
    """Three repetitions on the first seeds of the file, so that the tests know which those are."""
    common = f"""
        domain = "toy/domain.toml"
        repetitions = 3
        seeds = {{order = "file", count = {SEEDS}}}
        constraint = {{name = "occl", height = 6, width = 6}}
    """
    return toy.shell.run(toy.shell.write("study.toml", common + text), *settings)


def by_trial(result, compute):
    """compute(trial, its findings) gives a row. The rows are indexed by arm and repetition."""
    findings = result.findings
    rows = [compute(t, findings[findings.trial == t.Index]) for t in result.trials.itertuples()]
    return pd.DataFrame(rows, index=pd.MultiIndex.from_frame(result.trials[["arm", "repetition"]]))


def covered(toy, images, threshold):
    """By model."""
    models = zip(toy.layers, toy.weights, strict=True)
    return np.array([covered_neurons(*model, images, threshold, True) for model in models])


def assert_summarises(table, trials, ranges=()):
    """The table has a row for each arm: the means, and for `ranges` the least and the most too."""
    arms = trials.groupby("arm", sort=False)
    for name in trials:
        assert list(table[name]) == pytest.approx(list(arms[name].mean()), nan_ok=True), name
    for name in ranges:
        assert list(table[f"{name}_min"]) == pytest.approx(list(arms[name].min())), name
        assert list(table[f"{name}_max"]) == pytest.approx(list(arms[name].max())), name


def assert_claims(claim, effects):
    assert np.ptp(effects) > 0
    interval = stats.ttest_1samp(effects, 0).confidence_interval()
    expected = (np.mean(effects), *interval)
    assert (claim.ours, claim.low, claim.high) == pytest.approx(expected, rel=1e-4)


def test_versus_counts_distances_and_coverage_against_the_baseline(toy):
    result = run(
        toy,
        """
        guide = {name = "nc", threshold = 0.8}
        study.name = "versus"
        study.claims = ["found", "seeds_broken", "relative_l2", "coverage_gain"]
        [[arms]]
        name = "one model"
        generator = {name = "dlfuzz", mode = "released", step = 0.3, target = 1}
        [[arms]]
        name = "baseline"
        generator = {name = "deepxplore", mode = "released", step = 0.3, max_steps = 6}
        constraint = {name = "occl", height = 6, width = 6, row = "random", column = "random"}
        """,
    )

    def compute(trial, findings):
        found = findings[findings.step > 0]
        seeds, inputs = toy.images[found.seed], result.inputs[found.index]
        l2 = np.linalg.norm((inputs / 255 - seeds / 255).reshape(len(found), -1), axis=1)
        answers = [
            [classes(layers, weights, images) for images in (seeds, inputs)]
            for layers, weights in zip(toy.layers, toy.weights, strict=True)
        ]
        before, after = np.moveaxis(answers, 1, 0)
        alone = trial.arm == "one model"
        fires = before[1] != after[1] if alone else np.ptp(after, axis=0) > 0
        both = np.concatenate([toy.images[:SEEDS], result.inputs[findings.index]])
        percent = 100 * covered(toy, both, 0.8) / NEURONS
        return {
            "agreeing": SEEDS - (findings.step == 0).sum(),
            "found": len(found),
            "confirmed": fires.sum(),
            "seeds_broken": found.seed[fires].nunique(),
            "l2": l2[fires].mean() if fires.any() else np.nan,
            "relative_l2": (
                l2 / np.linalg.norm(seeds.reshape(len(found), -1) / 255, axis=1)
            ).mean(),
            "coverage": percent[1] if alone else percent.mean(),
            "seconds_per_finding": trial.seconds / fires.sum() if fires.any() else np.nan,
            "in_both_arms": percent[1],
        }

    trials = by_trial(result, compute)
    assert (trials.confirmed < trials.found).any()
    assert (trials.seeds_broken < trials.found).any()
    assert_summarises(result.tables["versus"], trials.drop(columns="in_both_arms"), ["found"])
    gain = trials.loc["one model"] - trials.loc["baseline"]
    claims = result.tables["claims"].set_index("effect")
    assert_claims(claims.loc["gain in found"], gain.found)
    assert_claims(claims.loc["gain in seeds_broken"], gain.seeds_broken)
    assert_claims(claims.loc["fall in relative_l2"], -gain.relative_l2)
    assert_claims(claims.loc["coverage_gain"], gain.in_both_arms)


def test_breaking_counts_each_seed_once_and_only_for_a_confirmed_finding(toy):
    result = run(
        toy,
        f"""
        guide = {{name = "nc", threshold = 0.8}}
        validity = {{name = "autoencoder", false_alarms = 0.02}}
        [study]
        name = "breaking"
        claims = [{{arm = "ascent", against = "noise", factor = 1.5}}]
        [[arms]]
        name = "ascent"
        generator = {{name = "deepxplore", step = 0.1, max_steps = {MAX_STEPS}, target = 2}}
        [[arms]]
        name = "noise"
        generator = {{name = "random", step = 0.3, max_steps = {MAX_STEPS}}}
        [[arms]]
        name = "several a seed"
        generator = {{name = "dlfuzz", mode = "released", step = 0.3}}
        guide = {{name = "none"}}
        [[arms]]
        name = "unclipped"
        generator = {{name = "deepxplore", mode = "released", step = 1}}
        guide = {{name = "none"}}
        """,
    )

    def compute(trial, findings):
        differed = (findings.step == 0).sum()
        confirmed = findings[(findings.step > 0) & (findings.confirmed == 1)]
        # A step is a pass of three models, and a gradient is another. A failure takes all steps.
        steps = findings.step.sum() + MAX_STEPS * (SEEDS - len(findings))
        passes = {"ascent": 3 * (SEEDS + 2 * steps), "noise": 3 * (SEEDS + steps)}
        seeds = toy.images[:SEEDS]
        both = np.concatenate([seeds, result.inputs[findings.index]])
        gain = covered(toy, both, 0.8) - covered(toy, seeds, 0.8)
        valid = confirmed[confirmed.strangeness <= 1]
        return {
            "seeds": SEEDS,
            "already_differ": differed,
            "broken": 100 * confirmed.seed.nunique() / (SEEDS - differed),
            "broken_validly": 100 * valid.seed.nunique() / (SEEDS - differed),
            "newly_covered": gain[2] if trial.arm == "ascent" else np.nan,
            "passes_per_seed": passes.get(trial.arm, trial.passes) / SEEDS,
            "seconds": trial.seconds,
        }

    trials = by_trial(result, compute)
    found = result.findings.query("step > 0")
    assert not found.groupby(["trial", "seed"]).confirmed.any().all()
    assert found.query("confirmed == 1").duplicated(["trial", "seed"]).any()
    assert 0 < trials.broken_validly.sum() < trials.broken.sum()
    assert trials.already_differ.any()
    assert trials.newly_covered.sum() > 0
    assert_summarises(result.tables["breaking"], trials, ["broken"])
    effects = trials.broken["ascent"] - 1.5 * trials.broken["noise"]
    assert_claims(result.tables["claims"].iloc[0], effects)


def test_thresholds_measures_the_generated_inputs_and_what_the_guide_saw(toy):
    result = run(
        toy,
        """
        study.name = "thresholds"
        vary = {"guide.threshold" = [0.5, 0.8]}
        [[arms]]
        name = "ascent"
        generator = {name = "deepxplore", step = 0.02, max_steps = 3}
        [[arms]]
        name = "seeds"
        generator = {name = "none"}
        seeds.count = 5
        """,
    )

    def compute(trial, findings):
        inputs = seen = toy.images[:5]
        if trial.arm.startswith("ascent"):
            seen = result.inputs[findings.index]
            inputs = seen[findings.step > 0]
        threshold = result.trials["guide.threshold"][trial.Index]
        return {
            "threshold": threshold,
            "inputs": len(inputs),
            "coverage": 100 * covered(toy, inputs, threshold).mean() / NEURONS,
            "as_seen": 100 * covered(toy, seen, threshold).mean() / NEURONS,
        }

    trials = by_trial(result, compute)
    assert (trials.as_seen > trials.coverage).any()
    assert_summarises(result.tables["thresholds"], trials, ["inputs", "coverage", "as_seen"])
    guided = trials.index.get_level_values("arm").str.startswith("ascent")
    ours, theirs = (
        trials.coverage[rows].groupby("repetition").mean() for rows in (guided, ~guided)
    )
    claim = result.tables["claims"].iloc[0]
    assert_claims(claim, ours - theirs)
    assert claim.verdict == "not comparable"  # the arms have unlike numbers of inputs


class Rng:
    """The random numbers of src/base/rng.cpp, from which the validity study makes up its inputs."""

    GAMMA = 0x9E3779B97F4A7C15

    def __init__(self, key, *streams):
        for index in streams:
            key = self.mix(self.mix(key + self.GAMMA) + (index + 1) * self.GAMMA)
        self.state = key

    @staticmethod
    def mix(z):
        z %= 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    def below(self, bound):
        self.state += self.GAMMA
        return self.mix(self.state) % bound

    def shuffled(self, values):
        values = list(values)
        for i in range(len(values)):
            j = i + self.below(len(values) - i)
            values[i], values[j] = values[j], values[i]
        return values


def test_validity_is_the_share_of_each_kind_of_input_whose_strangeness_is_above_one(toy):
    score = "validity = {name = 'gan', false_alarms = 0.3}\n"
    result = run(toy, score + "study.name = 'validity'\ngenerator = {step = 0.1, max_steps = 6}")
    made = []
    for repetition in range(3):
        rng = Rng(0, repetition, *b"made up")
        moves = Rng(0, repetition, *b"noisy")
        for seed in toy.images[:SEEDS].reshape(SEEDS, -1):
            noise = [rng.below(256) for _ in seed]
            made += [seed, noise, np.full(seed.size, rng.below(256)), rng.shuffled(seed)]
            made.append(np.clip(seed + np.array([moves.below(129) - 64 for _ in seed]), 0, 255))
    images = np.reshape(made, (-1, 12, 12, 3))

    # With wrong labels each of them is a finding as it stands, and is stored with its strangeness.
    write_idx(toy.shell.folder / "toy/test-images", images)
    wrong = (classes(toy.layers[0], toy.weights[0], images) + 1) % 3
    write_idx(toy.shell.folder / "toy/test-labels", wrong)
    text = score + "generator.name = 'none'\noracle.name = 'wrong'"
    scored = run(toy, text, "repetitions=1", "seeds.count=all", "constraint={}").findings
    flagged = 100 * (scored.strangeness.to_numpy().reshape(3, SEEDS, 5) > 1).mean(axis=1)

    def compute(trial, findings):
        confirmed = findings[(findings.step > 0) & (findings.confirmed == 1)]
        kinds = zip(
            ["real", "noise", "blank", "shuffled", "noisy"], flagged[trial.repetition], strict=True
        )
        return dict(kinds, findings=100 * (confirmed.strangeness > 1).mean())

    trials = by_trial(result, compute)
    assert trials.mean().is_unique
    assert_summarises(result.tables["validity"], trials)


def test_distinct_blank_and_the_odd_one_out_are_counted_among_the_confirmed(mnist):
    settings = ["repetitions=1", "seeds.count=200", "vary={}", "generator.mode=released"]
    result = mnist.shell.run("mnist_table", *settings)
    (row,) = result.tables["differences"].to_dict("records")
    chosen = (result.findings.confirmed == 1) & (result.findings.step > 0)
    inputs = result.inputs[chosen].reshape(chosen.sum(), -1)
    a, b, c = result.outputs[chosen].T
    assert row["distinct"] == len(np.unique(inputs, axis=0)) < row["confirmed"]
    assert row["blank"] == (inputs.min(1) == inputs.max(1)).sum() > 0
    shares = {"lenet1": (a != b) & (b == c), "lenet4": (a != b) & (a == c), "lenet5": (a == b)}
    name = max(shares, key=lambda model: shares[model].sum())
    assert row["odd_one_out"] == f"{name} ({100 * shares[name].mean():.0f}%)"
    assert row["l1"] == pytest.approx(result.findings.l1[chosen].mean())
    assert set(result.coverage.criterion) == {"nc(threshold=0.0)"}


def test_our_own_mode_is_not_scored_against_the_paper(mnist):
    settings = ["repetitions=1", "generator.max_steps=1"]
    table = mnist.shell.run("mnist_table", *settings).tables["differences"]
    assert set(table.query("mode == 'sound'").verdict) == {"not scored"}
    assert set(table.query("mode == 'released'").verdict) <= {"differs", "matches"}


def test_an_envelope_spans_every_reading_and_names_the_choice_that_moves_it_most(mnist):
    vary = "vary={'generator.step'=[0.001, 10.0], 'generator.max_steps'=[4, 5]}"
    settings = [vary, "generator.mode=released", "generator.target=2"]
    result = mnist.shell.run("mnist_table_envelope", *settings)
    (row,) = result.tables["envelope"].itertuples()
    trials = result.trials
    assert (row.readings, row.published) == (16, 827)
    assert row.highest == (trials.found + trials.already_differ).max()
    assert row.lowest == result.tables["readings"].ours.min() <= trials.confirmed.min()
    assert row.moved_most_by == "generator.step"
    assert row.verdict.startswith("within" if row.highest >= 0.9 * 827 else "outside")
    few = mnist.shell.run("mnist_table_envelope", *settings, "seeds.count=50")
    assert few.tables["envelope"].verdict[0] == "outside it"


def test_an_envelopes_gain_in_coverage_is_over_each_baseline_that_measures_alike(mnist):
    arms = (
        "arms=[{name='dlfuzz', generator={name='dlfuzz', mode='released', target=1}}, "
        "{name='base', generator={name='deepxplore', mode='released'}, "
        "vary.generator.max_steps=[1, 30]}]"
    )
    result = mnist.shell.run("mnist_dlfuzz_envelope", arms, "repetitions=1")
    gains = result.tables["readings"].query("quantity == 'coverage_gain'")
    lenet4 = result.coverage.model.map(result.models.name) == "lenet4"
    covered = result.coverage[lenet4 & (result.coverage.suite == "both")].join(
        result.trials[["guide.threshold", "arm", "generator.max_steps"]], on="trial"
    )
    assert len(gains) == 4
    for _, gain in gains.iterrows():
        alike = covered[covered["guide.threshold"] == gain["guide.threshold"]]
        ours = alike[alike.arm.str.startswith("dlfuzz")]
        theirs = alike[alike["generator.max_steps"] == gain["baseline.generator.max_steps"]]
        expected = 100 * (ours.covered.item() - theirs.covered.item()) / ours.total.item()
        assert gain.ours == pytest.approx(expected)


def test_arms_of_one_name_are_told_apart_where_another_arm_replaces_their_table(toy):
    toy.shell.write(
        "e.toml",
        """
        domain = "toy/domain.toml"
        seeds.count = 4
        study.name = "versus"
        generator.name = "dlfuzz"
        arms = [
          {name = "whole", generator = {name = "deepxplore"}},
          {name = "each", vary."generator.target" = [0, 1]},
        ]
        """,
    )
    table = toy.shell.run("e.toml").tables["versus"]
    assert list(table.generator) == ["deepxplore", "dlfuzz", "dlfuzz"]
    assert list(table["generator.target"][1:]) == [0, 1]
