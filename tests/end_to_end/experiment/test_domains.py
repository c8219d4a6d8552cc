import dxreport
import h5py
import numpy as np
import own
import pytest
from harness import ROOT, Result

SMALL = ["repetitions=1", "seeds.count=60", "generator.max_steps=20"]


def changes(result, query):
    loaded = dxreport.load(result.path)
    rows = loaded.findings.query(query).index
    assert len(rows) > 20
    return loaded.features, loaded.seeds(rows), loaded.inputs(rows)


def test_the_pdf_models_have_their_accuracy_on_lanes(mnist):
    shown = mnist.shell("dxrun inspect pdf").stdout.split()
    assert [word for word in shown if word.startswith("96.")] == ["96.48", "96.59", "96.15"]
    assert "lanes" in shown


def test_pdf_findings_keep_to_the_published_rules(mnist):
    one, three = (mnist.shell.run("pdf_table", *SMALL, ranks=ranks) for ranks in (1, 3))
    assert one.digest == three.digest
    features, seeds, inputs = changes(one, "step > 0")
    assert features.change.value_counts().to_dict() == {"frozen": 67, "free": 35, "increase": 33}
    whole, rule = features.integer.to_numpy() == 1, features.change.to_numpy()
    assert whole.sum() == 112
    assert (inputs[:, whole] == inputs[:, whole].round()).all()
    assert (inputs >= seeds)[:, rule == "increase"].all()
    assert (inputs == seeds)[:, rule == "frozen"].all()
    assert set(one.tables["changed_features"].feature) <= set(features.name[rule != "frozen"])
    mnist.shell("dxrun replay result.h5")


def test_android_findings_only_add_manifest_features(mnist):
    result = mnist.shell.run("android_table", *SMALL, "domain.training.epochs=1")
    features, seeds, inputs = changes(result, "step > 0")
    assert (features.change == "increase").sum() == 136
    assert set(np.unique(inputs - seeds)) == {0, 1}
    assert (inputs == seeds)[:, features.change == "frozen"].all()
    assert set(result.tables["differences"].verdict) == {"not comparable"}


def test_the_record_names_the_features_that_a_finding_added(mnist):
    result = mnist.shell.run("android_table", *SMALL, "domain.training.epochs=1")
    mnist.shell("python -m dxreport.record result.h5 -o pages")
    page = (mnist.shell.folder / "pages/deepxplore.md").read_text()
    features, seeds, inputs = changes(result, "confirmed == 1 and step > 0")
    first_row = page.split("| changes |\n")[1].splitlines()[1]
    added = features.name[inputs[0] > seeds[0]]
    assert 0 < first_row.count("from 0 to 1") == sum(f"{one} from" in first_row for one in added)


def test_a_claim_is_tested_on_other_models_unless_a_setting_departs_too(mnist):
    def tables(*settings):
        on_android = ["domain=android", "domain.training.epochs=1", *settings]
        return mnist.shell.run("any_seed_coverage", *on_android).tables

    as_published = tables()
    assert set(as_published["seed_coverage"].verdict) == {"not comparable"}
    assert set(as_published["claims"].verdict) == {"holds on other models"}
    assert set(tables("seeds.split=train")["claims"].verdict) == {"not comparable"}


def test_driving_findings_steer_to_opposite_sides(mnist):
    tiny = [
        "domain.training.count=32",
        "domain.training.epochs=1",
        "domain.splits.test.rows=[4500, 4510]",
    ]
    settings = [
        *tiny,
        "domain.splits.train.rows=[0, 32]",
        "seeds.count=6",
        "generator.max_steps=8",
        "constraint.name=none",
    ]
    settings += ["generator.mode=sound", "oracle.threshold=0.21"]
    result = mnist.shell.run("driving_table", *settings)
    assert dxreport.load(result.path).settings["oracle"]["opposite_signs"]
    assert len(result.outputs) > 0
    assert (np.ptp(result.outputs, axis=1) > 0.21).all()
    assert (result.outputs.min(1) * result.outputs.max(1) < 0).all()
    mnist.shell("dxrun replay result.h5")


@pytest.mark.parametrize("domain", ["pdf", "android", "drebin", "driving", "imagenet"])
def test_a_domain_without_its_data_says_how_to_get_it(shell, domain):
    refused = shell(f"dxrun any_seed_coverage --set domain={domain}", status=2).stderr
    assert f"dxrun fetch {domain}" in refused or "names must then hold" in refused


OTHERS = sorted(
    path.stem
    for prefix in ["any", "pdf", "android"]
    for path in ROOT.glob(f"experiments/**/{prefix}_*")
)


# The rows of each one's first table, and its claims.
ROWS_AND_CLAIMS = {
    "android_table": (6, 0),
    "android_thresholds": (16, 4),
    "any_full_coverage": (6, 6),
    "any_seed_coverage": (3, 3),
    "any_sweep_lambda1": (8, 2),
    "any_sweep_lambda2": (8, 2),
    "any_sweep_step": (10, 2),
    "pdf_auto": (4, 3),
    "pdf_fairness": (3, 3),
    "pdf_table": (6, 0),
    "pdf_thresholds": (16, 4),
}


@pytest.mark.parametrize("name", OTHERS)
def test_each_experiment_on_tables_finds_inputs_and_fills_its_tables(mnist, name):
    settings = ["repetitions=1", "seeds.count=10", "domain.training.epochs=1"]
    result = dxreport.load(mnist.shell.run(name, *settings).path)
    assert set(result.trials.seeds) == {10}
    assert result.trials.confirmed.any() == (name != "any_seed_coverage")  # which only measures
    first = result.study[0]
    assert (len(first.frame), len(result.tables.get("claims", []))) == ROWS_AND_CLAIMS[name]
    if result.settings["study"]["published"] != "none":
        assert first.frame.published.notna().all()


def test_a_search_as_wide_as_drebin_keeps_to_bounded_memory_and_a_small_file(shell):
    width, rows = 545_334, 400  # 870 MB as floats
    for row in range(rows):
        names = [
            f"{['permission', 'url'][i % 1000 > 0]}::{i:06}\n" for i in range(row, width, rows)
        ]
        shell.write(f"apps/{row:064x}", "".join(names))
    rng = np.random.default_rng(0)
    for name, bias in [("a", 1), ("b", 9)]:
        own.linear(shell.folder / f"{name}.onnx", rng.normal(0, 0.01, (width, 2)), [bias, 0])
    shell.write(
        "wide.toml",
        """
        seeds.count = 40
        generator = {step = 1, max_steps = 2}
        constraint = {name = "features", by_sign = true}
        [domain]
        input.rules = [{change = "frozen"}, {match = "permission::*", change = "increase"}]
        splits.test.table = "apps"
        models = [{name = "a", file = "a.onnx", output = "logits"}, {name = "b", file = "b.onnx"}]
        """,
    )
    _, megabytes = shell.with_peak("dxrun wide.toml --out wide.h5 --quiet")
    assert megabytes < 1500
    with h5py.File(shell.folder / "wide.h5") as file:
        assert file["timing/ranks/peak_bytes"][0] / 1e6 == pytest.approx(megabytes, rel=0.2)
    assert (shell.folder / "wide.h5").stat().st_size < 80e6  # most of it the features' names
    features, seeds, inputs = changes(Result(shell.folder / "wide.h5"), "step > 0")
    assert features.name[(inputs != seeds).any(0)].str.startswith("permission").all()
