"""The figures of chapter 6, on the exact linear filter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["after_merges", "after_slips", "belief_on_ring"]

Distances = Float[np.ndarray, "time sequences"]


def belief_on_ring(
    beliefs: Float[np.ndarray, "time states"], states: Int[np.ndarray, " time"]
) -> Figure:
    """A heat map of the belief at each step, with a dot at the true state."""
    length, n_states = beliefs.shape
    figure, axes = plots.panels(height=2.4)
    extent = 0.5, length + 0.5, -0.5, n_states - 0.5
    image = axes.imshow(
        beliefs.T, cmap="Blues", vmin=0, vmax=1, aspect="auto", origin="lower", extent=extent
    )
    axes.plot(np.arange(1, length + 1), states, ".", color=plots.ORANGE, label="The true state")
    axes.set(xlabel="Step k", ylabel="State", yticks=range(n_states))
    figure.colorbar(image, label="Belief")
    plots.legend(figure)
    return figure


def after_slips(distances: Mapping[float, Distances]) -> Figure:
    """The mean distance between two beliefs at each step, for each probability ε of a slip."""
    figure, axes = plots.panels(height=3.6)
    shades = np.linspace(0.35, 1, len(distances))
    for shade, (epsilon, found) in zip(shades, distances.items(), strict=True):
        steps = np.arange(1, len(found) + 1)
        color = plots.blend(plots.color("exact"), shade)
        _mean(axes, found, color=color, label=f"ε = {epsilon:g}")
        axes.loglog(steps, epsilon * steps / 2, ":", color=plots.GRAY, label="εk/2")
    axes.set(xlabel="Step k", ylabel="Distance between the beliefs", ylim=(1e-5, 1))
    axes.set_xlim(left=2)  # At the first step the two beliefs are equal.
    plots.legend(figure, 4)
    return figure


def after_merges(distances: Mapping[int, Distances]) -> Figure:
    """The mean distance between two beliefs at each step, for each step at which paths merge."""
    figure, axes = plots.panels(height=3)
    for step, found in distances.items():
        _mean(axes, found, label=f"“Merge” at step {step}")
    axes.set(xlabel="Step k", ylabel="Distance between the beliefs")
    plots.legend(figure)
    return figure


def _mean(axes: Axes, distances: Distances, **look: Any) -> None:
    """The mean over sequences, in a band of two standard errors."""
    length, count = distances.shape
    margin = 2 * distances.std(axis=1) / np.sqrt(count)
    plots.band(axes, np.arange(1, length + 1), distances.mean(axis=1), margin, **look)
