"""Telling what data holds when no model says: which symbols, or counts, or measurements."""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from linmem.files import cells, fasta, headers
from linmem.files.alphabet import NOT_OBSERVED, Alphabet, OpenAlphabet
from linmem.files.numbers import Numbers
from linmem.files.options import Options
from linmem.files.text import NUMBER, Fault, shown
from linmem.model.checks import MISSING

_MOST_NUMBERED_SYMBOLS = 10  # Whole numbers with more values than this are counts.


def may_hold_numbers(text: str) -> bool:
    """Whether half of the first lines, or more, have a number in them."""
    lines = [line for line in cells.first_lines(text) if line.strip()[:1] not in "#>"]
    is_number = Numbers(None, None).holds
    count = sum(any(map(is_number, re.split(r'[\s,;|"]', line[:1_000]))) for line in lines)
    return 2 * count >= len(lines) and not fasta.is_fasta(text)


def alphabet_of(text: str, kind: str | None, given: Options) -> tuple[Alphabet, Options]:
    """The alphabet with which to read a text, and the options, with what was learned of it."""
    is_fasta = fasta.is_fasta(text)
    body = re.sub(r"(?m)^\s*[>#;].*" if is_fasta else r"(?m)^# .*", "", text)
    lines = [line for line in cells.first_lines(body) if line.strip()]
    mark, uses = cells.separator(lines), Counter[str]()
    for rows in cells.rows_in(body, mark, padding=" " + mark, quotes=False):
        for word, count in zip(rows.words, np.bincount(rows.codes).tolist(), strict=True):
            uses[word.strip(' "\t')] += count
    words = [word for word in uses if word.lower() not in NOT_OBSERVED]
    top = [[cell.strip(' "\t') for cell in line.strip().split(mark)] for line in lines]
    widths = [len(list(filter(None, row)) if mark == " " else row) for row in top] or [0]

    is_regular = widths.count(statistics.mode(widths)) > len(widths) / 2
    if kind != "characters" and not is_fasta and (is_regular or given.columns or given.header):
        # A column's name appears once, where symbols and ids recur.
        recurring = {x for row in top for x in row if uses[x] > 1 or NUMBER.fullmatch(x)}
        in_a_table = OpenAlphabet("symbol", tuple(recurring.intersection(words)))
        if headers.top_of_table(text, in_a_table, given):
            return in_a_table, given

    total, are_apart = sum(uses.values()), max(widths) > 1
    few = min(total / 2, max(100, min(total / 20, 1_000)))
    repeat = len(words) <= few and all(len(word) <= 30 for word in words)
    if kind != "characters" and (repeat or (are_apart and (kind or total < 20))):
        names = words
    elif (letters := set(body.upper() if is_fasta else body) - {"\n"}) <= set("ACGTNacgtn "):
        names = list("ACGT")  # Then the case is ignored, and `N` is a missing base.
    else:
        names = list(letters - set("-. ") if is_fasta else letters)
    return Alphabet("symbol", tuple(names) or None, 0), given._replace(header=given.header or False)


def renumbered(parts: list[np.ndarray], names: Sequence[str]) -> tuple[list, tuple[str, ...]]:
    """Indices among only the names that are used, which are sorted, and those names."""
    whole = np.concatenate(parts)
    used = np.flatnonzero(np.bincount(whole[whole != MISSING])).tolist()
    are_numbers = all(NUMBER.fullmatch(names[index]) for index in used)
    used.sort(key=lambda index: (float(names[index]) if are_numbers else 0, names[index]))
    new = np.zeros(len(names) + 1, np.int32)
    new[used] = np.arange(len(used))
    whole = np.where(whole == MISSING, whole, new[np.maximum(whole, 0)])
    return _cut_like(whole, parts), tuple(names[index] for index in used)


def refuse_slips(names: Sequence[str]) -> None:
    """No model says whether `dry`, `Dry` and `dry.` are one symbol or three."""
    alike: dict[str, str] = {}
    for name in [name for name in names if len(name) > 1]:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".,")
        if (other := alike.setdefault(plain, name)) != name:
            raise Fault(
                f"{shown(name)} may be a slip for {shown(other)}. Mend it or, if they are two "
                "symbols, give --kind symbols."
            )


def kind_of_numbers(parts: list[np.ndarray]) -> tuple[str, list, tuple[str, ...]]:
    """What some numbers are. If they are symbols, the sequences become indices into their names."""
    whole = np.concatenate(parts)
    values = np.unique(whole[~np.isnan(whole)])
    if (values % 1).any():
        return "measurements", parts, ()
    if whole.ndim > 1 or len(values) > _MOST_NUMBERED_SYMBOLS:
        return "measurements" if (values < 0).any() else "counts", parts, ()
    indices = np.where(np.isnan(whole), MISSING, np.searchsorted(values, whole)).astype(np.int32)
    return "symbols", _cut_like(indices, parts), tuple(str(int(value)) for value in values)


def _cut_like(whole: np.ndarray, parts: list[np.ndarray]) -> list[np.ndarray]:
    return np.split(whole, np.cumsum(list(map(len, parts[:-1])), dtype=int))
