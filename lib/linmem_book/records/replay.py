"""Whether a record is of a given task and model, and whether today's code would repeat it.

A replay is a run's first steps, as outputs on a fixed sequence, which survive a refactoring.
"""

import dataclasses
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import linmem
from linmem import HMM, Agent, Environment, PPOConfig, Predictor, TrainingConfig, key_for
from linmem.runs.plans import Task
from linmem.train import ppo
from linmem.train.loops import learnable
from linmem_book.records import signatures
from linmem_book.records.files import Record

TOLERANCE = 0.02
"""How far a replay may be from the record, as a share of its length as a vector."""


def same_task(record: Record, task: Task, length: int) -> bool:
    """Whether a record is of this task. For one of format 1, only `same_model` can tell."""
    live = signatures.of_task(task, length)
    return not record.signature or signatures.agree(record.signature["task"], live, 1e-9)


def same_model(record: Record, task: Task, model: Any, length: int) -> bool:
    """Whether a record is of this untrained model. One of format 1 is replayed to find out."""
    if record.signature:
        return signatures.agree(record.signature["model"], signatures.of_model(model), 2e-4)
    return distance(record, task, model, length) <= TOLERANCE


def distance(record: Record, task: Task, model: Any, length: int) -> float:
    """How far a model's first steps, on the record's own protocol, are from the record's."""
    settings = record.summary.settings
    if "fit_sequences" in settings and not record.signature and isinstance(task, HMM):
        replayed = _of_format_1_filter(task, length)
    else:
        replayed = first_steps(task, model, recorded_training(settings), length)
    if len(record.first_steps) != len(replayed):
        return math.inf
    apart = np.linalg.norm(np.subtract(replayed, record.first_steps))
    return float(apart / (np.linalg.norm(record.first_steps) or 1))


def recorded_training(settings: dict[str, Any]) -> TrainingConfig | PPOConfig | None:
    """The config that a record's settings hold, if any."""
    if "learning_rate" not in settings:
        return None
    kind = PPOConfig if "updates" in settings else TrainingConfig
    names = {field.name for field in dataclasses.fields(kind)}
    return kind(**{name: value for name, value in settings.items() if name in names})


def first_steps(task: Task, model: Any, training: Any, length: int) -> list[float]:
    """How seed 0's first steps move a model; or a small test of one that is not trained."""
    with jax.default_matmul_precision("highest"):  # In training too, so that devices agree.
        return _first_steps(task, model, training, length)


def _first_steps(task: Task, model: Any, training: Any, length: int) -> list[float]:
    test_key = key_for(0, "test")
    if isinstance(task, Environment):
        if isinstance(training, PPOConfig) and isinstance(model, Agent):
            return _of_agent(task, model, training)
        return [float(linmem.play(task, model, 64, key=test_key).rewards.sum(0).mean())]
    if training and jax.tree.leaves(learnable(model)):
        return _of_predictor(task, model, training, length)
    scores = linmem.evaluate(task, {"it": model}, sequences=64, length=length, key=test_key)["it"]
    error = scores.decoding_error.value if scores.decoding_error else 0.0
    return [*(1e3 * (number or 0) for number in scores.kl), error]  # Both of a size, so both count.


def _of_format_1_filter(hmm: HMM, length: int) -> list[float]:
    """The KL of a linearized filter that was fitted on a little data, with its two errors."""
    point = linmem.fit_linearization(hmm, key=key_for(0, "fit"), sequences=8).point
    model = Predictor(linmem.LinearizedFilter(hmm, point), linmem.BeliefReadout(hmm))
    return [number / 1e3 for number in first_steps(hmm, model, None, length)[:3]]


def _of_predictor(hmm: HMM, start: Predictor, config: TrainingConfig, length: int) -> list[float]:
    """How the first steps, 20 at most, move the predictions."""
    total = config.total_steps or 0
    steps = math.gcd(total, 20)
    # Shorter epochs bring the first save forward, and leave the rate's schedule as it was.
    config = dataclasses.replace(
        config, epoch_steps=steps, max_epochs=total // steps or 1, validation_sequences=1
    )
    stop, key, (_, *seen) = _StopAtFirstSave(), key_for(0, "training"), _fixed_sequence(hmm)
    try:
        linmem.train_predictor(start, hmm, config, length=length, key=key, checkpoints=stop)
    except StopIteration as stopped:
        moved = eqx.combine(stopped.value.weights, start)
        return np.ravel(moved(*seen) - start(*seen))[-24:].tolist()
    raise AssertionError("Training ended without saving.")


def _of_agent(game: Environment, start: Agent, config: PPOConfig) -> list[float]:
    """How one pass over the first unroll moves the actor's logits and the critic's values.

    Further passes would amplify rounding, until another number of cores gave another answer.
    """
    # The number of passes in all stays the same, and so does the rate's schedule.
    config = dataclasses.replace(config, epochs=1, updates=config.updates * config.epochs)
    key, (_, *seen) = key_for(0, "training"), _fixed_sequence(game.hmm)
    progress = ppo.begin(start, game, config, key)
    progress = ppo.advance(progress, jnp.array(1), start, game, config, key)

    def outputs(agent: Agent) -> np.ndarray:
        features = linmem.run(agent.memory, *seen).features[-6:]
        return np.c_[agent.logits(features), agent.values(features)].ravel()

    return (outputs(eqx.combine(progress.weights, start)) - outputs(start)).tolist()


def _fixed_sequence(hmm: HMM) -> Any:
    return linmem.sample(hmm, 12, key=jax.random.key(0))


class _StopAtFirstSave:
    def save(self, state: Any) -> None:
        raise StopIteration(state)

    def restore(self, start: Any) -> Any:
        return start
