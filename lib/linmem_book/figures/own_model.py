"""Drawings for the chapter on a reader's own model and data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linmem import HMM, Estimate
from linmem_book import plots

__all__ = ["beliefs", "gains", "matrices"]

_SHADES: dict[str, Any] = {"cmap": "Blues", "vmin": 0, "vmax": 1, "aspect": "auto"}


def matrices(hmm: HMM) -> Figure:
    """The transition matrix and, for symbols, the emission matrix, averaged over any actions."""
    shown: dict[str, tuple] = {"Next state": (hmm.transition, hmm.states)}
    if hmm.has_symbols:
        shown["Symbol"] = hmm.emission, hmm.symbols
    figure, (row,) = plots.panels(1, len(shown), height=3.2, squeeze=False)
    for axes, (label, (matrix, names)) in zip(row, shown.items(), strict=True):
        matrix = matrix.mean(0) if hmm.n_actions else matrix
        axes.imshow(matrix, **_SHADES)
        plots.name_ticks(axes.xaxis, names, matrix.shape[1])
        plots.name_ticks(axes.yaxis, hmm.states, hmm.n_states)
        axes.set(xlabel=label)
    row[0].set(ylabel="State")
    figure.colorbar(row[0].images[0], ax=row, label="Probability")
    return figure


def beliefs(hmm: HMM, by_filter: Mapping[str, np.ndarray], states: Any = None) -> Figure:
    """A panel of beliefs for each filter, with the true `states` as dots if they are known."""
    count = len(by_filter)
    figure, grid = plots.panels(count, height=0.9 + 1.2 * count, sharex=True, squeeze=False)
    column = grid[:, 0]
    for axes, (name, own) in zip(column, by_filter.items(), strict=True):
        extent = 0.5, len(own) + 0.5, hmm.n_states - 0.5, -0.5
        axes.imshow(own.T, extent=extent, interpolation="nearest", **_SHADES)
        if states is not None:
            axes.plot(np.arange(len(own)) + 1, states, ".", ms=2.5, color=plots.ORANGE)
        plots.name_ticks(axes.yaxis, hmm.states, hmm.n_states, most=6)
        axes.set_title(plots.label(name), loc="left")
    column[-1].set(xlabel="Step")
    figure.colorbar(column[0].images[0], ax=column, label="Belief")
    return figure


def gains(by_memory: Mapping[str, Estimate], optimum: float | None = None) -> Figure:
    """Each memory's gain with two standard errors, and a line at the Bayes filter's if known."""
    figure, axes = plots.panels(height=3.0)
    for name, (value, stderr, _) in reversed(list(by_memory.items())):
        look = (
            plots.style(name) if name != "baseline" else {"label": "Baseline", "color": plots.GRAY}
        )
        axes.errorbar(value, look["label"], xerr=2 * (stderr or 0), fmt="o", color=look["color"])
    axes.axvline(0, color=plots.GRAY, lw=1)
    if optimum is not None:
        axes.axvline(optimum, color=plots.color("bayes"), ls="--", lw=1, label="Bayes filter")
        plots.legend(figure)
    axes.set(xlabel="Gain over no memory (nats)")
    axes.margins(y=0.1)
    return figure
