"""Which columns of a table hold what, so that no cell with a symbol in it is left out unasked."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from linmem.files import names
from linmem.files.alphabet import Alphabet
from linmem.files.columns import observed_columns
from linmem.files.grid import Table
from linmem.files.numbers import Numbers
from linmem.files.options import Options
from linmem.files.text import NUMBER, Fault, listed, shown

ROWS_OR_COLUMNS = (
    "Choose the column with --column (--symbol-column) or, if each row is a sequence, give --wide."
)


class Layout(NamedTuple):
    """Places of columns. Time runs along the rows of a `wide` table, and down any other."""

    symbols: list[int]
    sequence: int | None
    action: int | None
    wide: bool


def find_layout(table: Table, symbols: Alphabet | Numbers, given: Options) -> Layout:
    """Raises `Fault`, naming the option that would tell, where two layouts are plausible."""
    chosen = [_places(table.names, kind, given) for kind in ("symbol", "sequence", "action")]
    taken = [place for places in chosen for place in places]
    if len(set(taken)) < len(taken):
        raise Fault("one column was given two jobs. Give each option a column of its own.")
    steps, sequence, action = chosen[0], *(places[0] if places else None for places in chosen[1:])
    if (given.wide or isinstance(symbols, Numbers)) and given.symbol_column is None:
        steps, taken = [], chosen[1] + chosen[2]
    free = sorted(set(range(len(table.names))) - set(taken))
    if steps:
        wide = _are_steps(steps, symbols, given)
    elif isinstance(symbols, Numbers) or symbols.is_open:
        numbers = symbols if isinstance(symbols, Numbers) else Numbers(None, None)
        steps, wide = observed_columns(table, free, numbers, given)
    else:
        steps = _symbol_columns(table, free, symbols, given)
        wide = given.wide or len(steps) > 1
    if not steps:
        raise Fault("it has only ids and times. Give the steps as --column FIRST:LAST.")
    if wide and symbols.shape:
        raise Fault("a vector at each step needs a row for each step. Leave out --wide.")
    if wide and sequence is None:
        others = sorted(set(free) - set(steps))
        ids = [place for place in others if names.names_an_id(table.names[place])]
        sequence = ids[-1] if ids else 0 if 0 in others else None
    if wide and len(steps) > 1 and action is not None:
        raise Fault("actions need a row for each step, and one column of symbols. Reshape it so.")
    return Layout(steps, sequence, action, wide)


def _are_steps(places: list[int], symbols: Alphabet | Numbers, given: Options) -> bool:
    """Whether the columns that were chosen are the steps of a wide table, and not one vector."""
    if given.wide or symbols.shape is None:
        return given.wide
    width = int(np.prod(symbols.shape))
    if width == 1 < len(places) and len(given.observed) == 1:  # They were given as a range.
        return True
    if len(places) != width:
        raise Fault(
            f"--column names {len(places)}, but one observation of the model has {width}. Name "
            "that many columns" + (" or, if they are steps, give --wide." if width == 1 else ".")
        )
    return False


def _places(header: list[str], kind: str, given: Options) -> list[int]:
    """The columns that an option or a plain name gives a job. Symbols may have a range."""

    def matching(wanted: str | int) -> list[int]:
        named = [i for i, name in enumerate(header) if name.lower() == str(wanted).strip().lower()]
        counted = [i for i in range(len(header)) if str(i + 1) == str(wanted)]
        return named if named and isinstance(wanted, str) else counted

    flag = "--column (--symbol-column)" if kind == "symbol" else f"--{kind}-column"
    if (wanted := getattr(given, f"{kind}_column")) is None:
        taken = [place for column in given.columns for place in matching(column)]
        places = [i for i, name in enumerate(header) if names.role(name) == kind and i not in taken]
    elif not (places := matching(wanted)):
        if kind == "symbol" and len(given.observed) > 1:
            each = (given._replace(symbol_column=name) for name in given.observed)
            return [place for one in each for place in _places(header, kind, one)]
        first, _, last = map(matching, str(wanted).partition(":"))
        if kind == "symbol" and ":" in str(wanted) and first and last and first[0] <= last[-1]:
            return list(range(first[0], last[-1] + 1))
        raise Fault(
            f"there is no column {shown(wanted)}. Give {flag} one of {listed(header)}, "
            "or a place counted from 1."
        )
    if len(places) > 1:
        raise Fault(f"more than one column could be the {kind}. Choose with {flag}.")
    return places


def _symbol_columns(table: Table, free: list[int], symbols: Alphabet, given: Options) -> list[int]:
    """Every column with a symbol in it, if they are one column or the steps of a wide table."""
    header = table.names
    labels = {i for i in free if names.names_an_id(header[i]) or names.clock(header[i])}
    if any(header) and len(header) > 1 and names.numbers_the_rows(header[0]):
        labels.add(0)
    # An id, a time or a measurement can be a digit or a letter by chance, but not `dry`.
    by_chance = all(len(name) == 1 or NUMBER.fullmatch(name) for name in symbols.names)
    free = [i for i in free if not (by_chance and i in labels)]
    holders, strangers = _survey(table, free, symbols)
    if not holders and len(free) != 1:
        raise Fault(
            f"none of {listed(header)} holds the model's symbols. Check the model, or name the "
            "column with --symbol-column."
        )
    patterns = {i: names.pattern(header[i]) for i in free}
    sizes = Counter(patterns.values())
    families = {patterns[i] for i in holders if patterns[i] and sizes[patterns[i]] > 1}
    if not families and given.wide:
        return [i for i in free if i in holders or (i > 0 and i not in labels)] or free
    if not families:
        rivals = [i for i in free if i in holders or header[i].lower() == "obs"] or free
        if len(rivals) == 1:
            return rivals
        faults = [
            f" But in {shown(header[i])} on line {strangers[i][1]}, {symbols.why(strangers[i][0])}"
            for i in rivals
            if i in strangers
        ]
        raise Fault(
            f"the columns {listed(header[i] for i in rivals)} could each hold the model's symbols."
            f"{''.join(faults[:1])} {ROWS_OR_COLUMNS}"
        )
    steps = [i for i in free if i in holders or patterns[i] in families]
    odd = [i for i in steps if patterns[i] not in families and header[i].lower() != "baseline"]
    if len(families) > 1 or (odd and by_chance):
        raise Fault(
            f"the columns {listed(header[i] for i in steps)} hold symbols, but are not named "
            "alike, so some may not be steps. Give the steps as --symbol-column FIRST:LAST."
        )
    if not given.wide and _may_run_down(table, steps, str(families.pop())):
        columns = listed(header[i] for i in steps)
        raise Fault(f"the columns {columns} could be steps or sequences. {ROWS_OR_COLUMNS}")
    never_observed = [i for i in free if steps[0] < i < steps[-1] and i not in strangers]
    return sorted({*steps, *never_observed})


def _survey(table: Table, places: list[int], symbols: Alphabet) -> tuple[set[int], dict]:
    """Which columns hold a symbol, and each one's first unknown word with its line."""
    holders, strangers = set(), {}
    numbers = [float(name) for name in symbols.names if NUMBER.fullmatch(name)]
    for words, codes, lines in (block.columns(places) for block in table.blocks if places):
        values = words.cast(pl.Float64, strict=False).to_numpy()
        looked_up = ~np.isfinite(values) | np.isin(values, numbers)  # Other numbers are too many.
        indices = np.full(len(words), Alphabet.UNKNOWN)
        indices[looked_up] = symbols.indices(words.filter(pl.Series(looked_up)).to_list())
        is_strange = (indices == Alphabet.UNKNOWN)[codes]
        holders.update(np.array(places)[((indices >= 0)[codes] & ~is_strange).any(0)].tolist())
        for column in np.flatnonzero(is_strange.any(0)):
            row = is_strange[:, column].argmax()
            strangers.setdefault(places[column], (words[int(codes[row, column])], lines[row]))
    return holders, strangers


def _may_run_down(table: Table, steps: list[int], pattern: str) -> bool:
    """Whether columns like `seq1` and `seq2`, unlike `week1` and `week2`, may be sequences."""
    header, stem, n_rows = table.names, pattern.replace("#", ""), table.n_rows
    others = [header[place] for place in set(range(len(header))) - set(steps)]
    if names.clock(stem) or stem == "h" or names.DATE.match(header[steps[-1]]):
        return False
    if names.names_an_id(stem) or any(map(names.clock, others)):
        return True
    return all(map(names.numbers_the_rows, others)) and looks_like_columns(n_rows, len(steps))


def looks_like_columns(n_rows: int, width: int) -> bool:
    """Whether a grid of symbols is so long and narrow that time may well run down it."""
    return 1 < width < 10 and n_rows >= 2 * width + 2
