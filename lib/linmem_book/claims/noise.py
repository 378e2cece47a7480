"""Whether a verdict could have come out otherwise by chance."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from linmem_book.records.summaries import Summary

__all__ = ["Result", "results"]

REDRAWS = 200
CONFIDENCE = 0.95  # The share of the redraws that must give the same verdict.


class Result(NamedTuple):
    """A number that a verdict rests on."""

    value: float
    stderr: float | None = None  # None if the number is exact.
    seeds: int = 0  # The training runs that it is the mean of; 0 if nothing was trained.

    @staticmethod
    def over_seeds(values: Any) -> "Result":
        """The mean of one value for each training run."""
        values = np.asarray(values, float)
        stderr = values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else None
        return Result(float(values.mean()), stderr, len(values))


def trained_seeds(summary: Summary) -> int:
    """How many training runs a summary has. Each has a learning curve."""
    return len(summary.curves.get("kls", summary.curves.get("returns", [])))


def results(scores: pd.DataFrame, metric: str) -> dict[tuple[str, str], Result]:
    """A metric by task and method, from `page.summarize` or `page.recorded`. Later rows win."""
    found = {}
    for task, method, summary in scores[["task", "method", "summary"]].to_numpy():
        if estimate := summary.estimates.get(metric):
            found[task, method] = Result(estimate.value, estimate.stderr, trained_seeds(summary))
    return found


def doubt(test: Callable[[dict], Any], on: Mapping[Any, Result]) -> str:
    """Why a test's outcome cannot be trusted, in a few words, or "" if it can.

    Args:
        test: Takes a dictionary with the values of the results, and gives an outcome.
        on: The results. The outcome must survive the loss of any one that comes from a single
            training run, and nearly all redraws of the results within their standard errors.
            (Leaving one of several seeds out moves a mean by at most one standard error, so the
            redraws catch an outcome that hangs on one of several seeds.)
    """
    values = {name: result.value for name, result in on.items()}
    outcome = test(values)
    for alone in (name for name, result in on.items() if result.seeds == 1):
        try:
            stands = test({name: v for name, v in values.items() if name != alone}) == outcome
        except LookupError:  # The test cannot do without that run.
            stands = False
        if not stands:
            return "The outcome hangs on a single seed, that is, on one training run"

    generator = np.random.default_rng(0)
    noisy = {name: _redrawn(result, generator) for name, result in on.items() if result.stderr}
    others = 0  # The redraws with another outcome.
    for redraw in zip(*noisy.values(), strict=True):
        others += test(values | dict(zip(noisy, redraw, strict=True))) != outcome
        if REDRAWS - others < CONFIDENCE * REDRAWS:
            return "The noise of our runs and samples is large enough to change the outcome"
    return ""


def _redrawn(result: Result, generator: np.random.Generator) -> np.ndarray:
    """Evenly spaced quantiles of the result's noise, in a random order."""
    scale = result.stderr or 0
    if result.seeds > 1:  # A standard error from a few seeds is itself unsure, as in a t-test.
        scale *= stdtrit(result.seeds - 1, CONFIDENCE) / ndtri(CONFIDENCE)
    quantiles = ndtri((np.arange(REDRAWS) + 0.5) / REDRAWS)
    return result.value + scale * generator.permutation(quantiles)
