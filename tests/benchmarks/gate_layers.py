"""Makes one activation's scale wrong in ResNet-18's int8 copy, and asks the gate for the layer.

    gate_layers.py FOLDER resnet18.onnx resnet18_int8.onnx [--places 10] [--factor 10] [--count 100]

`dxrun fetch resnet18` and scripts/int8_copy.py write the two files.
The images are the first of DXRUN_DATA's nips2017.
Scales are made too large and too small in turn, and a copy that passes counts as a miss.
"""

import argparse
import os
import re
import subprocess
import tarfile
import time
from pathlib import Path

import dxreport
import numpy as np
import onnx
from onnx import numpy_helper

PREPROCESSING = ["--mean", "0.485", "0.456", "0.406", "--std", "0.229", "0.224", "0.225"]
NAMED = re.compile(r'first parts from the reference at (?:its input|layer .* \(tensor) "(.*?)"')


def extract_images(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(Path(os.environ["DXRUN_DATA"]) / "nips2017/images_224.tar.gz") as archive:
        files = sorted((one for one in archive if one.isfile()), key=lambda one: one.name)
        for file in sorted(files[:count], key=lambda one: one.offset):
            (folder / Path(file.name).name).write_bytes(archive.extractfile(file).read())


def activation_scales(model):
    """Each is named for the first tensor that it quantises; a pool behind that shares it."""
    quantisers = [node for node in model.graph.node if node.op_type == "QuantizeLinear"]
    return list(dict.fromkeys(node.input[1] for node in quantisers))


def write_with_wrong_scale(source, path, scale, factor):
    model = onnx.load(source)
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == scale)
    step = np.asarray(numpy_helper.to_array(stored) * factor, np.float32)
    stored.CopyFrom(numpy_helper.from_array(step, scale))
    onnx.save(model, path)


def answer_of_gate(reference, copy, images, output):
    command = ["dxrun", "gate", reference, copy, images, *PREPROCESSING, "--no-search"]
    command += ["--set", "study.corruptions=[]"]
    done = subprocess.run(
        [*command, "--out", output, "--force"], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 3):
        raise SystemExit(done.stderr)
    return list(dxreport.load(output).tables["answer"].sentence)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("int8", type=Path)
    parser.add_argument("--places", default=10, type=int)
    parser.add_argument("--factor", default=10, type=float)
    parser.add_argument("--count", default=100, type=int)
    parser.add_argument("--rng-seed", default=0, type=int)
    arguments = parser.parse_args()
    images = arguments.folder / f"images_{arguments.count}"
    extract_images(images, arguments.count)

    scales = activation_scales(onnx.load(arguments.int8))
    drawn = np.random.default_rng(arguments.rng_seed).permutation(scales)[: arguments.places]
    right = 0
    for place, scale in enumerate(drawn):
        factor = arguments.factor if place % 2 == 0 else 1 / arguments.factor
        copy = arguments.folder / "copy.onnx"
        write_with_wrong_scale(arguments.int8, copy, scale, factor)
        start = time.perf_counter()
        answer = answer_of_gate(arguments.reference, copy, images, arguments.folder / f"{place}.h5")
        named = next((found[1] for one in answer if (found := NAMED.search(one))), "no tensor")
        is_right = f"{named}_scale" == scale
        right += is_right
        print(
            f"{'right' if is_right else 'WRONG'}: {scale} times {factor:g} gives "
            f"{answer[0].split(':')[0]} in {time.perf_counter() - start:.0f} s, and names {named}",
            flush=True,
        )
    print(f"The answer names the layer in {right} of {len(drawn)} places.")


if __name__ == "__main__":
    main()
