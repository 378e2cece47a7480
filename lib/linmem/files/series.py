"""Measurements and counts from text: a table, or lines of numbers that are a sequence each."""

import re

import numpy as np

from linmem.files import cells, grid, headers, tables
from linmem.files.alphabet import Alphabet
from linmem.files.cells import counting
from linmem.files.numbers import Numbers, reader
from linmem.files.options import Found, Options
from linmem.files.text import Fault
from linmem.model.observed import Observed

_WITH_A_COMMA = re.compile(r"[+\-\N{MINUS SIGN}]?\d+,\d+([eE][+-]?\d+)?")


def from_numbers(text: str, numbers: Numbers, actions: Alphabet, given: Options) -> Found:
    """The sequences in a text of numbers."""
    mark = _separator(cells.first_lines(text), numbers, given)
    if (top := headers.top_of_table(text, numbers, given, mark)) is None:
        return [], ""
    has_header = any(top.names)
    if not has_header:
        first, *below = cells.first_lines(text[top.start : top.start + 1_000_000])
        row = cells.split(first[:100_000], top.mark)
        if given.header is None:
            _refuse_a_numbering(row, below, text.count("\n", 0, top.start) + 1)
        may_be_lines = (len(row) > 1 or given.wide) and numbers.is_data(row[0])
        may_be_lines = may_be_lines and not (given.columns or numbers.is_vector)
        if may_be_lines and (found := _from_lines(text, top, numbers, given)):
            return found, "from the lines, one to each"
    rows = cells.rows_in(text, top.mark, top.start)
    # With nothing beside the observations, only a blank line can mark a gap or a sequence's end.
    table = grid.lined_up(top.names, rows, keep_blanks=len(top.names) == numbers.width)
    return tables.from_table(table, numbers, actions, given)


def _separator(lines: list[str], numbers: Numbers, given: Options) -> str:
    """The mark between cells. It is not the comma, if that is only used as in `3,14`."""
    mark = cells.separator(lines)
    if mark != "," or given.decimal == "point":
        return mark
    rows = [re.split(r"[\s;|]+", line.strip()) for line in lines if line.strip()[:1] not in "#"]
    first = next((i for i, row in enumerate(rows) if numbers.is_data(row[-1])), len(rows))
    above, rows = rows[:first], rows[first:]
    with_commas = [word for row in rows for word in row if "," in word]
    if not all(map(_WITH_A_COMMA.fullmatch, with_commas)):
        return mark
    if above:
        is_decimal = "," not in "".join(above[-1])
    else:  # `1900,13` on each line could be two columns. These signs say that it is not.
        is_decimal = any(len(row) > 1 or not re.search(r",(?!0\d)", row[0]) for row in rows)
    if is_decimal or given.decimal == "comma":
        return cells.separator(lines, cells.MARKS.replace(",", ""))
    return mark


def _refuse_a_numbering(row: list[str], below: list[str], line: int) -> None:
    """pandas heads its columns `0,1`, and the columns of a wide table may be years."""
    heads_fractions = row == counting(len(row)) and all("." in x for x in below if x.strip())
    rest = row[1:]
    are_years = len(rest) > 1 and re.fullmatch(r"\d{4}", rest[0])
    if any(below) and (
        heads_fractions or (are_years and rest == counting(len(rest), int(rest[0])))
    ):
        raise Fault(
            "this line could name the columns or hold data. Say which with --header or "
            "--no-header.",
            line,
        )


def _from_lines(text: str, top: headers.Top, numbers: Numbers, given: Options) -> list[Observed]:
    """A sequence to a line. None is found if the lines could as well be the rows of a table."""
    blocks = [
        grid.Block(rows.words, rows.codes[:, None], np.repeat(rows.lines, rows.widths))
        for rows in cells.rows_in(text, top.mark, top.start, padding=" " + top.mark)
    ]
    sizes = np.unique(np.concatenate([block.lines for block in blocks]), return_counts=True)[1]
    is_ragged = np.bincount(sizes).max() <= len(sizes) / 2 and sizes.max() > 2
    are_long = sizes.min() == sizes.max() >= max(10, len(sizes) + 1)
    if not (given.wide or given.join or len(sizes) == 1 or is_ragged or are_long):
        return []
    convert = reader(blocks, numbers, given.decimal)
    values = np.concatenate([convert(block)[block.codes[:, 0]] for block in blocks])
    parts = np.split(values, np.cumsum(sizes[:-1]))
    return [Observed(str(i), part) for i, part in enumerate(parts, 1)]
