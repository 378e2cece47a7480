"""The figures of chapter 3, on bounds for the linearized filter's error."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from linmem_book import plots

__all__ = ["error_and_bounds", "remainder", "slider_data"]

Path = Float[np.ndarray, " time"]
Points = Float[np.ndarray, " points"]
_COLORS = {"printed": plots.RED, "sharper": plots.GREEN, "error": plots.BLUE}


def remainder(radii: Points, bound: Points, along: Points, visited: tuple[Path, Path]) -> Figure:
    """The squared remainder against the distance: its bound, along a line, and at some steps."""
    figure, axes = plots.panels(height=3.8)
    axes.loglog(radii, bound, color=plots.RED, label="The bound of Step 4")
    axes.loglog(radii, along, color=plots.BLACK, lw=1, label="Along a straight line")
    axes.scatter(*visited, s=7, color=plots.BLUE, alpha=0.3, lw=0, label="The filter's steps")
    axes.set(xlabel="Distance d from α*", ylabel="Squared remainder ‖R‖²", xlim=radii[[0, -1]])
    axes.set_ylim(bottom=bound[0] / 1e3)
    plots.legend(figure)
    return figure


def error_and_bounds(error: Path, printed: Path, sharper: Path) -> Figure:
    """The error and two bounds on it over 150 steps. Each array begins at step 2."""
    figure, axes = plots.panels()
    for name, values, label in [
        ("printed", printed, "The paper's bound"),
        ("sharper", sharper, "The sharper bound"),
        ("error", error, "The error"),
    ]:
        axes.semilogy(np.arange(2, 152), values[:150], color=_COLORS[name], lw=1.2, label=label)
    axes.set(xlabel="Step t", ylabel="Error, or a bound on it")
    low, high = axes.get_ylim()
    axes.set_ylim(bottom=max(low, min(1e-3, high / 1e3)))  # A few tiny errors would fill the axis.
    plots.legend(figure)
    return figure


def slider_data(by_stay: Mapping[float, Any]) -> dict[str, Any]:
    """What the interactive figure draws, from `linmem.error_bounds` by probability of staying."""
    models = []
    for stay, bounds in by_stay.items():
        models.append({"stay": stay, "J": 2 * stay - 1})
        for name in "error", "printed", "sharper", "printed_unrolled", "sharper_unrolled":
            models[-1][name] = np.log10(getattr(bounds, name).clip(1e-5, 1e6)).round(2).tolist()
    return {"models": models, "colors": _COLORS}
