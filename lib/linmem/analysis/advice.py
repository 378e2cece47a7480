"""From scores to advice. The advice must hold wherever their standard errors leave them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linmem.analysis.scoring import Samples

ENOUGH = 0.9  # The share of the Bayes filter's gain over no memory that a linear filter must keep.
STANDARD_ERRORS = 3
NEGLIGIBLE = {"kl": 1e-4, "decoding_error": 5e-3}  # Gains that are too small to matter.
RECORD = "possible_states"


class Advice(NamedTuple):
    """A kind of advice. If a linear filter is enough by only some metrics, they are listed."""

    kind: str
    metrics: tuple[str, ...] = ()


class Comparison(NamedTuple):
    """The memories' scores side by side, and the rules by which they are judged.

    Several methods take a `lean`: a number of standard errors that is added to the quantity which
    they judge. Advice is settled if it is the same at a lean of −3 and of +3.

    Attributes:
        samples: The scores, for each metric that decides.
        negligible: For each metric, the gain that is too small to matter.
        enough: The share of the Bayes filter's gain that a memory must keep.
        unmeasured: The most that rewards too rare to sample can add to a gap in return. It widens
            the margin of three standard errors.
    """

    samples: Mapping[str, Samples]
    negligible: Mapping[str, float]
    enough: float = ENOUGH
    unmeasured: float = 0.0

    @property
    def names(self) -> list[str]:
        """Everything that was scored."""
        return list(next(iter(self.samples.values())).scores)

    @property
    def baseline(self) -> str:
        """What gains are measured from: no memory or, in a game, random play if that earns more."""
        if "random" in self.names and self._lead("return", 0, random=1, memoryless=-1) > 0:
            return "random"
        return "memoryless"

    @property
    def linear_filters(self) -> list[str]:
        """The approximate filters that are linear, with no record of the possible states."""
        linearized = "linearized_alone" if RECORD in self.names else "linearized"
        return [name for name in (linearized, "alf", "kalman") if name in self.names]

    def metrics_that_matter(self, lean: float = 0) -> list[str]:
        """Those by which the Bayes filter gains more than a negligible amount over the baseline."""
        factors = {"bayes": 1, self.baseline: -1}
        return [m for m in self.samples if self._lead(m, lean, **factors) > self.negligible[m]]

    def share(self, name: str, metric: str, baseline: str | None = None) -> float:
        """How much a memory keeps of the Bayes filter's gain over the baseline."""
        samples = self.samples[metric]
        gap = samples.mean(**{baseline or self.baseline: 1, "bayes": -1}).value
        if name == "bayes" or gap == 0:
            return 1.0
        share = 1 - samples.mean(**{name: 1, "bayes": -1}).value / gap
        return 0.0 if np.isnan(share) else share

    def is_enough(self, name: str, metric: str, lean: float, baseline: str | None = None) -> bool:
        """Whether a memory keeps enough of that gain."""
        factors = {name: 1, "bayes": -self.enough, baseline or self.baseline: self.enough - 1}
        return self._lead(metric, lean, **factors) >= 0

    def _lead(self, metric: str, lean: float, **factors: float) -> float:
        """A weighted sum of mean scores, with the sign by which more is better."""
        value, stderr, _ = self.samples[metric].mean(**factors)
        error = (stderr or 0) + self.unmeasured / STANDARD_ERRORS
        return (value if metric == "return" else -value) + lean * error

    def best_linear(self, metrics: list[str], lean: float = 0) -> tuple[str, tuple[str, ...]]:
        """The linear filter that is enough by the most metrics, and those metrics.

        A tie goes to the filter whose worst share is the highest.
        """
        passed = {
            name: tuple(metric for metric in metrics if self.is_enough(name, metric, lean))
            for name in self.linear_filters
        }

        def merit(name: str) -> tuple[int, float]:
            return len(passed[name]), min(self.share(name, metric) for metric in metrics)

        best = max(passed, key=merit)
        return best, passed[best]

    def advice(self, lean_gain: float = 0, lean_share: float = 0) -> Advice:
        """What the scores say, with one lean for whether memory gains and one for the shares."""
        metrics = self.metrics_that_matter(lean_gain)

        def always_enough(name: str, baseline: str | None = None) -> bool:
            return all(self.is_enough(name, metric, lean_share, baseline) for metric in metrics)

        has_record = RECORD in self.names
        if has_record and metrics and always_enough(RECORD):
            return Advice("record")
        if "exact" in self.names:
            return Advice("exact")
        if not metrics:
            return Advice("none")
        _, passed = self.best_linear(metrics, lean_share)
        if len(passed) == len(metrics):
            return Advice("linear")
        if has_record and always_enough("linearized") and always_enough("linearized", RECORD):
            return Advice("both")
        return Advice("linear", passed) if passed else Advice("bayes")

    def possible_advice(self) -> set[Advice]:
        """All that lies within the sampling error. If there is only one, it is settled."""
        leans = -STANDARD_ERRORS, 0, STANDARD_ERRORS
        return {self.advice(gain, share) for gain in leans for share in leans}

    def planner_failed(self) -> bool:
        """Whether a game's planner clearly earns less on the Bayes filter than the baseline."""
        if "return" not in self.samples:
            return False
        lead = self._lead("return", STANDARD_ERRORS, **{"bayes": 1, self.baseline: -1})
        return lead < -self.negligible["return"]
