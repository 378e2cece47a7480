"""Independent streams of randomness, so that nothing is ever scored on data that it was fit to."""

from typing import Literal, get_args

import jax
from jaxtyping import PRNGKeyArray

Purpose = Literal["test", "fit", "training", "weights", "illustration"]


def stream(seed: int, purpose: Purpose) -> PRNGKeyArray:
    """The key for one purpose. Methods that share a seed see the same data for it."""
    return jax.random.fold_in(jax.random.key(seed), get_args(Purpose).index(purpose))
