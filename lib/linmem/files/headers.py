"""Whether a text is a table and, if so, which line is its header."""

import difflib
from typing import NamedTuple

from linmem.files import cells, names
from linmem.files.alphabet import Alphabet
from linmem.files.cells import counting
from linmem.files.numbers import Numbers
from linmem.files.options import Options
from linmem.files.text import NUMBER, Fault

Rows = dict[int, list[str]]  # The cells of a file's first lines, by the number of the line.


class Top(NamedTuple):
    """A table's column names, the mark between its cells, and the offset of its first row."""

    names: list[str]
    mark: str
    start: int


def top_of_table(
    text: str, symbols: Alphabet | Numbers, given: Options, mark: str | None = None
) -> Top | None:
    """Where a table begins, below any titles. None if the text is only lines of symbols."""
    lines = cells.first_lines(text)
    mark = mark or cells.separator(lines)
    rows: Rows = {}
    for number, line in enumerate(lines, start=1):
        if mark == " " and symbols.holds(line):  # A name may have spaces in it.
            rows[number] = [line.strip()]
        elif line.strip(" " + cells.MARKS) and not line.startswith("# "):
            rows[number] = cells.split(line[:100_000], mark)
    header = None if given.header is False else _named_header(rows, symbols, given)
    if header is None:
        rows = {n: row for n, row in rows.items() if row[0][:1] != "#" or symbols.holds(row[0])}
        header = None if given.header is False else _other_header(rows, mark, symbols, given)
    if not rows:
        return None
    top = header or min(rows)
    start = sum(len(line) + 1 for line in lines[: top - 1])
    end = line_end if (line_end := text.find("\n", start)) >= 0 else len(text)
    if header:
        found = cells.split(text[start:end], mark)
        corner = [""] * _lacks_a_corner(found, [row for n, row in rows.items() if n > top], mark)
        is_one_column = mark == " " and len(corner + found) == 1  # Its names may have spaces.
        return Top(corner + found, cells.NO_MARK if is_one_column else mark, end + 1)
    has_labels = given.wide and len(rows[top]) > 1 and not symbols.is_data(rows[top][0])
    if not (has_labels or given.columns or isinstance(symbols, Numbers)):
        return None
    width = len(cells.split(text[start:end], mark))
    if given.wide:
        width = max(block.widths.max(initial=0) for block in cells.rows_in(text, mark, start))
    return Top([""] * width, mark, start)


def _named_header(rows: Rows, symbols: Alphabet | Numbers, given: Options) -> int | None:
    """The fullest line that names the symbols' column. A title may hold that word too."""
    wanted, found = {str(name).lower() for name in (given.symbol_column or "", *given.observed)}, []
    for number, row in rows.items():
        named = [
            place
            for place, cell in enumerate(row)
            if (names.role(cell) == "symbol" and symbols.find(cell) is None)
            or (cell.lower() in wanted and cell and not cell.isdigit())
        ]
        if named:
            found.append((sum(map(bool, map(names.role, row))), sum(map(bool, row)), number, named))
        elif found and any(map(symbols.holds, row)):
            break
    if not found:
        return None
    *_, header, (place, *_) = max(found)
    for number, row in rows.items():
        if number < header and len(row) == len(rows[header]) and symbols.holds(row[place]):
            raise Fault(
                f"this line holds a symbol, but the header is below it, on line {header}. Move the "
                "header up or, if this line is a title, begin it with `# `.",
                number,
            )
    return header


def _other_header(rows: Rows, mark: str, symbols: Alphabet | Numbers, given: Options) -> int | None:
    """The first line, or else the first with several cells below titles of one cell each."""
    candidates = list(rows)[:1]
    for number, row in rows.items():
        words = list(filter(None, row))
        if len(words) > 1 and mark != " ":
            candidates.insert(0, number)
        if len(words) > 1 or any(map(symbols.is_data, words)):
            break
    for number in candidates:
        first, *below = (row for n, row in rows.items() if n >= number)
        if _is_header(first, below, mark, symbols):
            return number
        if given.header is None and below and mark != " " and _could_be_numbering(first, symbols):
            raise Fault(
                "this line could number the columns or hold symbols. Say which with --header or "
                "--no-header.",
                number,
            )
    return min(rows) if given.header and rows else None


def _is_header(
    row: list[str], below: list[list[str]], mark: str, symbols: Alphabet | Numbers
) -> bool:
    """Whether a line cannot be a row like those below it."""
    if not any(symbols.holds(cell) for cells_below in below for cell in cells_below):
        return False
    labels = [cells_below[0] for cells_below in below]
    if len(row) > 1 and row[0] == "":  # Above the rows' labels, pandas and R leave a corner empty.
        is_numbered = labels in (counting(len(below)), counting(len(below), 1))
        is_labeled = all(symbols.find(label) is None for label in labels)
        if is_labeled or (is_numbered and row[1:] == counting(len(row) - 1)):
            return True
    if len(row) > 1 and names.names_an_id(row[0]) and symbols.find(row[0]) is None:
        return True
    if len(row) == len(below[0]) > 2 and row == counting(len(row)):
        return symbols.find(row[-1]) is None
    words = list(filter(None, row))
    if len(row) + _lacks_a_corner(row, below, mark) < len(below[0]) or not words:
        return False
    if any(symbols.find(word) is not None or NUMBER.fullmatch(word) for word in words):
        return False
    if len(words) > 1:
        return mark != " " or not any(map(symbols.is_data, words))
    known = [name.lower() for name in symbols.names]
    is_a_typo = difflib.get_close_matches(words[0].lower()[:40], known, 1, 0.65)
    return not (is_a_typo or symbols.is_data(words[0]))


def _could_be_numbering(row: list[str], symbols: Alphabet | Numbers) -> bool:
    if symbols.holds(row[0]):
        return len(row) > 2 and row == counting(len(row))
    return len(row) > 3 and row[1:] in (counting(len(row) - 1), counting(len(row) - 1, 1))


def _lacks_a_corner(header: list[str], below: list[list[str]], mark: str) -> bool:
    """R's write.table numbers the rows, in a column that its header leaves out."""
    numbers = [row[0] for row in below if len(row) == len(header) + 1]
    return mark in " \t" and bool(below) and numbers[:20] == counting(len(below[:20]), 1)
