"""The forward algorithm on a batch, with each step's weights rescaled to keep them in range.

Where a weight would underflow and that could matter, it is replaced with NaN. The NaN spreads to
the log-likelihood, and so tells the caller to use logarithms. So does an impossible observation.
"""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from linmem.memory.base import Inputs, Output
from linmem.memory.numerics import Compensated, apply, finite
from linmem.model.emissions import Symbols
from linmem.model.tables import columns

if TYPE_CHECKING:
    from linmem.memory.bayes import BayesFilter, BayesState

# The weights of the states before an observation is seen, with their sum as one more row.
Prior = Float[Array, "states+1 batch"]
Batch = Float[Array, "states batch"]


class _Chain(NamedTuple):
    """The transitions, and the log of the least weight that can take one more step safely."""

    moves: Float[Array, "*actions states+1 states"]
    log_limit: Float[Array, ""]

    def prior(self, logits: Batch, actions: Array | None, moving: Any) -> Prior:
        """The prior that follows a log-belief."""
        belief = jnp.exp(logits)
        moved = apply(self.moves, belief, actions)
        prior = jnp.where(moving, moved, moved.at[:-1].set(belief))
        return jnp.where(self.has_lost(logits, prior), jnp.nan, prior)

    def has_lost(self, logits: Batch, prior: Prior) -> Array:
        """Whether a weight underflowed, and the prior has no others to make up for it."""
        underflowed = _over_rows(jnp.logical_or, (logits > -jnp.inf) & (logits < self.log_limit))
        enough = jnp.exp(self.log_limit) / jnp.finfo(prior.dtype).eps
        return underflowed & (_over_rows(jnp.minimum, prior) < enough)


def forward(bayes: "BayesFilter", state: "BayesState", inputs: Inputs) -> Output:
    """What `Memory.scan` gives for the Bayes filter, or else a log-likelihood of NaN."""
    emission, (_, actions, resets) = bayes.emission, inputs
    # With a row of ones under the transposed T, one product both moves the weights and sums them.
    moves = jnp.exp(bayes.log_transition).mT
    moves = jnp.concatenate([moves, jnp.ones_like(moves[..., :1, :])], axis=-2)
    rarest_step = finite(bayes.log_transition).min()
    if isinstance(emission, Symbols):
        rarest_step += finite(emission.log_table).min()
    chain = _Chain(moves, jnp.log(4 * jnp.finfo(moves.dtype).tiny) - rarest_step)

    prior = chain.prior(
        state.logits.value, None if actions is None else actions[0], state.moving[None]
    )
    next_actions = None if actions is None else jnp.roll(actions, -1, axis=0)
    openings = None if resets is None else _openings(bayes, chain)
    steps = _symbol_steps if isinstance(emission, Symbols) else _measurement_steps
    logits, gains = steps(emission, chain, openings, prior, (*inputs, next_actions))

    gained, evidence = gains.sum((0, 1)), state.evidence
    spoiled = ~jnp.isfinite(gained)
    if resets is not None:  # Only the last episode counts.
        time = jnp.arange(len(resets))[:, None]
        last_episode = time >= jnp.where(resets, time, 0).max(0, keepdims=True)
        gained = jnp.where(last_episode, gains[:, 0], 0).sum(0)
        evidence = jax.tree.map(lambda x: jnp.where(resets.any(0), 0, x), evidence)
    last = state._replace(
        logits=Compensated.of(logits[-1]),
        evidence=evidence.add(jnp.where(spoiled, jnp.nan, gained)),
        moving=jnp.ones_like(state.moving),
    )
    return Output(logits, last)


def _over_rows(combine: Any, rows: Array) -> Array:
    """A reduction to one row. Over a few rows it is written out, which compiles to faster code."""
    if len(rows) <= 16:
        return functools.reduce(combine, list(rows))[None]
    return combine.reduce(rows, axis=0, keepdims=True)


def _openings(bayes: "BayesFilter", chain: _Chain) -> Float[Array, "states+1 actions"]:
    """The prior of an episode's first step, as a column for each action."""
    actions = jnp.arange(bayes.n_actions) if bayes.n_actions else None
    logits = jnp.tile(bayes.log_initial[:, None], (1, max(bayes.n_actions, 1)))
    return chain.prior(logits, actions, bayes.transition_first)


def _restarted(prior: Prior, openings: Any, action: Array | None, reset: Array | None) -> Prior:
    if reset is None:
        return prior
    return jnp.where(reset[None], openings if action is None else openings[:, action], prior)


def _symbol_steps(
    emission: Any, chain: _Chain, openings: Any, prior: Prior, given: tuple
) -> tuple[Array, Array]:
    """Each step's log-belief and log-likelihood. The likelihoods are looked up, with no `exp`."""
    likelihood, limit = columns(jnp.exp(emission.log_table), missing=1), jnp.exp(chain.log_limit)
    # A batch is checked and logged inside the loop, while it is in cache. One sequence alone is too
    # narrow to vectorize there, so it waits until the loop ends.
    alone = prior.shape[1] == 1

    def checked(weights: Array) -> Array:
        return jnp.where((weights > 0) & (weights < limit), jnp.nan, weights)

    def step(prior: Prior, now: tuple) -> tuple[Prior, tuple[Array, Array]]:
        symbol, action, reset, next_action = now
        prior = _restarted(prior, openings, action, reset)
        weights = prior[:-1] * (1 / prior[-1:]) * likelihood(symbol, action)
        weights = weights if alone else checked(weights)
        prior = apply(chain.moves, weights, next_action)
        return prior, (weights if alone else jnp.log(weights * (1 / prior[-1:])), prior[-1:])

    _, (found, totals) = jax.lax.scan(step, prior, given)
    if not alone:
        return found, jnp.log(totals)
    logits = jnp.log(checked(found) / totals)
    return logits, jnp.where(jnp.isnan(logits).any(), jnp.nan, jnp.log(totals))


def _measurement_steps(
    emission: Any, chain: _Chain, openings: Any, prior: Prior, given: tuple
) -> tuple[Array, Array]:
    """The same for any emission. A density can be tiny, so the logits are summed as logarithms."""

    def step(prior: Prior, now: tuple) -> tuple[Prior, tuple[Array, Array]]:
        observation, action, reset, next_action = now
        prior = _restarted(prior, openings, action, reset)
        evidence = jax.vmap(emission.evidence, -1, -1)(observation)
        shared = finite(_over_rows(jnp.maximum, evidence))
        logits = jnp.log(prior[:-1] * (1 / prior[-1:])) + (evidence - shared)
        prior = apply(chain.moves, jnp.exp(logits), next_action)
        total = jnp.log(jnp.where(chain.has_lost(logits, prior), jnp.nan, prior[-1:]))
        return prior, (logits - total, total + shared)

    return jax.lax.scan(step, prior, given)[1]
