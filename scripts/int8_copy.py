#!/usr/bin/env python3
"""Writes an int8 copy of an ImageNet classifier that `dxrun fetch` has exported.

    scripts/int8_copy.py resnet18.onnx DATA/imagenet/resnet18_int8.onnx --photos PHOTOS

The copy is in QDQ form, and is calibrated on the photographs. It needs onnx and onnxruntime.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it starts

import numpy as np
from onnxruntime import quantization
from PIL import Image, ImageOps

SIDE = 224


class Photos(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, folder: Path, mean: list[float], std: list[float]) -> None:
        self.mean, self.std = mean, std
        self.paths = sorted(
            p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png")
        )
        if not self.paths:
            sys.exit(f"{folder} holds no PNG or JPEG files to calibrate on")

    def get_next(self) -> dict[str, np.ndarray] | None:
        if not self.paths:
            return None
        image = ImageOps.fit(Image.open(self.paths.pop()).convert("RGB"), (SIDE, SIDE))
        pixels = (np.asarray(image) / 255 - self.mean) / self.std
        return {"pixels": pixels.transpose(2, 0, 1)[None].astype(np.float32)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of images")
    parser.add_argument("--mean", type=float, nargs="+", default=[0.485, 0.456, 0.406])
    parser.add_argument("--std", type=float, nargs="+", default=[0.229, 0.224, 0.225])
    arguments = parser.parse_args()

    photos = Photos(arguments.photos, arguments.mean, arguments.std)
    arguments.copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / arguments.model.name
        quantization.quant_pre_process(arguments.model, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            arguments.copy,
            photos,
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
        )


if __name__ == "__main__":
    main()
