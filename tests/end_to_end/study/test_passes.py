"""How often measures and the studies of criteria run a model."""

import h5py
import numpy as np
import pytest

SEEDS, TRAINING = 120, 300
STUDY = 'domain = "toy/domain.toml"\nmodels = [0]\nrepetitions = 1\nstudy.name = "prioritisation"\n'
MEASURES = (
    "measure=[{name='nc'}, {name='kmnc'}, {name='tknc'}, {name='dsc'}, {name='nlc'},"
    " {name='snac', neurons={unit='element'}}, {name='nbc', neurons={activation='before'}}]"
)


def run(shell, cache, *settings, **options):
    shell.env["DXRUN_CACHE"] = str(shell.folder / cache)
    return shell.run("e.toml", *settings, **options)


@pytest.mark.parametrize(("measures", "ranks"), [("measure=[{name='snac'}]", 1), (MEASURES, 2)])
def test_more_measures_take_no_more_passes(toy, measures, ranks):
    toy.shell.write("e.toml", STUDY + 'seeds.count = "all"\n')
    result = run(toy.shell, "cache", measures, ranks=ranks)
    # A small model's seeds are observed once for /coverage, and once for the orders.
    assert result.timing["observing_passes"] == TRAINING + 2 * SEEDS + len(result.findings)


def test_a_profile_is_the_same_alone_and_beside_others(toy):
    toy.shell.write("e.toml", STUDY + 'seeds.count = "all"\n')
    before = "{name='kmnc', label='k', neurons={activation='before'}}"
    alone = run(toy.shell, "one", f"measure=[{before}]").tables["scores"]
    beside = run(toy.shell, "two", f"measure=[{{name='snac'}}, {before}]").tables["scores"]
    assert alone["k cam"].nunique() == SEEDS
    assert list(alone["k cam"]) == list(beside["k cam"])


def write_large_model(toy, rng_seed):
    """It takes just over 100 million multiply-adds."""
    rng = np.random.default_rng(rng_seed)
    kernels = {"c1": (3, 3, 3, 288), "c2": (3, 3, 288, 288), "out": (6 * 6 * 288, 3)}
    with h5py.File(toy.shell.folder / "toy/large.h5", "w") as file:
        file.attrs["layer_names"] = [np.bytes_(name) for name in kernels]
        for name, shape in kernels.items():
            layer = file.create_group(name)
            layer.attrs["weight_names"] = [np.bytes_("kernel:0"), np.bytes_("bias:0")]
            layer["kernel:0"] = rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype("f4")
            layer["bias:0"] = np.zeros(shape[-1], "f4")


@pytest.fixture
def large(toy):
    write_large_model(toy, 0)
    domain = toy.shell.folder / "toy/domain.toml"
    conv = 'type = "conv", filters = 288, size = 3, padding = "same", activation = "relu"'
    domain.write_text(
        domain.read_text().split("[[models]]")[0]
        + '[[models]]\nname = "large"\nweights = "large.h5"\noutput = "logits"\n'
        + f'layers = [{{name = "c1", {conv}}}, {{name = "c2", {conv}}},'
        + ' {name = "pool", type = "max_pool"}, {name = "flat", type = "flatten"},'
        + ' {name = "out", type = "dense", units = 3}]\n'
    )
    measures = "measure = [{name = 'nc', threshold = 0.3}, {name = 'tknc'}, {name = 'doubt'}]\n"
    toy.shell.write("e.toml", STUDY + "seeds.count = 12\n" + measures)
    return toy


def test_a_large_model_observes_an_input_once_and_the_cache_changes_no_result(large):
    shell, onednn = large.shell, "--backend onednn"
    cold = run(shell, "cache", flags=onednn)
    files = list((shell.folder / "cache/observations").iterdir())
    assert (len(files), cold.timing["evaluations"], cold.timing["observing_passes"]) == (12, 12, 0)
    warm = run(shell, "cache", flags=onednn, ranks=2)
    assert warm.timing["observing_passes"] == 0

    for file in files:
        file.write_bytes(file.read_bytes()[:-4] + b"\0\0\x80\x7f")
    damaged = run(shell, "cache", flags=onednn)
    (shell.folder / "unwritable").mkdir()
    (shell.folder / "unwritable/observations").touch()
    uncached = run(shell, "unwritable", flags=onednn)
    assert uncached.timing["observing_passes"] >= 2 * 12
    assert cold.digest == warm.digest == damaged.digest == uncached.digest

    # The placebo hashes the input, which the cache does not read from a back end.
    on_lanes = run(shell, "cache", flags="--backend lanes").tables["scores"]
    assert list(on_lanes["placebo ctm"]) == list(cold.tables["scores"]["placebo ctm"])

    write_large_model(large, 1)
    assert run(shell, "cache", flags=onednn).digest == run(shell, "unwritable", flags=onednn).digest


def test_the_controls_and_the_pools_read_only_what_the_measures_have_cached(large):
    settings = ["neurons.layers=['c2', 'logits']", "study.pools=['natural', 'shifted']"]
    result = run(large.shell, "cache", *settings, flags="--backend onednn", ranks=2)
    assert result.timing["observing_passes"] == 6  # the shifted half of the seeds


def test_adequacy_scores_a_large_models_criteria_in_one_pass(large):
    (large.shell.folder / "unwritable").mkdir()
    (large.shell.folder / "unwritable/observations").touch()
    study = (
        "study={name='adequacy', sizes=[2], suites=10, halves=3, diversity_layers=['logits'],"
        " mutants={count=1, inputs=8}}"
    )
    passes = [
        run(large.shell, "unwritable", study, *more, flags="--backend onednn").timing
        for more in [[], ["measure=[{name='tknc'}]"]]
    ]
    assert passes[0]["observing_passes"] == passes[1]["observing_passes"]
