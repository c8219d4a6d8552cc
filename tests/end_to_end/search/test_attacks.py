"""apgd, square, smallest and auto, where the right answer is known."""

import numpy as np
import own
import pytest
from harness import errors

SIDE, CLASSES = 8, 5


@pytest.fixture
def linear(shell):
    """Returns the images' margins to each class, and their weights, on the scale 0 to 1."""
    rng = np.random.default_rng(0)
    images = rng.integers(90, 166, (60, SIDE, SIDE, 1), np.uint8)
    weights = rng.normal(size=(SIDE * SIDE, CLASSES)).astype(np.float32)
    weights -= weights.mean(0)
    np.save(shell.folder / "images.npy", images)
    own.dense(shell.folder / "model.onnx", [1, SIDE, SIDE], weights)
    steps = [("Mul", ["x", "levels"]), ("Floor", ["t0"]), ("Div", ["t1", "levels"])]
    own.dense(shell.folder / "stairs.onnx", [1, SIDE, SIDE], weights, before=steps, levels=255.001)
    shell.write(
        "e.toml",
        f"""
        seeds = {{order = "file", count = "all"}}
        guide.name = "none"
        measure = []
        [domain]
        input = {{height = {SIDE}, width = {SIDE}, classes = ["a", "b", "c", "d", "e"]}}
        splits.test.images = "images.npy"
        models = [{{file = "model.onnx", output = "logits"}}]
        """,
    )
    logits = images.reshape(60, -1) / 255 @ weights
    label = logits.argmax(1)
    normals = weights.T[label][:, None] - weights.T
    return logits.max(1, keepdims=True) - logits, normals


def least_change(linear, norm):
    margins, normals = linear
    lengths = np.linalg.norm(normals, 2 if norm == "l2" else 1, axis=2)
    return np.where(lengths > 0, margins / np.maximum(lengths, 1e-9), np.inf).min(1)


@pytest.mark.parametrize(
    ("generator", "norm", "epsilon", "share"),
    [
        ("name = 'apgd'", "linf", 2 / 255, 0.8),
        ("name = 'apgd', loss = 'dlr'", "linf", 2 / 255, 0.8),
        ("name = 'apgd', loss = 'targeted'", "linf", 2 / 255, 0.95),
        ("name = 'apgd', loss = 'targeted'", "l2", 0.06, 0.95),
        ("name = 'square'", "linf", 2 / 255, 0.8),
        ("name = 'auto'", "linf", 2 / 255, 1),
        ("name = 'auto'", "l2", 0.06, 0.95),
    ],
)
def test_attacks_break_what_a_linear_model_allows(shell, linear, generator, norm, epsilon, share):
    ball = f"constraint={{name = '{norm}', epsilon = {epsilon}}}"
    found = shell.run("e.toml", f"generator={{{generator}}}", ball).findings
    least = least_change(linear, norm)
    assert (found[norm] <= epsilon + 1e-6).all()
    assert (least[found.seed] <= epsilon).all()
    within = np.flatnonzero(least < 0.95 * epsilon)
    assert 10 < len(within) < 55
    assert np.isin(within, found.seed).mean() >= share


@pytest.mark.parametrize("name", ["apgd", "square", "auto", "smallest"])
def test_an_attack_takes_the_budget_for_each_seed(shell, linear, name):
    ball = "constraint={name = 'linf', epsilon = 0.004}"
    for passes in (20, 700):
        settings = [
            f"generator.name={name}",
            f"budget.passes_per_seed={passes}",
            "oracle.margin=50",
        ]
        spent = shell.run("e.toml", ball, *settings, "oracle.name=changed").trials.passes[0] / 60
        assert min(passes, 202 if name == "apgd" else passes) - 2 <= spent <= passes


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_smallest_reaches_a_linear_models_boundary(shell, linear, norm):
    result = shell.run("e.toml", f"generator={{name = 'smallest', norm = '{norm}'}}")
    least, found = least_change(linear, norm), result.findings[norm].to_numpy()
    assert list(result.findings.seed) == list(range(60))
    assert (found >= least).all()
    assert (found <= 1.03 * least + 2 / 255).all()
    assert result.tables["smallest"]["median"][0] == pytest.approx(np.median(found))
    for _, row in result.tables["radii"].iterrows():
        assert row.broken == pytest.approx(100 * (found <= np.float32(row.radius)).mean())
    shell("dxreport result.h5 -o page.html")
    assert "radii" in (shell.folder / "page.html").read_text()


def test_auto_and_smallest_do_without_gradients(shell, linear):
    stairs = "domain.models.0.file=stairs.onnx"
    ball = "constraint={name = 'linf', epsilon = 0.02}"
    within = (least_change(linear, "linf") < 0.015).sum()
    assert len(shell.run("e.toml", stairs, ball, "generator.name=auto").findings) >= 0.9 * within
    nearest = shell.run("e.toml", stairs, "generator={name = 'smallest', passes = 600}").findings
    assert len(nearest) == 60
    assert np.median(nearest.l2 / least_change(linear, "l2")) < 2


def test_auto_does_without_gradients_on_a_table(shell):
    own.loans(shell.folder, bias=0)
    weights = np.array([[0, 0, 0, 0, 0], [0, 0.1, -0.1, 0.05, 0]]).T
    own.dense(shell.folder / "loans.onnx", [5], weights, [0, -3], before=[("Floor", ["x"])])
    shell("dxrun init --models loans.onnx --inputs loans.csv --out e.toml")
    trial = shell.run("e.toml", "seeds.count=50").trials.iloc[0]
    assert trial.found + trial.already_differ > 45


@pytest.mark.parametrize("name", ["auto", "apgd", "square", "smallest", "pgd", "dlfuzz", "adapt"])
def test_searches_aim_at_a_chosen_class(shell, linear, name):
    settings = [f"generator={{name = '{name}'}}", "constraint={name = 'linf', epsilon = 0.08}"]
    result = shell.run(
        "e.toml", *settings, "guide.name=nc", "oracle={name = 'changed', class = 'D'}"
    )
    others = np.flatnonzero(linear[0][:, 3] > 0)
    assert (result.outputs == 3).all()
    assert set(result.findings.seed) <= set(others)
    assert result.findings.seed.nunique() >= (0.6 if name in ("dlfuzz", "adapt") else 0.9) * len(
        others
    )
    shell("dxrun replay result.h5")


def test_wrong_settings_are_refused(shell, linear):
    def refusal(*settings):
        sets = " ".join(f"--set {setting}" for setting in settings)
        return errors(shell(f"dxrun e.toml {sets}", status=2))[0]

    assert "takes its radius" in refusal("generator.name=apgd", "constraint.name=none")
    assert "takes its radius" in refusal("generator.name=square", "constraint.name=l2")
    for wrong in ["5", "frog"]:
        assert "class" in refusal(
            "generator.name=auto", "oracle.name=changed", f"oracle.class={wrong}"
        )


def test_auto_passes_apgd_on_a_hardened_model(mnist):
    arms = "arms=[{generator.name = 'apgd'}, {generator.name = 'auto'}]"
    settings = [arms, "budget.passes_per_seed=200", "seeds.count=300"]
    apgd, auto = mnist.shell.run("mnist_hardened", *settings).trials.found
    assert auto >= apgd > 25


def test_a_class_narrows_the_usual_oracle_and_its_own_seeds_are_left_out(shell, linear):
    result = shell.run("e.toml", "generator.name=smallest", "oracle.class=3")
    assert 'name = "changed"' in result.experiment
    assert result.trials.of_chosen_class[0] == (linear[0][:, 3] == 0).sum() > 0
    assert result.tables["smallest"].broken[0] == 100


def test_a_median_needs_half_of_the_seeds_broken_in_every_repetition(shell, linear):
    radius = np.median(least_change(linear, "l2"))
    settings = ["generator.name=smallest", f"constraint={{name = 'l2', epsilon = {radius}}}"]
    result = shell.run("e.toml", *settings, "seeds={count = 7}", "repetitions=10")
    assert result.trials.found.min() < 4 <= result.trials.found.max()
    assert np.isnan(result.tables["smallest"]["median"][0])


def test_apgds_runs_share_the_budget(shell, linear):
    generator = "generator={name = 'apgd', loss = 'targeted', restarts = 2}"
    assert (
        "max_steps = 12" in shell.run("e.toml", generator, "budget.passes_per_seed=201").experiment
    )
