"""What a claim is, and which results it is judged on."""

import csv
import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from linmem import Estimate, files
from linmem_book.records.summaries import result_id

__all__ = ["published_curve", "theirs"]

Verdict = Literal[
    "reproduced",
    "reproduced with a difference",
    "not reproduced",
    "holds",
    "does not hold",
    "not run",
]
Ruling = tuple[Verdict, str]  # A verdict, and our side of the evidence in a few words.
Names = str | Sequence[str]
Changed = Collection[tuple[str, str | None]]  # Tasks and methods (None for all) that were edited.


class NotRun(Exception):
    """A rule needs a result that there is not, or one of a model that is not the paper's."""


def published() -> dict[str, Estimate]:
    """The papers' figures by id. None has a standard error; some have a spread."""
    rows = csv.DictReader((files.sources() / "book/published.csv").read_text("utf-8").splitlines())
    numbers = {row["id"]: (float(row["value"]), float(row["spread"] or 0)) for row in rows}
    return {k: Estimate(value, None, spread or None) for k, (value, spread) in numbers.items()}


def published_curve(agent: str) -> pd.Series:
    """An agent's mean return by update in Paper B's figures, read off them to about 0.005."""
    curves = pd.read_csv(files.sources() / "book/published-curves.csv", index_col="update")
    return curves.loc[curves["agent"] == agent, "return"]


class Evidence:
    """The results that a rule may look up. It notes the ids `used`, and if some were `missing`."""

    def __init__(self, results: Mapping[str, Estimate], changed: Changed = ()) -> None:
        self._results, self._changed, self.used, self.missing = results, changed, list[str](), False

    def __call__(self, tasks: Names, methods: Names, metric: str) -> np.ndarray:
        """The values that there are. Each method needs one at least."""
        return np.array([self._results[name].value for name in self._ids(tasks, methods, metric)])

    def beside_published(self, tasks: Names, methods: Names, metric: str) -> np.ndarray:
        """Three rows: our values, the published ones, and how far apart chance could put them.

        That is three standard errors of the difference, and the rounding of four printed digits.
        The papers give no standard errors, so theirs are taken to be ours.
        """
        ids = self._ids(tasks, methods, metric)
        own, stderrs = np.array([self._results[name][:2] for name in ids], float).T
        paper = np.array([theirs._results[name].value for name in ids])
        rounding = 0.5 * 10 ** (np.floor(np.log10(paper)) - 3)
        return np.array([own, paper, 3 * 2**0.5 * stderrs + rounding])

    def ratios(self, tasks: Sequence[str], method: str, other: str, metric: str) -> np.ndarray:
        """One method's values over another's, on the tasks where both have one."""
        ids = self._ids(tasks, [method, other], metric)
        both = [t for t in tasks if all(result_id(t, m, metric) in ids for m in (method, other))]
        return self(both, method, metric) / self(both, other, metric)

    def _ids(self, tasks: Names, methods: Names, metric: str) -> list[str]:
        ids, listed = [], np.ravel(tasks).tolist()
        for method in np.ravel(methods).tolist():
            if any((t, method) in self._changed or (t, None) in self._changed for t in listed):
                raise NotRun("Its task or model is not the usual one, so there is no verdict")
            wanted = [result_id(task, method, metric) for task in listed]
            if not (found := [name for name in wanted if name in self._results]):
                raise NotRun
            ids, self.missing = ids + found, self.missing or found != wanted
        self.used += ids
        return ids


theirs = Evidence(published())


def passes(holds: Any, closely: Any = True) -> Verdict:
    """Not reproduced unless a claim `holds`, and with a difference unless it does so `closely`."""
    if not holds:
        return "not reproduced"
    return "reproduced" if closely else "reproduced with a difference"


@dataclasses.dataclass(frozen=True)
class Claim:
    """A row of the scoreboard."""

    chapter: int  # The one that computes it.
    source: str  # Where the paper makes it, or what one of our own is about.
    statement: str
    published: str  # The paper's side of the evidence; empty for one of our own.
    rule: Callable[[Evidence], Ruling]  # Its docstring is the rule as the reader sees it.
    protocol: bool = False  # Whether only runs on the published protocol count.

    @property
    def key(self) -> str:
        """A name for links."""
        return self.rule.__name__.replace("_", "-")

    @property
    def rule_text(self) -> str:
        """The rule in words."""
        return " ".join((self.rule.__doc__ or "").split())


def claim(*about: Any, protocol: bool = False) -> Callable[[Callable[[Evidence], Ruling]], Claim]:
    """Make a rule into a `Claim`, given its other fields."""
    return lambda rule: Claim(*about, rule=rule, protocol=protocol)


class Judgement(NamedTuple):
    """A claim's verdict on the fullest results there are."""

    verdict: Verdict
    ours: str  # The evidence.
    recorded: bool  # Whether any of that comes from a record.
    live: Ruling  # The verdict on this build's own results alone.


def judge(claim: Claim, rows: Sequence[Mapping[str, str]], changed: Changed = ()) -> Judgement:
    """Apply a claim's rule to rows of `results.csv`.

    A `long` record is preferred to a live `quick` result, and a live `long` or `paper` one to both.
    Records on the published protocol are few, and serve only the claims about that protocol.
    `smoke` results count for nothing, and there is no verdict on only some of a claim's cases.
    """
    ranks = [("quick", "live"), ("long", "recorded"), ("long", "live"), ("paper", "live")]
    ranks = [("paper", "recorded"), ("paper", "live")] if claim.protocol else ranks
    ranked = [row for rank in ranks for row in rows if (row["profile"], row["origin"]) == rank]

    def apply(rows: Iterable[Mapping[str, str]]) -> tuple[Ruling, list[str]]:
        numbers = {row["id"]: (row["value"], row.get("stderr") or 0) for row in rows}
        evidence = Evidence({k: Estimate(*map(float, v)) for k, v in numbers.items()}, changed)
        try:
            verdict, text = claim.rule(evidence)
            return ("not run" if evidence.missing else verdict, text), evidence.used
        except NotRun as reason:
            return ("not run", str(reason)), []

    (ruling, used), origins = apply(ranked), {row["id"]: row["origin"] for row in ranked}
    live = apply(row for row in ranked if row["origin"] == "live")[0]
    recorded = any(origins[name] == "recorded" for name in used)
    return Judgement(*ruling, recorded, live)
