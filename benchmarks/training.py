"""One training step by the fast paths and by plain scans: `python benchmarks/training.py`.

A step is the loss, its gradient and Adam's update, on 64 casino sequences of 512 symbols. The plain
versions are what one would write first: a `lax.scan` over one sequence, under `vmap`.
"""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import machine, medians

import linmem
from linmem.train.next_token import cross_entropy


def plain_loss(predictor: Any, observations: jax.Array) -> jax.Array:
    """The same loss from the same weights, with Equinox's stock cell for the LSTM."""
    memory = predictor.memory

    def step(state: Any, embedded: jax.Array) -> tuple[Any, jax.Array]:
        if isinstance(memory, linmem.LSTM):
            state = memory.cell(embedded, state)
            return state, state[0]
        state = memory.recurrence @ state + embedded
        return state, state

    def one(symbols: jax.Array) -> jax.Array:
        _, hidden = jax.lax.scan(step, memory.init(), memory.embedding[symbols])
        logits = hidden[:-1] @ predictor.readout.weights.T
        return optax.softmax_cross_entropy_with_integer_labels(logits, symbols[1:])

    return jax.vmap(one, in_axes=1)(observations).mean()


def training_step(loss: Callable, predictor: Any, observations: jax.Array) -> Callable:
    adam = optax.adam(1e-3)
    state = adam.init(predictor)

    @jax.jit
    def step(predictor: Any, state: Any, observations: jax.Array) -> tuple:
        value, gradient = jax.value_and_grad(loss)(predictor, observations)
        updates, state = adam.update(gradient, state)
        return value, eqx.apply_updates(predictor, updates), state

    return lambda: step(predictor, state, observations)


if __name__ == "__main__":
    key = jax.random.key(0)
    symbols = jnp.asarray(linmem.sample(linmem.casino(1), 512, 64, key=key).observations)
    print(f"{machine()}. Milliseconds a step.\n")
    print("| Memory | Fast path | Plain scan | Ratio | Aim |\n|---|--:|--:|--:|--:|")
    for network, aim in (linmem.LinearRNN, 10), (linmem.LSTM, 3.5):
        predictor = linmem.Predictor(network(6, key=key), linmem.LinearReadout(64, 6, key=key))
        fast, plain = (training_step(f, predictor, symbols) for f in (cross_entropy, plain_loss))
        np.testing.assert_allclose(fast()[0], plain()[0], rtol=1e-5)
        ours, theirs = medians({"fast": fast, "plain": plain}).values()
        verdict = f"{aim}×" + ("" if theirs / ours >= aim else " (missed)")
        times = f"{1e3 * ours:.1f} | {1e3 * theirs:.1f} | {theirs / ours:.1f}×"
        print(f"| {network.__name__} | {times} | {verdict} |", flush=True)
