"""Real-valued inputs of any axes, from their file to the report."""

import json
import tomllib

import dxreport
import dxrun
import numpy as np
import onnxruntime
import pytest
import torch
from own import save
from sklearn.linear_model import LinearRegression

RNG = np.random.default_rng(0)
# Three sensors, of very different sizes, over 16 moments.
SPREADS = np.array([0.001, 1, 500])[:, None]
WINDOWS = (RNG.normal([[0], [100], [0]], size=(60, 3, 16)) * SPREADS).astype(np.float32)


def flat_model(path, shape):
    nodes = [("Flatten", ["x"]), ("MatMul", ["t0", "w"]), ("Softmax", ["t1"])]
    return save(path, shape, nodes, w=np.random.default_rng(1).normal(size=(np.prod(shape), 3)))


def draft(shell, array, more=""):
    np.save(shell.folder / "in.npy", array)
    flat_model(shell.folder / "m.onnx", array.shape[1:])
    return json.loads(
        shell(f"dxrun init --models m.onnx --inputs in.npy --format json {more}").stdout
    )


def test_windows_are_searched_stored_exported_and_plotted_as_they_are(shell):
    np.save(shell.folder / "in.npy", WINDOWS)
    nodes = [("Conv", ["x", "k"]), ("Relu", ["t0"]), ("Flatten", ["t1"]), ("MatMul", ["t2", "w"])]
    rng = np.random.default_rng(2)
    kernel, weights = rng.normal(size=(4, 3, 5)), rng.normal(size=(48, 3))
    model = save(shell.folder / "m.onnx", [3, 16], nodes, k=kernel, w=weights)
    standard = "--mean 0,100,0 --std 0.001,1,500 --set input.kind=tensor"
    shell(f"dxrun init --models m.onnx --inputs in.npy --set output=logits {standard}")
    space = tomllib.loads((shell.folder / "experiment.toml").read_text())["domain"]["input"]
    assert (space["kind"], space["shape"], space["channel_axis"]) == ("tensor", [3, 16], 0)
    digest = shell.run("experiment.toml", ranks=2).digest
    assert shell.run("experiment.toml").digest == digest

    result = dxreport.load(shell.folder / "result.h5")
    rows = list(result.findings.index)
    seeds, found = result.seeds(rows), result.inputs(rows)
    assert len(rows) >= 20
    np.testing.assert_array_equal(seeds, WINDOWS[result.findings.seed])
    np.testing.assert_allclose((np.abs(found - seeds) / SPREADS).max((0, 2)), 0.1, rtol=0.1)
    session = onnxruntime.InferenceSession(model)
    before, after = (
        session.run(None, {"x": (x / SPREADS - [[0], [100], [0]]).astype(np.float32)})[0].argmax(1)
        for x in (seeds, found)
    )
    assert (before != after).all()
    np.testing.assert_array_equal(result.outputs(rows)[:, 0], after)

    shell("dxrun export result.h5 out")
    np.testing.assert_array_equal(np.load(shell.folder / "out/findings.npy"), found)
    np.testing.assert_array_equal(np.load(shell.folder / "out/seeds.npy"), seeds)
    shell("dxrun replay result.h5 --backend onnxruntime")
    shell("dxreport result.h5 -o page.html")
    assert (shell.folder / "page.html").read_text().count('alt="difference"') == 12

    frozen = shell.run("experiment.toml", "domain.input.rules.1.change='frozen'")
    moved = (frozen.inputs != WINDOWS[frozen.findings.seed]).any((0, 2))
    assert moved.tolist() == [True, False, True]
    refusal = shell("dxrun experiment.toml --set 'constraint={name=\"light\"}'", status=2)
    assert "these inputs are tensors" in refusal.stderr


LEVELS = RNG.integers(0, 256, (20, 8, 8))


@pytest.mark.parametrize(
    ("array", "more", "kind"),
    [
        (LEVELS / 255, "", "images"),
        (LEVELS.astype(np.float32), "", "images"),
        (LEVELS / 255, "--set input.kind=tensor", "tensors"),
        (LEVELS / 256, "", "tensors"),
        (LEVELS / 256, "--set input.kind=image", "images"),
        (LEVELS / 256, "--set input.kind=table", "table"),
        (LEVELS / 7, "", "tensors"),
        (LEVELS * 1e-7, "", "tensors"),
        (LEVELS * 4.0, "", "tensors"),
        (LEVELS - 128, "", "tensors"),
        (RNG.integers(0, 256, (20, 6, 5, 7)) / 255, "", "tensors"),
        (RNG.integers(0, 256, (20, 2, 3, 4, 5)) / 255, "", "tensors"),
    ],
)
def test_floats_are_an_image_only_if_shape_and_values_fit(shell, array, more, kind):
    assert kind in draft(shell, array, more)["experiment"]["domain"]["splits"]["test"]
    assert not (shell.folder / "experiment.toml").exists()


def test_whole_numbers_that_hardly_vary_can_still_move_by_one(shell):
    np.save(shell.folder / "in.npy", np.sign(WINDOWS))
    flat_model(shell.folder / "m.onnx", [3, 16])
    shell("dxrun init --models m.onnx --inputs in.npy")
    result = shell.run("experiment.toml")
    assert np.abs(result.inputs - np.sign(WINDOWS)[result.findings.seed]).max() == 1


def test_axes_in_another_order_than_the_models_are_refused(shell):
    np.save(shell.folder / "in.npy", WINDOWS)
    flat_model(shell.folder / "m.onnx", [16, 3])
    refusal = shell("dxrun init --models m.onnx --inputs in.npy", status=2)
    assert "[any, 16, 3], but gets tensors of 3x16" in refusal.stderr


def test_live_models_get_tensors_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    layers = [torch.nn.Conv1d(8, 4, 3), torch.nn.Flatten(), torch.nn.Linear(24, 2)]
    network, windows = torch.nn.Sequential(*layers), 40 * torch.rand(30, 8, 8)
    with pytest.raises(dxrun.InputError, match='output="values"'):
        dxrun.run(models=network, inputs=windows)
    result = dxrun.run(models=network, inputs=windows, train=2 * windows, output="values")
    rows = list(result.findings.index)
    assert (result.input_kind, result.output_kind, len(rows)) == ("tensor", "values", 30)
    np.testing.assert_array_equal(result.seeds(rows), windows.numpy()[result.findings.seed])
    live = network(torch.tensor(result.inputs(rows))).detach()
    np.testing.assert_allclose(result.outputs(rows)[:, 0], live, atol=1e-4)


def test_a_regressor_of_two_targets_gives_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(3).normal(size=(50, 4))
    targets = rows[:, :2] * 10 + 100
    models = [LinearRegression().fit(rows, factor * targets) for factor in (1, 1000)]
    result = dxrun.run(models=models, inputs=rows)
    assert result.output_kind == "values"
    assert result.findings.step.tolist() == [0] * 50
