"""What dxrun reads from arrays and feature lists, against NumPy."""

import h5py
import numpy as np
import pytest
from harness import errors
from splits import configure, noise, read, refusal, write_experiment, write_models

PIXELS = np.stack([noise(rng_seed=i) // 2 for i in range(3)])


@pytest.mark.parametrize(
    ("array", "option", "labels"),
    [
        (PIXELS, "", np.array([2, 0, 1])),
        (PIXELS.astype("i1"), "", np.array([[2.0], [0], [1]], ">f4")),
        (np.asfortranarray(PIXELS.astype(">i4")), "", np.asfortranarray(np.eye(3)[[2, 0, 1]] > 0)),
        (PIXELS.transpose(0, 3, 1, 2).astype("<f2", "C"), "", np.array(["zoë", "ant", "bee"])),
        (PIXELS, "", np.array(["\U0001f600", "ant", "\u732b"], ">U5")),
        (
            np.asfortranarray(PIXELS.transpose(0, 3, 1, 2) / 255),
            "white = 1",
            np.array([b"c", b"a", b"b"]),
        ),
        (
            PIXELS.astype(">u2").reshape(3, -1) * 257,
            "white = 65535\nchannels_first = false",
            np.uint64([2, 0, 1]),
        ),
    ],
)
def test_any_form_of_an_array_holds_the_same_images(shell, array, option, labels):
    np.save(shell.folder / "x.npy", array)
    np.save(shell.folder / "y.npy", labels)
    images, classes = read(shell, f'images = "x.npy"\nlabels = "y.npy"\n{option}', classes=3)
    assert np.array_equal(images, PIXELS)
    assert classes == [2, 0, 1]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (PIXELS / 255, "if 1 is white, set white = 1"),
        (PIXELS / 2 - 10, "is not a whole grey level"),
        (PIXELS.astype(object), 'type "|O"'),
        (np.zeros((2, 3, 9, 3), "u1"), "set channels_first"),
    ],
)
def test_an_array_that_is_not_plainly_images_is_refused(shell, array, message):
    np.save(shell.folder / "x.npy", array)
    assert message in refusal(shell, 'images = "x.npy"')


def test_feature_lists_as_wide_as_drebin_stay_sparse(shell):
    width, rows = 545_334, 1000  # 2.2 GB as floats
    kinds = ["permission", "api_call", "url"]
    for row in range(rows):
        lines = [f"{kinds[i % 3]}::com.example.app.Name{i}\n" for i in range(row, width, rows)]
        shell.write(f"apps/{row:064x}", "".join(lines))
    shell.write("bad.csv", f"sha256,family\n{7:064x},Opfake\n")
    write_experiment(
        shell,
        f'[input]\nfeatures = {width}\nrules = [{{match = "permission::*", change = "increase"}}]\n'
        '[splits.test]\ntable = "apps"\nlabels = "bad.csv"\nlisted = 0\nunlisted = 1\n'
        + write_models(shell, width),
    )
    # A count that is too large is refused just after the split has been read.
    done, megabytes = shell.with_peak("dxrun x.toml --set seeds.count=1001", status=2)
    (error,) = errors(done)
    assert f"{rows}" in error
    assert 20 < megabytes < 700


def large_array(shell, rows):
    images = np.random.default_rng(0).integers(0, 256, (rows, 100, 100, 3), np.uint8)
    np.save(shell.folder / "x.npy", images)
    return images


@pytest.mark.parametrize("keys", ["", "rows = [300, 600]\nshare = [0.25, 0.75]\nwhite = 510"])
def test_a_large_array_gives_the_rows_and_the_hash_of_one_that_is_read_whole(shell, keys):
    images = large_array(shell, 600)
    np.save(shell.folder / "fortran.npy", np.asfortranarray(images))
    hashes, inputs = [], []
    for name in ["x.npy", "fortran.npy"]:
        configure(shell, f'images = "{name}"\n{keys}', (100, 100, 3))
        result = shell.run("x.toml", "seeds.count=5")
        inputs.append(result.inputs)
        with h5py.File(result.path) as file:
            hashes.append(file["data/sha256"][0])
    assert hashes[0] == hashes[1]
    assert np.array_equal(*inputs)
    assert keys or np.array_equal(inputs[0], images[:5])


def test_a_large_array_is_not_held_in_memory(shell):
    peaks = []
    for rows in [3, 4000]:
        np.lib.format.open_memmap(shell.folder / "x.npy", "w+", np.uint8, (rows, 100, 100, 3))
        configure(shell, 'images = "x.npy"', (100, 100, 3))
        peaks.append(shell.with_peak("dxrun x.toml --set seeds.count=3 --force --quiet")[1])
    assert peaks[1] - peaks[0] < 20  # of the array's 120 MB


@pytest.mark.parametrize("damage", ["file.truncate(200)", "file.seek(200); file.write(bytes(64))"])
def test_a_large_array_that_changes_during_a_run_ends_it(shell, damage):
    large_array(shell, 600)
    # The criterion sees the seeds after the array has been checked, and before they are ordered.
    shell.write(
        "damage.py",
        "class Damage:\n    def __init__(self, subject): pass\n"
        "    def observe(self, batch):\n"
        "        if len(batch.neurons) == 7:\n"
        f"            with open({str(shell.folder / 'x.npy')!r}, 'r+b') as file: {damage}\n"
        "        return batch.neurons > 0\n",
    )
    sets = (
        "--set seeds.count=7 --set study.name=prioritisation"
        """ --set 'measure=[{name="python", file="damage.py", class="Damage"}]'"""
    )
    np.save(shell.folder / "y.npy", np.zeros(600, int))
    configure(shell, 'images = "x.npy"\nlabels = "y.npy"', (100, 100, 3))
    (line,) = errors(shell(f"dxrun x.toml {sets}", status=1))
    assert "x.npy has changed since the run began" in line
