"""`read_sequences`: telling what kind of data it was given, and saying what it read."""

import itertools
import os
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.errors import InputError
from linmem.files import text
from linmem.files.alphabet import Alphabet
from linmem.files.arrays import from_arrays, from_frame
from linmem.files.headers import table_in
from linmem.files.layout import Column, Options
from linmem.files.lines import from_fasta, from_text
from linmem.files.tables import Found, from_table
from linmem.files.text import Fault, note, shown
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM, checked

_LINES_ABOVE_HEADER = 20
_NEEDS_ACTIONS = (
    "the model has actions, and this file has none. Give a table with `action` and `symbol` "
    "columns, or name them with --action-column and --symbol-column."
)


def read_sequences(
    path: Any,
    hmm: HMM,
    *,
    join: bool = False,
    symbol_column: Column = None,
    sequence_column: Column = None,
    action_column: Column = None,
    wide: bool = False,
    header: bool | None = None,
) -> list[Observed]:
    """Read sequences of a model's symbols, and say on standard error what was understood.

    Messages name the commands' flags. `--symbol-column` is `symbol_column` here, and so on.

    Args:
        path: A text, FASTA, CSV, TSV, `.npy` or `.npz` file, perhaps gzipped, or `-` for standard
            input. Its format is told from what is in it. Or a pandas or Polars frame, an array,
            a masked array, or a list of sequences.
        hmm: The model, which alone decides the alphabet.
        join: Whether to read everything as one sequence, as when lines are wrapped.
        symbol_column: The name of the symbols' column, or its place counted from 1.
        sequence_column: The same for the column that says which sequence a row belongs to.
        action_column: The same for the action before each symbol.
        wide: Whether each row is a whole sequence.
        header: Whether the first line names the columns. The default is to tell from the line.

    Raises:
        InputError: It does not hold such sequences, or could be read in two ways.
    """
    hmm = checked(hmm)
    given = Options(join, symbol_column, sequence_column, action_column, wide, header)
    if wide and (symbol_column, action_column) != (None, None):
        raise InputError("A wide table has no one column of symbols or actions. Leave out --wide.")
    symbols, is_file = (
        Alphabet("symbol", hmm.symbols, hmm.n_symbols),
        isinstance(path, str | os.PathLike),
    )
    name = path if is_file else f"The {type(path).__name__}"
    with text.naming(name):
        if is_file:
            found, source = _from_file(path, symbols, hmm, given)
        elif hasattr(path, "columns") or any(getattr(getattr(path, "index", 0), "names", ())):
            found, source = from_frame(path, symbols, hmm, given)
        else:
            arrays = path if isinstance(path, Mapping) else {"": path}
            found, source = from_arrays({str(n): arrays[n] for n in arrays}, symbols, hmm, given)
        if not found:
            raise Fault("it is empty of symbols. Give a sequence.")
        if hmm.n_actions and found[0].actions is None:
            raise Fault(_NEEDS_ACTIONS)
    if join and len(found) > 1:
        actions = np.concatenate([each.actions for each in found]) if hmm.n_actions else None
        found = [Observed(found[0].name, np.concatenate([x.observations for x in found]), actions)]
    _say(name, found, source + (", joined" if join else ""))
    return _named_apart(found)


def _from_file(path: Any, symbols: Alphabet, hmm: HMM, given: Options) -> Found:
    if (data := text.contents(path)).startswith((text.ZIP, text.NPY)):
        return from_arrays(text.arrays_in(data), symbols, hmm, given)
    data = text.decoded(data)
    lines, start, filled = text.numbered_lines(data), [], 0
    del data
    while filled < _LINES_ABOVE_HEADER and (line := next(lines, None)):
        start.append(line)
        filled += not line[1].isspace()
    head, everything = [x for x in start if not x[1].isspace()], itertools.chain(start, lines)
    first = next((line.strip() for _, line in head if line[0] not in "#;"), "")
    if first.startswith(">") and symbols.find(">") is None:
        return from_fasta(everything, symbols)
    if table := table_in(head, lines, symbols, given):
        return from_table(*table, symbols, hmm, given)
    if hmm.n_actions and head:
        raise Fault(_NEEDS_ACTIONS)
    try:
        return from_text(everything, symbols, given)
    except Fault as fault:
        if fault.line != head[0][0]:
            raise
        hint = "For a table, see --header, --symbol-column, --sequence-column and --wide."
        raise Fault(f"{fault} {hint}", fault.line) from None


def _say(name: Any, found: list[Observed], source: str) -> None:
    total = sum(len(each.observations) for each in found)
    counts = (
        f"{n:,} {kind}{'' if n == 1 else 's'}"
        for n, kind in ((len(found), "sequence"), (total, "symbol"))
    )
    print(f"{name}: read {' with '.join(counts)} {source}.", file=sys.stderr)
    if missing := sum(np.count_nonzero(each.observations == MISSING) for each in found):
        note(f"Missing observations: {missing:,}. At each, only the transition moves the belief.")
    if missing and (blank := [x.name for x in found if (x.observations == MISSING).all()]):
        note(f"Nothing is observed in the sequence {shown(blank[0])}. Is it meant to be there?")


def _named_apart(found: list[Observed]) -> list[Observed]:
    """Sequences that share a name get their place after it."""
    uses = Counter(each.name for each in found)
    return [
        x._replace(name=f"{x.name} ({i})") if uses[x.name] > 1 else x
        for i, x in enumerate(found, 1)
    ]
