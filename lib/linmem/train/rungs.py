"""The ladder's rungs as methods, so that all get the same readout, and the schedule they share."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from linmem.memory import ladder
from linmem.memory.base import Memory, n_features
from linmem.memory.dense import DenseRecurrence
from linmem.memory.readout import MixtureReadout, Predictor
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.train.agents import Agent
from linmem.train.next_token import TrainingConfig

# From the least structure to the most, which is also the order of their cost for each step.
LEARNED = {
    "fixed": ladder.FixedRecurrence,
    "gated": ladder.GatedRecurrence,
    "signed": ladder.SignedRecurrence,
    "householder": ladder.HouseholderRecurrence,
    "dense": DenseRecurrence,
    "gru": ladder.GRU,
}


def rung(kind: Callable[..., Memory], units: int = 16) -> Callable[..., Predictor | Agent]:
    """A method for `sweep`: a memory under the ladder's readout or, in a game, under an `Agent`.

    The readout is a `MixtureReadout` with 16 components, or one for each feature if that is more.
    Each starts with a feature to itself and with emissions of its own. From nearly equal ones,
    training can stall before it finds a rare symbol's use.

    Args:
        kind: Called as `kind(n_symbols, n_actions, units=units, key=key)`.
        units: The size of its state.
    """

    def build(task: HMM | Environment, key: PRNGKeyArray) -> Predictor | Agent:
        hmm = task.hmm if isinstance(task, Environment) else task
        (memory_key, key), counts = jax.random.split(key), (hmm.n_symbols, hmm.n_actions)
        memory = kind(*counts, units=units, key=memory_key)
        if isinstance(task, Environment):
            return Agent(memory, key=key)
        width = n_features(memory)
        readout: Any = MixtureReadout(width, *counts, components=max(width, 16), key=key)
        start = jnp.eye(*readout.weights.shape), 10 * readout.emission_logits
        return Predictor(
            memory, eqx.tree_at(lambda r: (r.weights, r.emission_logits), readout, start)
        )

    return build


def rung_training(steps: int = 1_000, learning_rate: float = 4e-2) -> TrainingConfig:
    """The ladder's schedule: `TrainingConfig.short` in batches of 16, with one rate for all.

    It is one epoch, so the last weights are kept. The rungs come so near the optimum that a choice
    among epochs would follow the validation set's noise.
    """
    sizes = {"batch": 16, "train_sequences": 16 * steps, "validation_sequences": min(steps, 64)}
    once = {"epoch_steps": steps, "max_epochs": 1, "max_steps": None}
    short = TrainingConfig.short(steps, learning_rate)
    return dataclasses.replace(short, recurrence_rate=1.0, **sizes, **once)
