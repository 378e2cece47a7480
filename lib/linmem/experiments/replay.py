"""The first steps of a run, as a few numbers that tell whether today's code would repeat it.

The numbers are outputs on a fixed sequence, not weights, so that they survive a refactoring.
"""

import dataclasses
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from linmem.experiments.agents import AgentRun
from linmem.experiments.filters import FilterRun
from linmem.experiments.networks import TrainingRun
from linmem.experiments.seeds import stream
from linmem.hmm import HMM, Trajectories, sample
from linmem.memory.base import run as run_memory
from linmem.train import ppo
from linmem.train.agents import Agent
from linmem.train.next_token import train_predictor

TOLERANCE = 0.02
"""How far a replay may be from the record, as a share of its length as a vector."""


def distance(recorded: list[float], replayed: list[float]) -> float:
    """The relative distance between two replays."""
    if len(recorded) != len(replayed):
        return math.inf
    return float(np.linalg.norm(np.subtract(replayed, recorded)) / np.linalg.norm(recorded))


def of_filter(run: FilterRun) -> list[float]:
    """The fitted filter's KL on a little data, and its standard error and spread."""
    small = dataclasses.replace(run, fit_sequences=8, test_sequences=64, baselines=False)
    kl = small.compute(None).estimates[f"{run.task.name}.linear_filter.kl"]
    return [number or 0.0 for number in kl]


def of_training(run: TrainingRun) -> list[float]:
    """How the first steps, 20 at most, move the predictions."""
    config, start, paths = run.config, run.untrained(), _fixed_sequence(run.task.hmm)
    total = (config.max_epochs or 0) * (config.epoch_steps or 0)
    steps = math.gcd(total, 20)
    # Shorter epochs bring the first save forward, and leave the rate's schedule as it was.
    config = dataclasses.replace(
        config, epoch_steps=steps, max_epochs=total // steps or 1, validation_sequences=1
    )
    stop, key = _StopAtFirstSave(), stream(run.seed, "training")
    try:
        train_predictor(
            start, run.task.hmm, config, length=run.task.length, key=key, checkpoints=stop
        )
    except StopIteration as stopped:
        moved = eqx.combine(stopped.value.weights, start)
        return np.ravel(moved(*paths[1:]) - start(*paths[1:]))[-24:].tolist()
    raise AssertionError("Training ended without saving.")


def of_agent(run: AgentRun) -> list[float]:
    """How one pass over the first unroll moves the actor's logits and the critic's values.

    Further passes would amplify rounding, until another number of cores gave another answer.
    """
    start, game, key = run.untrained(), run.environment, stream(run.seeds[0], "training")
    # As many passes in all, so that the rate's schedule is as it was.
    config = dataclasses.replace(
        run.config, epochs=1, updates=run.config.updates * run.config.epochs
    )
    progress = ppo.begin(start, game, config, key)
    progress = ppo.advance(progress, jnp.array(1), start, game, config, key)
    paths = _fixed_sequence(game.hmm)

    def outputs(agent: Agent) -> np.ndarray:
        features = run_memory(agent.memory, *paths[1:]).features[-6:]
        return np.c_[agent.logits(features), agent.values(features)].ravel()

    return (outputs(eqx.combine(progress.weights, start)) - outputs(start)).tolist()


def _fixed_sequence(hmm: HMM) -> Trajectories:
    return sample(hmm, 12, key=jax.random.key(0))


class _StopAtFirstSave:
    def save(self, state: Any) -> None:
        raise StopIteration(state)

    def restore(self, start: Any) -> Any:
        return start
