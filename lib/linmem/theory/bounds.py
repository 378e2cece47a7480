"""Theorem C.1 of Paper A, and a sharper form of it, evaluated along sequences."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float64

from linmem.errors import InputError, NotApplicableError
from linmem.memory.base import run
from linmem.memory.bayes import BayesFilter
from linmem.memory.linearized import LinearizedFilter
from linmem.model.hmm import HMM

Path = Float64[np.ndarray, "time-1 *batch"]


class ErrorBounds(NamedTuple):
    """The error eₜ = ‖αₜ − α̃ₜ‖₂ at each step after the first, and five upper bounds on it.

    With dₜ = ‖αₜ − α*‖₂ and r = √(C/2):

    Attributes:
        error: eₜ itself.
        printed: Theorem C.1, as a bound on eₜ: the root of 2‖J‖₂² eₜ₋₁² + C dₜ₋₁⁴.
        sharper: Ours: ‖J‖₂ eₜ₋₁ + r dₜ₋₁².
        printed_unrolled: `printed`, fed its own last value in place of the true error. It can
            overflow to ∞.
        sharper_unrolled: The same for `sharper`.
        powers_unrolled: Ours: `sharper_unrolled` with ‖Jᵏ‖₂ in place of ‖J‖₂ᵏ.
    """

    error: Path
    printed: Path
    sharper: Path
    printed_unrolled: Path
    sharper_unrolled: Path
    powers_unrolled: Path


def error_bounds(
    hmm: HMM, point: Any, observations: Any, *, constant: float | None = None
) -> ErrorBounds:
    """Run both filters in float64, and bound the distance between them.

    Args:
        hmm: A model without actions, whose log ratios stay finite.
        point: The linearization point α*.
        observations: One sequence or a batch, as for `run`.
        constant: The theorem's C. The default, (n − 1)/8, holds for every model of n states.

    Raises:
        NotApplicableError: The model is outside the theorem.
    """
    import scipy.signal  # It is slow to import, and only this needs it.

    constant = (hmm.n_states - 1) / 8 if constant is None else constant
    if not constant >= 0:
        raise InputError(f"The constant is {constant}. Give one that is not negative.")
    if fault := bound_fault(hmm):
        raise NotApplicableError(f"Theorem C.1 does not apply: {fault}. Use `evaluate` instead.")
    with jax.enable_x64():
        linear = LinearizedFilter(hmm, point)
        exact = np.asarray(run(BayesFilter(hmm), observations).features)
        approximate = np.asarray(run(linear, observations).features)
        jacobian, point = np.asarray(linear.jacobian), np.asarray(linear.point)
    if len(exact) < 2:
        raise InputError("The bounds relate one step to the next. Give two or more observations.")

    alpha = np.moveaxis(exact[:, 1:] - exact[:, :1], 1, -1)
    error = np.linalg.norm(alpha - np.moveaxis(approximate[:, 1:], 1, -1), axis=-1)
    distance = np.linalg.norm(alpha - point, axis=-1)[:-1]
    norm = float(np.linalg.norm(jacobian, 2))
    remainder = np.sqrt(constant / 2) * distance**2

    def unrolled(factor: float, first: np.ndarray, terms: np.ndarray) -> np.ndarray:
        inputs = np.concatenate([first[None], terms])
        return np.asarray(scipy.signal.lfilter([1], [1, -factor], inputs, axis=0))[1:]

    terms = np.concatenate([error[:1], remainder])
    by_powers = scipy.signal.lfilter(_power_norms(jacobian, len(terms)), 1, terms, axis=0)
    return ErrorBounds(
        error=error[1:],
        printed=np.sqrt(2 * (norm * error[:-1]) ** 2 + 2 * remainder**2),
        sharper=norm * error[:-1] + remainder,
        printed_unrolled=np.sqrt(unrolled(2 * norm**2, error[0] ** 2, 2 * remainder**2)),
        sharper_unrolled=unrolled(norm, error[0], remainder),
        powers_unrolled=np.asarray(by_powers)[1:],
    )


def bound_fault(hmm: HMM) -> str | None:
    """The condition of Theorem C.1 that a model fails, if any."""
    needs = "it needs finite log ratios, and "
    faults = {
        "it is stated for models without actions": hmm.n_actions,
        "a single state has no log ratios": hmm.n_states == 1,
        needs + "`emission` has a zero": hmm.family.rules_states_out(),
        needs + "`initial` has a zero": not hmm.initial.all(),
        needs + "nothing leads to one of the states": not hmm.transition.any(-2).all(),
    }
    return next((fault for fault, found in faults.items() if found), None)


def _power_norms(matrix: np.ndarray, most: int) -> list[float]:
    """‖Jᵏ‖₂ from k = 0, until it is too small to add to anything in float64."""
    power, norms = np.eye(len(matrix)), [1.0]
    while len(norms) < most and norms[-1] > 1e-30:
        power = matrix @ power
        norms.append(float(np.linalg.norm(power, 2)))
    return norms
