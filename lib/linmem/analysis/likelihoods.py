"""The log-probability that a filter's beliefs gave to each observation before it was seen.

For the belief b after one step, the next observation y has the probability Σⱼ (bT)ⱼ P(y | state j).
Everything here is in float64, with time on the last axis, along which NumPy is quickest.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Bool, Float64, Int

from linmem.model.emissions import Emission
from linmem.model.hmm import HMM
from linmem.model.zeros import host_log

_NUMBERS_AT_ONCE = 2**17
_MAY_HAVE_UNDERFLOWED = 1e-280


class Likelihoods(NamedTuple):
    """A table of P(y | state), with a column for each of some observations y.

    Attributes:
        logs: The logs of its entries.
        log_scales: The largest of the logs in each column.
        scaled: Its entries, divided by the largest in their column, so that none overflows.
    """

    logs: Float64[np.ndarray, "states columns"]
    log_scales: Float64[np.ndarray, " columns"]
    scaled: Float64[np.ndarray, "states columns"]


def _from_logs(logs: np.ndarray) -> Likelihoods:
    log_scales = np.maximum(logs.max(0), np.finfo(float).min)
    return Likelihoods(logs, log_scales, np.exp(logs - log_scales))


class Scorer:
    """Scores the blocks of a stream of observations under one model."""

    def __init__(self, hmm: HMM) -> None:
        self.hmm = hmm
        self.transitions = hmm.transition.reshape(-1, hmm.n_states, hmm.n_states)
        if hmm.has_symbols:  # One table serves all blocks. Its last column is for a missing symbol.
            tables = hmm.emission.reshape(-1, hmm.n_states, hmm.n_symbols)
            self.of_symbols = _from_logs(host_log(np.hstack([*tables, np.ones((hmm.n_states, 1))])))
        else:
            with jax.enable_x64():
                self.family = hmm.family.prepared()

    def __call__(
        self,
        beliefs: Float64[np.ndarray, "states time"],
        log_beliefs: Float64[np.ndarray, "states time"],
        log_before: Float64[np.ndarray, " states"],
        observations: np.ndarray,
        actions: Int[np.ndarray, " time"] | None,
        begins: Bool[np.ndarray, " time"],
    ) -> Float64[np.ndarray, " time"]:
        """The log-probability of each observation in a block.

        Args:
            beliefs: The belief after each observation.
            log_beliefs: Their logs, which stay exact where a belief has underflowed.
            log_before: The log of the belief before the block.
            observations: The block's observations.
            actions: The action before each, if the model has actions.
            begins: True where an observation is the first of its sequence.
        """
        table, columns = self._likelihoods(observations, actions)
        hmm, firsts = self.hmm, np.flatnonzero(begins)
        previous = np.hstack([np.exp(log_before)[:, None], beliefs[:, :-1]])
        previous[:, firsts] = hmm.initial[:, None]
        ahead = self._moved(previous, actions)
        if not hmm.transition_first:
            ahead[:, firsts] = hmm.initial[:, None]
        chances = np.einsum("st,st->t", ahead, table.scaled.take(columns, axis=1))
        found = host_log(chances) + table.log_scales.take(columns)

        # A tiny sum is done again in logs, unless no state was left before the observation.
        tiny = np.flatnonzero(chances < _MAY_HAVE_UNDERFLOWED)
        tiny = tiny[previous[:, tiny].any(0)]
        at_once = max(1, _NUMBERS_AT_ONCE // hmm.n_states**2)
        for start in range(0, len(tiny), at_once):
            steps = tiny[start : start + at_once]
            logs = np.where(steps[:, None] > 0, log_beliefs.T[steps - 1], log_before)
            logs[begins[steps]] = host_log(hmm.initial)
            moves = host_log(self.transitions[[0] if actions is None else actions[steps]])
            moved = np.logaddexp.reduce(logs[:, :, None] + moves, axis=1)
            if not hmm.transition_first:
                moved[begins[steps]] = host_log(hmm.initial)
            found[steps] = np.logaddexp.reduce(moved + table.logs.T[columns[steps]], axis=1)
        found[~table.logs.any(0).take(columns)] = 0  # A missing observation scores exactly 0.
        return found

    def _likelihoods(self, observations: np.ndarray, actions: Any) -> tuple[Likelihoods, Any]:
        """A table that has these observations, and the column of each."""
        if self.hmm.has_symbols:
            offsets = 0 if actions is None else actions * self.hmm.n_symbols
            return self.of_symbols, np.where(observations < 0, -1, observations + offsets)
        with jax.enable_x64():
            logs = np.asarray(_log_likelihoods(self.family, observations))
        return _from_logs(logs), np.arange(len(observations))

    def _moved(self, beliefs: np.ndarray, actions: Any) -> np.ndarray:
        """Each belief after the transition that follows it."""
        if actions is None:
            return self.transitions[0].T @ beliefs
        moved = np.empty_like(beliefs)
        for action in np.flatnonzero(np.bincount(actions)):
            steps = np.flatnonzero(actions == action)
            moved[:, steps] = self.transitions[action].T @ beliefs.take(steps, axis=1)
        return moved


@eqx.filter_jit
def _log_likelihoods(family: Emission, observations: Any) -> jax.Array:
    return jax.vmap(family.evidence, out_axes=1)(observations)
