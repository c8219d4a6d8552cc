"""Copies that anyone would ship."""

import shutil

import onnx
import onnxruntime
from copies import copy_of, edit_constant, fp16, int8, int8_dynamic, int8_operators
from skl2onnx import to_onnx


def optimised(subject, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(subject.reference, options)


def fp16_weights(subject, path):
    shutil.copy(subject.reference, path)
    for layer in range(3):
        edit_constant(path, path, "Gemm", layer, 1, lambda weights: weights.astype("float16"))


def int8_hidden_layers(subject, path):
    """Logits of 8 bits tie so often here that a tenth of the flags would be lost."""
    nodes = onnx.load(subject.reference).graph.node
    int8(
        subject,
        path,
        nodes_to_exclude=[[node.name for node in nodes if node.op_type == "Gemm"][-1]],
    )


def with_zipmap(subject, path):
    onnx.save(to_onnx(subject.pipeline, subject.training[0][:1], target_opset=15), path)


for description, make, subjects in [
    ("fp16", fp16, "resnet20 image_search digit_tags activity signature"),
    ("weights rounded to fp16", fp16_weights, "price"),
    ("int8, but for its last layer", int8_hidden_layers, "fraud"),
    ("int8, QDQ", int8, "resnet20 image_search digit_tags digit_centre price offers forecast"),
    ("int8, QOperator", int8_operators, "resnet20 activity"),
    ("int8, dynamic", int8_dynamic, "resnet20 fraud signature"),
    ("optimised by ONNX Runtime", optimised, "forecast"),
    ("exported again, with ZipMap", with_zipmap, "census_trees"),
]:
    for name in subjects.split():
        copy_of(name, "good", description)(make)
