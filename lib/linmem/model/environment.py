"""A model with rewards, as a game whose player sees only the observations."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float64, Int, PRNGKeyArray

from linmem.errors import InputError, expect
from linmem.model import checks, draws
from linmem.model.checks import MISSING
from linmem.model.draws import draw, thresholds
from linmem.model.hmm import HMM, checked, require_symbols


class EnvironmentState(NamedTuple):
    """The hidden state, and the steps taken in this episode."""

    state: Int[Array, "*batch"]
    time: Int[Array, "*batch"]


class Environment(eqx.Module):
    """A POMDP in episodes of a fixed length, with the `reset` and `step` of gymnax.

    An episode begins with no observation: `reset` gives `MISSING`. The last step of an episode is
    `truncated`, and gives the first observation and state of the next. To change the rules in a
    subclass, override `advance`, which `step`, `play` and `train_agent` all use. The planners, the
    exact returns and `assess` compute from the matrices, so they refuse a game with other rules.

    Args:
        hmm: A model with actions, in which a transition precedes the first observation.
        rewards: `rewards[a, i, j]` is paid when action a takes state i to state j. Anything that
            broadcasts to that shape will do: a vector pays for arriving in each state.
        episode_length: Steps in an episode.
        discount: What `PointBasedPlanner` plans with. Returns are not discounted.
    """

    hmm: HMM
    rewards: Float64[np.ndarray, "actions states states"]
    episode_length: int = eqx.field(static=True)
    discount: float = eqx.field(static=True)

    def __init__(
        self, hmm: HMM, rewards: Any, episode_length: int = 128, *, discount: float = 0.95
    ) -> None:
        require_symbols(hmm := checked(hmm), "A game")
        if not 0 <= discount <= 1:
            raise InputError(f"discount is {discount}. Give a number from 0 to 1.")
        if not (hmm.n_actions and hmm.transition_first):
            raise InputError("An environment needs a model with actions and `transition_first`.")
        if not isinstance(episode_length, int) or episode_length < 1:
            raise InputError(f"episode_length is {episode_length}. Give a positive whole number.")
        rewards, shape = checks.numbers("rewards", rewards), hmm.transition.shape
        fits = all(n in (1, m) for n, m in zip(rewards.shape[::-1], shape[::-1], strict=False))
        if rewards.ndim > 3 or not fits or not np.isfinite(rewards).all():
            raise InputError(f"Give finite rewards that broadcast to {shape}, not {rewards.shape}.")
        self.hmm, self.rewards = hmm, np.broadcast_to(rewards, shape)
        self.episode_length, self.discount = episode_length, float(discount)

    def reset(self, key: PRNGKeyArray, params: None = None) -> tuple[Array, EnvironmentState]:
        """Begin an episode. `params` is there for gymnax's signature, and is not used."""
        state = draw(thresholds(self.hmm.initial), draws.uniforms(key, (), self.hmm.initial))
        return jnp.int32(MISSING), EnvironmentState(state, jnp.int32(0))

    def step(
        self, key: PRNGKeyArray, state: EnvironmentState, action: Any, params: None = None
    ) -> tuple[Array, EnvironmentState, Array, Array, Array, dict]:
        """Take one action, and give `observation, state, reward, terminated, truncated, info`.

        `info["final_observation"]` is what this step showed, even if it ended the episode.
        """
        action = checks.indices("action", action, self.hmm.n_actions)
        uniforms = draws.uniforms(key, (3,), self.hmm)
        _, observation, reward, state = self.advance(uniforms, state, action)
        over, info = state.time == 0, {"final_observation": observation}
        return jnp.where(over, MISSING, observation), state, reward, jnp.array(False), over, info

    def advance(
        self, uniforms: Float[Array, "3 *batch"], state: EnvironmentState, action: Array
    ) -> tuple[Array, Array, Array, EnvironmentState]:
        """A batch of steps from random numbers drawn ahead, which is much faster in a loop.

        Returns:
            The state that was reached, its observation, the reward, and the state to go on from.
        """
        reached = draw(thresholds(self.hmm.transition), uniforms[0], state.state, action)
        observation = draw(thresholds(self.hmm.emission), uniforms[1], reached, action)
        reward = jnp.asarray(self.rewards)[action, state.state, reached]
        time = (state.time + 1) % self.episode_length
        following = jnp.where(time == 0, draw(thresholds(self.hmm.initial), uniforms[2]), reached)
        return reached, observation, reward, EnvironmentState(following, time)


_RULES = {name: getattr(Environment, name) for name in ("reset", "step", "advance")}


def check_game(game: Environment, *bypassed: str) -> None:
    """Raise `InputError` for what is no game, or overrides a method that batched play skips."""
    if name := _overridden(game, bypassed):
        raise InputError(
            f"{type(game).__name__} overrides `{name}`, which batches of games do not go by. "
            "Override `advance` instead, or change the model and the rewards."
        )


def check_matrices(game: Environment) -> None:
    """Raise `InputError` unless a game's model and rewards are all of its rules."""
    if name := _overridden(game, _RULES):
        raise InputError(
            f"{type(game).__name__} overrides `{name}`, so its matrices may not be its rules, and "
            "the planners, the exact returns and `assess` compute from the matrices. Write the "
            "rules into the model and the rewards, or measure a return with `play`. For the game "
            "without the override, give `Environment(game.hmm, game.rewards, game.episode_length)`."
        )


def largest_reward(game: Environment) -> Float[Array, ""]:
    """The size of the largest reward. If `advance` is overridden, it is found by trying steps."""
    if not _overridden(game, ["advance"]):
        return jnp.abs(jnp.asarray(game.rewards)).max()
    tries, keys = 2**14, jax.random.split(jax.random.key(0))
    counts = jnp.array([[game.hmm.n_actions], [game.hmm.n_states], [game.episode_length]])
    action, state, time = jax.random.randint(keys[0], (3, tries), 0, counts, jnp.int32)
    uniforms = jax.random.uniform(keys[1], (3, tries))
    return jnp.abs(game.advance(uniforms, EnvironmentState(state, time), action)[2]).max()


def _overridden(game: Environment, names: Iterable[str]) -> str | None:
    expect(game, Environment, "Give an `Environment`, such as `read_environment(path)` reads.")
    return next((name for name in names if getattr(type(game), name) is not _RULES[name]), None)
