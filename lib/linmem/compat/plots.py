"""The first release's `linmem.plots`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linmem import Estimate
from linmem_book import plots
from linmem_book.methods import CYAN, INDIGO, METHODS, ROSE, SAND, TEAL, WINE
from linmem_book.plots import *
from linmem_book.plots import use_style
from linmem_book.records import summaries


def style(method: str) -> dict[str, Any]:
    """A method's label and color, as keywords for a matplotlib call."""
    return {"label": plots.label(method), "color": plots.color(method)}


def estimates(axes: Axes, x: Any, found: Sequence[Estimate], **look: Any) -> None:
    """Draw estimates against x, with bars of two standard errors."""
    errors = [2 * (estimate.stderr or 0) for estimate in found]
    axes.errorbar(x, [estimate.value for estimate in found], errors, **{"marker": ".", **look})


def learning_curves(sources: Mapping[str, Mapping[str, Any]], cells: Iterable[str]) -> Figure:
    """A panel for each source, with each outcome's mean return and its range over seeds."""
    names = list(cells)
    frames = [
        summaries.frame({n.rpartition(".")[::2]: found[n] for n in names if n in found}, title)
        for title, found in sources.items()
    ]
    return plots.learning_curves(pd.concat(frames))
