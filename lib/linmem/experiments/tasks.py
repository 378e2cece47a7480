"""Paper A's prediction tasks: a model, a sequence length, and the prefix of its results' ids."""

import dataclasses
from collections.abc import Mapping

from linmem.experiments.seeds import stream
from linmem.hmm import HMM
from linmem.memory.readout import Predictor
from linmem.metrics import Estimate, evaluate
from linmem.worlds import casino, random_hmm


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
            if estimate and metric != "cross_entropy" and (method, metric) != ("bayes", "kl")
        }


def casino_task(n_loaded: int) -> Task:
    """A row of Tables 2 and 3."""
    return Task(f"casino.n{n_loaded}", casino(n_loaded), 512)


def random_task(draw: int, swapped: bool = False) -> Task:
    """A row of Table 4, counting from 1. The draws are ours: the paper's are not published.

    The paper states 10 states and 15 symbols, but its perplexities fit those sizes `swapped`.
    """
    name, sizes = ("random_swapped", (15, 10)) if swapped else ("random", (10, 15))
    return Task(f"{name}.h{draw}", random_hmm(*sizes, seed=draw), 1_024)


TASKS = {
    task.name: task
    for task in (
        *(casino_task(n) for n in range(1, 7)),
        *(random_task(draw, swapped) for swapped in (False, True) for draw in range(1, 6)),
    )
}
