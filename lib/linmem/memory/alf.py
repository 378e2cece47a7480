"""Paper B's adaptive logit filter, for models whose transitions are nearly deterministic."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from linmem.errors import InputError, NotApplicableError
from linmem.memory.base import Action, Filter, Index, Inputs, Output
from linmem.memory.numerics import columns, finite, host_log, lookup
from linmem.model.backbone import alf_fault, backbone, zero_emission_fault
from linmem.model.hmm import HMM, checked, under


class ALF(Filter[Array]):
    """`w ← (1 − δ) P·w + δ log E[:, y]` from w = 0, with transient states read as −∞.

    P moves each logit along the model's backbone. The largest logit is the decoded state; their
    softmax is not a posterior.

    Args:
        hmm: The model.
        delta: δ, from 0 (never listen) to 1 (never remember). `best_delta` finds the best.
        rescaled: Whether to read w/δ, in which the newest symbol has its full weight, as it has in
            the Bayes filter. Decoding is the same, and the softmax is nearer a posterior.
        strict: Whether to refuse a model outside Theorems 5.7 and 5.9. If not, a state is read as
            −∞ only if it is transient under every action.

    Raises:
        NotApplicableError: The model is outside the theorems. One whose recurrent states have zeros
            in their emissions is always refused.
    """

    delta: Float[Array, ""]
    sources: Int[Array, "*actions states"]
    recurrent: Bool[Array, " states"]
    rescaled: bool = eqx.field(static=True)

    def __init__(
        self, hmm: HMM, delta: float, *, rescaled: bool = False, strict: bool = True
    ) -> None:
        hmm = checked(hmm)
        if not 0 <= delta <= 1 or (rescaled and delta == 0):
            raise InputError(f"delta is {delta}. Give a number from 0 to 1; above 0 to rescale.")
        if fault := alf_fault(hmm) if strict else zero_emission_fault(hmm):
            raise NotApplicableError(f"ALF does not apply: {fault}. Use another filter.")
        found = backbone(hmm)
        self.delta = jnp.asarray(delta, float)
        self.sources = jnp.asarray(found.sources)
        self.recurrent = jnp.asarray(found.recurrent.reshape(-1, hmm.n_states).any(0))
        self.log_emission = finite(jnp.asarray(host_log(hmm.emission)))
        self.rescaled = bool(rescaled)

    def init(self) -> Float[Array, " states"]:
        return jnp.zeros(len(self.recurrent), self.delta.dtype)

    def step(self, state: Array, observation: Index, action: Action = None) -> Array:
        moved = state[under(action, self.sources)]
        evidence = lookup(self.log_emission, observation, action)
        return (1 - self.delta) * moved + self.delta * evidence

    def read(self, state: Array) -> Float[Array, " states"]:
        return jnp.where(self.recurrent, state / self.delta if self.rescaled else state, -jnp.inf)

    def scan(self, state: Array, inputs: Inputs) -> Output:
        """Without actions, P moves whole rows of the batch."""
        if inputs.actions is not None or inputs.resets is not None:
            return super().scan(state, inputs)
        evidence = columns(self.delta * self.log_emission, missing=0)

        def step(state: Array, symbols: Array) -> tuple[Array, Array]:
            state = (1 - self.delta) * state[self.sources] + evidence(symbols, None)
            return state, jax.vmap(self.read, 1, 1)(state)

        state, features = jax.lax.scan(step, state, inputs.observations)
        return Output(features, state)
