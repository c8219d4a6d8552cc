"""Neurons over tokens, layers by pattern, and what ImageNet's sizes need, against PyTorch."""

import warnings

import numpy as np
import pytest
import torch
from probe import Probe, assert_close, mix
from torch import nn

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
IMAGES = PIXELS.astype(np.float32) / 255
EXPERIMENT = """\
repetitions = 1
seeds.count = "all"
generator.name = "none"
guide.name = "none"
[domain]
input = {height = 8, width = 8, channels = 3}
splits.train = {images = "images.npy", labels = "labels.npy"}
splits.test = {images = "images.npy", labels = "labels.npy"}
models = [{file = "vit.onnx", output = "logits"}]
"""


class Transformer(nn.Module):
    def __init__(self, wide=20):
        super().__init__()
        self.patches = nn.Conv2d(3, 12, 4, 4)
        self.token = nn.Parameter(torch.randn(1, 1, 12))
        self.attention = nn.MultiheadAttention(12, 3, batch_first=True)
        self.widen, self.activation, self.narrow = (
            nn.Linear(12, wide),
            nn.ReLU(),
            nn.Linear(wide, 12),
        )
        self.norm, self.head = nn.LayerNorm(12), nn.Linear(12, 5)

    def forward(self, x):
        x = torch.cat([self.token, self.patches(x).flatten(2).transpose(1, 2)], 1)
        x = x + self.attention(x, x, x, need_weights=False)[0]
        x = x + self.narrow(self.activation(self.widen(x)))
        return self.head(self.norm(x)[:, 0])


def export(network, path, side=8):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.eval(), (torch.zeros(1, 3, side, side),), path, dynamo=False)


def project(folder, **options):
    torch.manual_seed(0)
    network = Transformer(**options)
    export(network, folder / "vit.onnx")
    np.save(folder / "images.npy", PIXELS)
    np.save(folder / "labels.npy", np.arange(len(PIXELS)) % 5)
    (folder / "vit.toml").write_text(EXPERIMENT)
    return network


def hooked(network, module, read, images=IMAGES):
    """What `read` makes of a module's input and output, and the gradient of its mix."""
    seen = []
    hook = module.register_forward_hook(lambda _, given, made: seen.append(read(given[0], made)))
    x = torch.tensor(images, requires_grad=True)
    for image in x:
        network(image[None].permute(0, 3, 1, 2))
    hook.remove()
    values = torch.cat(seen)
    (values @ torch.from_numpy(mix(values.shape[1]))).sum().backward()
    return values.detach().numpy(), x.grad.numpy()


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    running = Probe(tmp_path_factory.mktemp("probe"), ONEDNN_MAX_CPU_ISA="AVX2")
    yield running
    running.close()


@pytest.mark.parametrize("backend", ["torch", "onednn"])
@pytest.mark.parametrize("tokens", ["mean", "first", "last"])
def test_neurons_over_tokens_and_their_gradients_are_those_of_hooks(
    probe, tmp_path, backend, tokens
):
    network = project(tmp_path)
    rule = {"mean": lambda x: x.mean(1), "first": lambda x: x[:, 0], "last": lambda x: x[:, -1]}
    pick = rule[tokens]
    neurons = {
        "tokens": tokens,
        "layers": ["patches/*", "attention/Gemm", "widen/*", "last_hidden"],
    }
    for layer, (module, read) in enumerate(
        [
            (network.patches, lambda _, made: made.mean((2, 3))),
            (network.attention, lambda _, made: pick(made[0])),
            (network.activation, lambda _, made: pick(made)),
            (network.head, lambda given, _: given),
        ]
    ):
        answer = probe(tmp_path / "vit.onnx", IMAGES[:2], backend, layer, neurons=neurons)
        assert answer.neurons == [12, 12, 20, 12], answer.refusal
        values, gradient = hooked(network, module, read, IMAGES[:2])
        assert_close(answer.scores, values)
        assert_close(answer.gradient, gradient)


@pytest.mark.parametrize(
    ("neurons", "expected"),
    [
        ({}, [12, 36, 12, 12, 20, 12, 12, 5]),
        ({"layers": ["all", "last_hidden"]}, [12, 36, 12, 12, 20, 12, 12, 12, 5]),
        ({"layers": ["!attention/*", "!logits"]}, [12, 12, 20, 12, 12]),
        ({"layers": ["*/MatMul", "!narrow/*"]}, [36, 20]),
        ({"layers": ["last_hidden", "!Add*"]}, [12]),
        ({"layers": ["!mlp/*"]}, 'no layer "mlp/*" has neurons'),
        ({"layers": ["!*"]}, "leaves no neurons"),
        ({"tokens": "first", "layers": ["patches/*"]}, "none of the chosen layers is a sequence"),
        ({"tokens": "last", "unit": "element"}, 'needs unit = "channel"'),
    ],
)
def test_patterns_choose_layers_and_what_would_do_nothing_is_refused(
    probe, tmp_path, neurons, expected
):
    project(tmp_path)
    answer = probe(tmp_path / "vit.onnx", IMAGES[:1], "onednn", neurons=neurons)
    assert expected in answer.refusal if isinstance(expected, str) else answer.neurons == expected


def test_criteria_read_the_classifiers_input_and_each_rule_has_its_own_profile(shell):
    network = project(shell.folder)
    measures = ["{name='nearest', label='nearest', layers=['last_hidden'], threshold=0.08}"]
    measures += ["{name='mdsc', label='usual'}", "{name='nc', label='nc'}"]
    measures += ["{name='mdsc', label='alone', neurons.layers=['last_hidden'], layers=['all']}"]
    for tokens in ["mean", "first"]:
        neurons = f"neurons={{layers=['narrow/*'], tokens='{tokens}'}}"
        measures.append(f"{{name='snac', label='{tokens}', profile.count=5, {neurons}}}")
    result = shell.run("vit.toml", f"measure=[{', '.join(measures)}]", flags="--backend onednn")
    ours = result.coverage.query("suite == 'seeds'").set_index("criterion")
    assert ours.total["nc"] == 121
    assert ours.covered["usual"] == ours.covered["alone"] > 10

    kept = []
    for vector in hooked(network, network.head, lambda given, _: given)[0]:
        if all(np.linalg.norm(vector - other) > 0.08 for other in kept):
            kept.append(vector)
    assert 1 < ours.covered["nearest"] == len(kept) < len(IMAGES)
    for tokens, read in [("mean", lambda _, x: x.mean(1)), ("first", lambda _, x: x[:, 0])]:
        values = hooked(network, network.narrow, read)[0]
        assert ours.covered[tokens] == (values.max(0) > values[:5].max(0)).sum()


def test_nlc_on_a_wide_model_is_the_mean_absolute_covariance(shell):
    """There are more inputs than the narrow layer has neurons, and fewer than the wide one."""
    network = project(shell.folder, wide=2100)
    measure = "measure=[{name='nlc', neurons.layers=['widen/*', 'narrow/*']}]"
    result = shell.run("vit.toml", measure, flags="--backend onednn")
    expected = sum(
        np.abs(np.cov(hooked(network, module, lambda _, x: x.mean(1))[0].T, bias=True)).mean()
        for module in [network.activation, network.narrow]
    )
    (found,) = result.coverage.query("suite == 'seeds'").covered
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_validity_score_sees_a_large_image_as_the_means_of_squares(shell):
    """225x225x3 is seen in squares of 4, of which the last are cut short."""
    rng = np.random.default_rng(0)
    coarse = rng.integers(60, 200, (24, 57, 57, 3), np.uint8)
    images = coarse.repeat(4, 1).repeat(4, 2)[:, :225, :225]
    within, across = images[0].copy(), images[0].copy()
    for image, column in [(within, 2), (across, 3)]:
        image[:, column::4][:, :55] += 50
        image[:, column + 1 :: 4][:, :55] -= 50
    np.save(shell.folder / "images.npy", images)
    np.save(shell.folder / "labels.npy", np.zeros(24, int))
    np.save(shell.folder / "tried.npy", [images[0], within, across])
    np.save(shell.folder / "wrong.npy", np.ones(3, int))
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
    network[2].bias.data = torch.tensor([9.0, 0.0])
    export(network, shell.folder / "vit.onnx", 225)
    shell.write("vit.toml", EXPERIMENT.replace("= 8", "= 225"))
    settings = ["validity={name='autoencoder', epochs=1}", "oracle.name=wrong", "measure=[]"]
    settings.append("domain.splits.test={images='tried.npy', labels='wrong.npy'}")
    usual, same, other = shell.run("vit.toml", *settings).findings.sort_values("seed").strangeness
    assert 0 < usual == same != other
