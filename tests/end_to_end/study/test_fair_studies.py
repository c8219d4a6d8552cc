"""The suites, pools and costs that keep the studies from favouring one kind of score."""

import numpy as np
import pandas as pd
import pytest
from harness import classes, errors, probabilities
from scipy import stats

PLAIN = 'domain = "toy/domain.toml"\nmodels = [0]\nseeds.count = "all"\n'
JUDGING = (
    PLAIN
    + """\
measure = [{name = "dsc", label = "dsc"}, {name = "risk", label = "risk"}]
study = {name = "adequacy", sizes = [20], suites = 300, mutants.count = 0, near_copies = 0}
"""
)
ORDERING = (
    PLAIN
    + """\
measure = [{name = "lscd", label = "lscd"}, {name = "risk", label = "risk"}]
[study]
name = "prioritisation"
pools = ["natural", "shifted", "redundant", "uncertain", "confident"]
budgets = [10]
share = 0.25
"""
)


def test_redundant_suites_have_the_rho_that_numpy_finds(mislabelled):
    toy = mislabelled
    toy.shell.write("e.toml", JUDGING)
    result = toy.shell.run("e.toml", ranks=3)
    assert toy.shell.run("e.toml", out="one.h5").digest == result.digest
    p = probabilities(toy, toy.images)
    doubt, wrong = 1 - p.max(1), p.argmax(1) != toy.labels
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(4000):
        kept = rng.choice(120, rng.integers(4, 21), replace=False)
        suite = np.concatenate([kept, rng.choice(kept, 20 - len(kept))])
        rows.append(
            {
                "doubt": doubt[suite].sum(),
                "doubt buckets": len(set((1000 * doubt[suite]).astype(int))),
                "distinct_inputs": len(kept),
                "errors": wrong[kept].sum(),
                "class_pairs": len({(toy.labels[i], p[i].argmax()) for i in kept if wrong[i]}),
            }
        )
    theirs = pd.DataFrame(rows).corr("spearman")
    table = result.tables["adequacy"]
    assert set(table.suites) == {"random", "redundant", "skewed", "shifted"}
    assert {"dsc", "dsc summed"} <= set(table.measure)
    rho = table.query("suites == 'redundant'").set_index(["measure", "against"]).rho
    for measure in ["doubt", "doubt buckets", "distinct_inputs"]:
        for outcome in ["errors", "class_pairs"]:
            assert rho[measure, outcome] == pytest.approx(theirs[measure][outcome], abs=0.12)
    leads = result.tables["leads"].query("suites == 'redundant' and against == 'errors'")
    lead = leads.set_index("rival").loc["distinct_inputs"]
    assert lead.lead == pytest.approx(rho["doubt", "errors"] - rho["distinct_inputs", "errors"])
    assert lead.shown == "behind"
    assert (leads.least_lead <= leads.lead_low).all()
    assert ((leads.least_lead > 0) == (leads.shown == "ahead")).all()
    assert result.tables["answer"].sentence[0].startswith("Another is shown to beat doubt in")


def test_near_copies_fool_the_count_and_shifts_raise_the_doubt(confident, mislabelled):
    shell = mislabelled.shell
    shell.write("e.toml", JUDGING)
    copies, near = (shell.run("e.toml", f"study.near_copies={n}").tables for n in [0, 20])
    query = "suites == 'redundant' and measure == 'distinct_inputs' and against == 'errors'"
    assert (
        near["adequacy"].query(query).rho.item() < copies["adequacy"].query(query).rho.item() - 0.1
    )
    doubt = near["suite_means"].set_index("suites").doubt
    assert doubt["shifted"] > 2 * doubt["random"]


def test_skewed_suites_differ_in_their_share_of_a_class(toy):
    """Every input is an error here, so a suite has as many pairs as it has classes."""
    labels = (toy.labels + 1) % 3
    path = toy.shell.folder / "toy/test-labels"
    path.write_bytes(path.read_bytes()[:8] + labels.astype(np.uint8).tobytes())
    toy.shell.write("e.toml", JUDGING)
    pairs = toy.shell.run("e.toml").tables["suite_means"].set_index("suites").class_pairs
    assert pairs["skewed"] < pairs["random"] - 0.1


def test_each_pool_holds_what_it_is_named_for(confident, mislabelled):
    toy = mislabelled
    toy.shell.write("e.toml", ORDERING)
    result = toy.shell.run("e.toml", ranks=3)
    assert toy.shell.run("e.toml", out="one.h5").digest == result.digest
    pools = result.tables["pools"].set_index("pool")
    assert set(pools.inputs) == {120}
    assert (pools.changed["shifted"], pools.wrong["uncertain"], pools.wrong["confident"]) == (
        60,
        0,
        100,
    )
    assert 20 < pools.changed["uncertain"] <= 30
    assert pools.doubt["uncertain"] > 0.4 > 0.02 > pools.doubt["confident"]
    assert pools.errors["redundant"] < pools.errors["natural"] == pools.errors["uncertain"]
    found = result.tables["selections"].set_index(["pool", "order"])
    assert found.errors["uncertain", "max_softmax"] == 0

    scores = result.tables["scores"]
    answers = probabilities(toy, toy.images).argmax(1)
    for order in ["deepgini", "risk cam", "random"]:
        first = scores.nlargest(10, order).seed
        wrong = [(toy.labels[i], answers[i]) for i in first if toy.labels[i] != answers[i]]
        assert list(found.loc["natural", order][["errors", "class_pairs"]]) == [
            len(wrong),
            len(set(wrong)),
        ]
    # With the labels, lscd would put every mislabelled input first.
    assert found.errors["natural", "lscd gain"] < 6


def write_labelling(toy, classes_of):
    rows = "".join(f"{row},{classes_of(row)}\n" for row in range(120))
    toy.shell.write("other.csv", "file,label\n" + rows)
    return "study.labellings=[{name='other', file='other.csv'}]"


def test_another_labelling_may_accept_several_classes_or_none(mislabelled):
    toy = mislabelled
    toy.shell.write("e.toml", ORDERING)
    wrong = np.flatnonzero(probabilities(toy, toy.images).argmax(1) != toy.labels)
    setting = write_labelling(toy, lambda row: ["0 1 2", "", toy.labels[row]][row % 3])
    tables = toy.shell.run("e.toml", setting, "study.pools=['natural']").tables
    assert tables["pools"]["errors other"].item() == (wrong % 3 == 2).sum() < len(wrong)
    assert set(tables["prioritisation"].labels) == {"given", "other"}
    for text, cause in [("3", "has a class above 2"), ("cat", "indices of classes")]:
        write_labelling(toy, lambda _, text=text: text)
        assert cause in errors(toy.shell(f'dxrun check e.toml --set "{setting}"', status=2))[0]
    toy.shell.write("other.csv", "file,label\n0,1\n")
    assert "no line for row 1" in errors(toy.shell(f'dxrun check e.toml --set "{setting}"', 2))[0]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("study.pools=['natral']", "did you mean"),
        ("study.pools=['clustered']", "needs study.clusters"),
        ("study.tested=risk", "is not among"),
        ("study.corruptions=[{name='noise'}, {name='case'}]", "case 0.1 is for texts"),
        ("study.corruptions=[]", "no corruption"),
    ],
)
def test_ordering_says_what_it_lacks(toy, setting, cause):
    toy.shell.write("e.toml", ORDERING)
    assert cause in errors(toy.shell(f'dxrun check e.toml --set "{setting}"', status=2))[0]


def test_the_selections_on_deepgds_pool_are_those_that_its_authors_stored(mnist):
    settings = ["measure=[]", "study.pools=['clustered']", "study.tested=max_softmax"]
    tables = mnist.shell.run("mnist_deepgd", *settings).tables
    found = tables["selections"].query("order in ['deepgini', 'max_softmax']")
    expected = [[60, 176], [73, 202], [50, 169], [54, 181]]
    assert found[["fault_clusters", "errors"]].to_numpy().tolist() == expected
    assert list(tables["claims"].published) == [75, 56.5]


GUIDING = """\
domain = "toy/domain.toml"
repetitions = 8
round_size = 8
measure = []
seeds.count = 60
study = {name = "guidance", weights = [1e-9], suite_size = 2, mutants.count = 0}
vary.guide = [{name = "none"}, {name = "placebo"}, {name = "kmnc", sections = 20}]
"""


def test_a_guide_without_weight_loses_at_equal_passes_and_not_at_equal_steps(toy):
    generator = "generator={objective='margin', step=0.1, max_steps=8, target='random'}"
    toy.shell.write("e.toml", GUIDING + "budget.passes = 900\n")
    result = toy.shell.run("e.toml", generator, ranks=2)
    assert toy.shell.run("e.toml", generator, out="one.h5").digest == result.digest
    table = result.tables["guide_outcomes"].set_index(["equal", "outcome", "guide"])
    assert table.over_no_guide["passes", "seeds_broken", "kmnc"] < -1
    assert table.steps["passes", "faults", "kmnc"] < 0.9 * table.steps["passes", "faults", "none"]
    assert table.over_no_guide["steps", "seeds_broken", "kmnc"] == pytest.approx(0, abs=0.3)
    assert 1 < table.found["steps", "faults", "none"] <= 18


def test_dlfuzzs_placebo_queues_as_many_mutants_as_the_guide(toy):
    toy.shell.write("e.toml", GUIDING + "budget.passes = 300\n")
    generator = "generator={name='dlfuzz', strategies=['uncovered'], max_distance=1, max_entries=4}"
    trials = toy.shell.run("e.toml", generator, "generator.step=0.005").trials.query(
        "stage == 'testing'"
    )
    guided = trials[trials.arm.str.contains("kmnc")].queued.mean()
    assert guided > 10
    assert trials.query("matches == 'kmnc'").queued.mean() == pytest.approx(guided, 0.15)
    assert trials[trials.arm.str.contains("placebo")].query("matches == ''").queued.max() == 0


def test_selection_trains_on_what_each_order_puts_first(toy):
    """The first class is missing from the training set, so only labelled inputs can teach it."""
    folder = toy.shell.folder / "toy"
    labels = np.fromfile(folder / "train-labels", np.uint8, offset=8)
    images = np.fromfile(folder / "train-images", np.uint8, offset=20).reshape(-1, 12, 12, 3)
    np.save(toy.shell.folder / "x.npy", images[labels > 0])
    np.save(toy.shell.folder / "y.npy", labels[labels > 0])
    study = "study={name='selection', budget=20, batch_size=16, orders=['deepgini', 'placebo cam']}"
    settings = [study, "repetitions=4", "domain.splits.train={images='x.npy', labels='y.npy'}"]
    toy.shell.write("e.toml", PLAIN)
    result = toy.shell.run("e.toml", *settings, ranks=2)
    toy.shell.env["DXRUN_CACHE"] = str(toy.shell.folder / "other")
    assert toy.shell.run("e.toml", *settings, out="one.h5").digest == result.digest
    table = result.tables["selection"].query("pool == 'natural'").set_index("order")
    assert table.accuracy["nothing"] == pytest.approx(100 * (toy.labels > 0).mean(), abs=6)
    assert table.errors["deepgini"] > 1.5 * table.errors["random"]
    assert table.accuracy["deepgini"] > table.accuracy["nothing"] + 10
    assert list(table.over_random) == pytest.approx(list(table.accuracy - table.accuracy["random"]))


def test_transfer_tests_each_retrained_model_on_each_arms_findings(confident):
    toy = confident
    toy.shell.write(
        "e.toml",
        """\
domain = "toy/domain.toml"
models = [0]
repetitions = 3
measure = []
seeds.count = 50
budget.passes_per_seed = 40
study = {name = "retrain", transfer = true, fresh_seeds = 40, epochs = 4, batch_size = 16}
arms = [
  {name = "fuzzer", generator = {name = "deephunter", mutants = 4}, guide.name = "kmnc"},
  {name = "pgd", generator = {name = "pgd", epsilon = 0.15, max_steps = 19}},
]
""",
    )
    result = toy.shell.run("e.toml", ranks=2)
    assert toy.shell.run("e.toml", out="one.h5").digest == result.digest
    table = result.tables["transfer"].set_index(["added", "tested_on"])
    toy.shell.run("e.toml", "study.keep=kept", out="kept.h5")
    firsts = result.findings.query("confirmed == 1 and step > 0").drop_duplicates(["trial", "seed"])
    accuracies = []
    for trial in result.trials.query("stage == 'held out' and arm == 'pgd'").itertuples():
        (weights,) = toy.shell.folder.glob(f"kept/given-fuzzer-{trial.repetition}-*/a.h5")
        rows = firsts[firsts.trial == trial.Index]
        answers = classes(toy.layers[0], weights, result.inputs[rows.index])
        accuracies.append(100 * np.mean(answers == toy.labels[rows.seed]))
    assert 0 < table.accuracy["fuzzer", "pgd"] == pytest.approx(np.mean(accuracies))
    broken = result.findings.query("confirmed == 1 and step > 0").groupby("trial").seed.nunique()
    trials = result.trials.assign(broken=broken.reindex(result.trials.index, fill_value=0))
    again = trials.query("stage == 'after pgd' and arm == 'fuzzer'")
    shares = 100 * again.broken / (again.seeds - again.already_differ)
    assert table.broken["pgd", "fuzzer"] == pytest.approx(shares.mean())
    assert table.broken_high["pgd", "fuzzer"] == pytest.approx(
        stats.ttest_1samp(shares, 0).confidence_interval().high
    )
    assert result.tables["claims"].claim.str.startswith("Yan").sum() == 3
