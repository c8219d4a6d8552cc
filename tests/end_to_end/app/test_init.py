"""`init` reads models and inputs as the evidence says, and never explains a fault away."""

import tomllib

import h5py
import numpy as np
import onnx
import own
import pandas as pd
import pytest
from harness import errors

IMAGES, LABELS, MASKS = own.quadrants()
ROWS = pd.DataFrame(np.random.default_rng(4).normal(size=(80, 3)).round(3), columns=list("abc"))


def init(shell, flags="--models m.onnx --inputs in"):
    """What it said, what it wrote, and the models' tables in that."""
    said = shell(f"dxrun init {flags} --force").stdout
    text = (shell.folder / "experiment.toml").read_text()
    return said, text, tomllib.loads(text)["domain"]["models"]


def refusal(shell, flags="--models m.onnx --inputs in"):
    lines = errors(shell(f"dxrun init {flags}", status=2))
    assert not (shell.folder / "experiment.toml").exists()
    return "\n".join(lines)


def accuracies(shell):
    shell.run("experiment.toml")
    with h5py.File(shell.folder / "result.h5") as file:
        return list(file["preflight/accuracy"])


def needs_its_scale(path, white, shift=0):
    """Right only where white is `white` and black is `shift`: a bias offsets one heavy corner."""
    level = 91.5 / 255 * (white - shift) + shift
    weights = MASKS.copy()
    weights[:, 0] += 1
    own.dense(path, [1, 6, 6], weights, [-36 * (level + 2.5 / 255 * (white - shift)), 0, 0, 0])


@pytest.mark.parametrize(
    ("white", "black", "keys"),
    [(1, 0, (255, 0, 1)), (255, 0, (1, 0, 1)), (1, -1, (255, 0.5, 0.5))],
)
def test_the_scale_is_the_one_that_the_labels_support(shell, white, black, keys):
    own.save_images(shell.folder / "in", IMAGES, LABELS)
    needs_its_scale(shell.folder / "m.onnx", white, black)
    said, text, (model,) = init(shell)
    assert (model["unit"], model["mean"], model["std"]) == keys
    assert ("Not certain" in said) == (black < 0)
    assert "on 60 inputs, 0 to 1 is" in text
    assert accuracies(shell) == [100]


def test_a_second_model_is_read_as_the_first_even_where_that_shows_it_faulty(shell):
    own.save_images(shell.folder / "in", IMAGES, LABELS)
    needs_its_scale(shell.folder / "m.onnx", 1)
    needs_its_scale(shell.folder / "broken.onnx", 255)
    own.dense(shell.folder / "shuffled.onnx", [1, 6, 6], MASKS[:, [1, 2, 3, 0]])
    own.dense(shell.folder / "own.onnx", [1, 6, 6], MASKS, before=[("Div", ["x", "c"])], c=255)
    _, _, models = init(shell, "--models m.onnx broken.onnx shuffled.onnx own.onnx --inputs in")
    assert [model["unit"] for model in models] == [255, 255, 255, 1]
    first, broken, shuffled, scaling = accuracies(shell)
    assert first == scaling == 100 > broken > shuffled == 0


def test_without_labels_the_scale_is_assumed_and_the_key_is_named(shell):
    own.save_images(shell.folder / "in", IMAGES)
    needs_its_scale(shell.folder / "m.onnx", 255)
    said, _, (model,) = init(shell, "--models m.onnx --inputs in --set output=logits")
    assert model["unit"] == 255
    assert "no labels" in said
    assert "Check unit" in said


def test_mean_and_std_are_taken_as_given(shell):
    own.save_images(shell.folder / "in", own.quadrants(channels=3)[0])
    own.dense(shell.folder / "m.onnx", [6, 6, 3], own.quadrants(channels=3)[2], output="logits")
    (model,) = init(shell, "--models m.onnx --inputs in --mean 0.1,0.2,0.3 --std 0.5")[2]
    assert (model["unit"], model["mean"], model["std"]) == (255, [0.1, 0.2, 0.3], 0.5)
    (model,) = init(shell, "--models m.onnx --inputs in --mean 120 110 100 --std 60")[2]
    assert (model["unit"], model["mean"]) == (1, [120, 110, 100])


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_the_order_of_a_flat_colour_image_is_found(shell, layout):
    labels = np.arange(60) % 3
    images = IMAGES + 40 * np.eye(3, dtype=np.uint8)[labels][:, None, None]
    own.save_images(shell.folder / "in", images, labels)
    masks = np.eye(3).repeat(36, 0) if layout == "nchw" else np.tile(np.eye(3), (36, 1))
    own.dense(shell.folder / "m.onnx", [108], masks)
    assert init(shell)[2][0]["layout"] == layout
    assert accuracies(shell) == [100]


@pytest.mark.parametrize("shape", [[36], [36, 1], [1, 1, 36]])
def test_a_model_that_takes_a_row_of_pixels_gets_the_images_unstretched(shell, shape):
    own.save_images(shell.folder / "in", IMAGES, LABELS)
    own.dense(shell.folder / "m.onnx", shape, MASKS)
    assert "resize" not in init(shell)[1]
    assert accuracies(shell) == [100]


@pytest.mark.parametrize("shape", [[1, 1, 3], [3, 1]])
def test_a_table_fits_any_input_of_as_many_values(shell, shape):
    ROWS.assign(label=ROWS.to_numpy().argmax(1)).to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", shape, np.eye(3))
    init(shell)
    assert accuracies(shell) == [100]


def test_an_array_with_negative_values_is_a_tensor_and_cannot_be_an_image(shell):
    np.save(shell.folder / "in.npy", (IMAGES[..., 0] / 255 - 0.37) / 0.02)
    own.dense(shell.folder / "m.onnx", [6, 6], MASKS, output="logits")
    said = refusal(shell, "--models m.onnx --inputs in.npy --set input.kind=image")
    assert "looks standardised" in said
    assert "--mean" in said
    init(shell, "--models m.onnx --inputs in.npy")
    assert shell.run("experiment.toml").inputs.shape[1:] == (6, 6)


def test_outputs_that_sum_to_one_are_probabilities(shell):
    own.save_images(shell.folder / "in", IMAGES)
    after = [("Softmax",), ("Mul", "c"), ("Add", "d")]
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS, after=after, c=0.6, d=0.1)
    assert init(shell)[2][0]["output"] == "probabilities"
    said = shell("dxrun experiment.toml --set domain.models.0.output=logits", status=2).stderr
    assert "sum to 1, so they are no logits" in said


@pytest.mark.parametrize(("bias", "output"), [(0, "logits"), (0.5, "probabilities")])
def test_one_output_with_two_labels_is_a_classifier(shell, bias, output):
    ROWS.assign(label=np.where(ROWS.a > 0, "yes", "no")).to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], [[0.1], [0], [0]], bias)
    assert init(shell)[2][0]["output"] == output
    assert accuracies(shell) == [100]


def test_one_of_several_sigmoids_or_values_can_be_tested_alone(shell):
    ROWS.to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3), [9, 0, 9], after=[("Sigmoid",)])
    assert '"tags"' in refusal(shell)
    init(shell, "--models m.onnx --inputs in --set output_index=0")
    assert len(shell.run("experiment.toml").findings) == 0
    init(shell, "--models m.onnx --inputs in --set output_index=1")
    result = shell.run("experiment.toml")
    assert len(result.findings) == 80
    assert (result.inputs[:, 1] * ROWS.b[result.findings.seed].to_numpy() < 0).all()

    own.dense(shell.folder / "m.onnx", [3], np.eye(3))
    init(shell, "--models m.onnx --inputs in --set output=value --set output_index=2")
    result = shell.run("experiment.toml")
    assert np.array_equal(result.outputs[:, 0], result.inputs[:, 2])


def test_the_output_that_fits_the_labels_is_taken_and_the_other_named(shell):
    own.save_images(shell.folder / "in", IMAGES, LABELS)
    model = onnx.load(own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS))
    model.graph.output.append(onnx.helper.make_tensor_value_info("t0", 1, ["batch", 36]))
    onnx.save(model, shell.folder / "m.onnx")
    assert 'output_name = "t1"  # it also gives t0' in init(shell)[1]
    assert accuracies(shell) == [100]


@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_label_column_with_no_telling_name_needs_the_models_support(shell, place):
    rows = ROWS.copy()
    rows.insert(place, "kind", ROWS.to_numpy().argmax(1))
    rows.to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3)[[1, 2, 0]], output="logits")
    assert "--label" in refusal(shell)
    init(shell, "--models m.onnx --inputs in --label kind")
    assert accuracies(shell) == [0]
    own.dense(shell.folder / "m.onnx", [3], np.eye(3))
    assert 'label_column = "kind"  # on 80 inputs, kind is 100% right' in init(shell)[1]


def test_a_listing_gives_the_column_that_the_model_agrees_with(shell):
    own.save_images(shell.folder / "in", IMAGES)
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS, output="logits")
    files = [f"{row:03}.png" for row in range(60)]
    listing = pd.DataFrame({"file": files, "camera": np.arange(60) // 20, "sign": LABELS})
    listing.to_csv(shell.folder / "in/list.csv", index=False)
    init(shell)
    assert accuracies(shell) == [100]
    listing.assign(sign=0).to_csv(shell.folder / "in/list.csv", index=False)
    said, text, _ = init(shell)
    assert "--label" in said
    assert "label_column" not in text


def test_exported_findings_come_back_with_their_seeds_labels(shell):
    own.save_images(shell.folder / "in", IMAGES, LABELS)
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS, output="logits")
    init(shell)
    result = shell.run("experiment.toml")
    shell("dxrun export result.h5 out")
    manifest = pd.read_csv(shell.folder / "out/manifest.csv")
    assert list(manifest.label) == list(np.sort(LABELS)[result.findings.seed])
    assert 'label_column = "label"' in init(shell, "--models m.onnx --inputs out")[1]
    assert accuracies(shell) == [0]


@pytest.mark.parametrize("names", [["öl", "birch", "ash"], [3, 1, 2]])
def test_class_order_comes_from_the_names_in_the_file(shell, names):
    model = onnx.load(own.dense(shell.folder / "m.onnx", [3], np.eye(3), after=[("Softmax",)]))
    kind = "classlabels_strings" if isinstance(names[0], str) else "classlabels_int64s"
    keys = onnx.helper.make_node("ZipMap", ["t2"], ["p"], domain="ai.onnx.ml", **{kind: names})
    model.graph.node.append(keys)
    model.graph.output[0].name = "p"
    onnx.save(model, shell.folder / "m.onnx")
    rows = ROWS.assign(label=np.array(names)[ROWS.to_numpy().argmax(1)])
    rows[rows.label != names[1]].to_csv(shell.folder / "in", index=False)
    init(shell)
    assert accuracies(shell) == [100]


def test_a_feature_of_text_is_named(shell):
    ROWS.assign(b=np.resize(["n", "s"], 80), label=1).to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3))
    said = refusal(shell)
    assert '["b"] were left out' in said
    assert "coded as the numbers" in said


def test_each_column_keeps_its_own_rule_whatever_its_name(shell):
    rows = pd.DataFrame({"pay grade": np.arange(20) % 3, "pay*": np.arange(20) - 9.5, "p??*": 40})
    rows.to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3), output="logits")
    init(shell)
    with h5py.File(shell.run("experiment.toml").path) as file:
        assert list(file["features/low"]) == [0, -9.5, 40]


def test_a_splits_keys_can_be_given(shell):
    ROWS.set_axis([2020, 2021, 2022], axis=1).to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3), output="logits")
    assert "set header = true or false" in refusal(shell)
    assert "# 80 inputs" in init(shell, "--models m.onnx --inputs in --set header=true")[1]


def test_missing_cells_and_passing_over_a_listing_are_said(shell):
    ROWS.mask(ROWS > 2).to_csv(shell.folder / "rows.csv", index=False)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3), output="logits")
    refused = shell("dxrun init --models m.onnx --inputs rows.csv", status=2)
    assert "cannot take missing cells" in refused.stderr
    assert "missing = 0" in init(shell, "--models m.onnx --inputs rows.csv --set missing=0")[1]
    own.save_images(shell.folder / "in", IMAGES)
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS, output="logits")
    shell.write("in/labels.csv", "file,label\nelsewhere.png,1\n")
    assert "not used for labels" in init(shell)[0]


def test_a_feature_may_be_named_like_labels(shell):
    rows = ROWS.set_axis(list("xyz"), axis=1)
    own.dense(shell.folder / "m.onnx", [3], np.eye(3))
    best = ROWS.to_numpy().argmax(1)
    for labels in [best, np.array(["lie", "sit", "walk"])[best]]:
        rows.assign(activity=labels).to_csv(shell.folder / "in", index=False)
        assert 'label_column = "activity"' in init(shell)[1]
        assert accuracies(shell) == [100]


def test_a_rare_class_or_a_faulty_first_model_does_not_hide_the_labels(shell):
    rows = pd.DataFrame(np.random.default_rng(5).normal(size=(400, 3)), columns=list("abc"))
    rows.assign(fraud=(rows.a > rows.a.quantile(0.99)) * 1).to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], [[0, 1], [0, 0], [0, 0]], [rows.a.quantile(0.99), 0])
    own.dense(shell.folder / "bad.onnx", [3], np.zeros((3, 2)), [0, 1])
    init(shell, "--models bad.onnx m.onnx --inputs in")
    assert accuracies(shell) == [1, 100]


@pytest.mark.parametrize("names", [[-1, 1], [1, 2], [1, 2, 3]])
def test_labels_that_are_no_indices_are_classes_in_their_order(shell, names):
    weights = np.eye(3) if len(names) == 3 else [[1], [0], [0]]
    labels = ROWS.to_numpy().argmax(1) if len(names) == 3 else (ROWS.a > 0) * 1
    ROWS.assign(label=np.array(names)[labels]).to_csv(shell.folder / "in", index=False)
    own.dense(shell.folder / "m.onnx", [3], weights)
    init(shell)
    assert accuracies(shell) == [100]


def test_resized_colour_images_stay_images_and_a_wrong_key_is_named(shell):
    images, _, masks = own.quadrants(channels=3)
    np.save(shell.folder / "in.npy", images / 128.5)
    own.dense(shell.folder / "m.onnx", [6, 6, 3], masks, output="logits")
    assert "labels" in refusal(shell, "--models m.onnx --inputs in.npy --set labels=3")
    assert "label_column: does not apply" in refusal(
        shell, "--models m.onnx --inputs in.npy --label x"
    )
    said, text, _ = init(shell, "--models m.onnx --inputs in.npy")
    assert "is read as images" in said
    assert "linf" in text
