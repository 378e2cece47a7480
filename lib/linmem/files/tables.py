"""Sequences from tables, whose steps run down their columns or along their rows."""

import functools

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.grid import Block, Table, uneven
from linmem.files.ids import find_id_column, read_ids
from linmem.files.layout import Layout, find_layout
from linmem.files.lines import around_blanks
from linmem.files.options import Found, Options
from linmem.files.order import Clock, column_order, find_clocks, row_order
from linmem.files.text import Fault, listed, shown
from linmem.model.checks import MISSING


def from_table(table: Table, symbols: Alphabet, actions: Alphabet, given: Options) -> Found:
    """The sequences in a table."""
    if not table.blocks:
        return [], ""
    layout, clocks = find_layout(table, symbols, given), []
    if layout.action is not None and not actions.names:
        raise Fault("there is an `action` column, but the model has no actions. Remove it.")
    if layout.wide:
        layout = layout._replace(symbols=column_order(table.names, layout.symbols, given.order))
        found = _along_rows(table, layout, symbols)
    else:
        if (cells := table.shortest[0]) <= max(*layout.symbols, layout.action or 0):
            raise uneven(cells, len(table.names), table.shortest[1])
        free = _unused(table, layout)
        clocks = find_clocks(table, free)
        if layout.sequence is None and not given.join:
            place = find_id_column(table, free, clocks, layout.symbols[0])
            layout = layout._replace(sequence=place)
        found = _down_columns(table, layout, clocks, symbols, actions, given)
    return found, _source(table, layout, [] if given.order == "file" else clocks)


def _unused(table: Table, layout: Layout) -> list[int]:
    used = {*layout.symbols, layout.sequence, layout.action}
    return [place for place in range(len(table.names)) if place not in used]


def _source(table: Table, layout: Layout, clocks: list[Clock]) -> str:
    labels = [name or place + 1 for place, name in enumerate(table.names)]
    several = "the rows, in columns" if layout.wide else "the column"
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


def _along_rows(table: Table, layout: Layout, symbols: Alphabet) -> list[Observed]:
    """A sequence to a row. Empty cells at a row's end are padding."""
    rows = []
    for block in (block.columns(layout.symbols) for block in table.blocks):
        is_filled = np.array([bool(word.strip()) or symbols.holds(word) for word in block.words])
        lengths = (is_filled[block.codes] * np.arange(1, len(layout.symbols) + 1)).max(1)
        grid = _indices(symbols, block)[block.codes]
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
            raise Fault(f"the row {shown(title)} has no symbols. Fill it or remove it.", line)
    return found


def _down_columns(
    table: Table,
    layout: Layout,
    clocks: list[Clock],
    symbols: Alphabet,
    actions: Alphabet,
    given: Options,
) -> list[Observed]:
    """A step to a row."""
    seen = table.column(layout.symbols[0], functools.partial(_indices, symbols), np.int32)
    if not (clocks or given.order) and layout.sequence is None and layout.action is None:
        # With no name, time or action beside the symbols, an empty row could be a missing one.
        lines = table.lines() if len(table.gaps) else table.gaps
        return around_blanks(seen, lines, table.gaps, given.blank_lines, any(table.names))
    titles, ids = ["1"], np.zeros(len(seen), np.int8)
    if layout.sequence is not None:
        titles, ids = read_ids(table, layout.sequence, given)
        is_a_footer = len(ids) > 1 and seen[-1] == MISSING and ids[-1] > ids[:-1].max()
        if is_a_footer and given.sequence_column is None:
            raise Fault(
                f"{shown(titles[-1])} has one row and no symbol, like a total. Remove it or, if it "
                "is a sequence, name its column with --sequence-column.",
                table.blocks[-1].lines[-1],
            )
    rows = row_order(table, clocks, ids, given)
    cuts = np.flatnonzero(ids[rows][1:] != ids[rows][:-1]) + 1
    taken: list = [None] * len(titles)
    if layout.action is not None:
        acted = table.column(layout.action, functools.partial(_indices, actions), np.int32)
        taken = np.split(acted[rows], cuts)
    return list(map(Observed, titles, np.split(seen[rows], cuts), taken))
