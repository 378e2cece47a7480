"""PPO agents on an environment: Paper B's eleven, and one without memory."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from linmem.environment import Environment
from linmem.experiments.results import Result
from linmem.experiments.seeds import stream
from linmem.experiments.store import Experiment
from linmem.hmm import HMM
from linmem.memory.alf import ALF
from linmem.memory.bayes import BayesFilter
from linmem.memory.deep_alf import PARTS, DeepALF
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.s5 import S5
from linmem.metrics import Estimate
from linmem.train.agents import Agent, play
from linmem.train.loops import Resumable
from linmem.train.ppo import PPOConfig, train_together
from linmem.weights import named_arrays, with_arrays

Builder = Callable[[HMM, PRNGKeyArray], Agent]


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
LEARNED = tuple(name for name in AGENTS if name.startswith(("s5", "deep_alf")))
FIXED = tuple(name for name in AGENTS if name not in LEARNED)


@dataclasses.dataclass(frozen=True)
class AgentRun(Experiment):
    """Train an agent from some seeds as one batch, and score each on fresh episodes.

    Its estimates are named by seed. Its arrays are the learning curves, `returns`, and the first
    seed's weights.
    """

    environment: Environment
    build: Builder
    config: PPOConfig
    episodes: int
    seeds: tuple[int, ...] = (0,)

    def untrained(self, index: int = 0) -> Agent:
        """The agent that training starts from."""
        return self.build(self.environment.hmm, stream(self.seeds[index], "weights"))

    def trained(self) -> Agent:
        """The agent that the first seed ends with."""
        return with_arrays(self.untrained(), self.result().arrays)

    def compute(self, checkpoints: Resumable | None) -> Result:
        starts = [self.untrained(index) for index in range(len(self.seeds))]
        keys = [stream(seed, "training") for seed in self.seeds]
        found = train_together(starts, self.environment, self.config, keys, checkpoints)
        returns = {}
        for seed, (agent, _) in zip(self.seeds, found, strict=True):
            steps = play(self.environment, agent, self.episodes, key=stream(seed, "test"))
            returns[str(seed)] = Estimate.of(steps.rewards.sum(0))
        curves = np.array([trained.returns for trained in found])
        return Result(returns, named_arrays(found[0].agent) | {"returns": curves})
