"""Sequences from long and wide tables: CSV and TSV files, and data frames."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from unicodedata import normalize

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.layout import Layout, Options, find_layout, role
from linmem.files.text import NUMBER, Fault, Lines, listed, note, shown
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM

Rows = Iterator[tuple[int, list[str]]]  # Cells, after the number of their line.
Found = tuple[list[Observed], str]  # Sequences, and in words where they came from.
_ROWS_TO_LOOK_AT = 10_000
_SEPARATORS = ",;\t|"


def table_in(
    head: list, rest: Lines, symbols: Alphabet, given: Options
) -> tuple[list, Rows] | None:
    """A table's column names, which are empty without a header, and its rows. None if it is none.

    `head` has the file's first lines that are not blank.
    """
    short = [(number, text) for number, text in head if not text.startswith("# ")]
    short = [(number, text[:100_000]) for number, text in short]
    if given.header is not False and (found := _named_header(short, symbols, given)):
        start, separator = found
    elif short := [line for line in short if line[1][0] != "#"]:
        start, line = short[0]
        separator = max(_SEPARATORS, key=line.count) if set(line) & set(_SEPARATORS) else " "
        first, *below = (_cells(text, separator) for _, text in short)
        if not (_is_header(first, below, symbols) if given.header is None else given.header):
            if (given.symbol, given.sequence, given.action) == (None, None, None):
                return None
            lines = itertools.chain((line for line in head if line[0] >= start), rest)
            return [""] * len(first), _rows(lines, separator)
    else:
        return None
    rows = _rows(itertools.chain((line for line in head if line[0] >= start), rest), separator)
    return next(rows)[1], rows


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


def _is_header(cells: list[str], below: list[list[str]], symbols: Alphabet) -> bool:
    """Whether a first line that does not name the symbols' column is a header all the same."""
    if not any(symbols.find(cell) not in (None, MISSING) for row in below[:1] for cell in row):
        return False
    if cells[0] == "" and [row[0] for row in below] == counting(len(below)):  # As pandas writes.
        return cells[1:] == counting(len(cells) - 1) or symbols.find(cells[1]) is None
    if cells == counting(len(cells)):
        return symbols.find(cells[-1]) is None and len(cells) == len(below[0]) > 2
    words = [cell for cell in cells if cell.strip()]
    is_data = (
        symbols.find(w) is not None or NUMBER.fullmatch(w) or symbols.spells(w) for w in words
    )
    return len(cells) >= len(below[0]) and bool(words) and not any(is_data)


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


def from_table(names: list[str], rows: Rows, symbols: Alphabet, hmm: HMM, given: Options) -> Found:
    """The sequences in a table's rows."""
    if not (first := list(itertools.islice(rows, _ROWS_TO_LOOK_AT))):
        return [], ""
    layout = find_layout(names, [row for _, row in first], symbols, given)
    if layout.action is not None and not hmm.n_actions:
        raise Fault("there is an `action` column, but the model has no actions. Remove it.")
    actions = Alphabet("action", hmm.actions, hmm.n_actions)
    rows, labels = itertools.chain(first, rows), [n.strip() or i + 1 for i, n in enumerate(names)]
    read = _wide if layout.wide else _long
    found = read(rows, len(names), layout, symbols, actions)

    several = "the rows, in columns" if layout.wide else "the column"
    source = f"from {several} {listed(labels[i] for i in layout.symbols)}"
    for job, place in ("named by", layout.sequence), ("with actions from", layout.action):
        source += "" if place is None else f", {job} {shown(labels[place])}"
    used = {*layout.symbols, layout.sequence, layout.action}
    if ignored := [label for i, label in enumerate(labels) if i not in used]:
        source += f"; ignored {listed(ignored)}"
        source += " (--sequence-column splits by one)" if layout.sequence is None else ""
    return found, source


def _wide(rows: Rows, width: int, layout: Layout, symbols: Alphabet, _: Alphabet) -> list[Observed]:
    """A sequence to a row. Empty cells at a row's end are padding."""
    found = []
    for number, row in rows:
        if "".join(row[width:]).strip():
            raise Fault(f"the row has {len(row)} cells and the first {width}. Mend it.", number)
        cells = [row[i].strip() for i in layout.symbols if i < len(row)]
        while cells and not cells[-1]:
            cells.pop()
        name = "" if layout.sequence is None else "".join(row[layout.sequence :][:1]).strip()
        if cells:
            found.append(
                Observed(name or str(len(found) + 1), np.asarray(symbols.indices(cells, number)))
            )
        elif name:
            raise Fault(f"the row {shown(name)} has no symbols. Fill it or remove it.", number)
    return found


def _long(
    rows: Rows, width: int, layout: Layout, symbols: Alphabet, actions: Alphabet
) -> list[Observed]:
    """A step to a row."""
    (symbol,), sequence, action, _ = layout
    needed, gaps, line = max(symbol, sequence or 0, action or 0) + 1, False, 0
    found: dict[str, tuple[array, array]] = {}
    for number, row in rows:
        gaps, line = gaps or 0 < line < number - 1, number
        if width > 1 and not "".join(row).strip():
            continue
        if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
            raise Fault(f"the row has {len(row)} cells and the header {width}. Mend it.", number)
        name = "1" if sequence is None else normalize("NFC", row[sequence].strip())
        if name not in found:
            if not name:
                raise Fault("the `sequence` cell is empty. Fill it in on every row.", number)
            found[name] = array("i"), array("i")
        try:
            found[name][0].append(symbols[row[symbol]])
            if action is not None:
                found[name][1].append(actions[row[action]])
        except Fault as fault:
            raise Fault(str(fault), number) from None
    _note_odd_names(found)
    if gaps and width == 1:
        note("Blank lines were skipped. To mark a missing observation, write NA.")
    return [Observed(n, np.asarray(s), np.asarray(a) if a else None) for n, (s, a) in found.items()]


def _note_odd_names(names: Iterable[str]) -> None:
    """Warn of a name that looks like a typo, since it would split a sequence in two."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(re.sub(r"^\W+|\W+$", "", normalize("NFKC", name).casefold()), name)
        if other != name:
            note(f"{shown(other)} and {shown(name)} were read as two sequences. Is one misspelled?")
            return
