"""Choosing α*, the one free parameter of the linearized filter."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize
from jaxtyping import Array, Float64, PRNGKeyArray

from linmem.errors import InputError
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.losses import Forecasts, bayes_predictor, forecasts, nats_lost
from linmem.memory.predictor import Predictor
from linmem.memory.readout import BeliefReadout
from linmem.model.hmm import HMM, Trajectories, sample

_HOPELESS = 1e6
_FARTHEST = 30.0  # Odds of 1e13 to 1: beyond them the loss is flat.


class Descent(NamedTuple):
    """The points that the optimizer visited from one start, and the loss at each."""

    points: Float64[np.ndarray, "steps *actions states-1"]
    losses: Float64[np.ndarray, " steps"]
    converged: bool


class Linearization(NamedTuple):
    """The best point found, its loss on the fitting data, and every descent."""

    point: Float64[np.ndarray, "*actions states-1"]
    loss: float
    converged: bool
    descents: tuple[Descent, ...]


def fit_linearization(
    hmm: HMM,
    *,
    key: PRNGKeyArray,
    sequences: int = 128,
    length: int = 512,
    starts: int = 4,
    max_steps: int = 200,
    from_point: bool = False,
) -> Linearization:
    """Find the α* whose predictions are closest to the Bayes filter's.

    Paper A minimizes the cross-entropy to the true next-symbol distribution. We minimize the KL,
    which differs from it by a constant, with L-BFGS in float64. The loss can have several minima,
    and 0 can be a maximum, so the default is to descend from four starts.

    Args:
        hmm: The model.
        key: Draws the fitting data. Evaluate with another.
        sequences: How many sequences to fit on.
        length: Observations in each.
        starts: How many of these four points to descend from: the log ratios of the states'
            frequencies, 0, and a random point on either side of the first.
        max_steps: Iterations allowed to each descent. One that needs more is not `converged`.
        from_point: As for `LinearizedFilter`.
    """
    if sequences < 1 or length < 2 or not 1 <= starts <= 4:
        raise InputError("Give 1 to 4 starts, and at least one sequence of two symbols to fit on.")
    data_key, start_key = jax.random.split(key)
    with jax.enable_x64():
        paths = sample(hmm, length, sequences, key=data_key)
        counts = 1 + np.bincount(np.ravel(paths.states), minlength=hmm.n_states)
        typical = np.log(counts[1:] / counts[0])
        direction = np.asarray(jax.random.rademacher(start_key, typical.shape))
        guesses = [typical, 0.0, typical + 2 * direction, typical - 2 * direction][:starts]
        loss = kl_objective(hmm, paths, from_point=from_point)
        points = [np.asarray(LinearizedFilter(hmm, guess).point) for guess in guesses]
        return descend(loss, points, max_steps)


def descend(loss: Callable, starts: list[np.ndarray], max_steps: int) -> Linearization:
    """The best end of a descent from each start."""
    descents = tuple(_descend(loss, start, max_steps) for start in starts)
    best = min(descents, key=lambda descent: descent.losses[-1])
    return Linearization(best.points[-1], float(best.losses[-1]), best.converged, descents)


def kl_objective(hmm: HMM, paths: Trajectories, *, from_point: bool = False) -> Callable:
    """The mean KL(Bayes ‖ linearized) on given paths, as a function of α*."""
    truth = forecasts(bayes_predictor(hmm), paths)
    memory = LinearizedFilter(hmm, 0.0, from_point=from_point)
    return eqx.Partial(mean_kl, memory, BeliefReadout(hmm), paths, truth, None)


@eqx.filter_jit
def mean_kl(
    memory: LinearizedFilter,
    readout: BeliefReadout,
    paths: Trajectories,
    truth: Forecasts,
    weights: Array | None,
    point: Any,
) -> Array:
    """The loss at a point, with perhaps a weight for each path."""
    predictor = Predictor(memory.at(jnp.asarray(point)), readout)
    kls = nats_lost(truth, forecasts(predictor, paths))
    return (kls if weights is None else kls * weights[None]).mean()


@eqx.filter_jit
def with_gradient(loss: Callable, point: Any) -> tuple[Array, Array]:
    """A loss and its gradient, compiled once for all losses of the same shapes."""
    return jax.value_and_grad(loss)(point)


def _descend(loss: Callable, start: np.ndarray, max_steps: int) -> Descent:
    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = with_gradient(loss, flat.reshape(start.shape))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):  # A belief underflowed.
            return _HOPELESS, np.zeros(flat.size)
        return float(value), np.ravel(gradient)

    def visit(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        points.append(intermediate_result.x.reshape(start.shape).copy())
        losses.append(intermediate_result.fun)

    points, losses = [start], [evaluate(start.ravel())[0]]
    if start.size == 0:
        return Descent(np.array(points), np.array(losses), True)
    options = {"gtol": 1e-7, "ftol": 0, "maxiter": max_steps}
    bounds = [(-_FARTHEST, _FARTHEST)] * start.size  # With these, the method is L-BFGS-B.
    result = scipy.optimize.minimize(
        evaluate, start.ravel(), jac=True, bounds=bounds, callback=visit, options=options
    )
    converged = bool(result.success and result.fun < _HOPELESS)
    return Descent(np.array(points), np.array(losses), converged)
