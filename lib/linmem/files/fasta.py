"""Sequences from FASTA: a line that begins with `>` names a record, and its symbols follow."""

import re
from collections import Counter

import numpy as np

from linmem.files import cells
from linmem.files.alphabet import Alphabet
from linmem.files.options import Found
from linmem.files.text import Fault, note, numbered_lines, shown
from linmem.model.observed import Observed


def is_fasta(text: str) -> bool:
    """Whether a text begins with a record's name, after any comments."""
    return bool(re.match(r"(\s*[#;].*\n)*\s*>", text))


def from_fasta(text: str, symbols: Alphabet) -> Found:
    """A sequence to a record, without an alignment's gaps."""
    records: list[tuple[str, list[np.ndarray], int]] = []
    letters = symbols.one_character and not any(map(str.isdigit, symbols.names))
    marks = [mark for mark in "-." if letters and symbols.find(mark) is None]
    gaps, no_gaps = 0, str.maketrans("", "", "".join(marks))
    for number, line in numbered_lines(text):
        line = line.strip()
        if line.startswith(">"):
            records.append((line[1:].strip() or str(len(records) + 1), [], number))
        elif line and line[0] not in "#;":
            gaps, line = gaps + sum(map(line.count, marks)), line.translate(no_gaps)
            if symbols.one_character:
                words = line if " " in symbols.names else "".join(line.split())
            else:
                own = cells.split(
                    line.rstrip(",;"), cells.separator([line]).strip(" ") or cells.NO_MARK
                )
                words = [word for cell in own for word in symbols.split(cell, False)]
            records[-1][1].append(indices := symbols.indices(words))
            if len(indices) and indices[at := int(indices.argmax())] == Alphabet.UNKNOWN:
                raise Fault(f"at position {at + 1}, {symbols.why(words[at])}", number)
    if gaps:
        note(f"Alignment gaps were left out: {gaps:,}. Steps count only the symbols that remain.")
    found, uses = [], Counter(title.split()[0] for title, _, _ in records)
    for title, parts, number in records:
        name = title if uses[title.split()[0]] > 1 else title.split()[0]
        if not any(map(len, parts)):
            raise Fault(f"the record {shown(name)} has no symbols. Fill it or remove it.", number)
        found.append(Observed(name, np.concatenate(parts)))
    return found, "from FASTA records"
