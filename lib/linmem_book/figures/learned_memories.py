"""The returns of RingWorld's learned memories, and Deep ALF's eigenvalues."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from linmem_book import plots, tables

__all__ = ["eigenvalues", "ranking", "starts"]

_LOWEST_RETURN = 0.38  # Where the ranking's axis begins, unless a mean is lower.


def ranking(scores: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Each agent's final return, for each seed and on average, beside the published one."""
    ranked, paper = scores.sort_values("return"), published.set_index("method")["return"]
    figure, axes = plots.panels(height=1.2 + 0.28 * len(ranked))
    square = {"ms": 9, "mfc": "none", "color": plots.RED, "label": "Published"}
    for y, (name, summary) in enumerate(zip(ranked["method"], ranked["summary"], strict=True)):
        finals = summary.curves["final"]
        axes.plot(finals, [y] * len(finals), "|", color=plots.GRAY, label="Each seed")
        axes.plot(finals.mean(), y, "o", color=plots.BLUE, label="Their mean")
        axes.plot(paper.get(name, np.nan), y, "s", **square)
    axes.set_yticks(range(len(ranked)), map(plots.label, ranked["method"]))
    lowest = min(_LOWEST_RETURN, ranked["return"].min() - 0.03)
    axes.set(xlabel="Return after training", xlim=(lowest, None))
    axes.grid(alpha=0.3)
    plots.legend(figure)
    return figure


def starts(scores: pd.DataFrame, names: Sequence[str]) -> Figure:
    """A panel for each of Deep ALF's five starts, with its learning curve beside ALF's."""
    curves: Any = tables.curves(scores)
    returns = {name: curves[curves["method"] == name].groupby("step")["value"] for name in names}
    alf = curves[curves["method"] == "alf"].groupby("step")["value"].mean()
    figure, grid = plots.panels(2, 3, height=4.8, sharex=True, sharey=True)
    for axes, name in zip(grid.flat, names, strict=False):
        low, high, color = returns[name].min(), returns[name].max(), plots.color(name)
        axes.plot(alf, color=plots.GRAY, lw=1.3, label="ALF")
        axes.plot(returns[name].mean(), color=color, lw=1.3)
        axes.fill_between(low.index, low, high, color=color, alpha=0.2, lw=0)
        title = plots.label(name).removeprefix("Deep ALF, ")
        axes.set(title=title, xlabel="PPO update", ylim=(0.3, 0.62))
    for axes in grid[:, 0]:
        axes.set(ylabel="Return")
    grid[1, 2].axis("off")
    plots.legend(figure)
    return figure


def eigenvalues(
    values: Mapping[str, np.ndarray], marked: Mapping[str, int], actions: Sequence[str]
) -> Figure:
    """A panel for each stage of training: its eigenvalues by action, with one mode `marked`."""
    figure, both = plots.panels(1, 2, height=4)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 121))
    for axes, (stage, by_action) in zip(both, values.items(), strict=True):
        axes.plot(np.real(circle), np.imag(circle), color=plots.GRAY, lw=0.7)
        for spoke in circle[:-1:10]:
            axes.plot([0, spoke.real], [0, spoke.imag], color=plots.GRAY, lw=0.3)
        for action, row, marker in zip(actions, by_action, "os^v", strict=True):
            dots = axes.scatter(row.real, row.imag, s=14, marker=marker, alpha=0.5, lw=0)
            best, color = row[marked[stage]], dots.get_facecolor()[0, :3]
            look = {"ms": 10, "color": color, "mec": plots.BLACK, "label": action}
            axes.plot(best.real, best.imag, marker, **look)
        axes.set(title=stage.capitalize(), aspect="equal", xlim=(-1.4, 1.4), ylim=(-1.4, 1.4))
        axes.set(xlabel="Real part", ylabel="Imaginary part")
    plots.legend(figure, 4)
    return figure
