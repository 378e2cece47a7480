"""What a claim is, and which results it is judged on."""

import contextlib
import csv
import dataclasses
import fnmatch
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from linmem import files
from linmem.metrics import Estimate

Verdict = Literal["reproduced", "reproduced with a difference", "not reproduced", "not run"]
Finding = tuple[Verdict, str]
"""A verdict, and our side of the evidence in a few words."""

_NOT_RUN: Finding = ("not run", "")


def published() -> dict[str, Estimate]:
    """The papers' figures by id. None has a standard error; some have a spread."""
    with (files.sources() / "book" / "published.csv").open(encoding="utf-8") as file:
        return {
            row["id"]: Estimate(float(row["value"]), None, float(row["spread"] or 0) or None)
            for row in csv.DictReader(file)
        }


class Results:
    """Values by id, looked up by patterns with `*`. A rule that finds none ends as not run."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values, self.used = values, list[str]()

    def names(self, *patterns: str) -> list[str]:
        """The ids that match. Each pattern must match one at least."""
        found = [sorted(fnmatch.filter(self._values, pattern)) for pattern in patterns]
        if not all(found):
            raise KeyError(patterns)
        self.used += (names := [name for group in found for name in group])
        return names

    def every(self, *patterns: str) -> np.ndarray:
        """The values whose ids match."""
        return np.array([self._values[name] for name in self.names(*patterns)])

    def __getitem__(self, name: str) -> float:
        return float(self.every(name)[0])


def theirs(*patterns: str) -> np.ndarray:
    """The published values whose ids match."""
    return Results({name: found.value for name, found in published().items()}).every(*patterns)


def passes(holds: Any, closely: Any = True) -> Verdict:
    """Not reproduced unless a claim `holds`, and with a difference unless it does so `closely`."""
    if not holds:
        return "not reproduced"
    return "reproduced" if closely else "reproduced with a difference"


@dataclasses.dataclass(frozen=True)
class Claim:
    """A row of the scoreboard.

    Attributes:
        chapter: The number of the chapter that computes it.
        source: Where the paper makes it.
        statement: The claim in plain words.
        published: The paper's side of the evidence.
        rule: From results to a finding. Its docstring is the rule as the reader sees it.
        protocol: Whether only runs on the published protocol count.
    """

    chapter: int
    source: str
    statement: str
    published: str
    rule: Callable[[Results], Finding]
    protocol: bool = False

    @property
    def key(self) -> str:
        """A name for links."""
        return self.rule.__name__.replace("_", "-")

    @property
    def rule_text(self) -> str:
        """The rule in words."""
        return " ".join((inspect.getdoc(self.rule) or "").split())


def claim(*about: Any, protocol: bool = False) -> Callable[[Callable[[Results], Finding]], Claim]:
    """Make a rule into a `Claim`, given its other fields."""
    return lambda rule: Claim(*about, rule=rule, protocol=protocol)


class Judgement(NamedTuple):
    """A claim's verdict on the fullest results there are.

    Attributes:
        verdict: The verdict.
        ours: The evidence.
        recorded: Whether any of that comes from a record.
        live: The finding on this build's own results alone.
        used: The ids that the rule looked at; failing those, the `smoke` results that it would.
    """

    verdict: Verdict
    ours: str
    recorded: bool
    live: Finding
    used: list[str]


def judge(claim: Claim, rows: Iterable[Mapping[str, str]]) -> Judgement:
    """Apply a claim's rule to rows of `results.csv`.

    A `long` record outranks a live `quick` result, and a live `long` or `paper` one outranks both.
    Records on the published protocol are few, and serve only the claims about that protocol.
    `smoke` results count for nothing.
    """
    ranks = [("quick", "live"), ("long", "recorded"), ("long", "live"), ("paper", "live")]
    ranks = [("paper", "recorded"), ("paper", "live")] if claim.protocol else ranks
    rows = list(rows)
    ranked = [row for rank in ranks for row in rows if (row["profile"], row["origin"]) == rank]

    def apply(rows: Iterable[Mapping[str, str]]) -> tuple[Finding, list[str]]:
        results = Results({row["id"]: float(row["value"]) for row in rows})
        with contextlib.suppress(KeyError):
            return claim.rule(results), results.used
        return _NOT_RUN, []

    (finding, used), origins = apply(ranked), {row["id"]: row["origin"] for row in ranked}
    live = apply(row for row in ranked if row["origin"] == "live")[0]
    recorded = any(origins[name] == "recorded" for name in used)
    used = used or apply(row for row in rows if row["profile"] == "smoke")[1]
    return Judgement(*finding, recorded, live, used)
