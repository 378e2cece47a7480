"""The baseline that any memory should beat."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from linmem.hmm import HMM, under
from linmem.memory.base import Index, Memory
from linmem.memory.numerics import host_log, lookup


class MemorylessFilter(Memory[Array]):
    """Bayes' rule on the last action and observation alone, read as logits over the states.

    Args:
        hmm: The model.
        prior: The distribution of the state before each step. The default is the stationary one.
    """

    log_prior: Float[Array, "*actions states"]
    log_emission: Float[Array, "*actions states symbols"]
    n_symbols: int = eqx.field(static=True)
    n_actions: int = eqx.field(static=True)
    learns = False

    def __init__(self, hmm: HMM, prior: Any = None) -> None:
        prior = hmm.stationary() if prior is None else np.asarray(prior)
        self.log_prior = jnp.asarray(host_log(prior @ hmm.transition))
        self.log_emission = jnp.asarray(host_log(hmm.emission))
        self.n_symbols, self.n_actions = hmm.n_symbols, hmm.n_actions

    def init(self) -> Array:
        return jnp.zeros(self.log_prior.shape[-1], self.log_prior.dtype)

    def step(self, state: Array, observation: Index, action: Index | None = None) -> Array:
        return under(action, self.log_prior) + lookup(self.log_emission, observation, action)

    def read(self, state: Array) -> Float[Array, " states"]:
        return state
