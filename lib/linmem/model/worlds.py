"""The models that the two papers study."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linmem.errors import InputError
from linmem.model.environment import Environment
from linmem.model.hmm import HMM


def casino(n_loaded: int = 1, *, uniform_start: bool = False) -> HMM:
    """Paper A's dishonest casino: a fair die (state 0) and one to six loaded ones.

    Loaded die i shows face 7 − i half of the time. The paper prints the matrices for two loaded
    dice; the other sizes are our reconstruction. The first die is drawn from the stationary
    distribution, unless it has the `uniform_start` that gives the paper's tables.
    """
    if not isinstance(n_loaded, int | np.integer) or not 1 <= n_loaded <= 6:
        raise InputError(f"n_loaded is {n_loaded!r}. Give a whole number from 1 to 6.")
    loaded = np.arange(1, n_loaded + 1)
    transition = np.diag([0.95] + [0.9] * n_loaded)
    transition[0, loaded] = 0.05 / n_loaded
    transition[loaded, 0] = 0.1
    emission = np.full((n_loaded + 1, 6), 0.1)
    emission[0] = 1 / 6
    emission[loaded, 6 - loaded] = 0.5
    states = ["fair", *(f"loaded {7 - die}" for die in loaded)]
    initial = np.full(len(states), 1 / len(states)) if uniform_start else None
    return HMM(transition, emission, initial, states=states, symbols=list("123456"))


def random_hmm(n_states: int = 10, n_symbols: int = 15, *, seed: int) -> HMM:
    """A model whose rows are uniform on the simplex (Dirichlet(1)), as in Paper A's Table 4.

    It takes a seed, not a JAX key, so that it is the same model at every precision.
    """
    if n_states < 1 or n_symbols < 1:
        raise InputError(f"Give at least one state and one symbol, not {n_states} and {n_symbols}.")
    generator = np.random.default_rng(seed)
    transition = generator.dirichlet(np.ones(n_states), n_states)
    return HMM(transition, generator.dirichlet(np.ones(n_symbols), n_states))


def two_state(epsilon: float, accuracy: float = 0.9, *, alternating: bool = True) -> HMM:
    """Paper B's two states, which swap at each step (or else stay) but for a slip.

    Args:
        epsilon: The probability of a slip.
        accuracy: The probability that a state shows its own symbol.
        alternating: Figure 1's model swaps. Figure 5's stays, and has an accuracy of 0.8.
    """
    stay = np.array([[1 - epsilon, epsilon], [epsilon, 1 - epsilon]])
    emission = [[accuracy, 1 - accuracy], [1 - accuracy, accuracy]]
    return HMM(stay[::-1] if alternating else stay, emission, [0.5, 0.5], transition_first=True)


def ringworld(
    *,
    slip: float = 0.05,
    overshoot: float = 0.05,
    miss_by: int = 1,
    episode_length: int = 128,
    beacons: Sequence[float] = (0, 90, 180, 270),
    initial: Any = None,
    size: int = 12,
    goals: Sequence[int] = (2, 3),
    traps: Sequence[int] = (6, 11, 12),
) -> Environment:
    """Paper B's game: places on a ring, some of which are goals and some traps.

    The defaults of the first two arguments and the last three are the paper's. The others are our
    reconstruction. The book passes `episode_length=300`, which fits the paper's curves better.

    Args:
        slip: The probability that a move falls short.
        overshoot: The probability that it goes too far.
        miss_by: By how many places, in either case.
        episode_length: The steps in an episode, K. Arriving in a goal or a trap pays ±1/K.
        beacons: Their angles in degrees, with place 1 at 0. Each is heard in proportion to the
            exponential of the cosine of its angle to the agent.
        initial: The distribution of the first place. The default is uniform.
        size: The number of places.
        goals: The places that pay, counted from 1.
        traps: Those that cost.
    """
    if size < 1 or not {*goals, *traps} <= set(range(1, size + 1)) or {*goals} & {*traps}:
        raise InputError(f"Give goals and traps that are distinct places from 1 to {size}.")
    if min(slip, overshoot) < 0 or not slip + overshoot <= 1:
        raise InputError(f"slip is {slip} and overshoot {overshoot}. Keep their sum in [0, 1].")
    moves = {"CW1": 1, "CW2": 2, "CCW1": -1, "CCW2": -2}
    chances = (-miss_by, slip), (0, 1 - (slip + overshoot)), (miss_by, overshoot)
    transition = [
        sum(p * np.roll(np.eye(size), move + np.sign(move) * miss, axis=1) for miss, p in chances)
        for move in moves.values()
    ]
    loudness = np.exp(np.cos(np.radians(np.subtract.outer(360 / size * np.arange(size), beacons))))
    emission = loudness / loudness.sum(1, keepdims=True)
    initial = np.full(size, 1 / size) if initial is None else initial
    places = [str(place) for place in range(1, size + 1)]
    hmm = HMM(transition, emission, initial, transition_first=True, states=places, actions=[*moves])
    pay = np.array([int(place in goals) - (place in traps) for place in range(1, size + 1)])
    return Environment(hmm, pay / max(episode_length, 1), episode_length)
