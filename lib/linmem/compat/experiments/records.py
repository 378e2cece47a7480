"""The first release's outcomes, whose estimates are named by their whole ids."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from linmem import Estimate
from linmem_book.records.summaries import Summary as Outcome


def outcome(name: str, summaries: Mapping[str, Outcome]) -> Outcome:
    """The summary of that name, holding the estimates of all the given ones."""
    by_id = {f"{n}.{metric}": e for n, s in summaries.items() for metric, e in s.estimates.items()}
    curves = summaries[name].curves
    if "kls" in curves:
        curves = curves | {"kls": np.atleast_2d(curves["kls"])[0]}
    return dataclasses.replace(summaries[name], estimates=by_id, curves=curves)


def estimates(outcomes: Mapping[str, Outcome]) -> dict[str, Estimate]:
    """All the estimates of some outcomes, by id."""
    return {name: found for each in outcomes.values() for name, found in each.estimates.items()}
