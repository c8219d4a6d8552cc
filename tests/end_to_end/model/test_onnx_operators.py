"""ONNX's own node tests, for each operator that docs/models.md lists."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from harness import ROOT
from onnx import TensorProto, helper, numpy_helper
from probe import Probe, assert_close, graph_model, mix, node
from torch.nn import functional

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
        print(name, refusal)
    for refusal in refused.values():
        assert re.search("not supported|training mode|only .* supported", refusal)
    total = passed.total() + len(refused)
    claim = f"Of the {total} cases, {passed.total()} pass and {len(refused)} are refused"
    assert claim in " ".join(MANUAL.split())


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.head = torch.nn.LazyLinear(3)

    def forward(self, x):
        return self.head(self.function(x).flatten(1))


def resized(**options):
    return lambda x: functional.interpolate(x, **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "function",
    [
        resized(scale_factor=2),
        resized(size=(4, 9), mode="bilinear"),
        resized(size=(11, 3), mode="bicubic", align_corners=True),
        torch.nn.InstanceNorm2d(4, affine=True),
        torch.nn.GroupNorm(2, 4),
        functional.mish,
        lambda x: x / torch.linalg.vector_norm(x, dim=1, keepdim=True),
        lambda x: x.reshape(1, -1),
    ],
)
def test_pytorchs_exports_have_its_values_and_gradients(tmp_path, function):
    torch.manual_seed(0)
    x = torch.randn(1, 4, 6, 5, requires_grad=True)
    network = Calling(function).eval()
    scores = network(x)
    (scores @ torch.from_numpy(mix(3))).backward()
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(network, (x,), tmp_path / "m.onnx", dynamo=False, opset_version=18, **axes)
    probe = Probe(tmp_path)
    answer = probe(tmp_path / "m.onnx", x.detach().permute(0, 2, 3, 1), layout="nchw")
    probe.close()
    assert answer.backend in {"lanes", "torch"}, answer.refusal
    assert_close(answer.scores, scores.detach().numpy())
    assert_close(answer.gradient, x.grad.permute(0, 2, 3, 1).numpy())


def test_einsum_is_numpys_and_a_wrong_equation_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1, 2, 3, 4)), rng.normal(size=(4, 3)).astype(np.float32)
    probe = Probe(tmp_path)

    def answer(equation):
        steps = [node("Einsum", "x w", "z", equation=equation), node("Flatten", "z", axis=0)]
        model = graph_model(steps, x.shape, w=w)
        return probe(model, x.transpose(0, 2, 3, 1), layout="nchw", output="logits")

    for equation in ["...i,ij", "a...i, ij -> j...", "abcd,dc->cb", "abcd,ef->fb", "aZcd,dB"]:
        assert_close(answer(equation).scores[0], np.einsum(equation, x, w).ravel())
    for equation in ["abcd", "abc,de", "abcd,de,f", "abcd,de->z", "ab1d,de", "......,ij"]:
        assert "equation" in answer(equation).refusal, equation
    probe.close()


def newer_operators(x):
    pooled = functional.adaptive_avg_pool2d(x, (4, 3))
    normal = functional.rms_norm(pooled, (3,), torch.tensor([0.5, 1, 2]), 1e-5)
    mixed = torch.einsum("bhij,bhkj,bgil->bhkl", normal, pooled, x[:, :2, :4])
    return functional.scaled_dot_product_attention(mixed, x, x.tanh(), is_causal=True)


@pytest.mark.filterwarnings("ignore")
def test_what_pytorch_writes_in_operator_set_23_has_its_values_and_gradients(tmp_path):
    torch.manual_seed(0)
    x = torch.randn(2, 4, 6, 5, requires_grad=True)
    network = Calling(newer_operators).eval()
    scores = network(x)
    (scores @ torch.from_numpy(mix(3))).sum().backward()
    path = tmp_path / "m.onnx"
    torch.onnx.export(network, (x,), path, dynamo=True, opset_version=23)
    written = {step.op_type for step in onnx.load(path).graph.node}
    assert written >= {"Attention", "Einsum", "GatherND", "RMSNormalization"}
    probe = Probe(tmp_path)
    answers = [
        probe(path, x.detach().permute(0, 2, 3, 1), backend, layout="nchw")
        for backend in ["torch", "onednn"]
    ]
    probe.close()
    for answer, tolerance in zip(answers, [1e-4, 2e-2], strict=True):
        assert not answer.refusal
        assert_close(answer.scores, scores.detach().numpy())
        assert_close(answer.gradient, x.grad.permute(0, 2, 3, 1).numpy(), tolerance)


@pytest.mark.parametrize("backend", ["lanes", "torch"])
def test_the_gradient_passes_straight_through_sign(tmp_path, backend):
    probe = Probe(tmp_path)
    answer = probe(graph_model([node("Sign", "x")], ["n", 3]), [[-2, 0, 0.5]], backend)
    probe.close()
    assert answer.scores.tolist() == [[-1, 0, 1]]
    assert_close(answer.gradient[0], mix(3))


def test_microsofts_quantisers_and_an_empty_auto_pad_are_read_as_the_standard_ones(tmp_path):
    def model(domain, auto_pad):
        steps = [
            node("QuantizeLinear", "x step zero", "whole", domain=domain),
            node("DequantizeLinear", "whole step zero", "real", domain=domain),
            node("MaxPool", "real", kernel_shape=[2, 2], auto_pad=auto_pad),
        ]
        return graph_model(steps, ["n", 1, 3, 3], step=np.float32(0.3), zero=np.uint8(9))

    probe = Probe(tmp_path)
    image = np.random.default_rng(0).normal(size=(1, 3, 3, 1))
    answers = [probe(model(*kind), image) for kind in [("", "NOTSET"), ("com.microsoft", "")]]
    probe.close()
    assert answers[1].backend == "torch"
    assert_close(answers[1].scores, answers[0].scores, 0)
