"""Paper A's trained memories: a linear RNN and an LSTM, with its sizes and initializations."""

from typing import TypeGuard

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from linmem.errors import InputError
from linmem.memory.base import Index, Inputs, Memory, Output, State, encode
from linmem.memory.fast_paths import methods

_CHUNK = 16
Pair = tuple[Array, Array]


class Network(Memory[State]):
    """The base of the linear RNN and the LSTM: an input embedding, and an optional projection."""

    embedding: Float[Array, "symbols+actions units"]
    projection: Float[Array, "features units"] | None
    n_symbols: int = eqx.field(static=True)
    n_actions: int = eqx.field(static=True)

    def projected(self, matrix: Float[Array, "features units"]) -> "Network":
        """The same network, read through a matrix. Its hidden states then need not be stored."""
        return eqx.tree_at(lambda net: net.projection, self, matrix, is_leaf=lambda x: x is None)

    def _project(self, hidden: Array) -> Array:
        return hidden if self.projection is None else self.projection @ hidden

    def _embed(self, observation: Index, action: Index | None) -> Float[Array, " units"]:
        return encode(self, observation, action, self.embedding.dtype) @ self.embedding

    def _one_hot(self, observations: Array, actions: Array | None, axis: int) -> Array:
        """A 1 for the symbol, unless it is missing, and a 1 for the action, if there is one."""
        size, dtype = len(self.embedding), self.embedding.dtype
        hot = jax.nn.one_hot(observations, size, dtype=dtype, axis=axis)
        if actions is None:
            return hot
        return hot + jax.nn.one_hot(self.n_symbols + actions, size, dtype=dtype, axis=axis)


def _unit_rows(rows: int, units: int, key: PRNGKeyArray) -> Float[Array, "rows units"]:
    if rows < 1 or units < 1:
        raise InputError(f"A network needs a symbol and a unit at least, not {rows} and {units}.")
    gaussian = jax.random.normal(key, (rows, units))
    return gaussian / jnp.linalg.norm(gaussian, axis=1, keepdims=True)


class LinearRNN(Network[Array]):
    """`h ← W h + embedding[x]`, from h = 0. W starts as 0.1 times an orthogonal matrix.

    Paper A has no actions. If `n_actions` is given, the action's embedding is added too.
    """

    recurrence: Float[Array, "units units"]

    def __init__(
        self, n_symbols: int, n_actions: int = 0, *, units: int = 64, key: PRNGKeyArray
    ) -> None:
        embedding_key, recurrence_key = jax.random.split(key)
        self.embedding = _unit_rows(n_symbols + n_actions, units, embedding_key)
        self.recurrence = 0.1 * jax.random.orthogonal(recurrence_key, units)
        self.projection, self.n_symbols, self.n_actions = None, n_symbols, n_actions

    def init(self) -> Float[Array, " units"]:
        return jnp.zeros_like(self.recurrence[0])

    def step(self, state: Array, observation: Index, action: Index | None = None) -> Array:
        return self.recurrence @ state + self._embed(observation, action)

    def read(self, state: Array) -> Float[Array, " features"]:
        return self._project(state)

    def recurrent_weights(self) -> Float[Array, "units units"]:
        return self.recurrence

    def scan(self, state: Array, inputs: Inputs) -> Output:
        """Within a chunk of steps the recurrence is a convolution, and so one matrix product.

        Only the state between chunks is scanned.
        """
        length, batch = inputs.observations.shape
        if inputs.resets is not None or length < _CHUNK:
            return super().scan(state, inputs)
        if rest := length % _CHUNK:
            head = self.scan(state, jax.tree.map(lambda x: x[:-rest], inputs))
            tail = self.scan(head.state, jax.tree.map(lambda x: x[-rest:], inputs))
            return Output(jnp.concatenate([head.features, tail.features]), tail.state)

        # Doubling gives W⁰B … W¹⁵B for the embedding B, and CW⁰ … CW¹⁵ for the projection C.
        fed, seen = self.embedding[None], self._project(jnp.diag(1 + self.init()))[None]
        power = self.recurrence
        while len(fed) < _CHUNK:
            fed, seen = jnp.concatenate([fed, fed @ power.T]), jnp.concatenate([seen, seen @ power])
            power = power @ power
        response = jnp.einsum("kfu,iu->kfi", seen, self.embedding)
        lags = jnp.arange(_CHUNK)[:, None] - jnp.arange(_CHUNK)[None]
        toeplitz = jnp.einsum("tsk,kfi->tfsi", jax.nn.one_hot(lags, _CHUNK), response)

        chunks = jax.tree.map(lambda x: x.reshape(-1, _CHUNK, batch).mT, inputs)
        hot = self._one_hot(chunks.observations, chunks.actions, axis=-1)
        added = jnp.einsum("cbsi,siu->cbu", hot, fed[::-1])
        last, starts = jax.lax.scan(lambda h, new: (h @ power.T + new, h), state.T, added)
        features = jnp.einsum("tfsi,cbsi->ctfb", toeplitz, hot)
        features += jnp.einsum("tfu,cbu->ctfb", seen @ self.recurrence, starts)
        return Output(features.reshape(length, -1, batch), last.T)


class LSTM(Network[Pair]):
    """Equinox's LSTM cell with its default initialization, after an embedding."""

    cell: eqx.nn.LSTMCell

    def __init__(
        self, n_symbols: int, n_actions: int = 0, *, units: int = 64, key: PRNGKeyArray
    ) -> None:
        embedding_key, cell_key = jax.random.split(key)
        self.embedding = _unit_rows(n_symbols + n_actions, units, embedding_key)
        self.cell = eqx.nn.LSTMCell(units, units, key=cell_key)
        self.projection, self.n_symbols, self.n_actions = None, n_symbols, n_actions

    def init(self) -> Pair:
        zeros = jnp.zeros_like(self.embedding[0])
        return zeros, zeros

    def step(self, state: Pair, observation: Index, action: Index | None = None) -> Pair:
        return self.cell(self._embed(observation, action), state)

    def read(self, state: Pair) -> Float[Array, " features"]:
        return self._project(state[0])

    def scan(self, state: Pair, inputs: Inputs) -> Output:
        """The embedding and the bias are folded into the gates, which then take one product.

        The backward pass computes each step's gates again, which is faster than storing them.
        """
        stock = type(self.cell) is eqx.nn.LSTMCell
        if inputs.resets is not None or not stock or self.cell.bias is None:
            return super().scan(state, inputs)
        folded = [self.cell.weight_hh, self.cell.weight_ih @ self.embedding.T]
        weights = jnp.concatenate([*folded, self.cell.bias[:, None]], axis=1)

        def step(state: Pair, now: Inputs) -> tuple[Pair, Array]:
            hidden, cell = state
            hot = self._one_hot(now.observations, now.actions, axis=0)
            gates = weights @ jnp.concatenate([hidden, hot, jnp.ones_like(hot[:1])])
            write, keep, new, show = jnp.split(gates, 4)
            cell = _sigmoid(keep) * cell + _sigmoid(write) * jnp.tanh(new)
            hidden = _sigmoid(show) * jnp.tanh(cell)
            return (hidden, cell), self._project(hidden)

        recomputed = eqx.filter_checkpoint(step, prevent_cse=False)
        state, features = jax.lax.scan(recomputed, state, inputs)
        return Output(features, state)


_AS_WRITTEN = [methods(LinearRNN), methods(LSTM)]


def can_project(memory: Memory) -> TypeGuard[Network]:
    """Whether a memory is one of these two networks, with no method changed and no projection."""
    unchanged = methods(type(memory)) in _AS_WRITTEN
    return unchanged and isinstance(memory, Network) and memory.projection is None


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)
