"""Small models and data of the kind that a user brings."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from onnx import TensorProto, helper, numpy_helper
from PIL import Image


def save(path, shape, nodes, output=None, **weights):
    """Nodes are (operator, inputs) or (operator, inputs, attributes); the i-th gives "t<i>"."""
    made = [
        helper.make_node(op, inputs, [f"t{i}"], f"{op.lower()}{i}", **(rest[0] if rest else {}))
        for i, (op, inputs, *rest) in enumerate(nodes)
    ]
    made[-1].output[0] = output or made[-1].output[0]
    graph = helper.make_graph(
        made,
        "own",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *shape])],
        [helper.make_tensor_value_info(made[-1].output[0], TensorProto.FLOAT, ["batch", None])],
        [numpy_helper.from_array(np.asarray(w, np.float32), n) for n, w in weights.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def convnet(path, seed, gain=1):
    rng = np.random.default_rng(seed)
    shared = np.random.default_rng(0)
    nodes = [
        ("Conv", ["x", "k"], {"strides": [2, 2]}),
        ("Relu", ["t0"]),
        ("Flatten", ["t1"]),
        ("MatMul", ["t2", "w"]),
    ]
    kernel = shared.normal(0, 0.3, (4, 3, 4, 4)) + rng.normal(0, 0.02, (4, 3, 4, 4))
    weights = {"k": gain * kernel, "w": shared.normal(0, 0.1, (196, 5))}
    return save(path, [3, 16, 16], nodes, "logits", **weights)


def linear(path, weights, bias):
    weights = np.asarray(weights, np.float32).reshape(len(weights), -1)
    return save(path, [len(weights)], [("Gemm", ["x", "w", "b"])], w=weights, b=bias)


def photos(folder, count=12, size=(24, 20)):
    rng = np.random.default_rng(1)
    folder.mkdir(parents=True)
    for i in range(count):
        coarse = Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8))
        coarse.resize(size, Image.Resampling.BILINEAR).save(
            folder / f"p{i}.{['png', 'JPG'][i % 2]}"
        )


def loans(folder, bias):
    """A model that approves by income and debt, and by `bias` times the sex."""
    rng = np.random.default_rng(2)
    rows = pd.DataFrame(
        {
            "age": rng.integers(18, 80, 300),
            "income": rng.normal(50, 15, 300).round(2),
            "debt": rng.normal(20, 8, 300).round(2),
            "children": rng.integers(0, 5, 300),
            "sex": rng.integers(0, 2, 300),
        }
    )
    weights = np.array([0.0, 0.1, -0.1, 0.05, bias])
    rows.assign(label=(rows @ weights > 3).astype(int)).to_csv(folder / "loans.csv", index=False)
    linear(folder / "loans.onnx", np.stack([0 * weights, weights], 1), [0, -3])
    return rows


def run_elsewhere(path, inputs):
    if inputs.ndim == 4:
        inputs = inputs.transpose(0, 3, 1, 2) / 255
    return onnxruntime.InferenceSession(path).run(None, {"x": inputs.astype(np.float32)})[0]


def quadrants(count=60, channels=1):
    """Images of 6x6 whose class is their brightest corner, and the weights that find it."""
    rng = np.random.default_rng(3)
    corner = np.add.outer(2 * (np.arange(6) // 3), np.arange(6) // 3)
    masks = np.stack([corner == label for label in range(4)])[..., None].repeat(channels, -1)
    labels = np.arange(count) % 4
    images = 90 + 10 * masks[labels] + rng.integers(0, 4, (count, 6, 6, channels))
    return images.astype(np.uint8), labels, masks.reshape(4, -1).T.astype(np.float32)


def save_images(folder, images, labels=None):
    for row, image in enumerate(images):
        place = folder if labels is None else folder / str(labels[row])
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.squeeze()).save(place / f"{row:03}.png")


def dense(path, shape, weights, bias=0, before=(), after=(), **more):
    """One dense layer on the flattened input. `before` starts from "x"; `after` are operators."""
    nodes = [*before, ("Flatten", [f"t{len(before) - 1}" if before else "x"])]
    nodes.append(("Gemm", [f"t{len(before)}", "w", "b"]))
    for operator, *operands in after:
        nodes.append((operator, [f"t{len(nodes) - 1}", *operands]))
    return save(path, shape, nodes, w=weights, b=bias + np.zeros(np.shape(weights)[1]), **more)
