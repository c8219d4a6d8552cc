"""Every experiment that comes with dxrun loads, and the examples run."""

import re
import shutil

import numpy as np
import onnx
import pytest
from harness import ROOT, errors
from probe import graph_model, node
from stand_ins import write_stand_ins

FILES = sorted((ROOT / "experiments").rglob("*.toml"))
# The tests' copy of CIFAR-10 has only the first of the five training batches.
FLAGS = {"cifar10_deephunter": "--set profile.count=100"}
# The stand-ins for large models have other layers.
FLAGS |= {
    f"{subject}_{study}": "--set 'neurons={}' --set 'measure.8.neurons={}'"
    for subject in ["resnet", "vit"]
    for study in ["adequacy", "prioritisation"]
} | {f"sst2_{study}": "--set 'neurons={}'" for study in ["adequacy", "prioritisation", "guidance"]}


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    return write_stand_ins(tmp_path_factory.mktemp("stand_ins"))


@pytest.fixture
def shipped(mnist, stand_ins):
    mnist.shell.env["DXRUN_DATA"] = f"{stand_ins}:{mnist.shell.env['DXRUN_DATA']}"
    return mnist.shell


def write_models_of_1000_classes(folder):
    nodes = [
        node("GlobalAveragePool", "x", "pooled"),
        node("Flatten", "pooled", "flat"),
        node("MatMul", "flat weights"),
    ]
    weights = np.random.default_rng(0).normal(size=(3, 1000)).astype(np.float32)
    (folder / "imagenet").mkdir()
    (folder / "photos").mkdir()
    (folder / "photos/classes.txt").write_text("".join(f"class{i}\n" for i in range(1000)))
    for name in ["resnet18", "resnet50", "resnet50_tv", "vgg16", "vit", "mobilenetv3"]:
        onnx.save(
            graph_model(nodes, [1, 3, 224, 224], weights=weights), folder / f"imagenet/{name}.onnx"
        )


@pytest.mark.parametrize("name", [file.stem for file in FILES])
def test_each_is_found_by_its_name_and_is_valid(shipped, name):
    # A run looks at its output only once its keys, models and data have loaded. That stops it
    # there, whereas `dxrun check` would go on to search for minutes.
    shipped.write("taken.h5", "")
    (file,) = [file for file in FILES if file.stem == name]
    if name.startswith(("resnet_", "vit_", "mobilenet_")) or "imagenet_nips" in file.read_text():
        write_models_of_1000_classes(shipped.folder)
        shipped.env["DXRUN_DATA"] = f"{shipped.folder}:{shipped.env['DXRUN_DATA']}"
    (error,) = errors(shipped(f"dxrun {name} {FLAGS.get(name, '')} --out taken.h5", status=2))
    assert "taken.h5 exists and is not a readable result" in error


def test_the_index_names_each_folder_and_each_example():
    index = (ROOT / "experiments/README.md").read_text()
    folders = {f"{path.name}/" for path in (ROOT / "experiments").iterdir() if path.is_dir()}
    examples = {file.stem for file in FILES if file.parent.name == "examples"}
    assert folders | examples <= set(re.findall(r"`(.*?)`", index))


def test_the_example_of_a_gate_passes(shipped):
    result = shipped.run("mnist_gate", "domain.training.epochs=1")
    assert result.tables["answer"].sentence[0].startswith("PASS")


def test_the_example_for_an_own_model_runs_as_a_copy_beside_the_files(shell, stand_ins):
    shutil.copytree(stand_ins, shell.folder / "mine")
    shutil.copy(ROOT / "experiments/examples/own_model.toml", shell.folder / "mine")
    assert shell.run("mine/own_model.toml").trials.confirmed[0] > 0
    shell("dxrun replay result.h5")
