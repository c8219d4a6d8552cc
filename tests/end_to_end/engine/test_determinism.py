import signal
import time

import pytest
from harness import TABLE, Result


@pytest.mark.parametrize("backend", ["lanes", "onednn", "torch"])
def test_the_digest_is_the_same_on_any_number_of_ranks(toy, backend):
    results = [
        toy.shell.run("toy.toml", ranks=n, flags=f"--backend {backend}") for n in (1, 2, 3, 7)
    ]
    assert [r.attrs["ranks"] for r in results] == [1, 2, 3, 7]
    assert results[0].attrs["backend"] == backend
    assert results[0].trials.found.sum() > 100
    assert len({r.digest for r in results}) == 1


@pytest.mark.parametrize("backend", ["lanes", "torch"])
def test_ranks_without_seeds_still_join_the_merge(toy, backend):
    settings = ["seeds.count=3", "vary={}", "repetitions=1", "round_size=9"]
    flags = f"--backend {backend}"
    one, many = (toy.shell.run("toy.toml", *settings, ranks=n, flags=flags) for n in (1, 7))
    assert len(one.findings) > 0
    assert one.digest == many.digest


def test_the_mnist_table_is_the_same_on_64_ranks(shell):
    one, many = (shell.run(TABLE, "seeds.count=20", "round_size=9", ranks=n) for n in (1, 64))
    assert one.digest == many.digest


@pytest.mark.parametrize(
    "budget", ["budget.passes=700", "budget.findings=9", "budget.coverage=0.2"]
)
def test_a_budget_ends_trials_at_the_same_place_on_any_number_of_ranks(toy, budget):
    one, many = (toy.shell.run("toy.toml", budget, ranks=n) for n in (1, 3))
    assert one.trials.seeds.min() < 80
    assert one.digest == many.digest


def test_the_digest_does_not_depend_on_the_instruction_set(toy):
    toy.shell.env["DXRUN_SIMD"] = "none"
    targets = toy.shell("dxrun toy.toml", status=2).stderr.split("have ")[1].strip().split(", ")
    digests = set()
    for target in targets:
        toy.shell.env["DXRUN_SIMD"] = target
        result = toy.shell.run("toy.toml", "seeds.count=20")
        assert result.attrs["simd"] == target
        digests.add(result.digest)
    assert len(digests) == 1


def test_arms_share_a_repetitions_seeds_and_repetitions_differ(toy):
    result = toy.shell.run("toy.toml", "vary={'generator.lambda1'=[1, 2]}", "seeds.count=40")
    seeds = result.findings.groupby("trial").seed.apply(list)
    assert list(result.trials.repetition) == [0, 1, 0, 1]
    assert seeds[0] != seeds[1]
    assert len(set(seeds[0]) | set(seeds[2])) <= 40 < len(set(seeds[0]) | set(seeds[1]))
    assert toy.shell.run("toy.toml", "rng_seed=1").digest != toy.shell.run("toy.toml").digest


def test_the_stored_experiment_reruns_from_anywhere(toy):
    first = toy.shell.run("toy.toml", "vary.guide=[{name='nc', threshold=0.25}, {name='none'}]")
    toy.shell.write("elsewhere/again.toml", first.experiment)
    again = toy.shell.run("elsewhere/again.toml")
    assert again.experiment == first.experiment
    assert again.digest == first.digest


def test_a_killed_run_resumes_on_other_ranks(toy):
    shell = toy.shell
    command = "dxrun toy.toml --set repetitions=40 --set round_size=2 --out killed.h5"
    journal = shell.folder / "killed.h5.journal"
    process = shell.start(command)
    while process.poll() is None and not (journal.exists() and journal.stat().st_size > 200_000):
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming" in shell(f"mpirun -n 3 {command}").stderr
    resumed = Result(shell.folder / "killed.h5")
    whole = shell.run("toy.toml", "repetitions=40", "round_size=2")
    assert resumed.digest == whole.digest
    assert resumed.timing["evaluations"] < whole.timing["evaluations"]
    assert not journal.exists()
