"""Derivatives with respect to a probability that is exactly zero.

The filters work in logarithms, and a logarithm has no slope at zero, though a likelihood has one.
So a logit of −∞ carries the slope that it would have at a tiny probability, the floor. A function
that is given such logits is differentiated twice: as it stands for the finite ones, and with the
floor in place of −∞ for the others. The floor never enters a value.
"""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float64

from linmem.model.checks import traced


def host_log(probabilities: Float64[np.ndarray, "*shape"]) -> Any:
    """Logarithms taken in float64, so that 1e-60 does not turn into a zero in float32."""
    if traced(probabilities):
        return log_with_slope(jnp.asarray(probabilities))
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_with_slope(probabilities: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """A logarithm that is −∞ at 0, and there has the slope that it has at the floor."""
    zero = probabilities == 0
    at_zero = -jnp.inf + probabilities * jnp.exp(-_log_floor(probabilities))
    return jnp.where(zero, at_zero, jnp.log(jnp.where(zero, 1, probabilities)))


@eqx.filter_custom_jvp
def with_slopes_at_zero(function: Callable, arguments: tuple) -> Any:
    """`function(*arguments)`, where each −∞ among the arguments and results is a logit of zero.

    A slope too steep for the floor, over about 10¹⁵ in float32, keeps its sign but not its size.
    """
    return function(*arguments)


@with_slopes_at_zero.def_jvp
def _in_two_parts(primals: tuple, tangents: tuple) -> tuple[Any, Any]:
    (function, arguments), given = primals, tangents[1]
    moved = jax.tree.map(lambda slope: slope is not None, given, is_leaf=_is_none)
    varying, fixed = eqx.partition(arguments, moved, is_leaf=_is_none)

    def differentiate(fixed: Any, at: Any, slopes: Any) -> tuple[Any, Any]:
        return jax.jvp(lambda at: function(*eqx.combine(at, fixed)), [at], [slopes])

    of_finite = jax.tree.map(lambda x, slope: jnp.where(x == -jnp.inf, 0, slope), varying, given)
    of_zeros = jax.tree.map(lambda x, slope: jnp.where(x == -jnp.inf, slope, 0), varying, given)
    exact, usual = differentiate(fixed, varying, of_finite)
    near, added = differentiate(fixed, jax.tree.map(_floored, varying), of_zeros)
    return exact, jax.tree.map(_joined, exact, usual, near, added)


def _joined(exact: Array, usual: Array, near: Array, added: Array) -> Array:
    """One result's slope. If it is −∞, the slope at its floored value is moved to the floor."""
    if not jnp.issubdtype(exact.dtype, jnp.floating):
        return usual
    floor = _log_floor(exact)
    above_floor = jnp.exp(jnp.minimum(near - floor, -floor / 2))
    return jnp.where(exact == -jnp.inf, added * above_floor, usual + added)


def _floored(logits: Array) -> Array:
    return jnp.where(logits == -jnp.inf, _log_floor(logits), logits)


def _log_floor(like: Array) -> Array:
    """−52 in float32: far below rounding, yet with room left for small slopes before underflow."""
    return 0.6 * jnp.log(jnp.finfo(like.dtype).tiny)


def _is_none(value: Any) -> bool:
    return value is None
