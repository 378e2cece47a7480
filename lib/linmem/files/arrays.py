"""Sequences from NumPy's arrays and files, from lists, and from data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.layout import Options, numbered_alike, role
from linmem.files.tables import Found, from_table
from linmem.files.text import Fault, listed, shown
from linmem.model.checks import MISSING, unmasked
from linmem.model.hmm import HMM

_NOTHING = dict.fromkeys(map(str, (MISSING, float(MISSING), None, "<NA>")), "")


def from_frame(frame: Any, symbols: Alphabet, hmm: HMM, given: Options) -> Found:
    """A pandas or Polars frame, read as its CSV file would be. An index with a name is a column."""
    if hasattr(frame, "iter_rows"):
        cells = frame.fill_nan(None).iter_rows()
    else:
        frame = frame.to_frame(frame.name or "symbol") if frame.ndim == 1 else frame
        if levels := [name for name in frame.index.names if name and name not in frame.columns]:
            frame = frame.reset_index(levels)
        if list(frame.columns) == list(range(frame.shape[1])) and given.symbol is None:
            _refuse_tall(frame.shape, given)
        cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    rows = enumerate((["" if x is None else str(x) for x in row] for row in cells), start=1)
    return from_table(list(map(str, frame.columns)), rows, symbols, hmm, given)


def from_arrays(arrays: Mapping[str, Any], symbols: Alphabet, hmm: HMM, given: Options) -> Found:
    """Arrays by name: the symbols, with perhaps hmmlearn's `lengths`; or a sequence each."""
    names = [name for name in arrays if name != "lengths"]
    if len(names) > 1 and given.symbol is None:  # An archive may list the alphabet too.
        names = [n for n in names if n != "symbols" or not _is_alphabet(arrays[n], symbols)]
    wanted = [column for column in (given.symbol, given.sequence, given.action) if column]
    if len(names) > 1 and (absent := [column for column in wanted if column not in names]):
        raise Fault(f"there is no array {shown(absent[0])}. Give one of {listed(names)}.")
    named = [n for n in names if (n == given.symbol if given.symbol else role(n) == "symbol")]
    if len(names) > 1 and not named and (given.wide or len(numbered_alike(names)) == len(names)):
        _refuse_lengths(arrays)
        found = [Observed(name, _indices(arrays[name], symbols, name)) for name in names]
        return found, f"from the arrays {listed(names)}"
    if len(names) != 1 and len(named) != 1:
        raise Fault(
            f"it holds the arrays {listed(arrays)}. Name the symbols' with --symbol-column or, if "
            "each is a sequence, give --wide."
        )
    (name,) = named or names
    if not named and wanted:
        _refuse_lengths(arrays)
        if (table := _array(arrays[name])).ndim != 2:
            raise Fault("this array has no columns. Leave out the options that name one.")
        rows = enumerate((_words(row) for row in table), start=1)
        return from_table([""] * table.shape[1], rows, _for(table, symbols), hmm, given)
    if any(n == given.sequence or role(n) == "sequence" for n in names if n != name):
        _refuse_lengths(arrays)
        values = _array(arrays[name])
        columns = {n: x for n in names if (x := _array(arrays[n])).size == values.size}
        rows = map(list, zip(*(_words(x.ravel()) for x in columns.values()), strict=True))
        return from_table([*columns], enumerate(rows, 1), _for(values, symbols), hmm, given)

    acted = next((n for n in names if n == given.action or role(n) == "action"), None)
    parts = _sequences(arrays[name], arrays.get("lengths"), symbols, given)
    actions: list = [None] * len(parts)
    if acted:
        if not hmm.n_actions or np.shape(arrays[acted]) != np.shape(arrays[name]):
            raise Fault(f"{acted!r} needs a model with actions, and the shape of {name!r}.")
        alphabet = Alphabet("action", hmm.actions, hmm.n_actions)
        actions = _sequences(arrays[acted], arrays.get("lengths"), alphabet, given)
    source = f"from the array {name!r}" if name else "from an array"
    source += ", one to each row" if len(parts) > 1 and "lengths" not in arrays else ""
    source += f", with actions from {acted!r}" if acted else ""
    source += (
        f"; ignored {listed(rest)}"
        if (rest := [n for n in arrays if n not in (name, acted, "lengths")])
        else ""
    )
    return [Observed(str(i), *x) for i, x in enumerate(zip(parts, actions, strict=True), 1)], source


def _is_alphabet(values: Any, symbols: Alphabet) -> bool:
    return symbols.named and _words(_array(values).ravel()[:100_000]) == list(symbols.names)


def _refuse_lengths(arrays: Mapping[str, Any]) -> None:
    if "lengths" in arrays:
        raise Fault("the sequences are told apart both by `lengths` and otherwise. Keep one way.")


def _refuse_tall(shape: tuple[int, ...], given: Options) -> None:
    if shape[0] > shape[1] > 1 and not given.wide:
        raise Fault(
            f"it has the shape {shape}, so time may run down its columns. If each row is a "
            "sequence, give --wide. Or transpose it, or give --symbol-column."
        )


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
    distinct, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    table = np.zeros(len(distinct), np.int32)
    for index in np.argsort(firsts):
        try:
            table[index] = alphabet[_words(distinct[index : index + 1])[0]]
        except Fault as fault:
            raise Fault(f"in sequence {name} at position {firsts[index] + 1}, {fault}") from None
    return table[inverse]
