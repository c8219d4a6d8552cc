import re

import dxreport
import numpy as np
import pytest
import torch
from harness import ROOT, classes, errors, layer_outputs, layer_tensors
from scipy import stats

DEEPGAUGE = "mnist_deepgauge"
ONLY_SEEDS = ["vary={}", "generator={name='none'}", "constraint={}", "guide={name='none'}"]


def criteria(shell):
    names = re.findall(r"^criterion (\w+):", shell("dxrun list").stdout, re.MULTILINE)
    return [name for name in names if name not in ("none", "idc")]  # idc needs an encoder


def tables(names, more=""):
    file = {"python": f", file = '{ROOT}/docs/examples/rises.py'"}
    return "[" + ", ".join(f"{{name = '{n}'{file.get(n, '')}{more}}}" for n in names) + "]"


@pytest.mark.parametrize("backend", ["lanes", "torch"])
@pytest.mark.parametrize(
    "generator", ["name='deepxplore', lambda2=2", "name='dlfuzz', mode='released'"]
)
def test_every_criterion_guides_and_measures_alike_on_any_ranks(toy, backend, generator):
    names = criteria(toy.shell)
    settings = [
        f"vary={{guide={tables(['none', *names])}}}",
        f"measure={tables(names)}",
        f"generator={{{generator}, step=0.2, max_steps=5}}",
        "seeds.count=40",
        "repetitions=1",
    ]
    results = []
    for ranks in [1, 3]:
        toy.shell.env["DXRUN_CACHE"] = str(toy.shell.folder / f"cache{ranks}")
        results.append(
            toy.shell.run("toy.toml", *settings, ranks=ranks, flags=f"--backend {backend}")
        )
    assert results[0].digest == results[1].digest
    toy.shell("dxrun replay result.h5")
    found = results[0].findings
    suites = {results[0].inputs[rows.index].tobytes() for _, rows in found.groupby("trial")}
    assert len(suites) == len(names) + 1


@pytest.mark.parametrize("backend", ["lanes", "torch"])
@pytest.mark.parametrize("unit", ["channel", "element"])
def test_the_profiled_inputs_reach_no_corner(toy, backend, unit):
    settings = [
        *ONLY_SEEDS,
        "seeds={split='train', count='all'}",
        "measure=[{name='nbc'}]",
        f"neurons.unit={unit}",
    ]
    result = toy.shell.run("toy.toml", *settings, flags=f"--backend {backend}")
    assert set(result.coverage.covered) == {0}
    fewer = toy.shell.run("toy.toml", *settings, "profile.count=100", flags=f"--backend {backend}")
    assert fewer.coverage.query("suite == 'seeds'").covered.min() > 0


def test_deepgauges_table_comes_out_to_the_last_digit(mnist):
    arms = "arms=[{name='test'}, {name='train', seeds.split='train', measure=[{name='nbc'}]}]"
    table = mnist.shell.run(DEEPGAUGE, arms, "generator.name=none").tables["suite_coverage"]
    assert list(table.query("arm == 'train'").coverage) == [0, 0, 0]
    # LeNet-1's published rows that need a profile are of another one.
    rows = table[
        (table.arm == "test") & ((table.model != "lenet1") | table.criterion.str.contains("tk"))
    ]
    assert len(rows) == 34
    assert list(rows.coverage.round(1)) == list(rows.published)


def test_neuron_definitions_and_layers_are_what_numpy_counts(toy):
    measures = [
        "{name='snac', label='elements', by_layer=true, "
        "neurons={unit='element', layers=['conv', 'last_hidden']}}",
        "{name='nc', label='before', scaled=false, threshold=-0.5, by_layer=true, "
        "neurons={activation='before'}}",
        "{name='nlc', label='nlc', by_layer=true}",
    ]
    settings = [
        "seeds={order='file', first=20, count=100}",
        "profile={split='test', count=20}",
        "models=[1]",
    ]
    toy.shell.run(
        "toy.toml", *ONLY_SEEDS, *settings, "repetitions=1", f"measure=[{', '.join(measures)}]"
    )
    layers = dxreport.load(toy.shell.folder / "result.h5").layers.query("suite == 'seeds'")
    ours = {label: rows.set_index("layer") for label, rows in layers.groupby("criterion")}
    names = ["conv", "pool", "hidden", "logits", "softmax"]
    outputs = dict(
        zip(names, layer_outputs(toy.layers[1], toy.weights[1], toy.images), strict=True)
    )
    beyond = {n: outputs[n][20:].max(0) > outputs[n][:20].max(0) for n in ["conv", "hidden"]}
    assert ours["elements"].covered.to_dict() == {n: b.sum() for n, b in beyond.items()}
    assert ours["elements"].total.to_dict() == {"conv": 3 * 12 * 12, "hidden": 24}
    assert list(ours["before"].index) == ["conv", "hidden", "logits"]
    upto = [*toy.layers[1][:3], toy.layers[1][3] | {"activation": "linear"}]
    hidden = layer_outputs(upto, toy.weights[1], toy.images[20:])[-1]
    assert ours["before"].covered["hidden"] == (hidden.max(0) > -0.5).sum()
    for name, values in outputs.items():
        means = values[20:].reshape(100, values.shape[1], -1).mean(2)
        assert ours["nlc"].covered[name] == pytest.approx(
            np.abs(np.cov(means.T, bias=True)).mean(), rel=1e-4
        )


def test_a_profile_is_cached_by_content_and_recomputed_if_damaged(toy):
    toy.shell.env["DXRUN_CACHE"] = str(toy.shell.folder / "own")

    def profiles(*settings):
        sets = " ".join(f"--set {setting}" for setting in settings)
        log = toy.shell(
            f"dxrun toy.toml --set 'guide={{name=\"dsc\"}}' --set seeds.count=4 {sets} --force"
        ).stderr
        return len(re.findall(r"profiling \w+: 0/", log))

    assert [
        profiles(),
        profiles(),
        profiles("profile.count=200"),
        profiles("neurons.dense=false"),
    ] == [3, 0, 3, 3]
    for file in (toy.shell.folder / "own/profiles").iterdir():
        file.write_bytes(file.read_bytes()[:-1] + b"\1")
    assert profiles() == 3


def test_dlfuzz_steps_along_pytorchs_gradient_on_its_one_model(toy):
    generator = "generator={name='dlfuzz', target=2, runners_up=1, step=0.15, max_steps=1}"
    result = toy.shell.run("toy.toml", "vary={}", generator, "constraint={}", "guide={name='none'}")
    assert list(result.models.name) == ["c"]
    x = torch.tensor(toy.images[result.findings.seed], dtype=torch.float32, requires_grad=True)
    top = layer_tensors(toy.layers[2], toy.weights[2], x)[-2].topk(2).values
    (0.5 * top[:, 1] - top[:, 0]).sum().backward()
    rms = (255 * x.grad).square().mean((1, 2, 3), keepdim=True).sqrt()
    expected = (x + 0.15 * 255 * 255 * x.grad / (rms + 1e-5)).clamp(0, 255).round()
    assert len(x) > 10
    assert (expected.detach().numpy() == result.inputs).mean() > 0.999
    before = classes(toy.layers[2], toy.weights[2], toy.images[result.findings.seed])
    assert (classes(toy.layers[2], toy.weights[2], result.inputs) != before).all()


def test_the_margin_objective_steps_along_pytorchs_gradient(toy):
    generator = "generator={objective='margin', target=1, lambda1=2, step=0.1, max_steps=1}"
    result = toy.shell.run(
        "toy.toml", "vary={}", generator, "constraint={name='none'}", "guide={name='none'}"
    )
    found = result.findings.step == 1
    x = torch.tensor(
        toy.images[result.findings.seed[found]], dtype=torch.float32, requires_grad=True
    )
    tops = [layer_tensors(toy.layers[m], toy.weights[m], x)[-2].topk(2).values for m in range(3)]
    a, b, c = (top[:, 0] - top[:, 1] for top in tops)
    (a.clamp(max=1) - 2 * b + c.clamp(max=1)).sum().backward()
    rms = (255 * x.grad).square().mean((1, 2, 3), keepdim=True).sqrt()
    expected = (x + 0.1 * 255 * 255 * x.grad / (rms + 1e-5)).clamp(0, 255).round()
    assert found.sum() > 10
    assert (expected.detach().numpy() == result.inputs[found]).mean() > 0.999


def test_detection_is_the_area_under_the_curve_of_mahalanobis_distances(toy):
    settings = [
        "vary={}",
        "study.name=detection",
        "generator={name='fgsm', epsilon=0.2}",
        "constraint={}",
        "models=[0]",
        "seeds={order='file', count=120}",
        "profile.split=test",
        "repetitions=1",
        "measure=[{name='mdsc', layers=['logits'], by_class=false}]",
    ]
    result = toy.shell.run("toy.toml", *settings)
    clean, attacked = (
        layer_outputs(toy.layers[0], toy.weights[0], x)[-2] for x in [toy.images, result.inputs]
    )
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(clean.T)))
    a, b = (np.linalg.norm((x - clean.mean(0)) @ whiten.T, axis=1) for x in [attacked, clean])
    fit_a, fit_b = int(len(a) / 10 + 0.5), 12
    auc = stats.mannwhitneyu(a[fit_a:], b[fit_b:]).statistic / (len(a) - fit_a) / (120 - fit_b)
    expected = auc if a[:fit_a].mean() > b[:fit_b].mean() else 1 - auc
    assert result.tables["detection"].auc[0] == pytest.approx(100 * expected, abs=0.05)


def test_a_shift_and_dropout_train_and_run_alike_on_both_back_ends(toy):
    plain = (toy.shell.folder / "toy/untrained.toml").read_text()
    shifted = plain.replace("layers = [\n", "layers = [\n{type = 'shift', by = -0.5},\n")
    dropping = shifted.replace(
        "{name = 'logits'", "{type = 'dropout', rate = 0.3},\n{name = 'logits'"
    )
    hashes = set()
    for text in [plain, shifted, dropping]:
        toy.shell.write("toy/other.toml", text)
        result = toy.shell.run("toy.toml", "domain=toy/other.toml", "generator.mode=sound")
        hashes.add(result.inputs.tobytes())
        toy.shell("dxrun replay result.h5 --backend torch")
    assert len(hashes) == 3
    accuracies = re.findall(
        r"^[abc] .* ([\d.]+) +lanes", toy.shell("dxrun inspect toy/other.toml").stdout, re.MULTILINE
    )
    assert min(map(float, accuracies)) > 70


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["guide={name='lsc', layers=['hiden']}"], 'did you mean "hidden"'),
        (["neurons.layers=['nothing']"], 'no layer "nothing" has neurons'),
        (["guide={name='ss'}", "neurons.dense=false"], "two dense layers in a row"),
        (["guide={name='kmnc'}", "profile.count=301"], "has only 300"),
        (["guide={name='nlc'}", "budget.coverage=1"], "has no total"),
        (["measure=[{name='dsc', by_layer=true}]"], "pools its layers"),
        (["generator={name='dlfuzz', strategies=['often']}", "guide={name='nlc'}"], "counts hits"),
        (
            ["generator={name='dlfuzz', strategies=['threshold']}", "guide={name='snac'}"],
            "needs scaled nc",
        ),
        (["generator={name='dlfuzz', mode='paper'}"], "is not known"),
        (
            ["generator={name='pgd'}", "models=[0]", "oracle.name=disagree"],
            "never fires on one model",
        ),
        (["study.name=comparison"], "needs a budget"),
        (["study.name=comparison", "vary={'budget.passes'=[50, 60]}"], "the same in all arms"),
    ],
)
def test_settings_that_cannot_work_are_refused(toy, settings, message):
    sets = " ".join(f'--set "{setting}"' for setting in ["vary={}", *settings])
    (error,) = errors(toy.shell(f"dxrun toy.toml {sets}", status=2))
    assert message in error


def test_criteria_that_cannot_apply_get_a_note(shell):
    settings = [
        "vary={}",
        "seeds.count=8",
        "guide={name='ss'}",
        "measure=[{name='dsc', upper=1e-9}]",
    ]
    shell.run(ROOT / "experiments/mnist_table.toml", *settings)
    shown = shell("dxrun show result.h5").stdout
    assert "lenet1 has no items under ss" in shown
    assert "100% of the seeds cover nothing in lenet5" in shown


def test_a_guide_without_a_total_is_given_as_its_count(toy):
    result = toy.shell.run("toy.toml", "study.name=diversity", "vary={}", "guide={name='tknp'}")
    counts = dxreport.load(result.path).guide.covered
    assert result.tables["diversity"].query("quantity == 'coverage'").ours.item() == pytest.approx(
        counts.mean()
    )


@pytest.mark.parametrize("name", ["rises", "climb"])
def test_the_manual_points_to_the_example_that_is_compiled(name):
    assert f"../docs/examples/{name}.cpp" in (ROOT / "tests/CMakeLists.txt").read_text()
    assert f"(examples/{name}.cpp)" in (ROOT / "docs/architecture.md").read_text()
