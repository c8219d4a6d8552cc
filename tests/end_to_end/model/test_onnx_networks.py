"""Whole networks as their frameworks export them, against those frameworks."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from harness import ROOT
from onnxruntime import quantization
from PIL import Image
from probe import Probe, assert_close, graph_model, mix, node
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

RNG = np.random.default_rng(0)
IMAGES = RNG.random((3, 16, 16, 3), np.float32)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    running = Probe(tmp_path_factory.mktemp("probe"))
    yield running
    running.close()


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Gate(nn.Sequential):
    def forward(self, x):
        return x * super().forward(x)


class View(nn.Module):
    def forward(self, x):
        return x.reshape(x.size(0), -1)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 12, 4, 4)
        self.token = nn.Parameter(torch.randn(1, 1, 12))
        self.places = nn.Parameter(torch.randn(1, 17, 12))
        self.norm = nn.LayerNorm(12)
        self.attention = nn.MultiheadAttention(12, 3, batch_first=True)
        self.mlp = Residual(nn.LayerNorm(12), nn.Linear(12, 20), nn.GELU(), nn.Linear(20, 12))
        self.head = nn.Linear(12, 5)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.places
        normal = self.norm(x)
        x = x + self.attention(normal, normal, normal, need_weights=False)[0]
        return self.head(self.mlp(x)[:, 0])


def conv(inputs, outputs, size, **options):
    norm = nn.BatchNorm2d(outputs)
    for values in [norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var]:
        values.uniform_(0.5, 1.5)
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False, **options), norm


# Each with its neurons by layer, and the back end that it gets.
FAMILIES = {
    "mlp": (
        lambda: nn.Sequential(
            View(), nn.Linear(768, 9), nn.Tanh(), nn.Linear(9, 7), nn.GELU("tanh"), nn.Linear(7, 5)
        ),
        [9, 7, 5],
        None,
    ),
    "vgg": (
        lambda: nn.Sequential(
            *[*conv(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2), *conv(4, 6, 3), nn.ReLU()],
            *[nn.AdaptiveAvgPool2d(4), View(), nn.Linear(96, 8), nn.ReLU(), nn.Dropout()],
            nn.Linear(8, 5),
        ),
        [4, 4, 6, 6, 8, 5],
        "lanes",
    ),
    "resnet": (
        lambda: nn.Sequential(
            *[*conv(3, 4, 5, stride=2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)],
            *[Residual(*conv(4, 6, 3), nn.ReLU(), *conv(6, 4, 3)), nn.ReLU()],
            *[nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5)],
        ),
        [4, 4, 6, 4, 4, 4, 5],
        "lanes",
    ),
    "mobilenet": (
        lambda: nn.Sequential(
            *[*conv(3, 6, 3, stride=2), nn.Hardswish(), *conv(6, 6, 3, groups=6), nn.ReLU6()],
            Gate(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Hardsigmoid()),
            *[*conv(6, 8, 1), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)],
        ),
        [6, 6, 6, 6, 8, 8, 5],
        "torch",
    ),
    "vit": (Transformer, [12, 36, 12, 12, 20, 12, 12, 5], "torch"),
}


def export(network, path, batch=None, dynamo=False, **options):
    example = torch.zeros(batch or 2, 3, 16, 16)
    if batch is None and dynamo:
        options["dynamic_shapes"] = ({0: "batch"},)
    elif batch is None:
        options["dynamic_axes"] = {"x": {0: "batch"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (example,), path, input_names=["x"], dynamo=dynamo, **options)
    return path


def build(family):
    torch.manual_seed(0)
    return FAMILIES[family][0]().eval()


def by_torch(function, images=IMAGES):
    """Its values, and the gradient of their mix."""
    x = torch.tensor(images, requires_grad=True)
    values = function(x.permute(0, 3, 1, 2))
    (values * torch.from_numpy(mix(values.shape[1]))).sum().backward()
    return values.detach().numpy(), x.grad.numpy()


def assert_agrees(answer, expected, tolerance=1e-4):
    assert not answer.refusal
    assert_close(answer.scores, expected[0], tolerance)
    assert_close(answer.gradient, expected[1], tolerance)


def by_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return session.run(None, {session.get_inputs()[0].name: inputs})[0]


def softmax(logits):
    return torch.from_numpy(logits).softmax(1).numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_gradients_and_neurons_do_not_depend_on_the_exporter(probe, tmp_path, family):
    network = build(family)
    _, neurons, backend = FAMILIES[family]
    expected = by_torch(network)
    forms = [
        {"dynamo": True},
        {},
        {"batch": 1},
        {"batch": 3, "opset_version": 14, "do_constant_folding": False},
    ]
    for form in forms:
        path = export(network, tmp_path / "model.onnx", **form)
        answer = probe(path, IMAGES)
        assert_agrees(answer, expected)
        assert answer.neurons == neurons, form
        assert answer.backend == (backend or answer.backend), form
        if answer.backend == "lanes":
            assert_agrees(probe(path, IMAGES, "torch"), expected)


def test_a_neuron_is_a_channels_mean_after_batch_norm_and_activation(probe, tmp_path):
    network = build("mobilenet")
    path = export(network, tmp_path / "model.onnx", do_constant_folding=False)
    assert_agrees(probe(path, IMAGES, layer=1), by_torch(lambda x: network[:6](x).mean((2, 3))))


def test_a_relu_that_works_in_place_keeps_a_residual_sums_neurons(probe, tmp_path):
    network = build("resnet")
    path = export(network, tmp_path / "model.onnx")
    assert_agrees(probe(path, IMAGES, layer=4), by_torch(lambda x: network[:6](x).mean((2, 3))))


def test_a_transformers_channel_is_its_last_axis(probe, tmp_path):
    network = build("vit")
    seen = []
    path = export(network, tmp_path / "model.onnx")
    network.mlp[2].register_forward_hook(lambda _module, _input, output: seen.append(output))
    expected = by_torch(lambda x: (network(x), seen[-1].mean(1))[1])
    assert_agrees(probe(path, IMAGES, layer=4), expected)


def test_a_lenet_from_keras_takes_channels_last_and_runs_on_lanes(probe):
    path = ROOT / "tests/model/keras_lenet.onnx"
    images = IMAGES[:, :12, :12]
    answer = probe(path, images)
    assert (answer.backend, answer.neurons) == ("lanes", [3, 3, 4, 4, 6, 5, 5])
    assert_close(softmax(answer.scores), by_runtime(path, images))
    assert_agrees(probe(path, images, "torch"), (answer.scores, answer.gradient))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("classes", "activation", "zipmap"),
    [(2, "relu", True), (3, "logistic", True), (2, "tanh", False)],
)
def test_scikit_learns_classifiers_give_their_probabilities(probe, classes, activation, zipmap):
    rows = RNG.normal(1000, 30, (40, 6)).astype(np.float32)
    mlp = MLPClassifier((7, 4), activation, max_iter=20, random_state=0)
    pipeline = make_pipeline(StandardScaler(), mlp).fit(rows, np.arange(40) % classes)
    answer = probe(to_onnx(pipeline, rows[:1], options={"zipmap": zipmap}), rows)
    assert (answer.backend, answer.neurons) == ("lanes", [7, 4, classes, classes])
    assert_close(softmax(answer.scores), pipeline.predict_proba(rows))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_regressor_gives_its_value_also_from_doubles(probe):
    rows = RNG.normal(size=(40, 6))
    mlp = MLPRegressor(hidden_layer_sizes=(7,), max_iter=20, random_state=0).fit(rows, rows[:, 0])
    answer = probe(to_onnx(mlp, rows[:1]), rows)
    assert (answer.backend, answer.regresses, answer.neurons) == ("lanes", True, [7, 1])
    assert_close(answer.scores[:, 0], mlp.predict(rows))


def test_the_output_key_says_what_one_value_or_a_bare_list_is(probe):
    weights = RNG.uniform(0, 0.2, (4, 1)).astype(np.float32)
    rows = RNG.random((5, 4), np.float32)
    z = rows @ weights
    single = graph_model([node("MatMul", "x w")], ["n", 4], w=weights)
    assert_close(probe(single, rows).scores, z)
    assert_close(probe(single, rows, output="logits").scores, np.hstack([-z, z]) / 2)
    assert_close(probe(single, rows, output="probabilities").scores, np.log(np.hstack([1 - z, z])))
    several = graph_model([node("Abs", "x")], ["n", 4])
    assert_close(probe(several, rows, output="probabilities").scores, np.log(rows))
    assert np.isfinite(probe(several, 0 * rows, output="probabilities").scores).all()
    assert "needs one" in probe(several, rows, output="value").refusal


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_a_models_own_resize_and_crop_are_pillows(probe, name):
    images = RNG.random((1, 24, 37, 1), np.float32)  # from 24 to 22 rows, centres fall on edges
    model = graph_model([node("Flatten", "x")], ["n", 1, "h", "w"])
    for resize, (height, width) in [(10, (10, 15)), ([30, 14], (30, 14)), (22, (22, 33))]:
        answer = probe(model, images, resize=resize, filter=name, crop=[8, 10])
        resized = Image.fromarray(images[0, :, :, 0]).resize(
            (width, height), Image.Resampling[name.upper()]
        )
        top, left = round((height - 8) / 2), round((width - 10) / 2)
        assert_close(answer.scores[0], np.asarray(resized)[top : top + 8, left : left + 10].ravel())


@pytest.mark.parametrize("backend", ["lanes", "torch"])
def test_preprocessing_is_part_of_the_gradient(probe, tmp_path, backend):
    network = build("vgg")
    mean, std = torch.tensor([0.1, 0.2, 0.3]), torch.tensor([0.5, 1.0, 2.0])
    images = RNG.random((2, 20, 18, 3), np.float32)
    keys = {
        "unit": 2,
        "crop": 16,
        "channel_order": "bgr",
        "mean": mean.tolist(),
        "std": std.tolist(),
    }
    answer = probe(export(network, tmp_path / "model.onnx"), images, backend, **keys)

    def prepared(x):
        return ((x / 2)[:, :, 2:18, 1:17].flip(1) - mean[:, None, None]) / std[:, None, None]

    assert_agrees(answer, by_torch(lambda x: network(prepared(x)), images))


@pytest.mark.parametrize("backend", ["lanes", "torch"])
@pytest.mark.parametrize(("precision", "dtype"), [("fp16", torch.half), ("bf16", torch.bfloat16)])
def test_reduced_precision_rounds_like_the_format_and_keeps_the_gradient(
    probe, backend, precision, dtype
):
    rows = (RNG.normal(size=(40, 50)) * 10.0 ** RNG.integers(-9, 6, (40, 50))).astype(np.float32)
    rows[0, :4] = [65519, 65520, 1 + 2**-11, 1 + 2**-8]
    answer = probe(
        graph_model([node("Identity", "x")], ["n", 50]), rows, backend, precision=precision
    )
    np.testing.assert_array_equal(answer.scores, torch.from_numpy(rows).to(dtype).float())
    assert np.isinf(answer.scores[0, 1]) == (precision == "fp16")
    assert_close(answer.gradient, np.tile(mix(50), (40, 1)))

    torch.manual_seed(0)
    layer = nn.Linear(50, 30)
    constants = {"w": layer.weight.detach().numpy(), "b": layer.bias.detach().numpy()}
    model = graph_model([node("Gemm", "x w b", transB=1)], ["n", 50], **constants)
    rows = RNG.normal(size=(40, 50)).astype(np.float32)
    real = layer.to(dtype)(torch.from_numpy(rows).to(dtype)).detach().float().numpy()
    assert np.mean(probe(model, rows, backend, precision=precision).scores == real) > 0.99


def test_an_int8_copy_gives_onnx_runtimes_scores_and_nearly_the_full_gradient(probe, tmp_path):
    network = build("resnet")
    batch = IMAGES.transpose(0, 3, 1, 2)

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": batch}])

        def get_next(self):
            return next(self.batches, None)

    full, small = export(network, tmp_path / "full.onnx"), tmp_path / "int8.onnx"
    quantization.quantize_static(full, small, Calibration(), per_channel=True)
    assert "QuantizeLinear" in {step.op_type for step in onnx.load(small).graph.node}
    answer = probe(small, IMAGES)
    scores, gradient = by_torch(network)
    assert_close(answer.scores, by_runtime(small, batch), 1e-6)
    assert np.abs(answer.scores - scores).max() > 1e-4
    assert np.corrcoef(answer.gradient.ravel(), gradient.ravel())[0, 1] > 0.8
    assert answer.neurons == FAMILIES["resnet"][1]
