"""Guide by measure: does guiding by one criterion raise another?"""

from collections.abc import Iterator

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from dxreport.comparison import AGAINST_UNGUIDED, Comparison
from dxreport.figures import STYLE, Plot, mark_stand_ins


def heat_maps(comparison: Comparison) -> Iterator[Plot]:
    tests = comparison.tests[comparison.tests.family == AGAINST_UNGUIDED]
    for prefix, what in [("gain ", "Coverage gain"), ("equal ", "Coverage at equal suite size")]:
        own = tests[tests.quantity.str.startswith(prefix)]
        if own.empty:
            continue
        arms, quantities = list(own.arm.unique()), list(own.quantity.unique())
        cells = own.set_index(["arm", "quantity"])
        effects = cells.a12.unstack().loc[arms, quantities]
        decided = cells.verdict.isin(["better", "worse"]).unstack().loc[arms, quantities]
        with mpl.rc_context(STYLE):
            size = (3.5 + 0.36 * len(quantities), 1.6 + 0.22 * len(arms))
            figure = Figure(figsize=size, layout="constrained")
            axes = figure.add_subplot()
            colours = mpl.colormaps["RdBu"].with_extremes(bad="#bbbbbb")
            image = axes.pcolormesh(effects.to_numpy(), cmap=colours, vmin=0, vmax=1)
            rows, columns = np.nonzero(decided.to_numpy())
            axes.scatter(columns + 0.5, rows + 0.5, 14, "white", edgecolors="black", linewidths=0.6)
            labels = [quantity.removeprefix(prefix) for quantity in quantities]
            axes.set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=45, ha="right")
            axes.set_yticks(np.arange(len(arms)) + 0.5, arms)
            axes.set(title=what, xlabel="measure")
            axes.invert_yaxis()
            figure.colorbar(image, label="A12 against no guidance", aspect=40)
            if comparison.pool.results[0].attrs["stand_in"]:
                mark_stand_ins(figure)
        caption = (
            "Blue is higher than without guidance. Dots pass Holm's correction in their column."
        )
        yield Plot(f"heat_map_{prefix.strip()}", f"{caption} Grey has no data.", figure)
