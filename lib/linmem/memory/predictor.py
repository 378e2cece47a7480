"""A memory joined to a readout, which together predict each next observation."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from linmem.errors import InputError
from linmem.memory.base import Memory, checked_observations, run, symbol_count
from linmem.memory.fast.guard import methods
from linmem.memory.networks import LSTM, EmbeddingNetwork, LinearRNN
from linmem.memory.numerics import precision
from linmem.memory.readout import FittedReadout, Readout
from linmem.model.observed import Observed


class Predictor(eqx.Module):
    """A memory and its readout: a model of the next observation, whether trained or a filter.

    Its three methods take observations and actions as `run` does. They also take an `Observed`
    sequence, or a list of them as `read_sequences` gives, for which they return a list.
    """

    memory: Memory
    readout: Readout

    def __call__(self, observations: Any, actions: Any = None, *, check: bool = True) -> Any:
        """A prediction of every observation after the first, each from those before it.

        Returns:
            Log-probabilities shaped `(time - 1, outcomes, *batch)`. The outcomes are the symbols
            or, for measurements and counts, the components of the readout's mixture.
        """
        if _are_read(observations):
            return _on_read(self, observations)
        memory, readout = _with_weights_lent(self.memory, self.readout)
        return predict(readout, run(memory, observations, actions, check=check).features, actions)

    def log_likelihoods(self, observations: Any, actions: Any = None, *, check: bool = True) -> Any:
        """The log-probability, or log-density, that was given to each observation after the first.

        Returns:
            An array shaped `(time - 1, *batch)`, with 0 where an observation is missing.
        """
        if _are_read(observations):
            return _on_read(self.log_likelihoods, observations)
        if check:
            observations = self.readout.check(checked_observations(self.memory, observations))
        predicted = self(observations, actions, check=check)
        came = jnp.asarray(observations, "int32" if symbol_count(self.memory) else float)[1:]
        if predicted.ndim == 2:
            return self.readout.log_probability(predicted[..., None], came[..., None])[..., 0]
        return self.readout.log_probability(predicted, came)

    def forecast(self, observations: Any, actions: Any = None, *, next_action: Any = None) -> Any:
        """The prediction of the observation that would follow the last one.

        Args:
            observations: As for `run`.
            actions: The action before each observation, if the memory takes actions.
            next_action: In that case, also the action that is taken next.

        Returns:
            Log-probabilities shaped `(outcomes, *batch)`.
        """
        if isinstance(observations, Observed):
            _, observations, actions = observations
        elif _are_read(observations):
            return [self.forecast(each, next_action=next_action) for each in observations]
        if (next_action is None) != (actions is None):
            raise InputError("Give both `actions` and `next_action`, or neither.")
        observations = checked_observations(self.memory, observations)
        length = len(observations)
        if actions is not None:
            following = jnp.broadcast_to(next_action, (1, *np.shape(actions)[1:]))
            actions = _padded(jnp.concatenate([jnp.asarray(actions), following]), length)
        return self(_padded(observations, length), actions)[length - 1]


def predict(readout: Callable, features: Float[Array, "time features *_"], actions: Any) -> Array:
    """Apply a readout at every step that has a next observation."""
    if features.ndim == 2:
        actions = None if actions is None else jnp.asarray(actions)[:, None]
        return predict(readout, features[..., None], actions)[..., 0]
    following = None if actions is None else jnp.roll(jnp.asarray(actions, int), -1, 0)
    at_each_step = readout.at_each_step if isinstance(readout, Readout) else jax.vmap(readout)
    with precision("highest"):
        return at_each_step(features, following)[:-1]


def _are_read(given: Any) -> bool:
    """Whether this is an `Observed` sequence, or a list of them."""
    first = given[0] if isinstance(given, list) and given else given
    return isinstance(first, Observed)


def _on_read(method: Callable, given: Observed | list[Observed]) -> Any:
    """Call a method that gives a row for each step after the first, on each sequence."""
    if not isinstance(given, Observed):
        return [_on_read(method, each) for each in given]
    length = len(given.observations)
    actions = None if given.actions is None else _padded(np.asarray(given.actions), length)
    return np.asarray(method(_padded(np.asanyarray(given.observations), length), actions))[
        : length - 1
    ]


def _padded(steps: Any, length: int) -> Any:
    """Steps with the last repeated, up to the power of two above a length. Few shapes compile."""
    if len(steps) == 0:
        raise InputError("A sequence is empty. Give one observation or more.")
    return steps[np.minimum(np.arange(2 ** length.bit_length()), len(steps) - 1)]


_NETWORKS = [methods(LinearRNN), methods(LSTM)]
_FITTED = FittedReadout.__call__, FittedReadout.at_each_step


def _with_weights_lent(memory: Memory, readout: Any) -> tuple[Memory, Callable]:
    """A fast path: Paper A's networks can multiply by the readout's weights as they go.

    Their wide hidden states then need not be stored. It serves only classes that are unchanged.
    """
    if not (isinstance(memory, EmbeddingNetwork) and isinstance(readout, FittedReadout)):
        return memory, readout
    multiplies = (type(readout).__call__, type(readout).at_each_step) == _FITTED
    if not multiplies or methods(type(memory)) not in _NETWORKS or memory.projection is not None:
        return memory, readout
    return memory.projected(readout.weights), readout.finish
