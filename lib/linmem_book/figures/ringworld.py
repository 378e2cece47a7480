"""RingWorld itself, one episode in it, and what a planner earns there."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import softmax

from linmem import Environment
from linmem_book import plots

__all__ = ["animation", "guesses", "planners", "ring"]

_BEACONS = "ABCD"
_CENTERED: dict[str, Any] = {"ha": "center", "va": "center"}


def ring(game: Environment) -> Figure:
    """The places with the beacons around them, and each beacon's probability in each place."""
    emission, pay = game.hmm.emission[0], game.rewards[0, 0]
    places = np.arange(1, len(emission) + 1)
    figure, (left, right) = plots.panels(1, 2, height=3.4)
    for place, angle, fill in zip(places, _angles(game), _fills(game), strict=True):
        box = {"boxstyle": "circle", "fc": fill, "ec": plots.BLACK}
        left.text(np.sin(angle), np.cos(angle), f"{place:^3}", bbox=box, size=9, **_CENTERED)
    for beacon, angle, heard in zip(_BEACONS, _bearings(game), emission.T, strict=True):
        (line,) = right.plot(places, heard, ".-")
        look = {"color": line.get_color(), "weight": "bold", **_CENTERED}
        left.text(1.42 * np.sin(angle), 1.42 * np.cos(angle), beacon, **look)
        right.text(places[heard.argmax()], heard.max() + 0.04, beacon, **look)
    goals, traps = (", ".join(map(str, places[where])) for where in (pay > 0, pay < 0))
    left.text(0, 0, f"Goals: {goals}\nTraps: {traps}", size=10, **_CENTERED)
    left.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal")
    left.axis("off")
    right.set(xlabel="Place", ylabel="P(beacon | place)", xticks=places)
    right.set(ylim=(0, emission.max() + 0.1))
    return figure


def animation(game: Environment, steps: Any, exact: np.ndarray, alf: np.ndarray) -> dict:
    """The data of `interactive/episode.html`, from one episode's steps and two filters' logits."""
    moves = game.hmm.actions or ()
    frames = [
        {
            "state": int(steps.states[k]),
            "heard": int(steps.observations[k]),
            "belief": softmax(exact[k].astype(float)).round(3).tolist(),
            "alf": softmax(alf[k].astype(float)).round(3).tolist(),
            "text": f"Step {k + 1}: moved {moves[steps.actions[k]]}, reached place "
            f"{steps.states[k] + 1} and heard beacon {_BEACONS[steps.observations[k]]}. "
            f"Return so far: {steps.rewards[: k + 1].sum():.3f}.",
        }
        for k in range(game.episode_length)
    ]
    return {
        "places": _fills(game),
        "beacons": (_bearings(game) / (2 * np.pi)).tolist(),
        "colors": {"belief": plots.GRAY, "alf": plots.color("alf"), "heard": plots.ORANGE},
        "steps": frames,
    }


def guesses(game: Environment, steps: Any, exact: np.ndarray, alf: np.ndarray) -> Figure:
    """The true place and each filter's guess, over the actions and symbols of the first steps."""
    shown, n_places = min(60, game.episode_length), game.hmm.n_states
    when = np.arange(1, shown + 1)
    figure, (top, middle, bottom) = plots.panels(3, height=5, sharex=True, height_ratios=[3, 1, 1])
    true = {"ms": 7, "color": plots.ORANGE, "alpha": 0.45, "mew": 0, "label": "The true place"}
    top.plot(when, steps.states[:shown] + 1, "s", **true)
    top.plot(when, exact[:shown].argmax(1) + 1, "+", ms=6, **plots.style("lof"))
    top.plot(when, alf[:shown].argmax(1) + 1, "x", ms=5, **plots.style("alf"))
    top.set(ylabel="Place", yticks=range(2, n_places + 1, 2), ylim=(0.4, n_places + 0.6))
    rows = (middle, steps.actions, game.hmm.actions or ()), (bottom, steps.observations, _BEACONS)
    for axes, values, names in rows:
        axes.plot(when, values[:shown], ".", color=plots.GRAY)
        axes.set_yticks(range(len(names)), labels=list(names), size=8)
        axes.set(ylim=(-0.6, len(names) - 0.4))
    middle.set(ylabel="Action")
    bottom.set(ylabel="Beacon", xlabel="Step $k$")
    plots.legend(figure)
    return figure


def planners(by_delta: pd.DataFrame, by_slip: pd.DataFrame, exact: float) -> Figure:
    """Returns against ALF's `delta` and against the `slip`: planners as lines, agents as squares.

    Args:
        by_delta: Scores with a `delta` column. The methods whose names lack "planner" are agents.
        by_slip: The same with a `slip` column.
        exact: The planner's return with the Bayes filter, in the game of `by_delta`.
    """
    figure, (left, right) = plots.panels(1, 2, height=4)
    squares = {"marker": "s", "ms": 7, "ls": "", "mfc": "none"}
    for axes, scores, x in (left, by_delta, "delta"), (right, by_slip, "slip"):
        is_planner = scores["method"].str.contains("planner")
        plots.scores(axes, scores.loc[is_planner], x, "return")
        agents: Any = scores.loc[~is_planner].groupby("method")
        for method, rows in agents:
            look = {"color": plots.color(method), "label": f"Trained: {plots.label(method)}"}
            axes.plot(rows[x], rows["return"], **look, **squares)
    left.axhline(exact, lw=1, **plots.style("planner_softmax_lof"))
    left.set(xlabel="ALF's δ", ylabel="Return", xscale="log")
    right.set(xlabel="P(slip), and P(overshoot)", ylabel="Return")
    plots.legend(figure, 2)
    return figure


def _angles(game: Environment) -> np.ndarray:
    """Each place's angle, clockwise from the top."""
    return 2 * np.pi * np.arange(game.hmm.n_states) / game.hmm.n_states


def _bearings(game: Environment) -> np.ndarray:
    """Each beacon's angle, which is where it is heard the most."""
    loudest = np.exp(1j * _angles(game)) @ np.log(game.hmm.emission[0])
    return np.angle(loudest).round(6) % (2 * np.pi)


def _fills(game: Environment) -> list[str]:
    pay = game.rewards[0, 0]
    return np.select([pay > 0, pay < 0], [plots.PALE_GREEN, plots.PALE_RED], "white").tolist()
