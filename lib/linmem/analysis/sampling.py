"""Samples of a user's model in which its rare events are seen, and sizes that fit in memory.

Sizes depend on the model alone, never on a clock, so that results repeat.
"""

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float64, PRNGKeyArray

from linmem.model.hmm import HMM, Trajectories, sample
from linmem.model.zeros import host_log

LENGTH = 512  # Symbols in a sampled sequence, unless the user says otherwise.
Weights = Float64[np.ndarray, " sequences"]


def longest(hmm: HMM) -> int:
    """The most symbols in a sampled sequence, which is held in memory whole."""
    return max(LENGTH, 2**22 // max(16, hmm.n_states, hmm.n_symbols * max(hmm.n_actions, 1)))


def affordable(hmm: HMM, length: int, most: int) -> int:
    """How many sequences to use: `most` for a small model, and fewer as a sequence costs more."""
    actions, states = max(hmm.n_actions, 1), hmm.n_states
    cost = (actions * states * (states + hmm.n_symbols) / 16 + states + hmm.n_symbols) * length
    least = min(most, 20 if hmm.transition.size <= 50_000 else 4)
    return max(least, min(most * max(1, 64 // length), int(most * 16 * LENGTH / cost))) // 2 * 2


def weighted_sample(
    hmm: HMM, length: int, count: int, key: PRNGKeyArray
) -> tuple[Trajectories, Weights]:
    """An even number of paths, and the weights under which means over them are the model's.

    If the model has events that a path would seldom hold, half of the paths come from a copy in
    which those are likelier. Each weight is the path's probability over its mean probability in the
    two, so it is at most 2.
    """
    own = hmm.transition, hmm.emission, hmm.initial
    raised = [
        _raised(rows, chance) for rows, chance in zip(own, [1 / length] * 2 + [0.1], strict=True)
    ]
    if all(a is b for a, b in zip(own, raised, strict=True)):
        return sample(hmm, length, count, key=key), np.ones(count)
    other, keys = eqx.tree_at(jax.tree.leaves, hmm, raised), jax.random.split(key)
    halves = [sample(m, length, count // 2, key=k) for m, k in zip((hmm, other), keys, strict=True)]
    paths = jax.tree.map(lambda *both: np.concatenate(both, axis=1), *halves)
    odds = _log_probability(other, paths) - _log_probability(hmm, paths)
    return jax.device_put(paths), 2 * np.exp(-np.logaddexp(0, odds))


def _raised(rows: np.ndarray, chance: float) -> np.ndarray:
    """Rows whose rarest outcomes are raised, until together they have about this chance."""
    rare = (rows > 0) & (rows < min(chance, 0.1) / 4)
    floor = min(chance, 0.1) / np.maximum(rare.sum(-1, keepdims=True), 1)
    if not (rare := rare & (rows < floor / 4)).any():
        return rows
    raised = np.where(rare, floor, rows)
    return raised / raised.sum(-1, keepdims=True)


def _log_probability(hmm: HMM, paths: Trajectories) -> Float64[np.ndarray, " sequences"]:
    states, symbols = paths.states, paths.observations
    actions = np.zeros_like(states) if paths.actions is None else paths.actions
    transition, emission = (x.reshape(-1, *x.shape[-2:]) for x in (hmm.transition, hmm.emission))
    first = hmm.initial @ transition if hmm.transition_first else hmm.initial + 0 * transition[:, 0]
    moves = transition[actions[1:], states[:-1], states[1:]]
    chances = first[actions[:1], states[:1]], moves, emission[actions, states, symbols]
    return sum(host_log(part).sum(0) for part in chances)  # pyright: ignore[reportReturnType]
