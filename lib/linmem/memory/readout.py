"""Readouts: from a memory's features to a prediction of the next observation.

A prediction is a vector of log-probabilities. For symbols, they are those of each symbol. For
measurements and counts they are the weights of a mixture, such as one with a component for each
hidden state. `log_probability` says what either kind gives to the observation that then comes.
"""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
from jaxtyping import PRNGKeyArray as Key

from linmem.errors import InputError
from linmem.memory.fast import readouts as fast
from linmem.memory.fast.guard import guard
from linmem.memory.numerics import apply, finite, log, logsumexp, peak, softmax
from linmem.model.checks import traced
from linmem.model.emissions import Emission
from linmem.model.hmm import HMM, checked
from linmem.model.zeros import host_log, with_slopes_at_zero

Features = Float[Array, "features batch"]
Actions = Int[Array, " batch"] | None
LogProbabilities = Float[Array, "outcomes batch"]


class Readout(eqx.Module):
    """Turns a batch of features into a prediction of the next observation.

    A subclass for symbols writes only `__call__`. One for measurements or counts also writes
    `log_probability`, and its `__call__` may give any parameters of a distribution.
    """

    learns: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard(cls, "at_each_step", Readout.at_each_step, ["log_probability", "check"])

    @abc.abstractmethod
    def __call__(self, features: Features, actions: Actions) -> LogProbabilities:
        """Predict the observation that follows `actions`."""

    def log_probability(
        self, predicted: Float[Array, "time outcomes batch"], observations: Array
    ) -> Float[Array, "time batch"]:
        """The log-probability that each prediction gives to its observation; 0 if missing."""
        if not jnp.issubdtype(observations.dtype, jnp.integer):
            raise InputError(
                f"A {type(self).__name__} predicts symbols. For measurements and counts, use a "
                "`DensityReadout`."
            )
        came = observations[:, None] == jnp.arange(predicted.shape[1])[None, :, None]
        return jnp.where(came, predicted, 0).sum(1)

    def check(self, observations: Any) -> Any:
        """Observations that a memory has accepted, or `InputError` if this readout cannot."""
        return observations

    def at_each_step(self, features: Array, actions: Array | None) -> Array:
        """`__call__` for arrays with time as a first axis. A faster way may override this."""
        return jax.vmap(self)(features, actions)


class BeliefReadout(Readout):
    """Takes a filter's logits for a belief b, and predicts with the model. Nothing is learned.

        P(next observation is y) = Σₛ (b T)ₛ P(y | s),    where b = softmax(logits)

    For symbols, it gives the log of `b T E`. Otherwise it gives the log of `b T`, the distribution
    of the next state s, and `log_probability` does the sum.
    """

    next_symbol: Float[Array, "*actions outcomes states"]  # The transpose of T E, or of T.
    # If some state all but rules out an outcome, its chance can hang on a state whose own
    # probability would underflow. Only then is this table kept, and the sum taken in logs.
    log_next_symbol: Float[Array, "*actions outcomes states"] | None
    emission: Emission | None  # None for symbols.
    model_is_traced: bool = eqx.field(static=True)
    learns = False

    def __init__(self, hmm: HMM) -> None:
        hmm = checked(hmm)
        table = (hmm.transition @ hmm.emission if hmm.has_symbols else hmm.transition).mT
        self.next_symbol, self.model_is_traced = jnp.asarray(table), traced(hmm)
        in_logs = self.model_is_traced or table.min() < 1e-25
        self.log_next_symbol = jnp.asarray(host_log(table)) if in_logs else None
        self.emission = None if hmm.has_symbols else hmm.family.prepared()

    def __call__(self, features: Features, actions: Actions) -> LogProbabilities:
        if self.log_next_symbol is None:
            return log(apply(self.next_symbol, softmax(features, axis=0), actions))
        if self.model_is_traced:
            return with_slopes_at_zero(_in_logs, (self.log_next_symbol, features, actions))
        return _in_logs(self.log_next_symbol, features, actions)

    def log_probability(self, predicted: Array, observations: Array) -> Float[Array, "time batch"]:
        if self.emission is None:
            return super().log_probability(predicted, observations)
        if self.model_is_traced:
            return with_slopes_at_zero(
                mixed_log_probability, (self.emission, predicted, observations)
            )
        return mixed_log_probability(self.emission, predicted, observations)

    def at_each_step(self, features: Array, actions: Array | None) -> Array:
        return fast.belief_readout(self, features, actions)


def _in_logs(log_table: Array, logits: Features, actions: Actions) -> LogProbabilities:
    """`log(table @ softmax(logits))`, with no exponential that could underflow."""
    logs = log_table[..., None] if actions is None else jnp.moveaxis(log_table[actions], 0, -1)
    logits = logits - peak(logits, axis=0)
    return logsumexp(logs + logits[None], axis=1) - finite(logsumexp(logits, axis=0))[None]


def mixed_log_probability(
    components: Emission, log_weights: Float[Array, "time components batch"], observations: Array
) -> Float[Array, "time batch"]:
    """`log Σₖ weightₖ pₖ(y)` for each observation y, which is 0 if it is missing."""
    log_likelihoods = jax.vmap(jax.vmap(components.evidence, -1, -1))(observations)
    return logsumexp(log_weights + log_likelihoods, axis=1)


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
    """Paper A's readout: the next symbol has the distribution `softmax(W h)`, for the features h.

    W starts uniform on ±1/√features. With `n_actions`, each action has its own W. The paper has no
    `bias`, which is added to W h.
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
        elif len(logits) != self.n_symbols:
            raise InputError("This readout was built for actions. Give them, or build it without.")
        return jax.nn.log_softmax(logits, axis=0)


class MixtureReadout(FittedReadout):
    """A readout of our own, shaped like `BeliefReadout`: `softmax(W h + b) @ emissions`.

    The softmax is a belief over `components` made-up states, and each row of `emissions` is the
    distribution of the next symbol in one of them. All of it is learned.
    """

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
