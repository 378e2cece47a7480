"""From scores to advice. The advice must hold wherever their standard errors leave them."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linmem.analysis.scoring import Samples

TITLES = {
    "bayes": "the Bayes filter",
    "linearized": "the linearized filter",
    "exact": "the exact linear filter",
    "alf": "ALF",
    "kalman": "the Kalman filter",
    "memoryless": "no memory",
    "possible_states": "the record of possible states alone",
    "linearized_alone": "the linearized filter without that record",
}
ENOUGH = 0.9  # The share of the Bayes filter's gain over no memory that a linear filter must keep.
STANDARD_ERRORS = 3
NEGLIGIBLE = {"kl": 1e-4, "decoding_error": 5e-3}  # Gains that are too small to matter.
_TASKS = {"kl": "predicting", "decoding_error": "decoding", "return": "return"}
_RECORD = "possible_states"


class Verdict(NamedTuple):
    """A kind of advice, and the metrics on which it holds."""

    kind: str
    metrics: tuple[str, ...] = ()


class Evidence(NamedTuple):
    """Samples of the metrics that decide, and for each the gap that is too small to matter.

    `unmeasured` is the most that rewards too rare to sample can add to a gap in return. It widens
    the margin of three standard errors.
    """

    samples: Mapping[str, Samples]
    negligible: Mapping[str, float]
    enough: float = ENOUGH
    unmeasured: float = 0.0

    def share(self, name: str, metric: str, baseline: str = "memoryless") -> float:
        """How much of the gap between a baseline and the Bayes filter a filter closes."""
        own = self.samples[metric]
        gap = own.mean(**{baseline: 1, "bayes": -1}).value
        lost = own.mean(**{name: 1, "bayes": -1}).value if name != "bayes" else 0
        return float(np.nan_to_num(1 - lost / gap, nan=0)) if gap else 1.0

    def matters(self, metric: str, lean: float = 0) -> bool:
        """Whether memory gains anything, if that is judged `lean` standard errors higher."""
        gap = self._lead(metric, lean, bayes=1, memoryless=-1)
        return gap > self.negligible[metric]

    def closes(self, name: str, metric: str, lean: float, baseline: str = "memoryless") -> bool:
        """Whether a filter closes enough of the gap, judged in the same way."""
        factors = {name: 1, "bayes": -self.enough, baseline: self.enough - 1}
        return self._lead(metric, lean, **factors) >= 0

    def _lead(self, metric: str, lean: float, **factors: float) -> float:
        value, stderr, _ = self.samples[metric].mean(**factors)
        error = (stderr or 0) + self.unmeasured / STANDARD_ERRORS
        return (value if metric == "return" else -value) + lean * error

    def best_linear(self, metrics: list[str], lean: float = 0) -> tuple[str, tuple[str, ...]]:
        """The best filter that is linear and no more, and the metrics on which it is enough."""
        names = self.samples[metrics[0]].scores
        linear = ["linearized_alone" if _RECORD in names else "linearized", "alf", "kalman"]
        passed = {n: [m for m in metrics if self.closes(n, m, lean)] for n in linear if n in names}
        best = max(passed, key=lambda n: (len(passed[n]), min(self.share(n, m) for m in metrics)))
        return best, tuple(passed[best])

    def verdict(self, lean_gap: float = 0, lean_share: float = 0) -> Verdict:
        """What the scores say when they are leaned in these ways."""
        metrics = [metric for metric in self.samples if self.matters(metric, lean_gap)]
        names = next(iter(self.samples.values())).scores
        has_record = _RECORD in names
        if has_record and metrics and all(self.closes(_RECORD, m, lean_share) for m in metrics):
            return Verdict("record")
        if "exact" in names or not metrics:
            return Verdict("exact" if "exact" in names else "none")
        enough = self.best_linear(metrics, lean_share)[1]
        if len(enough) == len(metrics):
            return Verdict("linear")
        if has_record and all(self.closes("linearized", m, lean_share, _RECORD) for m in metrics):
            return Verdict("both")
        return Verdict("linear", enough) if enough else Verdict("bayes")

    def possible_verdicts(self) -> set[Verdict]:
        """Those that lie within the sampling error. One alone is settled."""
        leans = -STANDARD_ERRORS, 0, STANDARD_ERRORS
        return set(itertools.starmap(self.verdict, itertools.product(leans, leans)))


_HEADLINES = {
    "none": "No memory is needed",
    "exact": "Use the exact linear filter",
    "linear": "A linear memory is enough",
    "record": "A record of which states are possible, which is a nonlinear memory, is enough",
    "both": "A linear memory is enough only beside a record of possible states, which is nonlinear",
    "bayes": "Keep the Bayes filter",
}


FAILED_PLANNER = (
    "Undecided: the planner earns less with the exact belief than without memory or at random, so "
    "its returns cannot rank the filters. Its discount may be too short-sighted for these episodes."
)


def planner_failed(evidence: Evidence, random: float) -> bool:
    """Whether the planner, on the Bayes filter, clearly earns less than a baseline does."""
    own = evidence.samples["return"]
    leads = (own.mean(bayes=1, memoryless=-1), 0), (own.mean(bayes=1), random)
    slack = evidence.negligible["return"] + evidence.unmeasured
    return any(
        lead.value + STANDARD_ERRORS * (lead.stderr or 0) < base - slack for lead, base in leads
    )


def _headline(verdict: Verdict) -> str:
    return _HEADLINES[verdict.kind] + "".join(f" for {_TASKS[m]} only" for m in verdict.metrics)


def recommend(evidence: Evidence) -> str:
    """The advice and its reason, in a sentence or two."""
    verdict, possible = evidence.verdict(), evidence.possible_verdicts()
    if len(possible) > 1 and evidence.unmeasured > evidence.negligible.get("return", 0):
        return (
            "Undecided: the return hangs on rewards or costs that the sampled episodes seldom or "
            f"never met. They could move a filter's return by up to {evidence.unmeasured:.3g}."
        )
    metrics = [metric for metric in evidence.samples if evidence.matters(metric)]

    def closes(name: str, baseline: str = "memoryless") -> str:
        shares = [f"{np.clip(evidence.share(name, m, baseline), 0, 1):.0%}" for m in metrics]
        gap = f"of the gap between {TITLES[baseline]} and the Bayes filter in {_TASKS[metrics[0]]}"
        others = (f", and {v} in {_TASKS[m]}" for m, v in zip(metrics[1:], shares[1:], strict=True))
        return f"{TITLES[name]} closes {shares[0]} {gap}{''.join(others)}"

    linear = closes(evidence.best_linear(metrics)[0]) if metrics else ""
    linear = linear.replace(TITLES["linearized_alone"], TITLES["linearized"])
    match verdict.kind:
        case "none":
            reason = "the last symbol does about as well as the Bayes filter"
        case "exact":
            reason = "on this model it equals the Bayes filter"
        case "record":
            reason = f"{closes(_RECORD)}. Without it, {linear}"
        case "both":
            reason = f"with it, {closes('linearized', _RECORD)}. Without it, {linear}"
        case kind:
            reason = f"at best, {linear}" if kind == "bayes" else linear
            has_record = _RECORD in evidence.samples[metrics[0]].scores
            reason += ", with no record of which states are possible" if has_record else ""
            if has_record and kind == "bayes":
                reason += f". With that nonlinear record, {closes('linearized')}"
    if len(possible) == 1:
        return f"{_headline(verdict)}: {reason}."
    choices = " and ".join(f'"{headline}"' for headline in sorted(map(_headline, possible)))
    return f"Undecided: {reason}, but the sampling error leaves the advice between {choices}."
