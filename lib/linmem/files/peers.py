"""Models that were fitted with hmmlearn or dynamax. Neither library is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linmem.errors import InputError
from linmem.files import text, trees
from linmem.files.families import WRITE_YOUR_OWN, gaussian, poisson
from linmem.files.keys import from_mapping
from linmem.model.hmm import HMM


def convert_model(other: Any) -> HMM:
    """Take over a model from another library.

    Args:
        other: A fitted `CategoricalHMM`, `GaussianHMM` or `PoissonHMM` of hmmlearn; the `params` of
            a categorical, Gaussian or Poisson HMM of dynamax; or a dictionary with the keys and
            the layouts of a model's file. If a Gaussian or Poisson model has one column, each
            observation of the new model is a single number.

    Raises:
        InputError: The model is of another family, or was not fitted.
    """
    name = type(other).__name__
    if isinstance(other, Mapping):
        with text.naming("The dictionary"):
            return from_mapping(trees.from_python(other))
    with text.naming(f"The {name}"):
        if hasattr(other, "transmat_") and hasattr(other, "startprob_"):
            return HMM(other.transmat_, _from_hmmlearn(other), other.startprob_)
        if all(hasattr(other, part) for part in ("initial", "transitions", "emissions")):
            emission = _from_dynamax(other.emissions, name)
            return HMM(other.transitions.transition_matrix, emission, other.initial.probs)
    raise InputError(
        f"This {name} is not a fitted model. Give a model of hmmlearn after its `fit`, the "
        "`params` of a model of dynamax, or a dictionary."
    )


def _from_hmmlearn(model: Any) -> Any:
    if hasattr(model, "emissionprob_") and np.all(np.equal(getattr(model, "n_trials", 1), 1)):
        return model.emissionprob_
    if hasattr(model, "lambdas_"):
        return poisson(model.lambdas_)
    # A subclass with a density of its own, such as an autoregression, may have means too.
    scorer = getattr(getattr(model, "_compute_log_likelihood", None), "__qualname__", "")
    if "GaussianHMM." in scorer and hasattr(model, "means_") and hasattr(model, "_covars_"):
        # The public `covars_` cannot be read from a model that was set by hand and never scored.
        return gaussian(model.means_, model._covars_, model.covariance_type)
    raise InputError(f"its emissions are not fitted, or are of another family. {WRITE_YOUR_OWN}")


def _from_dynamax(emissions: Any, name: str) -> Any:
    """Its families are told apart by their fields. Its scales are standard deviations."""
    fields = emissions._asdict() if hasattr(emissions, "_asdict") else vars(emissions)
    match sorted(fields):
        case ["probs"] if "Multinomial" not in name and "Bernoulli" not in name:
            if np.shape(emissions.probs)[1:-1] != (1,):
                raise InputError("it has several symbols a step. Make each combination a symbol.")
            return emissions.probs[:, 0]
        case ["rates"]:
            return poisson(emissions.rates)
        case ["covs", "means"]:
            return gaussian(emissions.means, emissions.covs, "full")
        case ["cov", "means"]:
            return gaussian(emissions.means, emissions.cov, "tied")
        case ["means", "scale_diags" | "scales" as scales]:
            return gaussian(emissions.means, np.asarray(fields[scales], float) ** 2, "diag")
        case ["cov_diag_factors", "cov_low_rank_factors", "means"]:
            factors = np.asarray(emissions.cov_low_rank_factors, float)
            diagonal = [np.diag(row) for row in np.asarray(emissions.cov_diag_factors, float)]
            return gaussian(emissions.means, factors @ factors.mT + diagonal, "full")
    raise InputError(f"its emissions are of another family. {WRITE_YOUR_OWN}")
