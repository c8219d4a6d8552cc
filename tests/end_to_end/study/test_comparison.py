import html
import itertools

import dxreport
import numpy as np
import pandas as pd
import pytest
from dxreport.conclusions import conclusions
from dxreport.program import tabulate
from harness import Result, classes, errors, write_idx
from scipy import stats

EXPERIMENT = """\
domain = "toy/domain.toml"
repetitions = 8
round_size = 8
study = {name = "comparison", suite_size = 3}
budget.passes = 900
seeds.count = 120
generator = {step = 0.1, max_steps = 8, lambda2 = 1}
constraint = {name = "occl", height = 6, width = 6}
measure = [{name = "snac"}, {name = "tknp"}]
arms = [
  {name = "plain", guide.name = "none"},
  {name = "=snac_&", guide.name = "snac"},
  {name = "timid", guide.name = "none", generator.step = 0.001},
]
"""


@pytest.fixture
def whole(toy):
    toy.shell.write("compare.toml", EXPERIMENT)
    return toy.shell.run("compare.toml", out="whole.h5")


def outcomes(shell, *names):
    pool = dxreport.pool([dxreport.load(shell.folder / name) for name in names])
    return pool.outcomes.drop(columns="seconds_per_finding").sort_index().sort_index(axis=1)


def test_the_signed_rank_test_is_exact_with_ties_and_zeros():
    rng = np.random.default_rng(0)
    tied = [rng.integers(-3, 6, 9) for _ in range(20)]
    distinct = [rng.normal(-0.6, 1, 20), rng.normal(-0.2, 1, 300)]
    samples = [*tied, *distinct, np.zeros(2)]
    tests = [one for (one,) in tabulate("test", [[(d.tolist(), [0] * len(d))] for d in samples])]
    for differences, test in zip(tied, tests, strict=False):
        ranks = stats.rankdata(np.abs(differences[differences != 0]))
        observed = ranks @ np.sign(differences[differences != 0])
        sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
        assert test["p"] == pytest.approx((np.abs(sums) >= abs(observed)).mean())
        assert test["shown"] == (np.sign(observed) if test["p"] <= 0.05 else 0)
    for differences, test in zip(distinct, tests[20:], strict=False):
        assert (test["p"], test["shown"]) == (pytest.approx(stats.wilcoxon(differences).pvalue), -1)
    assert (tests[-1]["p"], tests[-1]["shown"]) == (1, 0)


def test_holm_a12_and_the_medians_interval_on_small_cases():
    family = [([1] * 8, [0] * 8), ([1] * 6, [0] * 6), ([3, 4], [1, 3]), ([], [])]
    tests = pd.DataFrame(tabulate("test", [family])[0])
    assert list(tests.p_holm[:3]) == [3 * 2 / 2**8, 2 * 2 / 2**6, 2 / 2**2]
    assert list(tests.shown) == [1, 0, 0, 0]
    assert list(tests.too_few) == [False, True, True, True]
    assert (tests.a12[2], tests.difference[2]) == (0.875, 1.5)
    samples = [list(range(1, 21)), [*range(6), np.nan], list(range(5)), []]
    assert tabulate("median", samples) == [[10.5, 6, 15], [2.5, 0, 5], [2, None, None], [None] * 3]


def test_outcomes_are_what_numpy_computes_from_the_findings(toy, whole):
    assert (whole.trials.passes > 900 - 3).all()
    table = whole.tables["outcomes"]
    assert table[["arm", "repetition"]].equals(whole.trials[["arm", "repetition"]])
    for trial, found in whole.findings.query("step > 0").groupby("trial"):
        faults = set()
        for model in range(3):
            both = [
                classes(toy.layers[model], toy.weights[model], x)
                for x in (toy.images[found.seed], whole.inputs[found.index])
            ]
            answers = zip(*both, toy.labels[found.seed], strict=True)
            faults |= {(model, old, new) for old, new, label in answers if new not in (old, label)}
        row = table.loc[trial]
        assert (row.findings, row.seeds_broken, row.faults) == (
            len(found),
            found.seed.nunique(),
            len(faults),
        )
        assert row.l2 == pytest.approx(found.l2.mean())
        assert row.balance == pytest.approx(
            stats.entropy(np.bincount(toy.labels[found.seed]), base=3)
        )
        snac = whole.coverage[
            (whole.coverage.trial == trial) & (whole.coverage.criterion == "snac(margin=0.0)")
        ]
        percent = (100 * snac.covered / snac.total).groupby(snac.suite).mean()
        assert row["gain snac(margin=0.0)"] == pytest.approx(percent.both - percent.seeds)
        assert (
            1 <= row["equal tknp(k=1)"] <= 3
            if len(found) >= 3
            else np.isnan(row["equal tknp(k=1)"])
        )


def test_the_report_draws_conclusions_and_exports_its_tables(toy, whole):
    toy.shell("dxreport whole.h5 --tables tables --figures figures --rank-by findings")
    page = html.unescape((toy.shell.folder / "whole.html").read_text())
    assert "Of 2 unguided arms, plain ranks first in findings: it is better than timid (+" in page
    tests = pd.read_csv(toy.shell.folder / "tables/comparison-tests.csv").query(
        "quantity == 'findings'"
    )
    assert list(zip(tests.arm, tests.other, strict=True)) == [
        ("'=snac_&", "plain"),
        ("plain", "timid"),
    ]
    assert list(tests.iloc[1][["a12", "p", "verdict"]]) == [1, 2 / 2**8, "better"]
    latex = (toy.shell.folder / "tables/comparison-ranking.tex").read_text()
    assert r"\toprule" in latex
    assert r"=snac\_\& & 8 &" in latex
    assert (toy.shell.folder / "figures/comparison-heat_map_gain.pdf").exists()
    assert "cannot rank by" in toy.shell("dxreport whole.h5 --rank-by luck", status=2).stderr


def test_the_report_says_when_repetitions_are_too_few(toy, whole):
    few = dxreport.load(toy.shell.run("compare.toml", "repetitions=3").path)
    comparison = dxreport.compare(dxreport.pool([few]), "findings")
    assert set(comparison.tests.verdict) == {"too few repetitions"}
    assert any(
        "too few repetitions to tell: 3 pair up, and 6 is" in line
        for line in conclusions(comparison)
    )


def test_the_report_says_when_the_arm_with_most_faults_breaks_fewer_seeds(toy, whole):
    pool = dxreport.pool([dxreport.load(whole.path)])
    timid = pool.outcomes.index.get_level_values("arm") == "timid"
    pool.outcomes["faults"] = np.where(timid, 9, 8)
    pool.outcomes["seeds_broken"] = np.where(timid, 10, 50)
    assert "breaks more seeds" not in " ".join(conclusions(dxreport.compare(pool, "seeds_broken")))
    assert "breaks more seeds: 50 against 10." in conclusions(dxreport.compare(pool))[1]
    pool.outcomes["seeds_broken"] = np.where(timid, 50, 10)
    assert "breaks more seeds" not in " ".join(conclusions(dxreport.compare(pool)))


def test_a_pair_whose_costs_are_not_equal_gets_no_verdict(toy, whole):
    result = dxreport.load(toy.shell.run("compare.toml", "budget.passes=9000").path)
    comparison = dxreport.compare(dxreport.pool([result]), "findings")
    assert list(comparison.tests_of("between_unguided").verdict) == ["costs are not equal"]
    assert conclusions(comparison)[0].startswith("The arms cannot be ranked")


def test_another_comparisons_tables_and_figures_are_replaced_only_by_force(toy, whole):
    toy.shell.run("compare.toml", "rng_seed=1", out="other.h5")
    saved = "--tables paper --figures paper"
    toy.shell(f"dxreport whole.h5 {saved}")
    before = {path: path.read_bytes() for path in (toy.shell.folder / "paper").iterdir()}
    toy.shell(f"dxreport whole.h5 {saved}")
    assert "--force" in toy.shell(f"dxreport other.h5 {saved}", status=2).stderr
    assert {path: path.read_bytes() for path in (toy.shell.folder / "paper").iterdir()} == before
    toy.shell(f"dxreport other.h5 {saved} --force")


def test_unconfirmed_findings_add_no_coverage(toy, whole):
    arm = "{name='a', generator={mode='released', step=10}, constraint.name='blackout'}"
    result = toy.shell.run(
        "compare.toml", f"arms=[{arm}]", "measure=[{name='nearest', threshold=0, label='n'}]"
    )
    table = result.tables["outcomes"]
    assert (result.trials.found > result.trials.confirmed).all()
    assert (table["gain n"] <= table.findings).all()


def test_identical_repetitions_count_once_and_unfair_arms_are_named(toy, whole):
    fixed = ["seeds.order=file", "constraint={name='none'}", "guide.name=none"]
    same = dxreport.compare(
        dxreport.pool([dxreport.load(toy.shell.run("compare.toml", *fixed).path)])
    )
    assert set(same.tests.query("quantity == 'findings'").pairs) == {1}
    assert "those seeds alone" in " ".join(conclusions(same))
    arms = [
        "{name='plain', guide.name='none'}",
        "{name='heavy', guide.name='snac', generator.lambda2=9}",
        "{name='free', guide.name='snac', constraint={name='none'}}",
    ]
    mixed = dxreport.compare(
        dxreport.pool(
            [dxreport.load(toy.shell.run("compare.toml", f"arms=[{', '.join(arms)}]").path)]
        )
    )
    assert set(mixed.tests_of("against_unguided").arm) == {"heavy"}
    for words in ["other settings of free", "constraints differ", "own coverage gain"]:
        assert words in " ".join(conclusions(mixed))


def test_arms_repetitions_and_measures_that_were_run_apart_pool(toy, whole):
    shell = toy.shell
    timid = "{name='timid', guide.name='none', generator.step=0.001}"
    first = f"arms=[{{name='plain', guide.name='none'}}, {timid}]"
    shell.run("compare.toml", first, out="a.h5")
    shell.run(
        "compare.toml",
        "arms=[{name='=snac_&', guide.name='snac'}]",
        "measure=[{name='snac'}]",
        out="b.h5",
    )
    shell("dxrun measure b.h5 --set 'measure=[{name=\"tknp\"}]' --out c.h5")
    pd.testing.assert_frame_equal(
        outcomes(shell, "a.h5", "b.h5", "c.h5", "a.h5"), outcomes(shell, "whole.h5")
    )
    shell.run("compare.toml", "rng_seed=1", "repetitions=2", out="more.h5")
    assert len(outcomes(shell, "whole.h5", "more.h5")) == 3 * 10


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("seeds.order=file", "their seeds"),
        ("budget.passes=600", "budget.passes"),
        ("generator.lambda1=2", 'arm "plain" (generator.lambda1)'),
        ("profile.count=100", 'measure "snac(margin=0.0)" (profile.count)'),
        ("domain.models.0.weights=toy/b.h5", "their models"),
        ("domain.splits.test.images=other", "the data of the test split"),
    ],
)
def test_results_that_disagree_are_not_pooled(toy, whole, setting, cause):
    write_idx(toy.shell.folder / "other", toy.images // 2)
    toy.shell.run("compare.toml", setting, "repetitions=1")
    refusal = toy.shell("dxreport whole.h5 result.h5", status=2)
    assert any(cause in line for line in errors(refusal))
    assert not (toy.shell.folder / "whole.html").exists()


def test_results_that_disagree_can_be_reported_apart(toy, whole):
    toy.shell.run("compare.toml", "budget.passes=600")
    toy.shell("dxreport whole.h5 result.h5 --separate")
    assert (toy.shell.folder / "whole.html").read_text().count("<h2>Comparison</h2>") == 2


@pytest.mark.parametrize("study", ["differences", "diversity"])
def test_measuring_anew_gives_what_a_run_with_those_measures_would(toy, study):
    measure = "measure=[{name='dsc'}, {name='vv'}, {name='kmnc', profile={count=50}}]"
    toy.shell.run("toy.toml", f"study.name={study}", out="first.h5")
    toy.shell(f'mpirun -n 2 dxrun measure first.h5 --set "{measure}" --out anew.h5')
    anew = Result(toy.shell.folder / "anew.h5")
    assert anew.timing["evaluations"] == 0
    assert anew.digest == toy.shell.run("toy.toml", f"study.name={study}", measure).digest
    toy.shell("dxrun replay anew.h5")


def test_measuring_refuses_what_would_need_a_new_search(toy):
    stored = toy.shell.run("toy.toml").path
    before = stored.read_bytes()

    def refusal(words):
        return toy.shell(f"dxrun measure {words}", status=2).stderr

    assert "would need a new search" in refusal("result.h5 --set generator.step=3")
    assert "give it to a measure" in refusal("result.h5 --set neurons.unit=element")
    assert "holds another run" in refusal("result.h5 --out result.h5")
    assert "not a dxrun result" in refusal("toy.toml")
    write_idx(toy.shell.folder / "toy/test-images", toy.images // 2)
    assert "not those that were searched" in refusal("result.h5 --out anew.h5")
    assert stored.read_bytes() == before
    assert not list(toy.shell.folder.glob("anew*"))
