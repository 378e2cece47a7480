"""Sequences from text without columns: a sequence to a line, or FASTA."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import DECIMAL_COMMA, Alphabet
from linmem.files.headers import counting
from linmem.files.layout import Options
from linmem.files.tables import Found
from linmem.files.text import Fault, Lines, note, shown


def from_text(lines: Lines, symbols: Alphabet, given: Options) -> Found:
    """A sequence to a line or, if every line has one symbol, to a block of lines."""
    indices, ends, blocks = array("i"), array("q"), array("q", [0])
    comments, first = symbols.find("#") is None, ""
    for number, line in lines:
        text = line.strip()
        if text in symbols and text:
            indices.append(symbols[text])
        elif text.strip(",; \t") and not (comments and text[0] == "#" and text.upper() != "#N/A"):
            symbols.indices(_words(text, symbols, number), number, indices)
        else:
            blocks.extend([len(indices)] if not text and blocks[-1] < len(indices) else [])
            continue
        ends.append(len(indices))
        first = first or text
    if not ends:
        return [], ""
    flat, lengths = np.frombuffer(indices, np.int32), np.diff(ends, prepend=0)
    counts_up = re.split("[,;\t]", first[:100_000]) == counting(max(lengths[0], 3))
    if len(ends) > 1 and given.header is None and counts_up:
        note(
            "The first line looks like pandas' header, but was read as symbols. Say which it is "
            "with --header or --no-header."
        )
    cuts, source = ends[:-1], "from the lines, one to each"
    if lengths.max() == 1 and not given.wide:
        cuts, source = (
            [cut for cut in blocks if 0 < cut < len(flat)],
            "from one symbol on each line",
        )
        cuts = [] if len(cuts) == len(flat) - 1 else cuts  # The file is only double-spaced.
        if cuts and not given.join:
            note(
                f"Blank lines were taken to end sequences, so there are {len(cuts) + 1:,}. To read "
                "one, use --join. To mark a missing observation, write NA."
            )
    elif not (given.join or given.wide):
        _note_odd_lengths(lengths)
    return [
        Observed(str(i), part)
        for i, part in enumerate(np.split(flat, [] if given.join else cuts), 1)
    ], source


def _note_odd_lengths(lengths: np.ndarray) -> None:
    """Say so if lines that were read as separate sequences look like something else."""
    count, width = len(lengths), lengths[0]
    read = f"The {count:,} rows were read as separate sequences (--wide confirms that), but"
    if 1 < width < 10 and count >= 2 * width + 2 and (lengths == width).all():
        note(f"{read} they look like {width} columns. To read one, use --symbol-column 1.")
    elif count > 1 and width >= 10 and (lengths[:-1] == width).all() and lengths[-1] <= width:
        note(f"{read} they look like one that was wrapped at {width} symbols. If so, use --join.")
    elif (lengths == 1).mean() > 0.5:
        note("Most lines hold one symbol, but not all, so each was read as a separate sequence.")


def _words(text: str, symbols: Alphabet, line: int) -> Iterable[str]:
    """A line's symbols: between separators, or else run together, perhaps in equal blocks."""
    if len(text) < 1_000 and symbols.find(text) is not None:
        return [text]
    free = [mark for mark in ',;\t"' if mark in text and not any(mark in n for n in symbols.names)]
    if '"' in free:
        separator = next((mark for mark in ",;\t" if mark in re.sub('"[^"]*"', "", text)), " ")
        return next(csv.reader([text.rstrip(",;")], delimiter=separator, skipinitialspace=True))
    if {",", ";"} <= set(free) & set(text := text.rstrip("".join(free))):
        if all(not cell or DECIMAL_COMMA.fullmatch(cell) for cell in text.split(";")):
            return text.split(";")
        raise Fault("the line has both commas and semicolons. Put one kind between symbols.", line)
    marks = "".join(mark for mark in free if mark != "\t")
    if (
        symbols.one_character
        and not marks
        and not re.fullmatch(r"[+-]\d+|\d*\.\d+(e[+-]\d+)?", text)
    ):
        width = len(re.split(r"\s", text, maxsplit=1)[0])
        if width == len(text):
            return text
        blocks = rf"(?:\S{{{width}}}\s+)*+\S{{1,{width}}}"
        if width >= 5 and symbols.find(text[:width]) is None and re.fullmatch(blocks, text):
            return (character for character in text if not character.isspace())
    if marks := marks or "".join(free):  # Two in a row hold an empty cell: a missing observation.
        cells = (
            cell[1].strip() for cell in re.finditer(f"([^{marks}]*)[{marks}]", text + marks[0])
        )
        return (w for c in cells for w in ([c] if symbols.find(c) is not None else c.split()))
    return (word[0] for word in re.finditer(r"\S+", text))


def from_fasta(lines: Lines, symbols: Alphabet) -> Found:
    """A sequence to a record, without an alignment's gaps."""
    records: list[tuple[str, array, int]] = []
    letters = symbols.one_character and not any(map(str.isdigit, symbols.names))
    marks = [mark for mark in "-." if letters and symbols.find(mark) is None]
    gaps, no_gaps = 0, str.maketrans("", "", "".join(marks))
    for number, line in lines:
        text = line.strip()
        if text.startswith(">"):
            records.append((text[1:].strip() or str(len(records) + 1), array("i"), number))
        elif text and text[0] not in "#;":
            gaps, text = gaps + sum(map(text.count, marks)), text.translate(no_gaps)
            words = (
                "".join(text.split()) if symbols.one_character else _words(text, symbols, number)
            )
            symbols.indices(words, number, records[-1][1])
    if gaps:
        note(f"Alignment gaps were left out: {gaps:,}. Steps count only the symbols that remain.")
    found, uses = [], Counter(title.split()[0] for title, _, _ in records)
    for title, indices, number in records:
        name = title if uses[title.split()[0]] > 1 else title.split()[0]
        if not indices:
            raise Fault(f"the record {shown(name)} has no symbols. Fill it or remove it.", number)
        found.append(Observed(name, np.frombuffer(indices, np.int32)))
    return found, "from FASTA records"
