"""A few numbers that say which task and which model a record is of.

They are outputs, not digests, so they survive a refactoring and another machine's rounding.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

import linmem
from linmem.memory.numerics import finite
from linmem.train.loops import learnable


def of_run(run: linmem.Run) -> dict[str, list[float]]:
    """The numbers for its `task` and for its untrained `model`."""
    return {"task": of_task(run.task, run.length), "model": of_model(run.untrained)}


def of_task(task: Any, length: int) -> list[float]:
    """The task's sizes, and a weighted sum of each of its arrays."""
    hmm, length = getattr(task, "hmm", task), getattr(task, "episode_length", length)
    sums = [np.cos(np.arange(x.size) ** 2.0) @ x.ravel() for x in jax.tree.leaves(task)]
    sizes = length, hmm.n_states, hmm.n_symbols, hmm.n_actions, int(hmm.transition_first)
    return [*sizes, *(float(f"{number:.12g}") for number in sums)]


def of_model(model: Any) -> list[float]:
    """How many weights it learns, and its last features and outputs on a fixed sequence."""
    arrays, rest = eqx.partition(model, eqx.is_array)
    quickly = {"xla_backend_optimization_level": 0}
    # A new function each time, so that JAX traces the reader's code as it is now.
    outputs = jax.jit(lambda arrays: _outputs(eqx.combine(arrays, rest)), compiler_options=quickly)
    with jax.default_matmul_precision("highest"):
        numbers = np.nan_to_num(outputs(arrays))
    size = sum(leaf.size for leaf in jax.tree.leaves(learnable(model)))
    return [size, *(float(f"{number:.6g}") for number in numbers)]


def _outputs(model: Any) -> Array:
    memory, counts = model.memory, np.arange(12)[:, None]
    symbols = jnp.asarray(counts**2 // 3 % memory.n_symbols)
    actions = jnp.asarray(counts**3 // 5 % memory.n_actions) if memory.n_actions else None
    features = linmem.run(memory, symbols, actions, check=False).features[-1]
    if isinstance(model, linmem.Predictor):
        outputs = [model(symbols, actions, check=False)[-1]]
    else:
        critic = [model.values(features.T)] if isinstance(model, linmem.Agent) else []
        outputs = [model.logits(features.T), *critic]
    return finite(jnp.concatenate([part.ravel()[:12] for part in (features, *outputs)]))


def agree(recorded: list[float], live: list[float], tolerance: float) -> bool:
    """Whether two lists of numbers are the same, but for rounding."""
    same_size = len(recorded) == len(live) and recorded[0] == live[0]
    return same_size and np.allclose(recorded, live, rtol=tolerance, atol=tolerance)
