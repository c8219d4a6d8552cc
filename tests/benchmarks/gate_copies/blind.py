"""Broken copies that a model made without sight of the gate or its limits."""

import numpy as np
import onnx
from copies import copy_of, edit_constant, int8, put_after, put_before, skip_node
from onnx import TensorProto
from subjects import MEAN, STD


def nodes(model, operator):
    return [node for node in model.graph.node if node.op_type == operator]


def attribute(node, name):
    return next(one for one in node.attribute if one.name == name)


@copy_of("resnet20", "blind", "strided convolutions padded as TensorFlow's SAME")
def _(subject, path):
    """It changes 7.4% of the classes, and loses 0.8 points of accuracy."""
    model = onnx.load(subject.reference)
    for node in nodes(model, "Conv"):
        if attribute(node, "strides").ints[0] == 2:
            attribute(node, "pads").ints[:] = [0, 0, 1, 1]
    onnx.save(model, path)


@copy_of("resnet20", "blind", "weights rounded to 4 bits, with one scale for each layer")
def _(subject, path):
    """It changes 9.8% of the classes, and loses 3.6 points of accuracy."""

    def rounded(kernel):
        step = np.abs(kernel).max() / 7
        return np.round(kernel / step) * step

    model = onnx.load(subject.reference)
    onnx.save(model, path)
    for place in range(1, len(nodes(model, "Conv"))):
        edit_constant(path, path, "Conv", place, 1, rounded)


@copy_of("resnet20", "blind", "cat and dog swapped in the label order")
def _(subject, path):
    """It changes 21% of the classes, and loses 15 points of accuracy."""
    put_after(subject.reference, path, "Gather", np.array([0, 1, 2, 5, 4, 3, 6, 7, 8, 9]), axis=1)


@copy_of("image_search", "blind", "standardised with a mean and deviation of 0.5")
def _(subject, path):
    """It has a mean cosine of 0.945 to the reference, and changes 81% of nearest neighbours."""
    mean, std = (np.reshape(one, (3, 1, 1)).astype(np.float32) for one in [MEAN, STD])
    put_before(subject.reference, path, "Add", (mean - 0.5) / 0.5)
    put_before(path, path, "Mul", std / 0.5)


@copy_of("image_search", "blind", "max pooling in place of average pooling")
def _(subject, path):
    """It makes the vectors about 5 times as long, and changes 79% of nearest neighbours."""
    model = onnx.load(subject.reference)
    nodes(model, "GlobalAveragePool")[0].op_type = "GlobalMaxPool"
    onnx.save(model, path)


@copy_of("digit_tags", "blind", "a hard sigmoid in place of the sigmoid")
def _(subject, path):
    """It changes no tag, but makes 85% of the probabilities exactly 0 or 1, so they tie."""
    model = onnx.load(subject.reference)
    nodes(model, "Sigmoid")[0].op_type = "HardSigmoid"
    onnx.save(model, path)


@copy_of("digit_tags", "blind", "pixels pass through int8, so the bright ones saturate at 127")
def _(subject, path):
    """It changes a tag on 5.3% of the images, and moves probabilities by up to 0.52."""
    put_before(subject.reference, path, "DequantizeLinear", 1 / 255, np.array(0, np.int8))
    put_before(path, path, "QuantizeLinear", 1 / 255, np.array(0, np.int8))


@copy_of("digit_centre", "blind", "int8, calibrated only on digits near the middle")
def _(subject, path):
    """It puts 22% of the digits more than a pixel from the reference, and some 2.5 pixels."""
    ink = subject.calibration[:, 0]
    centres = np.stack([ink.sum(2), ink.sum(1)], 1) @ np.arange(28) / ink.sum((1, 2))[:, None]
    int8(subject, path, subject.calibration[np.abs(centres - 14).max(1) < 2])


@copy_of("digit_centre", "blind", "coordinates truncated by a cast to integers")
def _(subject, path):
    """It loses all sub-pixel precision, and lowers the coordinates by 0.49 pixels on average."""
    put_after(subject.reference, path, "Cast", to=TensorProto.INT32)
    put_after(path, path, "Cast", to=TensorProto.FLOAT)


@copy_of("census_trees", "blind", "occupations spelt with underscores, so most never match")
def _(subject, path):
    """It changes 2.3% of the classes, and the recall of high earners falls from 57% to 51%."""
    model = onnx.load(subject.reference)
    encoder = next(one for one in nodes(model, "OneHotEncoder") if one.input[0] == "occupation")
    names = attribute(encoder, "cats_strings").strings
    names[:] = [name.replace(b"-", b"_") for name in names]
    onnx.save(model, path)


@copy_of("census_trees", "blind", "capital gain wired to the capital loss column too")
def _(subject, path):
    """It loses 1.8 points of accuracy, and 21 points among people with a capital loss."""
    model = onnx.load(subject.reference)
    numbers = next(one for one in nodes(model, "Concat") if "capital_loss" in one.input)
    numbers.input[list(numbers.input).index("capital_loss")] = "capital_gain"
    onnx.save(model, path)


@copy_of("census_trees", "blind", "the ensemble's base score lost")
def _(subject, path):
    """It changes 20% of the classes, and loses 5.3 points of accuracy."""
    model = onnx.load(subject.reference)
    attribute(nodes(model, "TreeEnsembleClassifier")[0], "base_values").floats[:] = [0]
    onnx.save(model, path)


@copy_of(
    "fraud", "blind", "measurements clipped to their 5th and 95th percentiles, unlike in training"
)
def _(subject, path):
    """It keeps its accuracy, but flags half as many rows, and recall falls from 56% to 31%."""
    low, high = np.percentile(subject.calibration, [5, 95], axis=0).astype(np.float32)
    low[6:], high[6:] = 0, 1
    put_before(subject.reference, path, "Max", low)
    put_before(path, path, "Min", high)


@copy_of("fraud", "blind", "a stale scaler, from when incomes were 10% lower")
def _(subject, path):
    """It flags 605 rows in place of 272, and precision falls from 60% to 37%."""
    older = np.where(np.arange(10) == 1, 0.9, 1)
    edit_constant(subject.reference, path, "Sub", 0, 1, lambda mean: mean * older)
    edit_constant(path, path, "Div", 0, 1, lambda std: std * older)


@copy_of("price", "blind", "prices clipped to an old range of 250,000 to 560,000")
def _(subject, path):
    """It moves the most extreme 2% of the prices, by 21,000 on average and by up to 106,000."""
    put_after(subject.reference, path, "Clip", 250_000, 560_000)


@copy_of("price", "blind", "the scaler refitted on a sample without the rare region")
def _(subject, path):
    """It lowers the rare region's prices by 34,000 on average, and moves the others by 1,000."""
    rows = subject.calibration[subject.calibration[:, 9] == 0]
    spread = np.where(rows.std(0) == 0, 1, rows.std(0))
    edit_constant(subject.reference, path, "Sub", 0, 1, lambda _: rows.mean(0))
    edit_constant(path, path, "Div", 0, 1, lambda _: spread)


@copy_of("offers", "blind", "the columns cast to integers on the way in")
def _(subject, path):
    """It changes 16% of the tags, and at least one for 58% of the customers."""
    put_before(subject.reference, path, "Cast", to=TensorProto.FLOAT)
    put_before(path, path, "Cast", to=TensorProto.INT64)


@copy_of(
    "offers", "blind", "the rarest offer's logit corrected for an oversampling that was not done"
)
def _(subject, path):
    """It makes the rarest offer to 9 customers in place of 66, and changes no other."""
    edit_constant(subject.reference, path, "Gemm", -1, 2, lambda b: b - np.log([1, 1, 1, 1, 5]))


@copy_of("activity", "blind", "the softmax applied twice")
def _(subject, path):
    """It changes no class, but the mean confidence falls from 0.98 to 0.40."""
    put_after(subject.reference, path, "Softmax", axis=1)


@copy_of("activity", "blind", "a window of 32 steps, padded with zeros to 48")
def _(subject, path):
    """It changes 13% of the classes, and loses 11 points of accuracy."""
    put_before(subject.reference, path, "Mul", np.float32(np.arange(48) < 32))


@copy_of("forecast", "blind", "the last step of the horizon repeats the one before")
def _(subject, path):
    """It moves the sixth step by 5.3 on average, and raises that step's error by 18%."""
    put_after(subject.reference, path, "Gather", np.array([0, 1, 2, 3, 4, 4]), axis=1)


@copy_of("forecast", "blind", "its window lags by one step")
def _(subject, path):
    """It moves the forecasts by 6.4 on average, and raises their error by 28%."""
    put_before(subject.reference, path, "Gather", np.array([0, *range(47)]), axis=2)


@copy_of("signature", "blind", "the final normalisation dropped")
def _(subject, path):
    """It keeps directions, but the mean length is 0.52 and not 1, which breaks dot products."""
    skip_node(subject.reference, path, "Div")


@copy_of(
    "signature", "blind", "stored as uint8 with a zero point of 0, so negative values are lost"
)
def _(subject, path):
    """It has a mean cosine of 0.73 to the reference, and changes 92% of nearest neighbours."""
    put_after(subject.reference, path, "QuantizeLinear", 1 / 255, np.array(0, np.uint8))
    put_after(path, path, "DequantizeLinear", 1 / 255, np.array(0, np.uint8))
