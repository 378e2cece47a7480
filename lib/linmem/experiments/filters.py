"""The hand-built filter on a prediction task."""

import dataclasses

import numpy as np

from linmem.experiments.results import Result
from linmem.experiments.seeds import stream
from linmem.experiments.store import Experiment
from linmem.experiments.tasks import Task
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.readout import BeliefReadout, Predictor
from linmem.train.linearization import fit_linearization
from linmem.train.loops import Resumable


@dataclasses.dataclass(frozen=True)
class FilterRun(Experiment):
    """Fit α*, and score it on test sequences as `linear_filter`, beside `bayes`.

    With `baselines`, so are `linear_filter_stationary`, `linear_filter_zero` and `memoryless`.
    Its arrays are the best `point` and `converged`.
    """

    task: Task
    fit_sequences: int
    test_sequences: int
    seed: int = 0
    baselines: bool = True

    def compute(self, checkpoints: Resumable | None) -> Result:
        hmm, key = self.task.hmm, stream(self.seed, "fit")
        fit = fit_linearization(hmm, key=key, sequences=self.fit_sequences)
        filters: dict = {"linear_filter": LinearizedFilter(hmm, fit.point)}
        if self.baselines:
            stationary = np.log(hmm.stationary())
            filters |= {
                "linear_filter_stationary": LinearizedFilter(hmm, stationary[1:] - stationary[0]),
                "linear_filter_zero": LinearizedFilter(hmm, 0.0),
                "memoryless": MemorylessFilter(hmm),
            }
        predictors = {name: Predictor(own, BeliefReadout(hmm)) for name, own in filters.items()}
        estimates = self.task.score(predictors, self.test_sequences, self.seed)
        return Result(estimates, {"point": fit.point, "converged": fit.converged})
