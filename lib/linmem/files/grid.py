"""A table's cells, lined up under its header and held compactly."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from linmem.files.cells import Rows, encoded
from linmem.files.text import NUMBER, Fault


class Block(NamedTuple):
    """Consecutive rows of a table, as `codes` shaped (rows, columns) that are places in `words`."""

    words: pl.Series
    codes: np.ndarray
    lines: np.ndarray | range

    def columns(self, places: Sequence[int]) -> "Block":
        """Some columns, with only their own words, in the order of their first use."""
        codes = self.codes[:, places]
        used = pl.Series(codes.ravel()).unique(maintain_order=True).to_numpy()
        renumbered = np.zeros(len(self.words), codes.dtype)
        renumbered[used] = np.arange(len(used))
        return Block(self.words.gather(used), renumbered[codes], self.lines)


class Table(NamedTuple):
    """A table's cells.

    Attributes:
        names: One for each column; all are empty if there is no header.
        blocks: Its rows that are not empty. Short ones are filled up with empty cells.
        gaps: The lines of its rows whose cells are all empty.
        shortest: The fewest cells that a row has, and that row's line.
    """

    names: list[str]
    blocks: list[Block]
    gaps: np.ndarray
    shortest: tuple[int, int]

    @property
    def n_rows(self) -> int:
        """How many rows are not empty."""
        return sum(len(block.codes) for block in self.blocks)

    def lines(self) -> np.ndarray:
        """The line that each row is on."""
        return np.concatenate([block.lines for block in self.blocks])

    def column(self, place: int, convert: Callable[[Block], np.ndarray], kind: type) -> np.ndarray:
        """A column's values, where `convert` gives one for each word in a block of it."""
        values, start = np.empty(self.n_rows, kind), 0
        for block in (block.columns([place]) for block in self.blocks):
            values[start : start + len(block.codes)] = convert(block)[block.codes[:, 0]]
            start += len(block.codes)
        return values

    def labels(self, place: int) -> tuple[pl.Series, np.ndarray]:
        """A column as `encoded` gives it."""
        parts = [block.columns([place]).words for block in self.blocks]
        words, codes = encoded(pl.concat(parts).str.strip_chars())
        own = iter(np.split(codes, np.cumsum(list(map(len, parts)))))
        return words, self.column(place, lambda _: next(own), codes.dtype.type)


def lined_up(names: list[str], below: Iterable[Rows], keep_blanks: bool = False) -> Table:
    """Line the rows up under their header. With `keep_blanks`, a blank line is an empty row."""
    width, blocks, gaps, shortest = len(names), [], [np.zeros(0, np.int32)], (len(names), 0)
    for rows in below:
        words = pl.concat([rows.words, pl.Series([""])])  # The last word fills up short rows.
        stripped = words.str.strip_chars().str.strip_prefix("\ufeff")
        is_filled, starts = (stripped != "").to_numpy(), np.cumsum(rows.widths) - rows.widths
        places = np.arange(len(rows.codes)) - np.repeat(starts, rows.widths)
        for cell in np.flatnonzero((places >= width) & is_filled[rows.codes])[:1]:
            row = np.searchsorted(starts, cell, side="right") - 1
            raise uneven(int(rows.widths[row]), width, int(rows.lines[row]))
        grid = np.full((len(starts), width), len(rows.words), rows.codes.dtype)
        grid[np.arange(width)[None] < rows.widths[:, None]] = rows.codes[places < width]
        _refuse_a_second_header(names, Block(stripped, grid, rows.lines))

        # In a single column, it is a blank line that is an empty row. `""` is an empty cell.
        kept = is_filled[grid].any(1) | (width == 1)
        gaps.append(rows.lines[~kept & (rows.widths >= width)])
        if width == 1 or keep_blanks:
            gaps.append(rows.blanks)
        if kept.any():
            lines = rows.lines[kept]
            span = range(lines[0], lines[-1] + 1)
            blocks.append(Block(words, grid[kept], span if len(span) == len(lines) else lines))
            row = rows.widths[kept].argmin()
            shortest = min(shortest, (rows.widths[kept][row], lines[row]))
    return Table(names, blocks, np.sort(np.concatenate(gaps)), shortest)


def uneven(cells: int, width: int, line: int) -> Fault:
    """The fault of a row that does not line up."""
    return Fault(f"the row has {cells} cells and the first {width}. Mend it.", line)


def _refuse_a_second_header(names: list[str], block: Block) -> None:
    if not any(names) or all(map(NUMBER.fullmatch, names)):
        return
    for row in np.flatnonzero((block.words == max(names)).to_numpy()[block.codes].any(1)):
        if block.words.gather(block.codes[row]).to_list() == names:
            raise Fault(
                "this line repeats the header, as where two files were joined. Remove it, and tell "
                "their sequences apart in a column named `sequence`.",
                block.lines[row],
            )
