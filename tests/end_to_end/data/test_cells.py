"""A model gets a table's cells as they are, and a finding is a possible row."""

import os
from pathlib import Path

import h5py
import numpy as np
import onnx
import own
import pandas as pd
import pytest
import skl2onnx
from onnx import TensorProto, helper, numpy_helper
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import compose, linear_model, pipeline, preprocessing

FREE = "constraint={name='features'}"
FAIR = "oracle={name='fairness', protected=['group']}"


def exported(shell, name="findings.csv", **options):
    shell("dxrun export result.h5 found --force")
    return pd.read_csv(shell.folder / "found" / name, **options).drop(columns="finding")


def save_graph(path, nodes, kind=TensorProto.FLOAT, **constants):
    graph = helper.make_graph(
        nodes,
        "own",
        [helper.make_tensor_value_info("x", kind, ["n", 2])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", 2])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=sets, ir_version=8), path)


def save_imputer(path, fill):
    """Class 1 goes with a positive first column."""
    gaps = {"imputed_value_floats": [fill, 0.0], "replaced_value_float": np.nan}
    nodes = [
        helper.make_node("Imputer", ["x"], ["filled"], domain="ai.onnx.ml", **gaps),
        helper.make_node("MatMul", ["filled", "w"], ["logits"]),
    ]
    save_graph(path, nodes, w=np.float32([[-5, 5], [0, 0]]))


@pytest.fixture
def gaps(shell):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)).round(3), columns=[*"ab"])
    table.loc[::3, "a"] = np.nan
    table.assign(label=(~(table.a <= 0)).astype(int)).to_csv(shell.folder / "t.csv", index=False)
    save_imputer(shell.folder / "high.onnx", 1.0)
    return table


def test_a_gate_sees_how_each_model_treats_a_gap(shell, gaps):
    save_imputer(shell.folder / "low.onnx", -1.0)
    shell("dxrun init --gate --models high.onnx low.onnx --inputs t.csv")
    assert "FAIL" in shell("dxrun experiment.toml", status=3).stdout


@pytest.mark.parametrize("constraint", ["'features'", "'linf', epsilon=1", "'l2', epsilon=1"])
def test_a_gap_stays_a_gap_and_adds_no_distance(shell, gaps, constraint):
    nodes = [
        helper.make_node("IsNaN", ["x"], ["gap"]),
        helper.make_node("Where", ["gap", "zero", "x"], ["filled"]),
        helper.make_node("MatMul", ["filled", "w"], ["logits"]),
    ]
    save_graph(shell.folder / "m.onnx", nodes, zero=np.float32(0), w=np.float32([[0, 0], [-5, 5]]))
    gaps.to_csv(shell.folder / "t.csv", index=False)
    shell("dxrun init --models m.onnx --inputs t.csv")
    result = shell.run("experiment.toml", f"constraint={{name={constraint}}}", "seeds.count=40")
    was_gap = gaps.a.isna().to_numpy()[result.findings.seed]
    assert was_gap.any()
    assert (np.isnan(result.inputs[:, 0]) == was_gap).all()
    assert (exported(shell).a.isna() == was_gap).all()
    assert (result.findings.l2 < 20).all()
    shell("dxrun replay result.h5")
    shell("dxreport result.h5")


def test_a_model_that_passes_a_gap_on_is_refused(shell, gaps):
    nodes = [
        helper.make_node("Greater", ["x", "zero"], ["high"]),
        helper.make_node("Where", ["high", "zero", "x"], ["logits"]),
    ]
    save_graph(shell.folder / "m.onnx", nodes, zero=np.float32(0))
    said = shell("dxrun init --models m.onnx --inputs t.csv", status=2).stderr
    assert 'the column "a" has some' in said
    assert "missing = 0" in said


@pytest.mark.parametrize("kind", [TensorProto.DOUBLE, TensorProto.INT64])
def test_long_numbers_reach_a_model_that_takes_them(shell, kind):
    start = 1_700_000_000 if kind == TensorProto.DOUBLE else 2**62 + 1
    table = pd.DataFrame({"time": start + np.arange(100), "other": np.arange(100) % 2})
    table.to_csv(shell.folder / "t.csv", index=False)
    nodes = [
        helper.make_node("Sub", ["x", "start"], ["since"]),
        helper.make_node("Cast", ["since"], ["small"], to=TensorProto.FLOAT),
        helper.make_node("Gemm", ["small", "w", "b"], ["logits"]),
    ]
    constants = {"w": np.float32([[0, 1], [0, 0]]), "b": np.float32([49.5, 0])}
    origin = np.array([start, 0], helper.tensor_dtype_to_np_dtype(kind))
    save_graph(shell.folder / "m.onnx", nodes, kind, start=origin, **constants)
    assert "rounded" not in shell("dxrun init --models m.onnx --inputs t.csv").stderr
    result = shell.run("experiment.toml", FREE)
    times = exported(shell).time
    assert len(times) > 50
    assert ((times - start >= 50) == result.outputs[:, 0]).all()
    assert ((times - start >= 50) != (result.findings.seed >= 50)).all()
    shell("dxrun replay result.h5")


def test_a_result_holds_no_long_number_of_a_row_that_it_does_not_store(shell):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=200), "card": rng.integers(10**15, 10**16, 200)})
    table.to_csv(shell.folder / "t.csv", index=False)
    own.dense(shell.folder / "m.onnx", [2], [[1, -1], [0, 0]], after=[("Softmax",)])
    shell("dxrun init --models m.onnx --inputs t.csv")
    rule = "domain.input.rules.1.change='frozen'"
    result = shell.run("experiment.toml", rule, "seeds.count=5", ranks=2)
    assert list(exported(shell).card) == list(table.card[result.findings.seed])
    listed = shell("dxrun show result.h5 --table levels --format csv").stdout
    assert {str(n) for n in table.card if str(n) in listed} == set(exported(shell).card.astype(str))
    assert len(result.findings) == 5


def test_a_model_of_floats_is_said_to_round_and_the_export_does_not(shell):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=60), "time": 1_700_000_000 + np.arange(60)})
    table.to_csv(shell.folder / "t.csv", index=False)
    own.dense(shell.folder / "m.onnx", [2], [[1, -1], [0, 0]], after=[("Softmax",)])
    shell("dxrun init --models m.onnx --inputs t.csv")
    said = shell(f'dxrun experiment.toml --out result.h5 --set "{FREE}"')
    assert '"time" has more digits' in said.stdout + said.stderr
    times = exported(shell).time
    assert times.nunique() > 30
    assert set(times) <= set(table.time)


@pytest.mark.parametrize("constraint", ["'features'", "'linf', epsilon=1.5", "'l2', epsilon=1.5"])
def test_findings_and_twins_take_only_codes_that_occur(shell, constraint):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"pay": rng.normal(size=60), "group": rng.choice([1, 2, 9], 60)})
    table.to_csv(shell.folder / "t.csv", index=False)
    own.dense(shell.folder / "m.onnx", [2], [[1, -1], [0.1, -0.1]], after=[("Softmax",)])
    shell("dxrun init --models m.onnx --inputs t.csv")
    result = shell.run("experiment.toml", FAIR, f"constraint={{name={constraint}}}")
    assert len(result.findings) > 10
    assert set(exported(shell).group) | set(exported(shell, "twins.csv").group) <= {1, 2, 9}
    assert constraint == "'features'" or (result.findings.linf <= 1.501).all()


def save_groups(shell, groups, rule="low=0, high=10", bias=0.0, file="t.csv"):
    """Class 1 goes with pay, with `bias` times the group, and with any group between 2 and 9."""
    pay = np.random.default_rng(0).normal(size=len(groups))
    table = pd.DataFrame({"pay": pay, "group": groups})
    table.to_csv(shell.folder / "t.csv", index=False, na_rep="?")
    np.save(shell.folder / "t.npy", table.to_numpy())
    nodes = [
        helper.make_node("IsNaN", ["x"], ["gap"]),
        helper.make_node("Where", ["gap", "zero", "x"], ["filled"]),
    ]
    nodes = nodes if table.group.isna().any() else [helper.make_node("Identity", ["x"], ["filled"])]
    nodes += [
        helper.make_node("Gemm", ["filled", "first", "shift"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "second"], ["logits"]),
    ]
    weights = {
        "zero": np.float32(0),
        "first": np.float32([[1, -1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1]]),
        "shift": np.float32([0, 0, -2, -5.5, -9, 0]),
        "second": np.float32([[0, 1], [1, 0], [0, 1], [0, -2], [0, 1], [0, bias]]),
    }
    save_graph(shell.folder / "m.onnx", nodes, **weights)
    shell.write(
        "experiment.toml",
        f"""
        generator.name = "auto"
        seeds.count = 20
        [domain]
        input = {{features = ["pay", "group"], rules = [{{match = "group", {rule}}}]}}
        splits.test.table = "{file}"
        models = [{{name = "m", file = "m.onnx", output = "logits"}}]
        """,
    )


RARE = [0, 10, *[1, 2, 9] * 12]


def test_findings_in_groups_that_do_not_occur_are_not_measured_again(shell):
    save_groups(shell, RARE, "low=0, high=10, integer=true, codes=false")
    assert len(shell.run("experiment.toml", FAIR).findings) > 0
    with h5py.File(shell.folder / "result.h5", "r+") as file:
        stored = file["experiment"].asstr()[()]
        del file["experiment"]
        file["experiment"] = stored.replace(", codes = false", "").replace("codes = false", "")
    refused = shell("dxrun measure result.h5 --out again.h5", status=2)
    assert "a value that the data lacks" in refused.stderr


@pytest.mark.parametrize(
    ("groups", "rule", "file"),
    [
        (RARE, "low=0, high=10, integer=true", "t.csv"),
        (RARE, "low=-500, high=500, integer=true", "t.npy"),
        ([0.5, 1.5, 9.5] * 12, "scale=4", "t.csv"),
        ([1, np.nan, 2, 9] * 9, "low=0, high=10", "t.csv"),
    ],
)
def test_a_protected_column_takes_only_the_values_that_occur(shell, groups, rule, file):
    save_groups(shell, groups, rule, file=file)
    assert shell.run("experiment.toml", FAIR, FREE).findings.empty

    save_groups(shell, groups, rule, 0.05, file)
    result = shell.run("experiment.toml", FAIR, FREE)
    found, twins = exported(shell).group, exported(shell, "twins.csv").group
    assert result.trials.found[0] > 5
    assert set(found.dropna()) | set(twins) <= set(groups)
    assert list(found.isna()) == list(np.isnan(groups)[result.findings.seed])
    shell("dxrun replay result.h5")


@pytest.mark.parametrize(
    "setting",
    [f"domain.{FAIR}", "vary.oracle=[{name='changed'}, {name='fairness', protected=['group']}]"],
)
def test_no_group_is_invented_wherever_the_protected_columns_are_named(shell, setting):
    save_groups(shell, RARE, "low=0, high=10, integer=true")
    fair = shell.run("experiment.toml", setting).trials.iloc[-1]
    assert (fair.seeds, fair.already_differ, fair.found) == (20, 0, 0)


def test_a_rule_may_ask_for_every_value_within_the_bounds(shell):
    save_groups(shell, RARE, "low=0, high=10, integer=true, codes=false")
    shell.run("experiment.toml", FAIR)
    assert set(exported(shell, "twins.csv").group) & {3, 4, 5}
    shell("dxrun replay result.h5")


def test_a_protected_quantity_takes_its_two_bounds(shell):
    save_groups(shell, np.linspace(0.1, 1.9, 300), "low=0, high=2", bias=0.3)
    shell.run("experiment.toml", FAIR)
    assert set(exported(shell, "twins.csv").group) == {0, 2}


@pytest.mark.parametrize(
    ("groups", "rule", "reason"),
    [
        (range(0, 600, 2), "low=0, high=600", "group has more than 256 values"),
        (range(300), "low=0, high=299, integer=true", "group has more than 256 values"),
        ([1] * 30, "binary=true", 'column "group" has only one value'),
    ],
)
def test_a_protected_column_with_too_many_groups_or_one_is_refused(shell, groups, rule, reason):
    save_groups(shell, list(groups), rule)
    assert reason in shell(f'dxrun experiment.toml --set "{FAIR}"', status=2).stderr


def test_unfair_rows_can_be_the_seeds_of_another_test(shell):
    save_groups(shell, RARE, bias=0.05)
    count = shell.run("experiment.toml", FAIR, out="unfair.h5").trials.found[0]
    split = ["domain.splits.unfair.result='unfair.h5'", "seeds={split='unfair', count='all'}"]
    assert shell.run("experiment.toml", *split).trials.seeds[0] == count > 0

    shell.run("experiment.toml", FREE, out="unfair.h5")
    sets = " ".join(f'--set "{setting}"' for setting in [*split, FAIR])
    assert 'other values in the column "group"' in shell(f"dxrun experiment.toml {sets}", 2).stderr


@pytest.mark.parametrize(
    ("groups", "codes"), [(RARE, True), ([*[0] * 30, *range(2, 20, 2)], False)]
)
def test_init_sees_codes_unless_many_rows_have_a_value_of_their_own(shell, groups, codes):
    save_groups(shell, groups)
    shell("dxrun init --models m.onnx --inputs t.csv --force")
    assert ("codes = true" in (shell.folder / "experiment.toml").read_text()) == codes


@pytest.mark.parametrize("names", [["job_a", "job_b_c", "job_d"], ["p", "q", "r"]])
def test_a_group_may_lack_its_first_level(shell, names):
    levels = np.random.default_rng(0).integers(0, 4, 200)
    table = pd.DataFrame(np.eye(4, dtype=int)[levels, 1:], columns=names)
    table.to_csv(shell.folder / "t.csv", index=False)
    ones = [[0, 1]] * 3
    own.dense(shell.folder / "two.onnx", [3], ones, [1.5, 0], after=[("Softmax",)])
    own.dense(shell.folder / "any.onnx", [3], ones, [0.5, 0], after=[("Softmax",)])
    shell("dxrun init --models two.onnx --inputs t.csv")
    assert shell.run("experiment.toml", FREE).findings.empty
    shell("dxrun init --models any.onnx --inputs t.csv --force")
    assert set(shell.run("experiment.toml", FREE).inputs.sum(1)) == {0, 1}


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_a_category_that_the_model_fails_on_is_named(shell, unknown):
    table = pd.DataFrame({"side": ["north", "south"] * 10, "pay": np.arange(20.0)})
    encoder = (preprocessing.OneHotEncoder(handle_unknown=unknown), ["side"])
    columns = compose.make_column_transformer(encoder, remainder="passthrough")
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression())
    ports = [("side", StringTensorType([None, 1])), ("pay", FloatTensorType([None, 1]))]
    exported = skl2onnx.convert_sklearn(model.fit(table, np.arange(20) % 2), "m", ports)
    onnx.save(exported, shell.folder / "m.onnx")
    table.loc[3, "side"] = "Suoth"
    table.to_csv(shell.folder / "t.csv", index=False)
    said = shell("dxrun init --models m.onnx --inputs t.csv", 2 * (unknown == "error")).stderr
    assert ('category "Suoth" in the column "side"' in said) == (unknown == "error")


def test_a_category_is_known_with_loose_accents_or_a_no_break_space(shell):
    table = pd.DataFrame({"town": ["Orléans", "Le Mans", "Nice"] * 10, "pay": np.arange(30.0)})
    labels = np.arange(30) % 3
    encoder = (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["town"])
    columns = compose.make_column_transformer(encoder, remainder="passthrough")
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(table, labels)
    ports = [("town", StringTensorType([None, 1])), ("pay", FloatTensorType([None, 1]))]
    onnx.save(skl2onnx.convert_sklearn(model, "m", ports), shell.folder / "m.onnx")
    table.town = ["Orle\u0301ans", "Le\u00a0Mans", "Nice"] * 10
    table.assign(label=labels).to_csv(shell.folder / "t.csv", index=False)
    shell("dxrun init --models m.onnx --inputs t.csv")
    assert "m is 100.0% right" in shell("dxrun experiment.toml --set seeds.count=1").stderr


def test_the_census_runs_as_it_comes(mnist):
    shell = mnist.shell
    folders = [Path(folder) / "adult" for folder in shell.env["DXRUN_DATA"].split(os.pathsep)]
    path = next(filter(Path.exists, folders)) / "test.csv.gz"
    table = pd.read_csv(path)
    labels = table.pop("classification")
    texts = list(table.select_dtypes(exclude="number"))
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), texts), remainder=preprocessing.StandardScaler()
    )
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(table, labels)
    ports = [(n, (StringTensorType if n in texts else FloatTensorType)([None, 1])) for n in table]
    onnx.save(skl2onnx.convert_sklearn(model, "m", ports, target_opset=17), shell.folder / "m.onnx")
    shell(f"dxrun init --models m.onnx --inputs {path}")
    fairness = "oracle={name='fairness', protected=['sex']}"
    result = shell.run("experiment.toml", fairness, FREE, "seeds.count=30")
    found, twins = exported(shell), exported(shell, "twins.csv")
    assert len(found) > 5
    assert (model.predict(found) == model.classes_[result.outputs[:, 0].astype(int)]).all()
    assert (model.predict(twins) != model.predict(found)).all()
    shell("dxrun replay result.h5")
    shell("dxreport result.h5")
    assert "sex = Female in place of Male" in (shell.folder / "result.html").read_text()
