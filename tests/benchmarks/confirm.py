"""Asks ONNX Runtime about imagenet_precision's findings: confirm.py RESULT.h5 MODEL_FOLDER"""

import sys
from pathlib import Path

import dxreport
import numpy as np
import onnxruntime


def classes(file, images):
    options = onnxruntime.SessionOptions()
    # Its default int8 kernels saturate on CPUs without VNNI, which the model does not ask for.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(file, options)
    (taken,) = session.get_inputs()
    standardised = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = standardised.transpose(0, 3, 1, 2).astype(
        np.float16 if "16" in taken.type else np.float32
    )
    return np.array([session.run(None, {taken.name: one[None]})[0].argmax() for one in batch])


def main():
    result = dxreport.load(sys.argv[1])
    for trial, found in result.findings.query("step > 0 and confirmed == 1").groupby("trial"):
        images = result.inputs(found.index)
        full, copy = (
            classes(Path(sys.argv[2]) / f"{name}.onnx", images) for name in result.models_of(trial)
        )
        print(f"{result.trials.arm[trial]}: {(full != copy).sum()} of {len(found)} confirmed")


if __name__ == "__main__":
    main()
