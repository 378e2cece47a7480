"""The parameters of Gaussians and Poissons, checked, and their log-densities, kept accurate."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from linmem.errors import InputError
from linmem.model import checks


def gaussian_parameters(means: Any, covariances: Any) -> tuple[Any, Any]:
    """Means and covariances as arrays, with a covariance for each state."""
    means, covariances = _per_state("means", means), checks.numbers("covariances", covariances)
    if covariances.ndim == 0:
        covariances = covariances + np.zeros(means.shape)
    allowed = [means.shape] if means.ndim == 1 else [means.shape, (*means.shape, means.shape[1])]
    if covariances.shape not in allowed:
        full = f", or matrices shaped {allowed[1]}" if means.ndim == 2 else ""
        raise InputError(
            f"means has shape {means.shape}, but covariances has {covariances.shape}. "
            f"Give variances shaped {allowed[0]}{full}."
        )
    if not checks.traced(covariances):
        for state, covariance in enumerate(covariances):
            _check_covariance(state, covariance)
    return _read_only(means), _read_only(covariances)


def _check_covariance(state: int, covariance: np.ndarray) -> None:
    name = f"The covariance of state {state} (counting from 0)"
    variances = np.diag(covariance) if covariance.ndim == 2 else np.ravel(covariance)
    if not (np.isfinite(covariance).all() and (variances > 0).all()):
        raise InputError(
            f"{name} is not positive definite: it holds {covariance.tolist()!s:.60}. "
            "Give finite variances above 0."
        )
    if covariance.ndim < 2:
        return
    correlations = covariance / np.sqrt(np.outer(variances, variances))
    if abs(correlations - correlations.T).max() > 1e-4:
        raise InputError(f"{name} is not symmetric. Give the covariance, and not a factor of it.")
    if (least := np.linalg.eigvalsh(correlations)[0]) <= 1e-14:
        raise InputError(
            f"{name} is not positive definite: its correlations have the eigenvalue {least:.3g}. "
            "Check its entries, or leave out a measurement that the others determine."
        )


def poisson_rates(rates: Any) -> Any:
    """Rates as an array."""
    rates = _per_state("rates", rates)
    if not checks.traced(rates) and (rates < 0).any():
        raise InputError(f"rates holds {rates.min():g}. A mean count cannot be negative.")
    return _read_only(rates)


def _read_only(array: Any) -> Any:
    return array if checks.traced(array) else np.broadcast_to(array, array.shape)


def _per_state(name: str, values: Any) -> Any:
    values = checks.numbers(name, values)
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise InputError(f"{name} has shape {values.shape}. Give a number or a row for each state.")
    if not checks.traced(values) and not np.isfinite(values).all():
        raise InputError(f"{name} holds {values[~np.isfinite(values)][0]}. Give finite numbers.")
    return values


def whitening(covariances: Any) -> Float[Array, "states d d"]:
    """Matrices that turn each state's offsets from its mean into independent standard normals."""
    linalg: Any = jnp.linalg if checks.traced(covariances) else np.linalg
    return linalg.inv(linalg.cholesky(covariances))


def normal(offsets: Float[Array, "states d"], whitening: Any) -> Float[Array, " states"]:
    """The log-density of a multivariate normal in each state, given the offset from its mean."""
    standard = (whitening * offsets[:, None]).sum(-1)
    log_scales = jnp.log(jnp.diagonal(whitening, axis1=1, axis2=2))
    return (log_scales - 0.5 * (standard**2 + jnp.log(2 * jnp.pi))).sum(-1)


def marginal_normal(
    offsets: Float[Array, "states d"], covariances: Array, seen: Bool[Array, " d"]
) -> Float[Array, " states"]:
    """`normal` for the entries that were seen. The offsets of the others must be 0.

    Each of the others is replaced with an independent standard normal, whose density at 0 is then
    divided out.
    """
    covariances = jnp.where(jnp.outer(seen, seen)[None], covariances, jnp.eye(len(seen))[None])
    factors = jnp.linalg.inv(jnp.linalg.cholesky(covariances))
    return normal(offsets, factors) + 0.5 * jnp.log(2 * jnp.pi) * (~seen).sum()


def poisson(counts: Array, rates: Array) -> Array:
    """`counts · log(rates) − rates − log(counts!)`, rearranged so that no large terms cancel.

    As written, a count of a million would leave no correct digit in float32.
    """
    y, positive = jnp.maximum(counts, 1), jnp.where(rates > 0, rates, 1)
    excess = (positive - y) / y
    is_near = abs(excess) < 0.5
    near = jnp.log1p(jnp.where(is_near, excess, 0))
    log_ratio = jnp.where(is_near, near, jnp.log(positive) - jnp.log(y))
    # The log-probability that a count has when the rate equals it, by Stirling's series if large.
    series = -0.5 * jnp.log(2 * jnp.pi * y) - (1 / 12 - (1 / 360 - 1 / 1260 / y**2) / y**2) / y
    at_own_rate = jnp.where(y > 20, series, y * jnp.log(y) - y - jax.lax.lgamma(y + 1.0))
    found = jnp.where(rates > 0, at_own_rate + y * (log_ratio - excess), -jnp.inf)
    return jnp.where(counts == 0, -rates, found)
