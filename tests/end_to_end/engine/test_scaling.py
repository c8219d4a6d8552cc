import os
import re

import dxreport
import numpy as np
import pandas as pd
import pytest
from dxreport.dispatch import Job, Scheduler, call_seconds, jobs_of
from dxreport.scaling import Network, _round_seconds, scaling, search_owners, simulate
from harness import ROOT, TABLE
from own import save
from PIL import Image


def check_dealt_alike(call, ranks):
    jobs, first = jobs_of(call, {})
    scheduler = Scheduler(first, ranks)
    dealt = list(scheduler.deal())
    for row in call.report.to_numpy().argsort():
        scheduler.finish(call["rank"].iloc[row], jobs[row])
        dealt += scheduler.deal()
    assert dealt == list(zip(call["rank"], jobs, strict=True))


@pytest.mark.parametrize("backend", ["lanes", "torch"])
def test_the_simulation_deals_work_out_as_the_engine_does(toy, backend):
    settings = ["repetitions=9", "budget.passes=2000", "measure=[{name='snac'}]"]
    result = dxreport.load(
        toy.shell.run("toy.toml", *settings, ranks=3, flags=f"--backend {backend}").path
    )
    searches, jobs = result.timing_table("searches"), result.timing_table("jobs")
    assert searches["round"].nunique() > 2
    for _, rows in searches.groupby("round"):
        assert list(search_owners(rows, 3)) == list(rows["rank"])
    assert (jobs.activity == "measuring").sum() == 27 * 4  # each trial's three models and its yield
    for _, call in jobs.groupby("call"):
        check_dealt_alike(call, 3)


@pytest.mark.parametrize("ranks", [3, 32])
def test_the_simulation_hands_whole_trials_out_as_the_engine_does(toy, ranks):
    settings = ["repetitions=50", "round_size=8", "seeds.count=16", "measure=[{name='dsc'}]"]
    result = toy.shell.run("toy.toml", *settings, ranks=ranks)
    assert result.digest == toy.shell.run("toy.toml", *settings, out="one.h5").digest
    table = dxreport.load(result.path).timing_table("jobs").query("trial >= 0")
    assert dict(table.value_counts("share")) == {0.25: 150, 1: 150 * 4}
    check_dealt_alike(table, ranks)
    slow = simulate(dxreport.load(result.path), 64, Network(bandwidth=1e3))
    assert slow["waiting"] + slow["idle_slots"] > table["bytes"].sum() / 2e3 > 1


def test_a_trials_next_round_waits_for_its_slowest_search_and_its_jobs_for_the_trial():
    rounds = [[(4, 0.5), (1, 0.5)], [(2, 0)]]
    jobs = [Job(2, 0, 0, 0.25, rounds, then=[Job(1, 1, 0.25)])]
    assert call_seconds(jobs, 1, 16) == (8.25, 8)
    assert call_seconds(jobs, 4, 1) == (9.25, 2.25)


def test_a_round_lasts_until_its_last_slot_is_free():
    searches = pd.DataFrame(
        {
            "unit": [0, 1, 2],
            "batch": 0,
            "expected": 1.0,
            "slot_seconds": [4, 1, 2],
            "own_seconds": 0.5,
        }
    )
    assert list(_round_seconds(searches, 1, 2)) == [5.5]
    assert list(_round_seconds(searches, 4, 2)) == [0, 1.5, 2.5, 4.5]


def test_each_ranks_time_is_recorded_and_the_simulation_is_labelled(toy):
    result = dxreport.load(toy.shell.run("toy.toml", ranks=2).path)
    ranks = result.timing_table("ranks")
    assert (ranks[["working_seconds", "waiting_seconds", "communication_seconds"]] > 0).all(
        axis=None
    )
    assert list(ranks.writing_seconds > 0) == [True, False]
    table = scaling(result, [1, 1024], Network())
    assert table.efficiency[0] == pytest.approx(100)
    assert table.seconds[1] > table.serial[1] == table.serial[0]
    assert toy.shell("python -m dxreport.scaling result.h5").stdout.startswith("SIMULATION")
    toy.shell("dxrun measure result.h5 --out anew.h5")
    assert "lacks the costs" in toy.shell("python -m dxreport.scaling anew.h5", status=2).stderr


def test_check_counts_the_records_that_a_criterion_keeps(shell):
    def megabytes(name, seeds):
        sets = f"--set seeds.count={seeds} --set 'measure=[{{name=\"{name}\"}}]'"
        sets += " --set 'guide={name=\"none\"}'"
        number, unit = re.search(
            r"([\d.]+) (\w+) is coverage", shell(f"dxrun check {TABLE} {sets}").stdout
        ).groups()
        return float(number) * {"B": 1e-6, "kB": 1e-3, "MB": 1}[unit]

    assert megabytes("ss", 2000) == pytest.approx(10 * megabytes("ss", 200), rel=0.1)
    assert megabytes("ss", 2000) > 100 * megabytes("snac", 2000)


def test_a_result_of_the_first_release_can_be_simulated():
    result = dxreport.load(ROOT / "tests/store/format-1.h5")
    table = scaling(result, [1, 4], Network())
    assert table.work[0] == pytest.approx(4 * table.work[1])
    assert table.seconds[1] < table.seconds[0]


@pytest.mark.parametrize("ranks", [1, 2])
def test_memory_does_not_grow_with_a_trials_findings_and_check_knows_it(shell, ranks):
    rng = np.random.default_rng(0)
    (shell.folder / "photos").mkdir()
    Image.fromarray(rng.integers(0, 256, (224, 224, 3), np.uint8)).save(shell.folder / "one.jpg")
    for index in range(1500):
        os.link(shell.folder / "one.jpg", shell.folder / f"photos/{index}.jpg")
    for name, bias in {"a": [1.0, 0.0], "b": [0.0, 1.0]}.items():  # so that each seed is a finding
        nodes = [("GlobalAveragePool", ["x"]), ("Flatten", ["t0"]), ("Gemm", ["t1", "w", "b"])]
        save(shell.folder / f"{name}.onnx", [3, 224, 224], nodes, w=np.full((3, 2), 0.01), b=bias)
    shell("dxrun init --models a.onnx b.onnx --inputs photos --set output=logits")

    def peak(seeds):
        settings = [f"seeds.count={seeds}", "round_size=8", "keep_inputs=false"]
        result = dxreport.load(shell.run("experiment.toml", *settings, ranks=ranks).path)
        assert len(result.findings) == seeds
        assert set(result.coverage.suite) == {"seeds", "findings", "both"}
        return result.timing_table("ranks").peak_bytes.max() / 1e6

    few, many = peak(150), peak(1500)
    assert many - few < 40  # where the further findings alone take 200 MB
    sets = "--set seeds.count=1500 --set round_size=8 --set keep_inputs=false"
    checked = shell(f"dxrun check experiment.toml {sets}").stdout
    promised = re.search(r"memory +([\d.]+) MB", checked)
    node = r"node +([\d.]+) ([MG])B with (\d+) ranks.*share ([\d.]+) MB, and each takes ([\d.]+) MB"
    total, unit, cpus, shared, own = re.search(node, checked).groups()
    assert float(shared) > 0 and float(shared) + float(own) == pytest.approx(float(promised[1]), 0.03)
    megabytes = float(total) * (1000 if unit == "G" else 1)
    assert megabytes == pytest.approx(float(shared) + int(cpus) * float(own), 0.06)
    assert float(promised[1]) == pytest.approx(many, rel=1 / 3)
