"""Gaussian and Poisson emissions from the keys of a model's file, in their usual layouts."""

import re
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import numpy as np

from linmem.files.text import Fault, shown
from linmem.model import checks
from linmem.model.emissions import Emission, Gaussian, Poisson

WRITE_YOUR_OWN = (
    "Symbols, Gaussian measurements and Poisson counts are built in. For another family, write a "
    "subclass of linmem.Emission with `log_likelihood(observation)` and `sample(state, key)`, and "
    "give it to linmem.HMM."
)
_OF = "(emission|state|obs|observation)?"
_SPELLINGS = {
    "means": f"{_OF}(means?|mus?|μ|locs?)",
    "covars": f"{_OF}(covs?|covars?|covariances?|cov(ariance)?matri(x|ces))",
    "variances": f"{_OF}(vars?|variances?|sigmas?(2|sq|squared)|σ2)",
    "stds": f"{_OF}(sds?|stds?|stdd?evs?|standarddeviations?|scalediags)",
    "sigma": f"{_OF}(sigmas?|scales?|σ)",
    "lambdas": f"({_OF}|poisson)(lambdas?|rates?|λ)",
    "covariance_type": "cov(ar|ariance)?type",
    "columns": "(columns?|features?)(names|order|cols|columns)?",
    "family": "(emission)?(family|dist|distribution)|emission(type|model)",
}
_SPREADS = "covars", "variances", "stds", "sigma"
PARAMETERS = "means", *_SPREADS, "lambdas"  # The keys that hold numbers.
_OTHER_FAMILIES = {
    "(mix|mixture|gmm)?weights|mixmat": "a mixture of Gaussians",
    "dfs?|dofs?|nus?|degreesoffreedom": "Student's t distribution",
    "skew(ness)?": "a skewed distribution",
    "ar(coefs?|coeffs?|params)?|phis?": "an autoregression",
    "zero(mass|prob|probs|inflation)": "a zero-inflated distribution",
    "dispersions?": "a negative binomial distribution",
    "concentrations?|shapes?": "a gamma distribution",
}
_SCALER = ".*(scaler|zscore|standardi[sz]).*|(feature|feat|x|norm)(means?|stds?|scales?)"


class NamedGaussian(Gaussian):
    """A `Gaussian` from a file that names the `columns` of data that its entries are for."""

    columns: tuple[str, ...] = eqx.field(static=True)

    def __init__(self, plain: Gaussian, columns: tuple[str, ...]) -> None:
        super().__init__(plain.means, plain.covariances)
        self.columns = columns


class NamedPoisson(Poisson):
    """A `Poisson` from a file that names the `columns` of data that its entries are for."""

    columns: tuple[str, ...] = eqx.field(static=True)

    def __init__(self, plain: Poisson, columns: tuple[str, ...]) -> None:
        super().__init__(plain.rates)
        self.columns = columns


def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def meaning(given: str) -> str | None:
    """The key that a spelling stands for."""
    plain = _plain(given)
    return next((key for key, usual in _SPELLINGS.items() if re.fullmatch(usual, plain)), None)


def at_the_top(emission: Any) -> dict[str, Any] | None:
    """The keys inside `emission: {means: ...}`, or inside `emission: {calm: {mean: ...}, ...}`."""
    if _holds_parameters(emission):
        return {"family" if key == "type" else key: value for key, value in emission.items()}
    rows = list(emission.values()) if isinstance(emission, dict) else emission
    if not (isinstance(rows, list) and rows and all(map(_holds_parameters, rows))):
        return None
    if any(row.keys() != rows[0].keys() for row in rows):
        raise Fault("the states in `emission` have different keys. Give each the same ones.")
    if isinstance(emission, dict):
        return {key: {state: row[key] for state, row in emission.items()} for key in rows[0]}
    return {key: [row[key] for row in rows] for key in rows[0]}


def _holds_parameters(value: Any) -> bool:
    """A matrix of symbols may have a state or a symbol named `mu`, but not only such names."""
    if not isinstance(value, dict):
        return False
    keys = {meaning(key) for key in value}
    return keys - {"family"} == {"lambdas"} or ("means" in keys and not keys.isdisjoint(_SPREADS))


def spellings(content: Mapping[str, Any]) -> dict[str, str]:
    """How a file without `emission` spells each of these keys that it has.

    Raises:
        Fault: Another key, if it were ignored, would leave a different model from the file's.
    """
    spelled: dict[str, str] = {}
    for given, value in content.items():
        if (key := meaning(given)) in spelled:
            raise Fault(f"{shown(spelled[key])} and {shown(given)} mean the same. Keep one.")
        if key:
            spelled[key] = given
        for names, family in _OTHER_FAMILIES.items():
            if re.fullmatch(names, _plain(given)):
                raise Fault(
                    f"the key {shown(given)} belongs to {family}. {WRITE_YOUR_OWN} If the key is "
                    "only a remark, remove it."
                )
        if re.fullmatch(_SCALER, _plain(given)) and str(value).lower() != "false":
            raise Fault(
                f"the key {shown(given)} says that the model was fitted to rescaled data. Rescale "
                "your data in the same way, and then remove this key."
            )
    return spelled


def emission_from(found: Mapping[str, Any], n_states: int) -> Emission:
    """The emission, given arrays under `PARAMETERS` and text under the other keys."""
    plain = _from_parameters(found, n_states)
    if not (plain.observation_shape and found.get("columns")):
        return plain
    columns = checks.names("columns", found["columns"], plain.observation_shape[0]) or ()
    if isinstance(plain, Gaussian):
        return NamedGaussian(plain, columns)
    return NamedPoisson(plain, columns)


def _from_parameters(found: Mapping[str, Any], n_states: int) -> Gaussian | Poisson:
    given = [key for key in PARAMETERS if key in found]
    family = _plain(str(found.get("family", "poisson" if "lambdas" in given else "gaussian")))
    if family == "poisson" and given in (["lambdas"], ["means"]):
        return poisson(_for_each_state(given[0], found[given[0]], n_states))
    if not re.fullmatch("poisson|(multivariate|diagonal)?(gauss|gaussian|normal)", family):
        raise Fault(f"its family is {shown(found['family'])}. {WRITE_YOUR_OWN}")
    if family == "poisson" or len(given) != 2 or given[0] != "means" or given[1] == "lambdas":
        raise Fault(
            f"it has {' and '.join(f'`{key}`' for key in given)}. For Gaussian measurements, give "
            "`means` and `covars` (the variances). For Poisson counts, give `lambdas` alone."
        )
    key, means = given[1], _for_each_state("means", found["means"], n_states)
    spread, kind = found[key], found.get("covariance_type")
    if key == "sigma" and spread.ndim < 3:
        raise Fault(
            "a `sigma` or a `scale` could be a standard deviation or a variance, which is its "
            "square. Call it `stds` if it holds standard deviations, or `covars` if variances."
        )
    if key == "stds":
        if spread.ndim > 2 or (spread <= 0).any():
            raise Fault("`stds` must hold a positive standard deviation for each of the means.")
        spread = spread**2
    if key in ("stds", "variances") and spread.ndim == 2:
        kind = kind or "diag"
    return gaussian(means, spread, kind)


def _for_each_state(key: str, values: np.ndarray, n_states: int) -> np.ndarray:
    """A table with a row for each state."""
    if values.ndim > 2:
        raise Fault(f"`{key}` has three axes, as a mixture's have. {WRITE_YOUR_OWN}")
    if values.size == n_states:
        return values.reshape(n_states, 1)
    if values.ndim < 2 or len(values) != n_states or not values.size:
        hint = " It looks transposed." if values.shape[1:] == (n_states,) else ""
        raise Fault(
            f"`{key}` has the shape {values.shape}, and there are {n_states} states.{hint} Give a "
            "number for each state, or a row for each state if a step has several numbers."
        )
    return values


def poisson(rates: Any) -> Poisson:
    """Counts, given a row of rates for each state. With one column, a step is a single count."""
    rates = np.asarray(rates, float)
    return Poisson(rates[:, 0] if rates.shape[1:] == (1,) else rates)


def gaussian(means: Any, covars: Any, kind: Any = None) -> Gaussian:
    """Measurements, given a row of means for each state. With one column, a step is one number.

    Args:
        means: Shaped `(states, d)`.
        covars: Variances or covariances, in any of hmmlearn's layouts.
        kind: hmmlearn's `covariance_type`, which is needed only if the shape could be two of them.
    """
    means, covars = np.asarray(means, float), np.asarray(covars, float)
    n, d = means.shape
    if kind is not None and str(kind) not in ("full", "diag", "spherical", "tied"):
        raise Fault(f"covariance_type is {shown(kind)}. Give full, diag, spherical or tied.")
    if covars.shape == (n * d, d, d) and (covars == np.repeat(covars[::d], d, 0)).all():
        covars = covars[::d]  # hmmlearn's `covars_` repeats each spherical matrix d times.
    if d == 1 and covars.size in (1, n):
        return Gaussian(means[:, 0], np.broadcast_to(covars.ravel(), n))
    if covars.shape == (n, d, d):
        return Gaussian(means, covars)
    if covars.shape == (d, d) and (n != d or _is_tied(covars, kind)):
        return Gaussian(means, np.broadcast_to(covars, (n, d, d)))
    if covars.shape in ((n, d), (n,), (n, 1), (1,)):
        return Gaussian(means, np.broadcast_to(covars.reshape(len(covars), -1), (n, d)))
    raise Fault(
        f"the covariances have the shape {covars.shape}, and the means {means.shape}. Give a "
        "variance for each mean, or a covariance matrix for each state."
    )


def _is_tied(covars: np.ndarray, kind: Any) -> bool:
    """Whether a square table is one matrix for all states, and not a row of variances for each."""
    if kind is not None:
        return kind in ("tied", "full")
    if not (np.allclose(covars, covars.T, atol=0) and np.linalg.eigvalsh(covars).min() > 0):
        return False
    if (covars > 0).all():
        raise Fault(
            "`covars` could be a row of variances for each state, or one covariance matrix for all "
            "states. Say which with `covariance_type: diag` or `covariance_type: tied`."
        )
    return True
