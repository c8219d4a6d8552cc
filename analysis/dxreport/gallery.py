"""Examples of findings: seed, finding and their difference."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.image import imsave
from numpy.typing import NDArray

from dxreport.cells import cell
from dxreport.curves import series_names
from dxreport.figures import COLOURS
from dxreport.marked_words import Marked, marked
from dxreport.result import Result
from dxreport.tensor_plots import tensor_pictures

MOST_EXAMPLES = 12
MOST_CANDIDATES = 600
MOST_CHANGES = 3
MOST_VALUES = 8
ARROW_HEAD = 20  # its length, in pixels


@dataclass(frozen=True)
class Example:
    arm: str
    seed: str
    label: str  # empty where there is none
    step: int
    l1: str
    confirmed: bool
    remark: str
    answers: list[tuple[str, str, str]]  # model, answer, and the colour of its line if it has one
    pictures: list[bytes]  # PNG: seed, finding, difference
    texts: list[Marked]  # seed and finding
    changes: list[tuple[str, str, str]]  # of a table's features: name, from, to
    gain: int  # what the difference is multiplied by
    twin: str  # how it differs, and its answers; empty where there is none
    mutations: str  # the steps from the seed; likewise


def choose(result: Result) -> list[int]:
    """Rows of the findings: each arm's first ones in turn, so none is picked for its looks.

    Repeats are left out. Those that are blank or not confirmed come after an arm's others.
    """
    found = result.findings[result.findings.step > 0]
    found = found.assign(arm=series_names(result)[found.trial].to_numpy())
    found = found.groupby("arm").head(max(1, MOST_CANDIDATES // max(1, found.arm.nunique())))
    inputs = result.inputs(list(found.index)) if len(found) else np.empty(0)
    are_texts = result.input_kind == "text"
    found = found.assign(
        content=[one if are_texts else one.tobytes() for one in inputs],
        is_blank=[not are_texts and one.min() == one.max() for one in inputs],
    ).drop_duplicates(["arm", "content"])
    telling_first = found.sort_values(["is_blank", "confirmed"], ascending=[True, False])
    turn = telling_first.groupby("arm").cumcount().sort_index()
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


def _gain(seed: NDArray[np.uint8], image: NDArray[np.uint8]) -> int:
    """The largest whole factor that keeps the difference within the range."""
    return 255 // max(int(np.abs(image.astype(np.int64) - seed).max()), 1)


def _difference(seed: NDArray[np.uint8], image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Red is brighter and blue darker, by the channel that changed most."""
    change = _gain(seed, image) * (image.astype(np.float64) - seed)
    largest = np.take_along_axis(change, np.abs(change).argmax(-1, keepdims=True), -1)[..., 0]
    return np.asarray(mpl.colormaps["bwr"](0.5 + largest / 510, bytes=True), np.uint8)[..., :3]


def draw_angles(image: NDArray[np.uint8], angles: list[float]) -> NDArray[np.uint8]:
    """An arrow from the bottom centre for each, in radians from ahead; left is positive."""
    zoom = max(1, 300 // max(image.shape[:2]))
    canvas = image.repeat(zoom, 0).repeat(zoom, 1)
    height, width = canvas.shape[:2]
    up, left = np.meshgrid(height - np.arange(height), width / 2 - np.arange(width), indexing="ij")
    for index, angle in enumerate(angles):
        if not np.isfinite(angle):
            continue
        along = up * np.cos(angle) + left * np.sin(angle)
        across = left * np.cos(angle) - up * np.sin(angle)
        to_tip = 0.6 * height - along
        half_width = np.where(to_tip < ARROW_HEAD, to_tip / 2, 2)
        arrow = (np.abs(across) < half_width) & (along > 0)
        canvas[arrow] = np.array(mpl.colors.to_rgb(COLOURS[index % len(COLOURS)])) * 255
    return canvas


def _cells(result: Result, row: NDArray[Any], features: Sequence[int]) -> list[str]:
    """Only a plain real number is rounded."""
    values = [result.values_of(int(i), row[[i]])[0] for i in features]
    encoded = set(result.encodings.feature[result.encodings.needs_doubles == 1])
    return [
        (str(value) if i in encoded and np.isfinite(row[i]) else cell(value)) or "nothing"
        for i, value in zip(features, values, strict=True)
    ]


def _changes(result: Result, seed: NDArray[Any], row: NDArray[Any]) -> list[tuple[str, str, str]]:
    size = np.nan_to_num(np.abs(row - seed)) / result.features["scale"].to_numpy()
    changed = [int(i) for i in np.argsort(-size, kind="stable")[:MOST_CHANGES] if size[i] > 0]
    names = [str(result.features.name[i]) for i in changed]
    return list(
        zip(names, _cells(result, seed, changed), _cells(result, row, changed), strict=True)
    )


def _label(result: Result, value: float) -> str:
    return result.classes[int(value)] if 0 <= value < len(result.classes) else cell(value)


def _answer(result: Result, answer: NDArray[Any]) -> str:
    if np.isinf(answer).any():
        return "not finite"
    if result.output_kind == "classes":
        return _label(result, float(answer[0]))
    if result.output_kind == "tags":
        names = result.classes if len(result.classes) == len(answer) else range(len(answer))
        return " + ".join(str(names[tag]) for tag in np.flatnonzero(answer)) or "no tags"
    shown = [cell(float(value)) for value in answer[:MOST_VALUES]]
    return " ".join(shown + ["..."] * (len(answer) > MOST_VALUES))


def _remark(result: Result, row: int) -> str:
    finding = result.findings.iloc[row]
    remarks = [] if finding.confirmed else ["not confirmed"]
    if finding.strangeness > 1:
        remarks.append("invalid by a model's estimate")
    if finding.non_finite:
        where = result.non_finite[result.non_finite.finding == row].iloc[0]
        model = result.models_of(int(finding.trial))[where.model]
        remarks.append(f"NaN or infinity from {model}'s {where.layer} on")
    return "".join(f", {remark}" for remark in remarks)


def _twin(result: Result, row: int, found: NDArray[Any], models: list[str]) -> str:
    if (changes := result.twins[result.twins.finding == row]).empty:
        return ""
    outputs = (
        result.twin_outputs[result.twin_outputs.finding == row]
        .output.to_numpy()
        .reshape(len(models), -1)
    )
    changed, twin = list(changes.feature), found.copy()
    twin[changed] = changes.value
    cells = zip(changed, _cells(result, twin, changed), _cells(result, found, changed), strict=True)
    features = ", ".join(
        f"{result.features.name[i]} = {new} in place of {old}" for i, new, old in cells
    )
    answers = ", ".join(
        f"{model}: {_answer(result, output)}" for model, output in zip(models, outputs, strict=True)
    )
    return f"Its twin, with {features}, gets {answers}"


def _mutations(result: Result, row: int) -> str:
    steps = result.mutations[result.mutations.finding == row].to_dict("records")
    if result.input_kind == "text":
        return ", ".join(f"{step['mutator']} in word {step['parameter'] + 1:.0f}" for step in steps)
    return ", then ".join(f"{step['mutator']} {step['parameter']:g}" for step in steps)


def example(result: Result, row: int, arm: str) -> Example:
    finding = result.findings.iloc[row]
    seed, found = result.seeds([row])[0], result.inputs([row])[0]
    models = result.models_of(int(finding.trial))
    output = result.outputs([row])[0, : len(models)].reshape(len(models), -1)
    steers = result.settings.get("oracle", {}).get("opposite_signs", False)
    pictures = []
    if result.input_kind == "tensor":
        pictures = tensor_pictures(
            seed, found, result.channel_axis, result.features.scale.to_numpy()
        )
    if result.input_kind == "image":
        shown = draw_angles(_as_rgb(found), output[:, 0].tolist()) if steers else _as_rgb(found)
        pictures = [_png(_as_rgb(seed)), _png(shown), _png(_difference(seed, found))]
    truth = float(result.seed_values([row])[0])
    return Example(
        arm=arm,
        seed=result.seed_names([row])[0] or str(int(finding.seed)),
        label="" if np.isnan(truth) else _label(result, truth),
        step=int(finding.step),
        l1=cell(float(finding.l1)),
        confirmed=bool(finding.confirmed),
        remark=_remark(result, row),
        answers=[
            (model, _answer(result, value), COLOURS[i % len(COLOURS)] if steers else "")
            for i, (model, value) in enumerate(zip(models, output, strict=True))
        ],
        pictures=pictures,
        texts=list(marked(seed, found)) if result.input_kind == "text" else [],
        changes=_changes(result, seed, found) if result.input_kind == "table" else [],
        gain=_gain(seed, found) if result.input_kind == "image" else 1,
        twin=_twin(result, row, found, models),
        mutations=_mutations(result, row),
    )


def real_examples(result: Result) -> list[Example]:
    """A gate's inputs that needed no search, which it stores with the worst first."""
    if not result.has_inputs or "gate_checks" not in result.tables:
        return []
    rows = result.findings.query("step == 0").drop_duplicates("seed").index[:MOST_EXAMPLES]
    return [example(result, row, "") for row in rows]


def examples(result: Result) -> list[Example]:
    if not result.has_inputs:
        return []
    names = series_names(result)
    return [example(result, row, names[result.findings.trial[row]]) for row in choose(result)]
