"""The first release's `linmem.experiments.store`."""

from collections.abc import Iterable
from typing import Any

from linmem import Estimate


def estimates(experiments: Iterable[Any], description: str) -> dict[str, Estimate]:
    """All the estimates of some runs, by id."""
    return {name: found for run in experiments for name, found in run.result().estimates.items()}
