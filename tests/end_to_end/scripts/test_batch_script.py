"""cluster/dxrun.sbatch among stand-ins for Slurm's programs. tests/system has a real Slurm."""

import signal
import time

import pytest
from harness import ROOT

SCRIPT = f"bash {ROOT}/cluster/dxrun.sbatch toy.toml --out x.h5"


@pytest.fixture
def job(toy):
    shell = toy.shell
    programs = {
        "scontrol": 'echo scontrol "$@"',
        "squeue": "echo $(($(date +%s) + ${LEFT:-3600}))",
        "mpirun": 'echo mpirun "$@"',
        "hides_status": '"$@"; exit 137',
    }
    for name, line in programs.items():
        shell.write(f"bin/{name}", f"#!/bin/sh\n{line}\n").chmod(0o755)
    shell.env |= {"PATH": f"{shell.folder}/bin:{shell.env['PATH']}", "SLURM_JOB_ID": "70"}
    return shell


@pytest.mark.parametrize(
    ("variables", "ranks"), [("SLURM_NTASKS=5", 5), ("SLURM_TASKS_PER_NODE=16(x3),8", 56)]
)
def test_it_uses_the_allocations_tasks_and_its_end(job, variables, ranks):
    words = job(f"env {variables} {SCRIPT}").stdout.split()
    assert words[:4] == ["mpirun", "-n", str(ranks), "dxrun"]
    assert words[-2] == "--time-limit"
    assert 3290 < int(words[-1].removesuffix("s")) <= 3300
    assert job(f"env {variables} {SCRIPT} --time-limit 1h").stdout.count("--time-limit") == 1


def test_only_this_task_of_an_array_is_requeued_whatever_the_launchers_status(job):
    job.env |= {"DXRUN_LAUNCHER": "hides_status", "SLURM_ARRAY_JOB_ID": "70"}
    job.env |= {"SLURM_ARRAY_TASK_ID": "4"}
    assert "scontrol requeue 70_4\n" in job(f"{SCRIPT} --time-limit 0.001s", status=75).stdout
    assert "scontrol" not in job(SCRIPT, status=137).stdout
    assert (job.folder / "x.h5").exists()
    assert not list(job.folder.glob(".dxrun-stop*"))


def test_a_warning_reaches_dxrun_past_a_launcher_that_would_die_of_it(job):
    job.env["DXRUN_LAUNCHER"] = "hides_status"
    process = job.start(f"{SCRIPT} --set repetitions=3000")
    while not (job.folder / "x.h5.journal").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGUSR1)
    out, err = process.communicate(timeout=120)
    assert "Stopped early" in err
    assert out == "scontrol requeue 70\n"


def test_training_is_requeued_too_and_other_commands_run_as_they_are(job):
    job.env |= {"DXRUN_LAUNCHER": "env", "DXRUN_CACHE": str(job.folder / "cache"), "LEFT": "0"}
    script = SCRIPT.split(" toy.toml")[0]
    assert "requeue 70" in job(f"{script} train toy/untrained.toml --time-limit 0.001s", 75).stdout
    assert "generator auto" in job(f"{script} list").stdout
