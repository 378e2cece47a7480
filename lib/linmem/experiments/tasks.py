"""Paper A's prediction tasks: a model, a sequence length, and the prefix of its results' ids."""

import dataclasses
from collections.abc import Mapping

from linmem.experiments.seeds import stream
from linmem.hmm import HMM
from linmem.memory.readout import Predictor
from linmem.metrics import Estimate, evaluate
from linmem.worlds import casino


@dataclasses.dataclass(frozen=True)
class Task:
    """Predict each next symbol of sequences from a model."""

    name: str
    hmm: HMM
    length: int

    def score(
        self, predictors: Mapping[str, Predictor], sequences: int, seed: int
    ) -> dict[str, Estimate]:
        """Scores on the seed's test sequences, by id: `task.method.metric`."""
        key = stream(seed, "test")
        scores = evaluate(self.hmm, predictors, sequences=sequences, length=self.length, key=key)
        return {
            f"{self.name}.{method}.{metric}": estimate
            for method, score in scores.items()
            for metric, estimate in score._asdict().items()
            if estimate is not None and (method, metric) != ("bayes", "kl")
        }


def casino_task(n_loaded: int) -> Task:
    """A row of Tables 2 and 3."""
    return Task(f"casino.n{n_loaded}", casino(n_loaded), 512)
