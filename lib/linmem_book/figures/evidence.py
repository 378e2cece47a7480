"""The cost of linearity against the evidence that is gathered during a stay."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["against_evidence"]

_MARKERS = "osD^vP"


def against_evidence(costs: pd.DataFrame, curves: Mapping[str, pd.DataFrame], by: str) -> Figure:
    """A panel for each method's curve, with a point for each model and a marker for each `by`."""
    figure, grid = plots.panels(len(curves), height=0.9 + 2.3 * len(curves), sharex=True)
    for axes, (method, curve) in zip(grid, curves.items(), strict=True):
        middle, color = 100 * curve["cost"], plots.color(method)
        axes.plot(middle, color=color)
        axes.fill_between(curve.index, middle / 2, middle * 2, color=color, alpha=0.15, lw=0)
        _points(axes, costs.loc[costs["method"] == method], by)
        axes.set(title=plots.label(method), ylabel="Cost (%)", xscale="log", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
    grid[-1].set_xticks(ticks := [1, 4, 16, 64, 256, 1024], map(str, ticks))
    grid[-1].set_xticks([], minor=True)
    grid[-1].set_xlabel("Evidence during a stay, ρ (nats)")
    plots.legend(figure)
    return figure


def _points(axes: Axes, costs: pd.DataFrame, by: str) -> None:
    """Each model's cost, with bars of two standard errors. Those with d above 1 are hollow."""
    groups: Any = costs.groupby(by, sort=False)
    for (name, group), marker in zip(groups, _MARKERS, strict=False):
        look: Any = {"color": plots.BLACK, "marker": marker, "ms": 4.5, "ls": "", "elinewidth": 0.7}
        axes.plot([], [], color=plots.BLACK, marker=marker, ms=4.5, ls="", label=name)
        for weak, rows in group.groupby("weak"):
            own = look | ({"alpha": 0.7, "mew": 0} if weak else {"mfc": "white", "mew": 0.9})
            axes.errorbar(rows["rho"], 100 * rows["cost"], 200 * rows["stderr"], **own)
