"""deephunter, deeptest and adapt."""

import re

import dxreport
import numpy as np
import pytest
from harness import errors

PLAIN = 'domain = "toy/domain.toml"\nseeds.count = 40\n'
TRANSFORMATIONS = {"translate", "scale", "shear", "rotate"}


@pytest.fixture
def plain(toy):
    toy.shell.write("e.toml", PLAIN)
    return toy.shell


@pytest.mark.parametrize("name", ["deephunter", "deeptest", "adapt", "apgd", "square", "smallest"])
def test_a_name_alone_finds_what_replays_and_so_does_the_stored_experiment(plain, name):
    result = plain.run("e.toml", f"generator.name={name}", "seeds.count=12")
    assert result.trials.confirmed[0] > 0
    plain("dxrun replay result.h5")
    plain("dxreport result.h5")
    plain.write("stored.toml", result.experiment)
    assert plain.run("stored.toml", ranks=3, out="again.h5").digest == result.digest


@pytest.mark.parametrize("name", ["deephunter", "deeptest", "adapt"])
def test_any_criterion_guides(plain, name):
    names = re.findall(r"^criterion (\w+):", plain("dxrun list").stdout, re.MULTILINE)
    # The last two need a file of the user's.
    guides = ", ".join(
        f"{{name = '{guide}'}}" for guide in names if guide not in ("none", "python", "idc")
    )
    settings = ["seeds.count=4", "budget.passes_per_seed=60", "measure=[]"]
    result = plain.run("e.toml", f"generator.name={name}", f"vary.guide=[{guides}]", *settings)
    assert (result.trials.passes <= 240).all()
    assert (result.trials.steps > 40).all()


def test_a_corpus_is_the_same_on_any_ranks_and_its_strategies_differ(plain):
    strategies = ["probability", "uniform", "tensorfuzz", "deeptest", "random", "seeds"]
    vary = f"vary={{'generator.strategy' = {strategies}, round_size = [1, 16]}}"
    settings = [
        "generator.name=deephunter",
        "guide={name='kmnc', sections=50}",
        "study.name=fuzzing",
    ]
    result = plain.run("e.toml", vary, *settings)
    assert plain.run("e.toml", vary, *settings, ranks=3, out="three.h5").digest == result.digest
    trials = result.trials.set_index(["generator.strategy", "round_size"])
    assert trials.found.nunique() > 8
    assert (trials.queued["seeds"] == 0).all()
    assert (trials.queued["probability"] > 50).all()
    made = trials.steps - trials.seeds - trials.picks
    assert (trials.queued == made - trials.found)["random"].all()
    # Each queued mutant has added an item, also where a round's searches found the same one.
    gained = result.curve.groupby("trial").covered.last().to_numpy()
    assert (trials.queued < gained).drop("random").all()

    for trial, row in result.tables["unique_errors"].iterrows():
        own = (result.findings.trial == trial).to_numpy()
        assert row.errors == len(np.unique(result.inputs[own], axis=0))
        seeds = result.tables["seeds_with_error"].seeds_with_error[trial]
        assert seeds == result.findings.seed[own].nunique()


def test_deephunter_transforms_once_and_bounds_the_rest(plain):
    generator = "generator={name = 'deephunter', strategy = 'random', alpha = 0.05, beta = 0.3}"
    result = dxreport.load(plain.run("e.toml", generator, "seeds.count=120").path)
    steps = result.mutations.groupby("finding").mutator
    assert list(steps.size()) == list(result.findings.step)
    assert steps.size().max() > 3
    transformations = steps.agg(lambda names: names.isin(TRANSFORMATIONS).sum())
    assert transformations.max() == 1
    rows = list(transformations.index[transformations == 0])
    change = abs(result.inputs(rows).astype(int) - result.seeds(rows)).reshape(len(rows), -1)
    assert len(rows) > 5
    assert (((change > 0).sum(1) < 21) | (change.max(1) < 76)).all()


def test_a_corpus_keeps_to_its_limits_and_check_counts_it(plain):
    generator = "generator={name = 'deephunter', strategy = 'random', max_entries = 25}"
    ball = "constraint={name = 'linf', epsilon = 0.2}"
    result = plain.run("e.toml", generator, ball, "budget.passes_per_seed=100")
    assert (result.trials.queued[0], result.trials.passes[0]) == (25, 4000)
    assert 0 < result.findings.linf.max() <= np.float32(0.2)

    def megabytes(entries):
        many = f"generator={{name = 'deephunter', iterations = 1000000, max_entries = {entries}}}"
        said = plain(f'dxrun check e.toml --set "{many}" --set keep_inputs=false').stdout
        number, unit = re.search(r"([\d.]+) (MB|GB)[^\n]*rank", said).groups()
        return float(number) * (1000 if unit == "GB" else 1)

    assert 600 < megabytes(10**7) - megabytes(10) < 700


def test_what_a_fuzzer_cannot_do_is_refused(plain):
    def refusal(*settings):
        return errors(plain("dxrun e.toml " + " ".join(f"--set {s}" for s in settings), status=2))[
            0
        ]

    assert "needs the constraint" in refusal("generator.name=deephunter", "constraint.name=light")
    assert "at least 42" in refusal("generator.name=deephunter", "budget.passes=40")
    assert "needs one" in refusal("generator.name=adapt", "guide.name=none")


def test_deephunters_criteria_cover_what_was_measured_on_the_authors_lenet(mnist):
    """Its published seeds cover 35.19, 0, 0, 88.57 and 23.81 percent."""
    settings = ["repetitions=1", "generator.strategy=seeds", "generator.iterations=1"]
    settings += ["generator.mutants=1", "profile.count=6000"]
    table = mnist.shell.run("mnist_deephunter", *settings).tables["fuzzing_coverage"]
    coverage = table[table.arm == "lenet1"].set_index("guide").coverage
    assert coverage["tknc"] == pytest.approx(88.57, abs=0.5)
    assert coverage["nc"] == pytest.approx(23.81, abs=0.01)


def test_a_short_profile_withholds_only_the_verdicts_that_depend_on_it(mnist):
    settings = [
        "repetitions=1",
        "profile.count=100",
        "arms=[{name = 'lenet1', generator.target = 0, seeds.count = 1025}]",
        "vary={guide = [{name = 'nbc', sections = 11}, {name = 'nc', threshold = 0.75}]}",
    ]
    table = mnist.shell.run("mnist_deephunter", *settings).tables["seeds_with_error"]
    assert list(table.verdict) == ["not comparable", "matches"]


def test_a_sweep_counts_a_seed_once_however_much_it_gives(plain):
    study = "study={name = 'sweep', key = 'generator.mutants'}"
    result = plain.run(
        "e.toml", "generator.name=deephunter", study, "vary.generator.mutants=[5, 60]"
    )
    assert result.trials.found[1] > 40
    seeds = result.findings.groupby("trial").seed.nunique()
    assert list(result.tables["sweep"]["yield"]) == pytest.approx(list(100 * seeds / 40))


def test_deeptests_sweep_tries_each_value_once(plain):
    mutators = "[{name='rotate', from=30, to=180, step=30}, {name='contrast', from=0, to=0.2}]"
    generator = f"generator={{name='deeptest', strategy='sweep', beta='none', mutators={mutators}}}"
    result = plain.run("e.toml", generator)
    (trial,) = result.trials.itertuples()
    assert trial.passes == trial.seeds + 9 * (trial.seeds - trial.already_differ)
    assert trial.found > 0
    assert set(result.findings.step) == {1}
    plain("dxrun replay result.h5")


def test_adapts_controls_differ_from_it_only_where_they_should(plain):
    """Learning starts after a first generation of at least 600 passes."""
    vary = (
        "vary={'generator.strategy'=['learnt', 'unlearnt', 'random'], "
        "'generator.passes'=[500, 2500]}"
    )
    result = plain.run("e.toml", "generator.name=adapt", "seeds.count=2", vary)
    inputs = {
        (row["generator.strategy"], row["generator.passes"]): result.inputs[
            (result.findings.trial == trial).to_numpy()
        ].tobytes()
        for trial, row in result.trials.iterrows()
    }
    assert inputs["learnt", 500] == inputs["unlearnt", 500] != inputs["random", 500]
    assert inputs["learnt", 2500] != inputs["unlearnt", 2500]
