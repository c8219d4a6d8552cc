"""Puts good and broken copies of CIFAR-10's ResNet-20 through the gate, with its defaults.

    gate.py FOLDER [--ranks 2] [--split test] [--count 1000] [NAME...]

It needs DXRUN_DATA, and asks Python's ONNX Runtime about every finding.
"""

import argparse
import gzip
import os
import shutil
import subprocess
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it starts

import dxreport
import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

DATA = Path(os.environ["DXRUN_DATA"]).resolve() / "cifar10"
ORIGINAL = DATA / "models/resnet20.onnx"
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FILES = {"test": "test", "train": "train10k"}


def standardised(images):
    return ((images / 255 - MEAN) / STD).transpose(0, 3, 1, 2).astype(np.float32)


class Calibration(quantization.CalibrationDataReader):
    """The last 500 training images."""

    def __init__(self, preprocess):
        with gzip.open(DATA / "train10k_images.npy.gz") as file:
            images = preprocess(np.load(file)[-500:])
        name = onnx.load(ORIGINAL).graph.input[0].name
        self.batches = ({name: batch} for batch in np.split(images, 10))

    def get_next(self):
        return next(self.batches, None)


def static(path, form, preprocess=standardised, activations=quantization.QuantType.QInt8):
    quantization.quantize_static(
        folded(path),
        path,
        Calibration(preprocess),
        quant_format=form,
        per_channel=True,
        activation_type=activations,
    )


def folded(path):
    quantization.quant_pre_process(ORIGINAL, path.with_stem("folded"), skip_symbolic_shape=True)
    return path.with_stem("folded")


def edited(path, operator, operand, change):
    model = onnx.load(ORIGINAL)
    name = next(node for node in model.graph.node if node.op_type == operator).input[operand]
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == name)
    values = change(numpy_helper.to_array(stored)).astype(np.float32)
    stored.CopyFrom(numpy_helper.from_array(values, name))
    onnx.save(model, path)


QDQ, OPERATORS = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
COPIES = {
    "fp16": lambda path: onnx.save(
        convert_float_to_float16(onnx.load(ORIGINAL), keep_io_types=True), path
    ),
    "int8_qdq": lambda path: static(path, QDQ),
    "int8_operators": lambda path: static(path, OPERATORS),
    "int8_dynamic": lambda path: quantization.quantize_dynamic(
        folded(path), path, weight_type=quantization.QuantType.QUInt8
    ),
    "int8_unsigned": lambda path: static(path, QDQ, activations=quantization.QuantType.QUInt8),
    "wrong_calibration": lambda path: static(
        path, QDQ, lambda images: (images / 255).transpose(0, 3, 1, 2).astype(np.float32)
    ),
    "swapped_channels": lambda path: edited(path, "Conv", 1, lambda kernel: kernel[:, ::-1]),
    "lost_class": lambda path: edited(path, "Gemm", 2, lambda b: b - 1e3 * (np.arange(10) == 4)),
    "resnet32": lambda path: shutil.copy(DATA / "models/resnet32.onnx", path),
}


def experiment(copy, split, count):
    models = "".join(
        f'[[domain.models]]\nname = "{file.stem}"\nfile = "{file}"\nmean = {MEAN}\nstd = {STD}\n'
        for file in [ORIGINAL, copy]
    )
    files = {kind: DATA / f"{FILES[split]}_{kind}.npy.gz" for kind in ["images", "labels"]}
    return (
        f'study.name = "gate"\nseeds.count = {count}\n'
        "[domain]\ninput = {height = 32, width = 32, channels = 3}\n"
        f'splits.test = {{images = "{files["images"]}", labels = "{files["labels"]}"}}\n{models}'
    )


def classes(file, images):
    session = onnxruntime.InferenceSession(file)
    name = session.get_inputs()[0].name
    return np.array([session.run(None, {name: one[None]})[0].argmax() for one in images])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", choices=COPIES)
    parser.add_argument("--ranks", default="2")
    parser.add_argument("--split", default="test", choices=FILES)
    parser.add_argument("--count", default=1000, type=int)
    arguments = parser.parse_intermixed_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or COPIES:
        copy = arguments.folder.resolve() / f"{name}.onnx"
        if not copy.exists():
            COPIES[name](copy)
        settings, output = copy.with_suffix(".toml"), copy.with_suffix(".h5")
        settings.write_text(experiment(copy, arguments.split, arguments.count))
        command = ["mpirun", "-n", arguments.ranks, "dxrun", settings, "--out", output, "--force"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode not in (0, 3):
            raise SystemExit(done.stderr)
        result = dxreport.load(output)
        images = standardised(result.inputs(result.findings.query("confirmed == 1").index))
        holding = (classes(ORIGINAL, images) != classes(copy, images)).sum()
        clean, searched = result.tables["gate"].iloc[[0, -1]].itertuples()
        print(
            f"{name}: status {done.returncode} in {seconds:.0f} s; accuracy {clean.accuracy:.1f} "
            f"against {clean.reference_accuracy:.1f}; disagreement {clean.disagreement:.1f}, "
            f"confident {clean.confident:.1f}, under search {searched.confident:.1f}; "
            f"{holding} of {len(images)} findings hold\n  {result.tables['answer'].sentence[0]}",
            flush=True,
        )


if __name__ == "__main__":
    main()
