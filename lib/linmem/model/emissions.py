"""What a hidden state emits: a symbol, a measurement or a count.

A filter never looks at an observation y itself. It needs only ℓ(y), the vector that holds
log P(y | state) for each state. An emission is what computes that vector.
"""

import abc
import operator
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from equinox.internal import unvmap_any
from jaxtyping import Array, Float, Int, PRNGKeyArray

from linmem.errors import InputError, NotApplicableError
from linmem.model import checks, densities
from linmem.model.tables import lookup
from linmem.model.zeros import host_log

Observation = Any  # One symbol, or an array of floats with the emission's `observation_shape`.
PerState = Float[Array, " states"]


class Emission(eqx.Module):
    """The distribution of an observation in each hidden state.

    To add a family of distributions, write a subclass whose fields are its parameters, with the
    two methods `log_likelihood` and `sample`. An observation is a float or an array of floats.

    NaN marks a missing observation, which never reaches `log_likelihood`. A vector with some NaNs
    counts as missing too, unless the class sets `takes_partial = True` and leaves those entries out
    by itself, as `Gaussian` and `Poisson` do.
    """

    takes_partial: ClassVar[bool] = False
    learns: ClassVar[bool] = False  # Training a predictor leaves the model's parameters alone.

    @abc.abstractmethod
    def log_likelihood(self, observation: Observation) -> PerState:
        """ℓ(y): the log of the probability, or of the density, of one observation in each state."""

    @abc.abstractmethod
    def sample(self, state: Int[Array, ""], key: PRNGKeyArray) -> Observation:
        """Draw one observation in one state."""

    @property
    def n_symbols(self) -> int:
        """The number of symbols, or 0 if the observations are not symbols."""
        return 0

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of one observation: `()` for one number or symbol, `(d,)` for a vector."""
        return jax.eval_shape(lambda: self.prepared().sample(jnp.int32(0), jax.random.key(0))).shape

    def evidence(self, observation: Observation, action: Array | None = None) -> PerState:
        """`log_likelihood`, but zeros if the observation is missing, which favors no state."""
        unseen = jnp.isnan(observation)
        missing = unseen.all() if self.takes_partial else unseen.any()
        # The stand-in is never read. It only keeps NaNs out of the gradient.
        return jnp.where(missing, 0, self.log_likelihood(jnp.where(missing, 0.5, observation)))

    def check(self, observations: Any) -> Array:
        """A user's observations as an array, or `InputError` if this family cannot have them."""
        return checks.measurements(observations)

    def validated(self) -> Self:
        """This emission with its parameters checked, if an optimizer may have changed them."""
        return self

    def prepared(self) -> Self:
        """The copy that a filter keeps, whose arrays are JAX's, in the current precision."""

        def convert(leaf: Any) -> Any:
            if eqx.is_inexact_array(leaf):
                return jnp.asarray(leaf, float)
            return jnp.asarray(leaf) if eqx.is_array(leaf) else leaf

        return jax.tree.map(convert, self)

    def examples(self) -> Float[np.ndarray, "examples *shape"]:
        """Some typical observations, equally many from each state. They are the same every time."""
        with jax.ensure_compile_time_eval():
            states = jnp.tile(jnp.arange(count_states(self)), 256)
            return np.asarray(draw_observations(self.prepared(), states, jax.random.key(0)), float)

    def log_likelihoods_of_examples(self) -> Float[np.ndarray, "*actions states examples"]:
        """A table that shows which states emit alike, and which cannot emit what others do."""
        with jax.ensure_compile_time_eval():
            return np.asarray(jax.vmap(self.prepared().evidence)(jnp.asarray(self.examples()))).T

    def rules_states_out(self) -> bool:
        """Whether some observation is impossible in some state, as far as the examples show."""
        return bool((self.log_likelihoods_of_examples() == -np.inf).any())


class Symbols(Emission):
    """One of a finite set of symbols: ℓ(y) = log E[:, y]. An `HMM` makes this from its matrix E."""

    log_table: Float[Array, "*actions states symbols"]

    def __init__(self, matrix: Any) -> None:
        self.log_table = host_log(matrix)

    def log_likelihood(self, observation: Observation) -> PerState:
        return self.evidence(observation)

    def sample(self, state: Int[Array, ""], key: PRNGKeyArray) -> Observation:
        if self.log_table.ndim == 3:
            raise NotApplicableError("These symbols depend on the action. Use `linmem.sample`.")
        return jax.random.categorical(key, jnp.asarray(self.log_table)[state])

    @property
    def n_symbols(self) -> int:
        return self.log_table.shape[-1]

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return ()

    def evidence(self, observation: Observation, action: Array | None = None) -> PerState:
        return lookup(jnp.asarray(self.log_table), observation, action)

    def check(self, observations: Any) -> Array:
        return checks.indices("symbol", observations, self.n_symbols, may_miss=True)

    def examples(self) -> np.ndarray:
        return np.arange(self.n_symbols)

    def log_likelihoods_of_examples(self) -> np.ndarray:
        return np.asarray(self.log_table)


class Gaussian(Emission):
    """A measurement with a normal distribution in each state: ℓ(y) = log N(y; mean, covariance).

    Args:
        means: One number for each state. If a measurement is a vector, a row for each state.
        covariances: For one number, the variance in each state, or one variance for all of them.
            These are variances, and not standard deviations. For a vector, a row of variances for
            each state if its entries are independent, and otherwise a matrix for each state.

    Raises:
        InputError: The shapes disagree, or a covariance is not symmetric and positive definite.
    """

    means: Float[Array, "states *shape"]
    covariances: Float[Array, "states ..."]
    # For full covariances, the inverses of their Cholesky factors, once `prepared` has found them.
    whitening: Float[Array, "states d d"] | None
    takes_partial = True

    def __init__(self, means: Any, covariances: Any) -> None:
        self.means, self.covariances = densities.gaussian_parameters(means, covariances)
        self.whitening = None

    def log_likelihood(self, observation: Observation) -> PerState:
        seen = ~jnp.isnan(observation)[None]
        offsets = jnp.where(seen, jnp.asarray(observation)[None] - self.means, 0)
        if self.covariances.ndim < 3:
            precisions, log_scales = 1 / self.covariances, jnp.log(2 * jnp.pi * self.covariances)
            terms = -0.5 * (offsets**2 * precisions + log_scales)
            return jnp.where(seen, terms, 0).reshape(len(terms), -1).sum(1)
        # Both branches are −½ offsetᵀ Σ⁻¹ offset − ½ log det 2πΣ, over the entries that were seen.
        # The first factors Σ anew, so it runs only if some vector of the batch has a missing entry.
        return jax.lax.cond(
            unvmap_any(~seen.all()),
            lambda: densities.marginal_normal(offsets, jnp.asarray(self.covariances), seen[0]),
            lambda: densities.normal(offsets, self.prepared().whitening),
        )

    def sample(self, state: Int[Array, ""], key: PRNGKeyArray) -> Observation:
        means, covariances = jnp.asarray(self.means), jnp.asarray(self.covariances)
        noise = jax.random.normal(key, self.observation_shape)
        if covariances.ndim < 3:
            return means[state] + jnp.sqrt(covariances)[state] * noise
        factors = jnp.linalg.inv(self.prepared().whitening)
        return means[state] + jnp.matmul(factors[state], noise, precision="highest")

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.means.shape[1:]

    def validated(self) -> Self:
        if checks.frozen(self.means, self.covariances):
            return self
        found = densities.gaussian_parameters(self.means, self.covariances)
        fields = operator.attrgetter("means", "covariances", "whitening")
        return eqx.tree_at(fields, self, (*found, None), is_leaf=lambda x: x is None)

    def prepared(self) -> Self:
        if self.covariances.ndim < 3 or self.whitening is not None:
            return super().prepared()
        found = densities.whitening(self.covariances)
        whitened = eqx.tree_at(lambda it: it.whitening, self, found, is_leaf=lambda x: x is None)
        return whitened.prepared()

    def rules_states_out(self) -> bool:
        return False


class Poisson(Emission):
    """A count with a Poisson distribution in each state: ℓ(y) = y log rate − rate − log y!.

    Args:
        rates: The mean count in each state. For several independent counts, a row for each state.

    Raises:
        InputError: A rate is negative.
    """

    rates: Float[Array, "states *shape"]
    takes_partial = True

    def __init__(self, rates: Any) -> None:
        self.rates = densities.poisson_rates(rates)

    def log_likelihood(self, observation: Observation) -> PerState:
        # This is the formula above, rearranged to keep its digits for large counts.
        terms = densities.poisson(jnp.nan_to_num(observation)[None], jnp.asarray(self.rates))
        return jnp.where(jnp.isnan(observation)[None], 0, terms).reshape(len(terms), -1).sum(1)

    def sample(self, state: Int[Array, ""], key: PRNGKeyArray) -> Observation:
        return jax.random.poisson(key, jnp.asarray(self.rates)[state]).astype(float)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.rates.shape[1:]

    def validated(self) -> Self:
        if checks.frozen(self.rates):
            return self
        return eqx.tree_at(lambda it: it.rates, self, densities.poisson_rates(self.rates))

    def check(self, observations: Any) -> Array:
        return checks.counts(observations)

    def examples(self) -> np.ndarray:
        draws = np.random.default_rng(0).poisson(self.rates, (256, *self.rates.shape))
        # A count of 1 shows a rate of 0, however small the other rates are.
        ones = np.ones((1, *self.observation_shape))
        return np.concatenate([draws.reshape(-1, *self.observation_shape), ones])

    def rules_states_out(self) -> bool:
        return not np.all(self.rates)


class LogLikelihoods(Emission):
    """For log-likelihoods that you have already computed: each observation is ℓ(y) itself.

    Every filter runs on them. Nothing can be sampled, so nothing can be tuned, scored or trained.

    Args:
        n_states: The number of hidden states, which is the length of each observation.
    """

    n_states: int = eqx.field(static=True)

    def log_likelihood(self, observation: Observation) -> PerState:
        return observation

    def sample(self, state: Int[Array, ""], key: PRNGKeyArray) -> Observation:
        raise NotApplicableError(
            "This needs samples, and a model with `LogLikelihoods` cannot draw any. Give it a "
            "`Gaussian`, a `Poisson`, or an `Emission` of your own."
        )

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (self.n_states,)

    def check(self, observations: Any) -> Array:
        return checks.measurements(observations, may_be_impossible=True)

    def examples(self) -> np.ndarray:
        return np.eye(self.n_states) - 1

    def rules_states_out(self) -> bool:
        return True


def count_states(emission: Emission) -> int:
    """How many states an emission has log-likelihoods for."""
    blank = np.zeros(emission.observation_shape)
    shape = jax.eval_shape(lambda: emission.prepared().log_likelihood(jnp.asarray(blank))).shape
    if len(shape) != 1:
        raise InputError(
            f"{type(emission).__name__}.log_likelihood gives the shape {shape}. "
            "Make it give one number for each state."
        )
    return shape[0]


@eqx.filter_jit
def draw_observations(
    emission: Emission, states: Int[Array, " count"], key: PRNGKeyArray
) -> Float[Array, "count *shape"]:
    """An observation in each of some states."""
    return jax.vmap(emission.sample)(states, jax.random.split(key, len(states))).astype(float)
