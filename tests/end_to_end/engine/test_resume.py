import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Result, errors

# Trials on one rank and on all, guides of both kinds, a profile, measures, and many findings.
CAMPAIGN = """\
domain = "toy/domain.toml"
repetitions = 15
seeds = {split = "train", count = 100}
generator = {objective = "margin", step = 0.05, max_steps = 12}
constraint = {name = "none"}
measure = [{name = "kmnc"}, {name = "dsc"}]
vary = {guide = [{name = "snac"}, {name = "nlc"}], round_size = [4, 10]}
"""


@pytest.fixture
def campaign(toy):
    toy.shell.write("campaign.toml", CAMPAIGN)
    return toy.shell


def start(shell, ranks, flags=""):
    launcher = f"mpirun -n {ranks} " if ranks > 1 else ""
    return shell.start(f"{launcher}dxrun campaign.toml --out out.h5 {flags}")


def wait_for(condition, process):
    """Returns whether the condition came true while the process lived."""
    deadline = time.monotonic() + 120
    while process.poll() is None and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0005)
    return process.poll() is None


def size_of(path):
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return -1


def pid_of_rank(process, rank):
    """Only among the children of our own launcher."""
    if process.args[0] == "dxrun":
        return process.pid
    for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
        for pid in children.read_text().split():
            if f"PMIX_RANK={rank}".encode() in Path(f"/proc/{pid}/environ").read_bytes().split(
                b"\0"
            ):
                return int(pid)
    raise ProcessLookupError


def test_twenty_kills_at_random_moments_change_nothing(campaign):
    journal, out = campaign.folder / "out.h5.journal", campaign.folder / "out.h5"
    whole, full = start(campaign, 2), 0
    while whole.poll() is None:
        full = max(full, size_of(journal))
        time.sleep(0.002)
    whole.communicate()
    digest = Result(out).digest
    rng = random.Random(0)
    victims = ["worker", "root", "worker", "root", "writer"] * 4
    for _ in range(60):
        if not victims:
            break
        out.unlink()
        ranks = rng.choice([2, 3, 5] if victims[-1] == "worker" else [1, 2, 3, 5])
        rank = rng.randrange(1, ranks) if victims[-1] == "worker" else 0
        watched, size = journal, rng.uniform(0, 0.95) * full
        if victims[-1] == "writer":
            watched, size = campaign.folder / "out.h5.partial", rng.uniform(0, 1e5)
        process = start(campaign, ranks)
        if wait_for(lambda path=watched, least=size: size_of(path) >= least, process):
            with suppress(ProcessLookupError, FileNotFoundError):
                os.kill(pid_of_rank(process, rank), signal.SIGKILL)
        process.communicate()
        if not out.exists():  # otherwise the kill came too late, and is tried again
            victims.pop()
        resumed = start(campaign, rng.choice([n for n in [1, 2, 4] if n != ranks]))
        _, log = resumed.communicate()
        assert resumed.returncode == 0, log
        assert Result(out).digest == digest
        assert [path.name for path in campaign.folder.glob("out.h5*")] == ["out.h5"]
    assert not victims


@pytest.mark.parametrize("name", ["deephunter", "deeptest", "adapt", "apgd", "square", "smallest"])
def test_each_search_resumes_after_a_kill(campaign, name):
    campaign.write(
        "campaign.toml",
        f'domain = "toy/domain.toml"\nseeds = {{split = "train", count = 200}}\n'
        f'generator.name = "{name}"\nguide = {{name = "kmnc", sections = 100}}\nround_size = 10\n'
        "budget.passes_per_seed = 500\n",
    )
    journal = campaign.folder / "out.h5.journal"
    digest = campaign.run("campaign.toml").digest
    for ranks, size in [(2, 1500), (1, 1e5 if name == "deephunter" else 3000)]:
        process = start(campaign, ranks)
        assert wait_for(lambda least=size: size_of(journal) >= least, process)
        os.kill(pid_of_rank(process, 0), signal.SIGKILL)
        process.communicate()
    assert "Resuming" in campaign("mpirun -n 3 dxrun campaign.toml --out out.h5").stderr
    assert Result(campaign.folder / "out.h5").digest == digest


def test_a_study_of_several_stages_resumes_after_kills(campaign):
    campaign.write(
        "campaign.toml",
        'domain = "toy/domain.toml"\nrepetitions = 6\nseeds = {split = "train", count = 100}\n'
        'study.name = "guidance"\nbudget.passes = 3000\n'
        'vary.guide = [{name = "none"}, {name = "placebo"}, {name = "kmnc"}]\n'
        'vary."generator.name" = ["deepxplore", "deephunter"]\n',
    )
    journal = campaign.folder / "out.h5.journal"
    digest = campaign.run("campaign.toml").digest
    for ranks, size in [(2, 1e5), (1, 2e6)]:
        process = start(campaign, ranks)
        assert wait_for(lambda least=size: size_of(journal) >= least, process)
        os.kill(pid_of_rank(process, 0), signal.SIGKILL)
        process.communicate()
    assert "Resuming" in campaign("mpirun -n 3 dxrun campaign.toml --out out.h5").stderr
    assert Result(campaign.folder / "out.h5").digest == digest


def test_sigusr1_just_after_the_start_stops_with_75(campaign):
    """It is sent when the loader says that it starts the libraries, which is before `main`."""
    process = campaign.start("env LD_DEBUG=files dxrun campaign.toml --out out.h5")
    next(line for line in process.stderr if "calling init" in line and "libc.so" in line)
    process.send_signal(signal.SIGUSR1)
    process.communicate()
    assert process.returncode == 75


@pytest.mark.parametrize("ranks", [1, 2])
def test_sigusr1_stops_with_75_and_show_says_how_far_it_is(campaign, ranks):
    process = start(campaign, ranks)
    assert wait_for(lambda: size_of(campaign.folder / "out.h5.journal") > 1e5, process)
    process.send_signal(signal.SIGUSR1)
    _, log = process.communicate()
    assert process.returncode == 75
    assert log.count("Stopped early") == 1
    shown = campaign("dxrun show out.h5").stdout
    assert shown.startswith("UNFINISHED RUN")
    seeds = [int(line.split()[-6]) for line in shown.splitlines() if line.startswith("guide=")]
    assert len(seeds) == 60
    assert sum(seeds) > 0
    for command in ["dxrun replay out.h5", "dxreport out.h5"]:
        assert "unfinished" in campaign(command, status=2).stderr
    assert "Resuming" in campaign("dxrun campaign.toml --out out.h5").stderr
    assert Result(campaign.folder / "out.h5").digest == campaign.run("campaign.toml").digest


def test_every_attempt_under_a_time_limit_gets_further_and_redoes_nothing(toy):
    toy.shell.env["DXRUN_CACHE"] = str(toy.shell.folder / "own")
    settings = ["domain=toy/untrained.toml", "guide={name='snac'}", "vary={}", "seeds.count=32"]
    sets = " ".join(f'--set "{setting}"' for setting in settings)
    logs = []
    while not (toy.shell.folder / "out.h5").exists():
        process = toy.shell.start(f"dxrun toy.toml {sets} --out out.h5 --time-limit 0.001s")
        logs.append(process.communicate()[1])
        assert process.returncode == (0 if "Result:" in logs[-1] else 75)
        assert len(logs) < 30
    assert all(f"training: 0/{8 * (3 - i)} epochs" in log for i, log in enumerate(logs[:3]))
    assert "training" not in "".join(logs[3:])
    assert "".join(logs).count("profiling a: 0/") == 1
    assert len(logs) > 5
    assert Result(toy.shell.folder / "out.h5").digest == toy.shell.run("toy.toml", *settings).digest


@pytest.mark.parametrize("limit", ["90", "0s", "-1m", "2 h", "1d", "infs"])
def test_a_time_limit_needs_a_number_and_a_unit(toy, limit):
    assert "as in 90s" in toy.shell(f"dxrun toy.toml '--time-limit={limit}'", status=2).stderr


def test_a_foreign_or_damaged_journal_is_named_and_left_alone(campaign):
    campaign("dxrun campaign.toml --out out.h5 --time-limit 0.001s", status=75)
    journal = campaign.folder / "out.h5.journal"
    kept = journal.read_bytes()
    other = "dxrun campaign.toml --out out.h5 --set domain.models.0.weights=toy/b.h5"
    assert "differs in: experiment, models." in campaign(other, status=2).stderr
    assert journal.read_bytes() == kept
    journal.write_bytes(kept[:1000] + b"?" + kept[1001:])
    for command in ["dxrun campaign.toml --out out.h5", "dxrun show out.h5"]:
        assert "is damaged at byte" in campaign(command, status=2).stderr


@pytest.mark.parametrize("full_at", ["journal", "result"])
def test_a_full_disk_is_named_and_loses_nothing(campaign, full_at):
    # Open MPI's own files are larger than the limit, so a library fails the writes to ours alone.
    campaign.write(
        "full.c",
        """\
        #define _GNU_SOURCE
        #include <errno.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        ssize_t pwrite(int descriptor, const void* data, size_t size, off_t place) {
          char link[64], name[4096] = "";
          sprintf(link, "/proc/self/fd/%d", descriptor);
          if (readlink(link, name, 4095) > 0 && strstr(name, FULL) && place > 200000) {
            errno = ENOSPC;
            return -1;
          }
          return syscall(SYS_pwrite64, descriptor, data, size, place);
        }
        ssize_t pwrite64(int d, const void* data, size_t size, off_t place) {
          return pwrite(d, data, size, place);
        }
        """,
    )
    suffix = "journal" if full_at == "journal" else "partial"
    campaign(f"gcc -shared -fPIC '-DFULL=\"out.h5.{suffix}\"' full.c -o full.so")
    failed = campaign("env LD_PRELOAD=./full.so dxrun campaign.toml --out out.h5", status=1)
    (error,) = errors(failed)
    assert "No space left on device" in error
    assert "the same command" in error
    assert "HDF5" not in failed.stderr
    assert {path.suffix for path in campaign.folder.glob("out.h5*")} - {".lock"} == {".journal"}
    campaign("dxrun campaign.toml --out out.h5")
    assert Result(campaign.folder / "out.h5").digest == campaign.run("campaign.toml").digest


def test_a_second_job_on_one_output_is_refused_and_a_dead_one_is_not_in_the_way(campaign):
    shell = campaign
    first = start(shell, 1, "--set repetitions=3000")
    try:
        assert wait_for(lambda: size_of(shell.folder / "out.h5.journal") > 0, first)
        refused = shell("dxrun campaign.toml --out out.h5 --force", status=2)
        assert "another job is writing" in refused.stderr
        assert first.poll() is None
    finally:
        first.kill()
        first.communicate()
    shell("dxrun campaign.toml --out out.h5 --force")
    assert [path.name for path in shell.folder.glob("out.h5*")] == ["out.h5"]
    shell("dxrun replay out.h5")
    shell("dxreport out.h5")


def test_a_suspended_job_loses_its_output_and_then_leaves_the_journal_alone(campaign):
    journal = campaign.folder / "out.h5.journal"
    first = start(campaign, 1, "--set repetitions=3000")
    try:
        assert wait_for(lambda: size_of(journal) > 1e5, first)
        first.send_signal(signal.SIGSTOP)
        campaign("dxrun campaign.toml --out out.h5 --force --time-limit 0.001s", status=75)
        kept = journal.read_bytes()
        first.send_signal(signal.SIGCONT)
        _, log = first.communicate(timeout=60)
    finally:
        first.kill()
    assert first.returncode == 1, log
    assert journal.read_bytes() == kept


def test_concurrent_jobs_share_a_cache(campaign):
    shell = campaign
    shell.env["DXRUN_CACHE"] = str(shell.folder / "shared")
    command = "dxrun campaign.toml --set domain=toy/untrained.toml --set repetitions=1"
    jobs = [shell.start(f"{command} --out {i}.h5") for i in range(3)]
    for job in jobs:
        _, log = job.communicate()
        assert job.returncode == 0, log
    assert "training" not in shell(f"{command} --out 3.h5").stderr
    assert len({Result(shell.folder / f"{i}.h5").digest for i in range(4)}) == 1
    assert len([path for path in (shell.folder / "shared").rglob("*") if path.is_file()]) == 6


def test_separate_copies_are_refused_with_the_remedy(toy):
    step = "env SLURM_STEP_ID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4"
    (error,) = errors(toy.shell(f"{step} SLURM_PROCID=0 dxrun toy.toml", status=2))
    assert "srun started 4 separate copies" in error
    assert "--mpi=pmix" in error
    assert toy.shell(f"{step} SLURM_PROCID=1 dxrun toy.toml", status=2).stderr == ""
    assert not (toy.shell.folder / "results").exists()
    toy.shell(f"{step} DXRUN_INDEPENDENT=1 dxrun toy.toml")
    toy.shell("env SLURM_NTASKS=4 SLURM_PROCID=0 dxrun toy.toml")  # a batch script's own call


def test_ranks_and_journals_of_different_builds_are_refused(toy):
    program = Path(subprocess.check_output(["which", "dxrun"], text=True).strip())
    build = toy.shell.run("toy.toml", "seeds.count=1").attrs["build"].encode()
    other = toy.shell.folder / "other"
    other.write_bytes(program.read_bytes().replace(build, build[::-1]))
    other.chmod(0o755)
    refused = toy.shell("mpirun -n 1 dxrun toy.toml : -n 1 ./other toy.toml", status=2)
    assert errors(refused) == ["error: on rank 1: this dxrun is another build than rank 0's"]
    toy.shell("./other toy.toml --out out.h5 --time-limit 0.001s", status=75)
    assert "differs in: build." in toy.shell("dxrun toy.toml --out out.h5", status=2).stderr
    assert "another build" in toy.shell("dxrun show out.h5", status=2).stderr


@pytest.mark.parametrize("measure", ["[]", "[{name='snac'}]"])
def test_findings_can_be_counted_without_their_inputs(toy, measure):
    kept = toy.shell.run("toy.toml", f"measure={measure}", out="kept.h5")
    counted = toy.shell.run("toy.toml", f"measure={measure}", "keep_inputs=false", ranks=2)
    assert len(counted.inputs) == 0
    assert counted.findings.equals(kept.findings)
    needing_inputs = ["distinct", "blank"] if measure == "[]" else []
    expected = kept.tables["differences"].drop(columns=needing_inputs)
    assert counted.tables["differences"].equals(expected)
    for command in ["replay result.h5", "export result.h5 out", "measure result.h5"]:
        assert "keep_inputs = false" in toy.shell(f"dxrun {command}", status=2).stderr
    toy.shell("dxreport result.h5")
