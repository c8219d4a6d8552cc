"""Narrow networks in PyTorch, whose modules have the names of the published ones."""

from collections import OrderedDict

import torch
from torch import nn
from torch.nn import functional

CLASSES = 1000


def named(**modules):
    return nn.Sequential(OrderedDict(modules))


def conv(inputs, outputs, side, stride=1, groups=1):
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)


def pooled():
    return named(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten())


def randomised(network):
    """A fresh batch normalisation does nothing, and small weights let the input fade away."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)
        if isinstance(module, nn.BatchNorm2d | nn.LayerNorm):
            nn.init.uniform_(module.weight, 0.5, 1.5)
        if isinstance(module, nn.BatchNorm2d):
            nn.init.normal_(module.running_mean, std=0.2)
            nn.init.uniform_(module.running_var, 0.5, 1.5)
        if getattr(module, "bias", None) is not None:
            nn.init.normal_(module.bias, std=0.2)
    return network.eval()


def vgg():
    features = []
    for inputs, depth in [(3, 1), (4, 2), (4, 1), (4, 3), (4, 2)]:
        for _ in range(depth):
            features += [nn.Conv2d(inputs, 4, 3, padding=1), nn.ReLU()]
        features.append(nn.MaxPool2d(2))
    return named(
        features=nn.Sequential(*features),
        pre_logits=named(
            fc1=nn.Conv2d(4, 8, 7), act1=nn.ReLU(), fc2=nn.Conv2d(8, 8, 1), act2=nn.ReLU()
        ),
        head=named(global_pool=pooled(), fc=nn.Linear(8, CLASSES)),
    )


class Residual(nn.Module):
    def __init__(self, sides, stride):
        super().__init__()
        for number, side in enumerate(sides, 1):
            strides = number == sides.index(3) + 1
            self.add_module(f"conv{number}", conv(4, 4, side, stride if strides else 1))
            self.add_module(f"bn{number}", nn.BatchNorm2d(4))
            self.add_module(f"act{number}", nn.ReLU())
        self.downsample = nn.Sequential(*[conv(4, 4, 1, 2), nn.BatchNorm2d(4)] * (stride - 1))

    def forward(self, x):
        *layers, activation, downsample = self.children()
        y = x
        for layer in layers:
            y = layer(y)
        return activation(y + downsample(x))


def resnet(sides):
    stages = {
        f"layer{number}": nn.Sequential(Residual(sides, min(number, 2)), Residual(sides, 1))
        for number in (1, 2, 3, 4)
    }
    stem = {"conv1": conv(3, 4, 7, 2), "bn1": nn.BatchNorm2d(4), "act1": nn.ReLU()}
    head = {"global_pool": pooled(), "fc": nn.Linear(4, CLASSES)}
    return named(**stem, maxpool=nn.MaxPool2d(3, 2, 1), **stages, **head)


class NormAndActivation(nn.BatchNorm2d):
    def __init__(self, width, activation):
        super().__init__(width)
        self.act = activation()

    def forward(self, x):
        return self.act(super().forward(x))


class Excite(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv_reduce, self.act1 = nn.Conv2d(width, 2, 1), nn.ReLU()
        self.conv_expand, self.gate = nn.Conv2d(2, width, 1), nn.Hardsigmoid()

    def forward(self, x):
        return x * self.gate(self.conv_expand(self.act1(self.conv_reduce(x.mean((2, 3), True)))))


class Skipped(nn.Sequential):
    def forward(self, x):
        return super().forward(x) + x


def inverted(inputs, outputs, side, stride, activation):
    layers = OrderedDict(
        conv_pw=conv(inputs, 8, 1),
        bn1=NormAndActivation(8, activation),
        conv_dw=conv(8, 8, side, stride, groups=8),
        bn2=NormAndActivation(8, activation),
        se=Excite(8) if activation is nn.Hardswish else nn.Identity(),
        conv_pwl=conv(8, outputs, 1),
        bn3=nn.BatchNorm2d(outputs),
    )
    return (Skipped if (inputs, stride) == (outputs, 1) else nn.Sequential)(layers)


def mobilenet():
    first = named(
        conv_dw=conv(4, 4, 3, 2, groups=4),
        bn1=NormAndActivation(4, nn.ReLU),
        se=Excite(4),
        conv_pw=conv(4, 4, 1),
        bn2=nn.BatchNorm2d(4),
    )
    stages = [
        [first],
        [inverted(4, 4, 3, 2, nn.ReLU), inverted(4, 4, 3, 1, nn.ReLU)],
        [inverted(4, 4, 5, 2, nn.Hardswish)],
        [inverted(4, 6, 5, 1, nn.Hardswish), inverted(6, 6, 5, 1, nn.Hardswish)],
        [inverted(6, 6, 5, 2, nn.Hardswish)],
        [named(conv=conv(6, 8, 1), bn1=NormAndActivation(8, nn.Hardswish))],
    ]
    return named(
        conv_stem=conv(3, 4, 3, 2),
        bn1=NormAndActivation(4, nn.Hardswish),
        blocks=nn.Sequential(*(nn.Sequential(*blocks) for blocks in stages)),
        global_pool=named(pool=nn.AdaptiveAvgPool2d(1)),
        conv_head=nn.Conv2d(8, 8, 1),
        act2=nn.Hardswish(),
        flatten=nn.Flatten(),
        classifier=nn.Linear(8, CLASSES),
    )


class Vit(nn.Module):
    def __init__(self):
        from transformers import ViTConfig, ViTForImageClassification

        super().__init__()
        config = ViTConfig(
            hidden_size=8,
            intermediate_size=12,
            num_hidden_layers=2,
            num_attention_heads=2,
            patch_size=56,
            initializer_range=0.3,
            id2label={index: f"kind {index}, synonym" for index in range(CLASSES)},
            attn_implementation="eager",
        )
        self.inner = ViTForImageClassification(config)

    def forward(self, pixels):
        return self.inner(pixel_values=pixels).logits


class CifarBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.extra = (outputs - inputs) // 2
        self.conv1, self.bn1 = conv(inputs, outputs, 3, outputs // inputs), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        if self.extra:
            x = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.extra, self.extra))
        return torch.relu(x + y)


def cifar_resnet(depth):
    stages = {
        f"layer{number}": nn.Sequential(
            *(CifarBlock(width if place else inputs, width) for place in range(depth))
        )
        for number, (inputs, width) in enumerate([(4, 4), (4, 8), (8, 16)], 1)
    }
    stem = {"conv1": conv(3, 4, 3), "bn1": nn.BatchNorm2d(4), "relu": nn.ReLU()}
    return named(**stem, **stages, pool=pooled(), linear=nn.Linear(16, 10))
