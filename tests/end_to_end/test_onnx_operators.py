"""ONNX's own node tests, for each operator that docs/models.md lists."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from harness import ROOT
from onnx import TensorProto, helper, numpy_helper
from probe import Probe, graph_model, node

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
MANUAL = (ROOT / "docs/models.md").read_text()
SUPPORTED = set(re.findall(r"`([A-Z]\w+)`", MANUAL.split("### Operators")[1].split("\n#")[0]))


def arrays(folder, kind):
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def float_cases():
    """Those of one supported operator, which take or give float32 and no other floats."""
    plain = {getattr(TensorProto, name) for name in ["FLOAT", "BOOL", "INT64", "INT32"]}
    plain |= {getattr(TensorProto, name) for name in ["INT8", "UINT8", "INT16", "UINT16"]}
    for folder in sorted(CASES.iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph = model.graph
        types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
        single = len(graph.node) == 1 and graph.node[0].op_type in SUPPORTED
        if single and TensorProto.FLOAT in types and types <= plain:
            data = folder / "test_data_set_0"
            yield folder.name, model, arrays(data, "input"), arrays(data, "output")


def as_row_model(model, inputs, varying):
    """Takes the inputs listed in `varying` from one row, and puts all outputs in another.

    Both rows start with two spare values, so that neither is ever empty.
    """
    constants = {"row": [1, -1], "axis": [1], "start": [0], "end": [2]}
    before = [node("Slice", "x start end axis", "spare")]
    row = np.zeros(2, np.float32)
    for i, (port, value) in enumerate(zip(model.graph.input, inputs, strict=True)):
        if i not in varying:
            constants[f"_{port.name}"] = value
            continue
        constants |= {f"start{i}": [row.size], f"end{i}": [row.size + value.size]}
        constants[f"shape{i}"] = np.array(value.shape, np.int64)
        before.append(node("Slice", f"x start{i} end{i} axis", f"part{i}"))
        before.append(node("Reshape", f"part{i} shape{i}", f"_{port.name}"))
        row = np.append(row, value)
    tested = onnx.NodeProto()
    tested.CopyFrom(model.graph.node[0])
    for names in [tested.input, tested.output]:
        names[:] = [name and f"_{name}" for name in names]
    after = []
    for i, port in enumerate(model.graph.output):
        after.append(node("Cast", f"_{port.name}", f"float{i}", to=TensorProto.FLOAT))
        after.append(node("Reshape", f"float{i} row", f"flat{i}"))
    parts = ["spare", *(step.output[0] for step in after[1::2])]
    after.append(helper.make_node("Concat", parts, ["y"], axis=1))
    opset = next((entry.version for entry in model.opset_import if not entry.domain), 17)
    return graph_model([*before, tested, *after], [1, row.size], opset, **constants), row[None]


def test_float_cases_pass_or_are_refused_and_the_manual_counts_them(tmp_path):
    probe = Probe(tmp_path)
    passed, refused = Counter(), {}
    for name, model, inputs, outputs in float_cases():
        floats = [i for i, value in enumerate(inputs) if value.dtype == np.float32 and value.size]
        expected = np.concatenate([np.zeros(2), *(value.ravel() for value in outputs)])
        # First as in a network, where only the first operand depends on the input. A case must also
        # be right, unless it is refused, with all operands doing so and with none.
        for attempt, varying in enumerate(dict.fromkeys([tuple(floats[:1]), tuple(floats), ()])):
            if attempt == 0 and varying != (0,):
                varying = varying if model.graph.node[0].op_type == "Where" else ()
            answer = probe(
                *as_row_model(model, inputs, varying),
                backend="torch",
                gradient=False,
                output="logits",
            )
            if not answer.refusal:
                np.testing.assert_allclose(answer.scores[0], expected, 1e-3, 1e-5, err_msg=name)
                passed[model.graph.node[0].op_type] += attempt == 0
            elif attempt == 0:
                refused[name] = answer.refusal
    probe.close()
    for name, refusal in refused.items():
        print(name, refusal.split("model.onnx: ")[1])
    for refusal in refused.values():
        assert re.search("not supported|training mode|only .* supported", refusal)
    total = passed.total() + len(refused)
    claim = f"Of the {total} cases, {passed.total()} pass and {len(refused)} are refused"
    assert claim in " ".join(MANUAL.split())
