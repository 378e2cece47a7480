"""Drawings for the chapter on decoding a state that slips, and for its appendix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["error_rates", "long_run", "one_path", "rarer_slips"]


def one_path(
    logits: Mapping[str, tuple[str, np.ndarray]], states: np.ndarray, watched: int, name: str
) -> Figure:
    """A panel for each filter, with the lead of one state's logit over the largest other one.

    Args:
        logits: By the panel's title, the filter's method and its logits at each step.
        states: The true state at each step.
        watched: The state whose lead is drawn.
        name: What the legend calls that state.
    """
    figure, rows = plots.panels(len(logits), height=4.6, sharex=True)
    for axes, (title, (method, values)) in zip(rows, logits.items(), strict=True):
        others = np.delete(values, watched, axis=1).max(axis=1, initial=-np.inf)
        plots.shade(axes, states == watched, f"The true state is {name}")
        axes.axhline(0, color=plots.GRAY, lw=0.8)
        steps = np.arange(1, len(states) + 1)
        axes.plot(steps, values[:, watched] - others, lw=1, color=plots.color(method))
        axes.set_title(title, loc="left")
    rows[len(rows) // 2].set(ylabel="Lead of that state's logit")
    rows[-1].set(xlabel="Step $k$")
    plots.legend(figure)
    return figure


def error_rates(errors: pd.DataFrame, runs: int | pd.Series, **axis: str) -> Figure:
    """A line for each column of sampled error rates, with its 95% confidence band."""
    figure, axes = plots.panels(height=4)
    for method in errors:
        rate = errors[method]
        margin = 1.96 * np.sqrt(rate * (1 - rate) / runs)
        plots.band(axes, rate.index, rate, margin, lw=1.3, **_style(method))
    axes.set(yscale="log", **axis)
    plots.legend(figure)
    return figure


def long_run(exact: pd.DataFrame, sampled: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Long-run errors against 1/ε, as they are and divided by ε log(1/ε)."""
    inverses = exact.index.to_numpy()
    rate = np.log(inverses) / inverses
    figure, (left, right) = plots.panels(1, 2, height=3.8)
    for method in methods:
        error, off, color = exact["error", method], exact["off", method], plots.color(method)
        left.loglog(error, lw=1.2, **_style(method))
        if method in sampled:
            left.plot(sampled[method], ".", ms=3, color=color)
        right.errorbar(inverses, error / rate, off / rate, lw=1.2, color=color)
    left.set(xlabel="1/ε", ylabel="Long-run decoding error")
    right.set(xlabel="1/ε", ylabel="Error ÷ ε log(1/ε)", xscale="log", yscale="log")
    plots.legend(figure, 4)
    return figure


def rarer_slips(scores: pd.DataFrame) -> Figure:
    """A panel for each `model`, with each method's decoding error against `inverse`, or 1/ε."""
    names, scores = scores["model"].unique(), scores.replace({"method": {"lof": "bayes"}})
    figure, grid = plots.panels(1, len(names), height=3.4, sharey=True, squeeze=False)
    panels: Sequence[Axes] = grid[0]
    for axes, name in zip(panels, names, strict=True):
        plots.scores(axes, scores.loc[scores["model"] == name], "inverse", "decoding_error")
        axes.set(title=name.capitalize(), xlabel="1/ε", xscale="log", yscale="log")
    panels[0].set(ylabel="Decoding error")
    plots.legend(figure)
    return figure


def _style(method: Any) -> dict[str, Any]:
    """The results call the Bayes filter `lof`, as Paper B does, but the figures do not."""
    return plots.style("bayes" if method == "lof" else method)
