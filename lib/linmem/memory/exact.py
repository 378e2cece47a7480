"""Paper B's exact linear filter, for models whose transitions are deterministic."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from linmem.errors import InputError, NotApplicableError
from linmem.memory.base import Action, Filter, Index, select
from linmem.memory.numerics import Compensated, finite, host_log, logsumexp, lookup
from linmem.model.backbone import backbone, exact_filter_fault
from linmem.model.hmm import HMM, checked, under


class ExactState(NamedTuple):
    """Logits that stay finite, the states that are possible, and a count of the first steps."""

    logits: Compensated
    support: Bool[Array, "states *batch"]
    steps: Int[Array, "*batch"]


class ExactLinearFilter(Filter[ExactState]):
    """`w ← P·w + log E[:, y]`, which equals `BayesFilter(hmm, normalized=False)` (Theorem 4.4).

    P moves each logit along its cycle, and leaves those of transient states. While transient states
    are emptying, and once for the start, the input carries a correction. Paper B prints one that
    can take −∞ from −∞; we keep the logits finite and track the possible states beside them.

    Actions need not be permutations, as they are in Corollary 4.5, so long as no sequence of them
    keeps a transient state occupied.

    Args:
        hmm: The model.
        start: Any finite w₀. It does not change what is read.
        strict: Whether to refuse a model on which the filter is not exact. If not, the filter takes
            the model's backbone for its transitions.

    Raises:
        NotApplicableError: The model is outside the theorem.
    """

    sources: Int[Array, "*actions states"]
    log_moves: Float[Array, "*actions states states"]
    log_initial: Float[Array, " states"]
    start: Float[Array, " states"]
    corrected_steps: int = eqx.field(static=True)
    transition_first: bool = eqx.field(static=True)

    def __init__(self, hmm: HMM, start: Any = 0.0, *, strict: bool = True) -> None:
        hmm = checked(hmm)
        if strict and (fault := exact_filter_fault(hmm)):
            raise NotApplicableError(f"The exact filter does not apply: {fault}. Use another.")
        if np.shape(start) not in ((), (hmm.n_states,)) or not np.isfinite(start).all():
            raise InputError(f"The start must be {hmm.n_states} finite logits, not {start}.")
        found = backbone(hmm)
        self.sources = jnp.asarray(found.sources)
        self.log_moves = jnp.asarray(host_log(found.matrix))
        self.log_emission = jnp.asarray(host_log(hmm.emission))
        self.log_initial = jnp.asarray(host_log(hmm.initial))
        self.start = jnp.asarray(np.broadcast_to(start, hmm.n_states), float)
        depth = hmm.n_states if found.depth is None else found.depth
        self.corrected_steps = max(1, depth + (not hmm.transition_first))
        self.transition_first = hmm.transition_first

    def init(self) -> ExactState:
        support = self.log_initial > -jnp.inf
        return ExactState(Compensated.of(self.start), support, jnp.zeros((), jnp.int32))

    def step(self, state: ExactState, observation: Index, action: Action = None) -> ExactState:
        known = jnp.where(state.steps == 0, self.log_initial, self.read(state))
        merged = logsumexp(known[:, None] + under(action, self.log_moves), axis=0)
        prior = jnp.where(self.transition_first | (state.steps > 0), merged, known)
        evidence = lookup(self.log_emission, observation, action)

        # The correction turns the moved logits into `prior`. Later, that gives only the support.
        moved = Compensated(*(part[under(action, self.sources)] for part in state.logits))
        early = state.steps < self.corrected_steps
        logits = select(early, Compensated.of(finite(prior)), moved).add(finite(evidence))
        return ExactState(logits, prior + evidence > -jnp.inf, state.steps + early)

    def read(self, state: ExactState) -> Float[Array, " states"]:
        return jnp.where(state.support, state.logits.value, -jnp.inf)
