"""Finding the cells in a text, a block of rows at a time. Nothing here knows what they mean."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from linmem.files.text import Fault

MARKS = "\t;,|"  # What may separate cells, besides spaces. The earlier one wins a tie.
NO_MARK = "\0"  # No text has it, so each line is one cell.
BLOCK = 2**20  # Characters that are split at once. It bounds the memory, and decides nothing.


def first_lines(text: str) -> list[str]:
    """The lines from which the separator and the header are told. The rest must then fit them."""
    return text[:1_000_000].split("\n", 200)[:200]


def separator(lines: Iterable[str], marks: str = MARKS) -> str:
    """The mark that is on the most lines, outside quotes; or a space, if there is none."""
    bare = [re.sub(r'"[^"]*"|(?<=[,;])\t', "", line) for line in lines if line[:1] != "#"]
    counts = {" ": 0} | {mark: sum(mark in line for line in bare) for mark in marks}
    return max(counts, key=counts.__getitem__)


def split(line: str, mark: str) -> list[str]:
    """The cells of one line."""
    (row,) = _quoted([line.strip(" ")], mark).values()
    return [cell.strip() for cell in row]


def _quoted(lines: list[str], mark: str, first: int = 0) -> dict[int, list[str]]:
    """Rows by the line on which they begin, since a quoted cell may span several."""
    spaced = mark == " " or any(f'{mark} "' in line for line in lines)
    reader, rows, line = csv.reader(lines, delimiter=mark, skipinitialspace=spaced), {}, first
    try:
        for row in reader:
            if row and row[-1].endswith("\n") and reader.line_num == len(lines):
                raise csv.Error("a quotation mark is never closed")
            rows[line], line = row, first + reader.line_num
    except csv.Error as error:
        raise Fault(f"this is not valid CSV ({error}). Check its quotes.", line) from None
    return rows


class Rows(NamedTuple):
    """Consecutive rows of any lengths.

    Attributes:
        words: The cells as they differ in the text, without their quotes.
        codes: The cells of all the rows, end to end, as places among the words.
        widths: How many cells each row has.
        lines: The line that each row is on.
        blanks: The lines that are blank, and so have no row.
    """

    words: pl.Series
    codes: np.ndarray
    widths: np.ndarray
    lines: np.ndarray
    blanks: np.ndarray


def rows_in(
    text: str, mark: str, start: int = 0, padding: str = "", quotes: bool = True
) -> Iterator[Rows]:
    """The rows of a text from the offset `start`, less any `padding` characters at their ends.

    With padding, rows are not aligned in columns, so a long one may go on in the next block.
    """
    quotes = quotes and text.find('"', start) >= 0
    line, stop = text.count("\n", 0, start) + 1, len(text) - text.endswith("\n")
    may_cut_a_row = padding and not quotes and mark in text
    boundary = re.compile(rf"\n|(?<=\w){re.escape(mark)}(?=\w)" if may_cut_a_row else "\n")
    while start <= stop:
        found = boundary.search(text, start + BLOCK, stop)
        while quotes and found and text.count('"', start, found.start()) % 2:
            closing = text.find('"', found.end())
            found = boundary.search(text, closing, stop) if closing >= 0 else None
        piece = text[start : found.start() if found else stop]
        yield _rows(piece, mark, line, padding, quotes)
        line += text.count("\n", start, start + len(piece) + 1)
        start += len(piece) + 1


def _rows(piece: str, mark: str, first: int, padding: str, quotes: bool) -> Rows:
    lines = pl.Series([piece]).str.split("\n").explode()
    if padding or mark == NO_MARK:
        lines = lines.str.strip_chars_end(padding or " ")
    if mark == " ":
        lines = lines.str.strip_chars().str.replace_all(r"\s\s+|\t", " ")
    numbers, is_filled = first + np.arange(len(lines), dtype=np.int32), lines != ""
    rows, mask = lines.filter(is_filled).str.split(mark), is_filled.to_numpy()
    words, codes = encoded(rows.explode().drop_nulls())
    if quotes and not words.str.contains(r'^("[^"]*"|[^"]*)$').all():
        return _rows_with_quotes((lines + "\n").to_list(), mark, first)
    words, widths = words.str.strip_chars('"') if quotes else words, rows.list.len().to_numpy()
    return Rows(words, codes, widths.astype(int), numbers[mask], numbers[~mask])


def _rows_with_quotes(lines: list[str], mark: str, first: int) -> Rows:
    """For a separator or a line end in quotes, or a stray quotation mark, as in `5" of snow`."""
    found = _quoted(lines, mark, first)
    numbers, widths = np.array(list(found), np.int32), np.array(list(map(len, found.values())))
    cells = pl.Series([cell for row in found.values() for cell in row], dtype=pl.String)
    return Rows(*encoded(cells), widths[widths > 0], numbers[widths > 0], numbers[widths == 0])


def encoded(cells: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct cells in the order of their first use, and each cell's place among them."""
    kind = pl.Enum(cells.unique(maintain_order=True))
    codes = cells.cast(kind).to_physical().to_numpy()
    return kind.categories, codes.astype(np.min_scalar_type(len(kind.categories)))


def counting(count: int, first: int = 0) -> list[str]:
    """The numbers that pandas and R give to columns and rows that have no names."""
    return list(map(str, range(first, first + count)))
