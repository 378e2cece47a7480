"""Sequences from NumPy's arrays and files, from lists, and from data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.layout import Options, numbered_alike, role
from linmem.files.tables import Found, from_table
from linmem.files.text import Fault, listed
from linmem.model.checks import MISSING, unmasked
from linmem.model.hmm import HMM

_NOTHING = dict.fromkeys(map(str, (MISSING, float(MISSING), None, "<NA>")), "")


def from_frame(frame: Any, symbols: Alphabet, hmm: HMM, given: Options) -> Found:
    """A pandas frame, read as its CSV file would be. An index with a name is a column."""
    frame = frame.reset_index() if any(frame.index.names) else frame
    cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    rows = enumerate((list(map(str, row)) for row in cells), start=1)
    return from_table(list(map(str, frame.columns)), rows, symbols, hmm, given)


def from_arrays(arrays: Mapping[str, Any], symbols: Alphabet, hmm: HMM, given: Options) -> Found:
    """Arrays by name: the symbols, with perhaps hmmlearn's `lengths`; or a sequence each."""
    names = [name for name in arrays if name != "lengths"]
    named = [n for n in names if (n == given.symbol if given.symbol else role(n) == "symbol")]
    if len(names) > 1 and not named and (given.wide or len(numbered_alike(names)) == len(names)):
        found = [Observed(name, _indices(arrays[name], symbols, name)) for name in names]
        return found, f"from the arrays {listed(names)}"
    if len(names) != 1 and len(named) != 1:
        raise Fault(
            f"it holds the arrays {listed(arrays)}. Name the symbols' with --symbol-column or, if "
            "each is a sequence, give --wide."
        )
    (name,) = named or names
    if not named and any((given.symbol, given.sequence, given.action)):
        if (table := _array(arrays[name])).ndim != 2:
            raise Fault("this array has no columns. Leave out the options that name one.")
        rows = enumerate((_words(row) for row in table), start=1)
        return from_table([""] * table.shape[1], rows, symbols, hmm, given)
    if any(n == given.sequence or role(n) == "sequence" for n in names):
        columns = {n: x for n in names if np.size(x := arrays[n]) == len(arrays[name])}
        rows = zip(*(_words(_array(x).ravel()) for x in columns.values()), strict=True)
        return from_table([*columns], enumerate(map(list, rows), start=1), symbols, hmm, given)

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
        if (rest := [n for n in names if n not in (name, acted)])
        else ""
    )
    return [Observed(str(i), *x) for i, x in enumerate(zip(parts, actions, strict=True), 1)], source


def _sequences(values: Any, lengths: Any, alphabet: Alphabet, given: Options) -> list[np.ndarray]:
    is_list = isinstance(values, list | tuple)
    if is_list and all(np.ndim(row) for row in values) and any(len(row) > 1 for row in values):
        return [_indices(row, alphabet, str(i)) for i, row in enumerate(values, start=1)]
    values = _array(values)
    if values.ndim == 2 and (values.shape[1] > 1 or given.wide):
        if lengths is None and len(values) > values.shape[1] and not given.wide:
            raise Fault(
                f"the array has the shape {values.shape}, so time may run down its columns. If "
                "each row is a sequence, give --wide. Or transpose it, or give --symbol-column."
            )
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
    values = np.asarray(unmasked(values))
    return values.astype(int) if values.dtype == bool else values


def _words(values: np.ndarray) -> list[str]:
    items = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in values.tolist())
    return [x if isinstance(x, str) else _NOTHING.get(str(x), str(x)) for x in items]


def _indices(values: Any, alphabet: Alphabet, name: str) -> np.ndarray:
    """Numbers stand for names if the model's names are numbers, and are indices otherwise."""
    values = _array(values)
    if values.size == 0 or values.ndim == 0 or values.size != len(values):
        raise Fault(f"sequence {name} has the shape {values.shape}. Give a flat list of symbols.")
    if values.dtype.kind in "iuf" and not any(
        name.lstrip("-").isdigit() for name in alphabet.names
    ):
        alphabet = Alphabet(alphabet.kind, None, len(alphabet.names))
    values = np.array(_words(values.ravel())) if values.dtype == object else values.ravel()
    distinct, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    table = np.zeros(len(distinct), np.int32)
    for index in np.argsort(firsts):
        try:
            table[index] = alphabet[_words(distinct[index : index + 1])[0]]
        except Fault as fault:
            raise Fault(f"in sequence {name} at position {firsts[index] + 1}, {fault}") from None
    return table[inverse]
