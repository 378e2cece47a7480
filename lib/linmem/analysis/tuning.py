"""Tuning the linear filters for a user's model, with less data the larger the model is."""

import jax

from linmem.model.backbone import zero_emission_fault
from linmem.model.hmm import HMM
from linmem.theory.delta import best_delta
from linmem.train.linearization import Linearization, fit_linearization

LENGTH = 512  # Symbols in a sampled sequence, unless the user says otherwise.


def affordable(hmm: HMM, length: int, most: int) -> int:
    """How many sequences to use: `most` for a small model, and fewer as a step costs more.

    It depends on the sizes alone, never on a clock, so that results repeat.
    """
    actions, states = max(hmm.n_actions, 1), hmm.n_states
    cost = (actions * states * (states + hmm.n_symbols) / 16 + states + hmm.n_symbols) * length
    least = min(most, 20 if hmm.transition.size <= 50_000 else 4)
    return max(least, min(most, int(most * 16 * LENGTH / cost)))


def tuned_linearization(hmm: HMM, length: int, seed: int) -> Linearization:
    """α*, from four starts for a small model and from one for a large one."""
    key, size = jax.random.fold_in(jax.random.key(seed), 1), hmm.transition.size
    effort = {"starts": 4 if size <= 256 else 1, "max_steps": max(3, min(40, 6_250_000 // size))}
    sequences = affordable(hmm, length, 64)
    return fit_linearization(hmm, key=key, sequences=sequences, length=length, **effort)


def tuned_delta(hmm: HMM, length: int, seed: int) -> float | None:
    """ALF's δ, whether or not the theorems cover the model; None if it cannot be run at all."""
    if zero_emission_fault(hmm):
        return None
    key, sequences = jax.random.fold_in(jax.random.key(seed), 2), affordable(hmm, length, 256)
    return best_delta(hmm, key=key, sequences=sequences, length=length, strict=False)
