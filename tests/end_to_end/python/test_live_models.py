"""Models and inputs as a Python program has them."""

import copy
import sys
import tomllib

import dxrun
import numpy as np
import onnx
import own
import pandas as pd
import pytest
import torch
from sklearn import base, linear_model, model_selection, svm
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune
from torch.utils import data

pytestmark = [
    pytest.mark.filterwarnings("ignore:Not certain"),
    pytest.mark.usefixtures("in_the_shells_place"),
]


class Residual(nn.Module):
    def __init__(self, ending=lambda scores: scores):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.norm = nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.second = nn.Conv2d(4, 4, 3, padding=1)
        self.hidden, self.last = nn.Linear(36, 8), nn.Linear(8, 4)
        self.ending = ending

    def forward(self, x):
        x = functional.relu(self.norm(self.first(x)), inplace=True)
        y = self.second(x)
        y += x
        x = functional.max_pool2d(y.relu(), 2).flatten(1)
        return self.ending(20 * self.last(torch.tanh(self.hidden(x))))


class Branching(nn.Module):
    """Only the brightest images, of which no check need meet one, take the other branch."""

    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, x):
        return -self.net(x) if x.mean() > 0.9 else self.net(x)


def as_tensor(stored):
    return torch.tensor(stored / 255, dtype=torch.float32).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("ending", "output"),
    [
        (lambda scores: scores, "logits"),
        (lambda scores: scores.softmax(1), "probabilities"),
        (lambda scores: scores[:, :1].sigmoid(), "probabilities"),
        (torch.sigmoid, "tags"),
    ],
)
def test_a_module_as_it_is_has_the_neurons_and_gradients_of_its_export(subjects, ending, output):
    images = subjects["images"][:20]

    class Slopes:
        guided = True

        async def search(self, search):
            neurons = await search.neurons()
            # Only an export raises a pool's channel that is off by the values before its ReLU.
            weights = np.zeros(neurons.neurons.size)
            weights[:24] = np.where(np.arange(24) // 4 == 3, -1, np.cos(np.arange(24)))
            scores = np.arange(search.scores.shape[1]) - 0.3
            slopes = await search.gradient(scores={0: scores}, neurons={0: weights})
            np.savez(f"{search.seed.sum()}_{search.seed[0, 0, 0]}", slopes, neurons.neurons[0, :24])

    keywords = {"models": Residual(ending), "inputs": images, "output": output, "mean": 0.2}
    found = []
    for export in (True, False):
        result = dxrun.run(
            **keywords, export=export, generator=Slopes, guide="nc", out=f"{export}.h5"
        )
        assert (result.attrs["backend"] == "python") != export
        found.append([[*np.load(one).values()] for one in sorted(result.path.parent.glob("*.npz"))])
    assert len(found[0]) == 20
    for exported, direct in zip(*found, strict=True):
        for ours, theirs in zip(direct, exported, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())


def test_a_module_that_branches_runs_as_it_is_on_any_ranks(shell, subjects, capfd):
    model, images = Branching(subjects["net"]), subjects["images"][:40].clone()
    images[-1] = 1
    images[-1, :, :3, :3] = 0.8
    keywords = {"models": model, "inputs": images, "output": "logits", "out": "mine.h5"}
    result = dxrun.run(**keywords, constraint={"epsilon": 0.3})
    assert "branching runs as it is, in Python" in capfd.readouterr().err
    assert model.training
    assert result.name == "mine"
    found = result.findings.query("confirmed == 1").index
    model = copy.deepcopy(model).eval()
    pairs = zip(as_tensor(result.inputs(found)), as_tensor(result.seeds(found)), strict=True)
    assert len(found) > 20
    assert all(model(one[None]).argmax() != model(seed[None]).argmax() for one, seed in pairs)
    assert "--run-python" in shell("dxrun replay mine.h5", status=2).stderr
    assert "DXRUN_PYTHON" in shell("dxrun replay mine.h5 --run-python", status=2).stderr
    shell.env["DXRUN_PYTHON"] = sys.executable
    shell("dxrun replay mine.h5 --run-python")
    (experiment,) = shell.folder.glob("results/*/mine.toml")
    assert shell.run(experiment, ranks=3).digest == result.attrs["digest"]


def pruned(net):
    prune.l1_unstructured(net[4], "weight", 0.2)
    return net


def with_weight_norm(net):
    parametrizations.weight_norm(net[4])
    return net


@pytest.mark.parametrize(
    ("make", "way"),
    [
        (pruned, "TorchScript"),
        (with_weight_norm, "exported"),
        (nn.DataParallel, "TorchScript"),
        (torch.compile, "TorchScript"),
        (lambda net: nn.Sequential(net, nn.RMSNorm(4)), "dynamo"),
    ],
)
def test_wrapped_and_changed_modules_are_exported_and_left_as_they_were(subjects, make, way, capfd):
    model, images = make(copy.deepcopy(subjects["net"])), subjects["images"]
    before = copy.deepcopy(model.state_dict())
    keywords = {
        "models": model,
        "inputs": images,
        "labels": subjects["labels"],
        "seeds": {"count": 2},
    }
    result = dxrun.run(**keywords)
    printed = capfd.readouterr()
    assert way in printed.err
    assert printed.out == ""
    assert all(part.training for part in model.modules())
    assert all(torch.equal(one, before[name]) for name, one in model.state_dict().items())
    assert way != "dynamo" or dxrun.run(**keywords).path == result.path


def test_a_module_that_mixes_a_batch_is_refused(subjects):
    class Centred(nn.Module):
        def forward(self, x):
            return (x - 0.5 * x.mean(0)).mean((2, 3))

    with pytest.raises(dxrun.InputError, match="must treat each input of a batch alone"):
        dxrun.run(models=Centred(), inputs=subjects["images"], output="logits")


def test_a_function_gets_its_inputs_as_they_were_given_and_can_be_gated():
    images, labels, masks = own.quadrants(500, channels=3)
    images = images.astype(np.uint8)

    def corners(batch, weights=masks):
        assert batch.dtype == np.uint8
        assert batch.shape[1:] == (6, 6, 3)
        return batch.reshape(len(batch), -1) @ weights / 100

    keywords = {"inputs": images, "labels": labels}
    result = dxrun.run(models=corners, **keywords, seeds={"count": 20}, constraint={"epsilon": 0.4})
    found = result.findings.query("confirmed == 1").index
    assert len(found) > 5
    assert (corners(result.inputs(found)).argmax(1) != corners(result.seeds(found)).argmax(1)).all()
    with pytest.raises(dxrun.InputError, match="needs the gradients of corners"):
        dxrun.run(models=corners, **keywords, generator="pgd")
    for copy_, passes in [
        (lambda x: corners(x) + 1e-6, True),
        (lambda x: corners(x)[:, ::-1], False),
    ]:
        study = {"name": "gate", "corruptions": []}
        gate = dxrun.run(models=[corners, copy_], **keywords, study=study, seeds={"count": 40})
        assert gate.passed == passes
    with pytest.raises(dxrun.InputError, match="have it give its scores"):
        dxrun.run(models=lambda batch: corners(batch).argmax(1), **keywords)


def test_a_function_of_a_data_frame_gets_its_columns_and_types():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "income %": np.where(rng.random(60) < 0.1, np.nan, rng.normal(size=60)),
            "region": pd.Categorical(rng.choice(["north", " south"], 60)),
            "code": pd.Categorical(rng.choice([10, 20, 70], 60)),
            "children": pd.array(rng.integers(0, 4, 60), "Int64"),
            "owner": rng.random(60) < 0.5,
            "since": pd.to_datetime(rng.choice(["2020-01-01", "2021-06-01"], 60)),
        }
    )

    def approve(table):
        assert table.dtypes.equals(rows.dtypes)
        assert table[["region", "code"]].notna().all(axis=None)
        score = table["income %"].fillna(0) + (table.region == " south") + table.owner
        score += (
            (table.code == 70) - 0.3 * table.children.astype(float) - (table.since.dt.year > 2020)
        )
        return np.stack([-score, score], 1).astype(float)

    result = dxrun.run(models=approve, inputs=rows, output="logits", seeds={"count": 5})
    assert result.trials.confirmed.item() > 0


class Nearest(base.ClassifierMixin, base.BaseEstimator):
    def fit(self, rows, labels):
        self.classes_, self.n_features_in_ = np.unique(labels), rows.shape[1]
        self.means_ = np.array([rows[labels == one].mean(0) for one in self.classes_])
        return self

    def decision_function(self, rows):
        return -np.linalg.norm(rows[:, None] - self.means_, axis=2)

    def predict(self, rows):
        return self.classes_[self.decision_function(rows).argmax(1)]


def test_an_estimator_without_an_export_runs_as_it_is_but_a_lost_threshold_is_refused():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    labels = np.array(["ash", "birch", "elm"])[rows.argmax(1)]
    model = Nearest().fit(rows, labels)
    result = dxrun.run(models=model, inputs=rows, labels=labels, seeds={"count": 10})
    found = result.findings.index
    assert len(found) > 5
    assert (model.predict(result.inputs(found)) != model.predict(result.seeds(found))).all()
    plain = linear_model.LogisticRegression()
    shifted = model_selection.FixedThresholdClassifier(plain, threshold=0.9)
    tuned = model_selection.TunedThresholdClassifierCV(plain, scoring="precision")
    noisy = rows[:, 0] + rows[:, 1] * np.roll(rows[:, 2], 1) > 0
    binary = dxrun.run(models=svm.SVC().fit(rows, noisy), inputs=rows, seeds={"count": 2})
    assert binary.attrs["backend"] == "onnxruntime"
    with pytest.raises(dxrun.InputError, match="threshold"):
        dxrun.run(models=tuned.fit(rows, noisy), inputs=rows)
    keywords = {"inputs": rows, "study": "gate", "seeds": {"count": 2}, "export": False}
    assert not dxrun.run(
        models=[plain.fit(rows, noisy), shifted.fit(rows, noisy)], **keywords
    ).passed


def test_a_gate_asks_how_whole_grey_levels_are_scaled(shell):
    images = np.random.default_rng(0).integers(0, 256, (30, 6, 6), dtype=np.uint8)
    net = nn.Sequential(nn.Flatten(), nn.Linear(36, 3))
    keywords = {"models": [net, net], "study": "gate", "output": "logits"}
    with pytest.raises(dxrun.InputError, match="as in unit=255"):
        dxrun.write("asked", inputs=images, **keywords)
    for unit in [1, 255]:
        dxrun.write(f"job{unit}", inputs=images, unit=unit, **keywords)
        domain = tomllib.loads((shell.folder / f"job{unit}/domain.toml").read_text())
        assert [model["unit"] for model in domain["models"]] == [unit, unit]
    with pytest.raises(dxrun.InputError, match="floats as you give them"):
        dxrun.write("floats", inputs=images / 255, unit=255, **keywords)


def test_containers_and_standardised_images_give_the_plain_arrays_project(shell, subjects):
    images, labels = subjects["images"], subjects["labels"]
    pairs = data.TensorDataset(images, labels)
    scale = {"mean": [0.1, 0.2, 0.3], "std": 0.25}
    standardised = (images - torch.tensor(scale["mean"])[:, None, None]) / 0.25
    contents = []
    for number, given in enumerate(
        [
            {"inputs": images, "labels": labels},
            {"inputs": pairs},
            {"inputs": list(pairs)},
            {"inputs": [{"pixels": image, "label": int(label)} for image, label in pairs]},
            {"inputs": data.DataLoader(pairs, batch_size=50, shuffle=True, drop_last=True)},
            {"inputs": data.TensorDataset(standardised, labels)},
        ]
    ):
        folder = dxrun.write(f"{number}", models=subjects["net"], **scale, **given).parent
        arrays = [np.load(folder / f"{name}.npy") for name in ("inputs", "labels")]
        contents.append([np.rint(arrays[0] * 255).tolist(), arrays[1].tolist()])
    assert all(one == contents[0] for one in contents)
    with pytest.raises(dxrun.InputError, match="has 3 parts"):
        dxrun.write("three", models=subjects["net"], inputs=data.TensorDataset(*[images] * 3))


def test_two_files_whose_weights_have_one_name_keep_their_own(shell):
    own.photos(shell.folder / "photos", size=(16, 16))
    files = [shell.write(f"{version}/model.onnx", "") for version in ("v1", "v2")]
    for seed, file in enumerate(files):
        own.convnet(file, seed)
    whole = dxrun.run(models=files, inputs="photos")
    for file in files:
        keys = {"location": "model.data", "size_threshold": 200}
        onnx.save(onnx.load(file), file, save_as_external_data=True, **keys)
    assert len(whole.findings) > 0
    assert dxrun.run(models=files, inputs="photos").findings.equals(whole.findings)


class Forked(nn.Module):
    def __init__(self, may_skip=False):
        super().__init__()
        torch.manual_seed(0)
        self.stem, self.usual, self.last = nn.Linear(3, 4), nn.Linear(4, 4), nn.Linear(4, 2)
        self.rare = nn.Identity() if may_skip else nn.Linear(4, 4)

    def forward(self, x):
        hidden = self.stem(x)
        return self.last(self.rare(hidden) if x[0, 0] > 0.9 else self.usual(hidden))


@pytest.mark.parametrize("row", [1, 39])
def test_layers_that_only_some_inputs_reach_are_no_neurons(row):
    rows = torch.rand(40, 3) / 2
    rows[row, 0] = 1
    model = Forked()
    batch = dxrun.activations(model, rows, output="logits")
    assert not {"usual", "rare"} & set(batch)
    np.testing.assert_allclose(batch["stem"], model.stem(rows).detach(), atol=1e-6)
    result = dxrun.run(models=model, inputs=rows, output="logits", seeds={"count": 3})
    assert result.attrs["backend"] == "python"


def test_a_layer_that_an_input_skips_unforeseen_is_refused():
    rows = torch.rand(40, 3) / 2
    assert "usual" in set(dxrun.activations(Forked(may_skip=True), rows, output="logits"))
    rows[-1, 0] = 1
    with pytest.raises(dxrun.Error, match="layer usual does not run"):
        dxrun.activations(Forked(may_skip=True), rows, output="logits")
    keywords = {"models": Forked(may_skip=True), "inputs": rows, "output": "logits"}
    dxrun.run(**keywords, neurons={"layers": ["!usual"]})


@pytest.mark.parametrize(
    ("change", "suffix"),
    [
        (lambda x: x.float(), ".onnx"),
        (lambda x: x * x.int().bool().ndim, ".onnx"),
        (lambda x: x * float(x.max() < 9), ".pkl"),
        (lambda x: -x if torch.allclose(x, x * 0 + 9) else x, ".pkl"),
        (lambda x: -x if 9 in x else x, ".pkl"),
    ],
)
def test_a_cast_is_no_branch_but_a_value_in_python_is(change, suffix):
    class Changing(nn.Linear):
        def forward(self, x):
            return super().forward(change(x))

    file = dxrun.write("job", models=Changing(3, 2), inputs=torch.rand(9, 3), output="logits")
    assert file.with_name(f"changing{suffix}").exists()


class Merging(nn.Linear):
    """As a LoRA layer, it adds to its weights for evaluation."""

    merged = False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += -100.1 if mode else 100.1
            self.merged = not mode
        return super().train(mode)


@pytest.mark.parametrize("export", [True, False])
def test_a_modules_own_way_into_evaluation_is_taken_and_undone(export):
    model, rows = nn.Sequential(Merging(3, 2), nn.Dropout().eval()), torch.rand(9, 3)
    before, expected = model[0].weight.clone(), copy.deepcopy(model).eval()(rows).detach()
    batch = dxrun.activations(model, rows, output="values", export=export)
    np.testing.assert_allclose([*batch.values()][-1], expected, rtol=1e-5)
    assert torch.equal(model[0].weight, before)
    assert [model[0].merged, model[0].training, model[1].training] == [False, True, False]


def test_a_module_that_has_no_modes_runs():
    model, rows = nn.Linear(3, 2), torch.rand(9, 3)
    captured = torch.export.export(model, (rows,), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    batch = dxrun.activations(captured.module(), rows, output="values")
    np.testing.assert_allclose([*batch.values()][-1], model(rows).detach(), atol=1e-6)


@pytest.mark.parametrize("kind", [None, "tensor"])
def test_a_function_gets_late_integers_that_no_byte_holds(kind):
    counts = np.random.default_rng(0).integers(0, 200, (40, 5, 6))
    counts[-1, 0, :2] = 1000, -7
    batch = dxrun.activations(
        lambda x: x[:, 0, :2] * 1.0, counts, output="values", input=kind and {"kind": kind}
    )
    np.testing.assert_array_equal([*batch.values()][-1], counts[:, 0, :2])
