"""Sequences from tables, whose steps run down their columns or along their rows."""

import functools
import re
from collections.abc import Callable

import numpy as np

from linmem.files.alphabet import Alphabet
from linmem.files.grid import Block, Table, uneven
from linmem.files.ids import find_id_column, read_ids
from linmem.files.layout import Layout, find_layout
from linmem.files.lines import around_blanks
from linmem.files.numbers import Numbers, reader
from linmem.files.options import Found, Options
from linmem.files.order import Clock, column_order, find_clocks, row_order
from linmem.files.text import Fault, listed, shown
from linmem.model.checks import MISSING
from linmem.model.observed import Observed


def from_table(
    table: Table, symbols: Alphabet | Numbers, actions: Alphabet, given: Options
) -> Found:
    """The sequences in a table."""
    if not table.blocks:
        return [], ""
    layout, clocks = find_layout(table, symbols, given), []
    if layout.action is not None and not (actions.names or actions.is_open):
        raise Fault("there is an `action` column, but the model has no actions. Remove it.")
    if isinstance(symbols, Numbers):
        blocks = (block.columns(layout.symbols) for block in table.blocks)
        convert = reader(blocks, symbols, given.decimal)
    else:
        convert = functools.partial(_indices, symbols)
    if layout.wide:
        layout = layout._replace(symbols=column_order(table.names, layout.symbols, given.order))
        found = _along_rows(table, layout, symbols, convert)
    else:
        if (cells := table.shortest[0]) <= max(*layout.symbols, layout.action or 0):
            raise uneven(cells, len(table.names), table.shortest[1])
        free = _unused(table, layout)
        clocks = find_clocks(table, free)
        if layout.sequence is None and not given.join:
            place = find_id_column(table, free, clocks, layout.symbols[0])
            layout = layout._replace(sequence=place)
        kind = float if isinstance(symbols, Numbers) else np.int32
        seen = [table.column(place, convert, kind) for place in layout.symbols]
        seen = seen[0] if len(seen) == 1 else np.stack(seen, axis=1)
        found = _down_columns(table, layout, clocks, seen, actions, given)
    if isinstance(symbols, Numbers):
        _refuse_a_total(table, [] if given.order == "file" else clocks)
    return found, _source(table, layout, [] if given.order == "file" else clocks)


def _refuse_a_total(table: Table, clocks: list[Clock]) -> None:
    """A sum below a column of numbers would pass for one more of them."""
    last = table.blocks[-1]
    for word in last.words.gather(last.codes[-1]):
        if re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", word.strip()):
            raise Fault(f"the row {shown(word)} is not an observation. Remove it.", last.lines[-1])
    for clock in clocks:
        if np.isnan(clock.times[-1]) and np.isnan(clock.times).sum() == 1 < table.n_rows:
            raise Fault(
                "only this last row has no time, like a total. Remove it, or give it a time.",
                last.lines[-1],
            )


def _unused(table: Table, layout: Layout) -> list[int]:
    used = {*layout.symbols, layout.sequence, layout.action}
    return [place for place in range(len(table.names)) if place not in used]


def _source(table: Table, layout: Layout, clocks: list[Clock]) -> str:
    labels = [name or place + 1 for place, name in enumerate(table.names)]
    several = "the rows, in columns" if layout.wide else "the column"
    several += "s" if len(layout.symbols) > 1 and not layout.wide else ""
    source = f"from {several} {listed(labels[i] for i in layout.symbols)}"
    for job, place in ("named by", layout.sequence), ("with actions from", layout.action):
        source += "" if place is None else f", {job} {shown(labels[place])}"
    if timed := [clock.place for clock in clocks if not np.isnan(clock.times).all()]:
        source += f", timed by {listed(labels[i] for i in timed)}"
    if ignored := [labels[i] for i in _unused(table, layout) if i not in timed]:
        source += f"; ignored {listed(ignored)}"
        source += " (--sequence-column splits by one)" if layout.sequence is None else ""
    return source


def _indices(alphabet: Alphabet, block: Block) -> np.ndarray:
    """A block's words as the model's symbols or actions."""
    indices = alphabet.indices(block.words.to_list())
    for code in np.flatnonzero(indices == Alphabet.UNKNOWN)[:1]:
        row, column = np.argwhere(block.codes == code)[0]
        where = f"at step {column + 1}, " if block.codes.shape[1] > 1 else ""
        raise Fault(where + alphabet.why(block.words[int(code)]), block.lines[int(row)])
    return indices


def _along_rows(
    table: Table, layout: Layout, symbols: Alphabet | Numbers, convert: Callable
) -> list[Observed]:
    """A sequence to a row. Empty cells at a row's end are padding."""
    rows = []
    for block in (block.columns(layout.symbols) for block in table.blocks):
        is_filled = np.array([bool(word.strip()) or symbols.holds(word) for word in block.words])
        lengths = (is_filled[block.codes] * np.arange(1, len(layout.symbols) + 1)).max(1)
        grid = convert(block)[block.codes]
        rows += [row[:length] for row, length in zip(grid, lengths, strict=True)]
    titles = [""] * len(rows)
    if layout.sequence is not None:
        words, codes = table.labels(layout.sequence)
        titles = words.gather(codes).to_list()
    found = []
    for title, row, line in zip(titles, rows, table.lines(), strict=True):
        if len(row):
            found.append(Observed(title or str(len(found) + 1), row))
        elif title:
            raise Fault(f"the row {shown(title)} has no observations. Fill it or remove it.", line)
    return found


def _down_columns(
    table: Table,
    layout: Layout,
    clocks: list[Clock],
    seen: np.ndarray,
    actions: Alphabet,
    given: Options,
) -> list[Observed]:
    """A step to a row, given what was `seen` in each."""
    if not (clocks or given.order) and layout.sequence is None and layout.action is None:
        # With no name, time or action beside the symbols, an empty row could be a missing one.
        lines = table.lines() if len(table.gaps) else table.gaps
        return around_blanks(seen, lines, table.gaps, given.blank_lines, any(table.names))
    titles, ids = ["1"], np.zeros(len(seen), np.int8)
    if layout.sequence is not None:
        titles, ids = read_ids(table, layout.sequence, given)
        is_missing = np.all(np.isnan(seen[-1]) | (seen[-1] == MISSING))
        is_a_footer = len(ids) > 1 and is_missing and ids[-1] > ids[:-1].max()
        if is_a_footer and given.sequence_column is None:
            raise Fault(
                f"{shown(titles[-1])} has one row and no observation, like a total. Remove it or, "
                "if it is a sequence, name its column with --sequence-column.",
                table.blocks[-1].lines[-1],
            )
    rows = row_order(table, clocks, ids, given)
    cuts = np.flatnonzero(ids[rows][1:] != ids[rows][:-1]) + 1
    taken: list = [None] * len(titles)
    if layout.action is not None:
        acted = table.column(layout.action, functools.partial(_indices, actions), np.int32)
        taken = np.split(acted[rows], cuts)
    return list(map(Observed, titles, np.split(seen[rows], cuts), taken))
