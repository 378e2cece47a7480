"""Looking symbols up in a table that has a column for each, and perhaps a copy for each action."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from linmem.model.checks import MISSING, in_range

Table = Float[Array, "*actions rows columns"]


def lookup(table: Table, observation: Array, action: Array | None = None) -> Float[Array, " rows"]:
    """An observation's column of a table; zeros if it is missing, and NaNs if it is invalid."""
    valid = in_range("symbol", observation, table.shape[-1])
    valid &= action is None or in_range("action", action, len(table))
    missing = observation == MISSING
    symbol = jnp.where(missing, 0, observation).astype(int)
    column = table[:, symbol] if action is None else table[action, :, symbol]
    return jnp.where(valid, jnp.where(missing, 0, column), jnp.nan)


def columns(table: Table, missing: float) -> Callable:
    """`lookup` for one step of a batch: a function from symbols and actions to `(rows, batch)`."""
    n_rows, n_symbols = table.shape[-2:]
    padded = jnp.concatenate([table, jnp.full_like(table[..., :1], missing)], axis=-1)
    flat = jnp.moveaxis(padded, -2, 0).reshape(n_rows, -1)

    def pick(symbols: Int[Array, " batch"], actions: Int[Array, " batch"] | None) -> Array:
        index = jnp.where(symbols == MISSING, n_symbols, symbols)
        index = index if actions is None else index + actions * (n_symbols + 1)
        return flat.at[:, index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return pick
