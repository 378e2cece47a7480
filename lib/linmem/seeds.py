"""From a seed to a random key."""

import jax
from jaxtyping import PRNGKeyArray

from linmem.errors import InputError


def seed_key(seed: int) -> PRNGKeyArray:
    """`jax.random.key(seed)`, but with all 64 bits of a large seed, of which JAX would keep 32.

    Raises:
        InputError: The seed does not fit in 64 bits.
    """
    if isinstance(seed, jax.Array) or -(2**31) <= seed < 2**32:
        return jax.random.key(seed)
    if not -(2**63) <= seed < 2**63:
        raise InputError(f"The seed is {seed}. Give a whole number below 2**63 in size.")
    with jax.enable_x64():
        return jax.random.key(seed)
