import re
import shutil
import subprocess
import tomllib

import dxreport
import numpy as np
import own
import pandas as pd
import pytest
from dxreport.gallery import draw_angles, examples
from harness import ROOT, errors


@pytest.fixture
def pair(shell):
    own.photos(shell.folder / "photos")
    for seed, name in enumerate("ab"):
        own.convnet(shell.folder / f"{name}.onnx", seed)
    shell("dxrun init --models a.onnx b.onnx --inputs photos")
    return shell


@pytest.fixture
def table(shell):
    own.loans(shell.folder, bias=0)
    own.linear(
        shell.folder / "other.onnx", [[0, 0.001], [0, 0.1], [0, -0.1], [0, 0], [0, 0]], [0, -3]
    )
    shell("dxrun init --models loans.onnx other.onnx --inputs loans.csv")
    return shell


def found_in(result):
    loaded = dxreport.load(result.path)
    rows = loaded.findings.query("step > 0").index
    assert len(rows) >= 5
    return loaded.seeds(rows).astype(np.float64), loaded.inputs(rows).astype(np.float64)


def test_the_tutorials_commands_work_on_small_models(shell):
    own.photos(shell.folder / "photos")
    own.convnet(shell.folder / "resnet18.onnx", 0)
    own.loans(shell.folder, bias=0.1)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    script = "".join(blocks)
    subprocess.run(["bash", "-ec", script], cwd=shell.folder, env=shell.env, check=True)
    assert len(list((shell.folder / "findings").glob("*.png"))) >= 3
    assert len(pd.read_csv(shell.folder / "unfair/findings.csv")) > 100


def test_init_writes_an_experiment_whose_findings_another_runtime_confirms(pair):
    text = (pair.folder / "experiment.toml").read_text()
    written = tomllib.loads(text)
    assert [written["domain"]["input"][key] for key in ["height", "channels", "unit"]] == [
        16,
        3,
        255,
    ]
    assert written["generator"]["name"] == "auto"
    for key in ["unit", "resize", "filter", "mean", "output", "layout", "epsilon"]:
        assert re.search(rf"^{key} = .*  # ", text, re.M)
    seeds, inputs = found_in(pair.run("experiment.toml"))
    assert np.abs(inputs - seeds).max() <= 8
    a, b = (own.run_elsewhere(pair.folder / f"{name}.onnx", inputs).argmax(1) for name in "ab")
    assert (a != b).all()


def test_init_keeps_what_is_there_and_names_all_that_is_wrong(pair):
    before = (pair.folder / "experiment.toml").read_text()
    pair.write("broken.onnx", "not a model")
    refused = errors(pair("dxrun init --models broken.onnx --inputs nowhere", status=2))
    for culprit in ["experiment.toml exists", "broken.onnx", "nowhere"]:
        assert sum(culprit in line for line in refused) == 1
    assert (pair.folder / "experiment.toml").read_text() == before
    pair("dxrun init --models a.onnx --inputs photos --out deep/er/one.toml")
    assert pair.run("deep/er/one.toml").trials.found[0] > 0


def test_an_l2_ball_holds_after_rounding(pair):
    for generator in ["{name='auto'}", "{name='deepxplore', objective='margin', step=0.01}"]:
        settings = [
            "constraint={name='l2', epsilon=0.6}",
            f"generator={generator}",
            "repetitions=3",
        ]
        seeds, inputs = found_in(pair.run("experiment.toml", *settings))
        assert np.sqrt(((inputs - seeds) ** 2).sum((1, 2, 3))).max() <= 0.6 * 255


def test_a_margin_keeps_near_ties_out(pair):
    _, inputs = found_in(
        pair.run(
            "experiment.toml",
            "oracle.margin=0.015",
            "constraint.epsilon=0.3",
            "generator.passes=2000",
        )
    )
    a, b = (own.run_elsewhere(pair.folder / f"{name}.onnx", inputs) for name in "ab")
    behind = np.maximum(a.max(1, keepdims=True) - a, b.max(1, keepdims=True) - b)
    assert behind.min() >= 0.015


def test_overflow_is_a_finding_that_names_its_layer_and_replays(shell):
    own.photos(shell.folder / "photos")
    own.convnet(shell.folder / "a.onnx", 0, gain=4e4)
    shutil.copy(shell.folder / "a.onnx", shell.folder / "half.onnx")
    shell("dxrun init --models a.onnx half.onnx --inputs photos")
    result = shell.run("experiment.toml", "domain.models.1.precision=fp16")
    assert result.findings.non_finite.all()
    assert result.trials.non_finite[0] == 12
    assert np.isinf(result.outputs[:, 1]).all()
    assert result.tables["non_finite"][["model", "layer"]].values.tolist() == [["half", "conv0"]]
    assert "12" in shell("dxrun replay result.h5").stdout


@pytest.mark.parametrize(
    "generator", ["auto", "deepxplore", "pgd", "random", "tensorfuzz", "dlfuzz"]
)
def test_features_keep_to_their_rules(table, generator):
    rules = ["domain.input.rules.0.change=frozen", "domain.input.rules.2.change=increase"]
    more = {"dlfuzz": ", step=0.3", "pgd": ", epsilon=2", "deepxplore": ", step=0.1, lambda1=3"}
    chosen = f"generator={{name='{generator}'{more.get(generator, '')}}}"
    result = table.run("experiment.toml", *rules, chosen, "guide.name=nc")
    seeds, inputs = found_in(result)
    rows = pd.read_csv(table.folder / "loans.csv").drop(columns="label").astype(np.float32)
    assert (inputs[:, 0] == seeds[:, 0]).all()
    assert (inputs[:, 2] >= seeds[:, 2]).all()
    assert (inputs[:, 3:] == inputs[:, 3:].round()).all()
    assert ((inputs >= rows.min().values) & (inputs <= rows.max().values)).all()
    assert "age" not in set(result.tables["changed_features"].feature)
    table("dxrun replay result.h5")


def test_a_tables_findings_export_exactly_and_names_stay_text(table):
    text = (table.folder / "loans.csv").read_text()
    table.write("loans.csv", text.replace("income", "=income", 1))
    table("dxrun init --models loans.onnx other.onnx --inputs loans.csv --force")
    result = table.run("experiment.toml")
    table("dxrun export result.h5 out")
    rows = pd.read_csv(table.folder / "out/findings.csv", index_col=0)
    assert np.array_equal(rows.to_numpy(np.float32), result.inputs)
    assert "'=income" in set(rows.columns) & set(
        pd.read_csv(table.folder / "out/changes.csv").feature
    )
    assert all(example.changes for example in examples(dxreport.load(result.path)))
    table("dxreport result.h5")


def test_exported_names_stay_inside_the_folder(pair):
    (pair.folder / "photos/p0.png").rename(pair.folder / "photos/=a ..\\..\\b.png")
    pair.run("experiment.toml", "constraint.epsilon=0.5")
    pair("dxrun export result.h5 out")
    manifest = pd.read_csv(pair.folder / "out/manifest.csv")
    assert manifest.file.str.fullmatch(r"[\w-]+\.png").all()
    assert "'=a ..\\..\\b.png" in set(manifest.seed_name)


def test_the_wrong_oracle_goes_by_the_label_and_needs_one(table, tmp_path):
    result = table.run("experiment.toml", "oracle={name='wrong'}", "models=[0]")
    labels = pd.read_csv(table.folder / "loans.csv").label[result.findings.seed]
    assert result.trials.already_differ[0] == 0
    assert len(labels) > 100
    assert (own.run_elsewhere(table.folder / "loans.onnx", result.inputs).argmax(1) != labels).all()
    table("dxrun replay result.h5")
    unlabelled = '--set \'domain.splits.test={table="loans.csv", ignore=["label"]}\''
    refused = table(f"dxrun experiment.toml --set oracle.name=wrong {unlabelled}", status=2)
    assert "needs labels" in refused.stderr


@pytest.mark.parametrize("opposite", ["false", "true"])
def test_regression_models_differ_by_a_gap(shell, opposite):
    own.loans(shell.folder, bias=0).to_csv(shell.folder / "rows.csv", index=False)
    own.linear(shell.folder / "a.onnx", [0, 0.01, 0, 0, 0], [-0.5])
    own.linear(shell.folder / "b.onnx", [0, 0.01, 0.008, 0, 0], [-0.6])
    shell("dxrun init --models a.onnx b.onnx --inputs rows.csv --set output=value")
    result = shell.run(
        "experiment.toml", f"oracle.opposite_signs={opposite}", "oracle.threshold=0.2"
    )
    _, inputs = found_in(result)
    a, b = (own.run_elsewhere(shell.folder / f"{name}.onnx", inputs) for name in "ab")
    assert np.abs(a - b).min() > 0.2
    assert (a * b <= 0).all() == (opposite == "true")
    shell("dxrun replay result.h5")


def test_a_positive_steering_angle_is_drawn_to_the_left():
    drawn = draw_angles(np.zeros((100, 100, 3), np.uint8), [0.5]).any(-1)
    rows, columns = np.nonzero(drawn)
    assert np.polyfit(300 - rows, 150 - columns, 1)[0] == pytest.approx(np.tan(0.5), abs=0.02)


def test_the_run_starts_with_accuracy_agreement_and_warnings(table):
    log = table("dxrun experiment.toml").stderr
    rows = pd.read_csv(table.folder / "loans.csv")
    other = own.run_elsewhere(table.folder / "other.onnx", rows.to_numpy()[:, :5]).argmax(1)
    right = 100 * (other == rows.label).mean()
    assert f"loans is 100.0% right; other is {right:.1f}% right" in log
    assert f"already disagree on {100 - right:.1f}%" in log
    assert "warning" not in log
    own.linear(table.folder / "flat.onnx", np.zeros((5, 2)), [0, 1])
    table("dxrun init --models flat.onnx flat.onnx --inputs loans.csv --force")
    log = table("dxrun experiment.toml").stderr
    for warning in ["no better than chance", "zero gradients", "identical outputs"]:
        assert warning in log


def test_studies_refuse_data_that_they_cannot_work_on(table):
    refused = table("dxrun experiment.toml --set study.name=diversity --set guide.name=nc", 2)
    assert "is for images" in refused.stderr
    unlabelled = '--set \'domain.splits.test={table="loans.csv", ignore=["label"]}\''
    refused = table(f"dxrun experiment.toml --set study.name=overlap {unlabelled}", status=2)
    assert "needs labels" in refused.stderr


def test_init_does_not_take_a_feature_in_words_for_the_labels(table):
    rows = pd.read_csv(table.folder / "loans.csv").rename(columns={"label": "approved"})
    name = rows.columns[1]
    rows.assign(**{name: np.resize(["M", "F"], len(rows))}).to_csv(
        table.folder / "words.csv", index=False
    )
    refused = table("dxrun init --models loans.onnx --inputs words.csv --out w.toml", status=2)
    assert f"the column {name} holds text" in refused.stderr
