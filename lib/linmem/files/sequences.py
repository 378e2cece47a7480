"""`read_sequences`: telling what kind of data it was given, and saying what it read.

Every reader obeys three rules. A cell that could be an observation is read, unless an option or a
column's plain name says where the observations are. The file's order is kept, unless its times
settle another. The whole file decides, and not its first rows. Where two readings remain, the read
stops.
"""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from linmem.errors import InputError, unknown
from linmem.files import text
from linmem.files.options import KINDS, BlankLines, Column, Decimal, Options, Order, Sequences
from linmem.files.text import listed, note
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM, checked
from linmem.model.observed import Observed


def read_sequences(
    path: Any,
    hmm: HMM | None = None,
    *,
    kind: Literal["symbols", "characters", "counts", "measurements"] | None = None,
    column: Column | Sequence[str | int] = None,
    join: bool = False,
    symbol_column: Column | Sequence[str | int] = None,
    sequence_column: Column = None,
    action_column: Column = None,
    wide: bool = False,
    header: bool | None = None,
    order: Order = None,
    blank_lines: BlankLines = None,
    decimal: Decimal = None,
) -> Sequences:
    """Read sequences of observations, and say on standard error what was understood.

    Messages name the flags of the commands. `--sequence-column` is `sequence_column` here, and so
    on.

    Args:
        path: A text, FASTA, CSV, TSV, `.npy` or `.npz` file, perhaps gzipped, or `-` for standard
            input. Its format is told from what is in it. Or a pandas or Polars frame, an array,
            a masked array, or a list of sequences.
        hmm: The model, which decides what an observation is: one of its symbols, a count, or a
            measurement. Without a model, the values decide.
        kind: Without a model, what the data holds. With "characters", each character of a text is
            a symbol. By default, words and whole numbers with at most 10 different values are
            symbols, other whole numbers from 0 are counts, and other numbers are measurements.
        column: The column of the observations, by its name or by its place counted from 1. If each
            observation is a vector, a list of columns in the model's order. A range such as
            "t1:t12" gives the steps of a table that has a sequence in each row.
        join: Whether to read everything as one sequence, as when lines are wrapped.
        symbol_column: Another name for `column`.
        sequence_column: The name or place of the column that says which sequence a row is in.
        action_column: The name or place of the column with the action before each observation.
        wide: Whether each row or line is a whole sequence.
        header: Whether the first line names the columns. The default is to tell from the line.
        order: "file" keeps the steps in the file's order, and "time" sorts them by their times.
        blank_lines: What a blank line among observations with no other column is: a "missing"
            observation, a place to "split" two sequences, or something to "skip".
        decimal: Whether a "point" or a "comma" begins a fraction. The default is to tell from the
            numbers.

    Returns:
        A list of `Observed` sequences. Symbols are indices from 0, with `MISSING` where none was
        observed. Counts and measurements are floats, with NaN there. The list also has a `kind`
        ("symbols", "counts" or "measurements"), and the names of the `symbols` and `actions` that
        the indices stand for.

    Raises:
        InputError: It does not hold such sequences, or could be read in two ways.
    """
    from linmem.files import readers  # Polars is imported only when it is needed.

    if column is not None and symbol_column is not None:
        raise InputError("`column` and `symbol_column` mean the same. Give one of them.")
    if kind not in (None, *KINDS):
        raise unknown("kind of data", str(kind), KINDS)
    if kind and hmm is not None:
        raise InputError("The model already says what the data holds. Leave out --kind.")
    chosen: Any = symbol_column if column is None else column
    if np.ndim(chosen):
        chosen = tuple(chosen) if len(chosen) > 1 else next(iter(chosen), None)
    columns = chosen, sequence_column, action_column
    given = Options(join, *columns, wide, header, order, blank_lines, decimal)
    given.check()
    hmm = None if hmm is None else checked(hmm)
    is_file = isinstance(path, str | os.PathLike)
    name = path if is_file else f"The {type(path).__name__}"
    with text.naming(name):
        if hmm is None:
            found, source = readers.without_a_model(path, kind, given)
        else:
            found, source = readers.for_a_model(path, hmm, given)
        if join and len(found) > 1:
            taken = np.concatenate([each.actions for each in found]) if found.actions else None
            seen = np.concatenate([each.observations for each in found])
            found[:] = [Observed(found[0].name, seen, taken)]
        _say(name, found, source + (", joined" if join else ""))
    if hmm is None and found.symbols:
        print(f"The symbols are {listed(found.symbols)}. If not, give --kind.", file=sys.stderr)
    found[:] = _named_apart(found)
    return found


def _say(name: Any, found: Sequences, source: str) -> None:
    total, shape = sum(len(each.observations) for each in found), found[0].observations.shape[1:]
    step = "step" if shape else found.kind.removesuffix("s")
    counts = (
        f"{n:,} {what}{'' if n == 1 else 's'}"
        for n, what in ((len(found), "sequence"), (total, step))
    )
    entries = f" of {np.prod(shape)} {found.kind}" if shape else ""
    print(f"{name}: read {' with '.join(counts)}{entries} {source}.", file=sys.stderr)
    is_missing = (lambda seen: seen == MISSING) if found.kind == "symbols" else np.isnan
    if missing := sum(np.count_nonzero(is_missing(each.observations)) for each in found):
        what = "Missing numbers" if shape else "Missing observations"
        note(f"{what}: {missing:,}. Where nothing is seen, only the transition moves the belief.")


def _named_apart(found: list[Observed]) -> list[Observed]:
    """Sequences that share a name get their place after it."""
    uses = Counter(each.name for each in found)
    return [
        x._replace(name=f"{x.name} ({i})") if uses[x.name] > 1 else x
        for i, x in enumerate(found, 1)
    ]
