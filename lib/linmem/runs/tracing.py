"""What a reader's own model computes, as a digest of the programs that JAX traces from it.

A trace holds whatever the code really used: closures, default arguments, globals and helpers in
other modules. It holds no comments, and nothing that the code left unused.
"""

import sys
import uuid
from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from linmem.memory.readout import Predictor
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.runs.fingerprint import describe, digest
from linmem.runs.plans import Run
from linmem.train import ppo
from linmem.train.agents import opening, play
from linmem.train.evaluation import batch_size, predictions
from linmem.train.loops import learnable
from linmem.train.next_token import TrainingConfig, cross_entropy, recurrent
from linmem.train.ppo import PPOConfig


def traced(run: Run, work: TrainingConfig | PPOConfig | int) -> str:
    """A digest of the programs that train a run's model under a config, or score it on a test size.

    They are traced at the work's real sizes, on which a model's code may branch. JAX remembers
    traces and does not notice a changed global, so call `jax.clear_caches` first.
    """
    weights, trace = learnable(run.trained), cast(Any, eqx.filter_make_jaxpr)
    function = _act if isinstance(run.task, Environment) else _predict
    program = trace(function)(run.task, run.trained, run.length, work)[0]
    learned = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(weights)]
    slower = jax.tree.leaves(recurrent(weights)) if isinstance(work, TrainingConfig) else []
    return digest([_described(program), learned, slower])


def _predict(hmm: HMM, predictor: Predictor, length: int, work: TrainingConfig | int) -> Any:
    def blanks(batch: int) -> Any:
        symbols = jnp.zeros((length, batch), jnp.int32)
        return symbols, symbols if hmm.n_actions else None

    if not isinstance(work, TrainingConfig):
        symbols, actions = blanks(batch_size(hmm, work, length))
        return predictions(predictor, symbols, symbols, actions)
    gradient = jax.grad(lambda w: cross_entropy(eqx.combine(w, predictor), *blanks(work.batch)))
    validation = _predict(hmm, predictor, length, work.validation_sequences)
    return validation, gradient(learnable(predictor))


def _act(game: Environment, agent: Any, length: int, work: PPOConfig | int) -> Any:
    key = jax.random.key(0)
    if not isinstance(work, PPOConfig):
        return play(game, agent, work, key=key)
    _, batch = ppo.collect(agent, game, opening(game, agent, work.environments, key), work, key)
    part = ppo.minibatch(batch, jnp.arange(work.environments // work.minibatches))
    return batch, ppo.gradient(learnable(agent), agent, part, work)


def _described(value: Any) -> Any:
    """A program as JSON, with its constants in full. Printing it would leave them out."""
    if isinstance(value, ClosedJaxpr):
        return [_described(value.jaxpr), [describe(jnp.asarray(each)) for each in value.consts]]
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if not isinstance(value, Jaxpr):
        # A rule for derivatives is a function. It shows in the traced gradient.
        return None if callable(value) or hasattr(value, "call_wrapped") else describe(value)
    numbers: dict[Any, int] = {}

    def names(variables: Any) -> list:
        return [
            [str(each.aval), describe(jax.device_get(each.val))]
            if isinstance(each, Literal)
            else [str(each.aval), numbers.setdefault(each, len(numbers))]
            for each in variables
        ]

    lines: list = [names([*value.constvars, *value.invars])]
    for line in value.eqns:
        operation = line.primitive.name
        if "callback" in operation and "debug" not in operation:
            print("A model calls back into Python, so no stored run can serve.", file=sys.stderr)
            operation = uuid.uuid4().hex
        options = {name: _described(item) for name, item in line.params.items() if name != "name"}
        lines.append([operation, options, names(line.invars), names(line.outvars)])
    return [*lines, names(value.outvars)]
