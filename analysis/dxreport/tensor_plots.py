"""Pictures of a tensor's seed, finding and difference."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

MOST_LINES = 8


def _as_rows(tensor: NDArray[Any], channel_axis: int) -> NDArray[Any]:
    """Its longest axis runs along the rows, unless that is the channels' and there is another."""
    axes = [axis for axis in range(tensor.ndim) if axis != channel_axis or tensor.ndim == 1]
    along = max(reversed(axes), key=lambda axis: tensor.shape[axis])
    return np.moveaxis(tensor, along, -1).reshape(-1, tensor.shape[along])


def tensor_pictures(
    seed: NDArray[Any], found: NDArray[Any], channel_axis: int, scales: NDArray[Any]
) -> list[bytes]:
    """As PNG. Channels that have scales of their own are shown in those, about the seed's mean."""
    parts = {"seed": seed, "finding": found, "difference": found - seed}
    if channel_axis >= 0 and seed.ndim > 1:
        others = tuple(axis for axis in range(seed.ndim) if axis != channel_axis)
        centre, scale = seed.mean(others, keepdims=True), np.expand_dims(scales, others)
        parts = {
            f"{name}, in each channel's scale": (part - centre * (name != "difference")) / scale
            for name, part in parts.items()
        }
    rows = [_as_rows(part, channel_axis) for part in parts.values()]
    shared = min(rows[0].min(), rows[1].min()), max(rows[0].max(), rows[1].max())
    reach = np.abs(rows[2]).max()
    pictures = []
    for name, values in zip(parts, rows, strict=True):
        is_change = name.startswith("difference")
        low, high = (-reach, reach) if is_change else shared
        figure = Figure(figsize=(3.4, 1.2), layout="constrained")
        axes = figure.subplots()
        if len(values) <= MOST_LINES:
            axes.plot(values.T, linewidth=0.7)
            axes.update_datalim([(0, low), (0, high)])
        else:
            colours = "bwr" if is_change else "viridis"
            image = axes.imshow(values, aspect="auto", cmap=colours, vmin=low, vmax=high)
            figure.colorbar(image).ax.tick_params(labelsize=6)
        axes.set_title(name, fontsize=7)
        axes.tick_params(labelsize=6)
        figure.savefig(buffer := io.BytesIO(), format="png", metadata={"Software": "dxreport"})
        pictures.append(buffer.getvalue())
    return pictures
