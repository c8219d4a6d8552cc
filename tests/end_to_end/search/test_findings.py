import h5py
import numpy as np
import pandas as pd
import pytest
from harness import TABLE, classes, covered_neurons
from PIL import Image


def obeys_light(seed, image, _steps):
    return any(np.array_equal(np.clip(seed + shift, 0, 255), image) for shift in range(-127, 128))


def obeys_occl(seed, image, _steps):
    rows, columns, _ = np.nonzero(seed != image)
    return len(rows) == 0 or max(np.ptp(rows), np.ptp(columns)) < 10


def obeys_blackout(seed, image, steps):
    return (image <= seed).all() and (image != seed).any(axis=2).sum() <= 36 * steps


def answers(subject, images):
    models = zip(subject.layers, subject.weights, strict=True)
    return np.stack([classes(layers, weights, images) for layers, weights in models], axis=1)


@pytest.mark.parametrize(
    ("constraint", "obeys"),
    [("light", obeys_light), ("occl", obeys_occl), ("blackout", obeys_blackout)],
)
@pytest.mark.parametrize("backend", ["lanes", "torch"])
@pytest.mark.parametrize("domain", ["toy", "mnist"])
def test_sound_findings_obey_and_still_differ_as_png(request, domain, backend, constraint, obeys):
    subject = request.getfixturevalue(domain)
    shell = subject.shell
    settings = [
        "vary={}",
        "repetitions=1",
        "seeds.count=100",
        f"constraint={{name='{constraint}'}}",
    ]
    settings += ["generator={mode='sound', max_steps=30}"]
    experiment = TABLE if domain == "mnist" else "toy.toml"
    result = shell.run(experiment, *settings, flags=f"--backend {backend}")
    assert result.trials.found[0] == result.trials.confirmed[0] >= 5
    assert result.findings.confirmed.all()

    shell("dxrun export result.h5 pictures")
    manifest = pd.read_csv(shell.folder / "pictures/manifest.csv")
    images = np.stack(
        [np.atleast_3d(Image.open(shell.folder / "pictures" / f)) for f in manifest.file]
    )
    assert np.array_equal(images, result.inputs)
    said = answers(subject, images)
    assert np.array_equal(said, result.outputs)
    assert (said.min(axis=1) != said.max(axis=1)).all()
    for image, row in zip(images.astype(int), manifest.itertuples(), strict=True):
        seed = subject.images[row.seed].astype(int)
        change = (image - seed).ravel() / 255
        assert obeys(seed, image, row.step)
        assert [row.l1, row.l2, row.linf] == pytest.approx(
            [np.linalg.norm(change, p) for p in (1, 2, np.inf)]
        )
    assert f"{len(images)} of {len(images)} confirmed" in shell("dxrun replay result.h5").stdout


def test_released_findings_are_confirmed_exactly_when_their_stored_form_differs(mnist):
    result = mnist.shell.run(TABLE, "generator.mode=released", "repetitions=1", "seeds.count=100")
    said = answers(mnist, result.inputs)
    assert np.array_equal(said.min(axis=1) != said.max(axis=1), result.findings.confirmed == 1)
    assert 0 < result.trials.confirmed.sum() < result.trials.found.sum()


def test_the_authors_models_have_their_known_accuracy_and_disagreements(mnist):
    printed = mnist.shell("dxrun inspect mnist").stdout
    assert [line.split()[1::2] for line in printed.splitlines()[2:5]] == [
        ["52", "97.88"],
        ["148", "98.52"],
        ["268", "98.81"],
    ]
    mnist.shell.write("all.toml", "domain = 'mnist'\ngenerator.name = 'none'\nseeds.count = 'all'")
    trial = mnist.shell.run("all.toml").trials.iloc[0]
    assert (trial.seeds, trial.steps, trial.found, trial.already_differ) == (10000, 10000, 0, 248)


def test_coverage_is_what_other_code_computes(toy):
    measures = "measure=[{threshold=0.7}, {threshold=0.9, scaled=false, label='raw'}]"
    seeds = "seeds={order='file', first=30, count=6}"
    result = toy.shell.run("toy.toml", measures, seeds, "generator.mode=released", "repetitions=1")
    suites = {"seeds": toy.images[30:36], "findings": result.inputs}
    suites["both"] = np.concatenate(list(suites.values()))
    definitions = {"nc(threshold=0.7)": (0.7, True), "raw": (0.9, False)}
    assert len(result.coverage) == 3 * 2 * 3
    for row in result.coverage.itertuples():
        model = toy.layers[row.model], toy.weights[row.model]
        assert row.covered == covered_neurons(
            *model, suites[row.suite], *definitions[row.criterion]
        )
        assert row.total == result.models.neurons[row.model] == 36


def test_the_tables_of_a_result_agree_with_each_other(toy):
    result = toy.shell.run("toy.toml", "vary={models=[[0, 1, 2], [2, 0]]}")
    trials, findings = result.trials, result.findings
    assert findings.trial.is_monotonic_increasing
    assert list((findings.step > 0).groupby(findings.trial).sum()) == list(trials.found)
    assert list((findings.step == 0).groupby(findings.trial).sum()) == list(trials.already_differ)
    failed = trials.seeds - trials.found - trials.already_differ
    assert list((findings.step + 1).groupby(findings.trial).sum() + 13 * failed) == list(
        trials.steps
    )
    assert np.array_equal(np.isnan(result.outputs[:, 2]), findings.trial >= 2)
    last = result.curve.groupby("trial").last()
    assert last[["seeds", "steps", "found"]].equals(
        trials[["seeds", "steps", "found"]].rename_axis("trial")
    )
    assert list(result.tables["differences"].found) == list(
        trials.groupby("arm", sort=False).found.mean()
    )
    assert trials.seeds.sum() < result.timing["evaluations"] <= trials.steps.sum()
    toy.shell("dxrun replay result.h5 --backend torch")


def test_replay_fails_on_a_finding_that_is_none_and_refuses_other_weights(toy):
    result = toy.shell.run("toy.toml", "vary={}")
    row = result.findings[result.findings.step > 0].index[0]
    with h5py.File(result.path, "r+") as file:
        file["findings/input"][row] = toy.images[result.findings.seed[row]]
    assert "does not fire" in toy.shell("dxrun replay result.h5", status=1).stdout
    toy.weights[0].write_bytes(toy.weights[1].read_bytes())
    assert "checksum differs" in toy.shell("dxrun replay result.h5", status=2).stderr
