"""The Bayes filter: Paper A's reference, and Paper B's optimal logit filter (LOF)."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from linmem.memory import numerics
from linmem.memory.base import Action, Filter, Index, Inputs, Memory, Output, fresh
from linmem.memory.numerics import Compensated, apply, finite, host_log, log_product, lookup
from linmem.model.checks import MISSING, traced
from linmem.model.hmm import HMM, checked, under

_PIECE, _OVERLAP, _LEAST_PIECES = 2_048, 256, 16


class BayesState(NamedTuple):
    """The log-belief and the log-likelihood so far, and whether the next step moves first."""

    logits: Compensated
    evidence: Compensated
    moving: Bool[Array, "*batch"]

    @property
    def log_likelihood(self) -> Float[Array, "*batch"]:
        """log P(observations | actions) since the last reset; −∞ if they are impossible."""
        return self.evidence.value


class BayesFilter(Filter[BayesState]):
    """The exact posterior over the hidden state, read as log-probabilities.

    Nothing is floored. A state that is ruled out reads −∞, and one that is merely very unlikely
    can come back. After an impossible observation every state reads −∞.

    Args:
        hmm: The model.
        normalized: If false, the logits are log P(state, observations), Paper B's raw LOF. They
            differ from the log-belief by the log-likelihood, which falls without limit.
    """

    log_transition: Float[Array, "*actions states states"]
    log_initial: Float[Array, " states"]
    normalized: bool = eqx.field(static=True)
    transition_first: bool = eqx.field(static=True)

    def __init__(self, hmm: HMM, *, normalized: bool = True) -> None:
        hmm = checked(hmm)
        self.normalized, self.model_is_traced = normalized, traced(hmm)
        self.log_transition = jnp.asarray(host_log(hmm.transition))
        self.log_emission = jnp.asarray(host_log(hmm.emission))
        self.log_initial = jnp.asarray(host_log(hmm.initial))
        self.transition_first = hmm.transition_first

    def init(self) -> BayesState:
        logits, zero = Compensated.of(self.log_initial), jnp.zeros((), self.log_initial.dtype)
        return BayesState(logits, Compensated.of(zero), jnp.asarray(self.transition_first))

    def step(self, state: BayesState, observation: Index, action: Action = None) -> BayesState:
        stay = jnp.where(jnp.eye(len(self.log_initial), dtype=bool), 0, -jnp.inf)
        moves = jnp.where(state.moving, under(action, self.log_transition), stay)
        large, small = log_product(state.logits, moves)
        joint = Compensated.sum(large, small + lookup(self.log_emission, observation, action))
        belief, total = numerics.normalized(joint)
        return BayesState(belief, state.evidence.add(total), jnp.asarray(True))

    def read(self, state: BayesState) -> Float[Array, " states"]:
        return state.logits.value + (0 if self.normalized else state.log_likelihood)

    def scan(self, state: BayesState, inputs: Inputs) -> Output:
        if not self.normalized:
            return super().scan(state, inputs)
        return _fast_or_safe(self, state, inputs)


@jax.custom_jvp
def _fast_or_safe(bayes: BayesFilter, state: BayesState, inputs: Inputs) -> Output:
    """Filter in probabilities, and redo the batch in log space if they could have underflowed."""
    length, batch = inputs.observations.shape
    is_long = batch == 1 and length >= _LEAST_PIECES * _PIECE and inputs.resets is None
    fast = (_in_pieces if is_long else _in_probabilities)(bayes, state, inputs)
    spoiled = jnp.isnan(fast.state.log_likelihood).any()
    return jax.lax.cond(spoiled, lambda: Memory.scan(bayes, state, inputs), lambda: fast)


@_fast_or_safe.defjvp
def _differentiate_in_log_space(primals: tuple, tangents: tuple) -> tuple[Any, ...]:
    return jax.jvp(Memory.scan, primals, tangents)


def _in_pieces(bayes: BayesFilter, state: BayesState, inputs: Inputs) -> Output:
    """One long sequence, cut into pieces that run side by side as a batch.

    A filter forgets where it began. So each piece starts from the belief that the steps just before
    it give from a uniform one. If that is not the belief that the last piece ended with, to
    rounding, the chain does not forget so soon, and the sequence is filtered in one piece.
    """
    length, n = len(inputs.observations), len(bayes.log_initial)
    count = -(-length // _PIECE)

    def pieces(column: Array, filler: int) -> Array:
        padded = jnp.pad(column[:, 0], (0, count * _PIECE - length), constant_values=filler)
        return padded.reshape(count, _PIECE).T

    # Missing symbols fill the last piece, and add nothing to the log-likelihood.
    actions = None if inputs.actions is None else pieces(inputs.actions, 0)
    cut = Inputs(pieces(inputs.observations, MISSING), actions)
    before = jax.tree.map(lambda x: jnp.roll(x[-_OVERLAP:], 1, axis=1), cut)
    blank = fresh(bayes, count)._replace(moving=jnp.ones(count, bool))

    def starting_at(logits: Array) -> BayesState:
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
        return Output(whole, BayesState(logits, evidence, jnp.ones_like(state.moving)))

    return jax.lax.cond(seamless, joined, lambda: _in_probabilities(bayes, state, inputs))


def _in_probabilities(bayes: BayesFilter, state: BayesState, inputs: Inputs) -> Output:
    """The rescaled forward algorithm. A weight that is about to underflow is replaced with NaN.

    The NaN spreads to the log-likelihood and so tells the caller. So does an impossible symbol.
    """
    rarest_step = finite(bayes.log_transition).min() + finite(bayes.log_emission).min()
    log_limit = jnp.log(4 * jnp.finfo(rarest_step.dtype).tiny) - rarest_step
    limit = jnp.exp(log_limit)
    # With a row of ones under the transposed T, one product both moves the weights and sums them.
    moves = jnp.exp(bayes.log_transition).mT
    moves = jnp.concatenate([moves, jnp.ones_like(moves[..., :1, :])], axis=-2)
    likelihood = numerics.columns(jnp.exp(bayes.log_emission), missing=1)
    observations, actions, resets = inputs
    # A batch is checked and logged inside the loop, while it is in cache. One sequence alone is too
    # narrow to vectorize there, so it waits until the loop ends.
    alone = observations.shape[1] == 1

    def checked(weights: Array) -> Array:
        return jnp.where((weights > 0) & (weights < limit), jnp.nan, weights)

    def belief_of(logits: Array) -> Array:
        return jnp.where((logits > -jnp.inf) & (logits < log_limit), jnp.nan, jnp.exp(logits))

    # The prior of an episode's first step, as a column for each action.
    opening = belief_of(bayes.log_initial)
    moved = numerics.matmul(moves, opening).reshape(-1, len(opening) + 1).T
    opening = moved if bayes.transition_first else moved.at[:-1].set(opening[:, None])

    def step(prior: Array, now: tuple) -> tuple[Array, tuple[Array, Array]]:
        observation, action, reset, next_action = now
        if reset is not None:
            prior = jnp.where(reset[None], opening if action is None else opening[:, action], prior)
        weights = prior[:-1] * (1 / prior[-1:]) * likelihood(observation, action)
        weights = weights if alone else checked(weights)
        prior = apply(moves, weights, next_action)
        return prior, (weights if alone else jnp.log(weights * (1 / prior[-1:])), prior[-1:])

    belief = belief_of(state.logits.value)
    moved = apply(moves, belief, None if actions is None else actions[0])
    prior = jnp.where(state.moving[None], moved, moved.at[:-1].set(belief))
    next_actions = None if actions is None else jnp.roll(actions, -1, axis=0)
    _, (read, totals) = jax.lax.scan(step, prior, (*inputs, next_actions))
    gained = jnp.log(totals).sum((0, 1))
    if alone:
        read = jnp.log(checked(read) / totals)
        gained = jnp.where(jnp.isnan(read).any(), jnp.nan, gained)
    last = Compensated.of(read[-1])
    spoiled, evidence = ~jnp.isfinite(gained), state.evidence
    if resets is not None:  # Only the last episode counts.
        time = jnp.arange(len(resets))[:, None]
        last_episode = time >= jnp.where(resets, time, 0).max(0, keepdims=True)
        gained = jnp.where(last_episode, jnp.log(totals[:, 0]), 0).sum(0)
        evidence = jax.tree.map(lambda x: jnp.where(resets.any(0), 0, x), evidence)
    evidence = evidence.add(jnp.where(spoiled, jnp.nan, gained))
    return Output(read, BayesState(last, evidence, jnp.ones_like(state.moving)))
