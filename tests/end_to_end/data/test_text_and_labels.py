"""Labels, names and numbers arrive and leave as they are."""

import io
import tarfile
import tomllib
import zipfile
from unittest import mock

import dxreport
import h5py
import numpy as np
import onnx
import own
import pandas as pd
import pytest
from dxreport.gallery import examples
from harness import errors
from PIL import Image

IMAGES, LABELS, MASKS = own.quadrants()


def reading(shell, split, space="", model='file = "m.onnx", output = "logits"', status=0):
    """Only reads the seeds, and runs the model on them."""
    domain = f"[domain]\ninput = {{{space}}}\nsplits.test = {{{split}}}\nmodels = [{{{model}}}]"
    shell.write("x.toml", f'generator.name = "none"\n{domain}')
    return shell("dxrun x.toml --out x.h5 --force", status).stderr


@pytest.fixture
def table(shell):
    own.loans(shell.folder, bias=0)
    shell("dxrun init --models loans.onnx --inputs loans.csv")
    return shell


def test_a_file_that_is_not_utf8_is_named_with_its_line_and_can_be_declared(shell):
    own.linear(shell.folder / "m.onnx", np.eye(2), [0, 0])
    text = "länge,tiefe,note\n1.5,2,a\n2.5,3,a\n0.5,1,§\n"
    split = 'table = "t.csv", ignore = ["note"]'
    (shell.folder / "t.csv").write_bytes(text.encode().replace(b"\xc2\xa7", b"\xa7"))
    refusal = reading(shell, split, status=2)
    assert "t.csv:4: this line is not UTF-8" in refusal
    assert "encoding =" in refusal
    assert "no encoding" in reading(shell, split + ', encoding = "klingon"', status=2)
    (shell.folder / "t.csv").write_bytes(text.encode("mac_roman"))
    assert "warning" not in reading(shell, split + ', encoding = "macintosh"')
    assert (
        shell("dxrun show x.h5 --table features --format csv")
        .stdout.split("\n")[1]
        .startswith("länge,")
    )
    shell("dxrun init --models m.onnx --inputs t.csv --set encoding=macintosh ")
    domain = tomllib.loads((shell.folder / "experiment.toml").read_text())["domain"]
    assert domain["input"]["features"] == ["länge", "tiefe"]
    assert domain["splits"]["test"]["encoding"] == "macintosh"


@pytest.mark.parametrize(
    ("first", "rest", "seeds", "said"),
    [
        ("1998,1999,2000,2001", "4,1,7,3", None, "set header = true or false"),
        ("1,2,3,4", "0.5,1.5,2.5,3", None, "set header = true or false"),
        ("1,2,3,4", "5,6,7,8", 3, ""),
        ("0,1,2,3", "4,1,7,3", None, "set header = true or false"),
        ("0,1", "0.5,1.5", None, "set header = true or false"),
        ("0,1,2,3", "0.5,1.5,2.5,3", 2, ""),
    ],
)
def test_a_first_line_that_counts_is_never_misread_in_silence(shell, first, rest, seeds, said):
    own.linear(shell.folder / "m.onnx", np.eye(first.count(",") + 1, 2), np.zeros(2))
    shell.write("t.csv", f"{first}\n{rest}\n{rest}\n")
    log = reading(shell, 'table = "t.csv"', status=2 if seeds is None else 0)
    assert said in log
    assert ("header" in log) == bool(said)
    if seeds:
        assert dxreport.load(shell.folder / "x.h5").trials.seeds[0] == seeds


@pytest.mark.parametrize("wrapper", ["", "all"])
def test_an_empty_class_folder_in_an_archive_keeps_its_place(shell, wrapper):
    own.save_images(
        shell.folder / "in", IMAGES[LABELS != 1], np.array(list("abcd"))[LABELS[LABELS != 1]]
    )
    (shell.folder / "in/b").mkdir()
    with tarfile.open(shell.folder / "in.tar", "w") as archive:
        archive.add(shell.folder / "in", wrapper or ".")
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS)
    assert "100.0% right" in reading(shell, 'images = "in.tar"', "height = 6, width = 6")


@pytest.mark.parametrize(("spare", "status"), [(bytes(300), 0), (bytes(range(200)), 2)])
def test_spare_bytes_in_a_jpeg_are_refused_unless_they_are_padding(shell, spare, status):
    buffer = io.BytesIO()
    Image.fromarray(IMAGES[0, ..., 0]).save(buffer, "JPEG")
    (shell.folder / "in").mkdir()
    (shell.folder / "in/a.jpg").write_bytes(buffer.getvalue()[:-2] + spare + b"\xff\xd9")
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS)
    said = reading(shell, 'images = "in"', "height = 6, width = 6", status=status)
    assert ("a.jpg is damaged" in said) == (status == 2)


def test_a_damaged_jpeg_that_is_decoded_late_ends_the_run(shell):
    """The first file takes up all the pixels that are decoded ahead."""
    (shell.folder / "in").mkdir()
    Image.new("L", (10_000, 10_000), 99).save(shell.folder / "in/a.jpg")
    buffer = io.BytesIO()
    Image.fromarray(IMAGES[0, ..., 0]).save(buffer, "JPEG")
    (shell.folder / "in/b.jpg").write_bytes(buffer.getvalue()[:-2] + bytes(range(99)) + b"\xff\xd9")
    own.dense(shell.folder / "m.onnx", [1, 6, 6], MASKS)
    space = 'height = 6, width = 6, resize = 6, filter = "nearest"'
    assert "b.jpg is damaged" in reading(shell, 'images = "in"', space, status=1)


def test_a_model_and_its_weights_may_both_be_links_into_one_folder(table):
    store, view = table.folder / "store", table.folder / "view"
    store.mkdir()
    view.mkdir()
    model = onnx.load(table.folder / "loans.onnx")
    onnx.save(model, store / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    for name in ["m.onnx", "w"]:
        (view / name).symlink_to((store / name).rename(store / f"blob-{name}"))
    assert (
        "100.0% right"
        in table("dxrun experiment.toml --set domain.models.0.file=view/m.onnx").stderr
    )


def test_other_formats_are_named_with_the_way_in(table):
    with h5py.File(table.folder / "m.weights.h5", "w") as file:
        file.create_group("vars")
        file.create_group("layers/dense/vars")
    with zipfile.ZipFile(table.folder / "m.keras", "w") as archive:
        archive.write(table.folder / "m.weights.h5", "model.weights.h5")
    np.savez(table.folder / "t.npz", x=np.zeros((3, 5)))
    split = 'table = "loans.csv", label_column = "label"'
    for name in ["m.weights.h5", "m.keras"]:
        model = f'weights = "{name}", layers = [{{name = "dense", type = "dense", units = 2}}]'
        assert "is a Keras 3 file" in reading(table, split, model=model, status=2)
    assert "is a Keras 3 file" in table("dxrun inspect m.keras", status=2).stderr
    (line,) = errors(table("dxrun init --models m.weights.h5 --inputs loans.csv --force", 2))
    assert all(word in line for word in ["Keras", "tf2onnx", "`layers`", "`weights`"])
    assert "as .npz is" in reading(table, 'table = "t.npz"', status=2)


def test_arms_keep_their_names_and_a_varied_plug_in_has_a_column(table):
    arms = "arms=[{name='run = 1', rng_seed=1}, {name='a b=2', rng_seed=2}]"
    vary = "vary.generator.name=['fgsm', 'random']"
    rows = table.run("experiment.toml", arms, vary).tables["differences"]
    assert list(rows.arm) == ["run = 1", "run = 1", "a b=2", "a b=2"]
    assert list(rows["generator.name"]) == ["fgsm", "random"] * 2


def test_negative_values_are_exported_as_numbers(shell):
    own.loans(shell.folder, bias=0).to_csv(shell.folder / "rows.csv", index=False)
    own.linear(shell.folder / "a.onnx", [0, -0.1, 0, 0, 0], [0])
    own.linear(shell.folder / "b.onnx", [0, -0.1, 0.05, 0, 0], [0])
    for models in ["a.onnx", "a.onnx b.onnx"]:
        shell(f"dxrun init --models {models} --inputs rows.csv --set output=value --force")
        outputs = shell.run("experiment.toml").outputs
        shell("dxrun export result.h5 out --force")
        cells = pd.read_csv(shell.folder / "out/manifest.csv", dtype=str).output
        assert outputs.min() < 0
        assert np.array_equal(np.float32([cell.split() for cell in cells]), outputs)
        assert cells.str.startswith("-").any() == (models == "a.onnx")


def test_other_scripts_get_one_note_on_the_font_and_one_on_the_engine(table):
    table.run("experiment.toml", "arms=[{name='δ ≥ 1'}, {name='対照', rng_seed=1}]")
    (note,) = table("dxreport result.h5 --tables tables").stderr.splitlines()
    assert "font lacks 対 照" in note
    (saved,) = table.folder.glob("tables/*differences.tex")
    for latex in [table("dxrun show result.h5 --format latex").stdout, saved.read_text()]:
        assert latex.startswith("% Letters beyond Latin need lualatex or xelatex")
        assert "δ ≥ 1" in latex


def test_every_table_of_the_file_can_be_shown(table):
    paths = []
    with h5py.File(table.run("experiment.toml").path) as file:
        file.visititems(lambda path, item: paths.append(path) if "columns" in item.attrs else None)
        columns = {path: file[path].attrs["columns"].replace("\n", ",") for path in paths}
    assert {"features", "timing/ranks", "seeds", "tables/differences"} <= set(paths)
    for path, header in columns.items():
        assert table(f"dxrun show result.h5 --table {path} --format csv").stdout.startswith(header)


def test_the_report_parses_the_experiment_once(table):
    result = dxreport.load(table.run("experiment.toml").path)
    with mock.patch("tomllib.loads", wraps=tomllib.loads) as loads:
        assert len(examples(result)) > 1
    assert loads.call_count == 1
