"""Runs the gate on good and broken int8 copies of DistilBERT and MiniLM, and prints its verdicts.

It needs `dxrun fetch distilbert-sst2`, SST-2 and the STS benchmark, and downloads MiniLM.
"""

import argparse
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import baselines
import dxreport
import dxrun
import numpy as np
import onnx
import pandas as pd
import transformers
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from text_baseline import EXPORT

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
type Damage = tuple[str, int, Callable[[NDArray], NDArray]]
# The end of a tensor's name, which of those it is, and what becomes of it.
DAMAGES: dict[str, Damage] = {
    "one layer's scales doubled": ("_scale", 16, lambda scales: 2 * scales),
    "one layer's weights cut to 2 bits": ("_quantized", 17, lambda weights: weights & 0xC0),
    "positions reversed": ("position_embeddings.weight", 0, lambda table: table[::-1]),
}


def distilbert(folder: Path) -> Path:
    shutil.copytree(EXPORT, folder)
    pd.read_csv(baselines.data_file("sst2/dev.csv.gz")).to_csv(folder / "texts.csv", index=False)
    return folder


def minilm(folder: Path) -> Path:
    texts = pd.read_csv(baselines.data_file("stsb/dev.csv.gz")).text1.drop_duplicates()
    dxrun.write(
        folder,
        models={"model": transformers.AutoModel.from_pretrained(MINILM)},
        tokenizer=transformers.AutoTokenizer.from_pretrained(MINILM),
        inputs=list(texts[:8]),
        output_name="last_hidden_state",
        pooling="mean",
    )
    own = folder / "model.files"
    texts.sample(1000, random_state=0).rename("text").to_csv(own / "texts.csv", index=False)
    return own


def damaged(source: Path, path: Path, damage: Damage) -> Path:
    ending, place, change = damage
    model = onnx.load(source)
    tensor = [one for one in model.graph.initializer if one.name.endswith(ending)][place]
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name))
    onnx.save(model, path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for the models and the results")
    outer = parser.parse_args().folder
    pooled = ["--set=output_name=last_hidden_state", "--set=pooling=mean"]
    for make, flags in [(minilm, pooled), (distilbert, [])]:
        folder = make(outer / make.__name__)
        model, good = folder / "model.onnx", folder / "int8.onnx"
        # Unsigned weights cannot saturate a CPU's 16-bit sums, as signed ones can without VNNI.
        quantize_dynamic(model, good, ["MatMul"], per_channel=True, weight_type=QuantType.QUInt8)
        copies = {"good": good} | {
            name: damaged(good, folder / f"broken{i}.onnx", damage)
            for i, (name, damage) in enumerate(DAMAGES.items())
        }
        for name, copy in copies.items():
            out = copy.with_suffix(".h5")
            command = ["dxrun", "gate", model, copy, folder / "texts.csv", "--out", out, *flags]
            subprocess.run([*command, "--quiet"], stdout=subprocess.DEVNULL)
            result = dxreport.load(out)
            checks = result.tables["gate_checks"]
            at_fault = np.unique(checks.check[checks.verdict.isin(["fail", "undecided"])])
            verdict = result.tables["answer"].sentence[0].split()[0].strip(":.")
            print(f"| {make.__name__} | {name} | {verdict} | {', '.join(at_fault)} |", flush=True)


if __name__ == "__main__":
    main()
