"""The long-run decoding error of a two-state model, without sampling."""

import functools
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse

from linmem.errors import InputError, NotApplicableError, RunError
from linmem.model.backbone import backbone
from linmem.model.hmm import HMM, require_symbols

_SETTLED = 1e-7
_MOST_STEPS = 200_000


class LongRunError(NamedTuple):
    """An error rate, and an estimate of how far the grid has put it off."""

    value: float
    discretization: float


def long_run_error(hmm: HMM, delta: float | None = None, *, points: int = 4_001) -> LongRunError:
    """How often ALF with this δ, or LOF without one, decodes wrongly once it has settled.

    With two states a filter is one number, the difference of its logits. That number and the true
    state form a Markov chain, whose distribution we iterate on a grid. The discretization error is
    estimated as the largest change on grids of a half and a quarter as many points.

    Raises:
        NotApplicableError: The model is not two states with positive matrices and no actions.
    """
    require_symbols(hmm, "The error without sampling")
    if hmm.n_states != 2 or hmm.n_actions or not (hmm.transition.all() and hmm.emission.all()):
        raise NotApplicableError(
            "The sampling-free error needs two states, no actions, and no zero in `transition` or "
            "`emission`. Use `evaluate` to sample this model's error instead."
        )
    if points < 16 or not (delta is None or 0 < delta <= 1):
        raise InputError(f"Give 16 or more points and a δ in (0, 1], not {points} and {delta}.")
    found = backbone(hmm)
    if delta is not None and not found.is_permutation:  # ALF always names the recurrent state.
        return LongRunError(float(hmm.stationary()[~found.recurrent].sum()), 0.0)
    value, *coarser = (_on_grid(hmm, delta, points // k) for k in (1, 2, 4))
    return LongRunError(value, max(abs(value - other) for other in coarser))


def best_long_run_delta(hmm: HMM, *, points: int = 2_001) -> float:
    """The δ at which ALF's `long_run_error` on so many points is least.

    Raises:
        InputError: That δ is too small for so few points to resolve.
    """

    @functools.cache
    def error(log_delta: float) -> float:
        return long_run_error(hmm, np.exp(log_delta), points=points).value

    grid = np.linspace(np.log(0.03), 0, 16)
    near = grid[np.argmin([error(log_delta) for log_delta in grid])]
    while near <= grid[0] and error(near - 0.25) < error(near):
        near -= 0.25
        if np.exp(near) * points < 4:  # One observation then moves the filter by under two points.
            raise InputError(
                f"The best δ is about {np.exp(near):.1g} or less, which {points:,} points cannot "
                "resolve. Give more points, or use `best_delta`."
            )
    bounds = near - 0.25, min(near + 0.25, 0)
    search: Any = scipy.optimize.minimize_scalar(error, bounds=bounds, options={"xatol": 0.01})
    return float(np.exp(search.x))


def _on_grid(hmm: HMM, delta: float | None, points: int) -> float:
    transition, evidence = hmm.transition, np.log(hmm.emission[1] / hmm.emission[0])
    odds = np.log(transition[:, 1] / transition[:, 0])
    reach = np.abs(evidence).max() + (np.abs(odds).max() if delta is None else 0)
    grid = np.linspace(-1, 1, points | 1) * (reach or 1)  # An odd count, so that 0 is on it.
    if delta is None:
        into = [np.logaddexp(stay, come + grid) for stay, come in np.log(transition).T]
        after = (into[1] - into[0])[:, None] + evidence
    else:
        sign = 1 if backbone(hmm).successors[0] == 0 else -1
        after = sign * (1 - delta) * grid[:, None] + delta * evidence

    # Mass that lands between two points is shared between them, which keeps its mean.
    size = len(grid)
    place = np.interp(after, grid, np.arange(size))
    below = np.minimum(place.astype(int), size - 2)
    targets = np.concatenate([below, below + 1]).ravel()
    origins = np.tile(np.arange(size).repeat(hmm.n_symbols), 2)
    shares = np.concatenate([below + 1 - place, place - below])
    updates = [
        scipy.sparse.csr_array(((shares * row).ravel(), (targets, origins)), (size, size))
        for row in hmm.emission
    ]

    # The true state starts out stationary, so only the filter, not the slow chain, has to settle.
    middle = np.arange(size) - size // 2
    mass = np.outer(hmm.stationary(), middle == 0)
    wrong = (1 + np.outer([1, -1], np.sign(middle))) / 2
    for _ in range(_MOST_STEPS // 50):
        before = mass
        for _ in range(50):
            moved = transition.T @ mass
            mass = np.array([updates[0] @ moved[0], updates[1] @ moved[1]])
        error = float((mass * wrong).sum())
        if np.abs(mass - before).sum() <= max(_SETTLED * error, 1e-13):
            return error
    raise RunError(f"The filter had not settled after {_MOST_STEPS:,} steps. Give a larger δ.")
