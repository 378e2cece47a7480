"""Paper A's filter: the Bayes filter, with its one nonlinear step replaced by a tangent."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from linmem.errors import InputError
from linmem.memory import numerics
from linmem.memory.base import Action, Filter, Index, Inputs, Output
from linmem.memory.numerics import apply, columns, finite, host_log, log, lookup, matmul
from linmem.memory.zeros import with_slopes_at_zero
from linmem.model.checks import traced
from linmem.model.hmm import HMM, checked, under


class FilterState(NamedTuple):
    """Logits over the hidden states, and whether the next step begins with a transition.

    Logits that can grow without limit keep their `whole` part aside, so that a small term which is
    added to them is not rounded.
    """

    logits: Float[Array, "states *batch"]
    moving: Bool[Array, "*batch"]
    whole: Float[Array, "states *batch"] | None = None


class Tangent(NamedTuple):
    """The point as logits, and the value and the slope there of `w ↦ log(exp(w) @ T)`."""

    anchor: Float[Array, "*actions states"]
    value: Float[Array, "*actions states"]
    slope: Float[Array, "*actions states states"]


class LinearizedFilter(Filter[FilterState]):
    """The recurrence `α ← f(α*) + J (α − α*) + ℓ(x)` on log ratios to state 0, read as `[0, α]`.

    Two extensions are ours. A model with actions gets one linearization for each action. And where
    a model can rule states out, so that some log ratios are infinite, the tangent is taken among
    the states that are still possible. The filter then keeps every zero of the Bayes filter, but
    is linear only while that set stays the same: `is_linear` is false.

    Args:
        hmm: The model.
        point: The log ratios α*, one for each state after the first; a number stands for all of
            them. With actions, there may be a row for each. `fit_linearization` finds the best.
        from_point: Whether to start at α*, as Paper A's tables do, in place of the model's start.
    """

    tangent: Tangent
    log_transition: Float[Array, "*actions states states"]
    log_initial: Float[Array, " states"]
    is_linear: bool = eqx.field(static=True)
    long_memory: bool = eqx.field(static=True)
    from_point: bool = eqx.field(static=True)
    transition_first: bool = eqx.field(static=True)

    def __init__(self, hmm: HMM, point: Any, *, from_point: bool = False) -> None:
        hmm = checked(hmm)
        shape = (*hmm.transition.shape[:-2], hmm.n_states - 1)
        is_finite = traced(point) or np.isfinite(point).all()
        if np.shape(point) not in ((), shape[-1:], shape) or not is_finite:
            raise InputError(
                f"The linearization point must be finite log ratios of shape {shape}: "
                f"one for each state after the first. Got {point}."
            )
        self.log_transition = jnp.asarray(host_log(hmm.transition))
        point = jnp.broadcast_to(jnp.asarray(point, float), shape)
        self.model_is_traced = traced(hmm)
        self.tangent = self._tangent_at(point)
        self.log_emission = jnp.asarray(host_log(hmm.emission))
        self.log_initial = jnp.asarray(host_log(hmm.initial))
        self.is_linear = not traced(hmm) and not rules_states_out(hmm)
        self.long_memory = traced(hmm.transition) or _may_never_forget(hmm)
        self.from_point, self.transition_first = from_point, hmm.transition_first and not from_point

    def at(self, point: Float[Array, "*actions states-1"]) -> "LinearizedFilter":
        """The same filter around another point, which may be traced or differentiated."""
        return eqx.tree_at(lambda f: f.tangent, self, self._tangent_at(point))

    def _tangent_at(self, point: Array) -> Tangent:
        if self.model_is_traced:
            return with_slopes_at_zero(_tangent, (point, self.log_transition))
        return _tangent(point, self.log_transition)

    @property
    def point(self) -> Float[Array, "*actions states-1"]:
        """α*."""
        return self.tangent.anchor[..., 1:]

    @property
    def jacobian(self) -> Float[Array, "*actions states-1 states-1"]:
        """J, the derivative of f at α*."""
        return self.tangent.slope[..., 1:, 1:] - self.tangent.slope[..., :1, 1:]

    def init(self) -> FilterState:
        whole = jnp.zeros_like(self.log_initial) if self.long_memory else None
        return FilterState(_relative(self.log_initial), jnp.asarray(self.transition_first), whole)

    def step(self, state: FilterState, observation: Index, action: Action = None) -> FilterState:
        anchor, value, slope = self.tangent
        share = jnp.ones_like(state.logits)  # How much of each slope comes from possible states.
        if not self.is_linear:
            share = under(action, matmul(slope, (state.logits > -jnp.inf).astype(share.dtype)))

        def sloped(offset: Array) -> Array:
            return under(action, matmul(slope, offset)) / jnp.where(share == 0, 1, share)

        change = log(share) + sloped(finite(state.logits - under(action, anchor)))
        first = under(action, value) if self.from_point else state.logits
        prior = jnp.where(state.moving, under(action, value) + change, first)
        logits = prior + lookup(self.log_emission, observation, action)
        if state.whole is not None:
            return _with_whole_part(logits, sloped(state.whole))
        logits = logits - logits[0] if self.is_linear else _relative(logits)
        return FilterState(logits, jnp.asarray(True))

    def read(self, state: FilterState) -> Float[Array, " states"]:
        return state.logits if state.whole is None else state.logits + state.whole

    def scan(self, state: FilterState, inputs: Inputs) -> Output:
        """The plain case, as one product and one look-up a step."""
        plain = self.is_linear and not self.long_memory
        if not plain or inputs.actions is not None or inputs.resets is not None:
            return super().scan(state, inputs)
        anchor, value, slope = self.tangent
        jacobian = slope - slope[:1]
        bias = (value - value[0] - matmul(jacobian, anchor))[:, None]
        evidence = columns(self.log_emission - self.log_emission[:1], missing=0)

        def step(prior: Array, symbols: Array) -> tuple[Array, Array]:
            logits = prior + evidence(symbols, None)
            return apply(jacobian, logits, None) + bias, logits

        moved = apply(jacobian, state.logits, None) + bias
        first = (value - value[0])[:, None] if self.from_point else state.logits
        prior = jnp.where(state.moving[None], moved, first)
        _, logits = jax.lax.scan(step, prior, inputs.observations)
        return Output(logits, FilterState(logits[-1], jnp.ones_like(state.moving)))


def rules_states_out(hmm: HMM) -> bool:
    """Whether a belief can have an exact zero."""
    return not all(x.all() for x in (hmm.emission, hmm.initial, hmm.transition.any(-2)))


def _may_never_forget(hmm: HMM) -> bool:
    """Whether some state is all but always reached from the same one, and so inherits its logit."""
    return bool((hmm.transition.max(-2) > (1 - 1e-6) * hmm.transition.sum(-2)).any())


def _with_whole_part(small: Array, large: Array) -> FilterState:
    """`large + small` as log ratios to the first state that is possible, split anew."""
    first = jnp.argmax(small > -jnp.inf)
    large, small = large - large[first], _relative(small)
    whole = jnp.where(small > -jnp.inf, jnp.round(large + finite(small)), 0)
    return FilterState((large - whole) + small, jnp.asarray(True), whole)


@jax.jit
def _tangent(point: Array, log_transition: Array) -> Tangent:
    anchor = jnp.insert(point, 0, 0, axis=-1)
    paths = anchor[..., None] + log_transition
    return Tangent(anchor, numerics.logsumexp(paths, axis=-2), numerics.softmax(paths, axis=-2).mT)


def _relative(logits: Float[Array, " states"]) -> Float[Array, " states"]:
    """Log ratios to the first state that is possible."""
    return logits - finite(logits[jnp.argmax(logits > -jnp.inf)])
