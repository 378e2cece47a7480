"""Independent streams of randomness, so that nothing is ever scored on data that it was fit to."""

from typing import Literal, get_args

import jax
from jaxtyping import PRNGKeyArray

from linmem.errors import unknown

Purpose = Literal["test", "fit", "training", "weights", "illustration"]


def key_for(seed: int, purpose: Purpose) -> PRNGKeyArray:
    """The random key that a seed gives to one purpose. `sweep` takes its keys from here.

    Args:
        seed: Any whole number from 0.
        purpose: "test", "fit", "training", "weights" or "illustration".
    """
    if purpose not in get_args(Purpose):
        raise unknown("purpose", purpose, get_args(Purpose))
    return jax.random.fold_in(jax.random.key(seed), get_args(Purpose).index(purpose))
