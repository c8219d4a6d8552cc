"""The onednn back end against PyTorch, with this CPU's instruction set and with AVX2."""

import warnings

import numpy as np
import pytest
import torch
from probe import Probe, assert_close, graph_model, mix, node
from torch import nn
from torch.nn import functional

IMAGES = np.random.default_rng(0).normal(size=(2, 15, 18, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    """The first may have gradients in bf16. The variable that would round its scores is ignored."""
    settings = [{"ONEDNN_DEFAULT_FPMATH_MODE": "BF16"}, {"ONEDNN_MAX_CPU_ISA": "AVX2"}]
    running = [Probe(tmp_path_factory.mktemp("probe"), **variables) for variables in settings]
    yield running
    for probe in running:
        probe.close()


class Apply(nn.Module):
    """A function of the input and of some layers."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def attention(x, project, norm):
    tokens = norm(x.flatten(2).transpose(1, 2))
    parts = project(tokens).reshape(1, -1, 3, 2, 5).permute(2, 0, 3, 1, 4)
    heads = functional.scaled_dot_product_attention(*parts.unbind())
    return heads.transpose(1, 2).flatten(2)[:, ::7]


def shuffle(x, conv):
    left, right = x.chunk(2, 1)
    joined = torch.cat([left, conv(right)], 1)
    return joined.reshape(1, 2, 10, 15, 18).transpose(1, 2).reshape(x.shape)


def spelled_out_norm(x):
    centred = x - x.mean(1, keepdim=True)
    return centred / (centred.pow(2).mean(1, keepdim=True) + 1e-5).sqrt()


def activations(x):
    functions = [torch.tanh, torch.sigmoid, torch.erf, torch.abs, torch.exp, functional.gelu]
    functions += [functional.silu, functional.hardswish, functional.hardsigmoid, functional.relu6]
    functions += [functional.leaky_relu, functional.elu, functional.mish, nn.GELU("tanh")]
    return torch.cat([function(2 * x[:, :2]) for function in functions], 1)


# Each takes 20 channels of 15x18.
BLOCKS = {
    "winograd": lambda: nn.Sequential(
        *[nn.Conv2d(20, 32, 1), nn.Conv2d(32, 80, 3, padding=1), nn.Tanh()],
        *[nn.Conv2d(80, 48, 3, padding=(0, 2)), nn.Conv2d(48, 3, 1)],
    ),
    "groups": lambda: nn.Sequential(
        *[nn.Conv2d(20, 20, 5, 2, 2, groups=20), nn.Conv2d(20, 40, 3, groups=20)],
        *[nn.Conv2d(40, 12, (1, 3), groups=4), nn.Conv2d(12, 9, 2, padding=1, dilation=3)],
    ),
    "pools": lambda: nn.Sequential(
        nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    ),
    "squeeze_excite": lambda: Apply(
        lambda x, gate: x * gate(x.mean((2, 3), keepdim=True)).sigmoid(), nn.Conv2d(20, 20, 1)
    ),
    "whole_window": lambda: nn.Sequential(nn.Conv2d(20, 11, (15, 18)), nn.ReLU()),
    "attention": lambda: Apply(attention, nn.Linear(20, 30), nn.LayerNorm(20)),
    "channels_last": lambda: Apply(
        lambda x, norm, dense: x - dense(norm(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2),
        nn.LayerNorm((18, 20)),
        nn.Linear(20, 20),
    ),
    "products": lambda: Apply(lambda x: x[:, :1] @ x.transpose(2, 3) @ x[..., :1]),
    "shuffle": lambda: Apply(shuffle, nn.Conv2d(10, 10, 1)),
    "spelled_out_norm": lambda: Apply(spelled_out_norm),
    "group_norm": lambda: nn.Sequential(nn.GroupNorm(4, 20), nn.Softmax(2)),
    "activations": lambda: Apply(activations),
    "where": lambda: Apply(lambda x: torch.where(x.log().isnan(), 3 * x, x * x)),
    "padding": lambda: Apply(
        lambda x: functional.pad(functional.pad(x, (2, 3, 0, 1), "reflect"), (1, 0, 2, 0), value=2)
    ),
    "resizing": lambda: nn.Sequential(
        nn.Upsample(scale_factor=2), nn.Upsample((7, 11), mode="bilinear")
    ),
}


def exported(network, path):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.eval(), (torch.zeros(1, 3, 15, 18),), path, dynamo=False)
    return path


@pytest.mark.parametrize("block", BLOCKS)
def test_scores_and_gradients_are_pytorchs(probes, tmp_path, block):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 20, 3, padding=1), BLOCKS[block](), nn.Flatten())
    x = torch.tensor(IMAGES, requires_grad=True)
    scores = torch.cat([network(image[None].permute(0, 3, 1, 2)) for image in x])
    (scores @ torch.from_numpy(mix(scores.shape[1]))).sum().backward()
    path = exported(network, tmp_path / "model.onnx")
    for probe, tolerance in zip(probes, [2e-2, 1e-4], strict=True):
        answer = probe(path, IMAGES, "onednn", output="logits")
        assert answer.backend == "onednn", answer.refusal
        assert_close(answer.scores, scores.detach().numpy(), 1e-5)
        assert_close(answer.gradient, x.grad.numpy(), tolerance)


def test_neurons_and_a_models_own_resizing_are_those_of_the_torch_back_end(probes, tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 20, 3), nn.GELU(), BLOCKS["attention"](), nn.Flatten())
    path = exported(network, tmp_path / "model.onnx")
    keys = {"resize": [16, 21], "crop": [15, 18], "channel_order": "bgr", "mean": [0.1, 0.2, 0.3]}
    for layer in range(2):
        ours, theirs = (
            probes[1](path, IMAGES, backend, layer, output="logits", **keys)
            for backend in ["onednn", "torch"]
        )
        assert_close(ours.scores, theirs.scores)
        assert_close(ours.gradient, theirs.gradient)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        *[(name, {}) for name in ["Relu", "Sigmoid", "Tanh", "Erf", "HardSigmoid", "HardSwish"]],
        *[(name, {}) for name in ["LeakyRelu", "Softmax", "GlobalAveragePool"]],
        ("Gelu", {"approximate": "tanh"}),
        ("MaxPool", {"kernel_shape": [1, 2]}),
    ],
)
def test_nan_and_infinity_pass_as_on_the_torch_back_end(probes, operator, attributes):
    image = np.ones((1, 6, 2, 1))
    image[0, :3, 0, 0] = image[0, 3:, 1, 0] = [np.nan, np.inf, -np.inf]
    steps = [node(operator, "x", "z", **attributes), node("Identity", "x", "same")]
    steps += [node("Flatten", "z", "left"), node("Flatten", "same", "right")]
    model = graph_model([*steps, node("Concat", "left right", axis=1)], [1, 1, 6, 2], 20)
    expected = probes[0](model, image, "torch", output="logits").scores
    for probe in probes:
        found = probe(model, image, "onednn", output="logits").scores
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_nan_in_one_pixel_reaches_the_scores_of_a_convolutional_network(probes, tmp_path):
    layers = [nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU6(), nn.MaxPool2d(2)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(4))
    network(torch.zeros(1, 3, 15, 18))
    images = IMAGES.copy()
    images[0, 7, 7, 1] = np.nan
    for probe in probes:
        scores = probe(exported(network, tmp_path / "model.onnx"), images, "onednn").scores
        assert np.isnan(scores[0]).all()
        assert np.isfinite(scores[1]).all()
