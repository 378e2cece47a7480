"""A linear filter as plain arrays, so that it can be run without this library."""

import numpy as np
from jaxtyping import Float64
from scipy.special import softmax

from linmem.errors import NotApplicableError, expect
from linmem.memory.alf import ALF
from linmem.memory.base import Memory
from linmem.memory.exact import ExactLinearFilter
from linmem.memory.kalman import KalmanFilter
from linmem.memory.linearized import LinearizedFilter
from linmem.model.emissions import Emission, Gaussian, Poisson, Symbols

Coefficients = dict[str, np.ndarray]


def coefficients(memory: Memory) -> Coefficients:
    """The arrays that define a linear filter, by name. The manual's page on `assess` runs them.

    Each filter has a `start`, the states' probabilities before the first observation. Three of them
    add each observation's log-likelihoods to a vector of logits, and then move the logits on:

    - The linearized filter does so by `matrix @ logits + bias`.
    - ALF and the exact filter do so by `decay * logits[sources]`.
      ALF's logits are w/δ, as with `rescaled=True`.

    The Kalman filter works on probabilities. It corrects its estimate through a `gain`, and moves
    it on by `matrix @ estimate`. All four come with the model's parameters for an observation:
    `emission` for symbols, `means` and `covariances` for a Gaussian, or `rates` for counts.

    With actions, every array has the action before the observation as its first axis, except for
    `decay` and the parameters of measurements and counts.

    Args:
        memory: A `LinearizedFilter`, `ALF`, `ExactLinearFilter` or `KalmanFilter`.

    Raises:
        NotApplicableError: It is another kind of memory, or is not linear on its model.
    """
    expect(memory, Memory, 'Give a filter, such as `assess(hmm).filters["linearized"].filter`.')
    # A subclass may compute something else, so the type must be the very one.
    if type(memory) is LinearizedFilter:
        return _linearized(memory) | _parameters(memory.emission)
    if type(memory) is ALF:
        return _alf(memory) | _parameters(memory.emission)
    if type(memory) is ExactLinearFilter:
        return _exact(memory) | _parameters(memory.emission)
    if type(memory) is KalmanFilter:
        return _kalman(memory) | _parameters(memory.emission)
    raise NotApplicableError(
        f"A {type(memory).__name__} has no such coefficients. Give a LinearizedFilter, an ALF, an "
        "ExactLinearFilter or a KalmanFilter."
    )


def _linearized(memory: LinearizedFilter) -> Coefficients:
    if not memory.is_linear:
        raise NotApplicableError(
            "This model can rule states out, so its linearized filter keeps a record of the "
            'possible states and is not linear. Take "linearized_alone" from `assess` instead.'
        )
    anchor, value, slope = (np.array(part, float) for part in memory.tangent)
    # Subtracting the first row keeps the first logit at 0, so that the logits do not drift.
    matrix = slope - slope[..., :1, :]
    bias = value - value[..., :1] - (matrix @ anchor[..., None])[..., 0]
    first = np.broadcast_to(np.array(memory.log_initial, float), bias.shape)
    if memory.from_point:
        first = value
    elif memory.transition_first:
        first = (matrix @ first[..., None])[..., 0] + bias
    return {"start": softmax(first, axis=-1), "matrix": matrix, "bias": bias}


def _alf(memory: ALF) -> Coefficients:
    sources, recurrent = np.array(memory.sources), np.array(memory.recurrent)
    # A transient state starts at −∞ and stays there. A decay of exactly 0 would turn it into NaN.
    decay = np.array(max(1 - float(memory.delta), 1e-30))
    start = np.broadcast_to(recurrent / recurrent.sum(), sources.shape).copy()
    return {"start": start, "decay": decay, "sources": sources}


def _exact(memory: ExactLinearFilter) -> Coefficients:
    sources, moves = np.array(memory.sources), np.exp(np.array(memory.log_moves, float))
    initial = np.exp(np.array(memory.log_initial, float))
    start = initial @ moves if memory.transition_first else np.broadcast_to(initial, sources.shape)
    # `sources` is right as long as every state that can be occupied moves along a cycle.
    on_cycle = np.take_along_axis(moves.argmax(-1), sources, -1) == np.arange(len(initial))
    on_cycle = on_cycle.reshape(-1, len(initial)).all(0)
    if start[..., ~on_cycle].any() or moves[..., on_cycle, :][..., ~on_cycle].any():
        raise NotApplicableError(
            "This model can be in a state that it never returns to. Paths from there merge with "
            "others, and the exact filter adds their probabilities, which is not linear in logits. "
            "Build the filter for a model whose `initial` gives such states no probability."
        )
    return {"start": start.copy(), "decay": np.array(1.0), "sources": sources}


def _kalman(memory: KalmanFilter) -> Coefficients:
    moves = np.array(memory.moves, float)
    start = moves @ np.array(memory.start, float)
    return {"start": start, "matrix": moves[..., :-1], "gain": np.array(memory.gain, float)}


def _parameters(emission: Emission) -> dict[str, Float64[np.ndarray, "..."]]:
    """What the log-likelihoods are computed from. A reader's own family is theirs to compute."""
    if type(emission) is Symbols:
        return {"emission": np.exp(np.array(emission.log_table, float))}
    if type(emission) is Gaussian:
        means, covariances = np.array(emission.means, float), np.array(emission.covariances, float)
        return {"means": means, "covariances": covariances}
    if type(emission) is Poisson:
        return {"rates": np.array(emission.rates, float)}
    return {}
