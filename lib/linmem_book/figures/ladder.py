"""Drawings for the chapter on the ladder of recurrences, and for its appendix."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["by_corridor", "by_task", "by_units", "on_longer_sequences"]


def by_task(scores: pd.DataFrame, names: Sequence[str], labels: Mapping[str, str]) -> Figure:
    """A panel for each task's `name` and a row for each labeled method, with each seed's KL."""
    height = 3.2 + 0.6 * len(labels)
    figure, grid = plots.panels(3, 3, height=height, sharex=True, sharey=True)
    for axes, name in zip(grid.flat, names, strict=False):
        for row in scores[scores["name"] == name].to_dict("records"):  # pyright: ignore
            kls = row["summary"].curves.get("final", [row["kl"]])
            look = {"marker": "o", "alpha": 0.6} if row["source"] == "recorded" else {"marker": "x"}
            place = list(labels).index(row["method"])
            axes.plot(kls, [place] * len(kls), color=plots.color(row["method"]), ls="", **look)
        axes.set(title=name, xscale="log", ylim=(len(labels) - 0.5, -0.5))
        axes.set_yticks(range(len(labels)), labels.values())
        axes.grid(axis="x", alpha=0.4)
    for marker, label in ("o", "Recorded, each seed"), ("x", "This build"):
        grid[0, 0].plot([], [], marker, color=plots.GRAY, label=label)
    figure.supxlabel("KL divergence (nats); left is better", size=11)
    plots.legend(figure)
    return figure


def on_longer_sequences(scores: pd.DataFrame) -> Figure:
    """A dot for each task and method: its `long_kl` over its `kl`, against its `kl`."""
    figure, axes = plots.panels(height=3.8)
    for method, rows in scores.groupby("method", sort=False):
        look = plots.style(str(method)) | {"ls": "", "marker": "o", "alpha": 0.7}
        axes.plot(rows["kl"], rows["long_kl"] / rows["kl"], **look)
    axes.axhline(1, color=plots.GRAY, ls=":", lw=1)
    axes.set(xscale="log", xlabel="KL on 256 symbols (nats)")
    axes.set(yscale="log", ylabel="KL on 4,096 ÷ KL on 256")
    plots.legend(figure, 4)
    return figure


def by_units(scores: pd.DataFrame, names: Sequence[str], sizes: Sequence[int]) -> Figure:
    """A panel for each task's `name`, with each method's KL against its `units`."""
    figure, panels = plots.panels(1, len(names), height=3.6, sharey=True)
    for axes, name in zip(panels, names, strict=True):
        plots.scores(axes, scores.loc[scores["name"] == name].assign(source=""), "units", "kl")
        axes.set(title=name, yscale="log", xlabel="Units")
        _log_ticks(axes, sizes)
    panels[0].set(ylabel="KL divergence (nats)")
    plots.legend(figure, 4)
    return figure


def by_corridor(scores: pd.DataFrame, corridors: Mapping[str, int]) -> Figure:
    """Each method's mean return against the length of a task's corridor, and its seeds' range."""
    figure, axes = plots.panels(height=3.8)
    for method, rows in scores.groupby("method", sort=False):
        steps, look = [corridors[task] for task in rows["task"]], plots.style(str(method))
        seeds = [summary.curves["final"] for summary in rows["summary"]]
        axes.plot(steps, rows["return"], marker=".", **look)
        worst, best = [min(each) for each in seeds], [max(each) for each in seeds]
        axes.fill_between(steps, worst, best, color=look["color"], alpha=0.12, lw=0)
    axes.set(xlabel="Steps in the corridor", ylabel="Return")
    _log_ticks(axes, list(corridors.values()))
    plots.legend(figure)
    return figure


def _log_ticks(axes: Axes, values: Sequence[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(values, map(str, values))
    axes.set_xticks([], minor=True)
