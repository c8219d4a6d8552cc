"""Tags, several values and embeddings. ONNX Runtime checks each finding."""

import shutil
import tomllib

import dxreport
import numpy as np
import onnx
import pandas as pd
import pytest
from harness import errors
from own import linear, run_elsewhere, save

WEIGHTS = np.random.default_rng(0).normal(size=(5, 4))
ROWS = np.random.default_rng(1).normal(size=(200, 5)).astype(np.float32)


@pytest.fixture
def folder(shell):
    np.save(shell.folder / "rows.npy", ROWS)
    return shell.folder


def init(shell, models="a.onnx", more="", status=0):
    done = shell(f"dxrun init --force --models {models} --inputs rows.npy {more}", status)
    return done if status else tomllib.loads((shell.folder / "experiment.toml").read_text())


def search(shell, *settings, flags=""):
    """The seeds and inputs of its confirmed findings, and their stored answers."""
    shell.run("experiment.toml", "seeds.count=40", *settings, flags=flags)
    result = dxreport.load(shell.folder / "result.h5")
    rows = list(result.findings.query("confirmed == 1 and step > 0").index)
    return result.seeds(rows), result.inputs(rows), result.outputs(rows)


@pytest.mark.parametrize("size", [1, 4])
def test_without_evidence_a_run_is_refused_and_names_the_key(shell, folder, size):
    linear(folder / "a.onnx", WEIGHTS[:, :size], [20] * size)
    assert "--set output=" in init(shell, status=2).stderr
    assert not (folder / "experiment.toml").exists()
    shell.write(
        "own.toml",
        """generator.name = "auto"
        domain.splits.test.table = "rows.npy"
        domain.models = [{name = "a", file = "a.onnx"}]""",
    )
    (error,) = errors(shell("dxrun own.toml", status=2))
    assert "models.0.output" in error
    assert "nothing shows" in error
    assert "unknown" in shell("dxrun inspect a.onnx").stdout


def test_labels_are_evidence_only_where_the_model_beats_chance(shell, folder):
    linear(folder / "a.onnx", WEIGHTS, [0] * 4)
    right = (ROWS @ WEIGHTS).argmax(1)
    np.save(folder / "y.npy", right)
    assert init(shell, more="--set labels=y.npy")["domain"]["models"][0]["output"] == "logits"
    np.save(folder / "y.npy", right[::-1])
    assert "nothing shows" in init(shell, more="--set labels=y.npy", status=2).stderr


def test_a_label_that_is_no_class_of_a_classifier_is_refused(shell, folder):
    linear(folder / "a.onnx", WEIGHTS, [0] * 4)
    np.save(folder / "y.npy", np.arange(200) % 3 / 2)
    refused = init(shell, more="--set labels=y.npy --set output=logits", status=2)
    assert "label 0.5" in refused.stderr


@pytest.mark.parametrize(("name", "output"), [("logits", "logits"), ("y", "values")])
def test_a_regressors_operator_gives_values_unless_they_are_named_logits(
    shell, folder, name, output
):
    keys = {"domain": "ai.onnx.ml", "targets": 4, "coefficients": WEIGHTS.T.ravel().tolist()}
    model = onnx.load(save(folder / "a.onnx", [5], [("LinearRegressor", ["x"], keys)], name))
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, folder / "a.onnx")
    assert init(shell)["domain"]["models"][0]["output"] == output


def test_a_softmax_a_name_or_another_model_is_evidence_and_several_sigmoids_are_not(shell, folder):
    def outputs(models):
        return [model["output"] for model in init(shell, models)["domain"]["models"]]

    linear(folder / "a.onnx", WEIGHTS, [0] * 4)
    for last in ["Softmax", "Sigmoid"]:
        save(folder / f"{last}.onnx", [5], [("MatMul", ["x", "w"]), (last, ["t0"])], w=WEIGHTS)
    named = onnx.load(folder / "a.onnx")
    named.graph.output[0].name = named.graph.node[-1].output[0] = "logits"
    onnx.save(named, folder / "named.onnx")
    assert outputs("named.onnx") == ["logits"]
    assert outputs("a.onnx Softmax.onnx") == ["logits", "probabilities"]
    assert '"tags"' in init(shell, "Sigmoid.onnx", status=2).stderr


@pytest.mark.parametrize("generator", ["auto", "smallest"])
@pytest.mark.parametrize("factor", [1e-6, 1, 1e7])
def test_each_value_has_a_threshold_that_follows_its_scale(shell, folder, generator, factor):
    weights = WEIGHTS * [1, 1000, 0.01, 1] * factor
    model = linear(folder / "a.onnx", weights, [3 * factor, 0, 0, 0])
    thresholds = np.array(init(shell, more="--set output=values")["oracle"]["threshold"])
    np.testing.assert_allclose(thresholds, 0.2 * (ROWS @ weights).std(0), rtol=0.05)
    seeds, found, stored = search(shell, f"generator.name='{generator}'")
    after = run_elsewhere(model, found)
    gaps = (np.abs(after - run_elsewhere(model, seeds)) / thresholds).max(1)
    assert len(found) == 40
    assert gaps.min() > 1
    np.testing.assert_allclose(stored[:, 0] / thresholds, after / thresholds, atol=1e-3)
    if generator == "smallest":
        assert np.median(gaps) < 1.2


def test_a_search_within_a_box_finds_the_one_value_that_it_can_move_enough(shell, folder):
    weights = np.random.default_rng(2).normal(size=(5, 12))
    linear(folder / "a.onnx", weights, [0] * 12)
    init(shell, more="--set output=values")
    reach = 0.1 * np.abs(weights).sum(0)
    thresholds = 2 * reach
    thresholds[9] = 0.8 * reach[9]
    box = "constraint={name='linf', epsilon=0.1}"
    assert len(search(shell, box, f"oracle.threshold={thresholds.tolist()}")[1]) >= 36
    assert len(search(shell, box, f"oracle.threshold={(2 * reach).tolist()}")[1]) == 0


@pytest.mark.parametrize("backend", ["auto", "onnxruntime"])
@pytest.mark.parametrize("ending", ["Identity", "Sigmoid", "HardSigmoid"])
def test_tags_change_one_by_one_in_any_form(shell, folder, ending, backend):
    nodes = [("MatMul", ["x", "w"]), (ending, ["t0"])]
    save(folder / "a.onnx", [5], nodes, w=WEIGHTS / 4)
    form = init(shell, more="--set output=tags")["domain"]["models"][0]["output"]
    assert form == ("tag_probabilities" if ending == "HardSigmoid" else "tags")
    seeds, found, stored = search(shell, "generator.name='smallest'", flags=f"--backend {backend}")
    assert len(found) >= 38
    np.testing.assert_array_equal(stored[:, 0], found @ WEIGHTS > 0)
    changed = ((found @ WEIGHTS > 0) != (seeds @ WEIGHTS > 0)).sum(1)
    assert changed.min() == np.median(changed) == 1
    nearest = (np.abs(seeds @ WEIGHTS) / np.linalg.norm(WEIGHTS, axis=0)).min(1)
    assert np.median(np.linalg.norm(found - seeds, axis=1) / nearest) < 1.2


@pytest.mark.parametrize("generator", ["auto", "smallest", "pgd"])
def test_embeddings_differ_by_their_distance(shell, folder, generator):
    weights = np.random.default_rng(3).normal(size=(5, 32))
    weights -= weights.mean(1, keepdims=True)
    linear(folder / "a.onnx", weights, [50] * 32)
    threshold = init(shell, more="--set output=embedding")["oracle"]["threshold"]
    assert threshold == pytest.approx(0.2 * np.linalg.norm((ROWS @ weights).std(0)), rel=0.05)
    seeds, found, _ = search(shell, f"generator={{name='{generator}'}}")
    assert len(found) >= 38
    assert np.linalg.norm((found - seeds) @ weights, axis=1).min() > threshold


@pytest.mark.parametrize("output", ["values", "tags", "embedding"])
def test_a_shift_that_keeps_the_top_value_is_seen_and_a_copy_is_clear(shell, folder, output):
    linear(folder / "a.onnx", WEIGHTS, [0] * 4)
    linear(folder / "shifted.onnx", WEIGHTS, [-40] * 4)
    shutil.copy(folder / "a.onnx", folder / "copy.onnx")
    init(shell, "a.onnx copy.onnx", f"--set output={output}")
    assert shell.run("experiment.toml", "seeds.count=20").findings.empty
    init(shell, "a.onnx shifted.onnx", f"--set output={output}")
    result = shell.run("experiment.toml", "seeds.count=20")
    assert result.outputs.shape == (20, 2, 4)
    assert shell.run("experiment.toml", "seeds.count=20", ranks=3).digest == result.digest
    assert "20 of 20" in shell("dxrun replay result.h5").stdout
    assert "20 are fixed" in shell("dxrun replay result.h5 --against copy.onnx").stdout
    shell("dxrun export result.h5 out")
    answers = pd.read_csv(folder / "out/manifest.csv").answers
    assert answers.str.endswith("| no tags").all() == (output == "tags")
    shell("dxreport result.h5 -o page.html")
    assert ("no tags" in (folder / "page.html").read_text()) == (output == "tags")


def test_what_needs_classes_or_one_kind_is_refused(shell, folder):
    linear(folder / "a.onnx", WEIGHTS, [0] * 4)
    init(shell, "a.onnx a.onnx", "--set output=tags")
    for setting, cause in [
        ("generator={name='deepxplore'}", "needs models of classes"),
        ("oracle={name='wrong'}", "the models give tags"),
        ("oracle={name='gap'}", "the models give tags"),
        ("measure=[{name='doubt'}]", "two or more classes"),
        ("domain.models.1.output='values'", "gives values, and the first model tags"),
    ]:
        assert cause in shell(f'dxrun experiment.toml --set "{setting}"', status=2).stderr


def test_deepxplore_ascends_the_same_probabilities_with_and_without_a_softmax(shell, folder):
    rival = WEIGHTS + np.random.default_rng(2).normal(0, 0.3, WEIGHTS.shape)
    for name, weights in [("a", WEIGHTS), ("b", rival)]:
        save(folder / f"{name}.onnx", [5], [("MatMul", ["x", "w"])], "logits", w=weights)
        nodes = [("MatMul", ["x", "w"]), ("Softmax", ["t0"])]
        save(folder / f"{name}_softmax.onnx", [5], nodes, w=weights)
    walk = "generator={name='deepxplore', mode='released', lambda2=0, step=0.02, scores='%s'}"

    def found(models, scores):
        init(shell, models)
        return search(shell, walk % scores, "constraint.name=none")[1]

    bare = found("a.onnx b.onnx", "probabilities")
    assert len(bare) > 10
    ended = found("a_softmax.onnx b_softmax.onnx", "probabilities")
    np.testing.assert_allclose(bare, ended, atol=1e-4)
    assert not np.array_equal(bare, found("a.onnx b.onnx", "logits"))
