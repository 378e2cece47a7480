"""From the words in a file to a model's symbols or actions."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable

from linmem.files.text import NUMBER, Fault, shown
from linmem.model.checks import MISSING

DECIMAL_COMMA = re.compile(r"\s*\d+,0+\s*")
_FLOAT = re.compile(r"-?\d+\.\d*(e[+-]?\d+)?", re.ASCII)
_NOT_OBSERVED = ("", "?", "na", "n/a", "#n/a", "nan")
_ONE = {"symbol": "a symbol", "action": "an action"}
_AMBIGUITY_CODES = {"acgt": "nryswkmbdhv", "acgu": "nryswkmbdhv", "acdefghiklmnpqrstvwy": "xbzj"}


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip()).casefold()


class Alphabet(dict[str, int]):
    """Maps a word to its index: by name, then without regard to case, then as a missing mark.

    Only a model without names is matched by index. An unknown word raises `Fault`.
    """

    def __init__(self, kind: str, names: tuple[str, ...] | None, count: int) -> None:
        self.kind, self.named = kind, names is not None
        self.names = names or tuple(map(str, range(count)))
        super().__init__({name: index for index, name in enumerate(self.names)})
        self.one_character = all(len(name) == 1 for name in self.names)
        uses = Counter(map(_folded, self.names))
        self._loosely: dict[str, int | None] = {
            _folded(name): index if uses[_folded(name)] == 1 else None
            for index, name in enumerate(self.names)
        }
        if kind == "symbol":
            codes = _AMBIGUITY_CODES.get("".join(sorted(uses)), "") if self.one_character else ""
            self._loosely = dict.fromkeys((*_NOT_OBSERVED, *codes), MISSING) | self._loosely

    def find(self, word: str) -> int | None:
        """A word's index, or `MISSING`; None if it means nothing or more than one thing."""
        if (index := self.get(word.strip())) is not None:
            return index
        if (folded := _folded(word)) not in self._loosely and _FLOAT.fullmatch(folded):
            folded = f"{float(folded):.17g}"  # As a spreadsheet or numpy.savetxt writes 2.
        return self._loosely.get(folded)

    def spells(self, word: str) -> bool:
        """Whether a word is mostly symbols run together, as one with a typo in it would be."""
        known = sum(self.find(character) not in (None, MISSING) for character in word[:100])
        return self.one_character and known > 0.7 * len(word[:100])

    def indices(self, words: Iterable[str], line: int | None, into: array | None = None) -> array:
        """The words' indices, added to the end of an array."""
        into = array("i") if into is None else into
        before = len(into)
        try:
            into.extend(map(self.__getitem__, words))
        except Fault as fault:
            raise Fault(f"at position {len(into) - before + 1}, {fault}", line) from None
        return into

    def __missing__(self, word: str) -> int:
        dotted = word.replace(",", ".") if DECIMAL_COMMA.fullmatch(word) else word
        if (index := self.find(word)) is not None or (index := self.find(dotted)) is not None:
            self[word] = index
            return index
        count, listed = len(self.names), ", ".join(map(shown, self.names[:12]))
        if self.named:
            kind, more = _ONE[self.kind], ", ..." if count > 12 else ""
            raise Fault(f"{shown(word)} is not {kind} of the model. Use {listed}{more}.")
        hint = "Yours seem to count from 1: subtract 1" if word == str(count) else "Use those"
        what = "out of range" if NUMBER.fullmatch(word.strip()) else "not a number"
        raise Fault(
            f"{self.kind} {shown(word)} is {what}: the model's {self.kind}s are the whole numbers "
            f"from 0 to {count - 1}. {hint}, or name them in the model."
        )
