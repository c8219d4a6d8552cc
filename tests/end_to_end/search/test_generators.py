import re
import subprocess

import dxreport
import numpy as np
import own
import pytest
from harness import classes, layer_outputs

GENERATORS = re.findall(
    r"^generator +(\w+)", subprocess.check_output(["dxrun", "list"], text=True), re.M
)
# python/test_methods.py has those that need a user's files, and text/ those for texts.
TESTED_ELSEWHERE = ("imported", "python", "deepwordbug", "pwws", "random_words")
FAIR = "oracle={name='fairness', protected=['sex']}"
GENTLE = ["repetitions=1", "generator={step=0.01, objective='margin'}", "constraint={name='none'}"]
OPTIONS = {
    "dlfuzz": ", step=0.1",
    "deepxplore": ", step=0.05",
    "random": ", step=0.2",
    "maxplore": ", normalise=true",
    "tensorfuzz": ", sigma=0.3",
}


def loans(shell, bias):
    own.loans(shell.folder, bias)
    shell("dxrun init --models loans.onnx --inputs loans.csv")
    return shell


def test_the_contract_is_held_against_every_generator():
    assert {"auto", "concolic", "fairness", "none"} <= set(GENERATORS)


@pytest.mark.parametrize("name", [one for one in GENERATORS if one not in TESTED_ELSEWHERE])
def test_a_generator_keeps_to_budget_and_constraint_replays_and_ignores_ranks(toy, name):
    settings = [
        f"generator={{name='{name}'{OPTIONS.get(name, '')}}}",
        "constraint={name='linf', epsilon=0.4}",
        "budget={passes=2500, passes_per_seed=90}",
        "seeds.count=60",
        "round_size=12",
    ]
    if name == "fairness":
        file, settings = loans(toy.shell, 0.2) and "experiment.toml", [*settings, FAIR]
    else:
        file, settings = "toy.toml", [*settings, "vary={}", "repetitions=1"]
    one, three = (toy.shell.run(file, *settings, ranks=ranks) for ranks in (1, 3))
    assert one.digest == three.digest
    assert one.trials.passes[0] <= min(2500, 90 * one.trials.seeds[0])
    assert (one.trials.confirmed[0] > 0) == (name != "none")
    assert one.findings.confirmed.all()
    result = dxreport.load(three.path)
    rows = result.findings.index
    units = 255 if result.features.empty else result.features["scale"].to_numpy()
    change = np.abs(result.inputs(rows).astype(float) - result.seeds(rows)) / units
    assert change.max(initial=0) <= 0.4 + 1e-6
    toy.shell("dxrun replay result.h5")


@pytest.mark.parametrize("generator", ["fairness", "auto", "tensorfuzz"])
def test_a_planted_bias_is_found_and_a_blind_model_has_none(shell, generator):
    chosen = f"generator={{name='{generator}'}}"
    result = loans(shell, bias=0.1).run("experiment.toml", FAIR, chosen)
    flipped = result.inputs.copy()
    flipped[:, 4] = 1 - flipped[:, 4]
    a, b = (own.run_elsewhere(shell.folder / "loans.onnx", x) for x in (result.inputs, flipped))
    assert result.trials.found[0] > 50
    assert (a.argmax(1) != b.argmax(1)).all()
    own.loans(shell.folder, bias=0)
    assert len(shell.run("experiment.toml", FAIR, chosen).findings) == 0


def test_the_tree_search_beats_random_sampling_at_equal_cost(shell):
    arms = "vary.generator=[{name='fairness', max_steps=999}, {name='random', max_steps=999}]"
    loans(shell, bias=0.02)
    tree, blind = shell.run(
        "experiment.toml", FAIR, arms, "budget.passes_per_seed=200", "constraint.name=features"
    ).trials.found
    assert tree > blind > 0


def test_a_protected_feature_must_exist(shell):
    wrong = '--set \'oracle={name="fairness", protected=["sexx"]}\''
    assert "did you mean" in loans(shell, 0)(f"dxrun experiment.toml {wrong}", status=2).stderr


@pytest.mark.parametrize("guide", ["{name='nc', threshold=0.9}", "{name='nbc'}", "{name='ss'}"])
def test_concolic_covers_what_its_seeds_do_not(toy, guide):
    arms = "vary={generator=[{name='none'}, {name='concolic'}]}"
    settings = [f"guide={guide}", "constraint={name='none'}", "models=[0]", "repetitions=1"]
    result = toy.shell.run("toy.toml", arms, *settings, "seeds.count=8", "oracle={name='changed'}")
    seeds, solved = dxreport.load(result.path).guide.covered
    assert solved >= seeds + 2


def test_concolic_finds_the_nearest_input_of_a_linear_model(shell):
    loans(shell, bias=0)
    settings = ["generator={name='concolic'}", "guide={name='nc', threshold=0, scaled=false}"]
    settings += ["seeds.count=40", "domain.input.rules.3.change=frozen", "round_size=40"]
    result = dxreport.load(shell.run("experiment.toml", *settings).path)
    rows = result.findings.query("step > 0").index
    logits = own.run_elsewhere(shell.folder / "loans.onnx", result.seeds(rows))[:, 1]
    nearest = -logits / (0.1 * result.features["scale"][1:3].sum())
    assert len(rows) > 5
    assert np.median(result.findings.linf[rows] / nearest) == pytest.approx(1, abs=0.01)


def test_concolic_says_why_it_refuses_a_guide(toy):
    sets = "--set 'vary={}' --set 'generator={name=\"concolic\"}' --set 'guide={name=\"tknc\"}'"
    assert "not linear conditions" in toy.shell(f"dxrun toy.toml {sets}", status=2).stderr


def test_auto_under_light_breaks_what_a_scan_of_all_shifts_breaks(toy):
    settings = ["vary={}", "generator={name='auto', passes=800}", "constraint={name='light'}"]
    result = toy.shell.run("toy.toml", *settings, "repetitions=1", "seeds={order='file', count=30}")
    shifted = (toy.images[:30, None] + np.arange(-127, 128)[:, None, None, None]).clip(0, 255)
    votes = [classes(toy.layers[0], w, shifted.reshape(-1, 12, 12, 3)) for w in toy.weights]
    breaks = (np.ptp(votes, axis=0) > 0).reshape(30, -1).any(1)
    assert breaks.sum() > 5
    assert list(result.findings.seed) == list(np.flatnonzero(breaks))


def test_layer_snac_is_the_mean_count_past_the_training_maximum(toy):
    settings = ["vary={}", "repetitions=1", "measure=[{name='layer_snac', by_layer=true}]"]
    more = ["neurons={unit='element'}", "guide={name='none'}", "profile={split='test', count=20}"]
    result = toy.shell.run("toy.toml", *settings, *more)
    bounds, seen = (
        layer_outputs(toy.layers[0], toy.weights[0], x)[0] for x in (toy.images[:20], result.inputs)
    )
    rows = dxreport.load(result.path).layers.query("model == 0 and suite == 'findings'")
    assert rows.covered.iloc[0] == pytest.approx(
        (seen > bounds.max(0) + 1e-6).sum() / len(seen), rel=0.01
    )


def test_maxplores_first_question_has_the_authors_counts(mnist):
    result = mnist.shell.run("mnist_maxplore_rq1", "generator.mode=released")
    assert list(result.tables["elements"].elements) == [244, 227]


@pytest.mark.parametrize("name", ["autoencoder", "gan"])
def test_a_validity_score_is_stored_and_can_keep_findings_out(toy, name):
    settings = [
        "vary={'validity.only'=[false, true]}",
        f"validity.name={name}",
        "validity.false_alarms=0.3",
    ]
    one, two = (toy.shell.run("toy.toml", *settings, *GENTLE, ranks=n) for n in (2, 1))
    assert one.digest == two.digest
    every, kept = (one.findings.query(f"step > 0 and trial == {i}") for i in (0, 1))
    assert 0 < len(kept) < len(every)
    assert list(kept.seed) == list(every.seed[every.strangeness <= 1])
    assert list(one.trials.valid) == [len(kept)] * 2


def test_a_penalty_leads_to_less_strange_findings(toy):
    settings = ["vary={'validity.penalty'=[0, 30]}", "validity.false_alarms=0.5", *GENTLE]
    settings.append("validity.name=autoencoder")
    findings = toy.shell.run("toy.toml", *settings).findings
    free, held = findings.query("step > 0").groupby("trial").strangeness.mean()
    assert held < free
