"""The hand-built filter on a prediction task."""

import dataclasses

import numpy as np

from linmem.experiments.seeds import stream
from linmem.experiments.store import Checkpoints, Experiment, Result
from linmem.experiments.tasks import Task
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.readout import BeliefReadout, Predictor
from linmem.train.linearization import fit_linearization


@dataclasses.dataclass(frozen=True)
class FilterRun(Experiment):
    """Fit α*, then score it, the stationary point and 0 on test sequences.

    The methods in its ids are `bayes`, `linear_filter`, `linear_filter_stationary`,
    `linear_filter_zero` and `memoryless`. Its arrays are the best `point` and `converged`.
    """

    task: Task
    fit_sequences: int
    test_sequences: int
    seed: int = 0

    def compute(self, checkpoints: Checkpoints) -> Result:
        hmm, key = self.task.hmm, stream(self.seed, "fit")
        fit = fit_linearization(hmm, key=key, sequences=self.fit_sequences)
        stationary = np.log(hmm.stationary())
        points = {
            "linear_filter": fit.point,
            "linear_filter_stationary": stationary[1:] - stationary[0],
            "linear_filter_zero": 0.0,
        }
        predictors = {
            name: Predictor(LinearizedFilter(hmm, point), BeliefReadout(hmm))
            for name, point in points.items()
        }
        predictors["memoryless"] = Predictor(MemorylessFilter(hmm), BeliefReadout(hmm))
        estimates = self.task.score(predictors, self.test_sequences, self.seed)
        return Result(estimates, {"point": fit.point, "converged": fit.converged})
