"""The figures and tables of Appendix A, on Paper A's random HMMs."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from linmem import Estimate
from linmem_book import plots
from linmem_book.claims.random_hmms import STATED
from linmem_book.claims.rules import theirs
from linmem_book.prose import number, span

__all__ = ["beside_the_floors", "p_value_table", "ranges"]

Groups = Mapping[str, Collection[str]]  # The tasks of each size of model, by a label for that size.


def ranges(scores: pd.DataFrame, groups: Groups, rows: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """For each method and metric, its range over the paper's models and over ours of each size."""
    table = {}
    for method, metric in rows:
        title, unit, digits = ("KL × 10⁴", 1e4, 2) if metric == "kl" else ("Perplexity", 1, 3)
        paper = theirs(STATED, "linear_rnn" if method == "linear_rnn" else "linear_filter", metric)
        row = table[title, plots.label(method)] = {"Published": span(unit * paper, digits)}
        for size, tasks in groups.items():
            wanted = scores["task"].isin(list(tasks)) & (scores["method"] == method)
            row[size] = span(unit * scores.loc[wanted, metric], digits)
    return pd.DataFrame(table).T.rename_axis(["Score", "Method"])


def beside_the_floors(
    scores: pd.DataFrame, floors: Mapping[str, Estimate], groups: Groups
) -> Figure:
    """A panel for each size, with each model's KLs and floor, and the published linear RNNs'."""
    published = theirs(STATED, "linear_rnn", "kl")
    figure, grid = plots.panels(1, len(groups), height=3.9, sharey=True)
    for axes, (size, tasks) in zip(grid, groups.items(), strict=True):
        places = {task: place for place, task in enumerate(tasks, 1)}
        here = scores.query("task in @places and method in ['linear_filter', 'linear_rnn']")
        here = here.assign(place=[places[task] for task in here["task"]])
        plots.scores(axes, here, "place", "kl", ls="", marker="o")
        lowest = [floors[task].value for task in tasks]
        axes.plot(list(places.values()), lowest, "_", ms=22, color=plots.BLACK, label="The floor")
        band = {"color": plots.ORANGE, "alpha": 0.2, "lw": 0, "label": "Published linear RNNs"}
        axes.axhspan(published.min(), published.max(), **band)
        axes.set(title=size, xlabel="Model", xticks=list(places.values()), yscale="log")
    grid[0].set(ylabel="KL (nats)")
    plots.legend(figure, 2)
    return figure


def p_value_table(p_values: Mapping[tuple[str, str], Sequence[float]]) -> pd.DataFrame:
    """For each size and fit, the p-values with the trained linear RNN and with its floor."""
    rows = [
        (size, plots.label(fit), number(trained, 1), number(at_floor, 1))
        for (size, fit), (trained, at_floor) in p_values.items()
    ]
    headings = ["Size", "Fit", "With the trained RNN", "With its floor"]
    return pd.DataFrame(rows, columns=pd.Index(headings)).set_index(headings[:2])
