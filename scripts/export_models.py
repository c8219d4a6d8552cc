#!/usr/bin/env python3
"""Exports pretrained classifiers for ImageNet and CIFAR-10 as ONNX files for dxrun.

    pip install torch timm transformers onnx onnxruntime
    scripts/export_models.py FOLDER resnet18 resnet50 vit --copies resnet18 --photos PHOTOS
    scripts/export_models.py DATA/cifar10/models resnet20 resnet32

resnet20 and resnet32 take [batch, 3, 32, 32] and give 10 logits. The others come from Hugging Face,
take [batch, 3, 224, 224] and give 1,000. The script prints the [[models]] entry of each file, with
the mean and deviation that the model was trained with. `--copies` also writes NAME_int8.onnx, in
QDQ form and calibrated on the photographs, and NAME_fp16.onnx.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it starts

import cifar_resnets
import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from PIL import Image, ImageOps

SIDE = 224
SOURCES = {
    "mobilenetv3": "timm/mobilenetv3_small_100.lamb_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "vgg19": "timm/vgg19.tv_in1k",
    "vit": "google/vit-base-patch16-224",
}


@dataclass
class Classifier:
    network: torch.nn.Module
    mean: list[float]
    std: list[float]


class Logits(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.inner(pixel_values=pixels).logits
        return logits


def load(source: str, pretrained: bool) -> Classifier:
    # Imported here, since the CIFAR-10 models need neither.
    import timm
    from transformers import AutoModelForImageClassification

    if source.startswith("timm/"):
        network = timm.create_model(source.removeprefix("timm/"), pretrained=pretrained)
        settings = network.pretrained_cfg
        return Classifier(network, list(settings["mean"]), list(settings["std"]))
    inner = AutoModelForImageClassification.from_pretrained(source, attn_implementation="eager")
    return Classifier(Logits(inner), [0.5] * 3, [0.5] * 3)


def export(network: torch.nn.Module, path: Path) -> None:
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, SIDE, SIDE),),
        path,
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_axes={"pixels": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


class Photos(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, folder: Path, model: Classifier) -> None:
        self.model = model
        self.paths = sorted(
            p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png")
        )
        if not self.paths:
            sys.exit(f"{folder} holds no PNG or JPEG files to calibrate on")

    def get_next(self) -> dict[str, np.ndarray] | None:
        if not self.paths:
            return None
        image = ImageOps.fit(Image.open(self.paths.pop()).convert("RGB"), (SIDE, SIDE))
        pixels = (np.asarray(image) / 255 - self.model.mean) / self.model.std
        return {"pixels": pixels.transpose(2, 0, 1)[None].astype(np.float32)}


def write_copies(path: Path, photos: Photos) -> None:
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / path.name
        quantization.quant_pre_process(path, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path.with_stem(path.stem + "_int8"),
            photos,
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
        )
    half = convert_float_to_float16(onnx.load(path), keep_io_types=True)
    onnx.save(half, path.with_stem(path.stem + "_fp16"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=[*SOURCES, *cifar_resnets.CHECKPOINTS])
    parser.add_argument("--copies", nargs="+", choices=SOURCES, default=[], metavar="NAME")
    parser.add_argument("--photos", type=Path, help="a folder of images to calibrate int8 on")
    parser.add_argument(
        "--untrained",
        action="store_true",
        help="write timm's architectures with random weights, as NAME_untrained.onnx",
    )
    arguments = parser.parse_args()
    if arguments.copies and not arguments.photos:
        parser.error("--copies needs --photos")
    if not set(arguments.copies) <= set(arguments.names):
        parser.error("--copies takes only models that are exported")
    if arguments.untrained and not all(
        "timm/" in SOURCES.get(name, "") for name in arguments.names
    ):
        parser.error("--untrained is only for timm's models")

    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name in arguments.names:
        path = arguments.folder / f"{name}{'_untrained' * arguments.untrained}.onnx"
        if name in SOURCES:
            model = load(SOURCES[name], pretrained=not arguments.untrained)
            mean, std = model.mean, model.std
            export(model.network, path)
            if name in arguments.copies:
                write_copies(path, Photos(arguments.photos, model))
        else:
            mean, std = cifar_resnets.MEAN, cifar_resnets.STD
            with tempfile.TemporaryDirectory() as folder:
                weights = cifar_resnets.download(name, f"{folder}/checkpoint")
            onnx.save(cifar_resnets.to_onnx(name, weights), path)
        print(f'[[models]]\nname = "{path.stem}"\nfile = "{path}"')
        print(f"mean = {mean}\nstd = {std}\n", flush=True)


if __name__ == "__main__":
    main()
