"""The mutators beside OpenCV and Pillow, through the steps that findings store."""

import io

import cv2
import dxreport
import numpy as np
import own
import pandas as pd
import pytest
from harness import errors
from PIL import Image

HEIGHT, WIDTH = 22, 26


def warped(image, matrix):
    return cv2.warpAffine(image, np.array(matrix, float), (WIDTH, HEIGHT))


def scaled(image, factor):
    resized = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    framed = np.pad(resized, [(30, 30), (30, 30), (0, 0)][: image.ndim])
    top, left = 30 + int((len(resized) - HEIGHT) / 2), 30 + int((resized.shape[1] - WIDTH) / 2)
    return framed[top : top + HEIGHT, left : left + WIDTH]


def compressed(image, quality):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=int(quality))
    return np.asarray(Image.open(file))


# Each with the grey levels by which the two may differ.
REFERENCES = {
    "translate": (lambda x, p: warped(x, [[1, 0, p], [0, 1, p]]), 0),
    "scale": (scaled, 1),
    "shear": (lambda x, p: warped(x, [[1, -p, 0], [0, 1, 0]]), 1),
    "rotate": (lambda x, p: warped(x, cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), p, 1)), 1),
    "contrast": (lambda x, p: cv2.convertScaleAbs(x, alpha=p), 1),
    "brightness": (lambda x, p: cv2.add(x, (p,) * 4), 0),
    "box_blur": (lambda x, p: cv2.blur(x, (int(p),) * 2), 1),
    "gaussian_blur": (lambda x, p: cv2.GaussianBlur(x, (int(p),) * 2, 0), 0),
    "median_blur": (lambda x, p: cv2.medianBlur(x, int(p)), 0),
    "bilateral_blur": (lambda x, p: cv2.bilateralFilter(x, int(p), 50, 50), 1),
    "jpeg": (compressed, 0),
}


def touchy_domain(shell, images):
    """Its model's value moves with any change, so that every mutant is a finding."""
    np.save(shell.folder / "images.npy", images)
    shape = [images.shape[3], HEIGHT, WIDTH]
    weights = np.random.default_rng(1).normal(0, 100, (np.prod(shape), 1))
    own.dense(shell.folder / "model.onnx", shape, weights)
    shell.write(
        "e.toml",
        f"""
        oracle = {{name = "gap", against = "seed", threshold = 1e-3}}
        guide.name = "none"
        measure = []
        [domain]
        input = {{height = {HEIGHT}, width = {WIDTH}, channels = {shape[0]}}}
        splits.test.images = "images.npy"
        models = [{{file = "model.onnx", output = "value"}}]
        """,
    )


def mutants(shell, generator):
    result = dxreport.load(shell.run("e.toml", f"generator={{{generator}}}").path)
    rows = list(result.findings.index)
    return result, result.seeds(rows), result.inputs(rows)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_stored_steps_make_each_finding_in_opencv_and_pillow(shell, channels):
    rng = np.random.default_rng(0)
    touchy_domain(shell, rng.integers(0, 256, (3, HEIGHT, WIDTH, channels), np.uint8))
    generator = (
        f"name = 'deephunter', iterations = 30, alpha = 1, beta = 1, mutators = {[*REFERENCES]}"
    )
    result, seeds, found = mutants(shell, generator)
    assert set(result.mutations.mutator) == set(REFERENCES)
    assert list(result.mutations.finding) == list(result.findings.index)
    for row, name, parameter in result.mutations[["finding", "mutator", "parameter"]].to_numpy():
        reference, tolerance = REFERENCES[name]
        expected = reference(seeds[row].squeeze(), parameter).astype(int)
        assert abs(found[row].squeeze() - expected).max() <= tolerance, (name, parameter)


def test_random_mutators_change_as_much_as_their_parameter_says(shell):
    touchy_domain(shell, np.full((2, HEIGHT, WIDTH, 3), 100, np.uint8))
    values = {"noise": 5, "speckle": 0.1, "salt_and_pepper": 0.01, "pixels": 7}
    listed = ", ".join(f"{{name = '{name}', from = {p}, to = {p}}}" for name, p in values.items())
    result, _, found = mutants(shell, f"name = 'deephunter', alpha = 1, mutators = [{listed}]")
    of = {name: found[steps.finding] for name, steps in result.mutations.groupby("mutator")}
    for name, deviation in [("noise", 5), ("speckle", 10)]:
        assert of[name].mean() == pytest.approx(100, abs=0.2)
        assert of[name].std() == pytest.approx(deviation, rel=0.02)
    for level in (0, 255):
        assert 17 < (of["salt_and_pepper"] == level).sum((1, 2, 3)).mean() <= 18
    assert 6.7 < (of["pixels"] != 100).sum((1, 2, 3)).mean() <= 7
    assert len(np.unique(found, axis=0)) == len(found)


def test_the_report_and_the_export_show_the_steps(shell):
    touchy_domain(shell, np.random.default_rng(0).integers(0, 256, (2, HEIGHT, WIDTH, 1), np.uint8))
    listed = "{name = 'rotate', from = 7.5, to = 7.5}, "
    listed += "{name = 'jpeg', from = 30, to = 30, weight = 1e-9}"
    result, _, _ = mutants(
        shell, f"name = 'deeptest', tries = 1, beta = 'none', mutators = [{listed}]"
    )
    assert list(result.findings.step) == [2, 2]
    shell("dxrun export result.h5 folder")
    assert set(pd.read_csv(shell.folder / "folder/manifest.csv").mutations) == {
        "rotate 7.5 | jpeg 30"
    }
    shell("dxreport result.h5 -o page.html")
    assert "Made by rotate 7.5, then jpeg 30" in (shell.folder / "page.html").read_text()
    shell("dxrun measure result.h5 --set 'measure=[{name=\"nc\"}]' --out anew.h5")
    assert dxreport.load(shell.folder / "anew.h5").mutations.equals(result.mutations)


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        ("[]", "one or more"),
        ("'rotate'", "one or more"),
        ("['rotat']", "rotate"),
        ("[3]", "mutators.0.name"),
        ("[{name = 'median_blur', from = 4}]", "odd whole"),
        ("[{name = 'jpeg', from = 50, to = 20}]", "below from"),
        ("[{name = 'rotate', step = 1e-9}]", "100,000"),
        ("[{name = 'rotate', degrees = 3}]", "no such option"),
    ],
)
def test_a_wrong_list_of_mutators_is_refused(toy, listed, cause):
    setting = f"generator={{name = 'deeptest', mutators = {listed}}}"
    done = toy.shell(
        f'dxrun toy.toml --set vary={{}} --set constraint={{}} --set "{setting}"', status=2
    )
    assert cause in errors(done)[0]
