"""What dxrun prints as text fits 100 columns, and still holds every value."""

import json
import re
import unicodedata

import pytest
from harness import TABLE, unwrapped


def columns(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


def printed(shell, command, status=0):
    """Runs a command, and checks that only a line that ends in one long path is too wide."""
    done = shell(command, status, as_printed=True)
    lines = (done.stdout + done.stderr).splitlines()
    assert [x for x in lines if columns(x) > 100 and not re.fullmatch(r" *(\S+ +)?/\S+", x)] == []
    return done


def blocks(text, heading):
    """The lines of each block that starts with this heading, as lists of cells."""
    found = re.findall(rf"^{heading}  .*(?:\n.*  .*)*", text, re.MULTILINE)
    return [[re.split("  +", line.strip()) for line in block.splitlines()] for block in found]


def assert_nothing_is_lost(shell, text, result="result.h5"):
    """Markdown has the same rounded cells and the same notes, on lines of any length."""
    markdown = re.sub(r"\\(.)", r"\1", shell(f"dxrun show {result} --format markdown").stdout)
    lines = [line for line in markdown.splitlines() if line and not line.startswith("| ---")]
    assert max(map(len, lines)) > 100
    words, sentences = set(re.split(r";?\s+", text)), unwrapped(text).splitlines()
    for line in lines:
        if line.startswith("| "):
            assert set(re.split(r";?\s+", line)) - {"|", "sentence"} <= words
        else:
            assert line.strip("*") in sentences


def test_the_table_of_make_run_fits_and_each_value_keeps_its_row_and_column(mnist):
    shell = mnist.shell
    done = printed(shell, f"dxrun {TABLE} --set seeds.count=30 --out result.h5")
    assert done.stderr.endswith("\nResult: result.h5\n")
    assert printed(shell, "dxrun show result.h5").stdout == done.stdout
    assert_nothing_is_lost(shell, done.stdout)

    markdown = shell("dxrun show result.h5 --format markdown").stdout
    table = [line[2:-2].split(" | ") for line in markdown.splitlines() if line.startswith("| ")]
    expected = {name: cells for name, _, *cells in zip(*table, strict=True)}
    (constants,) = re.findall("^In every row: (.*)", unwrapped(done.stdout), re.MULTILINE)
    shown = {name: [value] * 6 for name, value in (x.split(" = ") for x in constants.split("; "))}
    assert shown["seeds"] == ["30"] * 6
    parts = blocks(done.stdout, "mode")
    assert len(parts) > 1
    for block in parts:
        part = {name: cells for name, *cells in zip(*block, strict=True)}
        assert (part["mode"], part["target"]) == (expected["mode"], expected["target"])
        assert ("found" in part) == ("published" in part)
        shown |= part
    assert shown == expected


def test_a_failing_gate_fits(toy):
    shell = toy.shell
    shell("dxrun train toy/untrained.toml --onnx --out models")
    shell("dxrun train toy/untrained.toml --set training.epochs=1 --onnx --out weak")
    inputs = "toy/test-images --labels toy/test-labels --set unit=255"
    text = printed(
        shell, f"dxrun gate models/a.onnx weak/b.onnx {inputs} --out result.h5", 3
    ).stdout
    assert "\nFAIL" in text
    assert_nothing_is_lost(shell, text)


def test_a_study_of_criteria_fits_with_names_of_any_script(mislabelled):
    shell = mislabelled.shell
    shell.write("e.toml", 'domain = "toy/domain.toml"\nstudy.name = "prioritisation"\n')
    settings = ["domain.models.0.name='模型のなまえ'", "measure=[{name='nc'}, {name='risk'}]"]
    shell.run("e.toml", "seeds.count=120", *settings)
    text = printed(shell, "dxrun show result.h5").stdout
    assert_nothing_is_lost(shell, text)
    rows = re.findall(r"^((?:模型のなまえ|b) +)natural ", text, re.MULTILINE)
    assert {start[0] for start in rows} == {"模", "b"}
    assert {columns(start) for start in rows} == {14}


@pytest.mark.parametrize("command", ["list", "inspect mnist", "train mnist", f"check {TABLE}"])
def test_the_other_commands_fit(shell, command):
    assert printed(shell, f"dxrun {command}").stdout.count("\n") > 4


def test_a_long_path_stays_on_the_line_that_scripts_read(toy):
    out = "/".join(["a long name"] * 10) + ".h5"
    flags = f"toy.toml --set seeds.count=4 --out '{out}'"
    assert f"\nOutput: {out}\n" in toy.shell(f"dxrun check {flags}", as_printed=True).stdout
    assert f"\nResult: {out}\n" in toy.shell(f"dxrun {flags}", as_printed=True).stderr
    stored = toy.shell(f"dxrun show '{out}' --format json", as_printed=True).stdout
    notes = json.loads(stored)["tables"]["differences"]["notes"]
    assert max(map(len, notes)) > 100
    assert "\n" not in "".join(notes)
