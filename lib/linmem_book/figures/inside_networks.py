"""The figures and tables of chapter 5, on what a trained linear RNN holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from linmem.train.probes import Modes, principal_axes
from linmem_book import plots

__all__ = ["against_the_truth", "kl_against_units", "modes", "probe_table", "state_clouds"]


def state_clouds(examples: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Four titled panels of states on two principal components, colored by their beliefs."""
    figure, grid = plots.panels(2, 2, height=6.2)
    for axes, (title, (states, beliefs)) in zip(grid.flat, examples.items(), strict=False):
        shares, directions = principal_axes(states)
        two = np.arange(2) % len(shares)  # A network of one unit has only one component.
        points = (states - states.mean(0))[::2] @ directions[:, two]
        look = {"s": 4, "lw": 0, "cmap": "viridis", "vmin": 0, "vmax": 1}
        axes.scatter(*points.T, c=1 - beliefs[::2, 0], **look)
        axes.set(title=title, xticks=[], yticks=[])
        axes.set(xlabel=f"Component 1 ({shares[two[0]]:.0%})")
        axes.set(ylabel=f"Component 2 ({shares[two[1]]:.0%})")
    label = "The Bayes filter's probability of a loaded die"
    figure.colorbar(grid[0, 0].collections[0], ax=grid, label=label, aspect=40)
    return figure


def probe_table(scores: Mapping[tuple[int, str], Mapping[str, float]]) -> pd.DataFrame:
    """The four probes' R² for each number of loaded dice, after and before training."""
    table = pd.DataFrame(scores).T.rename_axis(["N", "Network"]).map("{:.3f}".format)
    headings = [["From all units", "From N components"], ["belief", "log ratios"]]
    return table.set_axis(pd.MultiIndex.from_product(headings), axis=1)


def modes(learned: Mapping[int, Modes], derived: Mapping[int, np.ndarray]) -> Figure:
    """The networks' Hankel singular values, and their eigenvalues beside the filters'."""
    figure, (left, right) = plots.panels(1, 2, height=3.5)
    for n, (strengths, eigenvalues) in learned.items():
        relative, last = strengths[:9] / strengths[0], len(eigenvalues)
        left.semilogy(range(1, 10), relative, ".-", color=str(0.7 - 0.11 * n))
        left.annotate(f" $N = {n}$", (last, relative[last - 1]), va="bottom", size=9)
        right.plot([n - 0.12] * n, derived[n], "_", ms=14, mew=2, **plots.style("linear_filter"))
        right.plot([n + 0.12] * last, np.real(eigenvalues), "o", ms=5, **plots.style("linear_rnn"))
    left.set(xlabel="Unit of the small recurrence", ylim=(None, 2))
    left.set(ylabel="Hankel singular value ÷ the first")
    right.set(xlabel="Loaded dice, $N$", ylabel="Eigenvalue (real part)", xticks=list(learned))
    plots.legend(figure)
    return figure


def against_the_truth(truth: np.ndarray, predictions: Mapping[str, np.ndarray]) -> Figure:
    """A panel for each method, with its probabilities of a six against the Bayes filter's."""
    figure, both = plots.panels(1, 2, height=3.6, sharex=True, sharey=True)
    for axes, (method, predicted) in zip(both, predictions.items(), strict=True):
        axes.scatter(truth, predicted, s=4, lw=0, alpha=0.5, color=plots.color(method))
        axes.axline((0.1, 0.1), slope=1, color=plots.BLACK, lw=1)
        axes.set(title=plots.label(method), xlabel="Bayes filter's probability of a six")
    both[0].set(ylabel="Network's probability of a six")
    return figure


def kl_against_units(scores: pd.DataFrame, units: Mapping[str, int], n_loaded: int) -> Figure:
    """The KL of linear RNNs by their numbers of units, beside the linearized filter's."""
    networks = scores.assign(units=scores["method"].map(dict(units).get), method="linear_rnn")
    kls = scores.groupby("method")["kl"].last()
    figure, axes = plots.panels()
    plots.scores(axes, networks.dropna(subset="units"), "units", "kl")
    axes.axhline(kls["linear_filter"], **plots.style("linear_filter"))
    look = {"color": plots.color("linear_filter"), "label": "That filter with a plain readout"}
    axes.plot(n_loaded, kls["linear_filter_plain"], "*", ms=12, **look)
    axes.set(xlabel="Units", ylabel="KL (nats)", yscale="log")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    plots.legend(figure)
    return figure
