"""Checks on the arrays that users hand in: probabilities, names and observations."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float64, Int

from linmem.errors import InputError

MISSING = int(np.iinfo(np.int32).min)  # An observation that was not made. A -1 is an error.
ROUNDING = 5e-3 + 1e-12  # A row that misses a sum of 1 by more than this is refused.
_SILENT_ROUNDING = 1e-5 + 1e-12


def traced(*values: Any) -> bool:
    """Whether any of these is traced by `jit`, `vmap` or `grad`, so its values are unknown."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def frozen(*arrays: Any) -> bool:
    """Whether arrays are read-only NumPy ones, as a model's are until JAX rebuilds it."""
    return all(isinstance(array, np.ndarray) and not array.flags.writeable for array in arrays)


def numbers(name: str, values: Any) -> Any:
    """A float64 copy of nested lists or of an array; a JAX array, if they are traced."""
    try:
        if not np.iscomplexobj(values):
            return np.array(values, dtype=np.float64)
    except jax.errors.JAXTypeError:
        return jnp.asarray(values, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(_why_not_numbers(name, values) or f"{name}: {error}.") from None
    raise InputError(f"{name} holds complex numbers. Give real ones.")


def _why_not_numbers(name: str, values: Any) -> str | None:
    if not isinstance(values, list | tuple | np.ndarray):
        try:
            float(values)
        except (TypeError, ValueError, OverflowError):
            return f"{name} is {values!r:.40}, which is not a number. Give numbers."
        return None
    for index, row in enumerate(values):
        if reason := _why_not_numbers(f"{name}[{index}]", row):
            return reason
        if np.shape(row) != np.shape(values[0]):
            return (
                f"{name} row {index} has {np.size(row)} entries, but row 0 has "
                f"{np.size(values[0])}. Give every row the same length."
            )
    return None


def distributions(name: str, rows: Float64[np.ndarray, "..."]) -> Float64[np.ndarray, "..."]:
    """Rows of probabilities, rescaled where they miss a sum of 1 by rounding alone."""
    if traced(rows):
        return rows

    def row(index: Sequence[int]) -> str:
        if len(index) == 2:
            return f"{name} row {index[1]} of action {index[0]}"
        return f"{name} row {index[0]}" if len(index) else name

    if len(wrong := np.argwhere(~(np.isfinite(rows) & (rows >= 0)))):
        *index, column = wrong[0]
        raise InputError(
            f"{row(index)} holds {rows[*index, column]:g} at position {column} (counting from 0). "
            "Probabilities must lie between 0 and 1."
        )
    with np.errstate(over="ignore"):
        sums, transposed = rows.sum(-1), _looks_transposed(rows)
    misses = np.abs(sums - 1)
    suspects = np.where(transposed[..., None], misses, 0) if transposed.any() else misses
    worst = np.unravel_index(suspects.argmax(), misses.shape)
    fault = f"{row([int(i) for i in worst])} sums to {sums[worst]:.12g}"
    if transposed.any():
        raise InputError(
            f"{fault} but its columns to 1: it looks transposed. Transpose it or, if it is the "
            "right way round, make its rows sum to 1."
        )
    if misses[worst] > ROUNDING:
        raise InputError(f"{fault} (counting from 0). Make it sum to 1.")
    if misses[worst] > _SILENT_ROUNDING:
        warnings.warn(f"{fault}. Taking that for rounding, rows were rescaled.", stacklevel=4)
    return rows / sums[..., None]


def _looks_transposed(rows: Float64[np.ndarray, "..."]) -> np.ndarray:
    """For each matrix, whether its columns sum to 1 far more nearly than its rows do."""
    if rows.ndim == 1:
        return np.array(False)
    by_rows, by_columns = (np.abs(rows.sum(axis) - 1).max(-1) for axis in (-1, -2))
    from_float32 = (rows == rows.astype(np.float32)).all()
    arithmetic = max(4, rows.shape[-1]) * np.finfo(np.float32 if from_float32 else np.float64).eps
    allowed = np.where(by_rows > ROUNDING, ROUNDING, by_rows / 10)
    return (by_rows > arithmetic) & (by_columns <= allowed)


def names(kind: str, given: Sequence[Any] | None, count: int) -> tuple[str, ...] | None:
    """One distinct name for each of `count` items, or None if they are unnamed."""
    if given is None:
        return None
    listed = tuple(str(name) for name in given)
    if len(listed) != count:
        raise InputError(f"{kind} lists {len(listed)} names, but there are {count}. Name each one.")
    for name, uses in Counter(listed).items():
        if uses > 1:
            raise InputError(f"{kind} lists {name!r} {uses} times. Give each its own name.")
    return listed


def unmasked(values: Any, missing: float = MISSING) -> Any:
    """A masked array with `missing` under its mask. Anything else is left as it is."""
    if np.ma.isMA(values):
        return np.where(values.mask, np.asarray(missing), values.data)
    return values


def indices(kind: str, values: Any, count: int, *, may_miss: bool = False) -> Int[Array, "..."]:
    """Whole numbers below `count`. JAX itself would wrap or clamp any others in silence."""
    if isinstance(values, jax.core.Tracer):
        wrong = (values < 0) | (values >= count) | (values != jnp.round(values))
        wrong &= ~(may_miss & (values == MISSING))
        message = f"A value among the {kind}s is not a whole number from 0 to {count - 1}."
        return eqx.error_if(values, wrong, message).astype(jnp.int32)

    try:
        host = np.asarray(unmasked(values))
    except ValueError:
        raise InputError(
            f"The sequences of {kind}s differ in length. Pad them, and give `run` their `lengths`."
        ) from None
    if host.dtype.kind not in "biuf":
        raise InputError(f"The {kind}s must be numbers from 0 to {count - 1}, not names.")
    if host.dtype.kind == "f" or (host.size and not 0 <= host.min() <= host.max() < count):
        right = (host >= 0) & (host < count) & (host == np.round(host))
        right |= may_miss & (host == np.int64(MISSING))
        if not right.all():
            where = np.argwhere(~right)[0]
            from_one = host.min() >= 1 and host.max() == count
            hint = f" The {kind}s seem to count from 1: subtract 1." if from_one else ""
            raise InputError(
                f"The {kind} {host[*where]} at position {where.tolist()} is out of range: "
                f"the model's {kind}s are the whole numbers from 0 to {count - 1}.{hint}"
            )
    return jnp.asarray(values if isinstance(values, jax.Array) else host.astype(np.int32), "int32")


def measurements(values: Any, *, may_be_impossible: bool = False) -> Float[Array, "..."]:
    """Finite numbers, or NaN where one is missing. A log-likelihood `may_be_impossible`: −∞."""
    limit = jnp.finfo(jnp.result_type(float)).max

    def is_wrong(x: Any) -> Any:
        too_large = (x > limit) if may_be_impossible else (abs(x) > limit)
        return too_large | (x == MISSING)

    rule = "A measurement must be finite in the precision in use, or NaN if it is missing."
    return _floats(values, is_wrong, rule)


def counts(values: Any) -> Float[Array, "..."]:
    """Whole numbers from 0, as floats, or NaN where one is missing."""
    rule = "A count must be a whole number that is not negative, or NaN if it is missing."
    return _floats(values, lambda x: (x < 0) | (x == np.inf) | (abs(x - x.round()) > 0), rule)


def _floats(values: Any, is_wrong: Callable, rule: str) -> Float[Array, "..."]:
    if traced(values):
        values = jnp.asarray(values, float)
        return eqx.error_if(values, is_wrong(values), rule)
    try:
        host = np.asarray(unmasked(values, np.nan))
        host = host if host.dtype.kind == "f" else host.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            "The observations must be numbers, in sequences of one length. Pad sequences that "
            "differ in length, and give `run` their `lengths`."
        ) from None
    with np.errstate(invalid="ignore", over="ignore"):
        wrong = is_wrong(host)
    if wrong.any():
        where = np.argwhere(wrong)[0]
        raise InputError(f"The observation at position {where.tolist()} is {host[*where]}. {rule}")
    return jnp.asarray(values if isinstance(values, jax.Array) else host, float)


def action_indices(actions: Any, count: int, shape: tuple[int, ...]) -> Int[Array, "..."] | None:
    """One action for each observation if the model has actions, and none if it has none."""
    if actions is None:
        if count:
            raise InputError(f"The model has {count} actions. Give one for each observation.")
        return None
    if not count:
        raise InputError("Actions were given, but the model has none. Leave them out.")
    checked = indices("action", actions, count)
    if checked.shape != shape:
        raise InputError(f"actions is {checked.shape}. Give one for each observation: {shape}.")
    return checked


def in_range(kind: str, index: Any, count: int) -> Any:
    """Whether one step's traced symbol or action is valid. A concrete one must be."""
    if not traced(index):
        with jax.ensure_compile_time_eval():
            indices(kind, index, count, may_miss=kind == "symbol")
    valid = (index >= 0) & (index < count) & (index % 1 == 0)
    return valid | (index == MISSING) if kind == "symbol" else valid
