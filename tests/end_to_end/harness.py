"""Runs the built programs as a user would, and reads what they write with other libraries."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import torch
from scipy import special
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[2]
TABLE = ROOT / "experiments/mnist_table.toml"
MNIST = tomllib.loads((ROOT / "configs/mnist.toml").read_text())
DEVICE = os.environ.get("DXRUN_TEST_DEVICE", "cpu")  # of the runs that ask for torch


class Shell:
    """A working folder and an environment."""

    def __init__(self, folder, **variables):
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if k != "DXRUN_DATA"}
        local_only = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm", "no_proxy": "127.0.0.1"}
        self.env = inherited | local_only | {k: str(v) for k, v in variables.items()}

    def start(self, command):
        return subprocess.Popen(
            shlex.split(command),
            cwd=self.folder,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def __call__(self, command, status=0, timeout=300, as_printed=False):
        """Joins the lines of each note again, unless `as_printed`, so that a test can look for a
        phrase, or for its absence, wherever the lines happen to end."""
        process = self.start(command)
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()
            raise
        assert process.returncode == status, err
        if not as_printed and "--format" not in command:
            out = unwrapped(out)
        return subprocess.CompletedProcess(
            command, status, out, err if as_printed else unwrapped(err)
        )

    def with_peak(self, command, status=0):
        """Also returns its peak memory in MB. A child's peak starts from its parent's, so a small
        process stands between."""
        script = (
            "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
        )
        done = self(f"{shlex.join([sys.executable, '-c', script])} {command}", status)
        return done, int(done.stdout.split()[-1]) * 1024 / 1e6

    def run(self, experiment, *settings, ranks=1, flags="", out="result.h5"):
        """Runs an experiment afresh, and returns its result."""
        sets = " ".join(f"--set {shlex.quote(setting)}" for setting in settings)
        if "--backend torch" in flags:
            flags += f" --device {DEVICE}"
        launcher = f"mpirun -n {ranks} " if ranks > 1 else ""
        self(f"{launcher}dxrun {experiment} {sets} {flags} --out {out} --force")
        return Result(self.folder / out)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


class Result:
    def __init__(self, path):
        self.path = path
        with h5py.File(path) as file:
            self.attrs = dict(file.attrs)
            self.timing = dict(file["timing"].attrs)
            self.experiment = file["experiment"].asstr()[()]
            self.inputs = file["findings/input"][()]
            self.outputs = file["findings/output"][()]
            self.digest = self.attrs["digest"]
            for name in ["models", "trials", "findings", "coverage", "curve"]:
                setattr(self, name, frame(file[name]))
            self.tables = {name: frame(group) for name, group in file["tables"].items()}


def frame(group):
    columns = {name: data for name, data in group.items() if data.ndim == 1}
    return pd.DataFrame(
        {n: d.asstr()[()] if d.dtype.kind == "O" else d[()] for n, d in columns.items()}
    )


def unwrapped(text):
    """The rest of a note is indented by two spaces, and would not have fitted the line before.
    Unlike the rows of a table, neither line has a gap in it."""
    lines, last = [], ""
    for line in text.split("\n"):
        is_prose = "  " not in last.strip() + line.strip()
        if re.match(r"  \S", line) and is_prose and len(f"{last}{line[1:]}".encode()) > 100:
            lines[-1] += line[1:]
        else:
            lines.append(line)
        last = line
    return "\n".join(lines)


def errors(completed):
    return [line for line in completed.stderr.splitlines() if line.startswith("error: ")]


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(header + array.astype(np.uint8).tobytes())


def layer_tensors(layers, weights, images):
    """A model in plain PyTorch from its Keras file: each layer's output, channels first."""
    x = (images / 255).permute(0, 3, 1, 2)
    outputs = []
    with h5py.File(weights) as file:
        for layer in layers:
            kind = layer["type"]
            if kind == "flatten":
                x = x.permute(0, 2, 3, 1).flatten(1)
                continue
            if kind in ("conv", "dense"):
                group = file[layer["name"]]
                kernel, bias = (torch.from_numpy(group[n][()]) for n in group.attrs["weight_names"])
                if kind == "conv":
                    x = functional.conv2d(x, kernel.permute(3, 2, 0, 1), bias, padding="same")
                else:
                    x = x @ kernel + bias
                x = x.relu() if layer.get("activation") == "relu" else x
            else:
                x = functional.max_pool2d(x, 2) if kind == "max_pool" else x.softmax(1)
            outputs.append(x)
    return outputs


def layer_outputs(layers, weights, images):
    pixels = torch.tensor(np.array(images), dtype=torch.float32)
    return [x.numpy() for x in layer_tensors(layers, weights, pixels)]


def classes(layers, weights, images):
    return layer_outputs(layers, weights, images)[-2].argmax(1)


def probabilities(toy, images, model=0):
    logits = layer_outputs(toy.layers[model], toy.weights[model], images)[-2]
    return special.softmax(logits.astype(float), axis=1)


def covered_neurons(layers, weights, images, threshold, scaled):
    count = 0
    for output in layer_outputs(layers, weights, images):
        values = output.reshape(*output.shape[:2], -1).astype(float)
        if scaled:
            low, high = values.min((1, 2), keepdims=True), values.max((1, 2), keepdims=True)
            values = (values - low) / (high - low)
        count += (values.mean(2) > threshold).any(0).sum()
    return count
