"""The figures of chapter 1, on the Bayes filter."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["curve_and_line", "rolls_and_belief"]


def rolls_and_belief(
    dice: Int[np.ndarray, " time"],
    rolls: Int[np.ndarray, " time"],
    beliefs: Float[np.ndarray, "time states"],
) -> Figure:
    """A casino's rolls above the belief that the die is loaded, shaded where it is."""
    steps = np.arange(1, len(rolls) + 1)
    figure, (top, bottom) = plots.panels(2, height=3.6, sharex=True, height_ratios=[1, 2])
    top.scatter(steps, rolls + 1, s=5, color=plots.GRAY)
    top.set(ylabel="Face", yticks=[1, 6], ylim=(0.4, 6.6))
    for axes in top, bottom:
        plots.shade(axes, dice > 0, "A loaded die is on the table")
    bottom.plot(steps, 1 - beliefs[:, 0], lw=1.3, **plots.style("bayes"))
    bottom.set(xlabel="Roll", ylabel="P(loaded | rolls so far)", ylim=(0, 1))
    plots.legend(figure)
    return figure


def curve_and_line(f: Callable[[float], float], alphas: Float[np.ndarray, "time dice"]) -> Figure:
    """A function of one log ratio with a line fitted to it, above a histogram of the log ratios.

    With several loaded dice, a belief is drawn at the log ratio that each would have if they shared
    their probability equally.
    """
    grid = np.linspace(-8, 6, 281)
    curve = np.array([f(alpha) for alpha in grid])
    visited = np.log(np.exp(alphas).mean(axis=1))
    slope, intercept = np.polyfit(visited, np.interp(visited, grid, curve), 1)
    low, high = np.quantile(visited, [0.05, 0.95])

    figure, (top, bottom) = plots.panels(2, height=4.4, sharex=True, height_ratios=[3, 1])
    top.axvspan(low, high, color=plots.SKY, alpha=0.2, lw=0, label="90% of the rolls")
    top.plot(grid, curve, color=plots.BLACK, lw=2, label="The function f")
    top.plot(grid, slope * grid + intercept, "--", color=plots.BLUE, label="Least-squares line")
    top.set(ylabel="f(α)", ylim=(curve.min() - 1, curve.max() + 1), xlim=grid[[0, -1]])
    bottom.hist(visited, bins=60, density=True, histtype="stepfilled", color=plots.GRAY, lw=0)
    bottom.set(xlabel="α, the log ratio of a loaded die", ylabel="Density")
    plots.legend(figure)
    return figure
