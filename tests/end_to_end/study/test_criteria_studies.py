"""The three studies of criteria, and their controls."""

import html
import re

import dxreport
import numpy as np
import pandas as pd
import pytest
from harness import classes, errors, layer_outputs, probabilities
from scipy import stats

PLAIN = 'domain = "toy/domain.toml"\nseeds.count = "all"\n'
GUIDANCE = """\
domain = "toy/domain.toml"
repetitions = 6
round_size = 8
measure = []
study = {name = "guidance", weights = [0.01, 30], suite_size = 4, mutants.count = 2}
vary.guide = [{name = "snac"}, {name = "placebo"}, {name = "none"}, {name = "kmnc", sections = 20}]

[[arms]]
name = "gradient"
generator = {name = "deepxplore", step = 0.1, max_steps = 8}
constraint = {name = "occl", height = 6, width = 6}
seeds.count = 60
budget.passes = 1000

[[arms]]
name = "fuzzer"
generator = {name = "deephunter", mutants = 10}
seeds.count = 20
budget.passes = 800
"""


def apfd(scores, wrong):
    ranks = stats.rankdata(-np.asarray(scores), "ordinal")[np.asarray(wrong, bool)]
    return 1 - ranks.mean() / len(scores) + 1 / (2 * len(scores))


def test_a_placebo_depends_on_the_input_alone_and_doubt_on_the_top_probability(toy):
    measures = "measure=[{name='placebo', rate=0.3}, {name='placebo', key=1}, {name='doubt'}]"
    toy.shell.write("e.toml", PLAIN + 'generator.name = "none"\n')
    by_backend = [
        toy.shell.run("e.toml", measures, flags=f"--backend {name}").coverage.query(
            "suite == 'seeds'"
        )
        for name in ["lanes", "torch"]
    ]
    placebos = pd.concat(by_backend).query("criterion != 'doubt'").groupby("criterion", sort=False)
    assert list(placebos.covered.nunique()) == [1, 1]
    for count, rate in zip(placebos.covered.first(), [0.3, 0.5], strict=True):
        assert stats.binomtest(int(count), 120, rate).pvalue > 0.01
    doubts = [(1 - probabilities(toy, toy.images, model).max(1)).sum() for model in range(3)]
    assert list(by_backend[0].query("criterion == 'doubt'").covered) == pytest.approx(doubts, 1e-3)


def test_each_order_has_the_apfd_of_its_exported_scores(mislabelled):
    toy = mislabelled
    toy.shell.write("e.toml", PLAIN + 'study.name = "prioritisation"\n')
    result = toy.shell.run("e.toml", ranks=2)
    assert toy.shell.run("e.toml", out="one.h5").digest == result.digest
    table = result.tables["prioritisation"].query("model == 'a'").set_index("order").apfd
    scores = result.tables["scores"].query("model == 'a'")
    p = probabilities(toy, toy.images)
    wrong = p.argmax(1) != toy.labels
    assert list(scores.mispredicted) == list(wrong)
    top = np.sort(p, axis=1)
    expected = {
        "deepgini": 1 - (p**2).sum(1),
        "entropy": stats.entropy(p, axis=1),
        "max_softmax": 1 - top[:, -1],
        "pcs": 1 - top[:, -1] + top[:, -2],
    }
    for order, values in expected.items():
        assert list(scores[order]) == pytest.approx(values, rel=1e-3, abs=1e-9)
    for order in [*expected, "random", "kmnc cam", "nc cam", "placebo cam", "dsc surprise"]:
        assert table[order] == pytest.approx(apfd(scores[order], wrong))


def test_ties_are_not_broken_by_the_order_of_the_file(toy):
    labels = classes(toy.layers[0], toy.weights[0], toy.images)
    labels[:30] = (labels[:30] + 1) % 3
    path = toy.shell.folder / "toy/test-labels"
    path.write_bytes(path.read_bytes()[:8] + labels.astype(np.uint8).tobytes())
    toy.shell.write("e.toml", PLAIN + 'study.name = "prioritisation"\nmodels = [0]\n')
    result = toy.shell.run("e.toml", "seeds.order=file", "repetitions=20")
    table = result.tables["prioritisation"].set_index("order").apfd
    assert table["tknc ctm"] == pytest.approx(0.5, abs=0.04)


def test_the_apfd_of_deephunters_lenets_is_what_others_measured(mnist):
    plain = ["measure=[]", "study={name='prioritisation'}"]
    table = mnist.shell.run("mnist_prioritisation", *plain).tables["prioritisation"]
    table = table.pivot_table("apfd", "model", "order")
    expected = [
        [0.9569, 0.9563, 0.9568, 0.9562],
        [0.9757, 0.9752, 0.9758, 0.9758],
        [0.9793, 0.9791, 0.9794, 0.9794],
    ]
    ours = table[["deepgini", "entropy", "max_softmax", "pcs"]].to_numpy()
    assert ours == pytest.approx(np.array(expected), abs=1e-4)


ADEQUACY = (
    PLAIN
    + """\
models = [0]
measure = [{name = "nc", threshold = 0.6, scaled = false, label = "nc"}]
[study]
name = "adequacy"
sizes = [8, 40]
suites = 400
mutants = {count = 3, share = 0.1}
diversity_layers = ["pool"]
"""
)


def write_clusters(toy, separator=","):
    wrong = np.flatnonzero(classes(toy.layers[0], toy.weights[0], toy.images) != toy.labels)
    rows = [("index", "cluster"), *((row, row % 4 - 1) for row in wrong)]
    toy.shell.write("clusters.csv", "".join(f"{a}{separator}{b}\n" for a, b in rows))
    return wrong


def test_adequacy_refuses_too_few_seeds_for_any_size_before_it_runs(mislabelled):
    mislabelled.shell.write("e.toml", ADEQUACY)
    (error,) = errors(mislabelled.shell("dxrun check e.toml --set seeds.count=31", status=2))
    assert "suites of 8 need 32 seeds to be drawn from, and there are 31" in error


def test_adequacy_gives_the_rho_that_numpy_finds_on_suites_of_its_own(mislabelled):
    toy = mislabelled
    wrong = write_clusters(toy)
    toy.shell.write("e.toml", ADEQUACY + 'clusters = [{model = "a", file = "clusters.csv"}]')
    result = toy.shell.run("e.toml", ranks=2)
    write_clusters(toy, ";")
    assert toy.shell.run("e.toml", out="one.h5").digest == result.digest
    table = result.tables["adequacy"].query("suites == 'random'").set_index(["measure", "against"])
    assert set(table["size"]) == {8}
    assert "Size 40 needs 160" in " ".join(dxreport.load(result.path).study[0].notes)

    rng = np.random.default_rng(0)
    suites = [rng.choice(120, 8, replace=False) for _ in range(4000)]
    doubt = 1 - probabilities(toy, toy.images).max(1)
    pooled = layer_outputs(toy.layers[0], toy.weights[0], toy.images)[1].reshape(120, -1)
    features = (pooled - pooled.min(0)) / np.maximum(np.ptp(pooled, axis=0), 1e-30)
    theirs = pd.DataFrame(
        {
            "doubt": doubt[suite].sum(),
            "geometric_diversity": np.linalg.slogdet(features[suite] @ features[suite].T)[1],
            "errors": np.isin(suite, wrong).sum(),
            "fault_clusters": len({row % 4 for row in suite if row in wrong} - {0}),
        }
        for suite in suites
    )
    rho = theirs.corr("spearman")
    for outcome in ["errors", "fault_clusters"]:
        assert result.tables["suite_means"][outcome][0] == pytest.approx(
            theirs[outcome].mean(), 0.2
        )
        for measure in ["doubt", "geometric_diversity"]:
            assert table.rho[measure, outcome] == pytest.approx(rho[measure][outcome], abs=0.1)


def test_clusters_of_another_model_or_with_bad_rows_are_refused(mislabelled):
    shell = mislabelled.shell
    shell.write("e.toml", ADEQUACY + 'clusters = [{model = "a", file = "clusters.csv"}]')
    for rows, cause in [
        ("1,0\n2,0\n", "does not list the inputs that it mispredicts"),
        ("1,0\n1,2\n", "is listed twice"),
        ("1.5,0\n", "whole number"),
    ]:
        shell.write("clusters.csv", "index,cluster\n" + rows)
        assert cause in errors(shell("dxrun e.toml --force", status=2))[0]


def test_an_array_and_an_earlier_result_are_scored_as_suites(toy):
    earlier = toy.shell.run("toy.toml", out="earlier.h5")
    np.save(toy.shell.folder / "few.npy", toy.images[:5])
    toy.shell.write("e.toml", ADEQUACY + 'score = ["few", "found"]')
    splits = ["domain.splits.few.images=few.npy", "domain.splits.found.result=earlier.h5"]
    result = toy.shell.run("e.toml", *splits, "domain.splits.found.arm='mode=sound'")
    found = earlier.findings.query("confirmed == 1 and step > 0")
    found = found[earlier.trials.arm[found.trial].to_numpy() == "mode=sound"]
    table = result.tables["suites"].set_index("suite")
    for name, images in [("few", toy.images[:5]), ("found", earlier.inputs[found.index])]:
        assert table.inputs[name] == len(images)
        assert table.doubt[name] == pytest.approx(
            (1 - probabilities(toy, images).max(1)).sum(), 1e-3
        )
    sets = " ".join(f"--set {setting}" for setting in [*splits, "domain.splits.found.arm=x"])
    assert 'has no arm "x"' in errors(toy.shell(f"dxrun check e.toml {sets}", status=2))[0]


def test_the_shipped_clusters_fit_their_models_and_doubt_tracks_them(mnist):
    settings = ["seeds.count=1200", "measure=[]", "study.mutants.count=2", "study.suites=200"]
    settings += ["study.tested=doubt", "study.kinds=['random']"]
    table = mnist.shell.run("mnist_adequacy", *settings).tables["adequacy"]
    rho = table.query("arm == 'natural'").groupby(["measure", "against"]).rho
    assert rho.min()["doubt", "fault_clusters"] > 0.3
    assert rho.min()["doubt", "mutation_score"] > 0.15 > rho.max()["placebo"].max()
    assert "fault_clusters" not in set(table.query("arm == 'findings'").against)


@pytest.mark.parametrize("study", ["prioritisation", "adequacy", "guidance"])
def test_each_cifar10_twin_runs(mnist, study):
    settings = ["repetitions=1", "seeds.count=8", "profile.count=64"] + {
        "prioritisation": [],
        "adequacy": ["study.mutants={count=1, inputs=8}", "study.sizes=[2]", "study.suites=10"],
        "guidance": [
            "study={name='guidance', weights=[1], picking_repetitions=1}",
            "study.mutants={count=1, inputs=8}",
            "budget.passes=16",
        ],
    }[study]
    result = mnist.shell.run(f"cifar10_{study}", *settings)
    assert result.attrs["backend"] == "lanes"
    assert len(result.tables[study]) > 20


def test_weights_are_picked_on_other_seeds_and_tested_as_scipy_does(toy):
    toy.shell.write("e.toml", GUIDANCE)
    stored = toy.shell.run("e.toml", ranks=2)
    again = toy.shell.run(toy.shell.write("again.toml", stored.experiment), out="again.h5")
    assert again.digest == stored.digest
    toy.shell("dxrun replay result.h5")
    other = "dxrun measure result.h5 --set study.weights=[1,2] --out other.h5"
    assert "not the one that was searched" in errors(toy.shell(other, status=2))[0]
    result = dxreport.load(stored.path)
    trials, findings = result.trials, result.findings
    seeds = findings.groupby(trials.stage[findings.trial].to_numpy()).seed.agg(set)
    assert not seeds["picking"] & seeds["testing"]
    broken = findings.query("confirmed == 1 and step > 0").groupby("trial").seed.nunique()
    trials = trials.assign(broken=broken.reindex(trials.index, fill_value=0))
    tested = trials[trials.stage == "testing"]

    def sample(guide, weight):
        rows = tested[tested.arm.str.startswith(f"gradient guide={guide}")]
        return rows[rows.weight == weight].broken.to_numpy()

    tests = result.tables["guide_tests"].query("arm == 'gradient' and test == 'over_placebo'")
    assert list(tests.guide) == ["snac", "kmnc"]
    for row in tests.itertuples():
        ours, placebo = sample(row.guide, row.weight), sample("placebo", row.weight)
        assert row.difference == pytest.approx(np.mean(ours - placebo))
        exact = stats.wilcoxon(ours, placebo, method=stats.PermutationMethod())
        assert row.p == pytest.approx(exact.pvalue)
    low, high = sorted(tests.p)
    assert sorted(tests.p_holm) == pytest.approx([min(1, 2 * low), min(1, max(2 * low, high))])

    sweep = result.tables["guidance"]
    queued = sweep.query("arm == 'fuzzer'").set_index("guide").queued
    assert queued["none"] == 0
    assert queued["placebo for kmnc"] == pytest.approx(queued["kmnc"], 0.15)
    assert queued["kmnc"] > 2 * queued["placebo for snac"] > 0


def test_guidance_says_where_a_row_cannot_show_a_gain(toy):
    toy.shell.write("e.toml", GUIDANCE)
    guides = "vary.guide=[{name='none'}, {name='placebo'}, {name='doubt'}, "
    result = toy.shell.run("e.toml", guides + "{name='nc', threshold=1e9, scaled=false}]")
    effects = result.tables["guide_effects"].set_index(["arm", "guide"])
    assert effects.verdict["gradient", "nc"] == "suites too small to cover anything"
    study = dxreport.load(result.path).study
    notes = next(table.notes for table in study if table.name == "guide_effects")
    assert [note for note in notes if "keeps every mutant" in note] == [
        "doubt grows with every input, so with it fuzzer keeps every mutant. "
        "That row shows only the cost of doing so."
    ]

    gains = result.tables["guide_gains"].query("arm == 'gradient' and guide == 'doubt'").iloc[0]
    trials = result.tables["guide_trials"].query("arm == 'gradient'")
    assert gains.coverage == pytest.approx(trials.query("guide == 'doubt'").coverage.mean())
    assert gains.coverage_gain != gains.coverage_over_placebo


def test_the_study_sets_the_weight_that_the_generator_would_read(toy):
    toy.shell.write("e.toml", GUIDANCE)
    arm = "arms=[{name='g', generator={step=0.1, max_steps=8, lambda2=%s}, "
    arm += "seeds.count=60, budget.passes=500}]"
    results = [toy.shell.run("e.toml", arm % own, out=f"{own}.h5") for own in ["0.1", "7"]]
    assert results[0].tables["guidance"].equals(results[1].tables["guidance"])
    assert "lambda2 has no effect" in " ".join(dxreport.load(results[1].path).study[0].notes)
    by_weight = results[0].tables["guidance"].query("guide == 'snac'").l2
    assert by_weight.nunique() == 2


def test_a_placebo_beats_another_no_more_often_than_chance_allows(toy):
    guides = "vary.guide=[{name='none'}, {name='placebo'}, {name='placebo', key=1}]"
    arms = ", ".join(f"{{name='{key}', rng_seed={key}}}" for key in range(40))
    toy.shell.write(
        "e.toml",
        GUIDANCE[: GUIDANCE.index("[[arms]]")]
        + "generator = {step = 0.1, max_steps = 4}\nseeds.count = 60\nbudget.passes = 600\n",
    )
    settings = [guides, f"arms=[{arms}]", "study.weights=[30]", "study.picking_repetitions=1"]
    tests = toy.shell.run("e.toml", *settings, "study.suite_size=60").tables["guide_tests"]
    tests = tests.query("test == 'over_placebo'")
    assert len(tests) == 40
    assert (tests.difference != 0).sum() > 25
    assert (tests.p <= 0.05).sum() <= stats.binom.ppf(0.999, 40, 0.05)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("vary.guide=[{name='none'},{name='nc'}]", "a placebo"),
        ("seeds.count=61", "half the split"),
        ("generator={name='pgd'}", "deepxplore, dlfuzz or deephunter"),
        ("study.weights=[2,1]", "from the smallest up"),
    ],
)
def test_guidance_says_what_it_lacks(toy, setting, cause):
    toy.shell.write("e.toml", GUIDANCE)
    assert cause in errors(toy.shell(f'dxrun check e.toml --set "{setting}"', status=2))[0]


def test_the_report_opens_with_the_answer_and_its_tables_are_laid_out(mislabelled):
    shell = mislabelled.shell
    shell.write(
        "e.toml", PLAIN + 'study.name = "prioritisation"\nmeasure = [{name = "nc", label = "n&c"}]'
    )
    result = shell.run("e.toml")
    shell("dxreport result.h5 --tables tables")
    page = html.unescape((shell.folder / "result.html").read_text())
    assert 0 < page.index(result.tables["answer"].sentence[0]) < page.index("<table>")
    (saved,) = shell.folder.glob("tables/*prioritisation.tex")
    latex = saved.read_text()
    assert "Order & APFD, a & APFD, b & APFD, c" in latex
    assert r"n\&c cam & " in latex
    assert "APFD is not normalised" in latex
    best = result.tables["prioritisation"].groupby("model").apfd.max()
    bold = re.findall(r"\\textbf\{\\boldmath ([\d.]+) \(", latex)
    assert {float(text) for text in bold} == {round(value, 2) for value in best}


def test_a_criterion_without_items_orders_by_its_gain_and_cannot_pose_as_a_control(toy):
    text = PLAIN + 'study.name = "prioritisation"\nmeasure = [{name = "doubt", label = "own"}]'
    toy.shell.write("e.toml", text)
    scores = toy.shell.run("e.toml").tables["scores"]
    np.testing.assert_allclose(scores["own gain"], scores.max_softmax, atol=1e-6)
    refused = toy.shell("dxrun e.toml --set measure.0.label=placebo", status=2)
    assert "the labels doubt and placebo" in refused.stderr
