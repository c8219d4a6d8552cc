import gzip

import numpy as np
import pytest
from harness import errors, write_idx

MISTAKES = """\
domain = "toy/domain.toml"
repetitons = 2
round_size = "many"

[generator]
lamda1 = 1.0
target = 3

[constraint]
name = "light"
height = 4

[guide]
threshold = 75

[vary]
"generator.mode" = ["released", "sound"]
"""


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("launcher", ["", "mpirun -n 3"])
def test_all_mistakes_are_reported_at_once_and_each_once(toy, launcher):
    shell = toy.shell
    shell.write("bad.toml", MISTAKES)
    toy.weights[0].unlink()
    cut_in_half(toy.weights[1])
    cut_in_half(shell.folder / "toy/test-images")
    before = sorted(shell.folder.rglob("*"))
    done = shell(f"{launcher} dxrun bad.toml --set seeds.count=0 --out bad.toml/x.h5", status=2)
    expected = [
        ("bad.toml:2: repetitons", 'did you mean "repetitions"'),
        ("bad.toml:3: round_size", "whole number"),
        ("bad.toml:6: generator.lamda1", 'did you mean "lambda1"'),
        ("bad.toml:7: generator.target = 3", "[0, 2]"),
        ("bad.toml:11: constraint.height", 'constraint "light" has no such option'),
        ("bad.toml:14: guide.threshold = 75", "write 0.75"),
        ("--set: seeds.count = 0", "must be in"),
        ("toy/domain.toml:4: domain.splits.test.images", "cut off"),
        ("toy/domain.toml:9: domain.models.0.weights", "no such file"),
        ("toy/domain.toml:21: domain.models.1.weights", "cut off"),
        ("cannot write the output bad.toml/x.h5", "not a folder"),
    ]
    lines = errors(done)
    for place, reason in expected:
        assert sum(place in line and reason in line for line in lines) == 1, (place, lines)
    assert len(lines) == len(expected)
    assert done.stdout == ""
    assert sorted(shell.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.toml", "cannot read absent.toml"),
        ("toy", "cannot read toy"),
        ("chek toy.toml", 'did you mean "check"'),
        ("toy.toml --bakend torch", "--bakend"),
        ("toy.toml --device cuda", "has no CUDA"),
        ("toy.toml --out toy", "is a folder"),
        ("toy.toml --out /proc/x.h5", "cannot write the output"),
        ("toy.toml --out toy.toml", "--force"),
        ("toy.toml --set nonsense", "KEY=VALUE"),
        ("toy.toml --set domain=mnsit", 'did you mean "mnist"'),
        ("toy.toml --set seeds.count=121", "only 120"),
        ("toy.toml --set seeds.first=5", 'order = "file"'),
        ("toy.toml --set seeds.split=tset", 'did you mean "test"'),
        ("toy.toml --set constraint.name=ocl", 'did you mean "occl"'),
        ("toy.toml --set constraint.row=7", "[0, 6]"),
        ("toy.toml --set guide=nc", "must be a table"),
        ("toy.toml --set models=[1]", "two or more models"),
        ("toy.toml --set guide={name=\\'none\\'} --set budget.coverage=1", "needs a guide"),
        ("toy.toml --set domain.defaults.deepxplore.stepp=1", 'did you mean "step"'),
        ("toy.toml --set domain.models.0.layers.0.filters=4", "the layer needs 3x3x3x4"),
        ("toy.toml --set study.published=deepxplore.tabel2", "deepxplore.table2"),
        ("show toy.toml", "not a dxrun result"),
        ("show toy/a.h5", "not a dxrun result"),
        ("--force show x.h5", "before the command"),
        ("fetch mnsit", 'did you mean "mnist"'),
    ],
)
def test_one_mistake_gets_one_message(toy, arguments, message):
    (line,) = errors(toy.shell(f"dxrun {arguments}", status=2))
    assert message in line


def test_a_syntax_error_has_its_line(shell):
    shell.write("x.toml", 'domain = "mnist"\n\nround_size = = 3\n')
    assert errors(shell("dxrun x.toml", status=2))[0].startswith("error: x.toml:3: ")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("test-images", lambda p: p.write_bytes(gzip.compress(p.read_bytes())[:-5]), "cut off"),
        ("test-images", lambda p: p.write_bytes(b""), "cut off"),
        ("test-images", lambda p: p.write_text("<html>"), "not an IDX file"),
        ("test-images", lambda p: p.write_bytes(p.read_bytes() + b"x"), "too long"),
        ("test-images", lambda p: write_idx(p, np.zeros((120, 12, 12))), "not images of 12x12x3"),
        ("test-labels", lambda p: write_idx(p, np.zeros(119)), "119 labels for 120 images"),
        ("test-labels", lambda p: write_idx(p, np.full(120, 3)), "classes 0 to 2"),
    ],
)
def test_damaged_data_is_named(toy, name, damage, message):
    damage(toy.shell.folder / "toy" / name)
    (line,) = errors(toy.shell("dxrun toy.toml", status=2))
    assert name in line
    assert message in line


def test_gzipped_data_is_the_same_data(toy):
    plain = toy.shell.run("toy.toml", "vary={}")
    images = toy.shell.folder / "toy/test-images"
    images.write_bytes(gzip.compress(images.read_bytes()))
    assert toy.shell.run("toy.toml", "vary={}").attrs["identity"] == plain.attrs["identity"]


def test_a_rank_that_sees_another_experiment_is_named(toy):
    done = toy.shell("mpirun -n 1 dxrun toy.toml : -n 1 dxrun toy.toml --set rng_seed=1", status=2)
    (line,) = errors(done)
    assert "on rank 1" in line


def test_a_worker_that_fails_ends_the_job_and_names_the_cause(shell):
    done = shell("mpirun -n 3 failing_job", status=1, timeout=60)
    assert errors(done) == ["error: on rank 2: the oracle caught fire"]


def test_a_full_disk_on_rank_0_ends_the_job_and_the_same_command_resumes(toy):
    command = "dxrun toy.toml --set repetitions=60 --set round_size=4 --out x.h5"
    toy.shell.env["OMPI_MCA_btl_sm_segment_size"] = str(2**21)  # MPI's own file must fit the limit
    limited = f"mpirun -n 1 prlimit --fsize=2500000 {command} : -n 1 {command}"
    (line,) = errors(toy.shell(limited, status=1, timeout=60))
    assert "on rank 0: cannot write x.h5.journal" in line
    assert "Resuming" in toy.shell(command).stderr
