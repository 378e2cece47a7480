"""Whether a record is of a given task and model, and whether today's code would repeat it.

A replay is a run's first steps, as outputs on a fixed sequence, which survive a refactoring.
"""

import dataclasses
import math
import types
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

import linmem
from linmem import HMM, Agent, Environment, PPOConfig, Predictor, Run, TrainingConfig, key_for
from linmem.runs import programs
from linmem.runs.fingerprint import describe, holds_readers_code
from linmem.runs.plans import Experiment
from linmem.train import ppo
from linmem.train.evaluation import batch_size
from linmem.train.loops import learnable
from linmem_book.records import signatures, summaries
from linmem_book.records.files import Record

TOLERANCE = 0.02  # How far a replay may be from the record, as a share of its length as a vector.
MOST_TOLERATED = 0.5  # However much a run's first steps amplify rounding.


def difference(record: Record, experiment: Experiment, fitted: bool = False) -> str | None:
    """How a record's task or model differs from an experiment's, if it does.

    The signatures are compared. A record is also replayed if it has none, as in format 1, or if the
    model holds a reader's code, which may change the gradients or the later steps alone.
    A linearized filter that is `fitted` is compared with the record at the record's own point.
    """
    signature, task = record.signature or {}, experiment.task
    if not signatures.agree(signature.get("rules", []), signatures.of_rules(task), 1e-4):
        return "its task has changed"
    if not signature:
        return _after_replaying(record, experiment.start(0))
    if not signatures.agree(signature["task"], signatures.of_task(task, experiment.length), 1e-9):
        return "its task has changed"
    run = experiment.start(0)
    model = run.untrained
    if fitted and "point" in record.curves and isinstance(model.memory, linmem.LinearizedFilter):
        memory = model.memory.at(jnp.asarray(record.curves["point"]))
        run.untrained = eqx.tree_at(lambda it: it.memory, model, memory)
    if not signatures.agree(signature["model"], signatures.of_model(run.untrained), 2e-4):
        return "its model has changed"
    return _after_replaying(record, run) if holds_readers_code(model) else None


def fault(record: Record, experiment: Experiment) -> str | None:
    """Why today's chapter would not give a record, if its settings or its first steps say so."""
    run, training = experiment.start(0), _recorded_training(record)
    recorded = (dataclasses.asdict(training) if training else {}) | record.settings
    changes, seeds = [], recorded.get("seeds", 1)
    for config in getattr(run.training, "candidates", [run.training]):
        own = summaries.settings(dataclasses.replace(run, training=config), seeds)
        changes.append([name for name in own if recorded.get(name) != own[name]])
    if changed := min(changes, key=len):
        return f"its protocol has changed in {', '.join(changed)}"
    found = difference(record, experiment, fitted=True)
    if found or not record.signature or holds_readers_code(run.untrained):
        return found  # It differs, or it has been replayed already.
    return _after_replaying(record, run)


def _recorded_training(record: Record, live: Any = None) -> TrainingConfig | PPOConfig | None:
    """A record's config. It holds only an optimizer's name, so that comes from the live config."""
    kind = PPOConfig if "updates" in record.settings else TrainingConfig
    given = {name: v for name, v in record.settings.items() if name in kind.__dataclass_fields__}
    if name := given.pop("optimizer", None):
        configs = getattr(live, "candidates", [live])
        offered = [getattr(config, "optimizer", None) for config in configs]
        given["optimizer"] = next((each for each in offered if describe(each) == name), None)
    return kind(**given) if given else None


def _after_replaying(record: Record, run: Run) -> str | None:
    run = dataclasses.replace(
        run, training=run.training and _recorded_training(record, run.training)
    )
    if "fit_sequences" in record.settings and not record.signature and isinstance(run.task, HMM):
        # Format 1 kept the KL, and its two errors, of a filter that was fitted on a little data.
        point = linmem.fit_linearization(run.task, key=key_for(0, "fit"), sequences=8).point
        memory = linmem.LinearizedFilter(run.task, point)
        run.untrained = Predictor(memory, linmem.BeliefReadout(run.task))
        replayed = np.divide(first_steps(run)[:3], 1e3)
    else:
        replayed = np.array(first_steps(run))
    if len(recorded := record.first_steps) != len(replayed):
        return "its first steps are of another kind"
    size = np.linalg.norm(recorded) or 1
    apart, allowed = np.linalg.norm(replayed - recorded) / size, TOLERANCE
    if run.training and TOLERANCE < apart <= MOST_TOLERATED:
        # Another machine rounds differently, and some models amplify that within a few steps.
        moved = [np.linalg.norm(first_steps(_nudged(run, seed)) - replayed) for seed in range(4)]
        allowed += 2 * max(moved) / size
    return None if apart <= allowed else f"its first steps differ by {apart:.1%}"


def _nudged(run: Run, seed: int) -> Run:
    """The run with each starting weight off by about a millionth of itself, as if by rounding."""
    random = np.random.default_rng(seed)

    def nudge(weights: Array) -> Array:
        return weights * (1 + 1e-6 * random.standard_normal(weights.shape)).astype(weights.dtype)

    weights = jax.tree.map(nudge, learnable(run.untrained))
    return dataclasses.replace(run, untrained=eqx.combine(weights, run.untrained))


@jax.default_matmul_precision("highest")  # In training too, so that devices agree.
def first_steps(run: Run) -> list[float]:
    """How seed 0's first steps move a model; or a small test of one that is not trained."""
    programs.make_room()
    task: Any = run.task
    model, key = run.untrained, key_for(0, "test")
    if isinstance(task, Environment):
        if run.training:
            return _of_agent(task, model, run.training)
        return [float(linmem.play(task, model, 64, key=key).rewards.sum(0).mean())]
    if run.training:
        return _of_predictor(task, model, run.training, run.length)
    scores = linmem.evaluate(task, {"it": model}, sequences=64, length=run.length, key=key)["it"]
    error = scores.decoding_error.value if scores.decoding_error else 0.0
    return [*(1e3 * (number or 0) for number in scores.kl), error]  # Both of a size, so both count.


def _of_predictor(hmm: HMM, start: Predictor, config: TrainingConfig, length: int) -> list[float]:
    """How the first steps, 20 at most, move the predictions."""
    steps = math.gcd(total := config.total_steps or 0, 20)
    # Shorter epochs bring the first save forward, and leave the rate's schedule as it was.
    epochs = {"epoch_steps": steps, "max_epochs": total // steps or 1}
    # One batch of the run's own size validates, so that no other program is compiled.
    one_batch = batch_size(hmm, config.validation_sequences, length)
    config = dataclasses.replace(config, validation_sequences=one_batch, **epochs)
    key, (_, y, a) = key_for(0, "training"), linmem.sample(hmm, 12, key=jax.random.key(0))

    def stop(state: Any) -> None:
        if state.step >= min(steps, config.train_sequences // config.batch):
            raise StopIteration(eqx.combine(state.weights, start))

    saved: Any = types.SimpleNamespace(save=stop, restore=lambda state: state)
    try:
        linmem.train_predictor(start, hmm, config, length=length, key=key, checkpoints=saved)
    except StopIteration as stopped:
        return np.ravel(stopped.value(y, a) - start(y, a))[-24:].tolist()
    raise AssertionError("Training ended without saving.")


def _of_agent(game: Environment, start: Agent, config: PPOConfig) -> list[float]:
    """How one pass over the first unroll moves the actor's logits and the critic's values.

    Further passes would amplify rounding, until another number of cores gave another answer.
    """
    # The number of passes in all stays the same, and so does the rate's schedule.
    config = dataclasses.replace(config, epochs=1, updates=config.updates * config.epochs)
    key, (_, *seen) = key_for(0, "training"), linmem.sample(game.hmm, 12, key=jax.random.key(0))
    progress = ppo.begin(start, game, config, key)
    progress = ppo.advance(progress, jnp.array(1), start, game, config, key)

    def outputs(agent: Agent) -> np.ndarray:
        features = linmem.run(agent.memory, *seen).features[-6:]
        return np.c_[agent.logits(features), agent.values(features)].ravel()

    return (outputs(eqx.combine(progress.weights, start)) - outputs(start)).tolist()
