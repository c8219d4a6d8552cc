"""timm's convolutional networks for ImageNet. Their depths and widths follow from the weights."""

from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

from dxrun.pretrained.graph import INPUT
from dxrun.pretrained.traced import Traced, scope_of, window

SIDE = 224
# The activation of each stage of MobileNetV3-Small, and the stride of its first block.
MOBILENET_STAGES = [("Relu", 2), ("Relu", 2), ("HardSwish", 2), ("HardSwish", 1), ("HardSwish", 2)]


def _blocks(net: Traced, stage: str, member: str) -> Iterator[str]:
    return takewhile(lambda one: net.has(f"{one}.{member}"), (f"{stage}.{i}" for i in count()))


def _pooled(net: Traced, x: str, scope: str) -> str:
    x = net.add("GlobalAveragePool", f"{scope}/pool", x)
    return net.add("Flatten", f"{scope}/flatten", x, axis=1)


def export_vgg(files: Sequence[Path], target: Path) -> None:
    net, x, index = Traced(files[0]), INPUT, 0
    while net.has(f"features.{index}"):
        x = net.add("Relu", scope_of(f"features.{index + 1}"), net.conv(x, f"features.{index}"))
        index += 2
        if not net.has(f"features.{index}"):
            x = net.add("MaxPool", scope_of(f"features.{index}"), x, **window(2, 2, pad=False))
            index += 1
    for number in (1, 2):
        x = net.conv(x, f"pre_logits.fc{number}", pad=False)
        x = net.add("Relu", f"/pre_logits/act{number}", x)
    net.classify_and_save(_pooled(net, x, "/head/global_pool"), "/head/fc", "head.fc", SIDE, target)


def _residual_block(net: Traced, x: str, block: str, stride: int) -> str:
    depth = 3 if net.has(f"{block}.conv3") else 2
    y = x
    for number in range(1, depth + 1):
        own_stride = stride if number == depth - 1 else 1
        y = net.conv(y, f"{block}.conv{number}", f"{block}.bn{number}", own_stride)
        if number == depth:
            if net.has(f"{block}.downsample.0"):
                x = net.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            y = net.add("Add", scope_of(block), y, x)
        y = net.add("Relu", scope_of(f"{block}.act{number}"), y)
    return y


def export_resnet(files: Sequence[Path], target: Path) -> None:
    net = Traced(files[0])
    x = net.add("Relu", "/act1", net.conv(INPUT, "conv1", "bn1", stride=2))
    x = net.add("MaxPool", "/maxpool", x, **window(3, 2, pad=True))
    for stage in (1, 2, 3, 4):
        for place, block in enumerate(_blocks(net, f"layer{stage}", "conv1")):
            x = _residual_block(net, x, block, 2 if stage > 1 and place == 0 else 1)
    net.classify_and_save(_pooled(net, x, "/global_pool"), "/fc", "fc", SIDE, target)


def _squeeze_and_excite(net: Traced, x: str, module: str) -> str:
    scope = scope_of(module)
    y = net.add("ReduceMean", scope, x, axes=[2, 3], keepdims=1)
    y = net.add("Relu", f"{scope}/act1", net.conv(y, f"{module}.conv_reduce"))
    y = net.add("HardSigmoid", f"{scope}/gate", net.conv(y, f"{module}.conv_expand"), alpha=1 / 6)
    return net.add("Mul", scope, x, y)


def _inverted_block(net: Traced, x: str, block: str, activation: str, stride: int) -> str:
    expands = net.has(f"{block}.conv_pwl")
    *inner, last = ["conv_pw", "conv_dw", "conv_pwl"] if expands else ["conv_dw", "conv_pw"]
    shapes = [net.weights[f"{block}.{conv}.weight"].shape for conv in (*inner, last)]
    y = x
    for number, conv in enumerate(inner, 1):
        own_stride, group = (stride, shapes[-2][0]) if conv == "conv_dw" else (1, 1)
        y = net.conv(y, f"{block}.{conv}", f"{block}.bn{number}", own_stride, group=group)
        y = net.add(activation, scope_of(f"{block}.bn{number}.act"), y)
    if net.has(f"{block}.se.conv_reduce"):
        y = _squeeze_and_excite(net, y, f"{block}.se")
    y = net.conv(y, f"{block}.{last}", f"{block}.bn{len(shapes)}")
    keeps_shape = stride == 1 and shapes[0][1] == shapes[-1][0]
    return net.add("Add", scope_of(block), y, x) if keeps_shape else y


def export_mobilenet(files: Sequence[Path], target: Path) -> None:
    net = Traced(files[0])
    x = net.add("HardSwish", "/bn1/act", net.conv(INPUT, "conv_stem", "bn1", stride=2))
    for stage, (activation, stride) in enumerate(MOBILENET_STAGES):
        for place, block in enumerate(_blocks(net, f"blocks.{stage}", "conv_dw")):
            x = _inverted_block(net, x, block, activation, stride if place == 0 else 1)
    x = net.conv(x, "blocks.5.0.conv", "blocks.5.0.bn1")
    x = net.add("HardSwish", scope_of("blocks.5.0.bn1.act"), x)
    x = net.conv(net.add("GlobalAveragePool", "/global_pool/pool", x), "conv_head")
    x = net.add("Flatten", "/flatten", net.add("HardSwish", "/act2", x), axis=1)
    net.classify_and_save(x, "/classifier", "classifier", SIDE, target)
