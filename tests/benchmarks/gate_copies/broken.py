"""Broken copies that were known while the gate's limits were chosen."""

import shutil

import numpy as np
import onnx
from copies import copy_of, edit_constant, fp16, int8, put_after, put_before, skip_node
from skl2onnx import to_onnx
from sklearn.base import clone
from subjects import DATA, MEAN, STD


def broken(subject, description):
    return copy_of(subject, "broken", description)


@broken("resnet20", "int8, calibrated on images that are not standardised")
def _(subject, path):
    int8(
        subject,
        path,
        subject.calibration * np.reshape(STD, (3, 1, 1)) + np.reshape(MEAN, (3, 1, 1)),
    )


@broken("resnet20", "red and blue swapped")
def _(subject, path):
    edit_constant(subject.reference, path, "Conv", 0, 1, lambda kernel: kernel[:, ::-1])


@broken("resnet20", "one class lost")
def _(subject, path):
    edit_constant(subject.reference, path, "Gemm", 0, 2, lambda b: b - 1e3 * (np.arange(10) == 4))


@broken("resnet20", "the wrong file: ResNet-32")
def _(_subject, path):
    shutil.copy(DATA / "cifar10/models/resnet32.onnx", path)


@broken("resnet20", "a temperature of 1.5 left in")
def _(subject, path):
    put_after(subject.reference, path, "Div", 1.5)


@broken("image_search", "normalised, where the reference is not")
def _(subject, path):
    put_after(subject.reference, path, "LpNormalization", axis=1)


@broken("image_search", "one ReLU dropped")
def _(subject, path):
    skip_node(subject.reference, path, "Relu", 9)


@broken("digit_tags", "the sigmoid applied twice")
def _(subject, path):
    put_after(subject.reference, path, "Sigmoid")


@broken("digit_tags", "divides by 255 again")
def _(subject, path):
    put_before(subject.reference, path, "Div", 255)


@broken("digit_centre", "x and y swapped")
def _(subject, path):
    put_after(subject.reference, path, "Gather", np.array([1, 0]), axis=1)


@broken("digit_centre", "off by half a pixel")
def _(subject, path):
    put_after(subject.reference, path, "Add", 0.5)


@broken("census_trees", "only the first 10 of 40 trees")
def _(subject, path):
    fewer = clone(subject.pipeline).set_params(gradientboostingclassifier__n_estimators=10)
    rows, labels = subject.training
    onnx.save(to_onnx(fewer.fit(rows, labels), rows[:1], options={"zipmap": False}), path)


@broken("fraud", "never flags anything")
def _(subject, path):
    edit_constant(subject.reference, path, "Gemm", -1, 2, lambda bias: bias - [0, 50])


@broken("fraud", "the rare region's column is always 0")
def _(subject, path):
    put_before(subject.reference, path, "Mul", [1] * 9 + [0])


@broken("fraud", "the softmax dropped")
def _(subject, path):
    skip_node(subject.reference, path, "Softmax")


@broken("price", "fp16, which cannot hold such prices")
def _(subject, path):
    fp16(subject, path)


@broken("price", "two regions' columns swapped")
def _(subject, path):
    put_before(subject.reference, path, "Gather", np.array([*range(8), 9, 8]), axis=1)


@broken("offers", "the last layer's bias dropped, and 1 added")
def _(subject, path):
    edit_constant(subject.reference, path, "Gemm", -1, 2, np.ones_like)


@broken("offers", "int8, with the raw columns on one scale")
def _(subject, path):
    put_before(subject.reference, path, "DequantizeLinear", 25, np.array(0, np.uint8))
    put_before(path, path, "QuantizeLinear", 25, np.array(0, np.uint8))


@broken("activity", "two channels swapped")
def _(subject, path):
    put_before(subject.reference, path, "Gather", np.array([0, 2, 1]), axis=1)


@broken("forecast", "30 times too high")
def _(subject, path):
    put_after(subject.reference, path, "Mul", 30)


@broken("forecast", "int8, calibrated on quiet windows")
def _(subject, path):
    int8(subject, path, 0.5 * subject.calibration)


@broken("signature", "its window reversed in time")
def _(subject, path):
    put_before(subject.reference, path, "Gather", np.arange(48)[::-1].copy(), axis=2)
