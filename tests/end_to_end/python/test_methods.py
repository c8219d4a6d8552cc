"""Generators, oracles, validity scores and training of the user's own."""

import copy
import shutil
import time

import dxreport
import dxrun
import numpy as np
import pytest
import torch
from harness import ROOT, Result, classes, layer_outputs
from sklearn import linear_model

pytestmark = pytest.mark.filterwarnings("ignore:Not certain")

OWN = """\
domain = "toy/domain.toml"
models = [0]
seeds.count = 40
measure = []
constraint = {name = "linf", epsilon = 0.1}
generator = {name = "python", file = "own.py"}
"""
GENERATOR = """\
import numpy as np
class Own:
    seen = []
    {attribute}
    async def search(self, search):
        {body}
"""


def write_generator(toy, body, attribute=""):
    toy.shell.write("own.toml", OWN)
    toy.shell.write("own.py", GENERATOR.format(body="; ".join(body), attribute=attribute))


def test_climb_has_one_digest_on_any_ranks_and_after_a_kill(toy):
    shell = toy.shell
    shutil.copy(ROOT / "docs/examples/climb.py", shell.folder / "own.py")
    shell.write("own.toml", OWN.replace("40", "120\nround_size = 16\nrepetitions = 12"))
    whole = shell.run("own.toml")
    assert 0 < whole.findings.linf.max() <= 0.1
    process = shell.start("dxrun own.toml --out cut.h5")
    journal = shell.folder / "cut.h5.journal"
    while not journal.exists() or journal.stat().st_size < 5_000:
        assert process.poll() is None
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert "Resuming" in shell("mpirun -n 3 dxrun own.toml --out cut.h5").stderr
    assert Result(shell.folder / "cut.h5").digest == whole.digest


def test_a_generator_is_held_to_its_constraint_and_its_budget(toy):
    toy.shell.write("own.toml", OWN.replace("0.1", "0.2"))
    toy.shell.write(
        "own.py",
        """\
class Wild:
    async def search(self, search):
        while True:
            gradient = await search.gradient(loss={0: 1})
            await search.evaluate(search.input + 1e9 * gradient + search.rng.normal())
            if search.fires:
                await search.report()
                await search.report()
""",
    )
    result = toy.shell.run("own.toml", "budget.passes_per_seed=3")
    assert len(result.findings.query("step > 0")) > 5
    assert result.findings.seed.is_unique
    assert result.findings.confirmed.all()
    assert result.findings.linf.max() <= 0.2
    assert result.trials.passes.item() == 3 * 40


def test_a_generator_sees_and_adds_to_the_guide(toy):
    toy.shell.write("own.toml", OWN + "guide = {name = 'nc', threshold = 0.5, scaled = false}")
    toy.shell.write(
        "own.py",
        """\
class Own:
    guided, gradients = True, False
    async def search(self, search):
        before, active = await search.coverage(), (await search.neurons()).neurons[0] > 0.5
        assert await search.cover() == (before.gain > 0) == (active & ~before.covered).any()
        after = await search.coverage()
        assert (after.covered == before.covered | active).all()
        assert after.score == after.covered.sum()
""",
    )
    result = toy.shell.run("own.toml", "seeds.order='file'")
    layers = layer_outputs(toy.layers[0], toy.weights[0], toy.images[:40])
    neurons = np.hstack([one.reshape(*one.shape[:2], -1).mean(2) for one in layers])
    assert result.curve.covered.iloc[-1] == (neurons > 0.5).any(0).sum() > 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (["await search.evaluate(np.random.rand(12, 12, 3))"], "changes between runs"),
        (
            ["self.seen.append(1)", "await search.step(search.seed, len(self.seen))"],
            "changes between",
        ),
        (["await search.evaluate(np.zeros((3, 12, 12)))"], "has shape (3, 12, 12)"),
        (["await search.report()"], "needs an input on which the oracle fires"),
        (["await search.gradient(loss={1: 1})"], "there is no model 1"),
        (["await search.gradient(scores={0: [1]})"], "needs 3 weights"),
        (["await search.neurons()"], "`guided = True`"),
    ],
)
def test_a_generator_that_breaks_its_contract_is_named(toy, body, message):
    write_generator(toy, body)
    assert message in toy.shell("dxrun own.toml", status=1).stderr


def test_an_oracle_decides_the_findings_and_runs_only_when_asked(toy):
    write_generator(toy, ["pass"])
    toy.shell.write(
        "oracle.py",
        """\
class Into:
    needs_labels = True
    def __init__(self, label): self.label = label
    def fires(self, case): return case.scores[0].argmax() == self.label != case.label
""",
    )
    settings = ["generator={name='pgd'}", "constraint.epsilon=0.3"]
    oracle = "oracle={name='python', file='oracle.py', label=2}"
    result = toy.shell.run("own.toml", *settings, oracle)
    assert len(result.findings) > 3
    assert set(classes(toy.layers[0], toy.weights[0], result.inputs)) == {2}
    assert 2 not in toy.labels[result.findings.seed]
    assert "--run-python" in toy.shell("dxrun replay result.h5", status=2).stderr
    toy.shell("dxrun replay result.h5 --run-python")


def test_a_validity_score_is_fitted_once_and_drops_what_it_calls_invalid(toy):
    write_generator(toy, ["pass"])
    toy.shell.write(
        "bright.py",
        """\
import numpy as np
class Bright:
    def __init__(self, train):
        print("fitted")
        self.mean = train.mean() + np.random.default_rng().normal(0, 1e-9)
    def strangeness(self, inputs): return abs(inputs.mean((1, 2, 3)) - self.mean)
""",
    )
    settings = ["generator={name='pgd'}", "constraint.epsilon=0.2", "seeds.count=120"]
    validity = "validity={name='python', file='bright.py', false_alarms=0.2}"
    command = f'mpirun -n 2 dxrun own.toml --set "{validity}" --set "{settings[0]}"'
    assert toy.shell(command).stderr.count("fitted") == 1
    result = toy.shell.run("own.toml", *settings, validity)
    is_valid = result.findings.strangeness <= 1
    gaps = abs(result.inputs.mean((1, 2, 3)) - toy.images.mean())
    assert 0 < is_valid.sum() < len(is_valid)
    assert np.corrcoef(gaps, result.findings.strangeness)[0, 1] > 0.95
    only = toy.shell.run("own.toml", *settings, validity, "validity.only=true")
    assert only.findings.query("step > 0").strangeness.max() <= 1


@pytest.mark.usefixtures("in_the_shells_place")
def test_another_tools_inputs_are_an_arm_that_is_tested_against_all_others(subjects):
    net, images, labels = (
        copy.deepcopy(subjects["net"]).eval(),
        subjects["images"],
        subjects["labels"],
    )
    start = images.clone().requires_grad_()
    torch.nn.functional.cross_entropy(net(start), labels).backward()
    made = (images + 64 / 255 * start.grad.sign()).clamp(0, 1)
    broken = int((net(made).argmax(1) != labels)[60:].sum())
    keywords = {"models": net, "inputs": images, "labels": labels, "measure": []}
    keywords["constraint"] = {"name": "linf", "epsilon": 0.252}
    imported = {"name": "imported", "inputs": made[60:], "seed_rows": range(60, 120), "cost": 2}
    result = dxrun.run(**keywords, generator=imported)
    assert result.trials.confirmed.item() == broken > 0
    assert result.trials.passes.item() == 120 * 3 + 60
    for change, message in [
        ({"seed_rows": range(60)}, "by more than the constraint"),
        ({"seed_rows": []}, "60 inputs for 120"),
    ]:
        with pytest.raises(dxrun.InputError, match=message):
            dxrun.run(**keywords, generator=imported | change)
    arms = [
        {"name": "theirs", "generator": imported},
        {"name": "pgd", "generator": "pgd"},
        {"name": "guided", "generator": "dlfuzz", "guide": {"name": "nc", "label": "mine"}},
    ]
    for study, tested in [({}, "theirs"), ({"arm": "guided"}, "guided")]:
        study["name"] = "comparison"
        result = dxrun.run(**keywords, arms=arms, study=study, budget={"passes": 200})
        tests = dxreport.compare(dxreport.pool([result])).tests_of("against_all")
        assert set(tests.arm) == {tested}
        assert len(tests) == 2


@pytest.mark.usefixtures("in_the_shells_place")
def test_a_module_is_retrained_by_default_with_one_digest_on_any_ranks(subjects):
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(108, 4))
    before = net[1].weight.clone()
    images, labels = subjects["images"], subjects["labels"]
    keywords = {
        "models": net,
        "inputs": images,
        "labels": labels,
        "train": torch.utils.data.TensorDataset(images[:60], labels[:60]),
        "output": "logits",
        "mean": 0.365,
        "std": 0.02,
        "study": {"name": "retrain", "fresh_seeds": 30, "learning_rate": 0.05, "batch_size": 8},
        "generator": "pgd",
        "seeds": {"count": 30},
    }
    result = dxrun.run(**keywords)
    table = result.tables["retraining"].query("added == 'nothing'")
    assert table.accuracy.iloc[0] < 60 < 90 < table.accuracy.iloc[-1]
    assert torch.equal(net[1].weight, before)
    assert dxrun.run(**keywords, ranks=3, force=True).attrs["digest"] == result.attrs["digest"]


@pytest.mark.usefixtures("in_the_shells_place")
def test_a_function_retrains_an_estimator_on_the_training_set_and_the_findings(shell):
    rows = np.random.default_rng(0).normal(size=(400, 3))
    labels = np.array(["ash", "birch", "elm"])[rows.argmax(1)]
    model = linear_model.LogisticRegression().fit(rows[:8], labels[:8])

    def train(own, inputs, truths):
        np.save(f"given_{len(inputs)}", inputs)
        return own.fit(inputs, truths)

    keywords = {"models": model, "inputs": rows[200:], "labels": labels[200:], "generator": "auto"}
    keywords |= {"train": rows[:200], "train_labels": labels[:200], "seeds": {"count": 30}}
    study = {"name": "retrain", "fresh_seeds": 30, "epochs": 1}
    with pytest.raises(dxrun.InputError, match="is no module"):
        dxrun.run(**keywords, study=study)
    result = dxrun.run(**keywords, study=study | {"train": train})
    added = int(result.tables["added_inputs"].inputs.item())
    assert added > 0
    np.testing.assert_allclose(np.load(f"given_{200 + added}.npy")[:200], rows[:200], rtol=1e-6)
    first, last = result.tables["retraining"].query("added == 'nothing'").accuracy
    assert first < 90 < last
    assert "over adding nothing" in " ".join(result.tables["claims"].claim)
