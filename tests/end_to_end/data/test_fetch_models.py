"""The shipped catalogue, with tiny models on a local mirror in the places of the published ones."""

import hashlib
import io
import os
import shutil
import sys
import tarfile
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tiny_classifiers as tiny
import tomli_w
import torch
from harness import ROOT, errors
from PIL import Image
from safetensors.torch import save_file

CATALOGUE = ROOT / "configs/catalogue/public.toml"
NETWORKS = {
    "cifar10-resnet20": partial(tiny.cifar_resnet, 1),
    "cifar10-resnet32": partial(tiny.cifar_resnet, 2),
    "vgg16": tiny.vgg,
    "vgg19": tiny.vgg,
    "resnet18": partial(tiny.resnet, [3, 3]),
    "resnet50": partial(tiny.resnet, [1, 3, 1]),
    "resnet50-tv": partial(tiny.resnet, [1, 3, 1]),
    "mobilenetv3": tiny.mobilenet,
    "vit": tiny.Vit,
}


def save_checkpoint(state, path):
    torch.save({"best_prec1": 9.5, "state_dict": state}, path, _use_new_zipfile_serialization=False)


def save_cifar10(path):
    records = np.random.default_rng(0).integers(0, 10, (4, 3073), np.uint8).tobytes()
    with tarfile.open(path, "w:gz") as archive:
        for batch in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{batch}.bin")
            member.size = len(records)
            archive.addfile(member, io.BytesIO(records))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A folder with one folder for each collection, and the networks whose weights are there."""
    folder = tmp_path_factory.mktemp("published")
    torch.manual_seed(0)
    networks = {name: tiny.randomised(make()) for name, make in NETWORKS.items()}
    for entry in tomllib.loads(CATALOGUE.read_text())["collection"]:
        name = entry["name"]
        (own := folder / name).mkdir()
        if name == "vit":
            networks[name].inner.save_pretrained(own)
        elif name in networks and name.startswith("cifar10"):
            state = tiny.named(module=networks[name]).state_dict()
            save_checkpoint(state, own / Path(entry["files"][0]["path"]).name)
        elif name in networks:
            save_file(networks[name].state_dict(), own / "model.safetensors")
    shutil.copy(folder / "vit/config.json", folder / "imagenet-classes")
    save_cifar10(folder / "cifar10/cifar-10-binary.tar.gz")
    return folder, networks


class Files(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path.split("/")[1])

    def log_error(self, *_):
        pass


class Mirror:
    def __init__(self, shell, folder, server):
        self.shell, self.folder, self.asked = shell, folder, server.asked
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.pin()

    def pin(self):
        catalogue = tomllib.loads(CATALOGUE.read_text())
        for entry in catalogue["collection"]:
            for file in entry.get("files", []):
                entry["url"] = f"{self.url}/{entry['name']}/"
                if (path := self.folder / entry["name"] / Path(file["path"]).name).exists():
                    file["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
                    if "bytes" in file:
                        file["bytes"] = path.stat().st_size
        self.shell.write("catalogue.toml", tomli_w.dumps(catalogue))

    def export(self, name):
        (path,) = (self.shell.folder / "cache/exports" / name).iterdir()
        return path


@pytest.fixture
def mirror(shell, published):
    folder = shutil.copytree(published[0], shell.folder / "served")
    # This Python has NumPy and nothing else, so a recipe that needs more fails.
    (packages := shell.folder / "packages").mkdir()
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / part.name).symlink_to(part)
    bare = shell.write("python", f'#!/bin/sh\nPYTHONPATH={packages} exec {sys.executable} -S "$@"')
    bare.chmod(0o755)
    shell.env["DXRUN_PYTHON"] = str(bare)
    shell.env["DXRUN_CATALOGUE"] = str(shell.folder / "catalogue.toml")
    shell.env["DXRUN_CACHE"] = str(shell.folder / "cache")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield Mirror(shell, folder, server)
        server.shutdown()


def assert_same_logits(network, path, side):
    onnx.checker.check_model(path, full_check=True)
    pixels = torch.randn(2, 3, side, side, generator=torch.Generator().manual_seed(0))
    (logits,) = onnxruntime.InferenceSession(path).run(None, {"pixels": pixels.numpy()})
    np.testing.assert_allclose(logits, network(pixels).detach(), atol=1e-4, rtol=1e-4)
    assert abs(logits[0] - logits[1]).max() > 1e-3, "the network ignores its input"


def test_one_command_leaves_cifar10_runnable(shell, mirror, published):
    for error in errors(shell("dxrun cifar10_table", status=2)):
        assert "`dxrun fetch cifar10`" in error
    shell("dxrun fetch cifar10")
    result = shell.run("cifar10_table", "seeds.count=2", "repetitions=1")
    assert list(result.models.name) == ["resnet20", "resnet32"]
    for name in ["cifar10-resnet20", "cifar10-resnet32"]:
        assert_same_logits(published[1][name], mirror.export(name), 32)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["vgg16", "resnet18", "resnet50", "mobilenetv3", "vit"])
def test_one_model_comes_alone_with_the_layers_that_pytorch_exports(shell, mirror, published, name):
    shell(f"dxrun fetch {name}")
    assert set(mirror.asked) == {name}
    network, ours = published[1][name], mirror.export(name)
    assert_same_logits(network, ours, 224)
    ports = {"input_names": ["pixels"], "output_names": ["logits"]}
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 224, 224),),
        shell.folder / ours.name,
        dynamic_axes={"pixels": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
        **ports,
    )
    layers = [
        shell(f"dxrun inspect {path}").stdout.partition("\nlayer ")[2].partition("SHA-256")[0]
        for path in (ours, ours.name)
    ]
    assert "/Gemm" in layers[0]
    assert layers[0] == layers[1]


@pytest.mark.parametrize(
    ("name", "domains"),
    [("imagenet", ["imagenet", "imagenet_vit"]), ("imagenet-labelled", ["imagenet_labelled"])],
)
def test_only_imagenets_images_are_left_to_the_user(shell, mirror, name, domains):
    said = shell(f"dxrun fetch {name}", status=1).stdout.splitlines()
    (shell.folder / "data/imagenet").mkdir(parents=True)
    (photo := shell.folder / "data/photos/a.png").parent.mkdir()
    Image.new("RGB", (224, 224), "teal").save(photo)
    for place in (line.removeprefix("missing ") for line in said if line.startswith("missing ")):
        if place.endswith(".csv"):
            shell.write(f"data/{place}", "file,label\na.png,7\n")
        elif place != "photos":
            with tarfile.open(shell.folder / "data" / place, "w:gz") as archive:
                archive.add(photo, photo.name)
    shell.env["DXRUN_DATA"] = str(shell.folder / "data")
    mirror.asked.clear()
    shell(f"dxrun fetch {name}")
    assert mirror.asked == []
    for domain in domains:
        shell(f"dxrun activations {ROOT}/configs/{domain}.toml --out {domain}")


def test_class_names_are_first_synonyms_unless_ambiguous(shell, mirror):
    shell("dxrun fetch imagenet-classes")
    names = mirror.export("imagenet-classes").read_text().splitlines()
    assert (len(names), names[10], names[134]) == (1000, "kind 10", "crane bird")


def test_a_model_that_fails_costs_no_other_and_a_rerun_gets_only_that(shell, mirror):
    (file,) = (mirror.folder / "cifar10-resnet20").iterdir()
    body = file.read_bytes()
    file.write_bytes(body[:-1])
    (line,) = errors(shell("dxrun fetch cifar10-models", status=1))
    assert "checksum" in line
    assert os.listdir(shell.folder / "cache/exports") == ["cifar10-resnet32"]
    file.write_bytes(body)
    shell("dxrun fetch cifar10-models")
    assert mirror.asked == ["cifar10-resnet20", "cifar10-resnet32", "cifar10-resnet20"]


def test_a_deleted_export_is_made_again_from_the_download(shell, mirror):
    shell("dxrun fetch resnet18")
    path = mirror.export("resnet18")
    before = path.read_bytes()
    path.unlink()
    shell("dxrun fetch resnet18")
    assert (path.read_bytes(), mirror.asked) == (before, ["resnet18"])


def test_a_model_in_a_data_folder_is_not_downloaded(shell, mirror):
    own = shell.write("data/imagenet/vgg16.onnx", "")
    shell.env["DXRUN_DATA"] = str(shell.folder / "data")
    assert shell("dxrun fetch vgg16").stdout == f"already have {own}\n"
    assert mirror.asked == []


def test_a_checkpoint_cannot_run_code(shell, mirror):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(shell.folder / "sprung"),)

    (file,) = (mirror.folder / "cifar10-resnet20").iterdir()
    save_checkpoint({"weight": Trap()}, file)
    mirror.pin()
    assert "mkdir, which is no tensor" in shell("dxrun fetch cifar10-resnet20", status=1).stderr
    assert not (shell.folder / "sprung").exists()
    assert os.listdir(shell.folder / "cache/exports") == []


def test_a_missing_extra_is_named_before_anything_is_downloaded(shell, mirror):
    (line,) = errors(shell("dxrun fetch vgg16 distilbert-sst2", status=2))
    assert "needs the extra `models`" in line
    assert "environment-test.yml)/bin/python dxrun fetch distilbert-sst2" in line
    assert mirror.asked == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('recipe = "vgg"', 'recipe = "vg"', 'vgg16 has the recipe "vg", not cifar-resnet'),
        ('name = "vgg19"', 'name = "other"', '"vgg19", which is no earlier collection'),
    ],
)
def test_a_mistake_in_a_mirrors_catalogue_is_named(shell, mirror, old, new, message):
    shell.write("catalogue.toml", (shell.folder / "catalogue.toml").read_text().replace(old, new))
    assert message in errors(shell("dxrun fetch vgg16", status=2))[0]
