"""Looking inside a trained memory: principal components, linear probes, and its modes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from jaxtyping import Complex, Float64

__all__ = ["principal_axes", "probe", "probed", "rows", "strongest_modes"]

Rows = Float64[np.ndarray, "steps features"]


def rows(features: Any) -> Rows:
    """Features shaped `(time, features, batch)`, as a row for each step of each sequence."""
    features = np.asarray(features, np.float64)
    return np.moveaxis(features, 1, -1).reshape(-1, features.shape[1])


def principal_axes(hidden: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's share of the variance, largest first, and the axes as columns."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(hidden, rowvar=False)))
    return variances[::-1] / variances.sum(), axes[:, ::-1]


def probed(fit: tuple[Rows, Rows], features: Rows) -> Rows:
    """Regress targets on features by least squares, and give its guesses for other features."""
    known, new = (np.c_[each, np.ones(len(each))] for each in (fit[0], features))
    return new @ np.linalg.lstsq(known, fit[1])[0]


def probe(fit: tuple[Rows, Rows], held_out: tuple[Rows, Rows]) -> float:
    """The R² of those guesses, on other features and their targets."""
    residuals = probed(fit, held_out[0]) - held_out[1]
    return float(1 - (residuals**2).mean(0).sum() / held_out[1].var(0).sum())


class Modes(NamedTuple):
    """A linear system's Hankel singular values, and the eigenvalues of its strongest part."""

    strengths: Float64[np.ndarray, " all"]
    eigenvalues: Complex[np.ndarray, " order"]


def strongest_modes(
    recurrence: Any, inputs: Any, outputs: Any, order: int, lags: int = 64
) -> Modes:
    """Reduce `h ← recurrence h + inputs u, y = outputs h` to `order` states (Ho and Kalman).

    Most eigenvalues of a trained recurrence are barely fed or barely read. This looks only at the
    response of y to u, and so does not see them.
    """
    recurrence, fed, response = np.asarray(recurrence, float), np.asarray(inputs, float), []
    for _ in range(2 * lags):
        response.append(np.asarray(outputs) @ fed)
        fed = recurrence @ fed
    now, later = (np.block([response[i : i + lags] for i in range(s, lags + s)]) for s in (0, 1))
    left, strengths, right = scipy.linalg.svd(now)
    reduced = left[:, :order].T @ later @ right[:order].T / strengths[:order]
    return Modes(strengths, np.linalg.eigvals(reduced).astype(complex))
