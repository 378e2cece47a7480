"""The first release's prediction tasks."""

import dataclasses
from collections.abc import Mapping

import linmem


@dataclasses.dataclass(frozen=True)
class Task:
    """Predict each next symbol of sequences from a model."""

    name: str
    hmm: linmem.HMM
    length: int

    def score(
        self, predictors: Mapping[str, linmem.Predictor], sequences: int, seed: int
    ) -> dict[str, linmem.Estimate]:
        """Scores on the seed's test sequences, by id."""
        sizes = {"sequences": sequences, "length": self.length}
        scores = linmem.evaluate(self.hmm, predictors, key=linmem.key_for(seed, "test"), **sizes)
        return {
            f"{self.name}.{method}.{metric}": estimate
            for method, score in scores.items()
            for metric, estimate in score._asdict().items()
            if estimate and metric != "cross_entropy" and (method, metric) != ("bayes", "kl")
        }


TASKS = {f"casino.n{n}": Task(f"casino.n{n}", linmem.casino(n), 512) for n in range(1, 7)} | {
    f"{name}.h{k}": Task(f"{name}.h{k}", linmem.random_hmm(*sizes, seed=k), 1_024)
    for name, sizes in (("random", (10, 15)), ("random_swapped", (15, 10)))
    for k in range(1, 6)
}
