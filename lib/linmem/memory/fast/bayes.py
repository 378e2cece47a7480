"""The Bayes filter in rescaled probabilities, which is several times faster than in logarithms."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from linmem.memory.base import Inputs, Memory, Output, fresh
from linmem.memory.fast.forward import forward
from linmem.memory.numerics import Compensated

if TYPE_CHECKING:
    from linmem.memory.bayes import BayesFilter, BayesState

# One long sequence is cut into pieces of about this length, each with this many steps to warm up.
_PIECE, _OVERLAP = 2_048, 256
# Enough pieces run side by side to fill the vector units, and few enough for their weights (one for
# each state and piece) to stay in cache.
_LEAST_PIECES, _MOST_WEIGHTS = 16, 800


@jax.custom_jvp
def scan(bayes: "BayesFilter", state: "BayesState", inputs: Inputs) -> Output:
    """Filter in probabilities, and redo the batch in log space if they could have underflowed."""
    length, batch = len(inputs.observations), inputs.observations.shape[-1]
    is_long = batch == 1 and length >= _LEAST_PIECES * _PIECE and inputs.resets is None
    fast = (_in_pieces if is_long else forward)(bayes, state, inputs)
    spoiled = jnp.isnan(fast.state.log_likelihood).any()
    return _replaced_if(spoiled, fast, lambda: Memory.scan(bayes, state, inputs))


@scan.defjvp
def _differentiate_in_log_space(primals: tuple, tangents: tuple) -> tuple[Any, ...]:
    return jax.jvp(Memory.scan, primals, tangents)


def _replaced_if(condition: Bool[Array, ""], usual: Output, other: Callable[[], Output]) -> Output:
    """`other()` if the condition holds. `lax.cond` would copy `usual`, and this loop does not."""
    start = condition, usual
    return jax.lax.while_loop(lambda it: it[0], lambda _: (jnp.asarray(False), other()), start)[1]


def _in_pieces(bayes: "BayesFilter", state: "BayesState", inputs: Inputs) -> Output:
    """One long sequence, in stretches that follow one another and are each cut into pieces."""
    length = len(inputs.observations)
    most = min(length // _PIECE, _MOST_WEIGHTS // len(bayes.log_initial))
    pieces = max(1, most // _LEAST_PIECES) * _LEAST_PIECES
    stretches = round(length / (pieces * _PIECE))
    size = length // (stretches * pieces) * pieces
    head = length - stretches * size  # The few steps that are left over come first.
    features = jnp.zeros((length, len(bayes.log_initial), 1), bayes.log_initial.dtype)
    if head:
        first, state = forward(bayes, state, jax.tree.map(lambda x: x[:head], inputs))
        features = features.at[:head].set(first)

    def stretch(index: Array, so_far: Output) -> Output:
        start = head + index * size
        own = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, size), inputs)
        found, state = _side_by_side(bayes, so_far.state, own, pieces)
        return Output(jax.lax.dynamic_update_slice_in_dim(so_far.features, found, start, 0), state)

    return jax.lax.fori_loop(0, stretches, stretch, Output(features, state))


def _side_by_side(bayes: "BayesFilter", state: "BayesState", inputs: Inputs, count: int) -> Output:
    """One sequence, cut into pieces that run side by side as a batch.

    A filter forgets where it began. So each piece starts from the belief that the steps just before
    it give from a uniform one. If that is not the belief that the last piece ended with, to
    rounding, the chain does not forget so soon, and the sequence is filtered in one piece.
    """
    cut = jax.tree.map(lambda x: jnp.moveaxis(x.reshape(count, -1, *x.shape[1:-1]), 0, -1), inputs)
    before = jax.tree.map(lambda x: jnp.roll(x[-_OVERLAP:], 1, axis=-1), cut)
    blank, n = fresh(bayes, count)._replace(moving=jnp.ones(count, bool)), len(bayes.log_initial)

    def starting_at(logits: Array) -> "BayesState":
        return blank._replace(logits=Compensated.of(logits))

    uniform = jnp.full_like(blank.logits.value, -np.log(n))
    guesses = forward(bayes, starting_at(uniform), before).state.logits.value
    first = state._replace(evidence=jax.tree.map(jnp.zeros_like, state.evidence))
    starts = jax.tree.map(lambda x, own: x.at[..., :1].set(own), starting_at(guesses), first)
    features, ends = forward(bayes, starts, cut)
    rounding = 16 * jnp.finfo(guesses.dtype).eps
    seamless = jnp.isclose(guesses[:, 1:], ends.logits.value[:, :-1], rounding, rounding).all()

    last = jax.tree.map(lambda x: x[..., -1:], ends)
    last = last._replace(evidence=state.evidence.add(ends.log_likelihood.sum(keepdims=True)))
    joined = Output(features.reshape(-1, count).T.reshape(-1, n, 1), last)
    return _replaced_if(~seamless, joined, lambda: forward(bayes, state, inputs))
