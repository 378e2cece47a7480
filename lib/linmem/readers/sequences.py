"""Sequences of symbols from text, FASTA, CSV and TSV files."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linmem.checks import MISSING
from linmem.filtering import Observed
from linmem.hmm import HMM
from linmem.readers.alphabet import Alphabet
from linmem.readers.text import Fault, decoded, note, opened, shown

_COLUMNS = {"symbol": "symbol", "observation": "symbol", "action": "action", "sequence": "sequence"}
_LINES_ABOVE_HEADER = 20
_NEEDS_ACTIONS = "Give a CSV with a header that has `action` and `symbol` columns."

Lines = Iterable[tuple[int, str]]


class Header(NamedTuple):
    """A table's header: where it is, how it is split, and what each column holds, if we read it."""

    line: int
    separator: str
    cells: list[str]
    roles: list[str | None]


def read_sequences(path: str | Path, hmm: HMM, *, join: bool = False) -> list[Observed]:
    """Read sequences of a model's symbols from a text, FASTA, CSV or TSV file, or `-` for stdin.

    Args:
        path: The file. Its format is told from what is in it.
        hmm: The model, which alone decides the alphabet.
        join: Whether to read everything as one sequence, as when lines are wrapped.

    Raises:
        InputError: The file does not hold such sequences. The message names the line.
    """
    symbols = Alphabet("symbol", hmm.symbols, hmm.n_symbols)
    with opened(path) as file:
        lines = enumerate(decoded(file), start=1)
        head = list(itertools.islice((x for x in lines if x[1].strip()), _LINES_ABOVE_HEADER))
        first = next((text.strip() for _, text in head if text[0] not in "#;"), "")
        if first.startswith(">") and symbols.find(">") is None:
            found = _from_fasta(itertools.chain(head, lines), symbols)
        elif header := _find_header(head, symbols):
            rest = itertools.chain((x for x in head if x[0] > header.line), lines)
            found = _from_table(rest, header, symbols, hmm)
        elif hmm.n_actions and head:
            raise Fault(f"the model has actions, and this file has none. {_NEEDS_ACTIONS}")
        else:
            found = _from_text(itertools.chain(head, lines), symbols, join)
        if not found:
            raise Fault("the file is empty of symbols. Give one with a sequence in it.")
        if hmm.n_actions and found[0].actions is None:
            raise Fault(f"the model has actions, and this file has none. {_NEEDS_ACTIONS}")
    if missing := sum(np.count_nonzero(each.observations == MISSING) for each in found):
        note(f"Missing observations: {missing:,}. At each, only the transition moves the belief.")
    if join and len(found) > 1:
        actions = np.concatenate([each.actions for each in found]) if hmm.n_actions else None
        return [Observed(found[0].name, np.concatenate([x.observations for x in found]), actions)]
    return found


def _append(indices: array, words: Iterable[str], alphabet: Alphabet, line: int) -> None:
    before = len(indices)
    try:
        indices.extend(map(alphabet.__getitem__, words))
    except Fault as fault:
        raise Fault(f"at position {len(indices) - before + 1}, {fault}", line) from None


def _words(text: str, symbols: Alphabet) -> Iterable[str]:
    """A line's symbols: between separators, or else run together, perhaps in equal blocks."""
    if len(text) < 1_000 and symbols.find(text) is not None:
        return [text]
    marks = "".join(mark for mark in ",;" if not any(mark in name for name in symbols.names))
    separated = any(mark in text for mark in marks)
    if symbols.one_character and not separated and not re.fullmatch(r"[+-]\d+|\d*\.\d+", text):
        width = len(re.split(r"\s", text, maxsplit=1)[0])
        if width == len(text):
            return text
        if width >= 5 and re.fullmatch(rf"(?:\S{{{width}}}\s+)*+\S{{1,{width}}}", text):
            return (character for character in text if not character.isspace())
    if separated:  # Two marks in a row hold an empty cell, which is a missing observation.
        cells = (
            cell[1].strip()
            for cell in re.finditer(f"([^{marks}]*)[{marks}]", text.rstrip(marks) + marks[0])
        )
        return (w for c in cells for w in ([c] if symbols.find(c) is not None else c.split()))
    return (word[0] for word in re.finditer(r"\S+", text))


def _from_text(lines: Lines, symbols: Alphabet, join: bool) -> list[Observed]:
    indices, ends, comments = array("i"), array("q"), symbols.find("#") is None
    for number, line in lines:
        text = line.strip()
        if text in symbols and text:
            indices.append(symbols[text])
        elif text.strip(",; \t") and not (comments and text[0] == "#" and text.upper() != "#N/A"):
            _append(indices, _words(text, symbols), symbols, number)
        else:
            continue
        ends.append(len(indices))
    if not ends:
        return []
    flat, lengths = np.frombuffer(indices, np.int32), np.diff(ends, prepend=0)
    if join or lengths.max() == 1:
        return [Observed("1", flat)]
    width = lengths[0]
    if len(ends) > 1 and width >= 10 and (lengths[:-1] == width).all() and lengths[-1] <= width:
        note(
            f"The {len(ends):,} lines were read as separate sequences, but they look like one that "
            f"was wrapped at {width} symbols. To read them as one, use --join."
        )
    elif (lengths == 1).mean() > 0.5:
        note("Most lines hold one symbol, but not all, so each was read as a separate sequence.")
    return [Observed(str(i), part) for i, part in enumerate(np.split(flat, ends[:-1]), start=1)]


def _from_fasta(lines: Lines, symbols: Alphabet) -> list[Observed]:
    records: list[tuple[str, array, int]] = []
    for number, line in lines:
        text = line.strip()
        if text.startswith(">"):
            name = (text[1:].split() or [str(len(records) + 1)])[0]
            records.append((name, array("i"), number))
        elif text and text[0] not in "#;":
            words = "".join(text.split()) if symbols.one_character else _words(text, symbols)
            _append(records[-1][1], words, symbols, number)
    for name, indices, number in records:
        if not indices:
            raise Fault(f"the record {shown(name)} has no symbols. Fill it or remove it.", number)
    return [Observed(name, np.frombuffer(indices, np.int32)) for name, indices, _ in records]


def _find_header(head: Lines, symbols: Alphabet) -> Header | None:
    """The line that names a symbol column. If a title does too, the header is fuller, or later."""

    def role(cell: str) -> str | None:
        word = cell.strip().lower().removesuffix("s")
        return _COLUMNS.get(word) if symbols.find(cell) is None else None

    candidates = []
    for (number, line), separator in itertools.product(head, ",;\t|"):
        if len(line) < 100_000 and not line.startswith("# "):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if "symbol" in map(role, cells) and all(cells != c.cells for c in candidates):
                candidates.append(Header(number, separator, cells, [*map(role, cells)]))
    return max(
        candidates,
        key=lambda h: (sum(map(bool, h.roles)), sum(map(bool, h.cells)), h.line),
        default=None,
    )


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


def _from_table(lines: Lines, header: Header, symbols: Alphabet, hmm: HMM) -> list[Observed]:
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
        name = row[column["sequence"]].strip() if "sequence" in column else "1"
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
    if gaps and width == 1:
        note("Blank lines were skipped. To mark a missing observation, write NA.")
    return [
        Observed(
            name, np.frombuffer(seen, np.int32), np.frombuffer(done, np.int32) if done else None
        )
        for name, (seen, done) in found.items()
    ]
