"""Paper A's filter: the Bayes filter, with its one nonlinear step replaced by a tangent."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from linmem.errors import InputError
from linmem.hmm import HMM, under
from linmem.memory.base import Index, Memory
from linmem.memory.numerics import finite, host_log, log, logsumexp, lookup, matmul, softmax


class FilterState(NamedTuple):
    """Logits over the hidden states, and whether the next step begins with a transition."""

    logits: Float[Array, "states *batch"]
    moving: Bool[Array, "*batch"]


class LinearizedFilter(Memory[FilterState]):
    """The recurrence `α ← f(α*) + J (α − α*) + ℓ(x)` on log ratios to state 0, read as `[0, α]`.

    Two extensions are ours. A model with actions gets one linearization for each action. And where
    a model can rule states out, so that some log ratios are infinite, the tangent is taken among
    the states that are still possible. The filter then keeps every zero of the Bayes filter, but
    is linear only while that set stays the same: `is_linear` is false.

    Args:
        hmm: The model.
        point: The log ratios α*, one for each state after the first; a number stands for all of
            them. With actions, there may be a row for each. `fit_linearization` finds the best.
    """

    point: Float[Array, "*actions states-1"]
    log_transition: Float[Array, "*actions states states"]
    log_emission: Float[Array, "*actions states symbols"]
    log_initial: Float[Array, " states"]
    is_linear: bool = eqx.field(static=True)
    transition_first: bool = eqx.field(static=True)
    n_symbols: int = eqx.field(static=True)
    n_actions: int = eqx.field(static=True)
    learns = False

    def __init__(self, hmm: HMM, point: Any) -> None:
        shape = (*hmm.transition.shape[:-2], hmm.n_states - 1)
        if np.shape(point) not in ((), shape[-1:], shape) or not np.isfinite(point).all():
            raise InputError(
                f"The linearization point must be finite log ratios of shape {shape}: "
                f"one for each state after the first. Got {point}."
            )
        self.point = jnp.asarray(np.broadcast_to(point, shape), float)
        self.log_transition = jnp.asarray(host_log(hmm.transition))
        self.log_emission = jnp.asarray(host_log(hmm.emission))
        self.log_initial = jnp.asarray(host_log(hmm.initial))
        self.is_linear = bool(
            hmm.emission.all() and hmm.initial.all() and hmm.transition.any(-2).all()
        )
        self.transition_first = hmm.transition_first
        self.n_symbols, self.n_actions = hmm.n_symbols, hmm.n_actions

    def at(self, point: Float[Array, "*actions states-1"]) -> "LinearizedFilter":
        """The same filter around another point, which may be traced or differentiated."""
        return eqx.tree_at(lambda memory: memory.point, self, point)

    @property
    def jacobian(self) -> Float[Array, "*actions states-1 states-1"]:
        """J, the derivative of f at α*."""
        return _jacobian(self)

    def _tangent(self) -> tuple[Array, Array, Array]:
        """The point as logits, and the value and the slope there of `w ↦ log(exp(w) @ T)`."""
        anchor = jnp.insert(self.point, 0, 0, axis=-1)
        paths = anchor[..., None] + self.log_transition
        return anchor, logsumexp(paths, axis=-2), softmax(paths, axis=-2).mT

    def init(self) -> FilterState:
        return FilterState(_relative(self.log_initial), jnp.asarray(self.transition_first))

    def step(
        self, state: FilterState, observation: Index, action: Index | None = None
    ) -> FilterState:
        anchor, value, slope = self._tangent()  # Constant, so it is hoisted out of a scan.
        offset = state.logits - under(action, anchor)
        change = under(action, matmul(slope, finite(offset)))
        if not self.is_linear:
            possible = (offset > -jnp.inf).astype(offset.dtype)
            share = under(action, matmul(slope, possible))
            change = log(share) + change / jnp.where(share == 0, 1, share)
        prior = jnp.where(state.moving, under(action, value) + change, state.logits)
        logits = prior + lookup(self.log_emission, observation, action)
        logits = logits - logits[0] if self.is_linear else _relative(logits)
        return FilterState(logits, jnp.asarray(True))

    def read(self, state: FilterState) -> Float[Array, " states"]:
        return state.logits


@eqx.filter_jit
def _jacobian(memory: LinearizedFilter) -> Array:
    _, _, slope = memory._tangent()
    return slope[..., 1:, 1:] - slope[..., :1, 1:]


def _relative(logits: Float[Array, " states"]) -> Float[Array, " states"]:
    """Log ratios to the first state that is possible."""
    return logits - finite(logits[jnp.argmax(logits > -jnp.inf)])
