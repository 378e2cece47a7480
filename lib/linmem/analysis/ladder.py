"""Training the ladder's rungs on a user's model, and naming the cheapest that is enough."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from linmem.analysis.advice import STANDARD_ERRORS, Evidence
from linmem.analysis.sampling import affordable
from linmem.analysis.scoring import Samples, prediction_samples
from linmem.errors import DivergenceError, InputError
from linmem.memory.bayes import BayesFilter
from linmem.memory.kalman import KalmanFilter, kalman_fault
from linmem.memory.memoryless import MemorylessFilter
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.seeds import seed_key
from linmem.train.agents import Agent, play
from linmem.train.evaluation import Estimate
from linmem.train.next_token import train_predictor
from linmem.train.ppo import PPOConfig, train_agent
from linmem.train.rungs import LEARNED, rung, rung_training

UNITS, STEPS, UPDATES, LONGEST = 16, 1_000, 100, 512
_MOST_INPUTS = 2_000


class Ladder(NamedTuple):
    """How the rungs did on one model, each trained once.

    Attributes:
        metric: "kl" or, for a game, "return".
        scores: For "bayes", "memoryless" and each rung. One whose training diverged is left out.
        kept: The share of the Bayes filter's gain over no memory that each keeps.
        keep: The share that was asked for.
        cheapest: The first linear rung that keeps it beyond three standard errors, if any does.
        recommendation: That in a sentence or two.
    """

    metric: str
    scores: dict[str, Estimate]
    kept: dict[str, float]
    keep: float
    cheapest: str | None
    recommendation: str


def check_trainable(hmm: HMM) -> None:
    """Refuse a model on which the rungs' tables would be too large to train."""
    if (inputs := hmm.n_symbols * max(hmm.n_actions, 1)) > _MOST_INPUTS:
        raise InputError(
            f"The rungs learn a matrix for each symbol under each action, and {inputs:,} are over "
            f"the limit of {_MOST_INPUTS:,}. Assess this model without training."
        )


def built_rungs(hmm: HMM, length: int) -> dict[str, Any]:
    """The rungs that are worked out from the model, for sequences of this length."""
    kalman = {} if kalman_fault(hmm) else {"kalman": KalmanFilter(hmm, length)}
    return {"memoryless": MemorylessFilter(hmm, length)} | kalman


def trained_rungs(task: HMM | Environment, length: int, key: PRNGKeyArray) -> dict[str, Any]:
    """Each learned rung as a predictor or an agent, from the same data and on the same schedule."""
    check_trainable(task.hmm if isinstance(task, Environment) else task)
    (weights_key, data_key), found = jax.random.split(key), {}
    for name, kind in LEARNED.items():
        start: Any = rung(kind, UNITS)(task, weights_key)
        try:
            if isinstance(task, Environment):
                found[name] = train_agent(start, task, PPOConfig.short(UPDATES), key=data_key)[0]
            else:
                config, most = rung_training(STEPS), min(length, LONGEST)
                found[name] = train_predictor(start, task, config, length=most, key=data_key)[0]
        except DivergenceError:
            continue
    return found


def climb(
    task: HMM | Environment,
    length: int,
    keep: float,
    negligible: float,
    seed: int,
    unmeasured: float,
) -> Ladder:
    """Train the rungs, and score them on other data. In a game, the filters get agents too."""
    key, test_key = jax.random.split(jax.random.fold_in(seed_key(seed), 4))
    hmm = task.hmm if isinstance(task, Environment) else task
    length = task.episode_length if isinstance(task, Environment) else length
    filters = {"bayes": BayesFilter(hmm)} | built_rungs(hmm, length)
    if isinstance(task, Environment):
        (weights_key, data_key), agents = jax.random.split(key), {}
        for name, memory in filters.items():
            start = Agent(memory, softmax=True, key=weights_key)
            agents[name] = train_agent(start, task, PPOConfig.short(UPDATES), key=data_key).agent
        count = int(np.clip(2**24 // (length * max(hmm.n_states, UNITS)), 16, 2_048))
        returns = {
            name: np.asarray(play(task, agent, count, key=test_key).rewards, float).sum(0)
            for name, agent in (agents | trained_rungs(task, length, key)).items()
        }
        return ranked({"return": Samples(returns, np.ones(count))}, keep, negligible, unmeasured)
    everyone, count = filters | trained_rungs(task, length, key), 2 * affordable(hmm, length, 1_024)
    samples = prediction_samples(hmm, everyone, count, length, test_key)
    return ranked({"kl": samples["kl"]}, keep, negligible)


def ranked(
    samples: Mapping[str, Samples], keep: float, negligible: float, unmeasured: float = 0
) -> Ladder:
    """The ladder that one metric's samples give. Their names are in order of cost."""
    ((metric, own),) = samples.items()
    evidence = Evidence(samples, {metric: negligible}, keep, unmeasured)
    scores = {name: own.mean(**{name: 1}) for name in own.scores}
    kept = {name: evidence.share(name, metric) for name in scores}
    linear = [name for name in scores if name not in ("bayes", "memoryless", "gru")]
    sure, maybe = (
        next((name for name in linear if evidence.closes(name, metric, lean)), None)
        for lean in (-STANDARD_ERRORS, STANDARD_ERRORS)
    )
    gain = f"{keep:.0%} of the Bayes filter's gain over no memory"
    if not evidence.matters(metric, -STANDARD_ERRORS):
        text = "No rung can be named: the Bayes filter shows no clear gain over no memory."
        return Ladder(metric, scores, {}, keep, None, text)
    if sure:
        text = f"The cheapest rung that keeps {gain} is {sure}, with {kept[sure]:.1%}."
    else:
        best = max(linear, key=kept.__getitem__)
        text = f"No linear rung clearly keeps {gain}. The best is {best}, with {kept[best]:.1%}."
    if maybe != sure:
        text += f" The sampling error leaves {maybe} undecided, at {kept[str(maybe)]:.1%}."
    return Ladder(metric, scores, kept, keep, sure, text)
