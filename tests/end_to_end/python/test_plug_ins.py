"""Criteria and mutators that are Python classes."""

import shutil

import dxreport
import numpy as np
import pytest
from dxrun import InputError
from dxrun.sources import save_class
from harness import ROOT, layer_outputs

RISES = "{name='python', file='rises.py', share=0.3}"
ONE_ARM = ["vary={}", "repetitions=1"]
CRITERION = """\
import itertools
import numpy as np
calls = itertools.count()
class Own:
    {attribute}
    def __init__(self, subject):
        self.drawn = np.random.default_rng().random(subject.neurons)
    def observe(self, batch):
        return {result}
"""
LEVELS = np.array([0.25, 0.5], np.float32)


@pytest.fixture
def shell_with_rises(toy):
    shutil.copy(ROOT / "docs/examples/rises.py", toy.shell.folder)
    return toy.shell


def test_rises_counts_what_its_definition_says_on_any_ranks(toy, shell_with_rises):
    settings = [*ONE_ARM, f"guide={RISES}", "profile.split='test'", "profile.count=30"]
    result = toy.shell.run("toy.toml", *settings)
    assert toy.shell.run("toy.toml", *settings, ranks=3).digest == result.digest
    unguided = toy.shell.run("toy.toml", *ONE_ARM, "guide={name='none'}", "measure=[]")
    assert not np.array_equal(unguided.inputs, result.inputs)

    def neurons(images):
        layers = layer_outputs(toy.layers[0], toy.weights[0], images)
        return np.hstack([one.reshape(*one.shape[:2], -1).mean(2) for one in layers])

    low, high = neurons(toy.images[:30]).min(0), neurons(toy.images[:30]).max(0)
    found = result.inputs
    covered = (neurons(found) > high - 0.3 * (high - low)).any(0).sum()
    assert 0 < covered == result.coverage.query("model == 0 and suite == 'findings'").covered.item()


def test_its_source_is_in_the_identity_and_a_result_never_runs_it(shell_with_rises):
    shell = shell_with_rises
    before = shell.run("toy.toml", *ONE_ARM, f"guide={RISES}")
    source = shell.folder / "rises.py"
    source.write_text(source.read_text() + "open('has run', 'w')\n")
    for command in ["dxrun show {}", "dxrun replay {}", "dxrun export {} out", "dxreport {}"]:
        shell(command.format("result.h5"))
    shell.write("stored.toml", before.experiment)
    assert "has changed since" in shell("dxrun stored.toml", status=2).stderr
    assert not (shell.folder / "has run").exists()
    after = shell.run("toy.toml", *ONE_ARM, f"guide={RISES}")
    assert after.attrs["identity"] != before.attrs["identity"]
    assert (shell.folder / "has run").exists()


def test_only_runs_with_a_plug_in_load_the_interpreter(shell_with_rises):
    shell_with_rises.env["LD_DEBUG"] = "files"
    for guide, loads in [("{name='nc'}", False), (RISES, True)]:
        done = shell_with_rises(f'dxrun toy.toml --set "guide={guide}"')
        assert ("libpython" in done.stderr) == loads
        assert "libonnxruntime" not in done.stderr


@pytest.mark.parametrize("attribute", ["pass", "profiled = True"])
@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("batch.neurons[:, 1:] > 0", "Own.observe gave bool of shape"),
        ("np.full(len(batch.neurons), next(calls) % 9)", "changes between calls"),
        ("batch.neurons > self.drawn", "changes between two objects"),
        ("batch.neurons > batch.neurons.mean(0)", "lets one input of a batch change"),
    ],
)
def test_a_broken_contract_is_named_before_the_search(toy, attribute, result, message):
    toy.shell.write("own.py", CRITERION.format(attribute=attribute, result=result))
    command = "dxrun toy.toml --set \"measure=[{name='python', file='own.py'}]\""
    done = toy.shell(command, status=2 if attribute == "pass" else 1)
    assert message in done.stderr
    assert "searching" not in done.stderr


def test_an_exception_ends_the_job_with_its_traceback_once(toy):
    late = "1 / (next(calls) < 3000) * batch.neurons > 99"
    toy.shell.write("own.py", CRITERION.format(attribute="pass", result=late))
    settings = "--set \"guide={name='python', file='own.py'}\" --set repetitions=50"
    done = toy.shell(f"mpirun -n 3 dxrun toy.toml {settings}", status=1)
    assert done.stderr.count("ZeroDivisionError") == 1
    assert 'own.py", line 9, in observe' in done.stderr


def test_an_unknown_option_or_a_missing_file_is_refused(shell_with_rises):
    for guide, message in [
        ("file='rises.py', shaer=1", "shaer"),
        ("file='absent.py'", "absent.py"),
    ]:
        command = f"dxrun toy.toml --set \"guide={{name='python', {guide}}}\""
        assert message in shell_with_rises(command, status=2).stderr


def test_traces_and_a_surprise_order_the_seeds(toy):
    toy.shell.write(
        "far.py",
        """\
import numpy as np
class Far:
    traced, layered, items = "hidden", False, 3
    def __init__(self, subject):
        profile = subject.profile
        self.means = np.array([profile.traces[profile.predicted == c].mean(0) for c in range(3)])
    def observe(self, batch):
        return batch.predicted
    def surprise(self, batch):
        return np.linalg.norm(batch["hidden"] - self.means[batch.predicted], axis=1)
""",
    )
    toy.shell.write(
        "order.toml",
        "domain = 'toy/domain.toml'\nstudy.name = 'prioritisation'\nmodels = [0]\n"
        "profile.split = 'test'\nmeasure = [{name = 'python', file = 'far.py', label = 'far'}]",
    )
    scores = toy.shell.run("order.toml").tables["scores"]
    *_, hidden, logits, _ = layer_outputs(toy.layers[0], toy.weights[0], toy.images)
    means = np.array([hidden[logits.argmax(1) == label].mean(0) for label in range(3)])
    expected = np.linalg.norm(hidden - means[logits.argmax(1)], axis=1)
    np.testing.assert_allclose(scores["far surprise"], expected[scores.seed], rtol=1e-4)


def test_a_mutator_must_draw_from_its_rng_and_is_then_the_same_on_any_ranks(toy):
    source = (
        "import numpy\nclass Dust:\n def mutate(self, image, parameter, rng):\n  return image + "
    )
    mutators = "generator={name='deephunter', alpha=1, mutators=[{name='python', file='dust.py'}]}"
    settings = [*ONE_ARM, mutators, "constraint={name='none'}", "seeds.count=10"]
    toy.shell.write(
        "dust.py", source + "rng.normal(0, 200, image.shape) * (rng.random(image.shape) < 0.5)"
    )
    result = toy.shell.run("toy.toml", *settings)
    assert set(dxreport.load(result.path).mutations.mutator) == {"Dust"}
    assert toy.shell.run("toy.toml", *settings, ranks=3).digest == result.digest
    toy.shell.write("dust.py", source + "numpy.random.normal(0, 99, image.shape)")
    refused = toy.shell(f'dxrun toy.toml --set "vary={{}}" --set "{mutators}"', status=2)
    assert "mutate changes between calls" in refused.stderr


def above(values):
    return values > LEVELS.max()


def test_a_class_is_saved_with_what_it_refers_to(tmp_path):
    factor = 2

    class Base:
        def scaled(self, values):
            return factor * values

    class Own(Base):
        def observe(self, pytest):  # a local name, and not the module
            return above(self.scaled(np.asarray(pytest)))

    class Holding:
        def observe(self, _):
            return tmp_path

    source, names = save_class(Own, tmp_path).read_text(), {}
    exec(source, names)
    assert names["Own"]().observe([0.2, 0.3]).tolist() == [False, True]
    assert "import pytest" not in source
    with pytest.raises(InputError, match="uses `tmp_path`, a PosixPath"):
        save_class(Holding, tmp_path)


def test_a_class_is_saved_with_the_values_that_it_has_now(tmp_path):
    def make(level):
        class Base:
            limit = level

            def __init__(self, first=level, *, second=LEVELS):
                self.given = first, second

            @property
            def values(self):
                return self.limit, self.given[0], self.given[1][1], self.twice(self.extra)

            @staticmethod
            def twice(number):
                return 2 * number

        return Base

    class Child(make(7)):
        extra = 1

    Child.__base__.limit, Child.extra = 8, 3
    names = {}
    exec(save_class(Child, tmp_path).read_text(), names)
    assert names["Child"]().values == Child().values == (8, 7, 0.5, 6)
