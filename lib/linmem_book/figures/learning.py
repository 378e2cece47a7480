"""How RingWorld's agents were trained and what they earned, beside Paper B's figures."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from linmem import PPOConfig
from linmem_book import plots, tables
from linmem_book.claims.rules import published_curve

__all__ = ["final_returns", "knees", "protocols", "starts_by_length", "whole_runs"]

_ENLARGED = 100  # The last updates, which Paper B's Figures 9 and 10 enlarge too.
_PUBLISHED: dict[str, Any] = {"marker": "s", "ls": ":", "mfc": "none", "ms": 5}


def protocols(scores: pd.DataFrame) -> pd.DataFrame:
    """PPO's settings, with a column for the paper and one for each source of the scores."""
    used = {"published": vars(PPOConfig())}
    for source, summary in zip(scores["source"], scores["summary"], strict=True):
        used.setdefault(source, summary.settings)
    columns = {source: _described(settings) for source, settings in used.items()}
    return pd.DataFrame(columns).rename(columns=tables.source_label).rename_axis("Setting")


def _described(settings: Mapping[str, Any]) -> dict[str, str]:
    steps = settings["environments"] * settings["unroll"]
    falling = ", falling to 0" if settings["anneal"] else ""
    return {
        "Updates": f"{settings['updates']:,}",
        "Steps played in each": f"{steps:,}",
        "Epochs in each": str(settings["epochs"]),
        "Learning rate": f"{settings['learning_rate']:g}{falling}",
        "Discount": f"{settings['discount']:g}",
        "GAE λ": f"{settings['gae_lambda']:g}",
        "Rewards": "rescaled" if settings["scale_rewards"] else "as paid",
    }


def final_returns(scores: pd.DataFrame, methods: Iterable[str]) -> pd.DataFrame:
    """A row for each method, in the given order, with its return from each source."""
    order = {method: place for place, method in enumerate(methods)}
    scores = scores.sort_values("method", key=lambda names: names.map(order), kind="stable")
    table = tables.pivot(scores, ["method"], "source", "return", 3)
    return table.filter(["Published", "Recorded", "This build"]).rename_axis("Memory")


def whole_runs(scores: pd.DataFrame) -> Figure:
    """Each agent's mean return over the published points, with the last updates enlarged."""
    curves = tables.curves(scores)
    first_enlarged = curves["step"].max() - _ENLARGED + 1
    figure, (whole, end) = plots.panels(1, 2, height=4)
    for axes, first in (whole, 0), (end, first_enlarged):
        groups: Any = curves[curves["step"] >= first].groupby("method", sort=False)
        for method, rows in groups:
            returns, color = rows.groupby("step")["value"], plots.color(method)
            low, high = returns.min(), returns.max()
            axes.plot(returns.mean(), lw=1.1, **plots.style(method))
            axes.fill_between(low.index, low, high, color=color, alpha=0.2, lw=0)
            axes.plot(published_curve(method).loc[first:], color=color, **_PUBLISHED)
        axes.set(xlabel="PPO update", ylabel="Return")
    whole.axvspan(first_enlarged, curves["step"].max(), color=plots.GRAY, alpha=0.12, lw=0)
    whole.plot([], [], color=plots.GRAY, label="Published", **_PUBLISHED)
    whole.set(title="The whole run")
    end.set(title=f"The last {_ENLARGED} updates")
    plots.legend(figure)
    return figure


def starts_by_length(curves: pd.DataFrame, published: pd.Series) -> Figure:
    """A panel for each episode length `K`, with a line for each seed and the published points."""
    groups: Any = curves.groupby("K")
    figure, grid = plots.panels(1, len(groups), height=3.4, sharey=True, squeeze=False)
    for axes, (length, found) in zip(grid[0], groups, strict=True):
        for (method, _), run in found.groupby(["method", "seed"]):
            axes.plot(run["step"], run["value"], lw=1, **plots.style(method))
        axes.plot(published, color=plots.RED, label="Published", **_PUBLISHED)
        axes.set(title=f"$K = {length}$", xlabel="PPO update")
    grid[0, 0].set(ylabel="Return")
    plots.legend(figure)
    return figure


def knees(by_turn: Mapping[int, float], published: Mapping[str, float]) -> Figure:
    """The best return on the last action and symbol, beside the published S5 agents' returns."""
    figure, axes = plots.panels(height=3.4)
    label = "Best policy on the last action and symbol"
    axes.plot(pd.Series(by_turn), "o-", color=plots.BLACK, label=label)
    above = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
    box = {"fc": "white", "ec": "none", "pad": 0.5}
    for turn, value in by_turn.items():
        axes.annotate(f"{value:.3f}", (turn, value), size=9, bbox=box, **above)
    for (name, value), line in zip(published.items(), (":", "--"), strict=True):
        label = f"Published: {plots.label(name)}"
        axes.axhline(value, ls=line, color=plots.color(name), label=label)
    axes.set(xlabel="Turn of the beacons (degrees)", ylabel="Return", xticks=list(by_turn))
    axes.margins(0.08, 0.2)
    plots.legend(figure, 2)
    return figure
