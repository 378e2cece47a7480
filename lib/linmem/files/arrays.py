"""Sequences from NumPy's arrays and files, from lists, and from data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import polars.selectors

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.cells import counting, rows_in
from linmem.files.grid import lined_up
from linmem.files.layout import ROWS_OR_COLUMNS
from linmem.files.names import pattern, role
from linmem.files.options import Found, Options
from linmem.files.tables import from_table
from linmem.files.text import Fault, listed, shown
from linmem.model.checks import MISSING, unmasked

_NOTHING = dict.fromkeys(map(str, (MISSING, float(MISSING), None, "<NA>")), "")


def from_object(data: Any, symbols: Alphabet, actions: Alphabet, given: Options) -> Found:
    """A frame, a dictionary of arrays, or anything like an array."""
    if isinstance(data, pl.LazyFrame | pl.DataFrame):
        frame = data.lazy().collect()
        return _from_polars(frame, frame.columns, symbols, actions, given)
    if hasattr(data, "iloc"):
        return _from_pandas(data, symbols, actions, given)
    arrays = data if isinstance(data, Mapping) else {"": data}
    return _from_arrays({str(name): arrays[name] for name in arrays}, symbols, actions, given)


def _from_polars(
    frame: pl.DataFrame, header: list[str], symbols: Alphabet, actions: Alphabet, given: Options
) -> Found:
    """A frame is read as its CSV file would be. CSV cannot hold a list or a Python object."""
    plain = frame.with_columns(
        pl.lit("…").alias(name) if kind.is_nested() or kind in (pl.Object, pl.Binary) else name
        for name, kind in frame.schema.items()
    ).with_columns(polars.selectors.duration().to_physical())
    return _from_csv(header, plain.write_csv(include_header=False), symbols, actions, given)


def _from_pandas(frame: Any, symbols: Alphabet, actions: Alphabet, given: Options) -> Found:
    """An index is a column if it has a name or holds dates."""
    if frame.index.dtype.kind == "M" and not frame.index.name:
        frame = frame.rename_axis("date")
    if frame.ndim == 1 and not any(frame.index.names):
        return _from_arrays({"": frame}, symbols, actions, given)
    frame = frame.to_frame(frame.name or "symbol") if frame.ndim == 1 else frame
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    header = list(map(str, frame.columns))
    if header == counting(len(header)) and given.symbol_column is None:
        _refuse_tall(frame.shape, given)
    text = frame.to_csv(header=False, index=False, lineterminator="\n")
    return _from_csv(header, text, symbols, actions, given)


def _from_csv(
    header: list[str], text: str, symbols: Alphabet, actions: Alphabet, given: Options
) -> Found:
    rows = rows_in(text.replace("\r", " "), ",") if text else []
    table = lined_up([name.strip() for name in header], rows)
    given = given._replace(blank_lines=given.blank_lines or "missing")
    return from_table(table, symbols, actions, given)


def _from_arrays(
    arrays: Mapping[str, Any], symbols: Alphabet, actions: Alphabet, given: Options
) -> Found:
    """Arrays by name: the symbols, with perhaps hmmlearn's `lengths`; or a sequence each."""
    names, wanted = [name for name in arrays if name != "lengths"], given.symbol_column
    if len(names) > 1 and wanted is None:  # An archive may list the alphabet too.
        names = [n for n in names if n != "symbols" or not _is_alphabet(arrays[n], symbols)]
    if len(names) > 1 and (absent := [column for column in given.columns if column not in names]):
        raise Fault(f"there is no array {shown(absent[0])}. Give one of {listed(names)}.")
    named = [n for n in names if (n == wanted if wanted else role(n) == "symbol")]
    are_numbered = len(patterns := set(map(pattern, names))) == 1 and None not in patterns
    if len(names) > 1 and not named and (given.wide or are_numbered):
        _refuse_lengths(arrays)
        found = [Observed(name, _indices(arrays[name], symbols, name)) for name in names]
        return found, f"from the arrays {listed(names)}"
    if len(names) != 1 and len(named) != 1:
        raise Fault(
            f"it holds the arrays {listed(arrays)}. Name the symbols' with --symbol-column or, if "
            "each is a sequence, give --wide."
        )
    (name,) = named or names
    acted = next((n for n in names if n == given.action_column or role(n) == "action"), None)
    if not named and given.columns:
        _refuse_lengths(arrays)
        if (values := _array(arrays[name])).ndim != 2:
            raise Fault("this array has no columns. Leave out the options that name one.")
        frame, header = pl.DataFrame(list(map(_words, values.T))), [""] * values.shape[1]
        return _from_polars(frame, header, _for(values, symbols), _for(values, actions), given)
    others = [n for n in names if n not in (name, acted)]
    if any(n == given.sequence_column or role(n) == "sequence" for n in others):
        _refuse_lengths(arrays)
    elif others and ("lengths" in arrays or not _is_one_column(arrays[name])):
        others = []
    if others:  # They may say which sequence each symbol is in, or when it was seen.
        values = _array(arrays[name])
        columns = {n: x.ravel() for n in names if (x := _array(arrays[n])).size == values.size}
        frame = pl.DataFrame({n: _words(column) for n, column in columns.items()})
        actions = _for(columns[acted], actions) if acted in columns else actions
        return _from_polars(frame, frame.columns, _for(values, symbols), actions, given)

    parts = _sequences(arrays[name], arrays.get("lengths"), symbols, given)
    taken: list = [None] * len(parts)
    if acted:
        if not actions.names or np.shape(arrays[acted]) != np.shape(arrays[name]):
            raise Fault(f"{acted!r} needs a model with actions, and the shape of {name!r}.")
        taken = _sequences(arrays[acted], arrays.get("lengths"), actions, given)
    source = f"from the array {name!r}" if name else "from an array"
    source += ", one to each row" if len(parts) > 1 and "lengths" not in arrays else ""
    source += f", with actions from {acted!r}" if acted else ""
    if rest := [n for n in arrays if n not in (name, acted, "lengths")]:
        source += f"; ignored {listed(rest)}"
    return [Observed(str(i), *x) for i, x in enumerate(zip(parts, taken, strict=True), 1)], source


def _is_one_column(values: Any) -> bool:
    rows = values if isinstance(values, list | tuple) else np.atleast_1d(values)[:1]
    return not any(hasattr(row, "__len__") and np.size(row) > 1 for row in rows)


def _is_alphabet(values: Any, symbols: Alphabet) -> bool:
    return symbols.named and _words(_array(values).ravel()[:100_000]) == list(symbols.names)


def _refuse_lengths(arrays: Mapping[str, Any]) -> None:
    if "lengths" in arrays:
        raise Fault("the sequences are told apart both by `lengths` and otherwise. Keep one way.")


def _refuse_tall(shape: tuple[int, ...], given: Options) -> None:
    if shape[0] > shape[1] > 1 and not given.wide:
        raise Fault(f"it has the shape {shape}, so time may run down it. {ROWS_OR_COLUMNS}")


def _sequences(values: Any, lengths: Any, alphabet: Alphabet, given: Options) -> list[np.ndarray]:
    rows = [_array(row) for row in values[:1]] if isinstance(values, list | tuple) else []
    if lengths is None and rows and rows[0].ndim:
        rows = [_array(row) for row in values]
        if any(row.size > 1 for row in rows):
            return [_indices(row, alphabet, str(i)) for i, row in enumerate(rows, start=1)]
    values = _array(values)
    if values.ndim == 2 and (values.shape[1] > 1 or given.wide):
        if lengths is None:
            _refuse_tall(values.shape, given)
        ends = [values.shape[1]] * len(values) if lengths is None else np.ravel(lengths)
        if len(ends) != len(values) or not np.isin(ends, np.arange(values.shape[1]) + 1).all():
            raise Fault("`lengths` does not fit the rows. Give each row's number of symbols.")
        return [
            _indices(x[: int(n)], alphabet, str(i + 1))
            for i, (x, n) in enumerate(zip(values, ends, strict=True))
        ]
    flat = _indices(values, alphabet, "1")
    ends = np.ravel(len(flat) if lengths is None else lengths)
    if (
        ends.dtype.kind not in "iuf"
        or (ends % 1).any()
        or ends.sum() != len(flat)
        or ends.min() < 1
    ):
        raise Fault(f"`lengths` must be positive whole numbers that add up to {len(flat):,}.")
    return np.split(flat, np.cumsum(ends[:-1], dtype=int))


def _array(values: Any) -> np.ndarray:
    if np.ma.isMA(values) and values.dtype.kind not in "biuf":
        return np.where(values.mask, "", values.data.astype(str))
    try:
        values = np.asarray(unmasked(values))
    except ValueError:
        raise Fault(
            "its items are uneven. Give a list of symbols, or a list of such lists."
        ) from None
    return values.astype(int) if values.dtype == bool else values


def _words(values: np.ndarray) -> list[str]:
    items = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in values.tolist())
    return [x if isinstance(x, str) else _NOTHING.get(str(x), str(x)) for x in items]


def _for(values: np.ndarray, alphabet: Alphabet) -> Alphabet:
    """Numbers stand for names if the model's names are numbers, and are indices otherwise."""
    is_text = values.dtype.kind in "SU" or (
        values.dtype == object and any(isinstance(x, str | bytes) for x in values.flat)
    )
    if is_text or any(name.lstrip("-").isdigit() for name in alphabet.names):
        return alphabet
    return Alphabet(alphabet.kind, None, len(alphabet.names))


def _indices(values: Any, alphabet: Alphabet, name: str) -> np.ndarray:
    values = _array(values)
    if values.size == 0 or values.ndim == 0 or values.size != len(values):
        raise Fault(f"sequence {name} has the shape {values.shape}. Give a flat list of symbols.")
    alphabet = _for(values, alphabet)
    values = np.array(_words(values.ravel())) if values.dtype == object else values.ravel()
    distinct, codes = np.unique(values, return_inverse=True)
    words = _words(distinct)
    indices = alphabet.indices(words)[codes]
    for at in np.flatnonzero(indices == Alphabet.UNKNOWN)[:1]:
        raise Fault(f"in sequence {name} at position {at + 1}, {alphabet.why(words[codes[at]])}")
    return indices
