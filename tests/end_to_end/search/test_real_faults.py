"""What the defaults count as a finding, how far they search, and what they call a fix."""

import json
import re

import dxreport
import numpy as np
import own
import pytest
from harness import errors

IMAGES, LABELS, MASKS = own.quadrants()


def corners(shell, weights=MASKS, bias=0, labels=LABELS):
    """A domain of images that names no constraint."""
    own.save_images(shell.folder / "in", IMAGES, labels)
    own.dense(shell.folder / "m.onnx", [1, 6, 6], weights, bias, output="logits")
    shell.write(
        "e.toml",
        """generator.name = "auto"
        [domain]
        input = {height = 6, width = 6}
        splits.test.images = "in"
        models = [{name = "m", file = "m.onnx"}]""",
    )


def found_in(shell, *settings):
    result = dxreport.load(shell.run("e.toml", *settings).path)
    rows = result.findings.index
    return result, result.seed_values(rows), result.outputs(rows)[:, 0]


def test_a_change_to_the_label_is_no_finding_and_wrong_seeds_can_be_set_aside(shell):
    corners(shell, labels=np.where(np.arange(60) < 12, (LABELS + 1) % 4, LABELS))
    result, labels, answers = found_in(shell)
    assert (answers != labels).all()
    assert result.trials.already_wrong[0] > 0

    result, _, _ = found_in(shell, "seeds.only_right=true")
    assert (result.trials.set_aside[0], result.trials.already_wrong[0]) == (12, 0)
    assert result.tables["outcomes"].broken[0] == 100


def test_of_two_classes_a_wrong_seed_can_only_be_corrected(shell):
    rows = own.loans(shell.folder, bias=0)
    own.linear(shell.folder / "m.onnx", np.outer([0, 0.1, -0.1, 0.05, 0], [0, 1]), [0, -3.5])
    shell("dxrun init --models m.onnx --inputs loans.csv --out e.toml")
    score = rows.to_numpy() @ [0, 0.1, -0.1, 0.05, 0]
    wrong = ((score > 3) != (score > 3.5)).sum()

    result, labels, answers = found_in(shell, "seeds.count=all")
    assert (answers != labels).all()
    assert result.trials.set_aside[0] == wrong > 0
    _, labels, answers = found_in(shell, "seeds.count=all", "findings.corrected=true")
    assert (answers == labels).sum() == wrong


@pytest.mark.parametrize("generator", ["auto", "random", "tensorfuzz"])
def test_images_change_by_eight_grey_levels_unless_told_otherwise(shell, generator):
    corners(shell)
    result, _, _ = found_in(shell, f"generator.name={generator}")
    assert result.settings["constraint"] == {"name": "linf", "epsilon": pytest.approx(8 / 255)}
    assert (255 * result.findings.linf < 8.001).all()


def test_a_fairness_test_keeps_within_each_features_scale(shell):
    own.loans(shell.folder, bias=0.1)
    shell("dxrun init --models loans.onnx --inputs loans.csv")
    result = shell.run("experiment.toml", "oracle={name='fairness', protected=['sex']}")
    assert 0 < result.findings.linf.max() < 1.001


def test_deeptest_takes_one_transformation_and_small_steps(shell):
    corners(shell)
    mutators = "[{name='rotate', from=90, to=90}, {name='brightness', from=80, to=80}]"
    result, _, _ = found_in(shell, f"generator={{name='deeptest', mutators={mutators}}}")
    assert set(result.mutations.mutator) == {"rotate"}
    assert set(result.findings.step) == {1}


@pytest.mark.parametrize("name", ["deephunter", "deeptest"])
def test_a_value_that_never_passes_its_bound_is_named(shell, name):
    corners(shell)
    mutators = "[{name='brightness', from=20, to=100, step=40}]"
    result, _, _ = found_in(shell, f"generator={{name='{name}', mutators={mutators}}}")
    (note,) = (note for note in result.study[0].notes if "rejected" in note)
    assert "brightness at 60, 100." in note
    assert "generator.beta" in note


def test_blank_images_are_counted_apart(shell):
    corners(shell, bias=np.array([0.01, 0, 0, 0]))
    blacken = "generator={name='deeptest', strategy='sweep', beta='none', "
    blacken += "mutators=[{name='contrast', from=0, to=0}]}"
    result, _, _ = found_in(shell, blacken)
    row = result.tables["differences"].iloc[0]
    assert (row.found, row.confirmed, row.blank) == (0, 0, 45)
    assert result.tables["outcomes"].seeds_broken[0] == 0
    result, _, _ = found_in(shell, blacken, "findings.blank=true")
    assert result.trials.confirmed[0] == result.tables["differences"].blank[0] == 45


@pytest.mark.parametrize("labels", [LABELS, None])
def test_a_constant_model_fixes_only_the_findings_of_its_class(shell, labels):
    corners(shell, labels=labels)
    result, _, _ = found_in(shell)
    own.dense(shell.folder / "dead.onnx", [1, 6, 6], 0 * MASKS, np.arange(4), output="logits")

    def verdicts():
        done = shell("dxrun replay result.h5 --against dead.onnx --format json", status=3)
        return [row["verdict"] for row in json.loads(done.stdout)["tables"]["regression"]["rows"]]

    classes = (result.seeds(result.findings.index).reshape(-1, 36) @ MASKS).argmax(1)
    expected = list(np.where(classes == 3, "pass", "fail"))
    assert verdicts() == expected
    (shell.folder / "m.onnx").unlink()
    assert verdicts() == (["undecided"] * len(expected) if labels is None else expected)


def test_a_guide_that_auto_leaves_idle_is_noted(shell):
    corners(shell)
    assert "guide has no effect" not in shell("dxrun check e.toml").stderr
    assert "guide has no effect" in shell("dxrun check e.toml --set guide.name=nc").stderr


def test_a_validity_score_must_be_named(toy):
    (line,) = errors(toy.shell("dxrun toy.toml --set vary={} --set validity.only=true", status=2))
    assert "validity.name" in line


def test_the_profile_sets_the_range_of_surprise(toy):
    settings = ["vary={}", "repetitions=1", "generator={name='none'}", "constraint={}"]
    result = toy.shell.run("toy.toml", *settings, "measure=[{name='lsc'}, {name='mdsc'}]")
    of_seeds = result.coverage.query("suite == 'seeds'")
    assert (of_seeds.unscored <= 8).all()
    assert (of_seeds.covered >= 10).all()


def test_check_counts_the_scores_of_prioritisation(toy):
    toy.shell.write("e.toml", 'domain = "toy/domain.toml"\nstudy.name = "prioritisation"\n')
    said = toy.shell("mpirun -n 2 dxrun check e.toml").stdout
    scores = toy.shell.run("e.toml").tables["scores"]
    kilobytes = float(re.search(r"up to ([\d.]+) kB", said)[1])
    assert kilobytes == pytest.approx(2 * 8 * scores.size / 1000, rel=0.1)


def test_check_tries_adequacy_and_shows_progress(toy):
    toy.shell.write(
        "e.toml", 'domain = "toy/domain.toml"\nstudy = {name = "adequacy", sizes = [10]}'
    )
    done = toy.shell("dxrun check e.toml")
    assert "one core" in done.stdout
    assert "estimating: 1/1 arms" in done.stderr
