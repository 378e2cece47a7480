"""Paper B's exact linear filter, for models whose transitions are deterministic."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from linmem.errors import InputError, NotApplicableError
from linmem.memory.base import Action, Filter, select
from linmem.memory.numerics import Compensated, finite, logsumexp
from linmem.model.backbone import backbone, exact_filter_fault
from linmem.model.emissions import PerState
from linmem.model.hmm import HMM, checked, under
from linmem.model.zeros import host_log


class ExactState(NamedTuple):
    """Logits that stay finite, the states that are possible, and a count of the first steps."""

    logits: Compensated
    support: Bool[Array, "states *batch"]
    steps: Int[Array, "*batch"]


class ExactLinearFilter(Filter[ExactState]):
    """A linear filter that equals `BayesFilter(hmm, normalized=False)` (Paper B's Theorem 4.4).

        w ← P·w + ℓ(y)

    With deterministic transitions, a state either lies on a cycle or is *transient*: once left, it
    is never reached again. P moves each logit of w along its cycle, and leaves the others.

    In the first few steps, paths from transient states merge into the cycles, which is not linear.
    The paper adds a correction to the input at those steps. As we know it, it can take −∞ from −∞,
    so we keep the logits finite and track the possible states beside them.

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

    sources: Int[Array, "*actions states"]  # P·w is `w[sources]`.
    log_moves: Float[Array, "*actions states states"]
    log_initial: Float[Array, " states"]
    start: Float[Array, " states"]
    corrected_steps: int = eqx.field(static=True)
    transition_first: bool = eqx.field(static=True)

    def __init__(self, hmm: HMM, start: Any = 0.0, *, strict: bool = True) -> None:
        super().__init__(hmm := checked(hmm))
        if strict and (fault := exact_filter_fault(hmm)):
            raise NotApplicableError(f"The exact filter does not apply: {fault}. Use another.")
        if np.shape(start) not in ((), (hmm.n_states,)) or not np.isfinite(start).all():
            raise InputError(f"The start must be {hmm.n_states} finite logits, not {start}.")
        found = backbone(hmm)
        self.sources = jnp.asarray(found.sources)
        self.log_moves = jnp.asarray(host_log(found.matrix))
        self.log_initial = jnp.asarray(host_log(hmm.initial))
        self.start = jnp.asarray(np.broadcast_to(start, hmm.n_states), float)
        depth = hmm.n_states if found.depth is None else found.depth
        self.corrected_steps = max(1, depth if hmm.transition_first else depth + 1)
        self.transition_first = hmm.transition_first

    def init(self) -> ExactState:
        support = self.log_initial > -jnp.inf
        return ExactState(Compensated.of(self.start), support, jnp.zeros((), jnp.int32))

    def update(
        self, state: ExactState, log_likelihoods: PerState, action: Action = None
    ) -> ExactState:
        moved = Compensated(*(part[under(action, self.sources)] for part in state.logits))
        # The correction turns the moved logits into the exact prior. After the first steps they
        # are equal, and the prior only tells which states are possible.
        prior, early = self._exact_prior(state, action), state.steps < self.corrected_steps
        corrected = select(early, Compensated.of(finite(prior)), moved)
        logits = corrected.add(finite(log_likelihoods))
        steps = jnp.where(early, state.steps + 1, state.steps)
        return ExactState(logits, prior + log_likelihoods > -jnp.inf, steps)

    def _exact_prior(self, state: ExactState, action: Action) -> PerState:
        """log(exp(w) T): the logits after the transition, with merging paths added up."""
        known = jnp.where(state.steps == 0, self.log_initial, self.read(state))
        merged = logsumexp(known[:, None] + under(action, self.log_moves), axis=0)
        return jnp.where(self.transition_first | (state.steps > 0), merged, known)

    def read(self, state: ExactState) -> Float[Array, " states"]:
        return jnp.where(state.support, state.logits.value, -jnp.inf)
