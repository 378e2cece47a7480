"""How far a memory's predictions and guesses are from the truth, at each step."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from linmem.memory.base import Memory, run
from linmem.memory.bayes import BayesFilter
from linmem.memory.numerics import finite
from linmem.memory.readout import BeliefReadout, Predictor
from linmem.model.hmm import HMM, Trajectories


def kl_divergence(
    log_p: Float[Array, "time symbols batch"], log_q: Float[Array, "time symbols batch"]
) -> Float[Array, "time batch"]:
    """KL(p ‖ q) at each step. Rounding can put one a little below 0; clipping would bias a mean."""
    terms = jnp.exp(log_p) * (finite(log_p) - finite(log_q))
    return jnp.where((log_q == -jnp.inf) & (log_p > -jnp.inf), jnp.inf, terms).sum(1)


def surprisal(
    log_q: Float[Array, "time-1 symbols batch"], observations: Int[Array, "time batch"]
) -> Float[Array, "time-1 batch"]:
    """Minus the log-probability that was given to each symbol after the first."""
    came = observations[1:, None] == jnp.arange(log_q.shape[1])[None, :, None]
    return -jnp.where(came, log_q, 0).sum(1)


def misdecoded(
    logits: Float[Array, "time states batch"], states: Int[Array, "time batch"]
) -> Bool[Array, "time batch"]:
    """Where the largest logit is not the true state's. A tie goes to the first state."""
    decoded = logits[:, 1] > logits[:, 0] if logits.shape[1] == 2 else logits.argmax(1)
    return decoded != states


@eqx.filter_jit
def mistakes(memory: Memory, paths: Trajectories, axis: int = 1) -> Array:
    """A filter's wrong guesses, counted over the paths (axis 1) or over time (axis 0)."""
    logits = run(memory, paths.observations, paths.actions, check=False).features
    return misdecoded(logits, paths.states).sum(axis)


def bayes_predictor(hmm: HMM) -> Predictor:
    """The best possible predictor of a model's next symbol."""
    return Predictor(BayesFilter(hmm), BeliefReadout(hmm))
