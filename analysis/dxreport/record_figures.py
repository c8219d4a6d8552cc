"""The figures of the replication record's summary."""

import html
import io
import os
from collections.abc import Callable
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.image import imread

from dxreport.figures import COLOURS, STYLE, Plot
from dxreport.gallery import example
from dxreport.result import Result, ResultError

FINDINGS_SHOWN = 20
SHOWN_FOR_EACH_CONSTRAINT = 2
CONSTRAINTS_IN_WORDS = {
    "light": "The light changes",
    "occl": "One rectangle changes",
    "blackout": "Small rectangles darken",
}
MEASURES_IN_WORDS = {
    "doubt": "1 less the top probability",
    "placebo": "a hash of the input",
    "nc": "neuron coverage",
    "kmnc": "sections of each neuron's range",
    "nbc": "neurons outside their range",
    "snac": "neurons above their range",
    "tknc": "top neurons of each layer",
    "lsc": "surprise, by likelihood",
    "dsc": "surprise, by distance",
    "mdsc": "surprise, by Mahalanobis distance",
    "nearest": "outputs unlike earlier ones",
    "nlc": "covariance of each layer",
    "tknp": "patterns of top neurons",
    "cc": "layers unlike earlier ones",
    "lscd": "distance to the true class",
    "idc": "an autoencoder's dimensions",
    "risk": "distinct risk",
}


def _sample_of_findings(result: Result) -> Figure:
    """Evenly spaced over a search, so that blank ones appear as often as they occur."""
    trials = result.trials.drop_duplicates("generator.mode")
    figure = Figure(figsize=(9, 1.25 * len(trials)), layout="constrained")
    for place, trial in enumerate(trials.index):
        findings = result.findings.query("confirmed == 1 and step > 0")
        own = findings.index[findings.trial == trial]
        rows = own[np.unique(np.arange(FINDINGS_SHOWN) * len(own) // FINDINGS_SHOWN)]
        axes = figure.add_subplot(len(trials), 1, place + 1)
        pairs = np.concatenate([result.seeds(rows), result.inputs(rows)], axis=1)[..., 0]
        framed = np.pad(pairs, ((0, 0), (1, 1), (1, 1)), constant_values=128)
        axes.imshow(np.hstack(list(framed)), cmap="gray", vmin=0, vmax=255)
        mode = trials.loc[trial, "generator.mode"]
        axes.set_title(
            f"Mode {mode}: {len(rows)} of {len(own):,} findings, evenly spaced, "
            "each below the image that it started from",
            loc="left",
        )
        axes.set_axis_off()
    return figure


def _tracking_of_faults(result: Result) -> Figure:
    table = result.tables["adequacy"].query("against == 'fault_clusters'")
    table = table[table["size"] == table["size"].min()]
    order = table.query("suites == 'redundant'").sort_values("rho").measure
    names = [
        f"{MEASURES_IN_WORDS[name]} ({name})"
        if name in MEASURES_IN_WORDS
        else name.replace("_", " ")
        for name in order
    ]
    is_control = order.str.contains("doubt|placebo|distinct_inputs|diversity")
    figure = Figure(figsize=(9, 5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    titles = {"random": "Random test images", "redundant": "With copies and near-copies"}
    for axes, (suites, title) in zip(panels, titles.items(), strict=True):
        rows = table[table.suites == suites].set_index("measure").loc[order]
        axes.barh(
            names,
            rows.rho,
            xerr=[rows.rho - rows.rho_low, rows.rho_high - rows.rho],
            color=np.where(is_control, COLOURS[1], COLOURS[0]),
        )
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_title(title, loc="left")
    figure.supxlabel(
        f"Spearman's rho with the fault clusters in {table['size'].iloc[0]} inputs "
        f"({table.model.iloc[0]}), and its 95% interval. Orange: controls",
        fontsize="medium",
    )
    return figure


def _under_each_constraint(result: Result, credit_of: Callable[[str], str]) -> Figure:
    """DeepXplore's Figure 8, with the first findings so that none is picked for its looks."""
    figure = Figure(figsize=(10, 3.5 * len(result.trials)), layout="constrained")
    findings = result.findings.query("confirmed == 1 and step > 0")
    bands = figure.subfigures(len(result.trials), 1, squeeze=False)[:, 0]
    for band, (trial, name) in zip(bands, result.trials["constraint.name"].items(), strict=True):
        own = findings.index[findings.trial == trial]
        shown = own[:SHOWN_FOR_EACH_CONSTRAINT]
        title = f"{CONSTRAINTS_IN_WORDS[name]} ({name}): {len(shown)} of {len(own)} findings"
        band.suptitle(title, x=0.005, ha="left", fontweight="bold")
        for place, row in enumerate(shown):
            one = example(result, row, "")
            left, right = (band.add_subplot(1, 4, 2 * place + side) for side in (1, 2))
            for axes, picture in zip((left, right), one.pictures, strict=False):
                axes.imshow(imread(io.BytesIO(picture)))
                axes.set_axis_off()
            lines = [(left, 0, f"Seed: {one.label.split(',')[0]}", "")]
            lines += [
                (right, line, f"{model}: {answer.split(',')[0]}", colour)
                for line, (model, answer, colour) in enumerate(one.answers)
            ]
            for axes, line, text, colour in lines:
                offset = (0, -11 * (line + 1))
                axes.annotate(
                    text, (0, 0), offset, "axes fraction", "offset points", color=colour or "black"
                )
            left.annotate(
                credit_of(one.seed),
                (0, 0),
                (0, -16),
                "axes fraction",
                "offset points",
                fontsize=5.5,
                va="top",
            )
    return figure


def _photographs(result: Result) -> Figure:
    folders = os.environ.get("DXRUN_DATA", "").split(os.pathsep)
    files = [path for folder in folders if (path := Path(folder, "nips2017/credits.csv")).exists()]
    if not files:
        raise ResultError("to show the photographs, DXRUN_DATA must have nips2017/credits.csv")
    sources = pd.read_csv(files[0], index_col="file")

    def credit_of(seed: str) -> str:
        source = sources.loc[Path(seed).name]
        # The competition's list writes names with HTML's entities, and UTF-8 bytes in octal.
        raw = source.author.encode().decode("unicode_escape").encode("latin-1")
        author = html.unescape(raw.decode())
        return f"Photograph by {author}\n{source.page}\n{source.licence}".replace("https://", "")

    figure = _under_each_constraint(result, credit_of)
    figure.supxlabel(
        "\nEach photograph is scaled on the left, and also changed on the right", fontsize="medium"
    )
    return figure


def _steering(result: Result) -> Figure:
    figure = _under_each_constraint(result, lambda _: "")
    figure.supxlabel(
        "Frames from Udacity's simulator. Steering is positive to the left", fontsize="medium"
    )
    return figure


# By the command that the figure belongs to.
FIGURES: dict[str, Callable[[Result], Figure]] = {
    "dxrun experiments/mnist_table.toml": _sample_of_findings,
    "dxrun experiments/cifar10_adequacy.toml": _tracking_of_faults,
    "dxrun experiments/imagenet_constraints.toml": _photographs,
    "dxrun experiments/driving_constraints.toml --set oracle.threshold=0.1"
    " --set generator.max_steps=150 --set seeds.count=60": _steering,
}


def figure_of(result: Result, command: str) -> bytes | None:
    """As a PNG file, where the summary shows one of that command."""
    if command not in FIGURES:
        return None
    with mpl.rc_context(STYLE | {"savefig.dpi": 130}):
        return Plot(result.name, "", FIGURES[command](result)).encoded("png")
