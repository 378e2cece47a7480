"""The linearized filter and ALF, on a whole batch at each step, without actions or resets."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from linmem.memory.base import Inputs, Memory, Output
from linmem.memory.numerics import apply, matmul
from linmem.model.emissions import Emission, Symbols
from linmem.model.tables import columns

if TYPE_CHECKING:
    from linmem.memory.alf import ALF
    from linmem.memory.linearized import FilterState, LinearizedFilter


def linearized(memory: "LinearizedFilter", state: "FilterState", inputs: Inputs) -> Output:
    """One matrix product and one look-up a step, if no state can be ruled out."""
    plain = memory.is_linear and not memory.long_memory
    if not plain or inputs.actions is not None or inputs.resets is not None:
        return Memory.scan(memory, state, inputs)
    anchor, value, slope = memory.tangent
    jacobian = slope - slope[:1]
    bias = (value - value[0] - matmul(jacobian, anchor))[:, None]
    log_ratios = _evidence(memory.emission, lambda evidence: evidence - evidence[:1])

    def step(prior: Array, observations: Array) -> tuple[Array, Array]:
        logits = prior + log_ratios(observations)
        return apply(jacobian, logits, None) + bias, logits

    moved = apply(jacobian, state.logits, None) + bias
    first = (value - value[0])[:, None] if memory.from_point else state.logits
    prior = jnp.where(state.moving[None], moved, first)
    _, logits = jax.lax.scan(step, prior, inputs.observations)
    return Output(logits, state._replace(logits=logits[-1], moving=jnp.ones_like(state.moving)))


def alf(memory: "ALF", state: Any, inputs: Inputs) -> Output:
    """Without actions, the backbone moves whole rows of the batch."""
    if inputs.actions is not None or inputs.resets is not None:
        return Memory.scan(memory, state, inputs)
    evidence = _evidence(memory.emission, lambda evidence: evidence)

    def step(state: Any, observations: Array) -> tuple[Any, Array]:
        state = jax.vmap(memory.update, 1, 1)(state, evidence(observations))
        return state, jax.vmap(memory.read, 1, 1)(state)

    state, features = jax.lax.scan(step, state, inputs.observations)
    return Output(features, state)


def _evidence(emission: Emission, then: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A function from a batch of observations to `then(log-likelihoods)`, `(states, batch)`."""
    if isinstance(emission, Symbols):
        pick = columns(then(emission.log_table), missing=0)
        return lambda symbols: pick(symbols, None)
    return lambda observations: then(jax.vmap(emission.evidence, -1, -1)(observations))
