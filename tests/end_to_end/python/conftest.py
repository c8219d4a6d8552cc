import copy
import os

import own
import pytest
import torch


@pytest.fixture
def in_the_shells_place(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)
    monkeypatch.setattr(os, "environ", shell.env)


@pytest.fixture(scope="module")
def subjects():
    """Colour images with channels first, a model of their brightest corner, and a coarser copy."""
    images, labels, masks = own.quadrants(120, channels=3)
    torch.manual_seed(0)
    nn = torch.nn
    net = nn.Sequential(
        nn.Conv2d(3, 3, 1), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(108, 4)
    )
    with torch.no_grad():
        net[0].weight[:], net[0].bias[:] = torch.eye(3)[..., None, None], 0
        corners = torch.tensor(masks.T.reshape(4, 6, 6, 3)).permute(0, 3, 1, 2).flatten(1)
        net[4].weight[:] = corners + 0.01 * torch.randn(4, 108)
        quantised = copy.deepcopy(net)
        quantised[4].weight[:] = corners
    images = torch.tensor(images / 255, dtype=torch.float32).permute(0, 3, 1, 2)
    return {"net": net, "quantised": quantised, "images": images, "labels": torch.tensor(labels)}
