"""The first release's `Page`, which reports by id and makes tables from rows of text."""

import fnmatch
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from linmem_book import page
from linmem_book.display import RESULTS_TYPE, escape
from linmem_book.records import files as records

from .experiments.profiles import get_profile
from .experiments.records import Outcome, estimates, outcome

_BASELINES = ("bayes", "memoryless", "linear_filter_stationary", "linear_filter_zero")


class Page(page.Page):
    """What a chapter of the first release shows things through."""

    def __init__(self, profile: str, **parameters: Any) -> None:
        super().__init__(profile, **parameters)
        self.sizes = get_profile(profile)

    def table(self, rows: Sequence[Mapping[str, Any]], caption: str, group: int = 1) -> None:
        """Show rows of text under their keys. A key like "Title: name" titles its neighbors."""
        frame = pd.DataFrame(rows, dtype=object).fillna("").astype(str)
        if any(": " in key for key in frame.columns):
            frame.columns = pd.MultiIndex.from_tuples([k.rpartition(": ")[::2] for k in frame])
        super().table(frame, caption)

    def interactive(self, name: str, data: Any, caption: str) -> None:
        """Show an interactive figure. The episode's `places` were called `cells`."""
        renamed = {"places": data["cells"]} if name == "episode" and "cells" in data else {}
        super().interactive(name, data | renamed if renamed else data, caption)

    def report(self, estimates: Mapping[str, Any]) -> None:
        """Add results, by id, to the build's `results.csv`."""
        self._report("", "", estimates, self.sizes.name, "live")

    def recorded(self, profile: str, *patterns: str) -> dict[str, Outcome]:
        """The recorded outcomes whose names match. A filter's include its baselines' scores."""
        # Today's records are of other starts and episodes than these chapters build.
        everything = records.under(Path(__file__).with_name("first_records"), profile)
        everything = everything or records.under(records.folder(), profile)
        names = [name for pattern in patterns for name in fnmatch.filter(everything, pattern)]
        found = {}
        for name in names:
            task, _, method = name.rpartition(".")
            beside = [f"{task}.{b}" for b in _BASELINES] if method == "linear_filter" else []
            present = [other for other in (name, *beside) if other in everything]
            found[name] = outcome(name, {other: everything[other] for other in present})
        self._report("", "", estimates(found), profile, "recorded")
        self._credit([everything[name] for name in names], profile)
        return found
