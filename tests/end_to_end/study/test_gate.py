"""The release gate, and the regression suite that its findings make."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import own
import pytest
from harness import ROOT, Result, errors
from scipy import stats

COUNT = 600
GATE = """\
study.name = "gate"
[domain]
input = {{height = 6, width = 6}}
splits.test = {{images = "images.npy", labels = "labels.npy"}}
models = [
  {{name = "original", file = "model.onnx", output = "logits"}},
  {{name = "{name}", file = "copy.onnx"}},
]
"""


@pytest.fixture
def weights(shell):
    """Of a model that names the brightest corner, and is sure of it within 8 grey levels."""
    images, labels, masks = own.quadrants(COUNT)
    images = images + (70 * masks.T[labels]).reshape(images.shape).astype(np.uint8)
    np.save(shell.folder / "images.npy", images)
    np.save(shell.folder / "labels.npy", labels)
    own.dense(shell.folder / "model.onnx", [1, 6, 6], 3 * masks)
    shell.write("gate.toml", GATE.format(name="copy"))
    return 3 * masks


def gate(shell, weights, bias=0, status=0, flags="", ranks=1, **ending):
    own.dense(shell.folder / "copy.onnx", [1, 6, 6], weights, bias, **ending)
    done = shell(f"mpirun -n {ranks} dxrun gate.toml --out gate.h5 --force {flags}", status)
    return done.stdout, Result(shell.folder / "gate.h5")


def verdicts(result, condition="clean"):
    checks = result.tables["gate_checks"]
    return checks[checks.condition == condition].set_index("check").verdict.to_dict()


def test_a_rounded_copy_passes_with_the_same_digest_on_any_ranks(shell, weights):
    rounded = weights + np.random.default_rng(0).normal(0, 0.02, weights.shape)
    printed, result = gate(shell, rounded)
    assert "PASS: copy behaves like original" in printed
    assert result.attrs["backend"] == "onnxruntime"
    assert re.fullmatch(r"onnxruntime 1\.\d+\.\d+ on .+", result.attrs["backend_identity"])
    kinds = {name.split()[0] for name in result.tables["gate"].condition}
    assert kinds == {"clean", "gaussian_blur", "noise", "rotate", "brightness", "jpeg", "search"}
    assert gate(shell, rounded, ranks=3)[1].digest == result.digest
    shell.write("again.toml", result.experiment)
    assert shell.run("again.toml").digest == result.digest


def test_a_lost_class_fails_with_the_right_shares_and_intervals(shell, weights):
    printed, result = gate(shell, weights, np.array([0, 0, -100, 0]), status=3, ranks=2)
    assert re.search("FAIL: copy does not behave like original", printed)
    assert "that the reference calls 2" in printed
    assert list(result.tables["gate"].condition) == ["clean"]  # nothing more was spent
    assert set(result.tables["gate_inputs"].label) == {"2"}
    clean = result.tables["gate"].iloc[0]
    assert (clean.reference_accuracy, clean.accuracy, clean.regressions) == (100, 75, 25)
    assert (clean.disagreement, clean.confident, clean.near_ties) == (25, 25, 0)
    check = result.tables["gate_checks"].query("check == 'disagreement'").iloc[0]
    interval = stats.binomtest(COUNT // 4, COUNT).proportion_ci(method="exact")
    assert (check.value_low, check.value_high) == pytest.approx(100 * np.array(interval))
    shell("dxrun gate.toml --out gate.h5", status=3)  # as it is found finished
    shell("dxreport gate.h5 -o report.html")
    page = (shell.folder / "report.html").read_text()
    assert page.index("FAIL: copy") < page.index("Real inputs on which") < page.index("<table")


def test_near_ties_are_excused_only_if_they_fall_both_ways(shell, weights):
    # Class 1 is a twin of class 0 in both, and each model breaks the tie its own way.
    twins = weights.copy()
    twins[:, :2] = weights[:, :2].sum(1, keepdims=True)
    twins[:, 2:] *= 2
    lean = np.outer(weights[:, 0] - weights[:, 1], [0.02, 0, 0, 0])
    own.dense(shell.folder / "model.onnx", [1, 6, 6], twins + lean)
    shell.write("gate.toml", GATE.format(name="copy").replace(', labels = "labels.npy"', ""))
    flags = "--set study.corruptions=[] --set study.limits.probabilities=none"
    _, result = gate(shell, twins - lean, flags=flags)
    clean = result.tables["gate"].iloc[0]
    assert clean.disagreement == clean.near_ties == 50
    _, result = gate(shell, twins, np.array([0, 0.2, 0, 0]), status=3, flags=flags)
    assert result.tables["gate"].near_ties[0] == 25
    assert verdicts(result)["disagreement"] == verdicts(result)["one_class"] == "fail"


def test_flat_scores_do_not_excuse_a_candidate_that_guesses(shell, weights):
    own.dense(shell.folder / "model.onnx", [1, 6, 6], 1e-3 * weights)
    _, result = gate(shell, 1e-3 * np.roll(weights, 1, 1), status=3)
    assert verdicts(result)["confident"] == verdicts(result)["probabilities"] == "pass"
    for check in ["accuracy_loss", "disagreement", "logits"]:
        assert verdicts(result)[check] == "fail"


def test_the_same_classes_with_other_numbers_fail(shell, weights):
    _, result = gate(shell, 1.5 * weights, status=3)
    assert [name for name, verdict in verdicts(result).items() if verdict == "fail"] == ["logits"]
    printed, _ = gate(shell, weights, status=3, after=[("Softmax",)])
    assert "it gives probabilities where the reference gives logits" in printed


def test_only_the_search_finds_a_fault_that_the_seeds_do_not_show(shell, weights):
    stripes = np.where(np.arange(36) % 2 == 0, 1, -1) * (np.arange(36) % 6 < 2)
    hidden = weights + np.outer(stripes - stripes.mean(), [0, 0, 0, 45])
    flags = "--set study.corruptions=[] --set generator.passes=200 --set study.limits.logits=none"
    _, result = gate(shell, hidden, status=3, flags=flags)
    assert set(verdicts(result).values()) == {"pass"}
    assert verdicts(result, "search") == {"search": "fail"}
    assert result.trials.seeds.sum() < COUNT / 2  # it stopped once that was shown
    answers = [
        own.run_elsewhere(shell.folder / name, result.inputs).argmax(1)
        for name in ["model.onnx", "copy.onnx"]
    ]
    assert (answers[0] != answers[1]).all()
    gate(shell, hidden, flags=flags + " --set study.limits.search=none")


def test_a_candidate_that_gives_nan_fails(shell, weights):
    _, result = gate(shell, -weights, status=3, after=[("Sqrt",)])
    assert result.tables["gate"].confident[0] == 100
    assert verdicts(result)["finite"] == "fail"


def test_too_few_inputs_or_a_senseless_reference_leave_it_undecided(shell, weights):
    printed, result = gate(shell, 1.01 * weights, status=3, flags="--set seeds.count=60")
    assert set(verdicts(result).values()) == {"pass"}  # they took all inputs
    wanted = re.search(r"Raise seeds.count: about (\d+) inputs", printed)[1]
    gate(shell, 1.01 * weights, flags=f"--set seeds.count={wanted}")
    own.dense(shell.folder / "model.onnx", [1, 6, 6], weights, np.array([99, 0, 0, 0]))
    printed, _ = gate(shell, weights, np.array([99.5, 0, 0, 0]), status=3)
    assert re.search("UNDECIDED.*gives one class for all inputs", printed)


def test_a_corruption_that_blinds_the_reference_is_no_passed_check(shell, weights):
    black = "{name='brightness', from=-255, to=-255}"
    flags = f'--set study.limits.search=none --set "study.corruptions=[{black}'
    printed, _ = gate(shell, 1.01 * weights, status=3, flags=flags + ']"')
    assert re.search("UNDECIDED.*show nothing: brightness -255|no longer tells", printed)
    printed, result = gate(shell, 1.01 * weights, flags=flags + ", {name='noise', from=4, to=4}]\"")
    assert re.search("PASS.*blind the reference.*show nothing: brightness -255", printed)
    assert verdicts(result, "brightness -255") == {"reference": "skipped"}
    suite = ElementTree.fromstring(shell("dxrun show gate.h5 --format junit").stdout)[0]
    assert (suite.get("failures"), len(suite.findall("*/skipped"))) == ("0", 1)


def test_the_verdict_says_where_it_is_not_about_the_file_as_it_ships(shell, weights):
    flags = "--set study.corruptions=[] --backend lanes --set domain.models.1.unit=1"
    printed, _ = gate(shell, weights / 255, flags=flags)
    assert re.search("PASS.*its own unit.*back end lanes, and not on ONNX Runtime", printed)


def test_each_candidate_gets_its_own_verdict(shell, weights):
    own.dense(shell.folder / "bad.onnx", [1, 6, 6], np.roll(weights, 1, 1))
    third = '{name = "bad", file = "bad.onnx"}, {name = "copy"'
    shell.write("gate.toml", GATE.format(name="copy").replace('{name = "copy"', third))
    printed, _ = gate(shell, weights, status=3)
    assert "FAIL: bad" in printed
    assert "PASS: copy" in printed
    shell("dxrun replay gate.h5")


def test_json_and_junit_keep_a_models_name_as_text(shell, weights):
    name = "<b>&'é]]>"
    shell.write("gate.toml", GATE.format(name=name))
    _, result = gate(shell, weights, np.array([0, 0, -100, 0]), status=3)
    checks = result.tables["gate_checks"]
    document = json.loads(shell("dxrun show gate.h5 --format json").stdout)
    assert document["verdict"] == "fail"
    rows = document["tables"]["gate_checks"]["rows"]
    assert [row["value"] for row in rows] == list(checks.value.replace(np.nan, None))
    assert (rows[0]["candidate"], rows[0]["limit"]) == (name, None)
    suite = ElementTree.fromstring(shell("dxrun show gate.h5 --format junit").stdout)[0]
    assert len(suite.findall("testcase")) == int(suite.get("tests")) == len(checks)
    assert len(suite.findall("*/failure")) == int(suite.get("failures"))
    failing = checks[checks.verdict.isin(["fail", "undecided"])]
    assert [failure.text for failure in suite.findall("*/failure")] == list(failing.reason)
    assert suite[0].get("name").startswith(name)
    refused = shell("dxrun show gate.h5 --table trials --format junit", status=2)
    assert "needs a table of checks" in refused.stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("models=[0]", "a reference and one or more candidates"),
        ("repetitions=2", "runs one arm once"),
        ("budget.passes=1000", "every seed to be searched"),
        ("oracle.name=changed", 'the oracle "disagree"'),
        ("study.limits.confidence=1", "confident"),
        ("study.limits.direction=1", "does not apply, since the models give classes"),
    ],
)
def test_settings_that_would_void_the_verdict_are_refused(shell, weights, setting, message):
    own.dense(shell.folder / "copy.onnx", [1, 6, 6], weights)
    refused = shell(f"dxrun gate.toml --set {setting}", status=2)
    assert any(message in line for line in errors(refused))


def test_a_new_model_is_told_which_findings_it_fixes_from_any_folder(shell, weights):
    lost = np.array([0, -100, -100, 0])
    _, result = gate(shell, weights, lost, status=3)
    labels = np.load(shell.folder / "labels.npy")[result.findings.seed]
    (shell.folder / "copy.onnx").unlink()
    shell.folder = shutil.copytree(shell.folder, shell.folder.with_name("moved")) / "elsewhere"
    shell.folder.mkdir()

    def against(status, *arguments, **ending):
        own.dense(shell.folder / "new.onnx", [1, 6, 6], *arguments, **ending)
        done = shell("dxrun replay ../gate.h5 --against new.onnx --format json", status)
        rows = json.loads(done.stdout)["tables"]["regression"]["rows"]
        return np.array([row["reason"] == "fixed" for row in rows])

    assert against(0, weights, after=[("Softmax",)]).sum() == len(labels) == COUNT // 2
    assert (against(3, weights, np.array([0, 0, -100, 0])) == (labels == 1)).all()
    assert not against(3, 1e-3 * weights, 1e-3 * lost).any()
    own.dense(shell.folder / "new.onnx", [1, 6, 6], weights[:, :3])
    assert "gives 3 scores" in shell("dxrun replay ../gate.h5 --against new.onnx", status=2).stderr
    refused = shell("dxrun replay ../gate.h5 --against new.onnx --replace orignal", status=2)
    assert "did you mean" in refused.stderr
    shutil.rmtree(shell.folder.parent)


def test_the_manuals_job_fails_on_a_broken_copy_and_passes_on_a_good_one(shell, weights):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/gate.md").read_text(), re.S)[1]
    assert script.count("\n") < 10
    shell.write("job.sh", script)
    images, labels = (np.load(shell.folder / f"{name}.npy") for name in ["images", "labels"])
    own.save_images(shell.folder / "images", images, labels)
    for copy, status in [(np.roll(weights, 1, 1), 3), (1.01 * weights, 0)]:
        own.dense(shell.folder / "model_int8.onnx", [1, 6, 6], copy)
        shell("sh -e job.sh", status)
        assert ("<failure" in (shell.folder / "junit.xml").read_text()) == (status == 3)
