"""Paper B's two-state experiment, by sampling and without."""

import dataclasses
from typing import Any, cast

import equinox as eqx
import jax
import numpy as np
import scipy.optimize
from jaxtyping import Array

from linmem.experiments.results import Result
from linmem.experiments.seeds import stream
from linmem.experiments.store import Experiment
from linmem.hmm import HMM, Trajectories, sample
from linmem.memory.alf import ALF
from linmem.memory.base import Memory, run
from linmem.memory.bayes import BayesFilter
from linmem.metrics import Estimate, misdecoded
from linmem.theory.delta import SCHEDULES
from linmem.theory.long_run import long_run_error
from linmem.train.loops import Resumable
from linmem.worlds import two_state

_RUNS_AT_ONCE = 2_000


@dataclasses.dataclass(frozen=True)
class SampledErrors(Experiment):
    """One point of Figure 1. Its arrays are each filter's error rate at every step (Figure 7).

    As in the paper, the chain starts in state 0 and every filter starts from equal logits.
    """

    inverse_epsilon: int
    runs: int
    steps: int
    seed: int = 0

    def compute(self, checkpoints: Resumable | None) -> Result:
        epsilon = 1 / self.inverse_epsilon
        hmm = two_state(epsilon)
        chain = HMM(hmm.transition, hmm.emission, [1, 0], transition_first=True)
        filters: dict[str, Memory] = {"lof": BayesFilter(hmm)}
        filters |= {f"alf_{name}": ALF(hmm, delta(epsilon)) for name, delta in SCHEDULES.items()}
        key = jax.random.fold_in(stream(self.seed, "test"), self.inverse_epsilon)
        rates = {name: np.zeros(self.steps) for name in filters}
        for done in range(0, self.runs, _RUNS_AT_ONCE):
            batch = min(_RUNS_AT_ONCE, self.runs - done)
            paths = sample(chain, self.steps, batch, key=jax.random.fold_in(key, done))
            for name, memory in filters.items():
                rates[name] += np.asarray(_mistakes(memory, paths)) / self.runs
        estimates = {
            f"two_state.inv{self.inverse_epsilon}.{name}.error": Estimate(
                float(rate[-1]), float(rate[-1] * (1 - rate[-1]) / self.runs) ** 0.5
            )
            for name, rate in rates.items()
        }
        return Result(estimates, rates)


@eqx.filter_jit
def _mistakes(memory: Memory, paths: Trajectories) -> Array:
    return misdecoded(run(memory, paths.observations, check=False).features, paths.states).sum(1)


@dataclasses.dataclass(frozen=True)
class LongRunErrors(Experiment):
    """The same errors without sampling, and with the best δ too.

    The ids end in `long_run_error`, with `discretization` beside each, and `alf_best.delta`.
    """

    inverse_epsilon: int
    points: int

    def compute(self, checkpoints: Resumable | None) -> Result:
        epsilon = 1 / self.inverse_epsilon
        hmm = two_state(epsilon)

        def rough(log_delta: float) -> float:
            return long_run_error(hmm, np.exp(log_delta), points=self.points // 2).value

        grid = np.linspace(np.log(0.03), 0, 16)
        near = grid[np.argmin([rough(log_delta) for log_delta in grid])]
        bounds = near - 0.25, min(near + 0.25, 0)
        search = scipy.optimize.minimize_scalar(rough, bounds=bounds, options={"xatol": 0.01})
        deltas = {f"alf_{name}": SCHEDULES[name](epsilon) for name in ("log", "sqrt", "one")}
        best = float(np.exp(cast(Any, search).x))
        deltas |= {"lof": None, "alf_best": best}
        prefix = f"two_state.inv{self.inverse_epsilon}"
        found = {f"{prefix}.alf_best.delta": Estimate(best)}
        for name, delta in deltas.items():
            value, discretization = long_run_error(hmm, delta, points=self.points)
            found[f"{prefix}.{name}.long_run_error"] = Estimate(value)
            found[f"{prefix}.{name}.discretization"] = Estimate(discretization)
        return Result(found)
