"""The first release's agents."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from linmem import ALF, HMM, S5, Agent, BayesFilter, DeepALF, MemorylessFilter
from linmem.memory.deep_alf import PARTS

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
