"""From a memory's features to a prediction of the next symbol."""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from linmem.hmm import HMM
from linmem.memory.base import Memory, run
from linmem.memory.numerics import apply, log, softmax


class Readout(eqx.Module):
    """Turns one step's features into log-probabilities of the next symbol."""

    @abc.abstractmethod
    def __call__(
        self, features: Float[Array, "features batch"], actions: Int[Array, " batch"] | None
    ) -> Float[Array, "symbols batch"]:
        """Predict the symbol that follows `actions`."""


class BeliefReadout(Readout):
    """Takes a filter's logits at their word: `softmax(logits) @ T @ E`. Nothing is learned."""

    next_symbol: Float[Array, "*actions symbols states"]

    def __init__(self, hmm: HMM) -> None:
        self.next_symbol = jnp.asarray((hmm.transition @ hmm.emission).mT)

    def __call__(
        self, features: Float[Array, "states batch"], actions: Int[Array, " batch"] | None
    ) -> Float[Array, "symbols batch"]:
        return log(apply(self.next_symbol, softmax(features, axis=0), actions))


class Predictor(eqx.Module):
    """A memory and its readout: a model of the next symbol."""

    memory: Memory
    readout: Readout

    def __call__(
        self,
        observations: Int[Array, "time batch"],
        actions: Int[Array, "time batch"] | None = None,
        *,
        check: bool = True,
    ) -> Float[Array, "time-1 symbols batch"]:
        """Log-probabilities for every symbol after the first, each from those before it."""
        return self.predict(run(self.memory, observations, actions, check=check).features, actions)

    def predict(
        self, features: Float[Array, "time features *batch"], actions: Array | None = None
    ) -> Float[Array, "time-1 symbols *batch"]:
        """The same, from features that were already computed."""
        actions = None if actions is None else jnp.asarray(actions)
        if features.ndim == 2:
            return self.predict(*jax.tree.map(lambda x: x[..., None], (features, actions)))[..., 0]
        next_actions = None if actions is None else jnp.roll(actions, -1, axis=0)
        return jax.lax.map(lambda now: self.readout(*now), (features, next_actions))[:-1]
