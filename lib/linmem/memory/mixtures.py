"""Predicting a measurement or a count with a learned mixture of the model's own family."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from linmem.errors import InputError, expect
from linmem.memory.layers import center_and_scale
from linmem.memory.readout import LinearReadout, mixed_log_probability
from linmem.model.emissions import Emission, Gaussian, Poisson, count_states


class DensityReadout(LinearReadout):
    """A density for the next observation y: `Σₖ softmax(W h + b)ₖ pₖ(y)`, for the features h.

    Called, it gives the logs of the mixture's weights. Its `components` pₖ are of the given family.
    Gaussians and Poissons start spread over typical observations, and their parameters are learned.
    The library cannot know which parameters are valid for a family of your own, so its components
    are your emission's states, as they are, and only the weights are learned.

    Args:
        n_features: The number of the memory's features.
        family: What is observed, such as `hmm.family`.
        n_actions: The number of actions, or 0. Each has its own W and b.
        components: How many Gaussians or Poissons to mix.
        key: Draws the initial weights.
    """

    components: "Emission | LearnedGaussians | LearnedPoissons"

    def __init__(
        self,
        n_features: int,
        family: Emission,
        n_actions: int = 0,
        *,
        components: int = 8,
        key: PRNGKeyArray,
    ) -> None:
        expect(family, Emission, "Give what is observed, such as `hmm.family`.")
        if family.n_symbols:
            raise InputError("For symbols, use a `LinearReadout` or a `MixtureReadout`.")
        if isinstance(family, Gaussian):
            self.components = LearnedGaussians(family.examples(), components)
        elif isinstance(family, Poisson):
            self.components = LearnedPoissons(family.examples(), components)
        else:
            self.components, components = family.prepared(), count_states(family)
        super().__init__(n_features, components, n_actions, bias=True, key=key)

    def log_probability(self, predicted: Array, observations: Array) -> Float[Array, "time batch"]:
        return mixed_log_probability(self.components.prepared(), predicted, observations)

    def check(self, observations: Any) -> Array:
        return self.components.prepared().check(observations)


class LearnedGaussians(eqx.Module):
    """Gaussians whose parameters can take any real values, in units of the data's own scale.

    Each covariance is `L Lᵀ`, for a lower triangular L whose diagonal is kept as logarithms.
    """

    means: Float[Array, "components d"]
    factors: Float[Array, "components d d"]
    center: tuple[float, ...] = eqx.field(static=True)
    scale: tuple[float, ...] = eqx.field(static=True)
    is_vector: bool = eqx.field(static=True)

    def __init__(self, examples: Float[np.ndarray, "examples *shape"], count: int) -> None:
        rows = examples.reshape(len(examples), -1)
        center, scale = center_and_scale(rows)
        self.means = jnp.asarray(_spread_over((rows - center) / scale, count), float)
        # Narrow and wide ones alternate, since states may differ in their variance alone.
        log_widths = np.where(np.arange(count) % 2, -1.0, 0.0)
        self.factors = jnp.asarray(log_widths[:, None, None] * np.eye(len(scale)))
        self.center, self.scale = tuple(center.tolist()), tuple(scale.tolist())
        self.is_vector = examples.ndim > 1

    def prepared(self) -> Gaussian:
        """The Gaussians that these parameters stand for."""
        center, scale = jnp.array([self.center]), jnp.array([self.scale])
        diagonal = jnp.eye(len(self.scale), dtype=bool)[None]
        factors = scale[..., None] * jnp.where(
            diagonal, jnp.exp(self.factors), jnp.tril(self.factors)
        )
        means = center + scale * self.means
        covariances = jnp.matmul(factors, factors.mT, precision="highest")
        if not self.is_vector:
            means, covariances = means[:, 0], covariances[:, 0, 0]
        return Gaussian(means, covariances).prepared()


class LearnedPoissons(eqx.Module):
    """Poissons whose rates are kept as logarithms, so that they can take any real values."""

    log_rates: Float[Array, "components *shape"]

    def __init__(self, examples: Float[np.ndarray, "examples *shape"], count: int) -> None:
        # Small counts repeat, and components that start equal could not be told apart.
        apart = np.linspace(0.1, 0.9, count)[:, None]
        rates = _spread_over(examples.reshape(len(examples), -1), count) + apart
        self.log_rates = jnp.log(rates.reshape(count, *examples.shape[1:]))

    def prepared(self) -> Poisson:
        """The Poissons that these parameters stand for."""
        return Poisson(jnp.exp(self.log_rates)).prepared()


def _spread_over(rows: Float[np.ndarray, "examples d"], count: int) -> np.ndarray:
    """Some of the rows, at even steps in the order of their first entries, with no NaNs."""
    rows = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)
    places = ((np.arange(count) + 0.5) / count * len(rows)).astype(int)
    return rows[np.argsort(rows[:, 0])[places]]
