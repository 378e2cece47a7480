"""The models that the two papers study."""

import numpy as np

from linmem.errors import InputError
from linmem.hmm import HMM


def casino(n_loaded: int = 1) -> HMM:
    """Paper A's dishonest casino: a fair die (state 0) and one to six loaded ones.

    Loaded die i shows face 7 − i half of the time. The paper prints the matrices for two loaded
    dice. The other sizes, and the stationary start, are our reconstruction.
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
    return HMM(transition, emission, states=states, symbols=list("123456"))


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
