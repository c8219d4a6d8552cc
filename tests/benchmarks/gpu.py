"""Checks the torch back end on a GPU against the CPU, and times it beside PyTorch on that GPU.

`make check-gpu` builds the programs and runs this. With `--device cpu`, the CPU takes the GPU's
place, which tries the script itself.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import large_models
import numpy as np
import torch
from speed import ASCENT, Run
from torch import Tensor, nn

sys.path.append(str(Path(__file__).resolve().parents[1] / "end_to_end"))
from probe import Probe

# Of the length of a difference, over that of the CPU's vector. A ReLU near 0 may be on in one place
# and off in the other, so gradients get what a cosine of 0.999 allows.
MOST_IN_VALUES, MOST_IN_GRADIENTS = 1e-3, 0.045

# What was checked, the error, and the most that it may be.
type Checks = Iterator[tuple[str, float, float]]


def padded_pool(path: Path) -> None:
    """Some versions of LibTorch ignore the padding in this gradient, on a GPU only."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.AvgPool2d(3, 2, 1), nn.Flatten()).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.zeros(1, 3, 15, 15),), path, dynamo=False)


def error(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def agreement(model: Path, side: int, device: str) -> Checks:
    """The CPU's side is the onednn back end, which has no gradients in bf16 with AVX2."""
    images = np.random.default_rng(0).random((2, side, side, 3), np.float32)
    on_device = Probe(model.parent, DXRUN_TEST_DEVICE=device)
    on_cpu = Probe(model.parent, DXRUN_TEST_DEVICE="cpu", ONEDNN_MAX_CPU_ISA="AVX2")

    def compare(what: str, layer: int) -> Checks:
        found = on_device(model, images, "torch", layer, output="logits")
        expected = on_cpu(model, images, "onednn", layer, output="logits")
        if refusal := found.refusal or expected.refusal:
            sys.exit(refusal)
        yield what, error(found.scores, expected.scores), MOST_IN_VALUES
        yield f"gradient of {what}", error(found.gradient, expected.gradient), MOST_IN_GRADIENTS

    first, second = (on_device(model, images, "torch", output="logits") for _ in range(2))
    yield from compare("logits", -1)
    yield from compare("neurons", (len(first.neurons) - 1) // 2)
    yield "the same gradient twice", error(first.gradient, second.gradient), 0
    on_device.close()
    on_cpu.close()


def pytorch_rate(network: nn.Module, images: Tensor, steps: int) -> float:
    """Gradient steps a second, without the first. Here the images stay on the device."""
    seconds = 0.0
    for count in [1, steps]:
        start = time.perf_counter()
        for _ in range(count):
            large_models.evaluate(network, images, len(images))
        if images.is_cuda:
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
    # cuDNN picks dxrun's algorithms by the memory that is free.
    torch.cuda.empty_cache()
    return steps * len(images) / seconds


def race(
    network: nn.Module, folder: Path, device: str, batch: int, steps: int
) -> tuple[float, float, int]:
    """dxrun's gradient steps a second, PyTorch's, and the number of digests that two runs gave."""
    pixels = np.random.default_rng(0).integers(0, 256, (batch, 224, 224, 3), np.uint8)
    images = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255
    np.save(folder / "images.npy", pixels)
    np.save(folder / "labels.npy", network.to(device)(images).argmax(1).cpu().numpy())
    experiment = folder / "ascent.toml"
    # This measure's score brings the bits of the logits into the digest, with or without findings.
    experiment.write_text('measure = [{name = "nlc", neurons.layers = ["logits"]}]\n' + ASCENT)

    def run(count: int) -> Run:
        settings = f"batch_size={batch} round_size={batch} generator.max_steps={count}"
        return Run(experiment, settings=settings, flags=f"--backend torch --device {device}")

    theirs = [pytorch_rate(network, images, steps)]
    first, runs = run(1).attrs, []
    for _ in range(2):
        runs.append(run(1 + steps).attrs)
        theirs.append(pytorch_rate(network, images, steps))
    ours = statistics.mean(
        (one["evaluations"] - first["evaluations"])
        / (one["search_seconds"] - first["search_seconds"])
        for one in runs
    )
    return ours, statistics.median(theirs), len({one["digest"] for one in runs})


def report(name: str, checks: Checks) -> bool:
    passed = True
    for what, found, most in checks:
        verdict = "ok" if found <= most else f"FAILED: the most is {most}"
        print(f"{name:14}{what:26}{found:9.1e}  {verdict}", flush=True)
        passed &= found <= most
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    names = list(large_models.MODELS)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--batch", type=int, default=32, help="images at once, on both sides")
    parser.add_argument("--steps", type=int, default=20, help="timed for each image")
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"The PyTorch of {sys.executable} sees no GPU; see docs/install.md.")
    # Both sides get one thread, and all the digits of single precision.
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    os.environ |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}
    where = torch.cuda.get_device_name() if device == "cuda" else "the CPU, in place of a GPU"
    print(f"On {where}, with PyTorch {torch.__version__}. Errors are relative to the CPU's values.")

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        padded_pool(model)
        passed = report("padded pool", agreement(model, 15, device))
        for name in arguments.only:
            network = large_models.build(name, model)
            passed &= report(name, agreement(model, large_models.SIDE, device))
            ours, theirs, digests = race(
                network, model.parent, device, arguments.batch, arguments.steps
            )
            passed &= report(name, iter([("the same digest twice", digests - 1, 0)]))
            print(
                f"{name:14}gradient steps a second: dxrun {ours:.1f}, PyTorch {theirs:.1f}, "
                f"ratio {ours / theirs:.2f}",
                flush=True,
            )
    if not passed:
        sys.exit(f"Some checks failed on {where}.")
    print(f"All checks passed on {where}.")


if __name__ == "__main__":
    main()
