"""Runs one search on ResNet-50 in dxrun and in PyTorch, on one core, and prints the ratios.

The search is DeepXplore's on two copies of the network, which never disagree, so every seed takes
all its steps. The weights are random, which costs the same as trained ones. Times are CPU time,
and leave out the first step, in which either side loads libraries and plans its convolutions.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

SIDE = 224
EXPERIMENT = """\
repetitions = 1
seeds.count = "all"
generator = {{name = "deepxplore", mode = "sound", step = 0.004, max_steps = {steps}}}
constraint.name = "none"
guide.name = "nc"

[domain]
input = {{height = 224, width = 224, channels = 3}}
splits.test = {{images = "images", labels = "labels"}}
models = [{{file = "a.onnx", mean = 0.5, std = 0.25}}, {{file = "a.onnx", mean = 0.5, std = 0.25}}]
"""


class Convolution(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        super().__init__(conv, nn.BatchNorm2d(outputs))

    def fold(self) -> None:
        conv, norm = self
        assert isinstance(conv, nn.Conv2d)
        assert isinstance(norm, nn.BatchNorm2d)
        self[0] = fuse_conv_bn_eval(conv, norm)
        del self[1]


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            Convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            Convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            Convolution(width, 4 * width, 1),
        )
        same = inputs == 4 * width
        self.shortcut = nn.Identity() if same else Convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.branch(x)
        return y.add_(self.shortcut(x)).relu_()


def resnet50() -> nn.Sequential:
    layers = [Convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000)]
    return nn.Sequential(*layers).eval().requires_grad_(False)


def optimised(network: nn.Sequential) -> nn.Sequential:
    network = copy.deepcopy(network)
    for module in list(network.modules()):
        if isinstance(module, Convolution):
            module.fold()
    for weights in network.parameters():
        if weights.dim() == 4:
            weights.data = weights.data.contiguous(memory_format=torch.channels_last)
    return network.requires_grad_(False)


def search(networks: list[nn.Sequential], seeds: torch.Tensor, steps: int) -> None:
    x = seeds.clone()
    for _ in range(steps):
        valid = x.clamp(0, 255).round().requires_grad_()
        objective = torch.zeros(())
        for network, weight in zip(networks, [-1, 1], strict=True):
            hidden = network[:10]((valid / 255 - 0.5) / 0.25)
            logits = network[10:](hidden)
            scores = logits.gather(1, logits.argmax(1, keepdim=True))
            objective = objective + weight * scores.sum() + 0.1 * hidden[:, 0].mean((1, 2)).sum()
        (gradient,) = torch.autograd.grad(objective, valid)
        x += gradient / (gradient.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-5)


def torch_rate(network: nn.Sequential, seeds: torch.Tensor, steps: int, batch: int) -> float:
    networks = [network, copy.deepcopy(network)]
    search(networks, seeds[:batch], 1)
    start = time.process_time()
    for part in seeds.split(batch):  # type: ignore[no-untyped-call]
        search(networks, part, steps)
    return len(seeds) * steps / (time.process_time() - start)


def write_idx(path: Path, array: np.ndarray) -> None:
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(header + array.astype(np.uint8).tobytes())


def run_dxrun(folder: Path, seeds: int, steps: int) -> tuple[float, float]:
    """Seconds of search, and megabytes at the peak."""
    (folder / "search.toml").write_text(EXPERIMENT.format(steps=steps))
    command = ["dxrun", "search.toml", "--quiet", "--force", "--out", "result.h5"]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    with h5py.File(folder / "result.h5") as result:
        if result["trials/steps"][0] != seeds * (steps + 1):
            sys.exit("some searches ended early")
        timing = result["timing"]
        return timing.attrs["search_cpu_seconds"], timing["ranks/peak_bytes"][0] / 1e6


def dxrun_rate(network: nn.Sequential, images: np.ndarray, steps: int) -> tuple[float, float]:
    """Seed-steps a second, and megabytes at the peak."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with warnings.catch_warnings(action="ignore"):
            example = (torch.zeros(1, 3, SIDE, SIDE),)
            torch.onnx.export(network, example, folder / "a.onnx", dynamo=False)
        write_idx(folder / "images", images)
        write_idx(folder / "labels", np.zeros(len(images)))
        first, _ = run_dxrun(folder, len(images), 1)
        seconds, megabytes = run_dxrun(folder, len(images), 1 + steps)
    return len(images) * steps / (seconds - first), megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--batches", type=int, nargs="+", default=[4, 8], help="the best counts")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = resnet50()
    images = np.random.default_rng(0).integers(0, 256, (arguments.seeds, SIDE, SIDE, 3))
    channels_last = torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2)

    ours, megabytes = dxrun_rate(network, images, arguments.steps)
    print(f"dxrun: {ours:.2f} seed-steps per CPU-second, {megabytes:.0f} MB", flush=True)
    baselines = {
        "plain eager PyTorch": (network, channels_last.contiguous()),
        "PyTorch, folded and channels last": (optimised(network), channels_last),
    }
    for name, (variant, seeds) in baselines.items():
        rate, batch = max(
            (torch_rate(variant, seeds, arguments.steps, batch), batch)
            for batch in arguments.batches
        )
        print(f"{name}: {rate:.2f} in batches of {batch}; ratio {ours / rate:.2f}", flush=True)


if __name__ == "__main__":
    main()
