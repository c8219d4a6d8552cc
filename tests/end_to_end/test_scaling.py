import re

import dxreport
import numpy as np
import pandas as pd
import pytest
from dxreport.dispatch import Dispatcher, Errand, errands_of, farm_seconds
from dxreport.scaling import Network, _round_seconds, scaling, search_owners, simulate, waves
from harness import TABLE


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
    dealt = [owners for _, call in jobs.groupby("call") for _, owners in waves(call, 3)]
    assert len(dealt) > 2
    assert list(np.concatenate(dealt)) == list(jobs["rank"])


@pytest.mark.parametrize("ranks", [3, 32])
def test_the_simulation_hands_whole_trials_out_as_the_engine_does(toy, ranks):
    settings = ["repetitions=50", "round_size=8", "seeds.count=16", "measure=[{name='dsc'}]"]
    result = toy.shell.run("toy.toml", *settings, ranks=ranks)
    assert result.digest == toy.shell.run("toy.toml", *settings, out="one.h5").digest
    table = dxreport.load(result.path).timing_table("errands")
    errands = errands_of(table)
    dispatcher = Dispatcher(errands, ranks)
    dealt = list(dispatcher.deal())
    for row in table.sort_values("report").index:
        dispatcher.done(table["rank"][row], errands[row])
        dealt += dispatcher.deal()
    assert len(dealt) == 150 * 4
    assert dealt == list(zip(table["rank"], errands, strict=True))
    slow = simulate(dxreport.load(result.path), 64, Network(bandwidth=1e3))
    assert slow["waiting"] + slow["idle_slots"] > table["bytes"].sum() / 2e3 > 1


def test_a_trials_next_round_waits_for_its_slowest_search_and_its_jobs_for_the_trial():
    errands = [Errand(False, 0, 0, 2, 0, 0), Errand(True, 0, 0, 2, 1, 0.25)]
    rounds = {0: [[(4, 0.5), (1, 0.5)], [(2, 0)]]}
    assert farm_seconds(errands, rounds, 1, 16) == (8.25, 8)
    assert farm_seconds(errands, rounds, 4, 1) == (9.25, 2.25)


def test_waves_of_large_findings_are_cut_short_in_both(shell):
    settings = [
        "vary={}",
        "repetitions=14",
        "generator={name='random', step=1}",
        "constraint.name=none",
    ]
    jobs = dxreport.load(shell.run(TABLE, *settings, ranks=2).path).timing_table("jobs")
    jobs = jobs.query("activity == 'measuring'")
    dealt = [owners for _, owners in waves(jobs, 2)]
    assert len(dealt[0]) < 2 * jobs.jobs_per_rank[0]
    assert list(np.concatenate(dealt)) == list(jobs["rank"])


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
    assert list(_round_seconds(searches, 4, 2)) == [0, 2.5, 1.5, 4.5]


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
