"""ONNX files as users hand them to dxrun: good ones, damaged ones and those that dxrun writes."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import TOY_DATA
from harness import errors, layer_outputs
from probe import Probe, assert_close, graph_model, node

ROWS = np.arange(8, dtype=np.float32).reshape(2, 4)
WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    running = Probe(tmp_path_factory.mktemp("probe"))
    yield running
    running.close()


def dense():
    return graph_model([node("MatMul", "x w")], ["n", 4], w=WEIGHTS)


def with_external_weights(folder, location):
    model = dense()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def domain_of(*entries):
    return TOY_DATA + "".join(f"\n[[models]]\n{entry}\n" for entry in entries)


def test_trained_models_saved_as_onnx_find_what_their_keras_files_find(toy):
    shell = toy.shell
    shell("dxrun train toy/untrained.toml --onnx --out toy")
    path = shell.folder / "toy/a.onnx"
    onnx.checker.check_model(path, full_check=True)
    batch = (toy.images / 255).astype(np.float32).transpose(0, 3, 1, 2)
    found = onnxruntime.InferenceSession(path).run(None, {"input": batch})[0]
    assert_close(found, layer_outputs(toy.layers[0], toy.weights[0], toy.images)[-1])

    shell.write("toy/onnx.toml", domain_of(*(f'name = "{n}"\nfile = "{n}.onnx"' for n in "abc")))
    keras = shell.run("toy.toml", out="keras.h5")
    imported = shell.run("toy.toml", "domain=toy/onnx.toml", ranks=2)
    assert imported.attrs["backend"] == "lanes"
    assert len(imported.inputs) > 0
    assert np.array_equal(imported.inputs, keras.inputs)
    assert imported.coverage.equals(keras.coverage)
    shell("dxrun replay result.h5")
    shell("dxrun replay result.h5 --backend torch")

    described = shell("dxrun inspect toy/a.onnx").stdout
    for fact in ["height 12, width 12 and 3 channels", "probabilities", "lanes", "hidden"]:
        assert fact in described
    shutil.copy(shell.folder / "toy/b.onnx", path)
    assert "checksum differs" in shell("dxrun replay result.h5", status=2).stderr
    assert "list their layers" in shell("dxrun train toy/onnx.toml", status=2).stderr


@pytest.mark.parametrize("source", ["domain", "untrained"])
def test_a_model_and_its_reduced_copy_disagree_and_that_replays(toy, source):
    text = (toy.shell.folder / f"toy/{source}.toml").read_text()
    first = "[[models]]".join(text.split("[[models]]")[:2]) + "mean = 0.1\n"
    toy.shell.write("toy/pair.toml", first + '[[models]]\ncopy_of = "a"\nprecision = "bf16"\n')
    result = toy.shell.run(
        "toy.toml",
        "domain=toy/pair.toml",
        "domain.models.1.noise=0",
        "vary={}",
        "seeds.count=all",
        "generator={step = 0.004, max_steps = 300, lambda1 = 3, lambda2 = 0}",
        "constraint={name = 'none'}",
    )
    assert result.trials.confirmed.sum() > 0
    assert result.models.neurons.nunique() == 1
    assert "bf16" in result.models.definition[1]
    toy.shell("dxrun replay result.h5")


def test_bad_models_are_all_named_before_any_work(toy):
    folder = toy.shell.folder / "toy"
    (folder / "cut.onnx").write_bytes(dense().SerializeToString()[:-30])
    odd = [node("LSTM", "x", "a"), node("Relu", "a", "b"), node("Det", "b")]
    onnx.save(graph_model(odd, ["n", 3, 12, 12]), folder / "odd.onnx")
    onnx.save(graph_model([node("Flatten", "x")], ["n", 3, 8, 8]), folder / "small.onnx")
    entries = [f'file = "{name}.onnx"' for name in ["cut", "odd", "small", "absent"]]
    entries += ['file = "small.onnx"\ncrop = 8\nmean = [1, 2]\nfilter = "nearest"\nlayers = []']
    entries += ['copy_of = "model9"\nprecision = "fp16"']
    toy.shell.write("toy/domain.toml", domain_of(*entries))
    said = "\n".join(errors(toy.shell("dxrun toy.toml", status=2)))
    for part in [
        "cut.onnx: is cut off, damaged",
        "odd.onnx: uses operators that are not supported: Det, LSTM",
        "small.onnx: takes inputs of [any, 3, 8, 8], but gets images of height 12",
        "no such file",
        "one for each of the 3 channels",
        "needs resize",
        "layers",
        "model9",
    ]:
        assert part in said
    assert "cut.onnx" in toy.shell("dxrun inspect toy/cut.onnx", status=2).stderr


def test_external_weights_must_lie_in_the_models_folder(probe, tmp_path):
    folder = tmp_path / "model"
    WEIGHTS.tofile(tmp_path / "outside")
    path = with_external_weights(folder, "weights")
    assert "is missing" in probe(path, ROWS).refusal
    WEIGHTS[:2].tofile(folder / "weights")
    assert "is cut off" in probe(path, ROWS).refusal
    WEIGHTS.tofile(folder / "weights")
    assert_close(probe(path, ROWS).scores, ROWS @ WEIGHTS)
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "up").symlink_to(tmp_path)
    for location in ["../outside", str(tmp_path / "outside"), "link", "up/outside"]:
        assert (
            "outside the model's folder"
            in probe(with_external_weights(folder, location), ROWS).refusal
        )


def test_a_models_checksum_covers_its_external_weights(toy):
    folder = toy.shell.folder / "toy"
    weights = np.random.default_rng(0).normal(size=(432, 3)).astype(np.float32)
    model = graph_model([node("MatMul", "x w")], ["n", 432], w=weights)
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.data")
    entry = 'file = "m.onnx"\noutput = "logits"'
    toy.shell.write("toy/domain.toml", domain_of(entry, f"{entry}\nmean = 0.3"))
    toy.shell.run("toy.toml", "vary={}", "seeds.count=4")
    toy.shell("dxrun replay result.h5")
    (weights + 1).tofile(folder / "m.data")
    assert "checksum differs" in toy.shell("dxrun replay result.h5", status=2).stderr


@pytest.mark.parametrize("batch", ["n", 4])
@pytest.mark.parametrize(
    "nodes",
    [
        [node("Softmax", "x", axis=0)],
        [node("ReduceMean", "x", "m", axes=[0]), node("Sub", "x m")],
        [node("Transpose", "x", "t"), node("MatMul", "x t")],
        [node("Concat", "x x", axis=0)],
        [node("Transpose", "x", "t"), node("Reshape", "t rows")],
    ],
)
def test_a_graph_that_mixes_the_inputs_of_a_batch_is_refused(probe, nodes, batch):
    assert "batch" in probe(graph_model(nodes, [batch, 4], rows=[-1, 4]), ROWS).refusal


@pytest.mark.parametrize("first", [[1, 4], [1, -1], [4]])
def test_a_stored_shape_fixes_an_open_batch_at_one(probe, first):
    nodes = [node("Reshape", "x first", "r"), node("Reshape", "r row", "s"), node("MatMul", "s w")]
    weights = np.arange(12, dtype=np.float32).reshape(4, 3)
    model = graph_model(nodes, ["n", 4], first=first, row=[-1, 4], w=weights)
    assert_close(probe(model, ROWS, output="logits").scores, ROWS @ weights)


def test_a_reshaped_bias_does_not_hide_that_the_inputs_of_a_batch_mix(probe):
    nodes = [node("Reshape", "b row", "r"), node("Add", "x r", "a"), node("Softmax", "a", axis=0)]
    model = graph_model(nodes, ["n", 4], b=np.ones(4, np.float32), row=[1, 4])
    assert "mixes the inputs" in probe(model, ROWS).refusal


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("first", ["Conv", "MatMul"])
def test_open_channels_are_those_that_the_first_layer_takes(shell, first, channels):
    if first == "Conv":
        nodes = [node("Conv", "x w", "c"), node("Flatten", "c", "s")]
        weights = np.ones((2, channels, 8, 8), np.float32)
    else:
        nodes = [node("Flatten", "x", "f"), node("MatMul", "f w", "s")]
        weights = np.ones((64 * channels, 2), np.float32)
    model = graph_model([*nodes, node("Softmax", "s")], ["n", "c", 8, 8], w=weights)
    onnx.save(model, shell.folder / "m.onnx")
    assert "lanes" in shell("dxrun inspect m.onnx").stdout


@pytest.mark.parametrize(
    ("nodes", "constants", "reason"),
    [
        ([node("ConstantOfShape", "s", "c"), node("Add", "x c")], {"s": [1 << 28, 1]}, "limit"),
        ([node("Expand", "x s")], {"s": [1 << 40, 1, 1]}, "limit"),
        ([node("Tile", "x s")], {"s": [1, 1 << 27]}, "limit"),
        ([node("Reshape", "x s")], {"s": [1] * 9 + [-1]}, "limit of 8 axes"),
        ([node("MatMul", "x w")], {"w": WEIGHTS * np.nan}, "NaN"),
        ([node("Relu", "y", "a"), node("Relu", "a")], {}, "not defined"),
        ([node("Relu", "x", slope=2.0)], {}, "attribute slope"),
        ([node("Identity", "w")], {"w": WEIGHTS}, "does not depend"),
    ],
)
def test_a_graph_that_cannot_be_run_says_why(probe, nodes, constants, reason):
    assert reason in probe(graph_model(nodes, [1, 4], **constants), ROWS).refusal


def test_operators_may_be_listed_in_any_order(probe):
    model = graph_model([node("Neg", "a"), node("Sqrt", "x", "a")], ["n", 4])
    assert_close(probe(model, ROWS).scores, -np.sqrt(ROWS))


def test_one_of_several_outputs_is_chosen_by_name(probe):
    model = graph_model([node("Abs", "x", "a"), node("Neg", "x", "b")], ["n", 4], outputs="ab")
    assert "output_name to one of a, b" in probe(model, ROWS).refusal
    assert_close(probe(model, ROWS, output_name="b").scores, -ROWS)


def test_changed_bytes_are_refused_or_run_and_never_crash(probe, tmp_path):
    rng = np.random.default_rng(0)
    nodes = [
        node("Pad", "x pads", "p"),
        node("Conv", "p k", "c", strides=[1, 1], pads=[1, 0, 0, 1]),
        node("AveragePool", "c", "a", kernel_shape=[2, 2], ceil_mode=1),
        node("Transpose", "a", "t", perm=[0, 2, 3, 1]),
        node("Slice", "t one three one", "s"),
        node("ReduceMax", "s", "r", axes=[2]),
        node("Flatten", "r", "f"),
        node("Softmax", "f", axis=1),
    ]
    # As attributes they take a byte each, so that no change asks for gigabytes.
    for name, values in {"pads": [0, 0, 1, 0, 0, 0, 0, 1], "one": [1], "three": [3]}.items():
        nodes.insert(0, node("Constant", "", name, value_ints=values))
    model = graph_model(nodes, ["n", 1, 4, 4], k=np.ones((2, 1, 2, 2), np.float32))
    sound = np.frombuffer(model.SerializeToString(), np.uint8)
    images = rng.random((1, 4, 4, 1))
    refused = []
    for _ in range(600):
        damaged = sound.copy()
        damaged[rng.integers(len(sound))] = rng.choice([0, 1, 2, 3, 4, 7, 127, 255])
        damaged.tofile(tmp_path / "damaged.onnx")
        refused.append(bool(probe(tmp_path / "damaged.onnx", images).refusal))
    assert 0 < sum(refused) < len(refused)
