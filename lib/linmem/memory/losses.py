"""How far a memory's predictions and guesses are from the truth, at each step."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from linmem.memory.base import Memory, run, symbol_count
from linmem.memory.bayes import BayesFilter
from linmem.memory.numerics import finite
from linmem.memory.predictor import Predictor
from linmem.memory.readout import BeliefReadout
from linmem.model.hmm import HMM, Trajectories


def kl_divergence(
    log_p: Float[Array, "time symbols batch"], log_q: Float[Array, "time symbols batch"]
) -> Float[Array, "time batch"]:
    """KL(p ‖ q) at each step. Rounding can put one a little below 0; clipping would bias a mean."""
    terms = jnp.exp(log_p) * (finite(log_p) - finite(log_q))
    return jnp.where((log_q == -jnp.inf) & (log_p > -jnp.inf), jnp.inf, terms).sum(1)


class Forecasts(NamedTuple):
    """What a predictor said about each observation after the first.

    Attributes:
        log_likelihoods: The log-probability that it gave to the observation that came.
        every_symbol: The log-probability that it gave to each symbol; None for other observations.
    """

    log_likelihoods: Float[Array, "time-1 batch"]
    every_symbol: Float[Array, "time-1 symbols batch"] | None

    @staticmethod
    def of(predictor: Predictor, predicted: Array, observations: Array) -> "Forecasts":
        """From what a predictor returned for a batch of observations."""
        came = predictor.readout.log_probability(predicted, observations[1:])
        return Forecasts(came, predicted if symbol_count(predictor.memory) else None)


@eqx.filter_jit
def forecasts(predictor: Predictor, paths: Trajectories) -> Forecasts:
    """A predictor's forecasts along a batch of sampled paths."""
    predicted = predictor(paths.observations, paths.actions, check=False)
    return Forecasts.of(predictor, predicted, paths.observations)


def nats_lost(truth: Forecasts, found: Forecasts) -> Float[Array, "time-1 batch"]:
    """What a predictor loses at each step against the Bayes filter, whose forecasts are `truth`.

    For symbols this is their exact KL divergence. Otherwise it is the gap between the two
    log-probabilities of the observation that came, which is the KL divergence on average.
    """
    if truth.every_symbol is None or found.every_symbol is None:
        return truth.log_likelihoods - found.log_likelihoods
    return kl_divergence(truth.every_symbol, found.every_symbol)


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
    """The best possible predictor of a model's next observation."""
    return Predictor(BayesFilter(hmm), BeliefReadout(hmm))
