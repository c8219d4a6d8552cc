"""Five ImageNet architectures with random weights, which cost the same as trained ones.

They are written to favour PyTorch: batch norms are already folded, activations and sums work in
place, and attention is one fused call.
"""

import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE = 224
CLASSES = 1000


def convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups)
    # Values and gradients must not fade to subnormal numbers, which are slow.
    nn.init.normal_(layer.weight, std=(1.5 / layer.weight[0].numel()) ** 0.5)
    return layer


def rectified(*shape: int, bounded: bool = False) -> nn.Module:
    return nn.Sequential(convolution(*shape), (nn.ReLU6 if bounded else nn.ReLU)(inplace=True))


def classifier(layers: list[nn.Module], width: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES))


class Sum(nn.Module):
    def __init__(self, branch: list[nn.Module], shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*branch), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x).add_(self.shortcut(x))


def resnet(depths: list[int], expansion: int) -> nn.Module:
    layers, inputs = [rectified(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        outputs = expansion * width
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            if expansion == 1:
                branch = [rectified(inputs, width, 3, stride), convolution(width, outputs, 3)]
            else:
                branch = [rectified(inputs, width, 1), rectified(width, width, 3, stride)]
                branch.append(convolution(width, outputs, 1))
            shortcut = convolution(inputs, outputs, 1, stride) if inputs != outputs else None
            layers += [Sum(branch, shortcut), nn.ReLU(inplace=True)]
            inputs = outputs
    return classifier(layers, inputs)


def mobilenet_v2() -> nn.Module:
    widths = [32, 16, *[24] * 2, *[32] * 3, *[64] * 4, *[96] * 3, *[160] * 3, 320]
    layers = [rectified(3, 32, 3, 2, bounded=True)]
    for inputs, outputs in pairwise(widths):
        wide = inputs if outputs == 16 else 6 * inputs
        stride = 2 if inputs != outputs and outputs in {24, 32, 64, 160} else 1
        block = [rectified(inputs, wide, 1, bounded=True)] if wide != inputs else []
        block += [rectified(wide, wide, 3, stride, wide, bounded=True)]
        block += [convolution(wide, outputs, 1)]
        layers += [Sum(block)] if inputs == outputs else block
    return classifier([*layers, rectified(320, 1280, 1, bounded=True)], 1280)


def vgg16() -> nn.Module:
    layers = []
    for stage in [(3, 64, 64), (64, 128, 128), (128, *[256] * 3), (256, *[512] * 3), [512] * 4]:
        layers += [*(rectified(*widths, 3) for widths in pairwise(stage)), nn.MaxPool2d(2)]
    layers.append(nn.Flatten())
    for inputs in [512 * 7 * 7, 4096]:
        layers += [nn.Linear(inputs, 4096), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Linear(4096, CLASSES))


class Encoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        widen, narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)

    def forward(self, x: Tensor) -> Tensor:
        batch, tokens, _ = x.shape
        parts = self.project(x).view(batch, tokens, 3, -1, 64).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(*parts.unbind())
        x = x + self.mix(heads.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class VisionTransformer(nn.Module):
    def __init__(self, width: int = 768, patch: int = 16) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, width, patch, patch)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1, 1 + (SIDE // patch) ** 2, width))
        self.encoders = nn.Sequential(*(Encoder(width) for _ in range(12)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, CLASSES))

    def forward(self, x: Tensor) -> Tensor:
        patches = self.embed(x).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(x.shape[0], -1, -1), patches], 1)
        return self.head(self.encoders(tokens + self.positions)[:, 0])


MODELS: dict[str, Callable[[], nn.Module]] = {
    "resnet18": lambda: resnet([2, 2, 2, 2], expansion=1),
    "resnet50": lambda: resnet([3, 4, 6, 3], expansion=4),
    "mobilenet_v2": mobilenet_v2,
    "vgg16": vgg16,
    "vit_b": VisionTransformer,
}


def build(name: str, path: Path) -> nn.Module:
    """The network with its channels last. It is also exported to `path`."""
    torch.manual_seed(0)
    network = MODELS[name]().eval().requires_grad_(False)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.zeros(1, 3, SIDE, SIDE),), path, dynamo=False)
    return network.to(memory_format=torch.channels_last)


def evaluate(network: Callable[[Tensor], Tensor], images: Tensor, batch: int) -> int:
    """One forward pass, and the gradient of one logit by the input."""
    x = images[:batch].detach().requires_grad_()
    return len(torch.autograd.grad(network(x)[:, 0].sum(), x)[0])
