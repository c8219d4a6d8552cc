"""A file's own scales, names, outputs and weights decide how it is read."""

import hashlib
import json
import tomllib

import h5py
import numpy as np
import onnx
import onnxruntime
import own
import pandas as pd
import pytest
import skl2onnx
from harness import errors
from onnx import TensorProto, helper, numpy_helper
from probe import Probe, assert_close, graph_model, node
from sklearn import svm

IMAGES, LABELS, MASKS = own.quadrants()
ROWS = np.random.default_rng(0).uniform(-2, 2, (20, 4)).astype(np.float32)
WEIGHTS = np.random.default_rng(1).normal(size=(4, 3)).astype(np.float32)
GATE = "dxrun init --gate --models a.onnx b.onnx --inputs in.npy --set labels=labels.npy"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    running = Probe(tmp_path_factory.mktemp("probe"))
    yield running
    running.close()


@pytest.fixture
def arrays(shell):
    np.save(shell.folder / "in.npy", IMAGES + 100)
    np.save(shell.folder / "labels.npy", LABELS)


def typed(model, takes=TensorProto.FLOAT, gives=TensorProto.FLOAT):
    model.graph.input[0].type.tensor_type.elem_type = takes
    model.graph.output[0].type.tensor_type.elem_type = gives
    return model


def corners(*before, after=(), outputs=("logits",), **constants):
    nodes = [*before, node("Flatten", "p" if before else "x", "f")]
    nodes += [node("MatMul", "f w", "logits"), *after]
    return graph_model(nodes, ["n", 1, 6, 6], outputs=outputs, w=MASKS, **constants)


def accuracies(shell, *settings):
    shell.run("experiment.toml", "study={name='differences'}", "seeds.count=8", *settings)
    with h5py.File(shell.folder / "result.h5") as file:
        return list(file["preflight/accuracy"])


def written(shell):
    return tomllib.loads((shell.folder / "experiment.toml").read_text())["domain"]


@pytest.mark.parametrize("backend", ["lanes", "torch", "onnxruntime"])
@pytest.mark.parametrize(("kind", "zero"), [("INT8", np.int8(-7)), ("UINT8", np.uint8(121))])
def test_an_input_is_rounded_and_clipped_by_the_files_scale(probe, backend, kind, zero):
    step = np.float32(0.01)
    nodes = [node("DequantizeLinear", "x step zero", "real"), node("MatMul", "real w")]
    model = graph_model(nodes, ["n", 4], step=step, zero=zero, w=WEIGHTS)
    answer = probe(typed(model, getattr(TensorProto, kind)), ROWS, backend)
    assert_close(answer.scores, step * np.clip(np.round(ROWS / step), -121, 134) @ WEIGHTS)
    assert np.abs(answer.gradient).max() > 0


@pytest.mark.parametrize("backend", ["torch", "onnxruntime"])
def test_integer_scores_are_read_by_the_files_scale(probe, backend):
    nodes = [node("MatMul", "x w", "real"), node("QuantizeLinear", "real step zero")]
    model = graph_model(nodes, ["n", 4], step=np.float32(0.25), zero=np.uint8(100), w=WEIGHTS)
    answer = probe(typed(model, gives=TensorProto.UINT8), ROWS, backend)
    assert_close(answer.scores, np.round(4 * ROWS @ WEIGHTS) / 4)


def test_a_file_of_integer_operators_alone_is_read_at_both_ends(probe):
    constants = {"s": np.float32(0.02), "z": np.uint8(128), "t": np.float32(0.05)}
    weights = (np.round(WEIGHTS / 0.02) + 128).clip(0, 255).astype(np.uint8)
    product = node("QLinearMatMul", "x s z w s z t z")
    model = graph_model([product], ["n", 4], w=weights, **constants)
    answer = probe(typed(model, TensorProto.UINT8, TensorProto.UINT8), ROWS, gradient=False)
    assert_close(answer.scores, ROWS @ WEIGHTS, 0.05)


def test_a_signed_copy_gets_the_references_preprocessing(shell, arrays):
    onnx.save(corners(), shell.folder / "a.onnx")
    first = node("DequantizeLinear", "x step zero", "p")
    copy = corners(first, step=np.float32(1 / 255), zero=np.int8(-128))
    onnx.save(typed(copy, TensorProto.INT8), shell.folder / "b.onnx")
    shell(GATE)
    assert [model["unit"] for model in written(shell)["models"]] == [255, 255]
    assert accuracies(shell) == [100, 100]
    assert accuracies(shell, "domain.models.1.unit=1") == [100, 100]


def two_outputs(path, names):
    after = [node("MatMul", "f mix", "features"), node("Identity", "logits", "head")]
    mix = np.random.default_rng(2).normal(size=(36, 6)).astype(np.float32)
    onnx.save(corners(after=after, outputs=names, mix=mix), path)


@pytest.mark.parametrize("scores", ["logits", "head"])
def test_the_output_with_the_scores_is_found_by_its_name_or_by_the_labels(shell, arrays, scores):
    two_outputs(shell.folder / "a.onnx", ["features", scores])
    two_outputs(shell.folder / "b.onnx", [scores, "features"])
    shell(GATE)
    assert [model["output_name"] for model in written(shell)["models"]] == [scores, scores]
    assert accuracies(shell) == [100, 100]


def test_several_outputs_without_evidence_are_refused(shell, arrays):
    two_outputs(shell.folder / "a.onnx", ["features", "head"])
    command = "dxrun init --models a.onnx --inputs in.npy --set output=logits"
    assert "output_name to one of features, head" in shell(command, status=2).stderr
    shell(f"{command} --set output_name=head")


@pytest.mark.parametrize(
    ("names", "form"),
    [
        (["oak", "it's", 'say "elm"', "äsh: [x]"], lambda names: str(dict(enumerate(names)))),
        (["30", "4", "100", "2"], lambda names: json.dumps(dict(enumerate(names)))),
        (["d", "c", "b", "ä"], json.dumps),
    ],
)
def test_names_in_the_metadata_give_the_order_of_the_classes(shell, names, form):
    present = LABELS != 1
    own.save_images(shell.folder / "in", IMAGES[present], np.array(names)[LABELS[present]])
    model = corners()
    helper.set_model_props(model, {"names": form(names)})
    onnx.save(model, shell.folder / "a.onnx")
    shell("dxrun init --models a.onnx --inputs in")
    assert written(shell)["input"]["classes"] == names
    assert accuracies(shell) == [100]

    path = shell.folder / "experiment.toml"
    text = path.read_text()
    (line,) = [line for line in text.splitlines() if line.startswith("classes")]
    path.write_text(text.replace(line, ""))
    assert accuracies(shell) == [100]
    path.write_text(text.replace(line, f"classes = {json.dumps(names[::-1])}"))
    assert "in another order" in shell("dxrun experiment.toml", status=2).stderr


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_an_svc_gives_the_class_of_its_label(probe, shape):
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(300, 4)).astype(np.float32)
    model = svm.SVC(decision_function_shape=shape).fit(rows[:60], rng.integers(0, 3, 60))
    assert (model.decision_function(rows).argmax(1) != model.predict(rows)).any()
    exported = skl2onnx.to_onnx(model, rows[:1], target_opset=17)
    scores = probe(exported, rows, gradient=False).scores
    np.testing.assert_array_equal(scores.argmax(1), model.predict(rows))


def external(array, name):
    tensor = numpy_helper.from_array(array, name)
    onnx.external_data_helper.set_external_data(tensor, "weights")
    tensor.ClearField("raw_data")
    return tensor


def with_hidden_weights(place):
    """Its only external tensor is of a type, or in a place, that dxrun does not decode."""
    product = node("MatMul", "x w", "logits")
    weights = external(WEIGHTS, "w")
    if place == "type":
        cast = node("Cast", "whole", "w", to=TensorProto.FLOAT)
        model = graph_model([cast, product], ["n", 4], outputs=["logits"])
        model.graph.initializer.append(external(WEIGHTS.view(np.uint32), "whole"))
    elif place == "subgraph":
        gives = [helper.make_tensor_value_info("z", TensorProto.FLOAT, None)]
        branch = helper.make_graph([node("MatMul", "x w", "z")], "branch", [], gives, [weights])
        choice = node("If", "yes", "logits", then_branch=branch, else_branch=branch)
        model = graph_model([choice], ["n", 4], outputs=["logits"], yes=True)
    else:
        body = [node("Constant", "", "w", value=weights), product]
        sets = [helper.make_opsetid("", 17)]
        call = node("Layer", "x", "logits", domain="own")
        model = graph_model([call], ["n", 4], outputs=["logits"])
        model.functions.append(helper.make_function("own", "Layer", ["x"], ["logits"], body, sets))
        model.opset_import.append(helper.make_opsetid("own", 1))
    return model


@pytest.mark.parametrize("place", ["type", "subgraph", "function"])
def test_a_run_is_not_reused_once_any_external_weight_has_changed(shell, place):
    (shell.folder / "a.onnx").write_bytes(with_hidden_weights(place).SerializeToString())
    WEIGHTS.tofile(shell.folder / "weights")
    pd.DataFrame(ROWS, columns=list("abcd")).to_csv(shell.folder / "in.csv", index=False)
    shell("dxrun init --models a.onnx --inputs in.csv")
    command = "dxrun experiment.toml --set seeds.count=2 --out result.h5"
    printed = shell(command).stdout
    assert printed.count("on ONNX Runtime alone") == 1
    assert "This run is finished" in shell(command).stderr
    (-WEIGHTS).tofile(shell.folder / "weights")
    assert "holds another run" in shell(command, status=2).stderr


def test_a_file_with_todays_versions_runs_on_onnx_runtime(probe):
    today = helper.make_model(graph_model([node("MatMul", "x w")], ["n", 4], w=WEIGHTS).graph)
    assert_close(probe(today, ROWS, "onnxruntime").scores, ROWS @ WEIGHTS)


@pytest.mark.parametrize("what", ["IR version", "operator set"])
def test_a_file_that_is_too_new_is_refused_in_a_sentence_before_any_work(shell, arrays, what):
    model = corners()
    for name in "ab":
        onnx.save(model, shell.folder / f"{name}.onnx")
    shell(GATE)
    if what == "IR version":
        model.ir_version = 99
    else:
        model.opset_import[0].version = 99
    onnx.save(model, shell.folder / "b.onnx")
    for command in ["dxrun experiment.toml", "dxrun check experiment.toml", f"{GATE} --force"]:
        (line,) = errors(shell(command, status=2))
        assert f"{what} 99" in line
        assert len(line) < 200
    assert not (shell.folder / "results").exists()


def test_an_ort_file_is_named_with_a_way_back_that_works(shell):
    def rewrite(source, target):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = str(shell.folder / target)
        onnxruntime.InferenceSession(shell.folder / source, options)

    onnx.save(corners(), shell.folder / "a.onnx")
    rewrite("a.onnx", "a.ort")
    assert "optimized_model_filepath" in shell("dxrun inspect a.ort", status=2).stderr
    rewrite("a.ort", "back.onnx")
    shell("dxrun inspect back.onnx")


def test_a_saturated_softmax_leaves_the_neurons_as_on_other_back_ends(probe):
    nodes = [node("MatMul", "x w", "z"), node("Softmax", "z")]
    model = graph_model(nodes, ["n", 4], w=500 * WEIGHTS)
    assert_close(probe(model, ROWS, "onnxruntime", layer=0).scores, 500 * ROWS @ WEIGHTS)


def test_a_gap_within_the_rounding_of_half_precision_is_not_firm(shell):
    pd.DataFrame({"a": [0.001, 1.0], "b": [0, 1]}).to_csv(shell.folder / "in.csv", index=False)
    own.linear(shell.folder / "a.onnx", [[1, -1], [0, 0]], [0, 0])
    own.linear(shell.folder / "b.onnx", [[-1, 1], [0, 0]], [0, 0])
    shell("dxrun init --models a.onnx b.onnx --inputs in.csv --set output=logits")

    def firm_seeds(*settings):
        findings = shell.run("experiment.toml", *settings).findings
        return set(findings.query("confirmed == 1 and step == 0").seed)

    half = "domain.models.1.precision=fp16"
    assert firm_seeds() == {0, 1}
    assert firm_seeds(half) == {1}
    assert firm_seeds(half, "domain.models.1.noise=0") == {0, 1}


def test_strict_refuses_published_weights_with_one_bit_altered(toy):
    weights = toy.weights[0]
    checksum = hashlib.sha256(weights.read_bytes()).hexdigest()
    entry = f'{{path = "toy/a.h5", sha256 = "{checksum}", bytes = 1}}'
    catalogue = f'[[collection]]\nname = "toy"\nurl = "file:///unused/"\nfiles = [{entry}]'
    toy.shell.env["DXRUN_CATALOGUE"] = str(toy.shell.write("catalogue.toml", catalogue))
    assert f"SHA-256: {checksum}" in toy.shell("dxrun inspect toy/domain.toml").stdout
    command = "dxrun toy.toml --set vary={} --set seeds.count=2 --strict"
    toy.shell(command)
    with h5py.File(weights, "r+") as file:
        kernel = file["conv"][file["conv"].attrs["weight_names"][0]]
        kernel[0, 0, 0, 0] = np.nextafter(kernel[0, 0, 0, 0], np.float32(9))
    assert f"not the published {checksum}" in toy.shell(command, status=2).stderr
