"""What a claim is, and which results it is judged on."""

import csv
import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from linmem import Estimate, files
from linmem_book.claims.noise import Result, doubt
from linmem_book.records.summaries import result_id

__all__ = ["published_curve", "theirs"]

Verdict = Literal[
    "reproduced",
    "reproduced with a difference",
    "not reproduced",
    "holds",
    "does not hold",
    "undecided",
    "cannot be judged",
    "not run",
]
Ruling = tuple[Verdict, str]  # A verdict, and our side of the evidence in a few words.
Names = str | Sequence[str]
Changed = Collection[tuple[str, str | None]]  # Tasks and methods (None for all) that were edited.

# For each `Claim.protocol`, the profiles and origins that count, from the least preferred.
_RANKS = {
    "never": ["quick live", "long recorded", "long live", "paper live"],
    "first": ["quick live", "long recorded", "long live", "paper recorded", "paper live"],
    "only": ["paper recorded", "paper live"],
}


class NotRun(LookupError):
    """A rule needs a result that there is not, or one of a model that is not the paper's."""


def published() -> dict[str, Estimate]:
    """The papers' figures by id. None has a standard error; some have a spread."""
    rows = csv.DictReader((files.sources() / "book/published.csv").read_text("utf-8").splitlines())
    numbers = {row["id"]: (float(row["value"]), float(row["spread"] or 0)) for row in rows}
    return {k: Estimate(value, None, spread or None) for k, (value, spread) in numbers.items()}


@functools.cache
def published_curve(agent: str) -> pd.Series:
    """An agent's mean return in Paper B's figures, to about 0.005, by update counted from 0."""
    curves = pd.read_csv(files.sources() / "book/published-curves.csv", index_col="update")
    return curves.loc[curves["agent"] == agent, "return"]


@dataclasses.dataclass
class Evidence:
    """The results that a rule may look up. It notes the ids `used`, and if some were `missing`."""

    values: Mapping[str, float]  # What a rule sees: the results, or a redraw of them.
    measured: Mapping[str, Result] = dataclasses.field(default_factory=dict)
    from_protocol: Collection[str] = ()  # The ids of runs on a published protocol.
    changed: Changed = ()
    used: set[str] = dataclasses.field(default_factory=set)
    missing: bool = False

    def __call__(self, tasks: Names, methods: Names, metric: str) -> np.ndarray:
        """The values that there are. Each method needs one at least."""
        return np.array([self.values[name] for name in self._ids(tasks, methods, metric)])

    def columns(self, tasks: Sequence[str], *columns: tuple[str, str]) -> np.ndarray:
        """A column for each method and metric, with a row for each task that has them all."""
        found = {name for column in columns for name in self._ids(tasks, *column)}
        rows = [[result_id(task, *column) for column in columns] for task in tasks]
        if not (whole := [row for row in rows if found.issuperset(row)]):
            raise NotRun
        return np.array([[self.values[name] for name in row] for row in whole])

    def ratios(self, tasks: Sequence[str], method: str, other: str, metric: str) -> np.ndarray:
        """One method's values over another's, on the tasks where both have one."""
        return np.divide(*self.columns(tasks, (method, metric), (other, metric)).T)

    def beside_published(self, tasks: Names, methods: Names, metric: str) -> np.ndarray:
        """Two rows: our values, and the published ones."""
        ids = self._ids(tasks, methods, metric)
        return np.array([[each.values[name] for name in ids] for each in (self, theirs)])

    def misses(
        self, tasks: Names, methods: Names, metric: str, between_seeds: float = 0
    ) -> np.ndarray:
        """Two rows: how far our values are from the published ones, and how far chance allows.

        That is three standard errors of the difference, and the rounding of four printed digits.
        The papers give no standard errors, so theirs are taken to be ours. A result from one seed
        is taken to vary between seeds too, by the share `between_seeds` of the published value.
        This is a test against noise already, so it reads the measured values and never a redraw.
        """
        ids = self._ids(tasks, methods, metric)
        own, stderrs, seeds = np.array([self.measured[name] for name in ids], float).T
        paper = np.array([theirs.values[name] for name in ids])
        stderrs = np.hypot(stderrs, (seeds == 1) * between_seeds * paper)
        rounding = 0.5 * 10 ** (np.floor(np.log10(paper)) - 3)
        return np.array([abs(own - paper), 3 * 2**0.5 * stderrs + rounding])

    def spreads(self, tasks: Names, methods: Names, metric: str) -> np.ndarray:
        """The standard deviation between each result's seeds, or 0 if it has fewer than two."""
        found = [self.measured[name] for name in self._ids(tasks, methods, metric)]
        return np.array([(r.stderr or 0) * r.seeds**0.5 if r.seeds > 1 else 0 for r in found])

    def on_protocol(self, tasks: Names, methods: Names, metric: str) -> np.ndarray:
        """Whether each value comes from a run on the published protocol."""
        return np.array([name in self.from_protocol for name in self._ids(tasks, methods, metric)])

    def _ids(self, tasks: Names, methods: Names, metric: str) -> list[str]:
        ids, listed = [], np.ravel(tasks).tolist()
        for method in np.ravel(methods).tolist():
            if any((t, method) in self.changed or (t, None) in self.changed for t in listed):
                raise NotRun("Its task or model is not the usual one, so there is no verdict")
            wanted = [result_id(task, method, metric) for task in listed]
            if not (found := [name for name in wanted if name in self.values]):
                raise NotRun
            ids, self.missing = ids + found, self.missing or found != wanted
        self.used.update(ids)
        return ids


theirs = Evidence({name: figure.value for name, figure in published().items()})


def passes(holds: Any, closely: Any = True) -> Verdict:
    """Not reproduced unless a claim `holds`, and with a difference unless it does so `closely`."""
    if not holds:
        return "not reproduced"
    return "reproduced" if closely else "reproduced with a difference"


@dataclasses.dataclass(frozen=True)
class Claim:
    """A row of the scoreboard."""

    chapter: int | str  # The one that computes it: its number, or an appendix's prefix, like "a1".
    source: str  # Where the paper makes it, or what one of our own is about.
    statement: str
    published: str  # The paper's side of the evidence; empty for one of our own.
    rule: Callable[[Evidence], Ruling]  # Its docstring is the rule as the reader sees it.
    protocol: str = "never"  # When records on the published protocol count: or "first", or "only".
    see: str = ""  # A Markdown link to its table or figure, such as "[the KLs](#kl-table)".

    @property
    def key(self) -> str:
        """A name for links."""
        return self.rule.__name__.replace("_", "-")

    @property
    def rule_text(self) -> str:
        """The rule in words."""
        return " ".join((self.rule.__doc__ or "").split())


def claim(*about: Any, protocol: str = "never", see: str = "") -> Callable[[Callable], Claim]:
    """Make a rule into a `Claim`, given its other fields."""
    return lambda rule: Claim(*about, rule=rule, protocol=protocol, see=see)


class Judgement(NamedTuple):
    """A claim's verdict on the fullest results there are."""

    verdict: Verdict
    ours: str  # The evidence.
    recorded: bool  # Whether any of that comes from a record.
    live: Ruling  # The verdict on this build's own results alone.


def judge(claim: Claim, rows: Sequence[Mapping[str, str]], changed: Changed = ()) -> Judgement:
    """Apply a claim's rule to rows of `results.csv`.

    A `long` record is preferred to a live `quick` result, and a live `long` or `paper` one to both.
    Records on the published protocol serve only the claims that ask for them. `smoke` results count
    for nothing, and there is no verdict on only some of a claim's cases.
    """
    ranks = _RANKS[claim.protocol]
    ranked = [row for rank in ranks for row in rows if f"{row['profile']} {row['origin']}" == rank]
    fullest = {row["id"]: row for row in ranked}
    live = {row["id"]: row for row in ranked if row["origin"] == "live"}
    ruling, used = _apply(claim, fullest, changed)
    recorded = any(fullest[name]["origin"] == "recorded" for name in used)
    return Judgement(*ruling, recorded, _apply(claim, live, changed)[0] if recorded else ruling)


def _apply(claim: Claim, rows: Mapping[str, Mapping], changed: Changed) -> tuple[Ruling, set[str]]:
    """The ruling on some rows by id, and the ids that it used. One in doubt is "undecided"."""
    measured = {
        name: Result(float(row["value"]), float(row.get("stderr") or 0), int(row.get("seeds", 0)))
        for name, row in rows.items()
    }
    from_protocol = {name for name, row in rows.items() if row["profile"] == "paper"}
    about = measured, from_protocol, changed
    evidence = Evidence({name: result.value for name, result in measured.items()}, *about)
    try:
        verdict, text = claim.rule(evidence)
    except NotRun as reason:
        return ("not run", str(reason)), set()
    if evidence.missing or verdict == "undecided":
        return ("not run" if evidence.missing else verdict, text), evidence.used

    def exactly(values: dict[str, float]) -> str:
        return claim.rule(Evidence(values, *about))[0]

    def broadly(values: dict[str, float]) -> str:
        return exactly(values).removesuffix(" with a difference")

    used = {name: measured[name] for name in sorted(evidence.used)}
    if reason := doubt(broadly, used):
        verdict, text = "undecided", f"{text}. {reason}"
    elif verdict == "reproduced with a difference" and doubt(exactly, used):
        text = f"{text}. The difference from the paper may be due to chance"
    return (verdict, text), evidence.used
