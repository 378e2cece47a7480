"""Sequences from text without columns: a sequence to a line, or a symbol to a line."""

import itertools
import re
import textwrap
from typing import NamedTuple

import numpy as np

from linmem.files import cells
from linmem.files.alphabet import Alphabet
from linmem.files.layout import ROWS_OR_COLUMNS, looks_like_columns
from linmem.files.options import BlankLines, Found, Options
from linmem.files.text import Fault, shown
from linmem.model.checks import MISSING
from linmem.model.observed import Observed

# A spreadsheet's errors, such as #N/A and #DIV/0!, stand for symbols, and are no comments.
_COMMENT = re.compile(r"^[ \t]*#(?!(?i:N/A)|[^\sa-z]+[!?]|[A-Z]+$).*", re.MULTILINE)
_NO_SYMBOLS = "\N{CANCEL}"  # Takes a comment's place, since a blank line would mean something.
_PAGE_WIDTHS = (40, 50, 60, 70, 72, 80)
_JOIN_OR_WIDE = "To read one sequence, give --join; to read one from each line, give --wide."


class _Style(NamedTuple):
    """How a text is written.

    Attributes:
        mark: What lies between its cells.
        padding: Characters that mean nothing at the end of a line.
        together: Whether a cell may be several symbols with nothing between them.
        top: Its first lines, without their padding.
    """

    mark: str
    padding: str
    together: bool
    top: list[str]


def _style(text: str, symbols: Alphabet) -> _Style:
    """A character that is part of a name separates nothing, unless the names are in quotes."""
    in_names = "" if '"' in text and '"' not in symbols.names else "".join(symbols.names)
    padding = "".join(mark for mark in cells.MARKS + " " if mark not in in_names)
    top = [line.rstrip(padding) for line in cells.first_lines(text) if line != _NO_SYMBOLS]
    mark = cells.separator(top, padding.replace(" ", ""))
    together = mark == " " and _run_together(text, _first(top), symbols)
    is_one_cell = mark == " " and (together or " " in in_names)
    return _Style(cells.NO_MARK if is_one_cell else mark, padding, together, top)


def _first(lines: list[str]) -> str:
    return next((line.strip() for line in lines if line.strip()), "")


def from_text(text: str, start: int, symbols: Alphabet, given: Options) -> Found:
    """From the offset `start`, a sequence to a line; or one sequence, if a symbol is to a line."""
    above = text.count("\n", 0, start)
    text = "\n" * above + text[start:]  # The lines keep their numbers.
    if "#" in text and not any(name.startswith("#") for name in symbols.names):
        text = _COMMENT.sub(_NO_SYMBOLS, text)
    text = textwrap.dedent(text) if text.startswith("\t") else text
    style, has_quotes = _style(text, symbols), '"' not in symbols.names

    parts, blanks, lengths = [], [], np.zeros(text.count("\n") + 2, np.int32)  # By line, from 1.
    for rows in cells.rows_in(text, style.mark, above, style.padding, has_quotes):
        spelled = [[] if x == _NO_SYMBOLS else symbols.split(x, style.together) for x in rows.words]
        parts.append(_symbols_in(rows, spelled, symbols, lengths))
        blanks.append(rows.blanks)
    if not lengths.any():
        return [], ""
    indices, sizes = np.concatenate(parts), lengths[lengths > 0]
    del parts
    if given.header is None and len(sizes) > 1:
        _refuse_a_heading(text, _first(style.top), symbols)
    if sizes.max() == 1 and not given.wide:
        gaps, how = np.concatenate(blanks), given.blank_lines or ("skip" if given.join else None)
        lines = np.flatnonzero(lengths) if len(gaps) else gaps
        found = around_blanks(indices, lines, gaps, how, has_header=above > 0)
        return found, "from one symbol on each line"
    if not (given.join or given.wide):
        _refuse_other_shapes(style, lengths)
    found = [indices] if given.join else np.split(indices, np.cumsum(sizes[:-1]))
    return [Observed(str(i), x) for i, x in enumerate(found, 1)], "from the lines, one to each"


def _run_together(text: str, first: str, symbols: Alphabet) -> bool:
    """Whether symbols have nothing between them, but perhaps a space after every so many."""
    if not symbols.one_character:
        return False
    if " " in symbols.names or " " not in text or not re.search(r"\S +\S", text):
        return True
    word = first.partition(" ")[0]
    uneven = rf"(?<!\S)(\S{{{len(word) + 1}}}|\S{{1,{len(word) - 1}}} +\S)"
    return len(word) >= 5 and symbols.find(word) is None and not re.search(uneven, text)


def _symbols_in(
    rows: cells.Rows, spelled: list, symbols: Alphabet, lengths: np.ndarray
) -> np.ndarray:
    """The symbols in some rows, given the words that each distinct cell spells.

    Their number on each line is added to `lengths`.
    """
    if not spelled:
        return np.zeros(0, np.int32)
    own = list(map(symbols.indices, spelled))
    sizes = np.array(list(map(len, own)))[rows.codes]
    if all(len(each) == 1 for each in own):
        indices = np.concatenate(own)[rows.codes]
    else:
        indices = np.concatenate([own[code] for code in rows.codes.tolist()])
    counts = np.add.reduceat(sizes, np.cumsum(rows.widths) - rows.widths)
    for at in np.flatnonzero(indices == Alphabet.UNKNOWN)[:1]:
        words = (word for code in rows.codes for word in spelled[code])
        row = np.searchsorted(np.cumsum(counts), at, side="right")
        position = lengths[rows.lines[row]] + at - counts[:row].sum() + 1
        fault = f"at position {position}, {symbols.why(next(itertools.islice(words, at, None)))}"
        if position == at + 1 and not lengths.any():
            fault += " For a table, see --header, --symbol-column, --sequence-column and --wide."
        raise Fault(fault, int(rows.lines[row]))
    lengths[rows.lines] += counts
    return indices


def _refuse_a_heading(text: str, first: str, symbols: Alphabet) -> None:
    """`peptide` spells a protein, and only its case sets it apart from those below."""
    if first.isalpha() and len(first) < 30 and len({*map(str.isupper, symbols.names)}) == 1:
        above, _, below = text.partition(first)
        if (below.isupper() and not first.isupper()) or (below.islower() and not first.islower()):
            raise Fault(
                f"{shown(first)} could be a heading or symbols. Say which with --header or "
                "--no-header.",
                above.count("\n") + 1,
            )


def _refuse_other_shapes(style: _Style, lengths: np.ndarray) -> None:
    """Stop where lines are as likely to be something else as a sequence each."""
    sizes = lengths[lengths > 0]
    is_even = (sizes[:-1] == sizes[0]).all()
    if is_even and sizes[-1] == sizes[0]:
        if not style.together and looks_like_columns(len(sizes), sizes[0]):
            raise Fault(f"its {len(sizes):,} lines look like {sizes[0]} columns. {ROWS_OR_COLUMNS}")
        # Wrapping seldom fills the last line. So these are sequences, except at a page's width.
        width = sizes[0] if style.together else max(map(len, style.top))
        room = 1 if style.together else 1 + len(_first(style.top).split()[0])  # For one more.
        if style.mark in cells.MARKS or not any(0 <= page - width < room for page in _PAGE_WIDTHS):
            return
    if (is_even and len(sizes) > 2 and sizes[-1] < sizes[0] >= 10) or _fill_a_page(
        style.top, sizes
    ):
        raise Fault(f"its lines look like one sequence that was wrapped. {_JOIN_OR_WIDE}")
    if (sizes == 1).mean() > 0.5:
        line = int(np.argmax(lengths > 1))
        raise Fault(f"most lines hold one symbol, but this one has more. {_JOIN_OR_WIDE}", line)


def _fill_a_page(lines: list[str], sizes: np.ndarray) -> bool:
    """Whether most lines end just where the next word would not have fitted on a page."""
    width, has_spaces = max(map(len, lines)), any(" " in line.strip() for line in lines)
    full = [
        len(line) + (len(following.split()[0]) + 1 if has_spaces else 1) > width
        for line, following in itertools.pairwise(lines)
        if line.strip() and following.strip()
    ]
    is_a_page = 30 <= width <= 132 and width * len(full) >= 50 and sizes.max() > 5
    return is_a_page and sum(full) > 0.75 * len(full)


def around_blanks(
    indices: np.ndarray, lines: np.ndarray, blanks: np.ndarray, how: BlankLines, has_header: bool
) -> list[Observed]:
    """Observations with no other column, given their `lines` and the lines that are blank."""
    before, first = np.searchsorted(lines, blanks), 0 if has_header else 1
    is_inside = (before >= first) & (before < len(indices))
    missing = np.nan if indices.dtype.kind == "f" else MISSING
    parts = [np.insert(indices, before, missing, axis=0) if how == "missing" else indices]
    if how == "split":
        parts = np.split(indices, np.unique(before[is_inside & (before > 0)]))
    if how is None and is_inside.any():
        spacing = np.bincount(before[is_inside], minlength=len(indices))[first:]
        if len(spacing) < 2 or (spacing != spacing[0]).any():  # Else it is only double-spaced.
            raise Fault(
                "a blank line could be a missing observation, the end of a sequence, or nothing. "
                "Say which with --blank-lines missing, --blank-lines split or --blank-lines skip.",
                blanks[is_inside][0],
            )
    return [Observed(str(i), part) for i, part in enumerate(parts, 1)]
