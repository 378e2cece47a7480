"""`read_sequences`: telling what kind of data it was given, and saying what it read.

Every reader obeys three rules. A cell that holds a symbol is read, unless an option or a column's
plain name says where the symbols are. The file's order is kept, unless its times settle another.
The whole file decides, and not its first rows. Where two readings remain, the read stops.
"""

import os
import re
import sys
from collections import Counter
from typing import Any

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files import text
from linmem.files.alphabet import Alphabet
from linmem.files.options import BlankLines, Column, Found, Options, Order
from linmem.files.text import Fault, note
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM, checked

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
    order: Order = None,
    blank_lines: BlankLines = None,
) -> list[Observed]:
    """Read sequences of a model's symbols, and say on standard error what was understood.

    Messages name the commands' flags. `--symbol-column` is `symbol_column` here, and so on.

    Args:
        path: A text, FASTA, CSV, TSV, `.npy` or `.npz` file, perhaps gzipped, or `-` for standard
            input. Its format is told from what is in it. Or a pandas or Polars frame, an array,
            a masked array, or a list of sequences.
        hmm: The model, which alone decides the alphabet.
        join: Whether to read everything as one sequence, as when lines are wrapped.
        symbol_column: The name of the symbols' column, or its place counted from 1. The steps of
            a wide table are a range, such as "t1:t12".
        sequence_column: The name or place of the column that says which sequence a row is in.
        action_column: The same for the action before each symbol.
        wide: Whether each row or line is a whole sequence.
        header: Whether the first line names the columns. The default is to tell from the line.
        order: "file" keeps the steps in the file's order, and "time" sorts them by their times.
        blank_lines: What a blank line in a single column of symbols is: a "missing" observation,
            a place to "split" two sequences, or something to "skip".

    Raises:
        InputError: It does not hold such sequences, or could be read in two ways.
    """
    from linmem.files.arrays import from_object  # Polars is imported only when it is needed.

    hmm, columns = checked(hmm), (symbol_column, sequence_column, action_column)
    given = Options(join, *columns, wide, header, order, blank_lines)
    given.check()
    symbols = Alphabet("symbol", hmm.symbols, hmm.n_symbols)
    actions = Alphabet("action", hmm.actions, hmm.n_actions)
    is_file = isinstance(path, str | os.PathLike)
    name = path if is_file else f"The {type(path).__name__}"
    with text.naming(name):
        found, source = (_from_file if is_file else from_object)(path, symbols, actions, given)
        if not found:
            raise Fault("it is empty of symbols. Give a sequence.")
        if hmm.n_actions and found[0].actions is None:
            raise Fault(_NEEDS_ACTIONS)
        if join and len(found) > 1:
            taken = np.concatenate([each.actions for each in found]) if hmm.n_actions else None
            seen = np.concatenate([each.observations for each in found])
            found = [Observed(found[0].name, seen, taken)]
        _say(name, found, source + (", joined" if join else ""))
    return _named_apart(found)


def _from_file(path: Any, symbols: Alphabet, actions: Alphabet, given: Options) -> Found:
    from linmem.files import arrays, cells, fasta, grid, headers, lines, names, tables

    if (data := text.contents(path)).startswith((text.ZIP, text.NPY)):
        return arrays.from_object(text.arrays_in(data), symbols, actions, given)
    words = text.decoded(data)
    del data
    if re.match(r"(\s*[#;].*\n)*\s*>", words) and symbols.find(">") is None:
        return fasta.from_fasta(words, symbols)
    if top := headers.top_of_table(words, symbols, given):
        is_a_heading = len(top.names) == 1 and names.role(top.names[0]) != "symbol"
        if given.columns or not (given.header and is_a_heading):
            table = grid.lined_up(top.names, cells.rows_in(words, top.mark, top.start))
            del words
            return tables.from_table(table, symbols, actions, given)
    if actions.names and words.strip():
        raise Fault(_NEEDS_ACTIONS)
    return lines.from_text(words, top.start if top else 0, symbols, given)


def _say(name: Any, found: list[Observed], source: str) -> None:
    total = sum(len(each.observations) for each in found)
    counts = (
        f"{n:,} {kind}{'' if n == 1 else 's'}"
        for n, kind in ((len(found), "sequence"), (total, "symbol"))
    )
    print(f"{name}: read {' with '.join(counts)} {source}.", file=sys.stderr)
    if missing := sum(np.count_nonzero(each.observations == MISSING) for each in found):
        note(f"Missing observations: {missing:,}. At each, only the transition moves the belief.")


def _named_apart(found: list[Observed]) -> list[Observed]:
    """Sequences that share a name get their place after it."""
    uses = Counter(each.name for each in found)
    return [
        x._replace(name=f"{x.name} ({i})") if uses[x.name] > 1 else x
        for i, x in enumerate(found, 1)
    ]
