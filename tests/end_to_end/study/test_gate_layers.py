"""The layer that the answer of a failed gate names, and the table gate_layers."""

import functools
import io

import numpy as np
import onnx
import onnxruntime
import own
import pandas as pd
import pytest
from harness import Result
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

# No more inputs than the gate compares layers on, so that NumPy can take the same ones.
IMAGES = np.random.default_rng(0).integers(0, 256, (24, 6, 6, 1), np.uint8)
PIXELS = (IMAGES.transpose(0, 3, 1, 2) / 255).astype(np.float32)
NODES = [
    ("Conv", ["x", "k0"], {"pads": [1] * 4}),
    ("BatchNormalization", ["t0", "gain", "shift", "mean", "variance"]),
    ("Relu", ["t1"]),
    ("Conv", ["t2", "k1"], {"pads": [1] * 4}),
    ("Relu", ["t3"]),
    ("Add", ["t4", "t2"]),
    ("MaxPool", ["t5"], {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ("Flatten", ["t6"]),
    ("Gemm", ["t7", "w0", "b0"]),
    ("Relu", ["t8"]),
    ("Gemm", ["t9", "w1", "b1"]),
]
LAYERS = ["x", "conv0", "conv3", "add5", "maxpool6", "flatten7", "gemm8", "gemm10", "output"]


def weights(seed=1):
    rng = np.random.default_rng(seed)
    shapes = {"k0": (4, 1, 3, 3), "k1": (4, 4, 3, 3), "w0": (36, 16), "w1": (16, 4)}
    shapes |= {"shift": 4, "mean": 4, "b0": 16, "b1": 4}
    drawn = {name: rng.normal(0, 0.3, shape) for name, shape in shapes.items()}
    drawn["w1"] *= 100  # so that a fault changes the class confidently
    return drawn | {"gain": rng.uniform(1, 2, 4), "variance": rng.uniform(0.1, 0.3, 4)}


@functools.cache
def balanced():
    """The weights, with a last bias under which every class occurs."""
    file = own.save(io.BytesIO(), [1, 6, 6], NODES, "logits", **weights())
    file.seek(0)
    return weights() | {"b1": weights()["b1"] - tensors(file, "logits")[0].mean(0)}


def network(path, nodes=NODES, **changed):
    return own.save(path, [1, 6, 6], nodes, "logits", **balanced() | changed)


def edit(path, **changes):
    model = onnx.load(path)
    for stored in model.graph.initializer:
        if change := changes.pop(stored.name, None):
            values = numpy_helper.to_array(stored)
            changed = np.asarray(change(values), values.dtype)
            stored.CopyFrom(numpy_helper.from_array(changed, stored.name))
    assert not changes
    onnx.save(model, path)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": PIXELS}])

    def get_next(self):
        return next(self.batches, None)


def quantised(source, path, form, **options):
    """`form` is None for dynamic quantisation."""
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    if form is None:
        quantization.quantize_dynamic(path, path, weight_type=QuantType.QUInt8, **options)
    else:
        types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
        quantization.quantize_static(path, path, Calibration(), form, **types | options)
    return path


def tensors(path, *names):
    model = onnx.load(path)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "logits")
    return onnxruntime.InferenceSession(model.SerializeToString()).run(names, {"x": PIXELS})


def snr(x, y):
    return 20 * np.log10(np.linalg.norm(x) / np.linalg.norm(x - y))


class Gate:
    """Puts several copies through one run, since starting one takes longer than they do."""

    def __init__(self, shell, *names, inputs="images.npy", ranks=1):
        np.save(shell.folder / "images.npy", IMAGES)
        files = " ".join(f"{name}.onnx" for name in ["model", *names])
        scale = "" if inputs.startswith("rows") else "--set unit=255"
        shell(f"dxrun init --gate --models {files} --inputs {inputs} {scale} --force")
        quick = "--set study.corruptions=[] --set generator.passes=40"
        launcher = f"mpirun -n {ranks} " if ranks > 1 else ""
        shell(f"{launcher}dxrun experiment.toml {quick} --out gate.h5 --force", 3)
        self.result = Result(shell.folder / "gate.h5")
        # So few inputs leave some copies undecided, which also gets its layer named.
        sentences = self.result.tables["answer"].sentence
        assert sentences.str.startswith(("FAIL", "UNDECIDED")).sum() == len(names)

    def layers(self, name):
        table = self.result.tables["gate_layers"]
        return table[table.candidate == name].set_index("layer")

    def about(self, name):
        """The sentence that says where the copy parts, with the one behind it."""
        sentences = [*self.result.tables["answer"].sentence, ""]
        starts = (f"{name} first parts", f"{name} parts from", f"No layer of {name} ")
        starts += (f"No single layer of {name} ",)
        (place,) = [i for i, sentence in enumerate(sentences) if sentence.startswith(starts)]
        return " ".join(sentences[place : place + 2])


def test_the_worked_example_has_20_db(shell):
    """Every row is a multiple of (3, 4), which the copy's first layer makes that of (3, 4.5)."""
    np.save(shell.folder / "rows.npy", np.outer(np.arange(-12, 12) + 0.5, [3, 4]).astype("f"))
    nodes = [("MatMul", ["x", "first"]), ("MatMul", ["t0", "last"])]
    for name, second in [("model", 4), ("copy", 4.5)]:
        stored = {"first": np.diag([1, second / 4]), "last": [[42.5, 0], [0, 30]]}
        own.save(shell.folder / f"{name}.onnx", [2], nodes, "logits", **stored)
    gate = Gate(shell, "copy", inputs="rows.npy")
    assert gate.layers("copy").snr.matmul0 == pytest.approx(20)
    assert "is 20.0 dB there, and the two are equal before it" in gate.about("copy")
    shell("dxreport gate.h5 -o gate.html")
    folded = (shell.folder / "gate.html").read_text().partition("(gate_layers)</summary>")[2]
    assert "<td>matmul0</td>" in folded
    assert "copy first parts from the reference at &#34;matmul0&#34;." in folded


def test_a_wrong_scale_is_found_in_each_static_format_on_any_ranks(shell):
    model = network(shell.folder / "model.onnx")
    # QOperator names a scale for the tensor before the ReLU that it folds in.
    copies = {
        "narrow": (QuantFormat.QDQ, True, "t4_scale", 1 / 8),
        "coarse": (QuantFormat.QDQ, False, "t4_scale", 20),
        "narrow_operators": (QuantFormat.QOperator, False, "t3_scale", 1 / 8),
        "coarse_operators": (QuantFormat.QOperator, False, "t3_scale", 20),
        "input": (QuantFormat.QDQ, False, "x_scale", 1 / 4),
    }
    for name, (form, per_channel, scale, factor) in copies.items():
        path = quantised(model, shell.folder / f"{name}.onnx", form, per_channel=per_channel)
        edit(path, **{scale: lambda step, factor=factor: step * factor})
    gate = Gate(shell, *copies)
    for name in list(copies)[:4]:
        answer = gate.about(name)
        assert 'first parts from the reference at layer "conv3" (tensor "t4")' in answer
        assert ("range is too narrow" if "narrow" in name else "are too coarse") in answer
        assert 'nodes_to_exclude=["conv3", "add5"]' in answer
        assert list(gate.layers(name).index) == LAYERS
        assert gate.layers(name).weight_snr.dropna().gt(30).sum() == 4
    assert 'at its input "x"' in gate.about("input")

    first, second = tensors(model, "t2", "t4")
    names = [f"{name}_DequantizeLinear_Output" for name in ["t2", "t4"]]
    theirs = tensors(shell.folder / "narrow.onnx", *names)
    layers = gate.layers("narrow")
    assert layers.snr.conv0 == pytest.approx(snr(first, theirs[0]), abs=0.05)
    assert layers.snr.conv3 == pytest.approx(snr(second, theirs[1]), abs=0.05)
    assert layers["drop"].conv3 == pytest.approx(layers.snr.conv0 - layers.snr.conv3)
    step = second.max() / 255 / 8
    rounded = np.round(second / step).clip(0, 255) * step
    assert layers.rounding_snr.conv3 == pytest.approx(snr(second, rounded), abs=0.01)
    assert layers.clipped.conv3 == pytest.approx(100 * np.mean(second > 255.5 * step), abs=0.05)
    assert gate.layers("narrow_operators").snr.conv3 == pytest.approx(layers.snr.conv3, abs=0.2)

    both = ["narrow_operators", "coarse_operators"]
    spread = Gate(shell, *both, ranks=2)
    for name in both:
        pd.testing.assert_frame_equal(spread.layers(name), gate.layers(name))


def test_damaged_weights_are_found_in_every_format(shell):
    folder = shell.folder
    network(folder / "model.onnx")
    source = network(folder / "floats.onnx", k1=weights()["k1"][:, ::-1])
    quantised(source, folder / "dynamic.onnx", None)
    quantised(source, folder / "operators.onnx", QuantFormat.QOperator)
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), folder / "half.onnx")
    model = onnx.load(source)
    onnx.save(model, folder / "external.onnx", save_as_external_data=True, size_threshold=200)
    model = onnx.load(source)
    for node in model.graph.node:
        node.name = ""
        for names in [node.input, node.output]:
            names[:] = [f"é{{{int(n[1:]) + 1}}}%" if n[0] == "t" else n for n in names]
    onnx.save(model, folder / "renamed.onnx")
    model = onnx.load(source)
    for port in [model.graph.input[0], model.graph.output[0]]:
        port.type.tensor_type.shape.dim[0].dim_value = 3
    model.graph.node.insert(0, helper.make_node("Transpose", ["stored"], ["w0"]))
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == "w0")
    stored.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(stored).T, "stored"))
    onnx.save(model, folder / "batched.onnx")
    network(folder / "bias.onnx", b0=weights()["b0"] + 5)
    names = ["floats", "dynamic", "operators", "half", "external", "renamed", "batched"]
    gate = Gate(shell, *names, "bias")
    for name in names:
        assert 'at layer "conv3"' in gate.about(name)
        assert "Its weights differ" in gate.about(name)
        assert list(gate.layers(name).index) == LAYERS
        expected = snr(weights()["k1"], weights()["k1"][:, ::-1])
        assert gate.layers(name).weight_snr.conv3 == pytest.approx(expected, abs=0.1)
        assert gate.layers(name).weight_snr.gemm8 > 30
    assert 'nodes_to_exclude=["conv3"]' in gate.about("dynamic")
    assert 'at layer "gemm8"' in gate.about("bias")
    assert 'Its constant "b0" differs' in gate.about("bias")


def test_an_overflow_in_half_precision_is_named(shell):
    """On a CPU the inner layers run in fp32, so the output must overflow too for a failure."""
    model = network(shell.folder / "model.onnx", k1=weights()["k1"] * 3e4)
    half = convert_float_to_float16(onnx.load(model), keep_io_types=False)
    onnx.save(half, shell.folder / "half.onnx")
    gate = Gate(shell, "half")
    assert 'at layer "conv3"' in gate.about("half")
    assert 'fp32 with node_block_list=["conv3"]' in gate.about("half")
    expected = 100 * np.mean(tensors(model, "t4")[0] > 65504)
    assert gate.layers("half").not_finite.conv3 == pytest.approx(expected, abs=0.1)


def test_faults_at_the_ends_and_other_models_are_told_from_faulty_layers(shell):
    folder = shell.folder
    network(folder / "model.onnx")
    order = [1, 2, 3, 0]
    network(folder / "permuted.onnx", w1=weights()["w1"][:, order], b1=balanced()["b1"][order])
    network(folder / "ending.onnx", [*NODES, ("Neg", ["t10"])])
    network(folder / "scaled.onnx", [*NODES, ("Mul", ["t10", "factor"])], factor=-30)
    network(folder / "retrained.onnx", **weights(2))
    own.dense(folder / "other.onnx", [1, 6, 6], np.random.default_rng(0).normal(0, 1, (36, 4)))
    gate = Gate(shell, "permuted", "ending", "scaled", "retrained", "other")
    assert "values in another order" in gate.about("permuted")
    assert 'parts from the reference only at its output "logits"' in gate.about("ending")
    assert "The reference computes Gemm there, and the copy Neg." in gate.about("ending")
    assert "Its values are -30 times the reference's" in gate.about("scaled")
    assert "weights differ from the reference's in 4 of the 4 layers" in gate.about("retrained")
    assert "built differently" in gate.about("other")


def test_noise_that_grows_a_little_in_every_layer_blames_none(shell):
    rng = np.random.default_rng(0)
    nodes = [("Flatten", ["x"]), *[("MatMul", [f"t{i}", f"w{i}"]) for i in range(24)]]
    turns = {f"w{i}": np.linalg.qr(rng.normal(size=(36, 36)))[0] for i in range(24)}
    turns["w23"] *= 1000
    model = own.save(shell.folder / "model.onnx", [1, 6, 6], nodes, "logits", **turns)
    np.save(shell.folder / "more.npy", rng.integers(0, 256, (300, 6, 6, 1), np.uint8))
    quantised(model, shell.folder / "copy.onnx", QuantFormat.QOperator, reduce_range=True)
    assert "falls gradually" in Gate(shell, "copy", inputs="more.npy").about("copy")


def test_a_fault_that_only_fused_kernels_have_blames_no_layer(shell):
    """The fused QGemm ignores the scale of its bias. With signed activations it is not used once
    its input is an output too."""
    model = network(shell.folder / "model.onnx")
    signed = {"activation_type": QuantType.QInt8, "weight_type": QuantType.QInt8}
    copy = quantised(model, shell.folder / "copy.onnx", QuantFormat.QDQ, **signed)
    edit(copy, b1_quantized=lambda bias: 50 * bias, b1_quantized_scale=lambda step: step / 50)
    assert "the fault goes away" in Gate(shell, "copy").about("copy")


def test_a_subgraph_is_one_layer_and_what_it_reads_is_compared(shell):
    for name, factor in [("model", 1), ("copy", -1)]:
        model = onnx.load(network(shell.folder / f"{name}.onnx", k1=factor * weights()["k1"]))
        last = model.graph.node.pop()
        last.output[0] = "inner"
        result = helper.make_tensor_value_info("inner", TensorProto.FLOAT, None)
        branch = helper.make_graph([last], "branch", [], [result])
        model.graph.initializer.append(numpy_helper.from_array(np.array(True), "always"))
        model.graph.node.append(
            helper.make_node(
                "If", ["always"], ["logits"], "if", then_branch=branch, else_branch=branch
            )
        )
        onnx.save(model, shell.folder / f"{name}.onnx")
    gate = Gate(shell, "copy")
    assert 'at layer "conv3"' in gate.about("copy")
    assert list(gate.layers("copy").index[-3:]) == ["gemm8", "if", "output"]


def test_tables_with_text_are_compared_and_trees_have_no_layers(shell):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"size": rng.normal(9, 2, 24).astype("f"), "town": ["a", "b", "c"] * 8})
    labels = (rows["size"] > 9).astype(int)
    rows.to_csv(shell.folder / "rows.csv", index=False)
    for name, last, target in [
        ("model", LogisticRegression(), labels),
        ("flipped", LogisticRegression(), 1 - labels),
        ("tree", DecisionTreeClassifier(), 1 - labels),
    ]:
        columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["town"]))
        fitted = make_pipeline(columns, last).fit(rows, target)
        onnx.save(to_onnx(fitted, rows[:1], target_opset=17), shell.folder / f"{name}.onnx")
    gate = Gate(shell, "flipped", "tree", inputs="rows.csv")
    assert 'at layer "LinearClassifier"' in gate.about("flipped")
    assert "since a tree ensemble has no layers" in gate.about("tree")
