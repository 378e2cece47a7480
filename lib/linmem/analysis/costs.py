"""How many numbers each memory keeps, and how much arithmetic it needs to update them.

A multiplication together with its addition counts as one operation. The counts are those of the
equations. They leave out turning an observation into log-likelihoods or other inputs, and turning
the state into probabilities.
"""

from typing import NamedTuple


class Cost(NamedTuple):
    """The numbers that a memory carries from step to step, and its operations in each step."""

    state_size: int
    operations: int


def filter_cost(name: str, n_states: int, *, has_record: bool = False) -> Cost:
    """A filter's cost. With `has_record`, the linearized one tracks the possible states."""
    n = n_states
    linear = Cost(n - 1, (n - 1) ** 2 + n - 1)  # A matrix product, and a bias.
    return {
        "bayes": Cost(n, n**2 + 3 * n),  # A matrix product, and a weighing, a sum and a division.
        "linearized": Cost(n, 2 * n**2 + 4 * n) if has_record else linear,
        "linearized_alone": linear,
        "exact": Cost(n, n),
        "alf": Cost(n, n),
        "kalman": Cost(n, n**2),
        "memoryless": Cost(0, n),
        "possible_states": Cost(n, n**2 + n),
    }[name]


def rung_cost(name: str, units: int) -> Cost:
    """The cost of a learned rung, once its matrix for the step is at hand."""
    for_each_unit = {
        "fixed": 2,  # Units turn in pairs.
        "gated": 1,
        "signed": 1,
        "householder": 4,  # A block has four units.
        "dense": units + 2,  # The state is also summed and divided.
        "gru": 3 * units + 3,  # There is a matrix for each of two gates and for the new value.
    }
    return Cost(units, units * for_each_unit[name])
