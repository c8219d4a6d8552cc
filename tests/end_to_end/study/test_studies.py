import html
import itertools

import dxreport
import numpy as np
import pytest
import torch
from dxreport.figures import plots
from dxreport.page import render
from harness import ROOT, classes, errors, layer_outputs, layer_tensors
from scipy import stats

# The models of these have no stand-ins. Other tests run them on the real ones.
ON_REAL_MODELS = {
    f"mnist_{name}" for name in ["deephunter", "hardened", "adequacy", "prioritisation", "deepgd"]
}
# A gate needs hundreds of seeds to pass, so test_shipped.py runs it.
EXPERIMENTS = sorted(
    {path.stem for path in ROOT.glob("experiments/**/mnist_*")} - ON_REAL_MODELS - {"mnist_gate"}
)
TINY = ["repetitions=2", "seeds.count=12"]
SHORT = [*TINY, "generator.max_steps=4"]
ARMS = [*TINY, "budget.findings=3"]
SIZES = {
    "mnist_seed_coverage": ["repetitions=2", "seeds.count=10"],
    "mnist_overlap": TINY,
    "mnist_deepgauge": TINY,
    "mnist_criteria": [*TINY, "budget.passes=300", "study.suite_size=1", "validity.count=200"],
    "mnist_surprise": [
        "seeds.count=12",
        "profile.count=300",
        "domain.training.count=500",
        "domain.training.epochs=1",
    ],
    "mnist_auto": [*TINY, "repetitions=1", "seeds.count=4", "validity.count=200"],
    "mnist_smallest": TINY,
    "mnist_adapt": ["repetitions=2", "generator.passes=40", "keep_inputs=true"],
    "mnist_deeptest": ["repetitions=2", "seeds.count=3"],
    "mnist_guidance": [
        "repetitions=1",
        "seeds.count=2",
        "study.picking_repetitions=1",
        "study.mutants.count=1",
        "keep_inputs=true",
    ],
    "mnist_deephunter": [*TINY, "generator.iterations=20", "profile.count=300"],
    "mnist_hardened": [*TINY, "budget.passes_per_seed=50"],
    "mnist_concolic": ["repetitions=1", "seeds.count=1"],
    "mnist_validity": [*SHORT, "validity.count=200"],
    "mnist_maxplore_rq1": ["seeds.first=7", "generator.max_steps=1", "generator.mode=sound"],
    "mnist_maxplore_retrain": [*ARMS, "repetitions=1", "study.fresh_seeds=12"],
    "mnist_tensorfuzz_nan": [*TINY, "budget.passes_per_seed=20", "domain.training.epochs=1"],
    "mnist_tensorfuzz_fp16": [*TINY, "budget.passes_per_seed=20", "domain.training.epochs=1"],
    "mnist_selection": [
        *TINY,
        "study.budget=3",
        "study.epochs=1",
        "study.training_count=200",
        "profile.count=100",
    ],
    "mnist_transfer": [
        *ARMS,
        "keep_inputs=true",
        "repetitions=1",
        "study.epochs=1",
        "study.fresh_seeds=12",
    ],
    "mnist_thresholds": ARMS,
    "mnist_retrain": [*ARMS, "repetitions=1", "study.epochs=1", "study.fresh_seeds=12"],
    "mnist_similarity": [*SHORT, "repetitions=1", "study.epochs=1", "study.more_epochs=[1, 2]"],
    "mnist_pollution": [*TINY, "repetitions=1", "study.epochs=2"],
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_runs_on_stand_ins_alike_on_one_and_two_ranks(shell, name):
    file = ROOT / f"experiments/{name}.toml"
    sets = {  # the stand-ins are fewer
        "mnist_maxplore_rq1": "--set seeds.first=7",
        "mnist_selection": "--set study.budget=300 --set study.training_count=all",
        "mnist_transfer": "--set seeds.count=500",
    }.get(name, "")
    assert "one core" in shell(f"dxrun check {file} {sets}").stdout
    two = shell.run(file, *SIZES.get(name, SHORT), ranks=2)
    one = shell.run(shell.write("again.toml", two.experiment), out="again.h5")
    assert one.digest == two.digest
    shell("dxrun replay result.h5")
    result = dxreport.load(two.path)
    first = result.study[0]
    assert len(first.frame) > 0
    assert not first.frame.duplicated(first.keys).any()
    if result.settings["study"]["published"] != "none":
        verdicts = {v for table in result.study for v in table.frame.get("verdict", [])}
        assert verdicts - {""} == {"not comparable"}
    assert first.title in html.unescape(render([(result, plots(result))]))


def test_full_size_experiments_are_comparable_with_what_was_published(mnist):
    result = mnist.shell.run("mnist_seed_coverage", "repetitions=1")
    whole = result.tables["seed_coverage"].query("count == 'all'")
    assert list(whole.coverage.round(1)) == [38.5, 66.2, 65.3]
    assert list(whole.published) == [57.7, 76.4, 83.6]
    assert set(whole.verdict) == {"differs"}


@pytest.mark.parametrize("name", ["cs453", "dlfuzz", "maxplore_rq2", "overlap"])
def test_no_default_makes_a_shipped_replication_depart_from_its_paper(mnist, name):
    result = dxreport.load(mnist.shell.run(f"mnist_{name}", "repetitions=1").path)
    notes = [note for table in result.study for note in table.notes]
    assert any(note.startswith("Published") for note in notes)
    assert not [note for note in notes if note.startswith("Not comparable")]


def test_fgsm_steps_along_the_sign_of_pytorchs_gradient(toy):
    settings = ["vary={}", "generator={name='fgsm', epsilon=0.2, target=1}", "constraint={}"]
    result = toy.shell.run("toy.toml", *settings)
    found = result.findings.step == 1
    seeds = result.findings.seed[found]
    x = torch.tensor(toy.images[seeds], dtype=torch.float32, requires_grad=True)
    logits = layer_tensors(toy.layers[1], toy.weights[1], x)[-2].double()
    torch.nn.functional.cross_entropy(logits, torch.tensor(toy.labels[seeds])).backward()
    expected = (x + 51 * x.grad.sign()).clamp(0, 255).detach().numpy()
    assert found.sum() > 10
    assert (expected == result.inputs[found]).mean() > 0.999


def test_random_moves_keep_to_the_constraint_and_use_no_gradient(toy):
    result = toy.shell.run("toy.toml", "vary={}", "generator={name='random', step=0.3}")
    found = result.findings.step > 0
    assert found.sum() > 10
    assert list(result.trials.passes) == list(3 * result.trials.steps)
    changed = (result.inputs[found] != toy.images[result.findings.seed[found]]).any(axis=3)
    assert changed.any(axis=1).sum(axis=1).max() == changed.any(axis=2).sum(axis=1).max() == 6


def test_diversity_and_its_claims_are_what_numpy_and_scipy_compute(toy):
    settings = ["study.name=diversity", "repetitions=4", "vary={'generator.lambda2'=[0, 3]}"]
    result = toy.shell.run("toy.toml", *settings)
    between, entropy = [], []
    for _, found in result.findings[result.findings.step > 0].groupby("trial"):
        pairs = itertools.combinations(result.inputs[found.index] / 255, 2)
        between.append(np.mean([np.abs(a - b).sum() for a, b in pairs]))
        old = classes(toy.layers[0], toy.weights[0], toy.images[found.seed])
        moves = [
            (c, row[row != c][0]) for c, row in zip(old, result.outputs[found.index], strict=True)
        ]
        entropy.append(stats.entropy(np.unique(moves, axis=0, return_counts=True)[1], base=2))
    table = result.tables["diversity"].set_index(["quantity", "lambda2"]).ours
    for name, values in [("l1_between", between), ("pair_entropy", entropy)]:
        assert list(table[name]) == pytest.approx([np.mean(values[:4]), np.mean(values[4:])])
    claim = result.tables["claims"].set_index("effect").loc["gain in l1_between"]
    interval = stats.ttest_rel(between[4:], between[:4]).confidence_interval()
    assert (claim.low, claim.high) == pytest.approx(interval)


def test_a_sweep_of_any_key_counts_the_steps_to_the_first_difference(toy):
    settings = [
        "study={name='sweep', key='constraint.height'}",
        "vary={'constraint.height'=[2, 9]}",
    ]
    result = toy.shell.run("toy.toml", *settings, "repetitions=1", "seeds.order=file")
    table = result.tables["sweep"]
    assert list(table.height) == [2, 9]
    for trial, findings in result.findings.groupby("trial"):
        first = findings[findings.step > 0].iloc[0]
        differed = (findings.seed < first.seed).sum()
        assert (
            table.steps_to_first[trial] == 13 * (first.seed - differed) + differed + first.step + 1
        )
    assert table["yield"][0] < table["yield"][1]


def test_full_coverage_says_when_it_was_not_reached(toy):
    settings = [
        "study.name=full_coverage",
        "budget.coverage=1",
        "neurons.dense=false",
        "round_size=1",
    ]
    result = toy.shell.run("toy.toml", *settings, "vary={'guide.threshold'=[0, 0.99]}")
    table = result.tables["full_coverage"]
    assert list(result.models.neurons) == [6, 6, 6]
    assert list(table.outcome) == ["reached in 2 of 2", "not reached"]
    assert table.seeds[0] == result.trials.seeds[:2].mean() < 80
    assert np.isnan(table.seeds[1])


def test_overlap_of_a_pair_is_what_numpy_counts(toy):
    first = int(np.nonzero(toy.labels[:-1] == toy.labels[1:])[0][0])
    settings = ["study.name=overlap", "vary={}", "generator={name='none'}", "models=[0]"]
    settings += [
        f"seeds={{order='file', first={first}, count=2}}",
        "guide={scaled=false, threshold=0.1}",
    ]
    table = (
        toy.shell.run("toy.toml", *settings).tables["overlap"].set_index(["classes", "quantity"])
    )
    outputs = layer_outputs(toy.layers[0], toy.weights[0], toy.images[first : first + 2])
    active = np.hstack([o.reshape(2, o.shape[1], -1).mean(2) > 0.1 for o in outputs])
    assert table.ours["same", "active"] == active.sum() / 2
    assert table.ours["same", "shared"] == active.all(axis=0).sum()
    assert np.isnan(table.ours["different", "shared"])


RETRAIN = [
    "study={name='retrain', epochs=2, batch_size=16, fresh_seeds=40, keep='kept'}",
    "vary={}",
]
RETRAIN += ["seeds={order='file', count=40}", "budget.findings=10", "repetitions=1"]


def test_retrained_models_are_scored_on_unseen_images_and_can_be_tested_in_turn(toy):
    shell = toy.shell
    result = shell.run("toy.toml", *RETRAIN)
    findings = result.findings[result.findings.step > 0]
    added, fresh = (findings[findings.trial == trial] for trial in (0, 1))
    assert added.seed.max() < 40 <= fresh.seed.min()
    votes = [max(row, key=list(row).count) for row in result.outputs[added.index]]
    inputs = result.tables["added_inputs"].iloc[0]
    assert (inputs.inputs, inputs.scored_on, inputs.fresh_findings) == (10, 40, len(fresh))
    assert inputs.votes_wrong == pytest.approx(100 * np.mean(votes != toy.labels[added.seed]))

    (kept,) = shell.folder.glob("kept/given-default-0-*")
    table = result.tables["retraining"].set_index(["model", "added", "epoch"])
    for epoch, weights in [(0, toy.weights[1]), (2, kept / "b.h5")]:
        right = (
            classes(toy.layers[1], weights, result.inputs[fresh.index]) == toy.labels[fresh.seed]
        )
        assert table.fresh["b", "default", epoch] == pytest.approx(100 * right.mean())
    (control,) = shell.folder.glob("kept/given-nothing-0-*")
    digests = {
        shell.run("toy.toml", f"domain={folder}/domain.toml").digest for folder in (kept, control)
    }
    assert len(digests) == 2


def test_training_is_the_same_on_any_ranks_and_is_cached_by_content(toy):
    shell = toy.shell
    digests = []
    for ranks in (1, 3):
        shell.env["DXRUN_CACHE"] = str(shell.folder / f"cache{ranks}")
        digests.append(shell.run("toy.toml", *RETRAIN, ranks=ranks).digest)
    assert digests[0] == digests[1]

    def trained():
        return {path: path.stat().st_mtime_ns for path in shell.folder.glob("cache3/models/*")}

    before = trained()
    shell.run("toy.toml", *RETRAIN, "measure=[]")
    assert trained() == before
    shell.run("toy.toml", *RETRAIN, "budget.findings=9")
    assert len(trained()) == len(before) + 3 * 2  # all but the control: three models, two epochs


def test_a_model_never_differs_from_its_twin(toy):
    study = "study={name='similarity', epochs=2, batch_size=16, "
    study += "fewer_samples=[0, 150], more_epochs=[3], more_filters=[2]}"
    result = toy.shell.run("toy.toml", study, "models=[0]", "vary={}", "repetitions=1")
    table = result.tables["similarity"]
    assert (table.timeouts[0], table.steps[0]) == (100, 12)
    assert (table.timeouts[1:] < 100).all()
    assert list(result.models.neurons) == [36, 36, 36, 40, 36]
    assert result.models.sha256.nunique() == 4


def test_flagging_every_suspect_finds_all_pollution_at_its_base_rate(toy):
    study = "study={name='pollution', true_class=2, false_class=0, share=0.5, "
    study += "epochs=1, neighbours=[3, 999]}"
    settings = [
        "models=[0]",
        "vary={}",
        "generator={name='none'}",
        "seeds.count=5",
        "repetitions=1",
    ]
    table = toy.shell.run("toy.toml", study, *settings).tables["pollution"]
    labels = np.bincount(
        np.frombuffer((toy.shell.folder / "toy/train-labels").read_bytes()[8:], np.uint8)
    )
    polluted = (labels[2] + 1) // 2
    assert table.recall[1] == 100
    assert table.precision[1] == pytest.approx(100 * polluted / (polluted + labels[0]))
    assert table.recall[0] <= 100 * 5 * 3 / polluted
    assert table.precision[0] > table.precision[1]


def test_only_a_run_that_trains_is_tied_to_the_instruction_set(toy, toy_files):
    untrained = toy_files[0] / "untrained.toml"
    study = "--set study.name=pollution --set study.true_class=2 --set seeds.count=5"

    def outputs():
        commands = ["dxrun check toy.toml", f"dxrun check toy.toml --set models=[0] {study}"]
        commands.append(f"dxrun check toy.toml --set domain={untrained} --backend torch")
        return [toy.shell(command).stdout.splitlines()[-1] for command in commands]

    toy.shell.env["DXRUN_SIMD"] = "none"
    targets = toy.shell("dxrun toy.toml", status=2).stderr.split("have ")[1].strip().split(", ")
    seen = []
    for toy.shell.env["DXRUN_SIMD"] in targets:
        seen.append(outputs())
    assert [len(set(names)) for names in zip(*seen, strict=True)] == [1, len(targets), len(targets)]
    first, last = (f"-n 1 env DXRUN_SIMD={targets[i]} dxrun train {untrained}" for i in (0, -1))
    assert "other weights than rank 0's" in toy.shell(f"mpirun {first} : {last}", status=2).stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("study.name=sweep", "study.key: is required"),
        ("study.name=sweep --set study.key=step", "no arm has such a key"),
        ("study.name=overlap", "exactly one model"),
        ("study.name=full_coverage", "budget.coverage"),
        ("study.name=retrain", "images left over"),
        ("study.name=similarity --set models=[0]", "only 300 images"),
        ("study.name=pollution --set models=[0] --set study.true_class=1", "must differ"),
    ],
)
def test_a_study_refuses_arms_that_do_not_suit_it(toy, settings, message):
    assert any(
        message in e for e in errors(toy.shell(f"dxrun toy.toml --set {settings}", status=2))
    )
