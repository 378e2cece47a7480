"""Baselines for an agent's return: a random policy, a planner, and a visible state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jaxtyping import Array, Float

from linmem.memory.base import Memory
from linmem.memory.bayes import BayesFilter
from linmem.memory.numerics import matmul, softmax
from linmem.model.environment import Environment, check_matrices
from linmem.train.agents import Policy


def action_values(game: Environment, choose: Callable, discount: float = 1) -> np.ndarray:
    """Each first action's expected return, if `choose` reduces over the actions at later steps."""
    check_matrices(game)
    transition = game.hmm.transition
    values = immediate = (transition * game.rewards).sum(-1)
    for _ in range(game.episode_length - 1):
        values = immediate + discount * (transition @ choose(values, axis=0))
    return values


def random_return(environment: Environment) -> float:
    """The exact expected return of uniformly random actions."""
    return float(action_values(environment, np.mean).mean(0) @ environment.hmm.initial)


def visible_return(environment: Environment) -> float:
    """The exact return of the best policy that sees the state. No agent can expect more."""
    return float(action_values(environment, np.max).max(0) @ environment.hmm.initial)


class Planner(Policy):
    """QMDP: weigh each state's action values by the belief, and take the best. It is not trained.

    It plans as if the state will be visible from the next step on, so it never pays for
    information, as `PointBasedPlanner` does. Of actions that are worth the same, it takes the one
    whose observation tells the most, and then the one that pays the soonest.

    Args:
        environment: The game.
        memory: A filter, the softmax of whose logits is taken for the belief. The default is exact.
    """

    memory: Memory
    action_values: Float[Array, "states actions"]
    ties: "_Ties | None"

    def __init__(self, environment: Environment, memory: Memory | None = None) -> None:
        regrets, hmm = _regrets(action_values(environment, np.max)), environment.hmm
        self.memory = BayesFilter(hmm) if memory is None else memory
        self.action_values, self.ties = jnp.asarray(regrets), None
        if (regrets == 0).sum(1).max() > 1:
            soon = _regrets(action_values(environment, np.max, 1 - 1 / environment.episode_length))
            self.ties = _Ties(jnp.asarray(hmm.transition @ hmm.emission), jnp.asarray(soon))

    def logits(self, features: Float[Array, "batch states"]) -> Float[Array, "batch actions"]:
        belief = softmax(features, axis=1)
        best = _keep_best(matmul(belief, self.action_values), True)
        if self.ties:
            shown, entropy = self.ties.next_symbol, lambda p: jax.scipy.special.entr(p).sum(-1)
            information = entropy(matmul(belief[None], shown)).T - matmul(belief, entropy(shown).T)
            best = _keep_best(information, best, 1e-4)
            best = _keep_best(matmul(belief, self.ties.discounted_values), best)
        return jnp.where(best, 0.0, -jnp.inf)


class _Ties(NamedTuple):
    next_symbol: Float[Array, "actions states symbols"]
    discounted_values: Float[Array, "states actions"]


def _regrets(values: np.ndarray) -> np.ndarray:
    """Each action's value less its state's best, as `(states, actions)`. A tie is exactly 0."""
    regrets = values - values.max(0)
    return np.where(regrets < -1e-12 * abs(values).max(), regrets, 0).T


def _keep_best(scores: Array, among: Any, slack: float = 0) -> Array:
    scores = jnp.where(among, scores, -jnp.inf)
    return scores >= scores.max(1, keepdims=True) - slack
