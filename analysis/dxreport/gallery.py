"""Examples of findings: seed, finding and their difference."""

import io
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
from matplotlib.image import imsave
from numpy.typing import NDArray

from dxreport.cells import cell
from dxreport.curves import series_names
from dxreport.result import Result

MOST_EXAMPLES = 12


@dataclass(frozen=True)
class Example:
    arm: str
    seed: int
    label: int
    step: int
    l1: str
    confirmed: bool
    answers: list[tuple[str, str]]  # model and class
    pictures: list[bytes]  # PNG: seed, finding, difference


def choose(result: Result) -> list[int]:
    """Rows of the findings: each arm's first ones in turn, so none is picked for its looks."""
    found = result.findings[result.findings.step > 0]
    turn = found.groupby(series_names(result)[found.trial].to_numpy()).cumcount()
    last = int(turn.sort_values(kind="stable").iloc[:MOST_EXAMPLES].max()) if len(turn) else 0
    rows = turn[turn <= last].index.to_numpy()
    spread = np.linspace(0, len(rows) - 1, min(len(rows), MOST_EXAMPLES)).round().astype(int)
    return [int(row) for row in rows[spread]]


def _png(rgb: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    imsave(buffer, np.ascontiguousarray(rgb), format="png", metadata={"Software": "dxreport"})
    return buffer.getvalue()


def _as_rgb(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return image[..., :3] if image.shape[-1] >= 3 else np.repeat(image[..., :1], 3, axis=-1)


def _difference(seed: NDArray[np.uint8], image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Red is brighter and blue darker, by the channel that changed most, on the full range."""
    change = image.astype(np.float64) - seed
    largest = np.take_along_axis(change, np.abs(change).argmax(-1, keepdims=True), -1)[..., 0]
    return np.asarray(mpl.colormaps["bwr"](0.5 + largest / 510, bytes=True), np.uint8)[..., :3]


def examples(result: Result) -> list[Example]:
    rows = choose(result)
    if not rows or not result.has_inputs:
        return []
    names = series_names(result)
    stored = zip(
        result.findings.iloc[rows].to_dict("records"),
        result.seeds(rows),
        result.seed_labels(rows),
        result.inputs(rows),
        result.outputs(rows),
        strict=True,
    )
    return [
        Example(
            arm=names[finding["trial"]],
            seed=finding["seed"],
            label=int(label),
            step=finding["step"],
            l1=cell(float(finding["l1"])),
            confirmed=bool(finding["confirmed"]),
            answers=list(
                zip(result.models_of(finding["trial"]), map(cell, output.tolist()), strict=False)
            ),
            pictures=[_png(_as_rgb(seed)), _png(_as_rgb(image)), _png(_difference(seed, image))],
        )
        for finding, seed, label, image, output in stored
    ]
