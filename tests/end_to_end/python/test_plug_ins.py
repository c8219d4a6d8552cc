"""Criteria and mutators that are Python classes, and the process that runs them."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import dxreport
import numpy as np
import pytest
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


def test_only_runs_with_a_plug_in_start_python_and_it_is_the_users(shell_with_rises):
    shell = shell_with_rises
    shell.env["DXRUN_PYTHON"] = "absent"
    shell.run("toy.toml", *ONE_ARM)
    assert "cannot start absent" in shell(f'dxrun toy.toml --set "guide={RISES}"', status=2).stderr
    shell.env["DXRUN_PYTHON"] = sys.executable
    shell.write("rises.py", "import pytest\n" + (shell.folder / "rises.py").read_text())
    shell.run("toy.toml", *ONE_ARM, f"guide={RISES}")


def test_the_files_that_it_imports_are_in_the_identity(toy):
    result = "batch.neurons > __import__('math').pow(self.bound(), 1)"
    lazily = "def bound(self): from tools import limits; return limits.BOUND"
    toy.shell.write("code/own.py", CRITERION.format(attribute=lazily, result=result))
    runs = []
    for bound in (0.1, 100):
        toy.shell.write("code/tools/limits.py", f"BOUND = {bound}")
        runs.append(
            toy.shell.run("toy.toml", *ONE_ARM, "measure=[{name='python', file='code/own.py'}]")
        )
    assert runs[0].attrs["identity"] != runs[1].attrs["identity"]
    assert runs[0].coverage.covered.min() > runs[1].coverage.covered.max() == 0
    toy.shell.write("stored.toml", runs[0].experiment)
    assert "imports files that have changed" in toy.shell("dxrun stored.toml", status=2).stderr


def is_alive(process):
    stat = Path(f"/proc/{process}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


@pytest.mark.parametrize(
    ("caller", "number"),
    [("dxrun", signal.SIGINT), ("dxrun", signal.SIGKILL), ("python", signal.SIGKILL)],
)
def test_no_process_outlives_its_caller(toy, caller, number):
    hangs = "import os, time, pandas\nopen('ids', 'w').write(f'{os.getpid()} {os.getppid()} ')\n"
    toy.shell.write("own.py", hangs + "time.sleep(99)")
    guide = "{'name': 'python', 'file': 'own.py'}"
    # A suite that a shell starts in the background inherits SIGINT as ignored, unlike a terminal.
    process = toy.shell.start(
        f'env --default-signal dxrun toy.toml --set "guide={guide.replace(":", "=")}"'
        if caller == "dxrun"
        else f"{sys.executable} -c \"import dxrun; dxrun.run('toy.toml', guide={guide}, ranks=2)\""
    )
    ids = toy.shell.folder / "ids"
    while not (ids.exists() and (started := ids.read_text().split())):
        assert process.poll() is None
        time.sleep(0.02)
    os.kill(process.pid, number)
    deadline = time.monotonic() + 30
    while any(map(is_alive, started)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    process.communicate()
    assert process.returncode == -number


def test_a_worker_that_crashes_is_named(toy):
    toy.shell.write("own.py", "import os\nos.abort()")
    done = toy.shell("dxrun toy.toml --set \"guide={name='python', file='own.py'}\"", status=2)
    assert "was killed by signal 6" in done.stderr


def test_a_steering_that_reads_the_input_is_asked_each_time(toy):
    steer = "def steer(self, item, batch): return np.eye(len(self.drawn))[item] * np.sign({})"
    inputs = []
    for sign in ["1", "batch.neurons[0, item] + 1e9", "0.3 - batch.neurons[0, item]"]:
        source = CRITERION.format(attribute=steer.format(sign), result="batch.neurons > 0.6")
        toy.shell.write("own.py", source)
        settings = ["toy.toml", *ONE_ARM, "guide={name='python', file='own.py'}"]
        inputs.append(toy.shell.run(*settings).inputs)
    assert np.array_equal(inputs[0], inputs[1])
    assert not np.array_equal(inputs[0], inputs[2])
    assert np.array_equal(toy.shell.run(*settings, ranks=3).inputs, inputs[2])


def test_a_criterion_may_score_a_whole_suite(toy):
    toy.shell.write(
        "spread.py",
        """\
import numpy as np
class Spread:
    def __init__(self, subject): pass
    def score(self, suite):
        return sum(abs(np.atleast_2d(np.cov(v.T, bias=True))).mean() for v in suite.values())
""",
    )
    measures = "measure=[{name='python', file='spread.py', label='own'}, {name='nlc'}]"
    coverage = toy.shell.run("toy.toml", *ONE_ARM, measures, ranks=2).coverage
    own, twin = (coverage[coverage.criterion == name].covered for name in ("own", "nlc"))
    assert twin.min() > 0
    np.testing.assert_allclose(own, twin, rtol=1e-4)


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
