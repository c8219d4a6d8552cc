"""The cifar10 domain, and residual networks on lanes beside ONNX Runtime."""

import gzip
import io
import tarfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from dxrun.pretrained import cifar_resnet
from harness import errors
from onnx import numpy_helper

IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
# Each file's preprocessing, and how many of the 10,000 test images its source says it gets right.
MODELS = {
    "cifar10/models/resnet20.onnx": (IMAGENET, 9173),
    "cifar10/models/resnet32.onnx": (IMAGENET, 9263),
    "deephunter/resnet20.onnx": (
        {"unit": 1, "mean": [125.307, 122.95, 113.865], "std": [62.9932, 62.0887, 66.7048]},
        9174,
    ),
    "diversity/cifar10_resnet20.onnx": ({"mean": 0.5}, 8616),
}


@pytest.fixture
def data(mnist):
    folders = map(Path, mnist.shell.env["DXRUN_DATA"].split(":"))
    return next(folder for folder in folders if (folder / "cifar10").exists())


def array(data, name):
    return np.load(io.BytesIO(gzip.decompress((data / f"cifar10/{name}.npy.gz").read_bytes())))


def logits(model, images):
    session = onnxruntime.InferenceSession(model)
    pixels = (images / 255 - IMAGENET["mean"]) / IMAGENET["std"]
    batch = pixels.transpose(0, 3, 1, 2).astype(np.float32)
    return session.run(None, {session.get_inputs()[0].name: batch})[0]


@pytest.mark.parametrize("file", MODELS)
def test_each_published_resnet_runs_on_lanes_with_its_accuracy(shell, data, file):
    keys, right = MODELS[file]
    entry = ", ".join(f"{key} = {value}" for key, value in keys.items())
    shell.write(
        "e.toml",
        'domain = "cifar10"\nseeds.count = "all"\ngenerator.name = "none"\nguide.name = "none"\n'
        'oracle.name = "wrong"\nmeasure = []\nkeep_inputs = false\n',
    )
    result = shell.run("e.toml", f'domain.models=[{{file = "{data / file}", {entry}}}]')
    assert result.attrs["backend"] == "lanes"
    assert len(result.findings) == 10_000 - right


def test_confirmed_findings_hold_in_onnx_runtime_on_any_ranks(shell, data):
    settings = ["seeds.count=40", "repetitions=1", "generator.max_steps=6", "constraint.name=occl"]
    result = shell.run("cifar10_table", *settings)
    assert result.attrs["backend"] == "lanes"
    assert result.digest == shell.run("cifar10_table", *settings, ranks=2, out="two.h5").digest
    confirmed = result.findings.confirmed.to_numpy() == 1
    assert (confirmed & (result.findings.step > 0)).sum() > 5
    answers = [
        logits(data / f"cifar10/models/resnet{depth}.onnx", result.inputs[confirmed]).argmax(1)
        for depth in (20, 32)
    ]
    assert (answers[0] != answers[1]).all()
    sound = result.findings.trial[confirmed] == 1  # the other mode's answers are before clipping
    assert np.array_equal(np.transpose(answers)[sound], result.outputs[confirmed][sound])


def pack(path, batches):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in ({"readme.html": b"<html>"} | batches).items():
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def test_the_binary_archive_reads_as_the_arrays_do(shell, data):
    images, labels = array(data, "test_images")[:70], array(data, "test_labels")[:70]
    records = np.column_stack([labels, images.transpose(0, 3, 1, 2).reshape(70, -1)])
    batches = {f"data_batch_{i + 1}.bin": records[10 * i :][:10].tobytes() for i in range(5)}
    batches["test_batch.bin"] = records[50:].tobytes()
    settings = ["seeds={order = 'file', count = 20}", "repetitions=1", "generator.max_steps=2"]
    arrays = shell.run("cifar10_table", *settings, "domain.splits.test.rows=[50, 70]")
    assert "test_images.npy" in arrays.experiment
    assert "binary.tar" not in arrays.experiment

    archive = shell.folder / "cifar10/cifar-10-binary.tar.gz"
    pack(archive, batches)
    shell.env["DXRUN_DATA"] += f":{shell.folder}"
    packed = shell.run("cifar10_table", *settings, out="packed.h5")
    assert "test_images.npy" not in packed.experiment
    assert len(packed.findings) > 0
    assert packed.findings.equals(arrays.findings)
    assert np.array_equal(packed.inputs, arrays.inputs)
    refusal = shell("dxrun cifar10_table --set seeds.split=train --set seeds.count=51", status=2)
    assert "the train split has only 50" in refusal.stderr

    faults = {
        "is cut off": batches | {"test_batch.bin": records.tobytes()[:-1]},
        "has label 10": batches | {"test_batch.bin": b"\n" * 3073},
        'holds no batch "test_batch.bin"': {},
    }
    for cause, members in faults.items():
        pack(archive, members)
        assert cause in errors(shell("dxrun cifar10_table", status=2))[0]


def test_missing_files_are_refused_with_how_to_get_them(shell):
    refusal = shell("dxrun cifar10_table", status=2).stderr
    assert "`dxrun fetch cifar10` gets it" in refusal
    assert "`dxrun fetch cifar10-resnet20` gets it" in refusal


def test_the_export_rebuilds_the_published_network_from_its_weights(data, tmp_path):
    published = onnx.load(data / "cifar10/models/resnet32.onnx")
    weights = {t.name: numpy_helper.to_array(t) for t in published.graph.initializer}
    state = {f"module.{k}": torch.tensor(v) for k, v in weights.items() if v.dtype.kind == "f"}
    torch.save({"state_dict": state}, tmp_path / "a.th", _use_new_zipfile_serialization=False)
    cifar_resnet.export([tmp_path / "a.th"], tmp_path / "a.onnx")
    built = onnx.load(tmp_path / "a.onnx")
    onnx.checker.check_model(built, full_check=True)
    assert [node.name for node in built.graph.node] == [node.name for node in published.graph.node]
    images = array(data, "test_images")[:8]
    np.testing.assert_allclose(
        logits(built.SerializeToString(), images),
        logits(published.SerializeToString(), images),
        atol=1e-5,
    )


def test_batch_size_sets_the_slots_of_torch_and_says_that_lanes_has_none(toy):
    shell = toy.shell
    settings = ["seeds.count=8", "repetitions=1"]
    usual = shell.run("toy.toml", *settings, flags="--backend torch")
    larger = shell.run("toy.toml", *settings, "batch_size=48", flags="--backend torch")
    assert (usual.timing["slots"], larger.timing["slots"]) == (32, 48)
    assert "batch_size = 48" in larger.experiment
    assert "batch_size has no effect" in shell("dxrun check toy.toml --set batch_size=48").stderr
    assert "batch_size" in errors(shell("dxrun toy.toml --set batch_size=0", status=2))[0]
