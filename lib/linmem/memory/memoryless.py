"""A filter that uses only the last observation, as a baseline."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float64

from linmem.memory.base import Action, Filter, Index
from linmem.memory.numerics import host_log, lookup
from linmem.model.hmm import HMM, under


class MemorylessFilter(Filter[Array]):
    """Bayes' rule on the last action and observation alone, read as logits over the states.

    Args:
        hmm: The model.
        length: The prior is the state's distribution averaged over this many steps, under random
            actions. The default is the stationary distribution.
    """

    log_prior: Float[Array, "*actions states"]

    def __init__(self, hmm: HMM, length: int | None = None) -> None:
        self.log_prior = jnp.asarray(host_log(_prior(hmm, length)))
        self.log_emission = jnp.asarray(host_log(hmm.emission))

    def init(self) -> Array:
        return jnp.zeros(self.log_prior.shape[-1], self.log_prior.dtype)

    def step(self, state: Array, observation: Index, action: Action = None) -> Array:
        return under(action, self.log_prior) + lookup(self.log_emission, observation, action)

    def read(self, state: Array) -> Float[Array, " states"]:
        return state


def _prior(hmm: HMM, length: int | None) -> Float64[np.ndarray, "*actions states"]:
    if length is None:
        return hmm.stationary() @ hmm.transition
    chain = hmm.transition.mean(0) if hmm.n_actions else hmm.transition
    before, total = hmm.initial, np.zeros(hmm.n_states)
    for _ in range(length - (not hmm.transition_first)):
        before, total = before @ chain, total + before
    return (total @ hmm.transition + (0 if hmm.transition_first else hmm.initial)) / length
