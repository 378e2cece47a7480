"""How often filters name the wrong state, step by step."""

from collections.abc import Mapping

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float64, PRNGKeyArray

from linmem.errors import InputError
from linmem.memory.base import Memory, check_takes, run
from linmem.memory.losses import misdecoded
from linmem.model.hmm import HMM, Trajectories, sample

_STEPS_AT_ONCE = 2_000_000


def errors_by_step(
    hmm: HMM, filters: Mapping[str, Memory], *, sequences: int, length: int, key: PRNGKeyArray
) -> dict[str, Float64[np.ndarray, " length"]]:
    """Each filter's decoding error at every step, on the same fresh sequences.

    Args:
        hmm: The model that the sequences come from.
        filters: By name, memories whose largest feature is their guess at the state.
        sequences: How many to sample. They are drawn a batch at a time.
        length: Steps in each.
        key: Draws them.
    """
    if sequences < 1 or length < 1:
        raise InputError(f"Give at least 1 sequence of 1 symbol, not {sequences} of {length}.")
    for name, memory in filters.items():
        check_takes(memory, hmm, repr(name))
    rates, batch = {name: np.zeros(length) for name in filters}, max(1, _STEPS_AT_ONCE // length)
    for done in range(0, sequences, batch):
        paths = sample(hmm, length, min(batch, sequences - done), key=jax.random.fold_in(key, done))
        for name, memory in filters.items():
            rates[name] += np.asarray(_mistakes(memory, paths)) / sequences
    return rates


@eqx.filter_jit
def _mistakes(memory: Memory, paths: Trajectories) -> Array:
    logits = run(memory, paths.observations, paths.actions, check=False).features
    return misdecoded(logits, paths.states).sum(1)
