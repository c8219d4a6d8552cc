"""The list of copies, and the tools that make them."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16


@dataclass(frozen=True)
class Copy:
    subject: str
    group: str  # good, broken or blind
    description: str
    make: object  # takes the Subject and the path to write


COPIES = []


def copy_of(subject, group, description):
    def register(make):
        COPIES.append(Copy(subject, group, description, make))
        return make

    return register


class Batches(quantization.CalibrationDataReader):
    def __init__(self, name, inputs):
        self.batches = ({name: batch} for batch in np.array_split(inputs, 5))

    def get_next(self):
        return next(self.batches, None)


def folded(subject, path):
    quantization.quant_pre_process(subject.reference, path, skip_symbolic_shape=True)
    return path


def int8(subject, path, calibration=None, **options):
    """Only the weighted layers of a network that scales its own inputs or outputs."""
    graph = onnx.load(subject.reference).graph
    if subject.inputs != "images" or subject.output == "values":
        options.setdefault("op_types_to_quantize", ["Conv", "Gemm", "MatMul", "Relu"])
    inputs = subject.calibration if calibration is None else calibration
    options.setdefault("per_channel", True)
    reader = Batches(graph.input[0].name, inputs.astype(np.float32))
    quantization.quantize_static(folded(subject, path), path, reader, **options)


def int8_operators(subject, path):
    int8(subject, path, quant_format=quantization.QuantFormat.QOperator)


def int8_dynamic(subject, path):
    weights = quantization.QuantType.QUInt8
    quantization.quantize_dynamic(folded(subject, path), path, weight_type=weights)


def fp16(subject, path, **options):
    model = onnx.load(subject.reference)
    onnx.save(convert_float_to_float16(model, keep_io_types=True, **options), path)


def edit_constant(source, path, operator, place, operand, change):
    """Changes a constant of the node at that place among those of its operator."""
    model = onnx.load(source)
    name = [node for node in model.graph.node if node.op_type == operator][place].input[operand]
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == name)
    values = numpy_helper.to_array(stored)
    stored.CopyFrom(numpy_helper.from_array(np.asarray(change(values.copy()), values.dtype), name))
    onnx.save(model, path)


def _rename(nodes, old, new):
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]


def _node(graph, operator, source, target, constants, attributes):
    names = [f"{target}_constant{i}" for i in range(len(constants))]
    for name, value in zip(names, constants, strict=True):
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        graph.initializer.append(numpy_helper.from_array(array, name))
    return helper.make_node(
        operator, [source, *names], [target], f"added{len(graph.node)}", **attributes
    )


def put_before(source, path, operator, *constants, **attributes):
    """Puts a node between the input and the network."""
    model = onnx.load(source)
    graph = model.graph
    name, inner = graph.input[0].name, f"before{len(graph.node)}"
    _rename(graph.node, name, inner)
    graph.node.insert(0, _node(graph, operator, name, inner, constants, attributes))
    onnx.save(model, path)


def put_after(source, path, operator, *constants, **attributes):
    """Puts a node between the network and its last output."""
    model = onnx.load(source)
    graph = model.graph
    name, inner = graph.output[-1].name, f"after{len(graph.node)}"
    _rename(graph.node, name, inner)
    graph.node.append(_node(graph, operator, inner, name, constants, attributes))
    onnx.save(model, path)


def skip_node(source, path, operator, place=-1):
    model = onnx.load(source)
    node = [node for node in model.graph.node if node.op_type == operator][place]
    node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output, node.name))
    onnx.save(model, path)
