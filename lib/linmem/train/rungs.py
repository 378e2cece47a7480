"""The ladder's rungs as methods, so that all get the same readout, and the schedule they share."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from linmem.errors import InputError
from linmem.memory import ladder
from linmem.memory.base import Memory, n_features
from linmem.memory.dense import DenseRecurrence
from linmem.memory.layers import Encoder, Feedforward, Stack
from linmem.memory.mixtures import DensityReadout
from linmem.memory.predictor import Predictor
from linmem.memory.readout import MixtureReadout, Readout
from linmem.model.emissions import Emission
from linmem.train.agents import Agent
from linmem.train.next_token import TrainingConfig
from linmem.train.tasks import adapt

# From the least structure to the most, which is also the order of their cost for each step.
LEARNED = {
    "fixed": ladder.FixedRecurrence,
    "gated": ladder.GatedRecurrence,
    "signed": ladder.SignedRecurrence,
    "householder": ladder.HouseholderRecurrence,
    "dense": DenseRecurrence,
    "gru": ladder.GRU,
}


def rung(
    kind: Callable[..., Any], units: int = 16, *, layers: int = 1
) -> Callable[..., Predictor | Agent]:
    """A method for `sweep`: a memory under the ladder's readout or, in a game, under an `Agent`.

    One layer on symbols looks each symbol up in its tables. In any other case the memory is a
    `Stack`, in which each recurrent layer follows a `Feedforward` one of the same width.

    The readout is a mixture of 16 components, or of one for each feature if that is more: a
    `MixtureReadout` for symbols, and otherwise a `DensityReadout`.

    Args:
        kind: A class of memory or layer. On symbols it is called as `kind(n_symbols, n_actions,
            units=units, key=key)`, and in a stack as `kind(n_inputs, 0, units=units, key=key)`.
        units: The size of each layer's state.
        layers: The number of recurrent layers.
    """
    if layers < 1:
        raise InputError(f"layers is {layers}. Give 1 or more.")

    def build(given: Any, key: PRNGKeyArray) -> Predictor | Agent:
        task, (memory_key, key) = adapt(given), jax.random.split(key)
        n_symbols, is_layer_only = task.family.n_symbols, _is_only_a_layer(kind)
        if n_symbols and layers == 1 and not is_layer_only:
            memory = kind(n_symbols, task.n_actions, units=units, key=memory_key)
        else:
            memory = _stack(Encoder(task.family, task.n_actions), kind, units, layers, memory_key)
        return task.complete(memory, key, _readout)

    return build


def _is_only_a_layer(kind: Callable) -> bool:
    return isinstance(kind, type) and not issubclass(kind, Memory)


def _stack(encoder: Encoder, kind: Callable, units: int, depth: int, key: PRNGKeyArray) -> Stack:
    layers, size = [], encoder.size
    for first_key, second_key in jax.random.split(key, (depth, 2)):
        layers.append(Feedforward(size, units=units, key=first_key))
        layers.append(kind(units, 0, units=units, key=second_key))
        size = n_features(layers[-1])
    return Stack(encoder, layers)


def _readout(features: int, family: Emission, n_actions: int, key: PRNGKeyArray) -> Readout:
    components = max(features, 16)
    if not family.n_symbols:
        return DensityReadout(features, family, n_actions, components=components, key=key)
    # Each component starts with a feature to itself, and with emissions of its own. From nearly
    # equal ones, training can stall before it finds a rare symbol's use.
    readout = MixtureReadout(features, family.n_symbols, n_actions, components=components, key=key)
    start = jnp.eye(components, features), 10 * readout.emission_logits
    return eqx.tree_at(lambda it: (it.weights, it.emission_logits), readout, start)


def rung_training(steps: int = 1_000, learning_rate: float = 4e-2) -> TrainingConfig:
    """The ladder's schedule: `TrainingConfig.short` in batches of 16, with one rate for all.

    It is one epoch, so the last weights are kept. The rungs come so near the optimum that a choice
    among epochs would follow the validation set's noise.
    """
    sizes = {"batch": 16, "train_sequences": 16 * steps, "validation_sequences": min(steps, 64)}
    once = {"epoch_steps": steps, "max_epochs": 1, "max_steps": None}
    short = TrainingConfig.short(steps, learning_rate)
    return dataclasses.replace(short, recurrence_rate=1.0, **sizes, **once)
