"""Whether a text is a table and, if so, where its header is and what separates its cells."""

import csv
import difflib
import itertools
from collections.abc import Iterator

from linmem.files.alphabet import Alphabet
from linmem.files.layout import Options, names_an_id, role
from linmem.files.text import NUMBER, Fault, Lines, note
from linmem.model.checks import MISSING

Rows = Iterator[tuple[int, list[str]]]  # Cells, after the number of their line.
_SEPARATORS = ",;\t|"


def table_in(
    head: list, rest: Lines, symbols: Alphabet, given: Options
) -> tuple[list, Rows] | None:
    """A table's column names, which are empty without a header, and its rows. None if it is none.

    `head` has the file's first lines that are not blank.
    """

    def rows_from(start: int, separator: str) -> Rows:
        return _rows(itertools.chain((x for x in head if x[0] >= start), rest), separator)

    short = [(number, text[:100_000]) for number, text in head if not text.startswith("# ")]
    if given.header is not False and (found := _named_header(short, symbols, given)):
        rows = rows_from(*found)
        return next(rows)[1], rows
    if not (short := [line for line in short if line[1][0] != "#"]):
        return None
    short = short[_title_lines([text for _, text in short], symbols, given) :]
    separator = _separator(short[0][1])
    first, *below = (_cells(text, separator) for _, text in short)
    rows = rows_from(short[0][0], separator)
    # R's write.table numbers the rows, in a column that its header leaves out.
    numbered = [row[0] for row in below if len(row) == len(first) + 1]
    corner = [""] * (separator == " " and numbered == counting(len(below) + 1)[1:] != [])
    if given.header or (given.header is None and _is_header(corner + first, below, symbols)):
        if given.header is None and first == counting(len(first)):
            note("The first line was taken for pandas' header. If it is not, give --no-header.")
        return corner + next(rows)[1], rows
    has_labels = given.wide and len(first) > 1 and not _is_data(first[0], symbols)
    if has_labels or (given.symbol, given.sequence, given.action) != (None, None, None):
        return [""] * len(first), rows
    return None


def _separator(line: str) -> str:
    return max(_SEPARATORS, key=line.count) if set(line) & set(_SEPARATORS) else " "


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _named_header(head: Lines, symbols: Alphabet, given: Options) -> tuple[int, str] | None:
    """The line that names the symbols' column, and its separator: the fullest, then the last."""
    wanted, found = str(given.symbol or "").lower(), {}
    for (number, line), separator in itertools.product(head, _SEPARATORS):
        cells = _cells(line, separator)
        words = [cell.strip().lower() for cell in cells if symbols.find(cell) is None]
        roles = [
            "symbol" if word == wanted and not word.isdigit() else role(word) for word in words
        ]
        if "symbol" in roles:
            found.setdefault((sum(map(bool, roles)), sum(map(bool, cells)), number), separator)
    return (max(found)[-1], found[max(found)]) if found else None


def _title_lines(lines: list[str], symbols: Alphabet, given: Options) -> int:
    """How many lines of one cell each stand above a header of several."""
    for count, line in enumerate(lines if given.header is not False else []):
        cells = list(filter(str.strip, _cells(line, separator := _separator(line))))
        if separator != " " and len(cells) > 1:
            below = [_cells(text, separator) for text in lines[count + 1 :]]
            return count if _is_header(_cells(line, separator), below, symbols) else 0
        if all(_is_data(cell, symbols) for cell in cells) and cells:
            break
    return 0


def _is_header(cells: list[str], below: list[list[str]], symbols: Alphabet) -> bool:
    """Whether a first line that does not name the symbols' column is a header all the same."""
    if not any(symbols.find(cell) not in (None, MISSING) for row in below for cell in row):
        return False
    if cells[0] == "" and [row[0] for row in below] == counting(len(below)):  # As pandas writes.
        return cells[1:] == counting(len(cells) - 1) or any(
            symbols.find(cell) is None for cell in cells[1:2]
        )
    if cells == counting(len(cells)):
        return symbols.find(cells[-1]) is None and len(cells) == len(below[0]) > 2
    if names_an_id(cells[0]) and symbols.find(cells[0]) is None and len(cells) > 1:
        return True
    words = [cell for cell in cells if cell.strip()]
    is_data = (_is_data(word, symbols) or NUMBER.fullmatch(word) for word in words)
    if len(cells) < len(below[0]) or not words or any(is_data):
        return False
    names = [name.lower() for name in symbols.names]
    return len(words) > 1 or not difflib.get_close_matches(words[0].lower()[:40], names, 1, 0.6)


def _is_data(word: str, symbols: Alphabet) -> bool:
    """Whether a word is a symbol, or symbols or missing marks run together."""
    is_blank = len(word) > 1 and {symbols.find(mark) for mark in set(word)} == {MISSING}
    return symbols.find(word) is not None or symbols.spells(word) or is_blank


def counting(count: int) -> list[str]:
    """The names that pandas gives to columns and rows by default."""
    return list(map(str, range(count)))


def _rows(lines: Lines, separator: str) -> Rows:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for number, text in lines:  # noqa: B007
            if not text.isspace():
                yield text.strip() + "\n" if separator == " " else text

    try:
        for row in csv.reader(texts(), delimiter=separator, skipinitialspace=True):
            if row[-1].endswith("\n"):
                raise csv.Error("a quotation mark is never closed")
            yield number, row
    except csv.Error as error:
        raise Fault(f"this is not valid CSV ({error}). Check its quotes.", number) from None
