"""Baselines for an agent's return: a random policy, a planner, and a visible state."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float64

from linmem.memory.base import Memory
from linmem.memory.bayes import BayesFilter
from linmem.memory.numerics import matmul, softmax
from linmem.model.environment import Environment
from linmem.train.agents import Policy


def _action_values(environment: Environment, choose: Callable) -> Float64[np.ndarray, "a states"]:
    """Each first action's expected return, if `choose` reduces over the actions at later steps."""
    transition = environment.hmm.transition
    values = immediate = (transition * environment.rewards).sum(-1)
    for _ in range(environment.episode_length - 1):
        values = immediate + transition @ choose(values, axis=0)
    return values


def random_return(environment: Environment) -> float:
    """The exact expected return of uniformly random actions."""
    return float(environment.hmm.initial @ _action_values(environment, np.mean).mean(0))


def visible_return(environment: Environment) -> float:
    """The exact return of the best policy that sees the state. No agent can expect more."""
    return float(environment.hmm.initial @ _action_values(environment, np.max).max(0))


class Planner(Policy):
    """QMDP: weigh each state's action values by the belief, and take the best. It is not trained.

    It plans as if the state will be visible from the next step on, so it is not quite optimal.

    Args:
        environment: The game.
        memory: A filter, the softmax of whose logits is taken for the belief. The default is exact.
    """

    memory: Memory
    action_values: Float[Array, "states actions"]

    def __init__(self, environment: Environment, memory: Memory | None = None) -> None:
        values = _action_values(environment, np.max)
        self.memory = BayesFilter(environment.hmm) if memory is None else memory
        self.action_values = jnp.asarray((values - values.max(0)).T)

    def logits(self, features: Float[Array, "batch states"]) -> Float[Array, "batch actions"]:
        values = matmul(softmax(features, axis=1), self.action_values)
        return jnp.where(values == values.max(1, keepdims=True), 0.0, -jnp.inf)
