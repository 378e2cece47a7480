"""PPO agents on an environment: Paper B's eleven, and one without memory."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from linmem.environment import Environment
from linmem.experiments.seeds import stream
from linmem.experiments.store import Checkpoints, Experiment, Result, results
from linmem.hmm import HMM
from linmem.memory.alf import ALF
from linmem.memory.bayes import BayesFilter
from linmem.memory.deep_alf import PARTS, DeepALF
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.s5 import S5
from linmem.metrics import Estimate
from linmem.train.agents import Agent, play
from linmem.train.ppo import PPOConfig, train_agent
from linmem.weights import named_arrays, with_arrays

Builder = Callable[[HMM, PRNGKeyArray], Agent]
_TUNING_SEED = 1_000_000  # Added to a run's seed, so that no reported seed is tuned on.


def on_filter(
    make: Any, hmm: HMM, key: PRNGKeyArray, softmax: bool = False, **options: Any
) -> Agent:
    """An agent that reads a fixed filter."""
    return Agent(make(hmm, **options), softmax=softmax, key=key)


def _s5(hmm: HMM, key: PRNGKeyArray, width: int) -> Agent:
    memory_key, key = jax.random.split(key)
    return Agent(S5(hmm.n_symbols, hmm.n_actions, width=width, key=memory_key), key=key)


def _deep_alf(hmm: HMM, key: PRNGKeyArray, random: Sequence[str]) -> Agent:
    memory_key, key = jax.random.split(key)
    return Agent(DeepALF(hmm, random=random, key=memory_key), key=key)


AGENTS: dict[str, Builder] = {
    "softmax_lof": partial(on_filter, BayesFilter, softmax=True),
    "lof": partial(on_filter, BayesFilter, normalized=False),
    "alf": partial(on_filter, ALF, delta=0.1, strict=False),
    "softmax_alf": partial(on_filter, ALF, delta=0.1, strict=False, softmax=True),
    "memoryless": partial(on_filter, MemorylessFilter, softmax=True),
    "s5_12": partial(_s5, width=12),
    "s5_256": partial(_s5, width=256),
    "deep_alf_true": partial(_deep_alf, random=()),
    "deep_alf_random_e": partial(_deep_alf, random=("emission",)),
    "deep_alf_random_delta": partial(_deep_alf, random=("delta",)),
    "deep_alf_random_lambda": partial(_deep_alf, random=("eigenvalues",)),
    "deep_alf_random": partial(_deep_alf, random=PARTS),
}


@dataclasses.dataclass(frozen=True)
class AgentRun(Experiment):
    """Train an agent, and score it on fresh episodes as `return`.

    Its arrays are the weights, and the learning curve `returns`.
    """

    environment: Environment
    build: Builder
    config: PPOConfig
    episodes: int
    seed: int = 0

    def untrained(self) -> Agent:
        """The agent that training starts from."""
        return self.build(self.environment.hmm, stream(self.seed, "weights"))

    def trained(self) -> Agent:
        """The agent that it ends with."""
        return with_arrays(self.untrained(), self.result().arrays)

    def compute(self, checkpoints: Checkpoints) -> Result:
        game, key = self.environment, stream(self.seed, "training")
        agent, curve = train_agent(
            self.untrained(), game, self.config, key=key, checkpoints=checkpoints
        )
        returns = play(game, agent, self.episodes, key=stream(self.seed, "test")).rewards.sum(0)
        return Result({"return": Estimate.of(returns)}, named_arrays(agent) | {"returns": curve})


@dataclasses.dataclass(frozen=True)
class Seeds:
    """One agent, trained from several seeds."""

    runs: tuple[AgentRun, ...]

    @property
    def final(self) -> Estimate:
        """The mean return. Its standard error is over seeds, or over episodes if that is larger.

        A few seeds can agree more closely by chance than the episodes allow.
        """
        found = [run.result().estimates["return"] for run in self.runs]
        mean = Estimate.of(np.array([estimate.value for estimate in found]))
        over_episodes = np.linalg.norm([estimate.stderr or 0 for estimate in found]) / len(found)
        return mean._replace(stderr=max(mean.stderr or 0, float(over_episodes)))

    @property
    def curves(self) -> np.ndarray:
        """A learning curve for each seed."""
        return np.array([run.result().arrays["returns"] for run in self.runs])

    @property
    def seconds(self) -> float:
        """A run's mean wall time, compilation and scoring included."""
        return float(np.mean([run.result().seconds for run in self.runs]))


def train_seeds(run: AgentRun, seeds: int, learning_rates: Sequence[float] = ()) -> Seeds:
    """Train from consecutive seeds, at whichever of the rates did best on a seed of its own."""
    options = [dataclasses.replace(run.config, learning_rate=rate) for rate in learning_rates]
    if options:
        trials = [dataclasses.replace(run, config=c, seed=run.seed + _TUNING_SEED) for c in options]
        returns = [found.estimates["return"].value for found in results(trials, "Tuning")]
        run = dataclasses.replace(run, config=options[np.argmax(returns)])
    runs = tuple(dataclasses.replace(run, seed=run.seed + index) for index in range(seeds))
    results(runs, "Seeds")
    return Seeds(runs)
