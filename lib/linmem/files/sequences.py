"""Sequences of symbols from text, FASTA, CSV and TSV files."""

import itertools
import re
from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.tables import find_header, from_table
from linmem.files.text import Fault, Lines, decoded, note, opened, shown
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM

_LINES_ABOVE_HEADER = 20
_NEEDS_ACTIONS = (
    "the model has actions, and this file has none. "
    "Give a CSV with a header that has `action` and `symbol` columns."
)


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
        elif header := find_header(head, symbols):
            rest = itertools.chain((x for x in head if x[0] > header.line), lines)
            found = from_table(rest, header, symbols, hmm)
        elif hmm.n_actions and head:
            raise Fault(_NEEDS_ACTIONS)
        else:
            try:
                found = _from_text(itertools.chain(head, lines), symbols, join)
            except Fault as fault:
                if fault.line != head[0][0]:
                    raise
                hint = " If that line is a header, name a column `symbol`."
                raise Fault(f"{fault}{hint}", fault.line) from None
        if not found:
            raise Fault("the file is empty of symbols. Give one with a sequence in it.")
        if hmm.n_actions and found[0].actions is None:
            raise Fault(_NEEDS_ACTIONS)
    if missing := sum(np.count_nonzero(each.observations == MISSING) for each in found):
        note(f"Missing observations: {missing:,}. At each, only the transition moves the belief.")
    if missing and (blank := [x.name for x in found if (x.observations == MISSING).all()]):
        note(f"Nothing is observed in the sequence {shown(blank[0])}. Is it meant to be there?")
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
        ended = text.rstrip(marks) + marks[0]
        cells = (cell[1].strip() for cell in re.finditer(f"([^{marks}]*)[{marks}]", ended))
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
