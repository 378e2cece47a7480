"""Drawing outcomes from rows of probabilities, at their true rates however rare they are.

A uniform number in float32 is a multiple of 10⁻⁷, which is too coarse for an outcome of probability
10⁻⁹. But floats are dense near 0. So the rare outcomes are put first, and in a model that has any,
the uniform numbers get further digits. Other models are drawn as if neither were done.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from linmem.model.checks import traced

_RARE = 9e-6  # Above this, a float32 uniform number gives a rate to about 1% or better.


def uniforms(key: PRNGKeyArray, shape: tuple[int, ...], tables: Any) -> Float[Array, "..."]:
    """Uniform numbers that are fine enough for some arrays of probabilities, such as a model."""
    tables, coarse = jax.tree.leaves(tables), jax.random.uniform(key, shape)
    if traced(tables):
        rare = [((table > 0) & (table < _RARE)).any() for table in tables]
        return jax.lax.cond(jnp.any(jnp.array(rare)), _fine, lambda _, same: same, key, coarse)
    # Known tables decide here, so that most models never compile the finer numbers.
    rounded = [np.asarray(table, jnp.result_type(float)) for table in tables]
    has_rare = any(((table > 0) & (table < _RARE)).any() for table in rounded)
    return _fine(key, coarse) if has_rare else coarse


@jax.jit
def _fine(key: PRNGKeyArray, coarse: Float[Array, "..."]) -> Float[Array, "..."]:
    digits = jax.random.uniform(jax.random.fold_in(key, 1), coarse.shape)
    # Only small numbers have room for more digits, and none may be rounded up to 1.
    return jnp.where(coarse < 0.5, coarse + digits * jnp.finfo(coarse.dtype).eps, coarse)


def thresholds(probabilities: ArrayLike) -> Float[Array, "*rows 2*outcomes"]:
    """Cumulative sums for `draw`: over the rare outcomes, and then on over the others.

    They are made so that rounding cannot pick an outcome of probability 0.
    """
    probabilities = jnp.asarray(probabilities)
    rare = jnp.where(probabilities < _RARE, probabilities, 0)
    common, first = probabilities - rare, rare.cumsum(-1)
    sums = jnp.concatenate([first, first[..., -1:] + common.cumsum(-1)], axis=-1)
    possible = jnp.concatenate([rare, common], axis=-1) > 0
    sums = jax.lax.cummax(jnp.where(possible, sums, 0), sums.ndim - 1)
    return jnp.where(sums < sums[..., -1:], sums, jnp.inf)


def draw(
    thresholds: Array, uniform: Float[Array, "*batch"], state: Any = None, action: Any = None
) -> Int[Array, "*batch"]:
    """Turn uniform numbers into outcomes, by the row of `thresholds` for an action and a state."""
    row = tuple(index for index in (action, state) if index is not None)
    outcome = jnp.zeros(uniform.shape, jnp.int32)
    # A binary search, so that the cost and the memory do not grow with the number of outcomes.
    size = thresholds.shape[-1]
    for bit in reversed(range((size - 1).bit_length())):
        probe = jnp.minimum(outcome + (2**bit - 1), size - 1)
        outcome += jnp.where(thresholds[*row, probe] <= uniform, 2**bit, 0).astype(jnp.int32)
    return jnp.where(outcome < size // 2, outcome, outcome - size // 2)
