"""Paper A's networks on whole sequences of symbols, with their embeddings as tables."""

from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from linmem.memory.base import Inputs, Memory, Output

if TYPE_CHECKING:
    from linmem.memory.networks import LSTM, EmbeddingNetwork, LinearRNN, Pair

_CHUNK = 16


def linear_rnn(rnn: "LinearRNN", state: Array, inputs: Inputs) -> Output:
    """Within a chunk of steps the recurrence is a convolution, and so one matrix product.

    Only the state between chunks is scanned.
    """
    length, batch = inputs.observations.shape
    if inputs.resets is not None or length < _CHUNK:
        return Memory.scan(rnn, state, inputs)
    if rest := length % _CHUNK:
        head = linear_rnn(rnn, state, jax.tree.map(lambda x: x[:-rest], inputs))
        tail = linear_rnn(rnn, head.state, jax.tree.map(lambda x: x[-rest:], inputs))
        return Output(jnp.concatenate([head.features, tail.features]), tail.state)

    # Doubling gives W⁰B … W¹⁵B for the embedding B, and CW⁰ … CW¹⁵ for the projection C.
    fed, seen = rnn.embedding[None], rnn.project(jnp.eye(len(state), dtype=state.dtype))[None]
    power = rnn.recurrence
    while len(fed) < _CHUNK:
        fed, seen = jnp.concatenate([fed, fed @ power.T]), jnp.concatenate([seen, seen @ power])
        power = power @ power
    response = jnp.einsum("kfu,iu->kfi", seen, rnn.embedding)
    lags = jnp.arange(_CHUNK)[:, None] - jnp.arange(_CHUNK)[None]
    toeplitz = jnp.einsum("tsk,kfi->tfsi", jax.nn.one_hot(lags, _CHUNK), response)

    chunks = jax.tree.map(lambda x: x.reshape(-1, _CHUNK, batch).mT, inputs)
    hot = _one_hot(rnn, chunks.observations, chunks.actions, axis=-1)
    added = jnp.einsum("cbsi,siu->cbu", hot, fed[::-1])
    last, starts = jax.lax.scan(lambda h, new: (h @ power.T + new, h), state.T, added)
    features = jnp.einsum("tfsi,cbsi->ctfb", toeplitz, hot)
    features += jnp.einsum("tfu,cbu->ctfb", seen @ rnn.recurrence, starts)
    return Output(features.reshape(length, -1, batch), last.T)


def lstm(network: "LSTM", state: "Pair", inputs: Inputs) -> Output:
    """The embedding and the bias are folded into the gates, which then take one product.

    The backward pass computes each step's gates again, which is faster than storing them.
    """
    stock = type(network.cell) is eqx.nn.LSTMCell
    if inputs.resets is not None or not stock or network.cell.bias is None:
        return Memory.scan(network, state, inputs)
    folded = [network.cell.weight_hh, network.cell.weight_ih @ network.embedding.T]
    weights = jnp.concatenate([*folded, network.cell.bias[:, None]], axis=1)

    def step(state: "Pair", now: Inputs) -> tuple["Pair", Array]:
        hidden, cell = state
        hot = _one_hot(network, now.observations, now.actions, axis=0)
        gates = weights @ jnp.concatenate([hidden, hot, jnp.ones_like(hot[:1])])
        write, keep, new, show = jnp.split(gates, 4)
        cell = _sigmoid(keep) * cell + _sigmoid(write) * jnp.tanh(new)
        hidden = _sigmoid(show) * jnp.tanh(cell)
        return (hidden, cell), network.project(hidden)

    recomputed = eqx.filter_checkpoint(step, prevent_cse=False)
    state, features = jax.lax.scan(recomputed, state, inputs)
    return Output(features, state)


def _one_hot(
    network: "EmbeddingNetwork", symbols: Array, actions: Array | None, axis: int
) -> Array:
    """A 1 for the symbol, unless it is missing, and a 1 for the action, if there is one."""
    size, dtype = len(network.embedding), network.embedding.dtype
    hot = jax.nn.one_hot(symbols, size, dtype=dtype, axis=axis)
    if actions is None:
        return hot
    return hot + jax.nn.one_hot(network.n_symbols + actions, size, dtype=dtype, axis=axis)


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)
