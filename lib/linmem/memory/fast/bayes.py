"""The Bayes filter in rescaled probabilities, which is several times faster than in logarithms."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from linmem.memory import numerics
from linmem.memory.base import Inputs, Memory, Output, fresh
from linmem.memory.numerics import Compensated, apply, finite
from linmem.model.checks import MISSING
from linmem.model.emissions import Symbols
from linmem.model.tables import columns

if TYPE_CHECKING:
    from linmem.memory.bayes import BayesFilter, BayesState

_PIECE, _OVERLAP, _LEAST_PIECES = 2_048, 256, 16


@jax.custom_jvp
def scan(bayes: "BayesFilter", state: "BayesState", inputs: Inputs) -> Output:
    """Filter in probabilities, and redo the batch in log space if they could have underflowed."""
    length, batch = len(inputs.observations), inputs.observations.shape[-1]
    is_long = batch == 1 and length >= _LEAST_PIECES * _PIECE and inputs.resets is None
    fast = (_in_pieces if is_long else _in_probabilities)(bayes, state, inputs)
    spoiled = jnp.isnan(fast.state.log_likelihood).any()
    return jax.lax.cond(spoiled, lambda: Memory.scan(bayes, state, inputs), lambda: fast)


@scan.defjvp
def _differentiate_in_log_space(primals: tuple, tangents: tuple) -> tuple[Any, ...]:
    return jax.jvp(Memory.scan, primals, tangents)


def _in_pieces(bayes: "BayesFilter", state: "BayesState", inputs: Inputs) -> Output:
    """One long sequence, cut into pieces that run side by side as a batch.

    A filter forgets where it began. So each piece starts from the belief that the steps just before
    it give from a uniform one. If that is not the belief that the last piece ended with, to
    rounding, the chain does not forget so soon, and the sequence is filtered in one piece.
    """
    length, n = len(inputs.observations), len(bayes.log_initial)
    count = -(-length // _PIECE)

    def pieces(column: Array, filler: float) -> Array:
        entries = column.shape[1:-1]
        filling = jnp.full((count * _PIECE - length, *entries), filler, column.dtype)
        padded = jnp.concatenate([column[..., 0], filling])
        return jnp.moveaxis(padded.reshape(count, _PIECE, *entries), 0, -1)

    # Missing observations fill the last piece, and add nothing to the log-likelihood.
    actions = None if inputs.actions is None else pieces(inputs.actions, 0)
    cut = Inputs(pieces(inputs.observations, MISSING if bayes.n_symbols else np.nan), actions)
    before = jax.tree.map(lambda x: jnp.roll(x[-_OVERLAP:], 1, axis=-1), cut)
    blank = fresh(bayes, count)._replace(moving=jnp.ones(count, bool))

    def starting_at(logits: Array) -> "BayesState":
        return blank._replace(logits=blank.logits._replace(value=logits))

    uniform = jnp.full_like(blank.logits.value, -np.log(n))
    guesses = _in_probabilities(bayes, starting_at(uniform), before).state.logits.value
    first = state._replace(evidence=jax.tree.map(jnp.zeros_like, state.evidence))
    starts = jax.tree.map(lambda x, own: x.at[..., :1].set(own), starting_at(guesses), first)
    features, ends = _in_probabilities(bayes, starts, cut)
    rounding = 16 * jnp.finfo(guesses.dtype).eps
    seamless = jnp.isclose(guesses[:, 1:], features[-1, :, :-1], rounding, rounding).all()

    def joined() -> Output:
        evidence = state.evidence.add(ends.log_likelihood.sum(keepdims=True))
        whole = features.transpose(2, 0, 1).reshape(-1, n, 1)[:length]
        last = features[(length - 1) % _PIECE, :, -1:]
        logits = Compensated.of(last)
        return Output(whole, _moving(state, logits, evidence))

    return jax.lax.cond(seamless, joined, lambda: _in_probabilities(bayes, state, inputs))


def _in_probabilities(bayes: "BayesFilter", state: "BayesState", inputs: Inputs) -> Output:
    """The rescaled forward algorithm. A weight that is about to underflow is replaced with NaN.

    The NaN spreads to the log-likelihood and so tells the caller. So does an impossible symbol.
    """
    emission, rarest_step = bayes.emission, finite(bayes.log_transition).min()
    if isinstance(emission, Symbols):
        rarest_step += finite(emission.log_table).min()
    log_limit = jnp.log(4 * jnp.finfo(rarest_step.dtype).tiny) - rarest_step
    limit = jnp.exp(log_limit)
    # With a row of ones under the transposed T, one product both moves the weights and sums them.
    moves = jnp.exp(bayes.log_transition).mT
    moves = jnp.concatenate([moves, jnp.ones_like(moves[..., :1, :])], axis=-2)
    likelihood: Any = isinstance(emission, Symbols) and columns(jnp.exp(emission.log_table), 1)
    observations, actions, resets = inputs
    # A batch is checked and logged inside the loop, while it is in cache. One sequence alone is too
    # narrow to vectorize there, so it waits until the loop ends.
    alone = observations.shape[-1] == 1

    def checked(weights: Array) -> Array:
        return jnp.where((weights > 0) & (weights < limit), jnp.nan, weights)

    def belief_of(logits: Array) -> Array:
        return jnp.where((logits > -jnp.inf) & (logits < log_limit), jnp.nan, jnp.exp(logits))

    # The prior of an episode's first step, as a column for each action.
    opening = belief_of(bayes.log_initial)
    moved = numerics.matmul(moves, opening).reshape(-1, len(opening) + 1).T
    opening = moved if bayes.transition_first else moved.at[:-1].set(opening[:, None])

    def restarted(prior: Array, action: Array | None, reset: Array | None) -> Array:
        if reset is None:
            return prior
        return jnp.where(reset[None], opening if action is None else opening[:, action], prior)

    def measured_step(prior: Array, now: tuple) -> tuple[Array, tuple[Array, Array]]:
        """A density has no floor, so the logits are summed as logs, and a weight may underflow."""
        observation, action, reset, next_action = now
        prior = restarted(prior, action, reset)
        evidence = jax.vmap(emission.evidence, -1, -1)(observation)
        top = numerics.peak(evidence, axis=0)
        logits = jnp.log(prior[:-1] * (1 / prior[-1:])) + (evidence - top)
        best = numerics.peak(logits, axis=0)
        prior = apply(moves, jnp.exp(logits - best), next_action)
        # A weight that underflowed is harmless if other states lead to every state.
        lost = ((logits > -jnp.inf) & (logits - best < log_limit)).any(0, keepdims=True)
        is_bare = prior.min(0, keepdims=True) < limit / jnp.finfo(prior.dtype).eps
        total = best + jnp.log(jnp.where(lost & is_bare, jnp.nan, prior[-1:]))
        return prior, (logits - total, total + top)

    def step(prior: Array, now: tuple) -> tuple[Array, tuple[Array, Array]]:
        observation, action, reset, next_action = now
        prior = restarted(prior, action, reset)
        weights = prior[:-1] * (1 / prior[-1:]) * likelihood(observation, action)
        weights = weights if alone else checked(weights)
        prior = apply(moves, weights, next_action)
        return prior, (weights if alone else jnp.log(weights * (1 / prior[-1:])), prior[-1:])

    belief = belief_of(state.logits.value)
    moved = apply(moves, belief, None if actions is None else actions[0])
    prior = jnp.where(state.moving[None], moved, moved.at[:-1].set(belief))
    next_actions = None if actions is None else jnp.roll(actions, -1, axis=0)
    given = *inputs, next_actions
    _, (read, totals) = jax.lax.scan(step if likelihood else measured_step, prior, given)
    gains = jnp.log(totals) if likelihood else totals
    gained = gains.sum((0, 1))
    if alone and likelihood:
        read = jnp.log(checked(read) / totals)
        gained = jnp.where(jnp.isnan(read).any(), jnp.nan, gained)
    last = Compensated.of(read[-1])
    spoiled, evidence = ~jnp.isfinite(gained), state.evidence
    if resets is not None:  # Only the last episode counts.
        time = jnp.arange(len(resets))[:, None]
        last_episode = time >= jnp.where(resets, time, 0).max(0, keepdims=True)
        gained = jnp.where(last_episode, gains[:, 0], 0).sum(0)
        evidence = jax.tree.map(lambda x: jnp.where(resets.any(0), 0, x), evidence)
    evidence = evidence.add(jnp.where(spoiled, jnp.nan, gained))
    return Output(read, _moving(state, last, evidence))


def _moving(state: "BayesState", logits: Compensated, evidence: Compensated) -> "BayesState":
    return state._replace(logits=logits, evidence=evidence, moving=jnp.ones_like(state.moving))
