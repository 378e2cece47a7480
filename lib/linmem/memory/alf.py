"""Paper B's adaptive logit filter, for models whose transitions are nearly deterministic."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from linmem.errors import InputError, NotApplicableError
from linmem.memory.base import Action, Filter, Index, Inputs, Output
from linmem.memory.numerics import Compensated, columns, finite, host_log, lookup
from linmem.model.backbone import alf_fault, backbone, zero_emission_fault
from linmem.model.hmm import HMM, checked, under

ALFState = Array | Compensated


class ALF(Filter[ALFState]):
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
    long_memory: bool = eqx.field(static=True)  # If so, rounding errors add up and are carried.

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
        self.rescaled, self.long_memory = bool(rescaled), bool(0 < delta < 1e-4)

    def init(self) -> ALFState:
        zeros = jnp.zeros(len(self.recurrent), self.delta.dtype)
        return Compensated.of(zeros) if self.long_memory else zeros

    def step(self, state: ALFState, observation: Index, action: Action = None) -> ALFState:
        evidence = lookup(self.log_emission, observation, action)
        return self._update(state, under(action, self.sources), evidence)

    def read(self, state: ALFState) -> Float[Array, " states"]:
        logits = state.value if isinstance(state, Compensated) else state
        return jnp.where(self.recurrent, logits / self.delta if self.rescaled else logits, -jnp.inf)

    def _update(self, state: ALFState, sources: Array, evidence: Array) -> ALFState:
        moved = jax.tree.map(lambda part: part[sources], state)
        if isinstance(moved, Compensated):
            return moved.add(self.delta * (evidence - moved.value))
        return (1 - self.delta) * moved + self.delta * evidence

    def scan(self, state: ALFState, inputs: Inputs) -> Output:
        """Without actions, P moves whole rows of the batch."""
        if inputs.actions is not None or inputs.resets is not None:
            return super().scan(state, inputs)
        evidence = columns(self.log_emission, missing=0)

        def step(state: ALFState, symbols: Array) -> tuple[ALFState, Array]:
            state = self._update(state, self.sources, evidence(symbols, None))
            return state, jax.vmap(self.read, 1, 1)(state)

        state, features = jax.lax.scan(step, state, inputs.observations)
        return Output(features, state)
