"""A model's deterministic backbone, T = D + εQ, and the conditions of Paper B's theorems."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float64, Int
from scipy.optimize import linear_sum_assignment

from linmem.errors import InputError
from linmem.model.checks import traced
from linmem.model.hmm import HMM, checked

_SAME = 1e-12


@dataclasses.dataclass(frozen=True)
class Backbone:
    """Where each state most probably goes, under each action if there are any.

    Attributes:
        successors: That state. Where several tie, those that make a permutation are taken.
        epsilon: The largest probability of going anywhere else.
        perturbation: Q = (T − D)/ε, whose rows sum to 0; zeros if ε is 0.
    """

    successors: Int[np.ndarray, "*actions states"]
    epsilon: float
    perturbation: Float64[np.ndarray, "*actions states states"]

    @property
    def matrix(self) -> Float64[np.ndarray, "*actions states states"]:
        """D, with a single 1 in each row."""
        return np.eye(self.successors.shape[-1])[self.successors]

    @property
    def recurrent(self) -> Bool[np.ndarray, "*actions states"]:
        """The states that lie on a cycle of D. The others are transient."""
        far = self.successors
        for _ in range(far.shape[-1].bit_length()):
            far = np.take_along_axis(far, far, axis=-1)
        on_cycle = np.zeros(far.shape, bool)
        np.put_along_axis(on_cycle, far, True, axis=-1)
        return on_cycle

    @property
    def is_permutation(self) -> bool:
        """Whether no state is transient, under any action."""
        return bool(self.recurrent.all())

    @property
    def sources(self) -> Int[np.ndarray, "*actions states"]:
        """The state before each on its cycle; for a transient state, itself."""
        here = np.arange(self.successors.shape[-1])
        return np.argsort(np.where(self.recurrent, self.successors, here), axis=-1)

    @property
    def depth(self) -> int | None:
        """ℓ: the steps after which every transient state is empty, whatever the actions.

        None if some sequence of actions can keep one occupied forever.
        """
        n = self.successors.shape[-1]
        transient = ~self.recurrent.reshape(-1, n).all(0)
        occupied = np.ones(n, bool)
        for steps in range(n + 1):
            if not (occupied & transient).any():
                return steps
            occupied = np.isin(np.arange(n), self.successors[..., occupied])
        return None

    def cycles(self, action: int | None = None) -> list[tuple[int, ...]]:
        """The cycles of D, each from its least state. A model with actions needs one named."""
        which = () if action is None else action
        successors, left = self.successors[which], set(np.flatnonzero(self.recurrent[which]))
        cycles = []
        while left:
            cycle = [int(min(left))]
            while (state := int(successors[cycle[-1]])) != cycle[0]:
                cycle.append(state)
            left -= set(cycle)
            cycles.append(tuple(cycle))
        return cycles

    def order(self, action: int | None = None) -> int:
        """M: the steps after which every recurrent state is back where it began."""
        return math.lcm(*map(len, self.cycles(action)))


def backbone(hmm: HMM) -> Backbone:
    """Split a model's transitions into the nearest deterministic map and the rest."""
    if traced(hmm := checked(hmm)):
        raise InputError(
            "A backbone needs the model's values. Build this outside `jit` and `grad`."
        )
    successors = np.vectorize(_likeliest, signature="(n,n)->(n)")(hmm.transition)
    chosen = np.eye(hmm.n_states)[successors]
    elsewhere = hmm.transition * (1 - chosen)
    leak = elsewhere.sum(-1, keepdims=True)  # Not 1 − T, which would round a tiny ε to 0.
    epsilon = float(leak.max())
    return Backbone(successors, epsilon, (elsewhere - leak * chosen) / (epsilon or 1))


def _likeliest(matrix: np.ndarray) -> np.ndarray:
    tied = matrix >= matrix.max(1, keepdims=True) - _SAME
    rows, columns = linear_sum_assignment(tied * (1 + np.eye(len(tied)) / (2 * len(tied))), True)
    return np.where(tied[rows, columns], columns, matrix.argmax(1))


def exact_filter_fault(hmm: HMM) -> str | None:
    """The condition of Theorem 4.4 or Corollary 4.5 that a model fails, if any."""
    found = backbone(hmm)
    if found.epsilon > 0:
        random = (hmm.transition > 0).sum(-1).reshape(-1, hmm.n_states).max(0) > 1
        return (
            f"the transitions are not deterministic (ε = {found.epsilon:.3g}): more than one "
            f"state can follow {_listed(hmm, np.flatnonzero(random))}"
        )
    if found.depth is None:
        recurrent = found.recurrent
        disputed = np.flatnonzero(recurrent.any(0) != recurrent.all(0))
        states = disputed if len(disputed) else np.flatnonzero(~recurrent[0])
        kept = _listed(hmm, states)
        return f"the actions can keep the transient {kept} occupied forever, so paths keep merging"
    return None


def alf_fault(hmm: HMM) -> str | None:
    """The condition of Theorem 5.7 or 5.9 that a model fails, if any. We also ask for ε < ½."""
    found, n = backbone(hmm), hmm.n_states
    recurrent = found.recurrent.reshape(-1, n)
    if hmm.n_actions and not found.is_permutation:
        action = int(np.argmin(recurrent.all(1)))
        name = repr(hmm.actions[action]) if hmm.actions else action
        return (
            f"the backbone of action {name} is not a permutation: it never returns to "
            f"{_listed(hmm, np.flatnonzero(~recurrent[action]))}"
        )
    if fault := zero_emission_fault(hmm):
        return fault
    emission = _emission_rows(hmm)
    if np.ptp(emission, axis=0).max() > _SAME:
        return "the emissions depend on the action"
    alike = np.array([np.abs(emission[0] - row).max(1) <= _SAME for row in emission[0]])
    alike &= recurrent[0] & recurrent[0][:, None] & ~np.eye(n, dtype=bool)
    while not hmm.n_actions:  # Keep the pairs whose successors are alike too.
        still = alike & alike[np.ix_(found.successors, found.successors)]
        if (still == alike).all():
            break
        alike = still
    if alike.any():
        along = "" if hmm.n_actions else " all along their orbits"
        return f"{_listed(hmm, np.argwhere(alike)[0])} have the same emissions{along}"
    if found.epsilon >= 0.5:
        return f"the model is far from deterministic (ε = {found.epsilon:.3g})"
    return None


def zero_emission_fault(hmm: HMM) -> str | None:
    """Why ALF cannot even be run on a model: it would never undo a logit of −∞."""
    impossible = hmm.family.log_likelihoods_of_examples() == -np.inf
    zero = impossible.any(-1).reshape(-1, hmm.n_states).any(0)
    zero &= backbone(hmm).recurrent.reshape(-1, hmm.n_states).any(0)
    states = np.flatnonzero(zero)
    kind = "symbol" if hmm.has_symbols else "observation"
    return f"some {kind} has probability 0 in {_listed(hmm, states)}" if len(states) else None


def _emission_rows(hmm: HMM) -> Float64[np.ndarray, "actions states columns"]:
    """A row of numbers for each action and state. Two rows are equal if the emissions are."""
    if hmm.has_symbols:
        return hmm.emission.reshape(-1, hmm.n_states, hmm.n_symbols)
    return hmm.family.log_likelihoods_of_examples().clip(-1e30)[None]


def _listed(hmm: HMM, states: Iterable[int]) -> str:
    names = [repr(hmm.states[state]) if hmm.states else str(state) for state in states]
    if len(names) == 1:
        return f"state {names[0]}"
    last = names[-1] if len(names) <= 5 else f"{len(names) - 4} more"
    return f"states {', '.join(names[: min(len(names) - 1, 4)])} and {last}"
