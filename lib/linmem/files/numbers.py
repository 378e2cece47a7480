"""From the words in a file to measurements or counts, with a decimal point or a decimal comma."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from linmem.files.alphabet import NOT_OBSERVED
from linmem.files.grid import Block
from linmem.files.text import Fault, shown
from linmem.model.checks import MISSING

_NOT_MEASURED = (*NOT_OBSERVED, "null", "none", ".")  # Stata and SAS write a point.
_GAP = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}]"
_FORMS = {
    name: rf"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}(({other}|{_GAP})[0-9]{{3}})+)({mark}[0-9]*)?"
    rf"|{mark}[0-9]+)(e[+-]?[0-9]+)?$"
    for name, mark, other in (("point", r"\.", ","), ("comma", ",", r"\."))
}
_EITHER = "|".join(_FORMS.values())
# A cell that someone meant as a number, even if it has a unit or a typo, such as `$5` or `1.o3`.
_MEANT_AS_ONE = r"^[^\w\s]{0,2} ?[0-9]"


class NotNumbers(Fault):
    """Data that came without a model turned out to hold symbols."""


class Numbers(NamedTuple):
    """What the cells of a file must hold. It stands where symbols have their `Alphabet`.

    Attributes:
        kind: "counts", "measurements" or "log-likelihoods"; None if the values are to tell.
        shape: That of one observation; None if there is no model to say.
        columns: The model's names for the entries of an observation, if it has any.
    """

    kind: str | None
    shape: tuple[int, ...] | None
    columns: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # No number has a name.

    @property
    def is_vector(self) -> bool:
        """Whether the model takes several numbers at each step."""
        return self.width > 1

    @property
    def width(self) -> int:
        """How many columns one observation takes, if nothing says otherwise."""
        return int(np.prod(self.shape or ()))

    def find(self, word: str) -> int | None:
        """`MISSING` for a missing mark, 0 for any number, and None for another word."""
        word = word.strip().lower().replace("\N{MINUS SIGN}", "-")
        if word in _NOT_MEASURED:
            return MISSING
        return 0 if re.match(_EITHER, word) or word in ("inf", "-inf") else None

    def holds(self, word: str) -> bool:
        """Whether a word is a number."""
        return self.find(word) == 0

    def is_data(self, word: str) -> bool:
        """Whether a word is a missing mark, or was meant as a number."""
        return self.find(word) is not None or bool(re.match(_MEANT_AS_ONE, word))

    def first_wrong(self, values: np.ndarray) -> tuple[int, str] | None:
        """The flat place of the first value that the model cannot have, and the reason."""
        wrong = values == np.inf if self.kind == "log-likelihoods" else np.isinf(values)
        rule = "is infinite. Give a finite number, or NA if the value is missing."
        if self.kind == "counts":
            wrong |= (values < 0) | (np.floor(values) < values)
            rule = "is not a count. Give a whole number from 0, or NA if the value is missing."
        return (int(wrong.argmax()), rule) if wrong.any() else None


def _tidy(words: pl.Series) -> pl.Series:
    return words.str.strip_chars().str.to_lowercase().str.replace("\N{MINUS SIGN}", "-")


def has_a_number(block: Block) -> bool:
    """Whether any of these cells was meant as a number."""
    return bool(_tidy(block.words).str.contains(_MEANT_AS_ONE).any())


def reader(
    blocks: Iterable[Block], numbers: Numbers, decimal: str | None
) -> Callable[[Block], np.ndarray]:
    """The function that gives the value of each word in a block. All of the blocks decide how."""
    first_of: dict[str, tuple[str, int]] = {}
    for index, block in enumerate(blocks):
        words = _tidy(block.words)
        if numbers.kind is None and index == 0 and _are_symbols(words, block.codes):
            raise NotNumbers("it holds symbols.")
        point, comma = (words.str.contains(form) for form in _FORMS.values())
        signs = {
            "point": point & ~comma,
            "comma": comma & ~point,
            "either, with a comma": point & comma & words.str.contains(",", literal=True),
            "either, with a point": point & comma & words.str.contains(".", literal=True),
            "hundreds": words.str.contains(r"^-?[1-9][0-9]{2}$"),
        }
        for sign, found in signs.items():
            if sign not in first_of and found.any():
                code = int(found.arg_true()[0])
                first_of[sign] = block.words[code], _line_of(block, code)
    return functools.partial(_values, numbers, decimal or _decimal_mark(first_of))


def _are_symbols(words: pl.Series, codes: np.ndarray) -> bool:
    """Whether most cells are words, or some are digits that run together, as in `0110`."""
    is_filled = (~words.is_in(_NOT_MEASURED)).to_numpy()[codes]
    is_a_number = words.str.contains(_MEANT_AS_ONE).to_numpy()[codes]
    run_together = words.str.contains("^(0[0-9]+|[0-9]{16,})$").any()
    return bool(run_together or 2 * is_a_number.sum() < is_filled.sum())


def _decimal_mark(first_of: dict[str, tuple[str, int]]) -> str:
    """The mark of the first number that can be read in only one way, as `1,5` or `0.125` can."""
    if certain := [mark for mark in ("point", "comma") if mark in first_of]:
        return min(certain, key=lambda mark: first_of[mark][1])
    doubt = first_of.get("either, with a comma")
    if "hundreds" in first_of:  # Beside 950, the number 1.050 may well be over a thousand.
        doubt = doubt or first_of.get("either, with a point")
    if doubt:
        raise Fault(
            f"the mark in {shown(doubt[0])} could begin a fraction or separate thousands. Say how "
            "this file begins a fraction, with --decimal point or --decimal comma.",
            doubt[1],
        )
    return "point"


def _values(numbers: Numbers, decimal: str, block: Block) -> np.ndarray:
    words = _tidy(block.words)
    is_missing = words.is_in(_NOT_MEASURED).to_numpy()
    is_a_number = (words.str.contains(_FORMS[decimal]) | words.is_in(["inf", "-inf"])).to_numpy()
    if not (is_missing | is_a_number).all():
        code = int(np.argmin(is_missing | is_a_number))
        why = "is not a number. Remove any unit or text, and write NA if the value is missing."
        if numbers.holds(block.words[code]):
            why = f"is not a number with a decimal {decimal}. Write all numbers in one way."
        elif numbers.kind is None:
            why += " If these are symbols, give --kind symbols."
        elif not has_a_number(block):
            why = (
                f"is not a number, but {numbers.kind} were expected. Check the file and the model."
            )
        raise Fault(f"{shown(block.words[code])} {why}", _line_of(block, code))
    thousands = "," if decimal == "point" else r"\."
    plain = words.str.replace_all(f"{thousands}|{_GAP}", "").str.replace(",", ".", literal=True)
    values = np.where(is_missing, np.nan, plain.cast(pl.Float64, strict=False).to_numpy())
    if wrong := numbers.first_wrong(values):
        raise Fault(f"{shown(block.words[wrong[0]])} {wrong[1]}", _line_of(block, wrong[0]))
    return values


def _line_of(block: Block, code: int) -> int:
    return int(block.lines[int((block.codes == code).any(1).argmax())])
