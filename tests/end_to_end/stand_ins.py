"""Small stand-ins for the files that shipped experiments leave to their user."""

import numpy as np
import own
import texts


def classifier(path, seed, *ending):
    """Of 224 by 224 pixels and 10 classes. Those of different seeds nearly agree."""
    shared, rng = np.random.default_rng(0), np.random.default_rng(seed)
    nodes = [
        ("Conv", ["x", "k"], {"strides": [8, 8]}),
        ("Relu", ["t0"]),
        ("AveragePool", ["t1"], {"kernel_shape": [7, 7], "strides": [7, 7]}),
        ("Flatten", ["t2"]),
        ("MatMul", ["t3", "w"]),
        *ending,
    ]
    kernel = shared.normal(0, 0.1, (4, 3, 8, 8)) + rng.normal(0, 0.005, (4, 3, 8, 8))
    own.save(path, [3, 224, 224], nodes, k=kernel, w=shared.normal(0, 0.2, (64, 10)))


def write_stand_ins(folder):
    """Fills a folder that goes in front of DXRUN_DATA."""
    for name in ["photos", "images"]:
        own.photos(folder / name, size=(320, 256))
    (folder / "photos/classes.txt").write_text("".join(f"class{i}\n" for i in range(10)))
    (folder / "imagenet").mkdir()
    for seed, name in enumerate(["vgg16", "vgg19", "resnet50", "resnet18", "resnet18_int8"], 1):
        classifier(folder / f"imagenet/{name}.onnx", seed, ("Softmax", ["t4"]))
    classifier(folder / "model.onnx", 1)
    texts.bag_of_words(folder / "distilbert-sst2/model.onnx")
    return folder
