"""Projects can be moved, nothing damaged is used, and nothing is destroyed."""

import re
import shutil
import struct
import subprocess

import h5py
import numpy as np
import own
import pytest
from harness import Result, Shell, errors

STOP = "--time-limit 0.001s"


@pytest.fixture
def project(tmp_path, cache):
    shell = Shell(tmp_path / "first", DXRUN_CACHE=cache)
    (shell.folder / "models").mkdir(parents=True)
    own.loans(shell.folder, bias=0)
    (shell.folder / "loans.onnx").rename(shell.folder / "models/loans.onnx")
    shell("dxrun init --models models/loans.onnx --inputs loans.csv")
    return shell


def test_a_moved_project_replays_measures_resumes_and_repeats(project):
    first = project.run("experiment.toml", out="results/a.h5")
    project(f"dxrun experiment.toml --out b.h5 {STOP}", status=75)
    project.folder = project.folder.rename(project.folder.with_name("second"))
    assert "200 of 200" in project("dxrun replay results/a.h5").stdout
    project("dxrun measure results/a.h5 --out measured.h5")
    assert "Resuming" in project("dxrun experiment.toml --out b.h5").stderr
    again = project.run("experiment.toml")
    assert again.attrs["identity"] == first.attrs["identity"]
    digests = {Result(project.folder / name).digest for name in ["measured.h5", "b.h5"]}
    assert digests == {again.digest} == {first.digest}


def test_a_copy_of_a_project_is_measured_on_its_own_files_once_the_old_ones_change(project):
    first = project.run("experiment.toml")
    old = project.folder
    project.folder = shutil.copytree(old, old.with_name("copy"))
    (old / "loans.csv").write_text((old / "loans.csv").read_text().replace(",1\n", ",0\n"))
    project("dxrun measure result.h5 --out measured.h5")
    assert Result(project.folder / "measured.h5").digest == first.digest


def test_replay_finds_a_model_by_its_name_and_its_checksum(project, tmp_path):
    project.run("experiment.toml")
    model = project.folder / "models/loans.onnx"
    (tmp_path / "store").mkdir()
    shutil.copy(model, tmp_path / "store")
    own.linear(model, np.ones((5, 2)), [0, 0])
    assert "checksum differs" in project("dxrun replay result.h5", status=2).stderr
    project.env["DXRUN_DATA"] = str(tmp_path / "store")
    project("dxrun replay result.h5")


def test_a_cached_model_with_a_changed_weight_is_trained_again(toy):
    shell = toy.shell
    shell.env["DXRUN_CACHE"] = str(shell.folder / "cache")
    settings = ["domain=toy/untrained.toml", "domain.training.epochs=1", "vary={}"]
    first = shell.run("toy.toml", *settings)
    path = next(shell.folder.glob("cache/models/*.h5"))
    sound = path.read_bytes()
    with h5py.File(path) as file:
        place = file["logits/logits/bias:0"].id.get_offset()
    path.write_bytes(sound[:place] + struct.pack("<f", 50) + sound[place + 4 :])
    assert shell.run("toy.toml", *settings).digest == first.digest
    assert struct.pack("<f", 50) not in path.read_bytes()


def test_a_journal_with_a_repeated_record_is_refused(project):
    command = "dxrun experiment.toml --out x.h5"
    project(f"{command} {STOP}", status=75)
    journal = project.folder / "x.h5.journal"
    content, end = journal.read_bytes(), 0
    while end < len(content):
        last, end = end, end + 24 + int.from_bytes(content[end : end + 8], "little")
    journal.write_bytes(content + content[last:])
    assert f"damaged at byte {len(content)}" in project(command, status=2).stderr


def test_a_resumed_measure_copies_the_findings_once(project):
    whole = project.run("experiment.toml", "repetitions=8")
    sizes = []
    for _ in range(3):
        project(f"dxrun measure result.h5 --out m.h5 {STOP}", status=75)
        sizes.append((project.folder / "m.h5.journal").stat().st_size)
    assert sizes[2] < 1.2 * sizes[0]
    project("dxrun measure result.h5 --out m.h5")
    assert Result(project.folder / "m.h5").digest == whole.digest


@pytest.mark.parametrize(
    "command",
    [
        "experiment.toml --out loans.csv",
        "experiment.toml --out experiment.toml",
        "experiment.toml --out models/../models/loans.onnx",
        "measure result.h5 --out result.h5",
        "init --models models/loans.onnx --inputs loans.csv --out loans.csv",
    ],
)
def test_no_command_writes_over_its_input(project, command):
    project.run("experiment.toml")
    target = project.folder / command.split()[-1]
    before = target.read_bytes()
    assert "is an input" in errors(project(f"dxrun {command} --force", status=2))[0]
    assert target.read_bytes() == before


def test_a_failed_write_fails_the_command_and_names_the_file(project):
    (line,) = errors(project("sh -c 'dxrun experiment.toml --out x.h5 >/dev/full'", status=1))
    assert line == "error: cannot write the output: No space left on device"
    project("dxreport x.h5 -o warm.html")
    (line,) = errors(project("prlimit --fsize=2000 dxreport x.h5", status=2))
    assert line == "error: cannot write x.html: File too large"


def test_running_out_of_memory_names_the_file_and_the_size(project):
    np.lib.format.open_memmap(project.folder / "big.npy", "w+", np.float32, (200_000_000, 5))
    command = "dxrun experiment.toml --set 'domain.splits.test={table=\"big.npy\"}'"
    (line,) = errors(project(f"prlimit --as=3000000000 {command}", status=1))
    assert re.search(r"Out of memory while reading \S+big.npy: another 4 GB was refused", line)


def test_no_library_is_looked_for_in_the_working_folder():
    program = shutil.which("dxrun")
    for binary in [
        program,
        *(program.replace("bin/dxrun", f"lib/libdxrun_{name}.so") for name in ["torch", "onednn"]),
    ]:
        dynamic = subprocess.check_output(["readelf", "-d", binary], text=True)
        (paths,) = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", dynamic)
        assert all(entry.startswith(("/", "$ORIGIN")) for entry in paths.split(":"))


def test_a_failed_replay_on_another_back_end_says_why_that_may_be(project):
    path = project.run("experiment.toml").path
    with h5py.File(path, "r+") as file:
        file["findings/input"][0] = file["seeds/input"][0]
    assert "rounds" not in project("dxrun replay result.h5", status=1).stdout
    said = project("dxrun replay result.h5 --backend torch", status=1).stdout
    assert "found on back end lanes" in said
    assert "rounds differently" in said


@pytest.mark.parametrize("command", ["replay result.h5", "train toy/untrained.toml"])
def test_replay_and_train_ask_for_the_device(toy, command):
    toy.shell.run("toy.toml", "seeds.count=2")
    toy.shell.env["CUDA_VISIBLE_DEVICES"] = ""
    (line,) = errors(toy.shell(f"dxrun {command} --device cuda", status=2))
    assert line.startswith("error: --device cuda: ")
