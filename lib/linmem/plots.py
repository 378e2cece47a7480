"""One figure style for the book: each method has one name and one color throughout."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linmem.experiments.records import Outcome
from linmem.metrics import Estimate

# Okabe and Ito's palette, which stays distinct under the common kinds of color blindness.
BLACK, ORANGE, SKY, GREEN = "#222222", "#E69F00", "#56B4E9", "#009E73"
BLUE, RED, PINK, GRAY = "#0072B2", "#D55E00", "#CC79A7", "#8A8A8A"
# And from Paul Tol's muted one, for Paper B.
INDIGO, WINE, TEAL = "#332288", "#AA4499", "#117733"
SAND, ROSE, CYAN = "#B8A534", "#CC6677", "#88CCEE"
PALE_GREEN, PALE_RED = "#B3E2D5", "#F2CFB3"

METHODS = {
    "bayes": ("Bayes filter", BLACK),
    "linear_filter": ("Linearized filter", BLUE),
    "linear_filter_stationary": ("At the stationary point", SKY),
    "linear_filter_zero": ("At 0", PINK),
    "linear_rnn": ("Linear RNN", ORANGE),
    "lstm": ("LSTM", GREEN),
    "linear_rnn_plain": ("Linear RNN, plain readout", ORANGE),
    "linear_rnn_mixture": ("Linear RNN, mixture readout", RED),
    "lof": ("LOF", BLACK),
    "exact": ("Exact linear filter", INDIGO),
    "alf": ("ALF", WINE),
    "alf_best": ("ALF, best δ", WINE),
    "alf_log": ("δ = 0.7/log(1/ε)", TEAL),
    "alf_sqrt": ("δ = √ε", SAND),
    "alf_square": ("δ = ε²", ROSE),
    "alf_zero": ("δ = 0", CYAN),
    "alf_one": ("δ = 1", GRAY),
    "softmax_lof": ("Softmax LOF", GREEN),
    "softmax_alf": ("Softmax ALF", ROSE),
    "s5_12": ("S5, width 12", SKY),
    "s5_256": ("S5, width 256", BLUE),
    "deep_alf_true": ("Deep ALF, true start", TEAL),
    "deep_alf_random_e": ("Deep ALF, random E", SAND),
    "deep_alf_random_delta": ("Deep ALF, random δ", CYAN),
    "deep_alf_random_lambda": ("Deep ALF, random Λ", INDIGO),
    "deep_alf_random": ("Deep ALF, all random", RED),
    "random": ("Random", GRAY),
    "planner": ("Planner", GRAY),
    "visible": ("State visible", GRAY),
    "memoryless": ("No memory", GRAY),
}


def use_style() -> None:
    """Make matplotlib draw in the book's style."""
    sns.set_theme(
        context="notebook",
        style="ticks",
        palette=[BLUE, ORANGE, GREEN, RED, PINK, SKY, GRAY],
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 11,
            "axes.labelsize": 11,
            "xtick.labelsize": 10,
            "ytick.labelsize": 10,
            "legend.fontsize": 10,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
        },
    )


def style(method: str) -> dict[str, Any]:
    """A method's label and color, as keywords for a matplotlib call."""
    label, color = METHODS[method]
    return {"label": label, "color": color}


def blend(color: str, strength: float) -> tuple[float, ...]:
    """A paler shade of a color, for one method at several settings."""
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(color))


def panels(rows: int = 1, columns: int = 1, *, height: float = 3.2, **options: Any) -> tuple:
    """A figure as wide as the page's text, and its axes."""
    return plt.subplots(rows, columns, figsize=(7.2, height), **options)


def legend(figure: Figure, columns: int = 3) -> None:
    """One legend above all panels, where it covers no data."""
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns)


def shade(axes: Axes, where: Any, label: str) -> None:
    """Shade the steps, counted from 1, at which something is true."""
    edges = np.arange(len(where) + 1) + 0.5
    axes.fill_between(
        edges,
        0,
        np.append(where, where[-1]).astype(float),
        step="post",
        color=ORANGE,
        alpha=0.22,
        linewidth=0,
        label=label,
        transform=axes.get_xaxis_transform(),
    )
    axes.set_xlim(edges[0], edges[-1])


def estimates(axes: Axes, x: Any, found: Sequence[Estimate], **look: Any) -> None:
    """Draw estimates against x, with bars of two standard errors."""
    errors = [2 * (estimate.stderr or 0) for estimate in found]
    axes.errorbar(x, [estimate.value for estimate in found], errors, **{"marker": ".", **look})


def learning_curves(sources: Mapping[str, Mapping[str, Outcome]], cells: Iterable[str]) -> Figure:
    """A panel for each source, with each cell's mean return and its range over seeds."""
    figure, grid = panels(1, len(sources), height=4, sharey=True, squeeze=False)
    for axes, (title, found) in zip(grid[0], sources.items(), strict=True):
        seeds = set()
        for name in filter(found.__contains__, cells):
            curves = found[name].curves["returns"]
            updates, mean = np.arange(1, curves.shape[1] + 1), curves.mean(0)
            look = style(name.rpartition(".")[2])
            axes.plot(updates, mean, lw=1.3, **look)
            band = {"color": look["color"], "alpha": 0.2, "lw": 0}
            axes.fill_between(updates, curves.min(0), curves.max(0), **band)
            seeds.add(len(curves))
        count = " or ".join(map(str, sorted(seeds))) or "no"
        axes.set(title=f"{title}: {count} seed{'s' * (seeds != {1})}", xlabel="PPO update")
    grid[0, 0].set(ylabel="Return")
    legend(figure)
    return figure


def level(figure: Figure, value: float, label: str) -> None:
    """A yardstick: a dotted line through every panel, named in the right margin."""
    for axes in figure.axes:
        axes.axhline(value, color=GRAY, ls=":", lw=1)
    last = figure.axes[-1]
    last.text(1.02, value, label, transform=last.get_yaxis_transform(), va="center", size=9)


def name_ticks(axis: Axis, names: Sequence[str] | None, count: int, most: int = 12) -> None:
    """Label an axis with a user's names, which stay text; with numbers, if there are too many."""
    if names is None or count > most:
        axis.set_major_locator(MaxNLocator(min(most, 6), integer=True, min_n_ticks=1))
        return
    short = [name if len(name) <= 14 else name[:13] + "…" for name in names]
    upright = axis.axis_name == "x" and sum(map(len, short)) > 20  # pyright: ignore
    axis.set_ticks(range(count), short, parse_math=False, size=9, rotation=90 * upright)
