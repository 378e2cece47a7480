"""From a memory's features to a prediction of the next symbol."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
from jaxtyping import PRNGKeyArray as Key

from linmem.memory.base import Memory, run
from linmem.memory.fast_paths import guard
from linmem.memory.networks import can_project
from linmem.memory.numerics import apply, finite, host_log, log, logsumexp, peak, precision, softmax
from linmem.memory.zeros import with_slopes_at_zero
from linmem.model.checks import traced
from linmem.model.hmm import HMM, checked

Features = Float[Array, "features batch"]
Indices = Int[Array, "time *batch"]
Actions = Int[Array, " batch"] | None
LogProbabilities = Float[Array, "symbols batch"]


class Readout(eqx.Module):
    """Turns a batch of features into log-probabilities of the next symbol."""

    learns: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard(cls, "at_each_step", Readout.at_each_step)

    @abc.abstractmethod
    def __call__(self, features: Features, actions: Actions) -> LogProbabilities:
        """Predict the symbol that follows `actions`."""

    def at_each_step(self, features: Array, actions: Array | None) -> Array:
        """The same for arrays with time as a first axis. A faster way may override this."""
        return jax.vmap(self)(features, actions)


class BeliefReadout(Readout):
    """Treats a filter's logits as a belief: `softmax(logits) @ T @ E`. Nothing is learned."""

    next_symbol: Float[Array, "*actions symbols states"]
    # If some state all but rules out a symbol, the chance of that symbol can hang on a state whose
    # own probability would underflow. Only then is this table kept, and the sum taken in logs.
    log_next_symbol: Float[Array, "*actions symbols states"] | None
    model_is_traced: bool = eqx.field(static=True)
    learns = False

    def __init__(self, hmm: HMM) -> None:
        hmm = checked(hmm)
        table = (hmm.transition @ hmm.emission).mT
        self.next_symbol, self.model_is_traced = jnp.asarray(table), traced(hmm)
        in_logs = self.model_is_traced or table.min() < 1e-25
        self.log_next_symbol = jnp.asarray(host_log(table)) if in_logs else None

    def __call__(self, features: Features, actions: Actions) -> LogProbabilities:
        if self.log_next_symbol is None:
            return _mixed(self.next_symbol, features, actions)
        if self.model_is_traced:
            return with_slopes_at_zero(_mixed_in_logs, (self.log_next_symbol, features, actions))
        return _mixed_in_logs(self.log_next_symbol, features, actions)

    def at_each_step(self, features: Array, actions: Array | None) -> Array:
        """Logs cost far more, so they are used only if some product would come near underflow."""
        if (logs := self.log_next_symbol) is None:
            return super().at_each_step(features, actions)

        def in_logs() -> Array:
            # One step at a time, since each holds a term for every pair of state and symbol.
            return jax.lax.map(eqx.filter_checkpoint(lambda now: self(*now)), (features, actions))

        def in_probabilities() -> Array:
            return jax.vmap(_mixed, (None, 0, 0))(self.next_symbol, features, actions)

        if self.model_is_traced:
            return in_logs()
        least = finite(features - peak(features, axis=1)).min() + finite(logs).min()
        limits = jnp.finfo(least.dtype)
        return jax.lax.cond(least > jnp.log(limits.tiny / limits.eps), in_probabilities, in_logs)


def _mixed(table: Array, logits: Features, actions: Actions) -> LogProbabilities:
    return log(apply(table, softmax(logits, axis=0), actions))


def _mixed_in_logs(logs: Array, logits: Features, actions: Actions) -> LogProbabilities:
    logs = logs[..., None] if actions is None else jnp.moveaxis(logs[actions], 0, -1)
    logits = logits - peak(logits, axis=0)
    return logsumexp(logs + logits[None], axis=1) - finite(logsumexp(logits, axis=0))[None]


class FittedReadout(Readout):
    """A readout that multiplies the features by learned `weights`, and then calls `finish`."""

    weights: eqx.AbstractVar[Float[Array, "outputs features"]]

    @abc.abstractmethod
    def finish(self, outputs: Float[Array, "outputs batch"], actions: Actions) -> LogProbabilities:
        """Turn `weights @ features` into log-probabilities."""

    def __call__(self, features: Features, actions: Actions) -> LogProbabilities:
        return self.finish(self.weights @ features, actions)


def _uniform(rows: int, columns: int, key: Key) -> Float[Array, "rows columns"]:
    return jax.random.uniform(key, (rows, columns), minval=-1, maxval=1) / columns**0.5


class LinearReadout(FittedReadout):
    """Paper A's readout: `softmax(W h)`, with W uniform on ±1/√features at first.

    With `n_actions`, each action has its own W. The paper has no `bias`.
    """

    weights: Float[Array, "actions*symbols features"]
    bias: Float[Array, "actions*symbols 1"] | None
    n_symbols: int = eqx.field(static=True)

    def __init__(
        self, n_features: int, n_symbols: int, n_actions: int = 0, *, bias: bool = False, key: Key
    ) -> None:
        self.weights = _uniform(max(n_actions, 1) * n_symbols, n_features, key)
        self.bias = jnp.zeros_like(self.weights[:, :1]) if bias else None
        self.n_symbols = n_symbols

    def finish(self, outputs: Array, actions: Actions) -> LogProbabilities:
        logits = outputs if self.bias is None else outputs + self.bias
        if actions is not None:
            by_action = logits.reshape(-1, self.n_symbols, len(actions))
            logits = jnp.take_along_axis(by_action, actions[None, None], axis=0)[0]
        return jax.nn.log_softmax(logits, axis=0)


class MixtureReadout(FittedReadout):
    """Ours: a readout shaped like a belief, `softmax(W h + b) @ emissions`, all of it learned."""

    weights: Float[Array, "components features"]
    bias: Float[Array, "components 1"]
    emission_logits: Float[Array, "*actions symbols components"]

    def __init__(
        self, n_features: int, n_symbols: int, n_actions: int = 0, *, components: int = 8, key: Key
    ) -> None:
        weights_key, emission_key = jax.random.split(key)
        shape = (n_actions, n_symbols, components) if n_actions else (n_symbols, components)
        self.weights = _uniform(components, n_features, weights_key)
        self.bias = jnp.zeros_like(self.weights[:, :1])
        self.emission_logits = 0.1 * jax.random.normal(emission_key, shape)

    def finish(self, outputs: Array, actions: Actions) -> LogProbabilities:
        emissions = jax.nn.softmax(self.emission_logits, axis=-2)
        return jnp.log(apply(emissions, jax.nn.softmax(outputs + self.bias, axis=0), actions))


class Predictor(eqx.Module):
    """A memory and its readout: a model of the next symbol."""

    memory: Memory
    readout: Readout

    def __call__(
        self, observations: Indices, actions: Indices | None = None, *, check: bool = True
    ) -> Float[Array, "time-1 symbols *batch"]:
        """Log-probabilities for every symbol after the first, each from those before it."""
        memory, readout = self.memory, self.readout
        if can_project(memory) and isinstance(readout, FittedReadout) and _multiplies(readout):
            memory, readout = memory.projected(readout.weights), readout.finish
        return predict(readout, run(memory, observations, actions, check=check).features, actions)


_FITTED = FittedReadout.__call__, FittedReadout.at_each_step


def _multiplies(readout: FittedReadout) -> bool:
    """Whether a readout still begins by multiplying the features with its weights."""
    return (type(readout).__call__, type(readout).at_each_step) == _FITTED


def predict(readout: Callable, features: Float[Array, "time features *_"], actions: Any) -> Array:
    """Apply a readout at every step that has a next symbol."""
    if features.ndim == 2:
        actions = None if actions is None else jnp.asarray(actions)[:, None]
        return predict(readout, features[..., None], actions)[..., 0]
    following = None if actions is None else jnp.roll(jnp.asarray(actions, int), -1, 0)
    at_each_step = readout.at_each_step if isinstance(readout, Readout) else jax.vmap(readout)
    with precision("highest"):
        return at_each_step(features, following)[:-1]
