"""What is known to be wrong is refused, and what the message asks for mends it."""

import pickle
import shutil
import tomllib

import dxreport
import h5py
import numpy as np
import own
import pandas as pd
import pytest
import torch
from harness import ROOT, errors

IMAGES, LABELS, MASKS = own.quadrants()
NAMES = np.array(["ant", "bee", "cat", "dog"])
INIT = "dxrun init --models m.onnx --force --inputs"


@pytest.fixture
def corners(shell):
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS, output="logits")
    return shell


def domain_of(shell):
    return tomllib.loads((shell.folder / "experiment.toml").read_text())["domain"]


def accuracy_of(shell):
    return dxreport.load(shell.run("experiment.toml").path).preflight.frame.accuracy[0]


def test_some_of_the_classes_are_refused_until_all_are_named(corners):
    odd = LABELS % 2 == 1
    own.save_images(corners.folder / "in", IMAGES[odd], NAMES[LABELS[odd]])
    (line,) = errors(corners(f"{INIT} in", status=2))
    assert "give 4 classes" in line
    assert "set input.classes" in line
    corners.write("names.txt", "\n".join(NAMES))
    for classes in [str(NAMES.tolist()), "names.txt"]:
        corners(f'{INIT} in --set "input.classes={classes}"')
        assert accuracy_of(corners) == 100
    five = ["nothing", *NAMES.tolist()]
    said = corners(f'dxrun experiment.toml --set "domain.input.classes={five}"', status=2).stderr
    assert "set input.classes to all 4 names" in said


def test_the_column_named_label_is_taken_from_a_file_of_labels(corners):
    own.save_images(corners.folder / "in", IMAGES)
    files = [f"{row:03}.png" for row in range(len(IMAGES))]
    listing = pd.DataFrame({"file": files, "remarks": "seen", "Label": NAMES[LABELS]})
    listing.to_csv(corners.folder / "labels.csv", index=False)
    corners(f"{INIT} in --labels labels.csv")
    assert domain_of(corners)["splits"]["test"]["labels"] == "labels.csv"
    assert accuracy_of(corners) == 100


def test_floats_just_beyond_0_and_1_are_images_and_a_larger_excess_is_never_rounded(corners):
    images = np.float32(IMAGES / 255)
    images[0, 0, :2, 0] = 1.000001, -1e-7
    np.save(corners.folder / "in.npy", images)
    corners(f"{INIT} in.npy")
    assert domain_of(corners)["splits"]["test"]["white"] == 1
    images[0, 0, 0, 0] = 1.2
    np.save(corners.folder / "in.npy", images)
    assert "set white" in corners(f"{INIT} in.npy --set input.kind=image", status=2).stderr


def test_an_array_of_twelve_bits_is_refused_until_white_is_given(corners):
    np.save(corners.folder / "in.npy", IMAGES.astype(np.uint16) * 16)
    assert "set white" in corners(f"{INIT} in.npy", status=2).stderr
    corners(f"{INIT} in.npy --set white=4080")
    corners("dxrun activations experiment.toml --out saved")
    assert np.array_equal(np.load(corners.folder / "saved/inputs.npy").ravel(), IMAGES.ravel())


def test_a_mean_and_deviation_that_are_given_are_not_doubted(corners):
    own.save_images(corners.folder / "in", IMAGES)
    assert "Check unit, mean and std" in corners(f"{INIT} in").stdout
    assert "Not certain" not in corners(f"{INIT} in --mean 0.4 --std 0.2").stdout


def test_commands_on_a_domain_take_an_experiment(corners):
    own.save_images(corners.folder / "in", IMAGES, LABELS)
    corners(f"{INIT} in")
    for key in ["models.0.name", "domain.models.0.name"]:
        assert "renamed" in corners(f"dxrun inspect experiment.toml --set {key}=renamed").stdout


def test_data_in_another_format_is_named_with_the_way_to_convert_it(corners):
    folder = corners.folder
    (folder / "a.parquet").write_bytes(b"PAR1\x15\x04" + bytes(20) + b"PAR1")
    (folder / "a.feather").write_bytes(b"ARROW1\0\0" + bytes(20) + b"ARROW1")
    (folder / "a.pkl").write_bytes(pickle.dumps(IMAGES))
    h5py.File(folder / "a.h5", "w").close()
    torch.save(torch.zeros(2), folder / "a.pt")
    for name, way in [
        ("a.parquet", "pandas.read_parquet"),
        ("a.feather", "pandas.read_feather"),
        ("a.pkl", "pandas.read_pickle"),
        ("a.h5", "h5py.File"),
        ("a.pt", "torch.load"),
    ]:
        (line,) = errors(corners(f"{INIT} {name}", status=2))
        assert way in line
    np.save(folder / "in.npy", IMAGES)
    assert "is a Parquet file" in corners(f"{INIT} in.npy --labels a.parquet", status=2).stderr


def test_measure_runs_python_only_if_the_user_names_the_file_or_agrees(toy):
    shell = toy.shell
    source = (ROOT / "docs/examples/rises.py").read_text()
    shell.write("rises.py", f"{source}\nopen({str(shell.folder / 'ran')!r}, 'w').close()\n")
    shutil.copy(ROOT / "docs/examples/rises.py", shell.folder / "other.py")
    guide = "guide={name='python', file='rises.py'}"
    shell.run("toy.toml", "vary={}", "repetitions=1", "profile.split='test'", guide)
    (shell.folder / "ran").unlink()
    command = "dxrun measure result.h5 --out anew.h5 --force"
    naming = "--set \"measure=[{{name='python', file='{}.py', share=0.2}}]\"".format
    for flags in ["", naming("other")]:
        assert "--run-python" in shell(f"{command} {flags}", status=2).stderr
    assert not (shell.folder / "ran").exists()
    for flags in ["--run-python", naming("rises")]:
        shell(f"{command} {flags}")
        (shell.folder / "ran").unlink()
