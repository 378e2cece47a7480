"""Drawings of beliefs over three states, as points in a triangle.

Each point takes its color from the Bayes filter's belief at the same step.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import softmax

from linmem_book import plots

__all__ = ["fractal", "linearized", "probes"]

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
_INKS = np.array([[0, 0.45, 0.7], [0.9, 0.62, 0], [0.8, 0.2, 0.55]])


def fractal(beliefs: np.ndarray) -> Figure:
    """The beliefs themselves, in a triangle whose corners are named."""
    figure, axes = plots.panels(height=4.6)
    _triangle(axes, beliefs, beliefs, "", size=1.5)
    for state, shift in enumerate([-0.06, -0.06, 0.03]):
        axes.text(_CORNERS[state, 0], _CORNERS[state, 1] + shift, f"State {state}", ha="center")
    return figure


def probes(guesses: Mapping[tuple[str, str], np.ndarray], beliefs: np.ndarray) -> Figure:
    """A triangle for each method and stage of training, with a probe's guesses at the beliefs."""
    rows = -(-len(guesses) // 4)
    figure, grid = plots.panels(rows, 4, height=2.0 * rows, squeeze=False)
    for axes in grid.flat:
        axes.axis("off")
    for axes, ((method, stage), points) in zip(grid.flat, guesses.items(), strict=False):
        _triangle(axes, points, beliefs, f"{plots.label(method)},\n{stage}", size=0.5)
    return figure


def linearized(tangents: Mapping[str, Mapping[str, Any]], beliefs: np.ndarray) -> Figure:
    """A row for each tangent: its filter's beliefs, and its error under the theorem's bound.

    Args:
        tangents: By title, the `point` of the tangent, its filter's `beliefs`, the `bounds` on its
            error, and the `distance` of the Bayes filter from the point one step earlier.
        beliefs: The Bayes filter's.
    """
    figure, grid = plots.panels(len(tangents), 2, height=3.2 * len(tangents), squeeze=False)
    for (left, right), (title, found) in zip(grid, tangents.items(), strict=True):
        left.scatter(*(beliefs @ _CORNERS).T, color="0.8", s=2, lw=0)
        _triangle(left, found["beliefs"], beliefs, title, size=1.2)
        star = softmax(np.append(0, found["point"])) @ _CORNERS
        left.plot(*star, "*", color=plots.BLACK, ms=11, label="α*")
        for values, color, label in (
            (found["bounds"].printed, plots.RED, "The theorem's bound"),
            (found["bounds"].error, plots.BLUE, "Error"),
        ):
            right.scatter(found["distance"], values, color=color, s=1.5, lw=0, alpha=0.5)
            right.plot([], [], "o", color=color, label=label)
        right.set(xlabel="Distance from α* one step earlier", ylabel="Error in the log ratios")
        right.set(yscale="log", ylim=(0.05, None))
    plots.legend(figure)
    return figure


def _triangle(axes: Axes, points: np.ndarray, beliefs: np.ndarray, title: str, size: float) -> None:
    axes.fill(*_CORNERS.T, fill=False, color=plots.GRAY, lw=0.6)
    x, y = (points @ _CORNERS).T
    axes.scatter(x, y, c=(beliefs @ _INKS).clip(0, 1), s=size, lw=0)
    axes.set(title=title, aspect="equal", xlim=(-0.12, 1.12), ylim=(-0.12, 0.99))
    axes.axis("off")
