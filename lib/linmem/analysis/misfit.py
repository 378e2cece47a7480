"""The filters on a user's own sequences, and whether the model fits those sequences at all.

If the sequences come from the model, nothing can be expected to predict them better than its Bayes
filter. By Markov's inequality, a rival that sees only the past then gives them 1,000 times the
Bayes filter's probability at most once in 1,000. That holds at any length, however much
neighboring steps are alike. So a rival that is ahead by those odds shows that the model is wrong.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linmem.analysis.advice import NEGLIGIBLE
from linmem.analysis.baselines import (
    Autoregression,
    BySteps,
    NGram,
    first_steps,
    fit_autoregression,
    fit_ngram,
)
from linmem.analysis.filtering import refuse_impossible, stream
from linmem.memory.base import Memory
from linmem.model.checks import MISSING, unmasked
from linmem.model.emissions import Gaussian, Poisson
from linmem.model.hmm import HMM
from linmem.model.observed import Observed
from linmem.train.evaluation import Estimate, block_mean

ODDS = 1_000
_FEWEST_STEPS, _MOST_STEPS = 20, 500_000  # For fitting the baseline, and as many for scoring it.


class OnSequences(NamedTuple):
    """A filter's log-likelihood of the user's sequences, and how often it decodes as Bayes does."""

    log_likelihood: float
    agreement: float


class Rival(NamedTuple):
    """A simple predictor that was set against the model's Bayes filter on the user's sequences.

    Attributes:
        title: What it is, in words.
        lead: How much more log-probability it gave to an observation than the Bayes filter did, on
            average, in nats. It is negative if the Bayes filter did better.
        observations: The number on which the two were compared.
    """

    title: str
    lead: Estimate
    observations: int

    @property
    def wins(self) -> bool:
        """Whether its lead is large enough to matter, and too large to be chance."""
        lead = self.lead.value
        return lead > NEGLIGIBLE["kl"] and lead * self.observations > math.log(ODDS)


def score_on_sequences(
    hmm: HMM, sequences: Sequence[Observed], filters: Mapping[str, Memory]
) -> tuple[dict[str, OnSequences], dict[str, Rival]]:
    """Each filter's scores, and the rivals of the Bayes filter: "memoryless" and "baseline"."""
    bayes, best_states = _filtered(hmm, sequences, filters["bayes"], may_be_impossible=False)
    scores, rivals = {"bayes": OnSequences(float(bayes.sum()), 1.0)}, {}
    missing = MISSING if hmm.has_symbols else np.nan
    sequences = [Observed(name, unmasked(own, missing), acted) for name, own, acted in sequences]
    seen = _seen(hmm, sequences)
    for name, memory in filters.items():
        if name == "bayes":
            continue
        own, states = _filtered(hmm, sequences, memory, may_be_impossible=True)
        scores[name] = OnSequences(float(own.sum()), float(np.mean(states == best_states)))
        if name == "memoryless" and seen.any():
            rivals[name] = _rival("the model with no memory", (own - bayes)[seen])

    # The baseline is fitted to earlier steps and scored on later ones, so it sees only the past.
    half = min(len(seen) // 2, _MOST_STEPS)
    later = slice(half, min(len(seen), 2 * _MOST_STEPS))
    can_be_compared = seen[:half].sum() >= _FEWEST_STEPS and seen[later].any()
    if can_be_compared and (baseline := _fit_baseline(hmm, first_steps(sequences, half))):
        own = baseline.log_probabilities(first_steps(sequences, later.stop))
        rivals["baseline"] = _rival(baseline.title, (own[later] - bayes[later])[seen[later]])
    return scores, rivals


def _rival(title: str, leads: BySteps) -> Rival:
    return Rival(title, block_mean(leads), len(leads))


def _filtered(
    hmm: HMM, sequences: Sequence[Observed], memory: Memory, *, may_be_impossible: bool
) -> tuple[BySteps, np.ndarray]:
    """The log-probability that a filter gave to each observation, and its likeliest states."""
    steps, states, before = [], [], 0.0
    for piece in stream(hmm, sequences, memory):
        if not may_be_impossible:
            refuse_impossible(piece, sequences)
        totals = piece.log_likelihoods
        with np.errstate(invalid="ignore"):  # A total that has reached −∞ stays there.
            gains = np.diff(totals, prepend=before if piece.start else 0.0)
        steps.append(np.where(totals == -np.inf, -np.inf, gains))
        states.append(piece.log_beliefs.argmax(1).astype(np.int32))
        before = totals[-1]
    return np.concatenate(steps), np.concatenate(states)


def _seen(hmm: HMM, sequences: Sequence[Observed]) -> np.ndarray:
    """Which steps have a whole observation."""
    values = np.concatenate([each.observations for each in sequences])
    if hmm.has_symbols:
        return values != MISSING
    return np.isnan(values.reshape(len(values), -1)).sum(1) == 0


def _fit_baseline(hmm: HMM, sequences: Sequence[Observed]) -> NGram | Autoregression | None:
    """None for a reader's own family, which may give densities or probabilities."""
    if hmm.has_symbols:
        return fit_ngram(sequences, hmm.n_symbols, hmm.n_actions)
    if isinstance(hmm.family, Gaussian | Poisson):
        return fit_autoregression(sequences, hmm.n_actions, counts=isinstance(hmm.family, Poisson))
    return None
