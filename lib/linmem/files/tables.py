"""Sequences from long and wide tables: CSV and TSV files, and data frames."""

import itertools
import re
from array import array
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np

from linmem.analysis.filtering import Observed
from linmem.files.alphabet import Alphabet
from linmem.files.headers import Rows
from linmem.files.layout import Layout, Options, find_layout
from linmem.files.text import Fault, listed, note, shown
from linmem.model.hmm import HMM

Found = tuple[list[Observed], str]  # Sequences, and in words where they came from.
_ROWS_TO_LOOK_AT = 10_000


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

    singles = sum(len(each.observations) == 1 for each in found)
    if given.sequence is None and not (layout.wide or given.join) and singles > 2 + len(found) / 2:
        note("Most sequences have one symbol. If their names only number the rows, use --join.")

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
                raise Fault(
                    "the `sequence` cell is empty. Fill it in on every row, choose another column "
                    "with --sequence-column, or read one sequence with --join.",
                    number,
                )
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
