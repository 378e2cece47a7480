"""Sequences from NumPy's arrays and files, from lists, and from data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import polars.selectors

from linmem.files.alphabet import Alphabet
from linmem.files.cells import counting, rows_in
from linmem.files.grid import lined_up
from linmem.files.names import pattern, role
from linmem.files.numbers import Numbers
from linmem.files.options import Found, Options
from linmem.files.tables import from_table
from linmem.files.text import Fault, listed, shown
from linmem.files.values import (
    alphabet_for,
    as_array,
    as_words,
    one_sequence,
    refuse_tall,
    sequences_in,
)
from linmem.model.observed import Observed


def from_object(data: Any, symbols: Alphabet | Numbers, actions: Alphabet, given: Options) -> Found:
    """A frame, a dictionary of arrays, or anything like an array."""
    if isinstance(data, pl.LazyFrame | pl.DataFrame):
        frame = data.lazy().collect()
        return _from_polars(frame, frame.columns, symbols, actions, given)
    if hasattr(data, "iloc"):
        return _from_pandas(data, symbols, actions, given)
    arrays = data if isinstance(data, Mapping) else {"": data}
    return _from_arrays({str(name): arrays[name] for name in arrays}, symbols, actions, given)


def _from_polars(
    frame: pl.DataFrame,
    header: list[str],
    symbols: Alphabet | Numbers,
    actions: Alphabet,
    given: Options,
) -> Found:
    """A frame is read as its CSV file would be. CSV cannot hold a list or a Python object."""
    plain = frame.with_columns(
        pl.lit("…").alias(name) if kind.is_nested() or kind in (pl.Object, pl.Binary) else name
        for name, kind in frame.schema.items()
    ).with_columns(polars.selectors.duration().to_physical())
    return _from_csv(header, plain.write_csv(include_header=False), symbols, actions, given)


def _from_pandas(
    frame: Any, symbols: Alphabet | Numbers, actions: Alphabet, given: Options
) -> Found:
    """An index is a column if it has a name or holds dates."""
    if frame.index.dtype.kind == "M" and not frame.index.name:
        frame = frame.rename_axis("date")
    if frame.ndim == 1 and not any(frame.index.names):
        return _from_arrays({"": frame}, symbols, actions, given)
    frame = frame.to_frame(frame.name or "symbol") if frame.ndim == 1 else frame
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    header = list(map(str, frame.columns))
    if header == counting(len(header)) and given.symbol_column is None and not symbols.shape:
        refuse_tall(frame.shape, given)
    text = frame.to_csv(header=False, index=False, lineterminator="\n")
    return _from_csv(header, text, symbols, actions, given)


def _from_csv(
    header: list[str], text: str, symbols: Alphabet | Numbers, actions: Alphabet, given: Options
) -> Found:
    rows = rows_in(text.replace("\r", " "), ",") if text else []
    table = lined_up([name.strip() for name in header], rows)
    given = given._replace(blank_lines=given.blank_lines or "missing")
    return from_table(table, symbols, actions, given)


def _from_arrays(
    arrays: Mapping[str, Any], symbols: Alphabet | Numbers, actions: Alphabet, given: Options
) -> Found:
    """Arrays by name: the symbols, with perhaps hmmlearn's `lengths`; or a sequence each."""
    names, wanted = [name for name in arrays if name != "lengths"], given.symbol_column
    if len(names) > 1 and wanted is None:  # An archive may list the alphabet too.
        names = [n for n in names if n != "symbols" or not _is_alphabet(arrays[n], symbols)]
    if len(names) > 1 and (absent := [column for column in given.columns if column not in names]):
        raise Fault(f"there is no array {shown(absent[0])}. Give one of {listed(names)}.")
    if len(names) > 1 and len(given.observed) > 1:  # Each entry of a vector has its own array.
        _refuse_lengths(arrays)
        size = as_array(arrays[str(given.observed[0])]).size
        return _as_table(arrays, names, size, symbols, actions, given)
    named = [n for n in names if (n == wanted if wanted else role(n) == "symbol")]
    are_numbered = len(patterns := set(map(pattern, names))) == 1 and None not in patterns
    if len(names) > 1 and not named and (given.wide or are_numbered):
        _refuse_lengths(arrays)
        found = [Observed(name, one_sequence(arrays[name], symbols, name, given)) for name in names]
        return found, f"from the arrays {listed(names)}"
    if len(names) != 1 and len(named) != 1:
        raise Fault(
            f"it holds the arrays {listed(arrays)}. Name the one with the observations with "
            "--column (--symbol-column) or, if each is a sequence, give --wide."
        )
    (name,) = named or names
    acted = next((n for n in names if n == given.action_column or role(n) == "action"), None)
    if not named and given.columns:
        _refuse_lengths(arrays)
        if (values := as_array(arrays[name])).ndim != 2:
            raise Fault("this array has no columns. Leave out the options that name one.")
        frame, header = pl.DataFrame(list(map(as_words, values.T))), [""] * values.shape[1]
        return _from_polars(
            frame, header, alphabet_for(values, symbols), alphabet_for(values, actions), given
        )
    others = [n for n in names if n not in (name, acted)]
    if any(n == given.sequence_column or role(n) == "sequence" for n in others):
        _refuse_lengths(arrays)
    elif others and ("lengths" in arrays or not _is_one_column(arrays[name])):
        others = []
    if others:  # They may say which sequence each symbol is in, or when it was seen.
        values = as_array(arrays[name])
        actions = alphabet_for(as_array(arrays[acted]), actions) if acted else actions
        if isinstance(symbols, Numbers) and symbols.is_vector and values.ndim == 2:
            entries = {f"{name}[{i}]": column for i, column in enumerate(values.T)}
            arrays, values = {n: arrays[n] for n in names if n != name} | entries, values[:, 0]
            names, given = list(arrays), given._replace(symbol_column=tuple(entries))
        return _as_table(arrays, names, values.size, alphabet_for(values, symbols), actions, given)

    parts = sequences_in(arrays[name], arrays.get("lengths"), symbols, given)
    taken: list = [None] * len(parts)
    if acted:
        if actions.names or actions.is_open:
            taken = sequences_in(arrays[acted], arrays.get("lengths"), actions, given)
        if [np.shape(each) for each in taken] != [part.shape[:1] for part in parts]:
            raise Fault(f"{acted!r} needs a model with actions, and the shape of {name!r}.")
    source = f"from the array {name!r}" if name else "from an array"
    source += ", one to each row" if len(parts) > 1 and "lengths" not in arrays else ""
    source += f", with actions from {acted!r}" if acted else ""
    if rest := [n for n in arrays if n not in (name, acted, "lengths")]:
        source += f"; ignored {listed(rest)}"
    return [Observed(str(i), *x) for i, x in enumerate(zip(parts, taken, strict=True), 1)], source


def _as_table(
    arrays: Mapping[str, Any],
    names: list[str],
    size: int,
    symbols: Alphabet | Numbers,
    actions: Alphabet,
    given: Options,
) -> Found:
    """The arrays that have one size, read as the columns of a table."""
    columns = {n: x.ravel() for n in names if (x := as_array(arrays[n])).size == size}
    frame = pl.DataFrame({n: as_words(column) for n, column in columns.items()})
    return _from_polars(frame, frame.columns, symbols, actions, given)


def _is_one_column(values: Any) -> bool:
    rows = values if isinstance(values, list | tuple) else np.atleast_1d(values)[:1]
    return not any(hasattr(row, "__len__") and np.size(row) > 1 for row in rows)


def _is_alphabet(values: Any, symbols: Alphabet | Numbers) -> bool:
    is_named = isinstance(symbols, Alphabet) and symbols.named
    return is_named and as_words(as_array(values).ravel()[:100_000]) == list(symbols.names)


def _refuse_lengths(arrays: Mapping[str, Any]) -> None:
    if "lengths" in arrays:
        raise Fault("the sequences are told apart both by `lengths` and otherwise. Keep one way.")
