"""From one array or list to sequences of symbols, measurements or counts."""

from typing import Any

import numpy as np
import polars as pl
import polars.selectors

from linmem.files.alphabet import Alphabet
from linmem.files.cells import encoded
from linmem.files.grid import Block
from linmem.files.layout import ROWS_OR_COLUMNS
from linmem.files.numbers import NotNumbers, Numbers, reader
from linmem.files.options import Options
from linmem.files.text import Fault
from linmem.model.checks import MISSING, unmasked

_NOTHING = dict.fromkeys(map(str, (MISSING, float(MISSING), None, "<NA>")), "")


def refuse_tall(shape: tuple[int, ...], given: Options) -> None:
    if shape[0] > shape[1] > 1 and not given.wide:
        raise Fault(f"it has the shape {shape}, so time may run down it. {ROWS_OR_COLUMNS}")


def sequences_in(
    values: Any, lengths: Any, alphabet: Alphabet | Numbers, given: Options
) -> list[np.ndarray]:
    rows = [as_array(row) for row in values[:1]] if isinstance(values, list | tuple) else []
    if isinstance(alphabet, Numbers):
        axes = 1 + rows[0].ndim if rows else as_array(values).ndim
        if alphabet.is_vector or axes == 3:
            return _vectors(values, axes, lengths, alphabet, given)
    if lengths is None and rows and rows[0].ndim:
        rows = [as_array(row) for row in values]
        if any(row.size > 1 for row in rows):
            return [
                one_sequence(row, alphabet, str(i), given) for i, row in enumerate(rows, start=1)
            ]
    values = as_array(values)
    if values.ndim == 2 and (values.shape[1] > 1 or given.wide):
        if lengths is None:
            refuse_tall(values.shape, given)
        ends = [values.shape[1]] * len(values) if lengths is None else np.ravel(lengths)
        if len(ends) != len(values) or not np.isin(ends, np.arange(values.shape[1]) + 1).all():
            raise Fault("`lengths` does not fit the rows. Give each row's number of steps.")
        return [
            one_sequence(x[: int(n)], alphabet, str(i + 1), given)
            for i, (x, n) in enumerate(zip(values, ends, strict=True))
        ]
    return _cut(one_sequence(values, alphabet, "1", given), lengths)


def _vectors(values: Any, axes: int, lengths: Any, numbers: Numbers, given: Options) -> list:
    """A sequence with a row for each step, or several such along a first axis or in a list."""
    if axes < 3:
        return _cut(_floats(as_array(values), numbers, "1", given), lengths)
    if (
        numbers.is_vector
        and np.shape(values[0]) == (numbers.width,) * 2
        and hasattr(values, "ndim")
    ):
        raise Fault("time could run along its first or second axis. Give a list of sequences.")
    parts = [_floats(as_array(x), numbers, str(i), given) for i, x in enumerate(values, start=1)]
    ends = list(map(len, parts)) if lengths is None else np.ravel(lengths).tolist()
    if len(ends) != len(parts) or any(
        end not in range(1, len(part) + 1) for end, part in zip(ends, parts, strict=True)
    ):
        raise Fault("`lengths` does not fit the sequences. Give each one's number of steps.")
    return [part[: int(end)] for end, part in zip(ends, parts, strict=True)]


def _cut(flat: np.ndarray, lengths: Any) -> list[np.ndarray]:
    """Sequences that lie end to end, as hmmlearn takes them."""
    ends = np.ravel(len(flat) if lengths is None else lengths)
    if (
        ends.dtype.kind not in "iuf"
        or (ends % 1).any()
        or ends.sum() != len(flat)
        or ends.min() < 1
    ):
        raise Fault(f"`lengths` must be positive whole numbers that add up to {len(flat):,}.")
    return np.split(flat, np.cumsum(ends[:-1], dtype=int))


def as_array(values: Any) -> np.ndarray:
    if np.ma.isMA(values) and values.dtype.kind not in "biuf":
        return np.where(values.mask, "", values.data.astype(str))
    try:
        values = np.asarray(unmasked(values))
    except ValueError:
        raise Fault(
            "its items are uneven. Give a list of observations, or a list of such lists."
        ) from None
    return values.astype(int) if values.dtype == bool else values


def as_words(values: np.ndarray) -> list[str]:
    items = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in values.tolist())
    return [x if isinstance(x, str) else _NOTHING.get(str(x), str(x)) for x in items]


def alphabet_for(values: np.ndarray, alphabet: Any) -> Any:
    """Numbers stand for names if the model's names are numbers, and are indices otherwise."""
    if isinstance(alphabet, Numbers) or alphabet.is_open:
        return alphabet
    is_text = values.dtype.kind in "SU" or (
        values.dtype == object and any(isinstance(x, str | bytes) for x in values.flat)
    )
    if is_text or any(name.lstrip("-").isdigit() for name in alphabet.names):
        return alphabet
    return Alphabet(alphabet.kind, None, len(alphabet.names))


def one_sequence(
    values: Any, alphabet: Alphabet | Numbers, name: str, given: Options
) -> np.ndarray:
    values = as_array(values)
    if isinstance(alphabet, Numbers):
        return _floats(values, alphabet, name, given)
    if values.size == 0 or values.ndim == 0 or values.size != len(values):
        raise Fault(f"sequence {name} has the shape {values.shape}. Give a flat list of symbols.")
    symbols: Alphabet = alphabet_for(values, alphabet)
    values = np.array(as_words(values.ravel())) if values.dtype == object else values.ravel()
    distinct, codes = np.unique(values, return_inverse=True)
    words = as_words(distinct)
    indices = symbols.indices(words)[codes]
    for at in np.flatnonzero(indices == Alphabet.UNKNOWN)[:1]:
        raise Fault(f"in sequence {name} at position {at + 1}, {symbols.why(words[codes[at]])}")
    return indices


def _floats(values: np.ndarray, numbers: Numbers, name: str, given: Options) -> np.ndarray:
    """One sequence of measurements or counts, with NaN for what is missing."""
    width = values.size // len(values) if values.ndim and values.size else 0
    if not width or (numbers.shape is not None and width != numbers.width):
        wanted = f"(steps, {numbers.width})" if numbers.is_vector else "(steps,)"
        raise Fault(f"sequence {name} has the shape {values.shape}. Give it the shape {wanted}.")
    if values.dtype.kind in "iuf":
        found = np.where(values == np.int64(MISSING), np.nan, values.astype(float)).ravel()
    else:
        words, codes = encoded(pl.Series(as_words(values.ravel()), dtype=pl.String))
        block = Block(words, codes.reshape(-1, width), range(1, len(values) + 1))
        try:
            found = reader([block], numbers, given.decimal)(block)[codes]
        except NotNumbers:
            raise
        except Fault as fault:
            raise Fault(f"in sequence {name} at position {fault.line}, {fault}") from None
    if wrong := numbers.first_wrong(found):
        at, why = wrong
        raise Fault(f"in sequence {name} at position {at // width + 1}, {found[at]:g} {why}")
    return found.reshape(-1, width) if width > 1 else found
