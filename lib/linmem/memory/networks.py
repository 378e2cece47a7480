"""Paper A's trained memories: a linear RNN and an LSTM, with its sizes and initializations."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from linmem.errors import InputError
from linmem.memory.base import Inputs, Output, State
from linmem.memory.fast import networks as fast
from linmem.memory.layers import Network, Vector

Pair = tuple[Array, Array]


class EmbeddingNetwork(Network[State]):
    """What the linear RNN and the LSTM share. Each symbol and action has a row of `embedding`."""

    embedding: Float[Array, "symbols+actions units"]
    # This is None except inside a `Predictor`, which lends it the readout's weights to save memory.
    projection: Float[Array, "features units"] | None

    def __init__(self, n_symbols: int, n_actions: int, units: int, key: PRNGKeyArray) -> None:
        if n_symbols < 1 or units < 1:
            raise InputError(f"Give a symbol and a unit at least, not {n_symbols} and {units}.")
        rows = jax.random.normal(key, (n_symbols + n_actions, units))
        self.embedding = rows / jnp.linalg.norm(rows, axis=1, keepdims=True)
        self.projection, self.n_symbols, self.n_actions = None, n_symbols, n_actions

    def embed(self, x: Vector) -> Float[Array, " units"]:
        """B x. For the one-hot vector of a symbol, that is the symbol's row of `embedding`."""
        return x.astype(self.embedding.dtype) @ self.embedding

    def projected(self, matrix: Float[Array, "features units"]) -> Self:
        """The same network, read through a matrix. Its hidden states then need not be stored."""
        return eqx.tree_at(lambda it: it.projection, self, matrix, is_leaf=lambda x: x is None)

    def project(self, hidden: Array) -> Array:
        """The hidden state, read through `projection` if there is one."""
        return hidden if self.projection is None else self.projection @ hidden


class LinearRNN(EmbeddingNetwork[Array]):
    """A trained linear recurrence, from h = 0.

        h ← W h + B x

    W is `recurrence`, and starts as 0.1 times an orthogonal matrix. B is the transpose of
    `embedding`, and x is the one-hot vector of the symbol. Paper A has no actions. If `n_actions`
    is given, x holds the action too.
    """

    recurrence: Float[Array, "units units"]

    def __init__(
        self, n_symbols: int, n_actions: int = 0, *, units: int = 64, key: PRNGKeyArray
    ) -> None:
        embedding_key, recurrence_key = jax.random.split(key)
        super().__init__(n_symbols, n_actions, units, embedding_key)
        self.recurrence = 0.1 * jax.random.orthogonal(recurrence_key, units)

    def init(self) -> Float[Array, " units"]:
        return jnp.zeros_like(self.recurrence[0])

    def update(self, state: Array, x: Vector) -> Array:
        return self.recurrence @ state + self.embed(x)

    def read(self, state: Array) -> Float[Array, " features"]:
        return self.project(state)

    def recurrent_weights(self) -> Float[Array, "units units"]:
        return self.recurrence

    def scan(self, state: Array, inputs: Inputs) -> Output:
        return fast.linear_rnn(self, state, inputs)


class LSTM(EmbeddingNetwork[Pair]):
    """A long short-term memory: `(h, c) ← cell(B x, (h, c))`, read as h.

    The cell is Equinox's, with its default initialization. B and x are as in `LinearRNN`.
    """

    cell: eqx.nn.LSTMCell

    def __init__(
        self, n_symbols: int, n_actions: int = 0, *, units: int = 64, key: PRNGKeyArray
    ) -> None:
        embedding_key, cell_key = jax.random.split(key)
        super().__init__(n_symbols, n_actions, units, embedding_key)
        self.cell = eqx.nn.LSTMCell(units, units, key=cell_key)

    def init(self) -> Pair:
        zeros = jnp.zeros_like(self.embedding[0])
        return zeros, zeros

    def update(self, state: Pair, x: Vector) -> Pair:
        return self.cell(self.embed(x), state)

    def read(self, state: Pair) -> Float[Array, " features"]:
        return self.project(state[0])

    def scan(self, state: Pair, inputs: Inputs) -> Output:
        return fast.lstm(self, state, inputs)
