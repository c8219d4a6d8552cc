"""The table `outcomes`, which every result has, and the study of that name."""

import re

import dxreport
import numpy as np
import pytest
from harness import ROOT, errors
from scipy import stats

ARMS = """\
domain = "toy/domain.toml"
repetitions = 3
seeds.count = 40
constraint = {name = "occl", height = 6, width = 6}
guide.name = "none"
measure = [{name = "snac", label = "s"}, {name = "nc", threshold = 0.8, label = "n"}]
study.name = "outcomes"
arms = [
  {name = "several", generator = {name = "dlfuzz", mode = "released", step = 0.3}},
  {name = "unclipped", generator = {name = "deepxplore", mode = "released", step = 1}},
]
"""


def seeds_broken(result):
    seeds = result.findings.query("step > 0 and confirmed == 1").groupby("trial").seed.nunique()
    return seeds.reindex(result.trials.index, fill_value=0).to_numpy()


@pytest.mark.parametrize(
    "study",
    [
        ["study.name=differences"],
        ["study.name=versus"],
        ["study={name='envelope', published='deepxplore.table2'}"],
    ],
)
def test_every_study_counts_seeds_broken_alike(toy, study):
    result = toy.shell.run(toy.shell.write("e.toml", ARMS), *study)
    table = result.tables["outcomes"]
    assert table[["arm", "repetition"]].equals(result.trials[["arm", "repetition"]])
    assert list(table.trial) == list(result.trials.index)
    assert list(table.seeds_broken) == list(seeds_broken(result))
    found = result.findings.query("step > 0")
    assert table.seeds_broken.sum() < len(found.drop_duplicates(["trial", "seed"]))
    assert table.seeds_broken.sum() < table.confirmed.sum()


def test_the_study_sums_up_the_columns_and_tests_the_claims_that_it_is_given(toy):
    settings = [
        "study.columns=['seeds_broken', 'l2', 'gain']",
        "study.claims=[{arm='several', against='unclipped', quantity='passes', factor=2}]",
    ]
    result = toy.shell.run(toy.shell.write("e.toml", ARMS), *settings, ranks=2)
    summary, broken = result.tables["summary"], seeds_broken(result).reshape(2, 3)
    assert list(summary.seeds_broken) == pytest.approx(broken.mean(1))
    assert list(summary.seeds_broken_max) == list(broken.max(1))
    l2 = result.findings.query("step > 0 and confirmed == 1").groupby("trial").l2.mean()
    assert summary.l2[0] == pytest.approx(l2[:3].mean())
    coverage = result.coverage.query("criterion == 'n'")
    percent = (100 * coverage.covered / coverage.total).groupby([coverage.suite, coverage.trial])
    gain = (percent.mean()["both"] - percent.mean()["seeds"]).to_numpy()
    assert gain.any()
    assert list(result.tables["outcomes"]["gain n"]) == pytest.approx(gain)
    assert list(summary["gain n"]) == pytest.approx(gain.reshape(2, 3).mean(1))

    (claim,) = result.tables["claims"].itertuples()
    ours, theirs = result.trials.passes.to_numpy().reshape(2, 3)
    interval = stats.ttest_rel(2 * theirs, ours).confidence_interval()
    assert (claim.claim, claim.effect) == (
        "several beats 2 times unclipped in passes",
        "fall in passes",
    )
    assert (claim.low, claim.high) == pytest.approx(interval)
    again = toy.shell.run(toy.shell.write("again.toml", result.experiment), out="again.h5")
    assert again.digest == result.digest


def test_the_manual_lists_each_quantity_and_each_can_be_a_column(toy):
    refused = toy.shell("dxrun check toy.toml --set 'study.columns=[\"??????\"]'", status=2)
    names = errors(refused)[0].split("choose from ")[1].split(", ")
    manual = (ROOT / "docs/studies.md").read_text().split("## Quantities")[1].split("\n## ")[0]
    listed = [
        n for row in re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE) for n in row.split(", ")
    ]
    assert sorted(name.strip("`") for name in listed) == sorted(names)
    settings = ["vary={}", "generator.target=1", "oracle.class=0", "budget.coverage=0.5"]
    settings += ["validity={name='autoencoder', count=100}", f"study.columns={names}"]
    table = toy.shell.run("toy.toml", *settings).tables["differences"]
    assert set(names) <= set(table.columns)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("study.columns=['seeds_brokn']", 'did you mean "seeds_broken"'),
        ("study.columns=[]", "one or more"),
        ("study.columns=['valid']", "valid needs a validity score"),
        ("study.claims=['found']", "needs a baseline"),
        ("study.claims=[{arm='several', against='other'}]", "no arm is named other"),
        ("study.claims=[{arm='several', against='unclipped', quantity='outcome'}]", "no value"),
        ("study.claims=[{arm='several', against='unclipped', quantity='reached'}]", "a goal"),
        ("study.baseline=pgd", "exactly one arm"),
        ("study.within=['seeds']", "only with a baseline"),
        ("study.suite_size=3", "no such option"),
    ],
)
def test_the_study_refuses_what_it_could_not_show(toy, setting, cause):
    toy.shell.write("e.toml", ARMS)
    assert cause in errors(toy.shell(f'dxrun check e.toml --set "{setting}"', status=2))[0]


def test_any_column_is_set_beside_its_published_value(mnist):
    study = "study={name='outcomes', published='deepxplore.table2', columns=['found', 'l1']}"
    settings = [study, "repetitions=1", "generator.mode=released", "generator.max_steps=1"]
    result = mnist.shell.run("mnist_table", *settings)
    table = result.tables["published"]
    assert list(table.quantity) == ["found"] * 3
    assert list(table.published) == [1073, 1968, 827]
    assert list(table.ours) == list(result.trials.found)
    near = np.abs(table.ours - table.published) <= table.published / 10
    assert list(table.verdict) == ["matches" if one else "differs" for one in near]


def test_retraining_cites_no_paper_unless_one_is_named(toy):
    study = "study={name='retrain', epochs=1, fresh_seeds=20}"
    result = dxreport.load(toy.shell.run("toy.toml", study, "vary={}", "repetitions=1").path)
    assert not [note for table in result.study for note in table.notes if "published" in note]
    claim = result.tables["claims"].iloc[0]
    assert (claim.claim, claim.needs) == ("retraining gains accuracy over adding nothing", 0)
    assert claim.verdict == "inconclusive"
