"""Sequences from CSV and TSV files with a header."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.text import Fault, Lines, note, shown
from linmem.model.hmm import HMM

_COLUMNS = {"symbol": "symbol", "observation": "symbol", "action": "action", "sequence": "sequence"}


class Header(NamedTuple):
    """A table's header: its line, its separator, and the role of each column that we read."""

    line: int
    separator: str
    cells: list[str]
    roles: list[str | None]


def find_header(head: Lines, symbols: Alphabet) -> Header | None:
    """Find the line that names a symbol column. Of several, take the fullest, then the last."""

    def role(cell: str) -> str | None:
        word = cell.strip().lower().removesuffix("s")
        return _COLUMNS.get(word) if symbols.find(cell) is None else None

    candidates = []
    for (number, line), separator in itertools.product(head, ",;\t|"):
        if len(line) < 100_000 and not line.startswith("# "):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if "symbol" in map(role, cells) and all(cells != c.cells for c in candidates):
                candidates.append(Header(number, separator, cells, [*map(role, cells)]))
    candidates.sort(key=lambda h: (-sum(map(bool, h.roles)), -sum(map(bool, h.cells)), -h.line))
    return candidates[0] if candidates else None


def _rows(lines: Lines, separator: str) -> Iterator[tuple[int, list[str]]]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for number, text in lines:  # noqa: B007
            if text.strip():
                yield text

    try:
        for row in csv.reader(texts(), delimiter=separator, skipinitialspace=True):
            if any("\n" in cell for cell in row) and row[-1].endswith("\n"):
                raise csv.Error("a quotation mark is never closed")
            yield number, row
    except csv.Error as error:
        raise Fault(f"this is not valid CSV ({error}). Check its quotes.", number) from None


def from_table(lines: Lines, header: Header, symbols: Alphabet, hmm: HMM) -> list[Observed]:
    line, separator, cells, roles = header
    column = {role: index for index, role in enumerate(roles) if role}
    for role in column:
        if roles.count(role) > 1:
            raise Fault(f"more than one column could be the {role}. Rename one.", line)
    for cell in cells:
        if cell.strip().lower().startswith("seq") and "sequence" not in column:
            note(f"The column {shown(cell)} is ignored. To split by it, name it `sequence`.")
    if "action" in column and not hmm.n_actions:
        raise Fault("there is an `action` column, but the model has no actions. Remove it.", line)
    actions = Alphabet("action", hmm.actions, hmm.n_actions)
    width, needed = len(roles), max(column.values()) + 1
    found: dict[str, tuple[array, array]] = {}
    gaps = 0
    for number, row in _rows(lines, separator):
        gaps, line = gaps + (bool(found) and number > line + 1), number
        if width > 1 and not "".join(row).strip():
            continue
        if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
            raise Fault(f"the row has {len(row)} cells and the header {width}. Mend it.", number)
        name = normalize("NFC", row[column["sequence"]].strip()) if "sequence" in column else "1"
        if name not in found:
            if not name:
                raise Fault("the `sequence` cell is empty. Fill it in on every row.", number)
            found[name] = array("i"), array("i")
        try:
            found[name][0].append(symbols[row[column["symbol"]]])
            if "action" in column:
                found[name][1].append(actions[row[column["action"]]])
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
