"""The first release's two-state experiments."""

import dataclasses

import jax

import linmem
from linmem import Estimate
from linmem.theory.delta import SCHEDULES

from .results import Result


@dataclasses.dataclass(frozen=True)
class SampledErrors:
    """One point of Figure 1."""

    inverse_epsilon: int
    runs: int
    steps: int
    seed: int = 0

    def result(self) -> Result:
        """Each filter's error at the last step, and as arrays at every step."""
        k, hmm = self.inverse_epsilon, linmem.two_state(1 / self.inverse_epsilon)
        chain = linmem.HMM(hmm.transition, hmm.emission, [1, 0], transition_first=True)
        alfs = {f"alf_{name}": linmem.ALF(hmm, delta(1 / k)) for name, delta in SCHEDULES.items()}
        rates = linmem.stored(linmem.errors_by_step)(
            chain,
            {"lof": linmem.BayesFilter(hmm), **alfs},
            sequences=self.runs,
            length=self.steps,
            key=jax.random.fold_in(linmem.key_for(self.seed, "test"), k),
        )
        last = {f"two_state.inv{k}.{name}.error": float(rate[-1]) for name, rate in rates.items()}
        found = {name: Estimate(p, (p * (1 - p) / self.runs) ** 0.5) for name, p in last.items()}
        return Result(found, rates)


@dataclasses.dataclass(frozen=True)
class LongRunErrors:
    """The same errors without sampling, and with the best δ too."""

    inverse_epsilon: int
    points: int

    def result(self) -> Result:
        """Each filter's `long_run_error` and `discretization`, and `alf_best.delta`."""
        k, hmm = self.inverse_epsilon, linmem.two_state(1 / self.inverse_epsilon)
        best = linmem.stored(linmem.best_long_run_delta)(hmm, points=self.points // 2)
        deltas = {f"alf_{name}": SCHEDULES[name](1 / k) for name in ("log", "sqrt", "one")}
        found = {"alf_best.delta": best}
        for name, delta in (deltas | {"lof": None, "alf_best": best}).items():
            error, off = linmem.stored(linmem.long_run_error)(hmm, delta, points=self.points)
            found |= {f"{name}.long_run_error": error, f"{name}.discretization": off}
        return Result({f"two_state.inv{k}.{name}": Estimate(v) for name, v in found.items()})
