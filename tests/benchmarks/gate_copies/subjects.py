"""The references that copies are made of, each with its inputs.

With `tuning`, every one has other inputs, and those that are trained here have other weights too.
The gate's limits were chosen on those.
"""

import gzip
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from torch import nn
from torch.nn import functional

DATA = Path(os.environ["DXRUN_DATA"]).resolve()
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@dataclass
class Subject:
    inputs: str  # images, table or tensors
    output: str  # classes, tags, values or embedding
    reference: Path
    arguments: list  # of `dxrun gate`, after the two models
    calibration: np.ndarray = None  # training inputs, as the reference takes them
    pipeline: object = None  # where it comes from scikit-learn
    training: tuple = field(default=())  # that pipeline's rows and labels


class Standardise(nn.Module):
    def __init__(self, values):
        super().__init__()
        self.register_buffer("mean", torch.tensor(values.mean(0)).float())
        self.register_buffer("std", torch.tensor(values.std(0)).float())

    def forward(self, x):
        return (x - self.mean) / self.std


class Rescale(Standardise):
    def forward(self, x):
        return x * self.std + self.mean


class UnitLength(nn.Module):
    def forward(self, x):
        return functional.normalize(x)


def trained(network, inputs, targets, loss, epochs):
    inputs, targets = torch.tensor(inputs), torch.tensor(targets)
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(inputs)).split(128):
            optimiser.zero_grad()
            loss(network(inputs[batch]), targets[batch]).backward()
            optimiser.step()
    return network.eval()


def exported(network, example, folder):
    path = folder / "reference.onnx"
    torch.onnx.export(
        network.eval(),
        (torch.tensor(example[:1]),),
        path,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    return path


def saved(folder, inputs, labels=None):
    np.save(folder / "inputs.npy", inputs)
    if labels is None:
        return [folder / "inputs.npy"]
    np.save(folder / "truth.npy", labels)
    return [folder / "inputs.npy", "--labels", folder / "truth.npy"]


def saved_table(folder, table):
    table.to_csv(folder / "inputs.csv", index=False)
    return [folder / "inputs.csv"]


def unzipped(name):
    with gzip.open(DATA / name) as file:
        return np.load(file)


def cifar10(folder, tuning, with_labels=True):
    split = "train10k" if tuning else "test"
    images, labels = (unzipped(f"cifar10/{split}_{kind}.npy.gz") for kind in ["images", "labels"])
    calibration = (unzipped("cifar10/train10k_images.npy.gz")[-300:] / 255 - MEAN) / STD
    arguments = saved(folder, images[:1000], labels[:1000] if with_labels else None)
    arguments += [f"--mean={','.join(map(str, MEAN))}", f"--std={','.join(map(str, STD))}"]
    return arguments, calibration.transpose(0, 3, 1, 2).astype(np.float32)


def resnet20(folder, tuning):
    """CIFAR-10's ResNet-20, which gives logits."""
    return Subject(
        "images", "classes", DATA / "cifar10/models/resnet20.onnx", *cifar10(folder, tuning)
    )


def image_search(folder, tuning):
    """The 64 features that ResNet-20's last layer reads."""
    model = onnx.load(DATA / "cifar10/models/resnet20.onnx")
    features = next(node for node in model.graph.node if node.op_type == "Gemm").input[0]
    extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    path = folder / "reference.onnx"
    onnx.save(extractor.extract_model([model.graph.input[0].name], [features]), path)
    arguments, calibration = cifar10(folder, tuning, with_labels=False)
    return Subject("images", "embedding", path, [*arguments, "--set=output=embedding"], calibration)


def digits(tuning):
    """Training images and their labels, and then those to test on."""
    with gzip.open(DATA / "mnist/train-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 28, 28)
    with gzip.open(DATA / "mnist/train-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    first = 0 if tuning else 30_000
    train, test = slice(first, first + 8000), slice(first + 8000, first + 9500)
    return images[train], labels[train], images[test]


def small_cnn(outputs):
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Conv2d(8, 16, 3, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(400, 48), nn.ReLU(), nn.Linear(48, outputs)),
    )


def digit_tags(folder, tuning):
    """Four sigmoids: whether a digit is even, over 4, prime, and has a loop."""
    images, labels, tested = digits(tuning)
    sets = [(0, 2, 4, 6, 8), (5, 6, 7, 8, 9), (2, 3, 5, 7), (0, 6, 8, 9)]
    tags = np.stack([np.isin(labels, one) for one in sets], 1).astype(np.float32)
    pixels = (images[:, None] / 255).astype(np.float32)
    network = trained(small_cnn(4), pixels, tags, functional.binary_cross_entropy_with_logits, 4)
    path = exported(network.append(nn.Sigmoid()), pixels, folder)
    arguments = [*saved(folder, tested), "--set=output=tag_probabilities", "--set=unit=255"]
    return Subject("images", "tags", path, arguments, pixels[:500])


def digit_centre(folder, tuning):
    """Where a shifted digit lies, as two coordinates in pixels."""
    images, _, tested = digits(tuning)
    rng = np.random.default_rng(tuning)

    def shifted(originals):
        shifts = rng.integers(-4, 5, (len(originals), 2))
        moved = [np.roll(one, by, (0, 1)) for one, by in zip(originals, shifts, strict=True)]
        return np.stack(moved), shifts.astype(np.float32)

    images, shifts = shifted(images)
    pixels = (images[:, None] / 255).astype(np.float32)
    network = trained(small_cnn(2), pixels, shifts / shifts.std(0), functional.mse_loss, 3)
    path = exported(network.append(Rescale(shifts + 14)), pixels, folder)
    arguments = [*saved(folder, shifted(tested)[0]), "--set=output=values", "--set=unit=255"]
    return Subject("images", "values", path, arguments, pixels[:500])


def adult(tuning):
    train, test = (pd.read_csv(DATA / f"adult/{name}.csv.gz") for name in ["train", "test"])
    parts = [train[:6000], train[6000:12_000] if tuning else test[:6000]]
    return [(part.drop(columns="classification"), part.classification == ">50K") for part in parts]


def census_trees(folder, tuning):
    """Boosted trees on the census, behind an encoder of its text columns."""
    (rows, labels), (tested, truth) = adult(tuning)
    texts = list(rows.select_dtypes(exclude="number"))
    numbers = dict.fromkeys(rows.select_dtypes("number"), np.float32)
    rows, labels = rows.astype(numbers), labels.astype(int)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    pipeline = make_pipeline(
        make_column_transformer((encoder, texts), remainder="passthrough"),
        GradientBoostingClassifier(n_estimators=40, random_state=0),
    ).fit(rows, labels)
    path = folder / "reference.onnx"
    onnx.save(to_onnx(pipeline, rows[:1], options={"zipmap": False}), path)
    arguments = saved_table(folder, tested.assign(label=truth.astype(int)))
    return Subject("table", "classes", path, arguments, pipeline=pipeline, training=(rows, labels))


def mlp(rows, outputs):
    layers = (nn.Linear(rows.shape[1], 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU())
    return nn.Sequential(Standardise(rows), *layers, nn.Linear(32, outputs))


def customers(tuning, count):
    """Made-up rows of six measurements and a one-hot region, of which one is rare."""
    rng = np.random.default_rng(tuning)
    z = rng.normal(size=(count, 6))
    regions = np.eye(4)[rng.choice(4, count, p=[0.5, 0.3, 0.17, 0.03])]
    measured = z * [12, 900, 3, 0.2, 40, 1] + [45, 3000, 9, 1, 200, 0]
    names = ["age", "income", "tenure", "ratio", "spend", "score"]
    names += [f"region_{name}" for name in ["north", "south", "east", "isles"]]
    table = pd.DataFrame(np.hstack([measured.round(3), regions]), columns=names)
    return table, table.to_numpy(np.float32), z, regions, rng


def fraud(folder, tuning):
    """A softmax over two classes, of which one has about 1.5% of 20,000 rows."""
    table, rows, z, regions, rng = customers(tuning, 40_000)
    risk = 3 * z[:, 1] - 2.5 * z[:, 2] + 2 * z[:, 4] + z[:, 0] * z[:, 3] + regions @ [0, 0.5, 0, 2]
    labels = (risk + rng.logistic(size=len(z)) > 11).astype(np.int64)
    network = trained(mlp(rows, 2), rows[:20_000], labels[:20_000], functional.cross_entropy, 5)
    path = exported(network.append(nn.Softmax(1)), rows, folder)
    arguments = saved_table(folder, table.assign(label=labels)[20_000:])
    return Subject("table", "classes", path, arguments, rows[:5000])


def price(folder, tuning):
    """One value near 400,000."""
    table, rows, z, regions, rng = customers(tuning, 9000)
    worth = z[:, 1] + 0.6 * np.tanh(z[:, 0]) + 0.3 * z[:, 2] * z[:, 4] + regions @ [0, 0.4, -0.3, 1]
    prices = (4e5 + 6e4 * (worth + rng.normal(0, 0.25, len(z))))[:, None].astype(np.float32)
    scaled = (prices - prices.mean()) / prices.std()
    network = trained(mlp(rows, 1), rows[:6000], scaled[:6000], functional.mse_loss, 8)
    path = exported(network.append(Rescale(prices)), rows, folder)
    arguments = saved_table(folder, table.assign(target=prices.round())[6000:])
    return Subject("table", "values", path, arguments, rows[:2000])


def offers(folder, tuning):
    """The logits of five offers that a customer may take."""
    table, rows, z, _, rng = customers(tuning, 9000)
    odds = 2 * z @ rng.normal(size=(6, 5)) - [0, 1, 2, 4, 7]
    tags = (odds + rng.logistic(size=odds.shape) > 0).astype(np.float32)
    loss = functional.binary_cross_entropy_with_logits
    path = exported(trained(mlp(rows, 5), rows[:6000], tags[:6000], loss, 8), rows, folder)
    arguments = [*saved_table(folder, table[6000:]), "--set=output=tags"]
    return Subject("table", "tags", path, arguments, rows[:2000])


def sensors(tuning, count=5500):
    """Made-up windows of three channels over 48 steps, their next 6 steps, and their kinds."""
    rng = np.random.default_rng(tuning)
    kinds = rng.integers(0, 5, count)
    pace = 0.15 + 0.12 * kinds + rng.normal(0, 0.025, count)
    angle = pace[:, None, None] * np.arange(54) + rng.uniform(0, 6.3, (count, 3, 1))
    waves = rng.uniform(0.5, 1.5, (count, 3, 1)) * np.sin(angle) + rng.normal(0, 0.3, (count, 3, 1))
    windows = (waves[..., :48] + rng.normal(0, 0.2, (count, 3, 48))).astype(np.float32)
    return windows, waves[:, 0, 48:].astype(np.float32), kinds


def conv1d(outputs):
    return nn.Sequential(
        *(nn.Conv1d(3, 12, 5, stride=2), nn.ReLU(), nn.Conv1d(12, 12, 5, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(108, 32), nn.ReLU(), nn.Linear(32, outputs)),
    )


def activity(folder, tuning):
    """A softmax over five kinds of movement."""
    windows, _, kinds = sensors(tuning)
    network = trained(conv1d(5), windows[:4000], kinds[:4000], functional.cross_entropy, 10)
    path = exported(network.append(nn.Softmax(1)), windows, folder)
    arguments = saved(folder, windows[4000:], kinds[4000:])
    return Subject("tensors", "classes", path, arguments, windows[:1000])


def forecast(folder, tuning):
    """The next six steps of a load near 120."""
    windows, future, _ = sensors(tuning)
    network = trained(conv1d(6), windows[:4000], future[:4000], functional.mse_loss, 12)
    path = exported(network.append(Rescale(120 + 30 * future)), windows, folder)
    arguments = [*saved(folder, windows[4000:]), "--set=output=values"]
    return Subject("tensors", "values", path, arguments, windows[:1000])


def signature(folder, tuning):
    """An embedding of 16 values and of length 1, trained to hold a window's future and kind."""
    windows, future, kinds = sensors(tuning)
    targets = np.hstack([future, np.eye(5)[kinds]]).astype(np.float32)
    encoder = conv1d(16).append(UnitLength())
    whole = nn.Sequential(encoder, nn.Linear(16, 11))
    trained(whole, windows[:4000], targets[:4000], functional.mse_loss, 10)
    arguments = [*saved(folder, windows[4000:]), "--set=output=embedding"]
    return Subject(
        "tensors", "embedding", exported(encoder, windows, folder), arguments, windows[:1000]
    )


SUBJECTS = {
    make.__name__: make
    for make in [
        *(resnet20, image_search, digit_tags, digit_centre),
        *(census_trees, fraud, price, offers),
        *(activity, forecast, signature),
    ]
}


def make_subject(name, folder, tuning):
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.manual_seed(tuning)
    return SUBJECTS[name](folder, int(tuning))
