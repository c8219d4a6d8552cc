"""The figures of the replication record's summary."""

from collections.abc import Callable

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from dxreport.figures import COLOURS, STYLE, Plot
from dxreport.result import Result

FINDINGS_SHOWN = 20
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


# By the command that the figure belongs to.
FIGURES: dict[str, Callable[[Result], Figure]] = {
    "dxrun experiments/mnist_table.toml": _sample_of_findings,
    "dxrun experiments/cifar10_adequacy.toml": _tracking_of_faults,
}


def figure_of(result: Result, command: str) -> bytes | None:
    """As a PNG file, where the summary shows one of that command."""
    if command not in FIGURES:
        return None
    with mpl.rc_context(STYLE | {"savefig.dpi": 130}):
        return Plot(result.name, "", FIGURES[command](result)).encoded("png")
