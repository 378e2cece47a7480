"""Filters scored on the same sequences or episodes, so that their differences are precise."""

import dataclasses
import functools
from collections.abc import Mapping

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from linmem.analysis.sampling import Weights, weighted_sample
from linmem.memory.base import Memory
from linmem.memory.losses import nats_lost
from linmem.memory.predictor import Predictor
from linmem.memory.readout import BeliefReadout
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.train.agents import Policy, play
from linmem.train.evaluation import Estimate, batch_size, predictions

_mean_kl = jax.jit(lambda truth, log_q: nats_lost(truth, log_q).mean(0))


@dataclasses.dataclass(frozen=True)
class Samples:
    """One metric: each filter's score on each sequence, and the sequences' weights."""

    scores: dict[str, np.ndarray]
    weights: Weights

    def __add__(self, more: "Samples") -> "Samples":
        scores = {n: np.concatenate([own, more.scores[n]]) for n, own in self.scores.items()}
        return Samples(scores, np.concatenate([self.weights, more.weights]))

    def mean(self, **factors: float) -> Estimate:
        """The mean of a sum of some filters' scores, each times its factor."""
        values = sum(factor * self.scores[name] for name, factor in factors.items())
        if not np.isfinite(values).all():
            return Estimate(float(np.mean(values)))
        shares = self.weights / self.weights.sum()
        mean, count = float(shares @ values), len(shares)
        squares = (values - mean) ** 2 * count / (count - 1)
        return Estimate(mean, float(shares**2 @ squares) ** 0.5, float(shares @ squares) ** 0.5)


def prediction_samples(
    hmm: HMM, filters: Mapping[str, Memory | Predictor], count: int, length: int, key: PRNGKeyArray
) -> dict[str, Samples]:
    """The `kl` and the `decoding_error` on at least this many sequences. Bayes must come first."""
    batch, parts, readout = max(2, batch_size(hmm, count, length) // 2 * 2), [], BeliefReadout(hmm)
    for index in range(-(-count // batch)):
        paths, weights = weighted_sample(hmm, length, batch, jax.random.fold_in(key, index))
        kls, errors, truth = {}, {}, None
        for name, memory in filters.items():
            predictor = memory if isinstance(memory, Predictor) else Predictor(memory, readout)
            log_q, wrong = predictions(predictor, *paths)
            truth = log_q if truth is None else truth
            kls[name] = np.asarray(_mean_kl(truth, log_q), float)
            errors |= {} if wrong is None else {name: np.asarray(wrong)}
        parts.append((Samples(kls, weights), Samples(errors, weights)))
    kl, error = (functools.reduce(Samples.__add__, own) for own in zip(*parts, strict=True))
    return {"kl": kl, "decoding_error": error}


def return_samples(
    game: Environment, planner: Policy, filters: Mapping[str, Memory], key: PRNGKeyArray
) -> dict[str, Samples]:
    """The `return` of a planner on each filter's beliefs, in one batch of episodes.

    Under `rewards` are the "lowest" and the "highest" of each episode, on Bayes or without memory.
    """
    count = int(np.clip(2**23 // (game.episode_length * game.hmm.n_states), 16, 512))
    count = min(count, max(16, 2**22 // game.hmm.n_states**2))
    rewards = {}
    for name, memory in filters.items():
        policy = eqx.tree_at(lambda it: it.memory, planner, memory)
        rewards[name] = np.asarray(play(game, policy, count, key=key).rewards)
    returns = {name: own.sum(0) for name, own in rewards.items()}
    both = np.concatenate([rewards["bayes"], rewards["memoryless"]])
    extremes = {"lowest": both.min(0), "highest": both.max(0)}
    return {
        "return": Samples(returns, np.ones(count)),
        "rewards": Samples(extremes, np.ones(count)),
    }
