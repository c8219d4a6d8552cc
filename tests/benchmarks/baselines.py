"""What dxrun does, in batched PyTorch on one thread. Each function returns items per CPU-second.

They get every advantage: full batches of the best of several sizes, channels last, data that is
already in memory, and nothing to record.
"""

import gzip
import math
import os
import time
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it starts

import h5py
import numpy as np
import onnxruntime
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[2]
DOWNLOADS = Path(os.environ.get("DXRUN_CACHE", Path.home() / ".cache/dxrun")) / "downloads"


def data_file(name: str) -> Path:
    for folder in filter(None, os.environ.get("DXRUN_DATA", "").split(":")):
        if (Path(folder) / name).exists():
            return Path(folder) / name
    catalogue = tomllib.loads((ROOT / "configs/catalogue/public.toml").read_text())
    files = {f["path"]: f for entry in catalogue["collection"] for f in entry.get("files", [])}
    return DOWNLOADS / files[name]["sha256"] / Path(name).name


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)  # in Keras's order


def weighted_layer(weights: h5py.Group) -> nn.Module:
    kernel, bias = (torch.from_numpy(weights[name][()]) for name in weights.attrs["weight_names"])
    if kernel.ndim == 2:
        layer, kernel = nn.Linear(*kernel.shape), kernel.T
    else:
        size, _, inputs, outputs = kernel.shape
        layer = nn.Conv2d(inputs, outputs, size, padding=size // 2)
        kernel = kernel.permute(3, 2, 0, 1)
    layer.load_state_dict({"weight": kernel, "bias": bias})
    return layer


class Domain:
    """The models of a file in configs/, up to their logits, and its data."""

    def __init__(self, name: str) -> None:
        self.config = tomllib.loads((ROOT / f"configs/{name}.toml").read_text())

    def models(self) -> list[nn.Sequential]:
        models = []
        for entry in self.config["models"]:
            model = nn.Sequential()
            with h5py.File(data_file(entry["weights"])) as file:
                for layer in entry["layers"][:-1]:
                    plain = {"max_pool": nn.MaxPool2d(2), "flatten": Flatten()}.get(layer["type"])
                    step = plain or weighted_layer(file[layer["name"]])
                    relu = layer.get("activation") == "relu"
                    model.append(nn.Sequential(step, nn.ReLU(inplace=True)) if relu else step)
            models.append(model.requires_grad_(False).to(memory_format=torch.channels_last))
        return models

    def idx(self, split: str, key: str, header: int) -> Tensor:
        packed = data_file(self.config["splits"][split][key]).read_bytes()
        return torch.tensor(np.frombuffer(gzip.decompress(packed), np.uint8)[header:])

    def inputs(self, split: str) -> Tensor:
        entry = self.config["splits"][split]
        if "table" in entry:
            rows = pd.read_csv(data_file(entry["table"]))
            rows = rows.drop(columns=[entry["label_column"], *entry["ignore"]])
            return torch.tensor(rows.to_numpy(np.float32)).contiguous()
        images = self.idx(split, "images", 16).reshape(-1, 28, 28, 1) / 255
        return images.permute(0, 3, 1, 2)


def best_rate(work: Callable[[int], int], batches: Iterable[int], seconds: float = 1.5) -> float:
    """`work` takes a batch size, and returns how many items it has done."""
    rates = []
    for batch in batches:
        work(batch)
        done, start = 0, time.process_time()
        while time.process_time() - start < seconds:
            done += work(batch)
        rates.append(done / (time.process_time() - start))
    return max(rates)


def search(domain: Domain) -> float:
    """Seed-steps: three forward passes, the input gradient, and a constrained move."""
    models, seeds = domain.models(), domain.inputs("test")
    images = seeds.ndim == 4

    def step(batch: int) -> int:
        x = seeds[:batch].detach().requires_grad_()
        target, first, second = (model(x) for model in models)
        objective = (first + second - target).gather(1, first.argmax(1, keepdim=True))
        gradient = torch.autograd.grad(objective.sum(), x)[0].flatten(1)
        gradient = gradient / (gradient.square().mean(1, keepdim=True).sqrt() + 1e-5)
        move = gradient.mean(1, keepdim=True) if images else gradient.clamp_(min=0)
        return len((x.detach().flatten(1) + 0.1 * move).clamp_(0, 255))

    return best_rate(step, [32, 64, 128] if images else [128, 256, 1024])


class Residual(nn.Module):
    """He et al.'s block for CIFAR-10, with its batch norms folded."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.zeros = (width - inputs) // 2
        self.branch = nn.Sequential(
            nn.Conv2d(inputs, width, 3, width // inputs, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, 1, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.branch(x)
        if self.zeros:
            x = functional.pad(x[..., ::2, ::2], [0] * 4 + [self.zeros] * 2)
        return y.add_(x).relu_()


def cifar_resnet(blocks: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, 16, 3, 1, 1), nn.ReLU(inplace=True)]
    for inputs, width in [(16, 16), (16, 32), (32, 64)]:
        layers += [Residual(width if block else inputs, width) for block in range(blocks)]
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)]
    return nn.Sequential(*layers).requires_grad_(False).to(memory_format=torch.channels_last)


def cifar_search() -> float:
    """Seed-steps on ResNet-20 and ResNet-32. Random weights cost the same as trained ones."""
    target, other = cifar_resnet(3), cifar_resnet(5)
    seeds = torch.rand(32, 32, 32, 3).permute(0, 3, 1, 2)

    def step(batch: int) -> int:
        x = seeds[:batch].detach().requires_grad_()
        gradient = torch.autograd.grad((other(x) - target(x))[:, 0].sum(), x)[0]
        return len(x.detach().add(gradient.sign(), alpha=0.01).clamp_(0, 1))

    return best_rate(step, [8, 16, 32])


def cifar_forward() -> float:
    """Images through both networks in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    files = [data_file(model["file"]) for model in Domain("cifar10").config["models"]]
    sessions = [onnxruntime.InferenceSession(file, options) for file in files]
    images = np.random.default_rng(0).normal(size=(64, 3, 32, 32)).astype(np.float32)

    def part(batch: int) -> int:
        for session in sessions:
            session.run(None, {session.get_inputs()[0].name: images[:batch]})
        return batch

    return best_rate(part, [1, 4, 16, 64], seconds=1)


def forward(model: nn.Module, images: Tensor) -> float:
    """Images through one model, and nothing else."""

    @torch.inference_mode()
    def part(batch: int) -> int:
        return len(model(images[:batch]))

    return best_rate(part, [32, 64, 256], seconds=1)


def profile(domain: Domain) -> float:
    """Images through all models, with each neuron's range, mean and variance."""
    models, images = domain.models(), domain.inputs("test")

    @torch.inference_mode()
    def part(batch: int) -> int:
        for model in models:
            x, neurons = images[:batch], []
            for layer in model:
                x = layer(x)
                if not isinstance(layer, Flatten):
                    neurons.append(x.mean((2, 3)) if x.ndim == 4 else x)
            values = torch.cat([*neurons, x.softmax(1)], 1)
            _ = values.amin(0), values.amax(0), values.sum(0), values.square().sum(0)
        return batch

    return best_rate(part, [32, 64, 256])


def training(domain: Domain, batch: int) -> float:
    """Images learnt by all models, with Adadelta."""
    models = [model.requires_grad_() for model in domain.models()]
    # Trained weights give subnormal gradients, which would slow PyTorch down.
    for layer in (layer for model in models for layer in model.modules()):
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.reset_parameters()
    optimisers = [torch.optim.Adadelta(m.parameters(), 1, 0.95, 1e-8, foreach=True) for m in models]
    images, labels = domain.inputs("test"), domain.idx("test", "labels", 8).long()

    def update(size: int) -> int:
        rows = torch.randint(len(images), (size,))
        for model, optimiser in zip(models, optimisers, strict=True):
            optimiser.zero_grad()
            functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimiser.step()
        return size

    return best_rate(update, [batch], seconds=3)


class Surprise:
    """One model's last hidden layer on the training and test images, by predicted class."""

    @torch.inference_mode()
    def __init__(self, model: nn.Sequential, train: Tensor, test: Tensor) -> None:
        hidden = model[:-2] if isinstance(model[-2], Flatten) else model[:-1]

        def by_class(images: Tensor) -> list[Tensor]:
            tensors = torch.cat([hidden(part) for part in images.split(128)])
            classes = model[len(hidden) :](tensors).argmax(1)
            traces = tensors.mean((2, 3)) if tensors.ndim == 4 else tensors
            return [traces[classes == label] for label in range(10)]

        self.known, self.asked = by_class(train), by_class(test)
        self.kernels = [self.kernel_density(traces) for traces in self.known]
        self.offsets = [-0.5 * centres.square().sum(1) for _, centres, _ in self.kernels]
        others = [torch.cat(self.known[:label] + self.known[label + 1 :]) for label in range(10)]
        self.same, self.other = (
            [(points, points.square().sum(1)) for points in sets] for sets in (self.known, others)
        )

    @staticmethod
    def kernel_density(traces: Tensor) -> tuple[Callable[[Tensor], Tensor], Tensor, float]:
        """The map to where the kernel is a standard normal, the centres there, and a constant."""
        kept = traces.var(0, correction=0) >= 1e-5
        own = traces[:, kept].double()
        count, axes = own.shape
        factor = torch.linalg.cholesky(own.T.cov() * count ** (-2 / (axes + 4)))
        mean, inverse = own.mean(0).float(), factor.inverse().T.float()
        constant = factor.diagonal().log().sum() + math.log(count * math.tau ** (axes / 2))

        def whiten(x: Tensor) -> Tensor:
            return (x[:, kept] - mean) @ inverse

        return whiten, whiten(traces), float(constant)

    def lsc(self, batch: int) -> Tensor:
        scores = []
        for asked, kernel, offsets in zip(self.asked, self.kernels, self.offsets, strict=True):
            whiten, centres, constant = kernel
            for z in whiten(asked).split(batch):
                logs = torch.addmm(offsets, z, centres.T)
                top = logs.amax(1)
                # The floor keeps exp() from subnormal results, which are slow.
                total = logs.sub_(top[:, None]).clamp_(min=-60).exp_().sum(1)
                scores.append(constant + 0.5 * z.square().sum(1) - top - total.log())
        return torch.cat(scores)

    def dsc(self, batch: int) -> Tensor:
        def nearest(queries: Tensor, points: Tensor, norms: Tensor) -> Tensor:
            parts = (torch.addmm(norms, q, points.T, alpha=-2) for q in queries.split(batch))
            return torch.from_numpy(np.concat([part.numpy().argmin(1) for part in parts]))

        scores = []
        for asked, same, other in zip(self.asked, self.same, self.other, strict=True):
            rows, places = nearest(asked, *same).unique(return_inverse=True)
            found = same[0][rows]
            across = (found - other[0][nearest(found, *other)]).norm(dim=1)
            scores.append((asked - found[places]).norm(dim=1) / across[places])
        return torch.cat(scores)


def buckets_covered(scores: Tensor, upper: float) -> int:
    """Of 1,000."""
    return len((scores[(scores > 0) & (scores <= upper)].double() * 1000 / upper).ceil().unique())
