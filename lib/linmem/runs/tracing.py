"""What a reader's own model computes, as a digest of the programs that JAX traces from it.

A trace holds whatever the code really used: closures, default arguments, globals and helpers in
other modules. It holds no comments, and nothing that the code left unused.
"""

import sys
import uuid
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from linmem.memory.readout import Predictor
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.runs.fingerprint import describe, digest
from linmem.train import ppo
from linmem.train.agents import Agent, Policy, opening, unroll
from linmem.train.evaluation import predictions
from linmem.train.loops import learnable
from linmem.train.next_token import cross_entropy, recurrent


def traced(task: Any, model: Predictor | Policy, length: int) -> str:
    """A digest of a model's outputs and gradients over `length` steps, as traced programs.

    JAX remembers traces and does not notice a changed global, so call `jax.clear_caches` first.
    """
    weights = learnable(model)
    if isinstance(model, Predictor):
        program = eqx.filter_make_jaxpr(_predict_and_learn)(task, model, length)[0]
        slower = jax.tree.leaves(recurrent(weights))
    else:
        program, slower = eqx.filter_make_jaxpr(_play_and_learn)(task, model, length)[0], []
    learned = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(weights)]
    return digest([_described(program), learned, slower])


def _predict_and_learn(hmm: HMM, predictor: Predictor, length: int) -> Any:
    symbols = jnp.zeros((length, 2), jnp.int32)
    actions = symbols if hmm.n_actions else None

    def loss(weights: Any) -> jax.Array:
        return cross_entropy(eqx.combine(weights, predictor), symbols, actions)

    return predictions(predictor, symbols, symbols, actions), jax.grad(loss)(learnable(predictor))


def _play_and_learn(game: Environment, policy: Policy, length: int) -> Any:
    key = jax.random.key(0)
    games = opening(game, policy, 2, key)
    if not isinstance(policy, Agent):
        return unroll(game, policy, games, length, key)
    config = ppo.PPOConfig(environments=2, minibatches=1, unroll=length)
    _, batch = ppo.collect(policy, game, games, config, key)
    loss = jax.grad(lambda weights: ppo.loss(eqx.combine(weights, policy), batch, config)[0])
    return batch, loss(learnable(policy))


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
