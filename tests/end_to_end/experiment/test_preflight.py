"""A run says when its result means less than it seems to, and is silent otherwise."""

import re

import dxreport
import numpy as np
import own
import pytest
from harness import errors

IMAGES, LABELS, MASKS = own.quadrants()
PLAIN = "--set 'vary={}' --set repetitions=1 --out x.h5 --force"


def warnings_of(shell, weights, bias=0, images=IMAGES, labels=LABELS, after=()):
    own.save_images(shell.folder / "in", images, labels)
    own.dense(shell.folder / "m.onnx", [1, 6, 6], weights, bias, after=after, output="logits")
    shell.write(
        "x.toml",
        """generator.name = "auto"
        [domain]
        input = {height = 6, width = 6}
        splits.test.images = "in"
        models = [{name = "m", file = "m.onnx"}]""",
    )
    said = shell("dxrun x.toml --out x.h5").stderr
    return [line for line in said.splitlines() if line.startswith("warning")]


@pytest.mark.parametrize(
    ("generator", "key", "least"),
    [
        ("auto", "generator.passes", 7),
        ("auto", "budget.passes", 7),
        ("random", "budget.passes_per_seed", 6),
        ("deepxplore", "budget.passes_per_seed", 9),
        ("fgsm", "budget.passes", 9),
    ],
)
def test_an_allowance_is_refused_unless_it_pays_for_one_step(toy, generator, key, least):
    command = f"dxrun toy.toml {PLAIN} --set \"generator={{name='{generator}'}}\" --set {key}="
    (line,) = errors(toy.shell(f"{command}{least - 1}", status=2))
    assert line.endswith(f"cannot pay for one step; it must be at least {least}")
    toy.shell(f"{command}{least} --set 'seeds={{order=\"file\", count=1}}'")
    trials = dxreport.load(toy.shell.folder / "x.h5").trials
    assert trials.steps[0] > trials.seeds[0]


def test_the_default_allowance_grows_with_the_twins_and_the_report_shows_them(shell):
    twins = 2 * own.loans(shell.folder, bias=0.5).age.nunique()
    shell("dxrun init --models loans.onnx --inputs loans.csv")
    oracle = "oracle={name='fairness', protected=['age', 'sex']}"
    result = shell.run("experiment.toml", oracle, "seeds.count=20", "constraint.name=features")
    assert result.trials.found[0] + result.trials.already_differ[0] == 20
    assert f"passes = {100 * (1 + twins)}" in result.experiment

    shell("dxrun export result.h5 out")
    rows, twins = (
        np.loadtxt(shell.folder / f"out/{name}.csv", delimiter=",", skiprows=1)[:, 1:]
        for name in ["findings", "twins"]
    )
    assert ((rows != twins) == [False, False, False, False, True]).all()
    own_class, twins_class = (
        own.run_elsewhere(shell.folder / "loans.onnx", x).argmax(1) for x in (rows, twins)
    )
    assert (own_class != twins_class).all()
    assert list(dxreport.load(result.path).twin_outputs.output) == list(twins_class)
    assert (
        f"sex = {twins[0, 4]:g},{twins_class[0]}" in (shell.folder / "out/manifest.csv").read_text()
    )
    shell("dxreport result.h5")
    page = (shell.folder / "result.html").read_text()
    assert "Protected features: age, sex." in page
    assert re.search(r"Its twin, with sex = \d in place of \d, gets loans: \d", page)
    shell("dxrun measure result.h5 --out again.h5")
    assert dxreport.load(shell.folder / "again.h5").attrs["digest"] == result.digest


def test_where_nothing_is_found_the_output_says_what_was_tried_and_what_to_try(shell):
    assert warnings_of(shell, MASKS) == []
    assert "Nothing was found" not in shell("dxrun show x.h5").stdout
    narrow = "--set 'constraint={name=\"linf\", epsilon=0.004}'"
    said = shell(f"dxrun x.toml {narrow} --out y.h5 --quiet").stdout
    trial = dxreport.load(shell.folder / "y.h5").trials.iloc[0]
    assert f"Nothing was found in 60 seeds, with {trial.steps} steps and {trial.passes}" in said
    assert "raise generator.passes or constraint.epsilon" in said


def test_a_search_that_could_take_no_step_says_so(shell):
    assert any("zero gradients" in line for line in warnings_of(shell, 0 * MASKS, [1, 0, 0, 0]))
    said = shell("dxrun x.toml --set 'generator={name=\"fgsm\"}' --out y.h5 --quiet").stdout
    assert "none of the 60 searches could change its seed" in said


@pytest.mark.parametrize("labels", [LABELS, None])
def test_one_answer_for_all_inputs_is_warned_of(shell, labels):
    assert "m gives one answer, 2" in warnings_of(shell, MASKS, [0, 0, 9, 0], labels=labels)[0]


def test_seeds_of_one_class_may_all_get_it(shell):
    assert warnings_of(shell, MASKS, images=IMAGES[::4], labels=LABELS[::4]) == []


def test_a_logit_that_is_constant_is_no_sign_of_zero_gradients(shell):
    assert warnings_of(shell, MASKS, [0, 0, 0, -99], labels=None, after=[("Relu",)]) == []


def test_accuracy_is_held_against_guessing_too_and_is_stored_and_reported(shell):
    labels = np.where(np.arange(60) == 0, 0, 1 + np.arange(60) % 2)
    images = np.where((np.arange(60) == 0)[:, None, None, None], IMAGES[0], IMAGES[3])
    (line,) = warnings_of(shell, MASKS, images=images, labels=labels)
    assert "no better than chance, which gets 25%" in line
    result = dxreport.load(shell.folder / "x.h5")
    assert result.preflight.frame.accuracy[0] == pytest.approx(100 / 60)
    assert result.tables["differences"].already_wrong[0] == 59
    shell("dxreport x.h5")
    page = (shell.folder / "x.html").read_text()
    assert "m is 1.7% right" in page
    assert line in page


def test_poor_accuracy_is_warned_of(shell):
    (line,) = warnings_of(shell, MASKS, labels=np.where(np.arange(60) < 28, LABELS, LABELS ^ 1))
    assert "wrong on most seeds, with an accuracy of 47%" in line


def test_dark_images_are_warned_of(shell):
    line = warnings_of(shell, MASKS, images=IMAGES // 16, labels=None)[0]
    assert "sliver of the range, grey levels 0 to 6" in line


def test_a_small_difference_is_amplified_in_the_report(shell):
    warnings_of(shell, MASKS)
    result = dxreport.load(shell.run("x.toml", "constraint={name='linf', epsilon=0.032}").path)
    shell("dxreport result.h5")
    gain = 255 // round(255 * result.findings.linf[0])
    assert gain >= 31
    assert f"difference amplified {gain} times" in (shell.folder / "result.html").read_text()


def test_on_torch_two_ranks_share_a_round_and_idle_ones_are_named(toy):
    settings = ["vary={}", "repetitions=1", "round_size=64"]
    one, two = (
        toy.shell.run("toy.toml", *settings, ranks=n, flags="--backend torch") for n in (1, 2)
    )
    assert one.digest == two.digest
    assert (dxreport.load(two.path).timing_table("ranks").evaluations > 0).all()
    said = toy.shell(f"mpirun -n 2 dxrun toy.toml {PLAIN} --backend torch").stderr
    assert "Only 1 of the 2 ranks have searches in a round" in said
    assert "Raise round_size to 64" in said


def test_guides_that_are_compared_in_a_single_round_get_a_note(toy):
    def said(guides, round_size):
        sets = (
            f"--set 'vary={{guide=[{guides}]}}' --set seeds.count=8 --set round_size={round_size}"
        )
        return toy.shell(f"dxrun check toy.toml {sets}").stderr

    two = '{name="nc"}, {name="tknc"}'
    assert "All seeds fall into one round" in said(two, 8)
    assert "one round" not in said(two, 7)
    assert "one round" not in said('{name="nc"}', 8)


def test_a_comparison_says_what_it_cannot_show(toy):
    sets = "--set study.name=comparison --set budget.passes=200 --set repetitions=5"
    said = toy.shell(f"dxrun check toy.toml {sets} --set 'measure=[]'").stderr
    assert "no test can reach significance; that needs 6 for one pair of arms, and up to 7" in said
    assert "Coverage" not in toy.shell(f"dxrun toy.toml {sets} --set 'measure=[]'").stdout
    label = '--set \'measure=[{name="nc", label="arm"}]\''
    assert "gain: " in toy.shell(f"dxrun toy.toml {sets} {label}").stdout


def test_the_share_of_dead_neurons_in_kmnc_is_noted(shell):
    warnings_of(shell, MASKS, [0, 0, 0, -99], labels=None, after=[("Relu",)])
    measure = "measure=[{name='kmnc', sections=10, count_dead=true}]"
    result = shell.run("x.toml", measure, "profile.split=test", "generator={name='none'}")
    share = 100 * 10 / result.coverage.query("suite == 'both'").covered.item()
    assert (
        f"{share:.0f}% of what is covered in m belongs to dead"
        in shell("dxrun show result.h5").stdout
    )


def test_rises_and_falls_of_a_feature_do_not_cancel(shell):
    own.loans(shell.folder, bias=0)
    shell("dxrun init --models loans.onnx --inputs loans.csv")
    result = dxreport.load(shell.run("experiment.toml").path)
    row = result.tables["changed_features"].set_index("feature").loc["income"]
    change = (result.inputs(result.findings.index) - result.seeds(result.findings.index))[:, 1]
    assert 0 < row.rose == (change > 0).sum() < row.findings
    assert row.mean_change == pytest.approx(np.abs(change[change != 0]).mean(), rel=1e-4)


def test_a_study_of_equal_suites_takes_no_more_findings_than_the_budget(toy):
    settings = ["vary={}", "repetitions=1", "study.name=thresholds", "budget.findings=2"]
    generator = "generator={name='dlfuzz', mode='released', step=0.2, max_steps=8}"
    result = toy.shell.run("toy.toml", *settings, generator, "constraint={name='none'}")
    assert result.trials.found[0] > 2
    assert result.tables["thresholds"].inputs[0] == 2


def test_a_dropped_finding_covers_nothing(toy):
    settings = [
        "vary={}",
        "repetitions=1",
        "validity={name='autoencoder', only=true, false_alarms=0.5}",
    ]
    settings += ["generator={step=3, lambda2=0}", "constraint={name='none'}", "guide.threshold=0.8"]
    result = dxreport.load(toy.shell.run("toy.toml", *settings).path)
    kept = result.coverage.query("suite == 'findings'").covered
    assert result.trials.found[0] == 0
    assert list(result.guide.covered) == list(kept)
    every = dxreport.load(toy.shell.run("toy.toml", *settings, "validity.only=false").path)
    assert every.guide.covered.sum() > kept.sum()


def test_tensorfuzz_is_guided_by_nearest_unless_told_otherwise(shell):
    warnings_of(shell, MASKS)
    result = dxreport.load(shell.run("x.toml", "generator={name='tensorfuzz', max_steps=5}").path)
    assert result.settings["guide"]["name"] == "nearest"
