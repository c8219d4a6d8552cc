import gzip
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from dxreport.program import WITHOUT_UCX_HOOKS
from harness import MNIST, Shell, write_idx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it starts
os.environ |= WITHOUT_UCX_HOOKS

# Three small networks that dxrun trains on 12x12 colour images of bars.
TOY_LAYERS = [
    {
        "name": "conv",
        "type": "conv",
        "filters": 3,
        "size": 3,
        "padding": "same",
        "activation": "relu",
    },
    {"name": "pool", "type": "max_pool"},
    {"name": "flat", "type": "flatten"},
    {"name": "hidden", "type": "dense", "units": 24, "activation": "relu"},
    {"name": "logits", "type": "dense", "units": 3},
    {"name": "softmax", "type": "softmax"},
]
TOY_DATA = """\
name = "toy"
input = {height = 12, width = 12, channels = 3}
splits.train = {images = "train-images", labels = "train-labels"}
splits.test = {images = "test-images", labels = "test-labels"}
training = {epochs = 8, batch_size = 16}
"""
TOY_EXPERIMENT = """\
domain = "toy/domain.toml"
repetitions = 2
round_size = 16
seeds.count = 80
generator = {step = 0.1, max_steps = 12, lambda2 = 1}
constraint = {name = "occl", height = 6, width = 6}
guide = {name = "nc", threshold = 0.6}
vary = {"generator.mode" = ["released", "paper", "sound"]}
"""


@dataclass
class Subject:
    """A domain, with what other code needs to check dxrun's claims about it."""

    shell: Shell
    layers: list
    weights: list
    images: np.ndarray
    labels: np.ndarray


def toy_domain(with_weights):
    inline = ",\n".join(
        "{" + ", ".join(f"{k} = {v!r}" for k, v in layer.items()) + "}" for layer in TOY_LAYERS
    )
    return TOY_DATA + "".join(
        f'\n[[models]]\nname = "{name}"\n'
        + (f'weights = "{name}.h5"\n' if with_weights else "")
        + f"layers = [\n{inline}\n]\n"
        for name in "abc"
    )


def bars(count, rng):
    labels = rng.integers(0, 3, count)
    images = rng.integers(0, 140, (count, 12, 12, 3))
    for image, label in zip(images, labels, strict=True):
        image[4 * label : 4 * label + 3, :, label] += 70
    return images.astype(np.uint8), labels


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """One cache for all workers, so that stand-ins are trained once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture
def shell(tmp_path, cache):
    return Shell(tmp_path, DXRUN_CACHE=cache)


@pytest.fixture(scope="session")
def toy_files(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("toy")
    rng = np.random.default_rng(0)
    for split, count in [("train", 300), ("test", 120)]:
        images, labels = bars(count, rng)
        write_idx(folder / f"{split}-images", images)
        write_idx(folder / f"{split}-labels", labels)
    (folder / "untrained.toml").write_text(toy_domain(with_weights=False))
    (folder / "domain.toml").write_text(toy_domain(with_weights=True))
    Shell(folder, DXRUN_CACHE=cache)("dxrun train untrained.toml --out .")
    return folder, images, labels


@pytest.fixture
def toy(shell, toy_files):
    source, images, labels = toy_files
    folder = shutil.copytree(source, shell.folder / "toy")
    shell.write("toy.toml", TOY_EXPERIMENT)
    return Subject(shell, [TOY_LAYERS] * 3, [folder / f"{n}.h5" for n in "abc"], images, labels)


@pytest.fixture
def confident(toy):
    """The toy's models are right, but hardly sure. These have been trained for longer."""
    toy.shell("dxrun train toy/untrained.toml --set training.epochs=60 --out longer")
    for path in toy.weights:
        (toy.shell.folder / "longer" / path.name).replace(path)
    return toy


@pytest.fixture
def mislabelled(toy):
    """The toy's models make few errors, so some labels are changed."""
    labels = np.where(np.arange(len(toy.labels)) % 7 == 0, (toy.labels + 1) % 3, toy.labels)
    path = toy.shell.folder / "toy/test-labels"
    path.write_bytes(path.read_bytes()[:8] + labels.astype(np.uint8).tobytes())
    toy.labels = labels
    return toy


@pytest.fixture
def mnist(shell):
    """The real data and the DeepXplore authors' weights."""
    if not os.environ.get("DXRUN_DATA"):
        (pytest.fail if "DXRUN_FORBID_SKIPS" in os.environ else pytest.skip)("needs DXRUN_DATA")
    folders = [Path(folder).resolve() for folder in os.environ["DXRUN_DATA"].split(":") if folder]
    shell.env["DXRUN_DATA"] = ":".join(map(str, folders))

    def find(name):
        return next(folder / name for folder in folders if (folder / name).exists())

    def idx(kind, header):
        packed = find(MNIST["splits"]["test"][kind]).read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return Subject(
        shell,
        [model["layers"] for model in MNIST["models"]],
        [find(model["weights"]) for model in MNIST["models"]],
        idx("images", 16).reshape(-1, 28, 28, 1),
        idx("labels", 8),
    )
