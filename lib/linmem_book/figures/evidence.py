"""The cost of linearity against the evidence that is gathered during a stay."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["against_evidence", "beside_the_curves", "slider"]

_MARKERS = "osD^vP"


def against_evidence(costs: pd.DataFrame, curves: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each method: its curve, a point for each model, and a marker for each kind."""
    methods = costs["method"].unique()
    figure, grid = plots.panels(len(methods), height=0.9 + 2.3 * len(methods), sharex=True)
    for axes, method in zip(grid, methods, strict=True):
        middle, color = 100 * curves[method]["cost"], plots.color(method)
        axes.plot(middle, color=color)
        axes.fill_between(middle.index, middle / 2, middle * 2, color=color, alpha=0.15, lw=0)
        _points(axes, costs.loc[costs["method"] == method])
        axes.set(title=plots.label(method), ylabel="Cost (%)", xscale="log", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
    grid[-1].set_xticks(ticks := [1, 4, 16, 64, 256, 1024], map(str, ticks))
    grid[-1].set_xticks([], minor=True)
    grid[-1].set_xlabel("Evidence during a stay, ρ (nats)")
    plots.legend(figure)
    return figure


def _points(axes: Axes, costs: pd.DataFrame) -> None:
    """Each model's cost, with bars of two standard errors. Those with d above 1 are hollow."""
    groups: Any = costs.groupby("kind", sort=False)
    for (name, group), marker in zip(groups, _MARKERS, strict=False):
        look: Any = {"color": plots.BLACK, "marker": marker, "ms": 4.5, "ls": ""}
        axes.plot([], [], label=name, **look)
        for weak, rows in group.groupby("weak"):
            own = look | ({"alpha": 0.7, "mew": 0} if weak else {"mfc": "white", "mew": 0.9})
            axes.errorbar(rows["rho"], 100 * rows["cost"], 200 * rows["stderr"], lw=0.7, **own)


def beside_the_curves(costs: pd.DataFrame) -> pd.DataFrame:
    """A row for each model, with each method's predicted and measured cost in percent."""
    table: dict[tuple[str, str], dict[tuple[str, str], str]] = {}
    for row in costs.to_dict("records"):
        name = f"{row['model']}, ρ = {row['rho']:.0f}"
        label, own = plots.label(row["method"]), table.setdefault((row["kind"], name), {})
        own["", "d"] = f"{row['d']:.2f}"
        own[label, "Curve"] = f"{100 * row['curve'].value:.1f}"
        own[label, "Measured"] = f"{100 * row['cost']:.1f} ({100 * row['stderr']:.2f})"
    return pd.DataFrame(table).T.rename_axis(["Kind", "Model"])


def slider(costs: pd.DataFrame, stay: int) -> dict[str, Any]:
    """What `interactive/evidence.html` needs, from models that differ only in ρ."""
    memories = []
    for method in "linear_filter", "alf":
        rows = costs.loc[costs["method"] == method]
        # These models are symmetric, so a tangent's point is as good as its negative.
        fits = [float(abs(x[0]) if method == "linear_filter" else x[0]) for x in rows["x"]]
        memories.append(plots.style(method) | {"fits": fits, "costs": rows["cost"].tolist()})
    rhos = sorted({round(rho) for rho in costs["rho"]})
    colors = {"state": plots.ORANGE, "bayes": plots.color("bayes")}
    return {"stay": stay, "rhos": rhos, "memories": memories, "colors": colors}
