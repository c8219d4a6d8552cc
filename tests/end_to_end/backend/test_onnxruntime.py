"""Models that only ONNX Runtime can run, and tables with categories."""

import os
import tomllib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import own
import pandas as pd
import pytest
import skl2onnx
import torch
from harness import errors
from onnxruntime import quantization
from sklearn import (
    compose,
    ensemble,
    linear_model,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)


def fitted(path, model, table, labels, by_column=False):
    rows = table if by_column else table.to_numpy(np.float32)
    model.fit(rows, labels)
    onnx.save(skl2onnx.to_onnx(model, rows[:1], target_opset=17), path)
    return model


def measurements(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 3)).round(2), columns=["a-b", "größe", "2nd"])
    labels = np.array(["low", "mid", "top"])[np.digitize(table.sum(axis=1), [-0.7, 0.7])]
    table.assign(label=labels).to_csv(folder / "rows.csv", index=False)
    return table.astype(np.float32), labels


def scaled(model):
    return pipeline.make_pipeline(preprocessing.StandardScaler(), model)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(9, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=10),
        scaled(linear_model.LogisticRegression()),
        scaled(tree.DecisionTreeClassifier(random_state=0)),
    ],
    ids=["forest", "boosting", "logistic", "tree"],
)
def test_scikit_learns_models_give_findings_that_hold_in_scikit_learn(shell, model):
    table, labels = measurements(shell.folder)
    fitted(shell.folder / "m.onnx", model, table, labels)
    said = shell("dxrun init --models m.onnx --inputs rows.csv").stderr
    assert "no gradients and no neurons" in said
    result = shell.run("experiment.toml", "seeds.count=30")
    assert result.attrs["backend"] == "onnxruntime"
    assert result.findings.confirmed.sum() >= 27
    before = model.predict(table.to_numpy()[result.findings.seed])
    assert (model.predict(result.inputs) != before).all()
    assert (model.classes_[result.outputs[:, 0].astype(int)] == model.predict(result.inputs)).all()
    assert shell.run("experiment.toml", "seeds.count=30", ranks=3).digest == result.digest


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "backend"),
    [
        (neural_network.MLPClassifier((8,), "tanh", solver="lbfgs", random_state=0), "torch"),
        (ensemble.RandomForestClassifier(9, random_state=0), "onnxruntime"),
    ],
)
def test_an_input_for_each_column_is_matched_by_name(shell, model, backend):
    table, labels = measurements(shell.folder)
    table["a-b"] *= 10
    table.iloc[:, ::-1].assign(label=labels).to_csv(shell.folder / "rows.csv", index=False)
    columns = compose.make_column_transformer((preprocessing.StandardScaler(), list(table)))
    model = pipeline.make_pipeline(columns, model)
    fitted(shell.folder / "m.onnx", model, table, labels, by_column=True)
    shell("dxrun init --models m.onnx --inputs rows.csv")
    result = shell.run("experiment.toml", "seeds.count=20")
    assert result.attrs["backend"] in {backend, "lanes"}
    found = pd.DataFrame(result.inputs[:, ::-1], columns=table.columns)
    assert len(found) > 15
    assert (model.predict(found) != model.predict(table.iloc[result.findings.seed])).all()
    assert "20 of 20" in shell("dxrun replay result.h5 --backend onnxruntime").stdout
    table.rename(columns={"a-b": "c"}).to_csv(shell.folder / "other.csv", index=False)
    refused = shell("dxrun init --models m.onnx --inputs other.csv --force", status=2)
    assert 'takes the column "a_b"' in refused.stderr


@pytest.fixture
def dynamic(shell):
    own.photos(shell.folder / "photos", size=(16, 16))
    own.convnet(shell.folder / "a.onnx", 0)
    quantization.quantize_dynamic(
        own.convnet(shell.folder / "b.onnx", 1),
        shell.folder / "b.onnx",
        weight_type=quantization.QuantType.QUInt8,
    )
    shell("dxrun init --models a.onnx b.onnx --inputs photos")


def test_a_dynamically_quantised_copy_is_searched_by_the_originals_gradients(shell, dynamic):
    result = shell.run("experiment.toml", "constraint.epsilon=0.2")
    assert len(result.inputs) >= 10
    for one in result.inputs[result.findings.confirmed == 1]:
        a, b = (own.run_elsewhere(shell.folder / f"{name}.onnx", one[None]) for name in "ab")
        assert a.argmax() != b.argmax()
    # With no gradient for the copy, these steps would not move.
    steps = "epsilon=0.2, step=0.004, max_steps=100, random_start=false"
    ascent = f"generator={{name='pgd', target=1, {steps}}}"
    assert (shell.run("experiment.toml", ascent).findings.step > 0).any()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set 'generator={name=\"deepxplore\"}'", "needs the gradients of b"),
        ("--set 'measure=[{name=\"kmnc\"}]'", "needs the neurons of b"),
        ("--backend torch", "cannot run b: uses operators that are not supported"),
        ("--set domain.models.1.precision=fp16", "export this one in that precision"),
    ],
)
def test_what_it_cannot_give_is_refused_before_any_work(shell, dynamic, flags, message):
    assert any(message in line for line in errors(shell(f"dxrun experiment.toml {flags}", 2)))
    assert not (shell.folder / "results").exists()


def test_a_recurrent_network_runs(shell):
    class Reader(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cells = torch.nn.LSTM(6, 4, batch_first=True)

        def forward(self, rows):
            return self.cells(8 * rows - 3)[0][:, -1]

    torch.manual_seed(0)
    network = Reader().eval()
    torch.onnx.export(network, (torch.zeros(2, 6, 6),), shell.folder / "m.onnx", dynamo=False)
    images, _, _ = own.quadrants(20)
    np.save(shell.folder / "images.npy", images)
    shell("dxrun init --models m.onnx --inputs images.npy --set output=logits")
    result = shell.run("experiment.toml", "constraint.epsilon=0.3")
    assert len(result.inputs) > 10
    answers = network(torch.tensor(result.inputs[..., 0] / 255, dtype=torch.float32)).argmax(1)
    assert (answers.numpy() == result.outputs[:, 0]).all()


def test_a_model_of_bytes_gets_grey_levels(shell):
    images, labels, weights = own.quadrants()
    own.save_images(shell.folder / "images", images, labels)
    path = own.dense(
        shell.folder / "m.onnx", [6, 6, 1], weights, before=[("Cast", ["x"], {"to": 1})]
    )
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, path)
    shell("dxrun init --models m.onnx --inputs images")
    result = shell.run("experiment.toml")
    assert result.attrs["backend"] == "lanes"
    answers = onnxruntime.InferenceSession(path).run(None, {"x": result.inputs})[0].argmax(1)
    assert (answers != labels[np.argsort(labels, kind="stable")][result.findings.seed]).sum() == 60
    assert "60 of 60" in shell("dxrun replay result.h5 --backend onnxruntime").stdout
    refused = shell("dxrun experiment.toml --set domain.models.0.unit=255", status=2)
    assert "takes whole numbers" in refused.stderr


def test_models_of_layers_are_exported_for_it_and_keep_their_gradients_and_neurons(toy):
    settings = ["vary={}", "repetitions=1"]
    ours = toy.shell.run("toy.toml", *settings)
    count = ours.findings.confirmed.sum()
    assert f"{count} of {count}" in toy.shell("dxrun replay result.h5 --backend onnxruntime").stdout
    theirs = toy.shell.run("toy.toml", *settings, flags="--backend onnxruntime")
    assert count > 10
    assert np.array_equal(theirs.inputs, ours.inputs)
    pd.testing.assert_frame_equal(theirs.coverage, ours.coverage)


def test_a_random_model_is_refused(shell):
    noise = [("RandomUniformLike", ["x"]), ("Add", ["x", "t0"])]
    own.save(shell.folder / "m.onnx", [3], noise)
    assert "gives random results" in shell("dxrun inspect m.onnx", status=2).stderr


@pytest.fixture
def categories(shell):
    """A model that treats both sexes alike, and one colour differently."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "pay": rng.normal(size=80).round(2),
            "colour": pd.Categorical(rng.choice([*"bcd"], 80), categories=[*"abcde"]),
            "sex": rng.choice(["f", "m"], 80),
        }
    )
    table = pd.get_dummies(table).assign(flag=rng.integers(0, 2, 80))
    table.to_csv(shell.folder / "rows.csv", index=False)
    weights = np.array([0.01, 0, 0, 9, 0, 0, 8, 8, 0])
    own.linear(shell.folder / "m.onnx", np.stack([0 * weights, weights], 1), [0, -12])
    shell("dxrun init --models m.onnx --inputs rows.csv --set output=logits")
    return table


@pytest.mark.parametrize("generator", ["auto", "random", "square", "tensorfuzz", "fairness", "pgd"])
def test_searches_keep_to_one_hot_groups(shell, categories, generator):
    rules = tomllib.loads((shell.folder / "experiment.toml").read_text())["domain"]["input"][
        "rules"
    ]
    groups = [rule["match"] for rule in rules if rule.get("one_hot")]
    assert groups == [list(categories)[1:6], ["sex_f", "sex_m"]]
    extra = {"pgd": ", epsilon=1, step=0.5", "tensorfuzz": ", sigma=1"}.get(generator, "")
    settings = [f"generator={{name='{generator}'{extra}}}", "constraint={name='linf', epsilon=1}"]
    result = shell.run("experiment.toml", *settings)
    found = pd.DataFrame(result.inputs, columns=categories.columns)
    assert len(found) > 10
    for group in groups:
        assert (found[group].sum(axis=1) == 1).all()
    assert (found.colour_c != categories.colour_c.to_numpy()[result.findings.seed]).all()
    shell("dxrun replay result.h5")


def test_fairness_tries_each_category_and_no_impossible_row(shell, categories):
    fair = shell.run("experiment.toml", "oracle={name='fairness', protected=['sex_f', 'sex_m']}")
    assert fair.findings.empty
    unfair = shell.run("experiment.toml", "oracle={name='fairness', protected=['colour_a']}")
    assert unfair.tables["differences"].already_differ[0] == 80


def test_rows_and_rules_that_break_a_group_are_refused(shell, categories):
    rules = "[{match='sex_*', one_hot=true}, {match='sex_f', change='frozen'}]"
    rule = f'--set "domain.input.rules={rules}"'
    assert "all free or all frozen" in shell(f"dxrun experiment.toml {rule}", status=2).stderr
    categories.loc[4, ["sex_f", "sex_m"]] = True
    categories.to_csv(shell.folder / "rows.csv", index=False)
    (line,) = errors(shell("dxrun experiment.toml", status=2))
    assert "2 of the one-hot columns" in line
    assert ":6" in line or "line 6" in line


def test_boosting_against_logistic_regression_on_adult_gives_possible_rows(mnist):
    shell = mnist.shell
    folders = [Path(folder) / "adult" for folder in shell.env["DXRUN_DATA"].split(os.pathsep)]
    raw = pd.read_csv(next(filter(Path.exists, folders)) / "train.csv.gz", nrows=3000)
    labels = raw.pop("classification")
    table = pd.get_dummies(raw, dtype=int)
    table.assign(label=labels)[2000:].to_csv(shell.folder / "adult.csv", index=False)
    models = [ensemble.GradientBoostingClassifier(), scaled(linear_model.LogisticRegression())]
    for name, model in zip("ab", models, strict=True):
        fitted(shell.folder / f"{name}.onnx", model, table[:2000], labels[:2000])
    shell("dxrun init --models a.onnx b.onnx --inputs adult.csv")
    result = shell.run("experiment.toml")
    found = pd.DataFrame(result.inputs, columns=table.columns)
    assert (result.findings.step > 0).sum() > 100
    for column in raw.select_dtypes(exclude="number"):
        assert (found.filter(regex=f"^{column}_").sum(axis=1) == 1).all()
    assert (found == found.round()).all(axis=None)
    assert (models[0].predict(result.inputs) != models[1].predict(result.inputs)).all()


def test_a_binary_svc_has_its_own_classes_and_no_successor_others(shell):
    table, labels = measurements(shell.folder)
    labels = np.where(labels == "top", "yes", "no")
    table.assign(label=labels).to_csv(shell.folder / "rows.csv", index=False)
    model = fitted(shell.folder / "m.onnx", svm.SVC(), table, labels)
    shell("dxrun init --models m.onnx --inputs rows.csv")
    result = shell.run("experiment.toml", "seeds.count=20")
    assert len(result.inputs) > 10
    assert (model.classes_[result.outputs[:, 0].astype(int)] == model.predict(result.inputs)).all()
    fitted(shell.folder / "new.onnx", svm.SVC(), table, np.char.upper(labels))
    assert "other classes" in shell("dxrun replay result.h5 --against new.onnx", status=2).stderr


def test_a_column_that_a_pipeline_encodes_as_a_category_takes_only_its_codes(shell):
    table, labels = measurements(shell.folder)
    table["kind"] = np.resize([2, 5, 9], len(table))
    table.assign(label=labels).to_csv(shell.folder / "rows.csv", index=False)
    steps = [(preprocessing.OneHotEncoder(), ["kind"]), ("passthrough", list(table)[:3])]
    encoded = compose.make_column_transformer(*steps)
    model = pipeline.make_pipeline(encoded, linear_model.LogisticRegression())
    fitted(shell.folder / "m.onnx", model, table, labels, by_column=True)
    shell("dxrun init --models m.onnx --inputs rows.csv")
    result = shell.run("experiment.toml", "seeds.count=20")
    assert len(result.inputs) > 10
    assert set(result.inputs[:, 3]) <= {2, 5, 9}
    refused = shell("dxrun experiment.toml --set domain.input.rules.3.codes=false", status=2)
    assert "give it the rule codes = true" in refused.stderr
