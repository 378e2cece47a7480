"""The belief readout over whole sequences, in probabilities wherever none can underflow."""

from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from linmem.memory.numerics import apply, finite, log, peak, softmax

if TYPE_CHECKING:
    from linmem.memory.readout import BeliefReadout


def belief_readout(readout: "BeliefReadout", features: Array, actions: Array | None) -> Array:
    """Logs cost far more, so they are used only if some product would come near underflow."""
    if (logs := readout.log_next_symbol) is None:
        return jax.vmap(readout)(features, actions)

    def in_logs() -> Array:
        # One step at a time, since each holds a term for every pair of state and symbol.
        return jax.lax.map(eqx.filter_checkpoint(lambda now: readout(*now)), (features, actions))

    def in_probabilities() -> Array:
        beliefs = softmax(features, axis=1)
        return log(jax.vmap(apply, (None, 0, 0))(readout.next_symbol, beliefs, actions))

    if readout.model_is_traced:
        return in_logs()
    least = finite(features - peak(features, axis=1)).min() + finite(logs).min()
    limits = jnp.finfo(least.dtype)
    return jax.lax.cond(least > jnp.log(limits.tiny / limits.eps), in_probabilities, in_logs)
