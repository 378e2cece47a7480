"""The figures of chapter 2, on the point at which the Bayes filter is linearized."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["beliefs", "kl_against_dice", "loss_curve", "loss_surface"]

Grid = Float[np.ndarray, " points"]


def loss_curve(grid: Grid, losses: Grid, ends: Sequence[float], stationary: float) -> Figure:
    """The KL against the point, with dots where the optimizer ends and at the two guesses."""
    figure, axes = plots.panels()
    axes.semilogy(grid, losses, color=plots.BLACK)
    for points, method, label in [
        (ends, "linear_filter", "Where the optimizer ends"),
        ([stationary], "linear_filter_stationary", "The stationary point"),
        ([0.0], "linear_filter_zero", "The point 0"),
    ]:
        heights = np.interp(points, grid, losses)
        axes.plot(points, heights, "o", ms=8, color=plots.color(method), label=label)
    axes.set(xlabel="Linearization point α*", ylabel="KL (nats)")
    plots.legend(figure)
    return figure


def beliefs(
    dice: Int[np.ndarray, " time"], loaded: Mapping[str, Float[np.ndarray, " time"]]
) -> Figure:
    """Each method's belief that the die is loaded, shaded where it is."""
    figure, axes = plots.panels(height=3)
    plots.shade(axes, dice > 0, "A loaded die is on the table")
    for method, belief in loaded.items():
        look = {"lw": 2.6, "alpha": 0.35} if method == "bayes" else {"lw": 1.2}
        axes.plot(np.arange(1, len(dice) + 1), belief, **plots.style(method), **look)
    axes.set(xlabel="Roll", ylabel="P(loaded | rolls so far)", ylim=(0, 1))
    plots.legend(figure)
    return figure


def loss_surface(grid: Grid, losses: Float[np.ndarray, "points points"], fit: Any) -> Figure:
    """A contour map of the KL, with the descents in a result of `linmem.fit_linearization`."""
    figure, axes = plots.panels(height=4.8)
    levels = np.geomspace(losses.min(), losses.max(), 16)
    filled = axes.contourf(grid, grid, losses, levels, norm=LogNorm(), cmap="Greys", alpha=0.75)
    figure.colorbar(filled, label="KL (nats)", ticks=[1e-3, 3e-3, 1e-2, 3e-2], format="%g")
    for descent in fit.descents:
        axes.plot(*descent.points.T, ".-", color=plots.RED, lw=1, label="The optimizer's path")
        axes.plot(*descent.points[0], "o", mfc="white", color=plots.RED, label="Its start")
    axes.plot(*fit.point, "*", ms=16, color=plots.BLUE, label="The best end")
    axes.set(xlabel="First coordinate of α*", ylabel="Second coordinate of α*", aspect="equal")
    plots.legend(figure)
    return figure


def kl_against_dice(scores: pd.DataFrame) -> Figure:
    """Each filter's KL from each source, against the column `N`."""
    figure, axes = plots.panels(height=4.2)
    plots.scores(axes, scores.query("method != 'bayes'"), "N", "kl")
    axes.set(xlabel="Loaded dice, N", ylabel="KL (nats)", yscale="log", xticks=scores["N"].unique())
    plots.legend(figure)
    return figure
