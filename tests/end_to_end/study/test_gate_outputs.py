"""`dxrun gate` on tables: each kind of output, rare classes, groups, and missing evidence."""

import re

import numpy as np
import onnx
import own
import pandas as pd
import pytest
from harness import Result
from scipy.stats import mstats

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(600, 4)).round(3)
WEIGHTS = RNG.normal(size=(4, 6))
SOFTMAX = {"after": [("Softmax",)]}


def save_rows(shell, rows, **columns):
    table = pd.DataFrame(rows).add_prefix("f").assign(**columns)
    table.to_csv(shell.folder / "rows.csv", index=False)


def save(shell, name, weights, bias=0, **ending):
    own.dense(shell.folder / f"{name}.onnx", [len(weights)], weights, np.array(bias), **ending)


def save_binary(shell, name, weights, bias=0):
    save(shell, name, np.outer(weights, [0, 1]), [0, bias], **SOFTMAX)


def gate(shell, status, flags="--no-search", ranks=1):
    command = f"mpirun -n {ranks} dxrun gate a.onnx b.onnx rows.csv --out gate.h5 --force {flags}"
    shell(command, status)
    result = Result(shell.folder / "gate.h5")
    checks = result.tables["gate_checks"].query("condition == 'clean'").set_index("check")
    return "\n".join(result.tables["answer"].sentence), checks, result


def failing(checks):
    return set(checks.index[checks.verdict == "fail"])


@pytest.mark.parametrize("output", ["values", "tags", "embedding"])
def test_a_rounded_copy_passes_and_a_shifted_one_fails_on_any_ranks(shell, output):
    save_rows(shell, ROWS)
    save(shell, "a", 3 * WEIGHTS)
    save(shell, "b", (3 * WEIGHTS).round(2))
    flags = f"--set output={output} --set generator.passes=20"
    assert "PASS" in gate(shell, 0, flags)[0]
    assert gate(shell, 0, flags, ranks=3)[2].digest == gate(shell, 0, flags)[2].digest
    save(shell, "b", 3 * WEIGHTS, -40)
    _, checks, result = gate(shell, 3, flags)
    assert failing(checks) >= {"confident"}
    assert f"{len(result.findings)} of" in shell("dxrun replay gate.h5").stdout
    shell("dxreport gate.h5")


def test_values_are_judged_in_their_own_deviations(shell):
    scales = np.array([1e5, 1, 1, 1, 1e-3, 1])
    save_rows(shell, ROWS[:400])
    save(shell, "a", WEIGHTS * scales, 5 * scales)
    save(shell, "b", WEIGHTS * scales, 5 * scales + [100, 0, 0, 0, 3e-4, 0])
    answer, checks, _ = gate(shell, 3, "--set output=values")
    deviation = mstats.winsorize((ROWS[:400] @ WEIGHTS)[:, 4], 0.01).std()
    assert checks.value["values"] == pytest.approx(100 * 0.3 / deviation, rel=0.01)
    assert "most of all value 4" in answer


def test_one_huge_value_excuses_no_error_in_the_others(shell):
    save_rows(shell, np.vstack([ROWS[:399], [[1e5, 0, 0, 0]]]))
    save(shell, "a", WEIGHTS[:, :1])
    save(shell, "b", WEIGHTS[:, :1], 1)
    assert failing(gate(shell, 3, "--set output=values")[1]) == {"values"}


def test_the_verdict_names_the_outputs_that_it_does_not_cover(shell):
    save_rows(shell, ROWS)
    for name, bias in [("a", 0), ("b", 0.001)]:
        save_binary(shell, name, WEIGHTS[:, 0], bias)
        model = onnx.load(shell.folder / f"{name}.onnx")
        model.graph.output.add().CopyFrom(model.graph.output[0])
        model.graph.output[1].name = "t1"
        onnx.save(model, shell.folder / f"{name}.onnx")
    answer, _, _ = gate(shell, 0, "--no-search --set output_name=t2")
    assert re.search("PASS.*Outputs that were not compared: t1", answer)


def test_a_small_error_fails_where_it_doubles_that_against_the_labels(shell):
    truth = ROWS @ WEIGHTS[:, 0] + np.resize([0.01, -0.01], len(ROWS))
    save_rows(shell, ROWS, target=truth)
    save(shell, "a", WEIGHTS[:, :1])
    save(shell, "b", WEIGHTS[:, :1], 0.02)
    _, checks, _ = gate(shell, 3)
    assert failing(checks) == {"error_increase"}
    assert checks.value["error_increase"] == pytest.approx(100, rel=0.01)


def test_embeddings_are_judged_by_direction_length_and_neighbours(shell):
    save_rows(shell, ROWS[:400])
    save(shell, "a", WEIGHTS)
    save(shell, "b", 1.1 * WEIGHTS)
    _, checks, _ = gate(shell, 3, "--set output=embedding")
    assert failing(checks) == {"length"}
    assert checks.value["length"] == pytest.approx(10, rel=1e-3)
    # All of these point nearly one way, so their plain cosines are over 0.99.
    save(shell, "a", WEIGHTS, 100)
    save(shell, "b", WEIGHTS * [[1], [1], [1], [0]], 100)
    _, checks, _ = gate(shell, 3, "--set output=embedding")
    assert failing(checks) >= {"direction", "neighbours"}
    ours, theirs = ROWS[:400] @ WEIGHTS, (ROWS[:400] * [1, 1, 1, 0]) @ WEIGHTS
    ours, theirs = (one - ours.mean(0) for one in [ours, theirs])
    cosines = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert checks.value["direction"] == pytest.approx(100 * (1 - cosines.mean()), rel=1e-3)


def test_a_rare_tag_that_is_lost_is_named(shell):
    save_rows(shell, RNG.normal(size=(4000, 4)).round(3))
    save(shell, "a", 20 * np.eye(4), [0, 0, 0, -50], after=[("Sigmoid",)])
    save(shell, "b", 20 * np.eye(4), [0, 0, 0, -200], after=[("Sigmoid",)])
    answer, checks, _ = gate(shell, 3, "--set output=tags")
    assert failing(checks) == {"one_class"}
    assert "that the reference tags as 3" in answer


@pytest.mark.parametrize(
    ("flagged", "bias", "status", "said"),
    [
        (30, -99, 3, "FAIL.*100.0%.*that the reference calls 1"),
        (1, -99, 3, "UNDECIDED.*Give more such inputs than these 1"),
        (3, -10.1, 0, r"PASS[^\n]*Too rare to check[^\n]*class 1 \(3\)"),
    ],
)
def test_a_rare_class_is_checked_on_all_rows_or_said_to_be_too_rare(
    shell, flagged, bias, status, said
):
    rows = RNG.uniform(-1, 1, (8000, 2)).round(4)
    rows[-flagged:, 0] += 15
    save_rows(shell, rows)
    save_binary(shell, "a", [1, 0], -10)
    save_binary(shell, "b", [1, 0], bias)
    assert re.search(said, gate(shell, status)[0], re.S)


def test_a_model_that_flags_three_times_as_many_fails(shell):
    save_rows(shell, RNG.normal(size=(8000, 1)).round(5))
    save_binary(shell, "a", [2], -5.2)
    save_binary(shell, "b", [2], -4.4)
    answer, checks, _ = gate(shell, 3)
    assert "one_class" in failing(checks)
    assert "that the candidate calls 1" in answer


def test_a_group_that_is_treated_otherwise_is_named(shell):
    rows = RNG.normal(size=(6000, 1)).round(4)
    save_rows(shell, rows, isles=(np.arange(6000) < 60).astype(int))
    save_binary(shell, "a", [3, 0])
    save_binary(shell, "b", [3, -30])
    answer, checks, result = gate(shell, 3)
    assert failing(checks) == {"one_group", "one_class_in_group"}
    assert "of the rows where isles = 1" in answer
    assert result.tables["gate_slices"].inputs[0] == 60


def test_ties_that_cancel_only_between_groups_count_in_each(shell):
    save_rows(shell, RNG.normal(size=(3000, 1)).round(4), sex=np.resize([-1, 1], 3000))
    save_binary(shell, "a", [2, 0.4])
    save_binary(shell, "b", [2, -0.4])
    limits = '--no-search --set \'study.limits={probabilities="none", logits="none"}\''
    _, checks, _ = gate(shell, 3, limits)
    assert checks.verdict["disagreement"] == "pass"
    assert checks.verdict["one_group"] == "fail"


def test_repeated_rows_count_once(shell):
    save_rows(shell, np.tile([[3.5, 1.5], [-3.5, -1.5]], (500, 1)))
    save_binary(shell, "a", [3, 0])
    save_binary(shell, "b", [0, 7])
    answer, _, _ = gate(shell, 3)
    assert re.search("UNDECIDED.*2 distinct inputs, among 1000.*too few distinct", answer, re.S)


def test_identical_files_pass_on_one_row_and_say_why(shell):
    save_rows(shell, [[0.5, 1.5]])
    save_binary(shell, "a", [3, 0])
    save_binary(shell, "b", [3, 0])
    assert "because the files and their preprocessing are identical" in gate(shell, 0, "")[0]
    assert "identical" not in gate(shell, 3, "--set domain.models.1.mean=9")[0]


def test_a_search_that_cannot_move_is_no_passed_check(shell):
    save_rows(shell, ROWS)
    save_binary(shell, "a", WEIGHTS[:, 0])
    save_binary(shell, "b", WEIGHTS[:, 0], 0.001)
    frozen = """--set 'domain.input.rules=[{match="*", change="frozen"}]'"""
    assert re.search("UNDECIDED.*could not change", gate(shell, 3, frozen)[0], re.S)
    assert re.search("PASS.*Turned off: search", gate(shell, 0, frozen + " --no-search")[0])


def test_probabilities_that_do_not_sum_to_one_are_not_normalised(shell):
    save_rows(shell, ROWS)
    save(shell, "a", WEIGHTS, **SOFTMAX)
    save(shell, "b", WEIGHTS, after=[("Softmax",), ("Mul", "hundred")], hundred=100)
    assert "probabilities" in failing(gate(shell, 3, "--set output=probabilities")[1])


def test_a_copy_that_scales_its_pixels_again_is_not_mended(shell):
    images, labels, masks = own.quadrants(400)
    np.save(shell.folder / "images.npy", images)
    np.save(shell.folder / "labels.npy", labels)
    own.dense(shell.folder / "a.onnx", [1, 6, 6], 30 * masks, np.array([1, 0, 0, 0]))
    again = {"before": [("Div", ["x", "unit"])], "unit": 255}
    own.dense(shell.folder / "b.onnx", [1, 6, 6], 30 * masks, np.array([1, 0, 0, 0]), **again)
    done = shell("dxrun gate a.onnx b.onnx images.npy --labels labels.npy --set unit=255", 3)
    assert "its accuracy is lower by 75.0%" in done.stdout


def test_a_scale_of_pixels_that_nothing_shows_is_asked_for(shell):
    images, _, masks = own.quadrants(400)
    np.save(shell.folder / "images.npy", images)
    own.dense(shell.folder / "a.onnx", [1, 6, 6], 30 * masks, np.array([1, 0, 0, 0]))
    command = "dxrun gate a.onnx a.onnx images.npy --set output=logits --force"
    draft = "dxrun init --gate --models a.onnx a.onnx --inputs images.npy --set output=logits"
    for asking in [command, draft]:
        assert "how the reference's pixels are scaled" in shell(asking, status=2).stderr
    assert not (shell.folder / "experiment.toml").exists()
    for answer in ["--set unit=255", "--mean 0.5 --std 0.5"]:
        assert "PASS" in shell(f"{command} {answer}").stdout
    done = shell(f"{command} --set unit=255 --no-search")
    assert "regressions" not in done.stdout
    assert "searching" not in done.stderr


def test_the_command_is_in_the_help_and_loses_no_result(shell):
    assert re.search(r"^ +gate ", shell("dxrun --help").stdout, re.M)
    save_rows(shell, ROWS)
    save_binary(shell, "a", WEIGHTS[:, 0])
    refused = shell("mpirun -n 2 dxrun gate a.onnx b.onnx rows.csv", status=2)
    assert refused.stderr.count("b.onnx") == 1
    save_binary(shell, "b", WEIGHTS[:, 0], 5)
    command = "dxrun gate a.onnx b.onnx rows.csv --out gate.h5"
    shell(command, status=3)
    assert "This run is finished" in shell(command, status=3).stderr
    save_binary(shell, "b", WEIGHTS[:, 0])
    assert "holds another run" in shell(command, status=2).stderr
