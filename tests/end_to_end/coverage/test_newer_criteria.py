"""cc, lscd, idc and risk, against NumPy and against values that others measured."""

import numpy as np
import pytest
from harness import errors, layer_outputs, probabilities
from scipy.spatial.distance import cdist

SEEDS = """\
domain = "toy/domain.toml"
models = [0]
seeds = {count = "all", order = "file"}
generator.name = "none"
guide.name = "none"
"""


def score(toy, measure, *settings):
    toy.shell.write("e.toml", SEEDS)
    result = toy.shell.run("e.toml", f"measure=[{measure}]", *settings)
    return result.coverage.query("suite == 'seeds'").covered.item()


def neurons(toy, images):
    outputs = layer_outputs(toy.layers[0], toy.weights[0], images)
    return [x.reshape(*x.shape[:2], -1).mean(2) for x in outputs]


def training(toy):
    folder = toy.shell.folder / "toy"
    images = np.fromfile(folder / "train-images", np.uint8, offset=20).reshape(-1, 12, 12, 3)
    return images, np.fromfile(folder / "train-labels", np.uint8, offset=8)


def test_cc_counts_each_layers_vectors_by_their_squared_distance(toy):
    count = 0
    for layer in neurons(toy, toy.images):
        kept = [layer[0]]
        for vector in layer[1:]:
            kept += [vector] * bool(cdist([vector], kept, "sqeuclidean").min() > 0.003)
        count += len(kept)
    assert 10 < count == score(toy, "{name='cc', threshold=0.003}")


def test_lscd_goes_by_the_true_classes(mislabelled):
    toy = mislabelled
    images, labels = training(toy)
    labels[:60] = (labels[:60] + 1) % 3
    path = toy.shell.folder / "toy/train-labels"
    path.write_bytes(path.read_bytes()[:8] + labels.tobytes())
    *_, hidden, logits, _ = neurons(toy, images)
    own = neurons(toy, toy.images)[-3]
    by_class = [
        np.linalg.norm(
            own[toy.labels == c] - hidden[(labels == c) & (logits.argmax(1) == c)].mean(0), axis=1
        ).mean()
        for c in range(3)
    ]
    assert score(toy, "{name='lscd'}") == pytest.approx(np.mean(by_class), 1e-4)


def test_risk_is_what_the_manual_says(confident):
    toy = confident
    images, _ = training(toy)
    known, known_classes = neurons(toy, images)[-3], probabilities(toy, images).argmax(1)
    apart = cdist(known, known) + np.diag(np.full(len(known), np.inf))
    usual = (known_classes[np.argsort(apart)[:, :10]] != known_classes[:, None]).mean()
    weight, radius = max(0, 1 - usual / 0.2) / 2, np.sort(apart.min(1))[len(known) // 2] / 2

    # Blends lie between the classes, and each comes with a near-copy and a copy.
    blends = (toy.images[:40] // 2 + toy.images[40:80] // 2).astype(np.uint8)
    suite = np.concatenate([blends, blends + 1, blends])
    np.save(toy.shell.folder / "suite.npy", suite)
    p, hidden = probabilities(toy, suite), neurons(toy, suite)[-3]
    second, top = np.argsort(p)[:, -2:].T
    dissent = (known_classes[np.argsort(cdist(hidden, known))[:, :10]] != top[:, None]).mean(1)
    risks = (1 - weight) * (1 - p.max(1)) + weight * dissent
    overlap = np.clip(1 - (cdist(hidden, hidden) / radius) ** 2, 0, 1) * (top[:, None] == top)
    sums = np.zeros((3, 3))
    for i, risk in enumerate(risks):
        shared = overlap[i, :i] * np.minimum(risks[:i], risk)
        sums[top[i], second[i]] += risk - shared.max(initial=0)
    assert weight > 0
    assert dissent.any()
    assert risks[:40].sum() / 2 < sums.sum() < risks[:80].sum()
    found = score(toy, "{name='risk'}", "domain.splits.test={images='suite.npy'}")
    assert found == pytest.approx((sums - np.expm1(-sums)).sum(), 1e-3)


@pytest.mark.parametrize(
    ("domain", "encoder", "expected"),
    [
        ("mnist", "file='idc/btcvae_mnist_6.onnx', resize=32", [1.221, 10.88, 59.34]),
        ("cifar10", "file='idc/btcvae_cifar10_32.onnx'", [1.242, 11.36]),
    ],
)
def test_idc_has_the_values_that_its_definition_gives(mnist, domain, encoder, expected):
    mnist.shell.write("e.toml", SEEDS.replace("toy/domain.toml", domain))
    settings = [
        f"measure=[{{name='idc', encoder={{{encoder}}}}}]",
        "profile={split='test', count=2000}",
        f"vary.seeds.count={[100, 1000, 10000][: len(expected)]}",
    ]
    rows = mnist.shell.run("e.toml", *settings).coverage.query("suite == 'seeds'")
    assert list(100 * rows.covered / rows.total) == pytest.approx(expected, 3e-3)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("measure=[{name='idc'}]", "is required, as in encoder"),
        ("measure=[{name='idc', encoder.file='idc/btcvae_mnist_6.onnx'}]", "32"),
        (
            "guide={name='idc', encoder={file='idc/btcvae_mnist_6.onnx', resize=32}}",
            "only a measure",
        ),
    ],
)
def test_idc_says_what_it_lacks(mnist, setting, cause):
    mnist.shell.write("e.toml", 'domain = "mnist"\n')
    assert cause in errors(mnist.shell(f'dxrun check e.toml --set "{setting}"', status=2))[0]
