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
from jaxtyping import Array

from linmem.memory.readout import Predictor
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.runs.fingerprint import describe, digest
from linmem.train import ppo
from linmem.train.agents import Agent, Policy, opening, play
from linmem.train.evaluation import batch_size, predictions
from linmem.train.loops import learnable
from linmem.train.next_token import TrainingConfig, cross_entropy, recurrent
from linmem.train.ppo import PPOConfig


def traced(task: Any, model: Any, length: int, work: TrainingConfig | PPOConfig | int) -> str:
    """A digest of the programs that train a model under a config, or score it on a test size.

    They are traced at the work's real sizes, on which a model's code may branch. JAX remembers
    traces and does not notice a changed global, so call `jax.clear_caches` first.
    """
    weights, slower = learnable(model), []
    if isinstance(work, TrainingConfig):
        function, slower = _learn_to_predict, jax.tree.leaves(recurrent(weights))
    elif isinstance(work, PPOConfig):
        function = _learn_to_act
    else:
        function = _predict if isinstance(model, Predictor) else _play
    trace: Any = eqx.filter_make_jaxpr(cast(Any, function))
    program = trace(task, model, length, work)[0]
    learned = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(weights)]
    return digest([_described(program), learned, slower])


def _blanks(hmm: HMM, length: int, batch: int) -> tuple[Array, Array | None]:
    symbols = jnp.zeros((length, batch), jnp.int32)
    return symbols, symbols if hmm.n_actions else None


def _predict(hmm: HMM, predictor: Predictor, length: int, sequences: int) -> Any:
    symbols, actions = _blanks(hmm, length, batch_size(hmm, sequences, length))
    return predictions(predictor, symbols, symbols, actions)


def _learn_to_predict(hmm: HMM, predictor: Predictor, length: int, config: TrainingConfig) -> Any:
    def loss(weights: Any) -> Array:
        return cross_entropy(eqx.combine(weights, predictor), *_blanks(hmm, length, config.batch))

    validation = _predict(hmm, predictor, length, config.validation_sequences)
    return validation, jax.grad(loss)(learnable(predictor))


def _play(game: Environment, policy: Policy, length: int, episodes: int) -> Any:
    return play(game, policy, episodes, key=jax.random.key(0))


def _learn_to_act(game: Environment, agent: Agent, length: int, config: PPOConfig) -> Any:
    key = jax.random.key(0)
    _, batch = ppo.collect(agent, game, opening(game, agent, config.environments, key), config, key)
    part = ppo.minibatch(batch, jnp.arange(config.environments // config.minibatches))
    gradient = jax.grad(lambda weights: ppo.loss(eqx.combine(weights, agent), part, config)[0])
    return batch, gradient(learnable(agent))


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
