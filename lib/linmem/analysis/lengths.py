"""The length at which to judge a model: that of the user's data, or where memory matters."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from linmem.analysis.advice import NEGLIGIBLE, STANDARD_ERRORS
from linmem.analysis.sampling import LENGTH, affordable, longest, weighted_sample
from linmem.analysis.scoring import Samples
from linmem.memory.base import Memory, run
from linmem.memory.bayes import BayesFilter
from linmem.memory.losses import kl_divergence, misdecoded
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.predictor import predict
from linmem.memory.readout import BeliefReadout
from linmem.model.hmm import HMM, Trajectories
from linmem.train.evaluation import batch_size

_STARTS = 4, 8, 16, 32, 64, 128


def data_length(hmm: HMM, lengths: Sequence[int]) -> int:
    """The mean length of the sequence that a symbol is in, up to the most that is quick to sample.

    Without any symbols, it is `LENGTH`.
    """
    if not sum(lengths):
        return LENGTH
    mean = round(np.average(lengths, weights=np.array(lengths, float)))
    return max(2, min(mean, max(LENGTH, longest(hmm) // 4)))


def telling_start(hmm: HMM, lengths: Sequence[int], key: PRNGKeyArray) -> int | None:
    """The number of first symbols on which memory gains most, if it clearly gains on any.

    A mean over a long run hides that gain in a chain that is soon absorbed. Given the `lengths` of
    the user's sequences, a start counts only by its share of their symbols.
    """
    steps = _STARTS[-1]
    count = max(4, batch_size(hmm, 2 * affordable(hmm, steps, 1_024), steps) // 2 * 2)
    paths, weights = weighted_sample(hmm, steps, count, key)
    readout = BeliefReadout(hmm)
    truth, bayes_wrong = _outputs(BayesFilter(hmm), readout, paths)
    # The first symbol has no past to remember, so the comparison begins with the second.
    first = hmm.initial
    if hmm.transition_first:
        first = first @ (hmm.transition.mean(0) if hmm.n_actions else hmm.transition)
    later = HMM(hmm.transition, hmm.emission, first, transition_first=True)

    gains = {}
    for start in _STARTS:
        log_q, wrong = _outputs(MemorylessFilter(later, start - 1), readout, paths)
        gaps = {
            "kl": np.asarray(kl_divergence(truth, log_q))[1 : start - 1],
            "decoding_error": (wrong - bayes_wrong)[1:start],
        }
        share = np.minimum(lengths, start).sum() / sum(lengths) if sum(lengths) else 1
        for metric, by_step in gaps.items():
            gap, stderr, _ = Samples({"gap": by_step.mean(0)}, weights).mean(gap=1)
            if share * (gap - STANDARD_ERRORS * (stderr or 0)) > NEGLIGIBLE[metric]:
                gains[start, metric] = gap / NEGLIGIBLE[metric]
    return max(gains, key=gains.__getitem__)[0] if gains else None


def _outputs(
    memory: Memory, readout: BeliefReadout, paths: Trajectories
) -> tuple[jax.Array, np.ndarray]:
    """A filter's predictions, and a 1 wherever it decodes the state wrongly."""
    logits = run(memory, paths.observations, paths.actions, check=False).features
    wrong = np.asarray(misdecoded(logits, paths.states), float)
    return predict(readout, logits, paths.actions), wrong
