"""From the words in a file to a model's symbols or actions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from linmem.files.text import NUMBER, shown
from linmem.model.checks import MISSING

_FLOAT = re.compile(r"-?\d+\.\d*(e[+-]?\d+)?|\d+,0+", re.ASCII)
NOT_OBSERVED = ("", "?", "na", "n/a", "#n/a", "nan")
_ONE = {"symbol": "a symbol", "action": "an action"}
_AMBIGUITY_CODES = {"acgt": "nryswkmbdhv", "acgu": "nryswkmbdhv", "acdefghiklmnpqrstvwy": "xbzj"}


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip()).casefold()


class Alphabet(dict[str, int]):
    """Maps a word to its index: by name, then without regard to case, then as a missing mark.

    Only a model without names is matched by index. Any other word maps to `UNKNOWN`.
    """

    UNKNOWN = int(np.iinfo(np.int32).max)
    is_open, shape = False, ()

    def __init__(self, kind: str, names: tuple[str, ...] | None, count: int) -> None:
        self.kind, self.named = kind, names is not None
        self.names = names or tuple(map(str, range(count)))
        super().__init__({name: index for index, name in enumerate(self.names)})
        self.one_character = all(len(name) == 1 for name in self.names)
        uses = Counter(map(_folded, self.names))
        self._loosely: dict[str, int | None] = {
            _folded(name): index if uses[_folded(name)] == 1 else None
            for index, name in enumerate(self.names)
            if name.strip()
        }
        if kind == "symbol":
            codes = _AMBIGUITY_CODES.get("".join(sorted(uses)), "") if self.one_character else ""
            self._loosely = dict.fromkeys((*NOT_OBSERVED, *codes), MISSING) | self._loosely
        self._by_byte = np.array([self[chr(byte)] for byte in range(128)], np.int32)

    def find(self, word: str) -> int | None:
        """A word's index, or `MISSING`; None if it means nothing or more than one thing."""
        if (index := self.get(word, self.get(word.strip()))) is not None:
            return index
        if (folded := _folded(word)) not in self._loosely and _FLOAT.fullmatch(folded):
            # As a spreadsheet or numpy.savetxt writes 2.
            folded = f"{float(folded.replace(',', '.')):.17g}"
        return self._loosely.get(folded)

    def __missing__(self, word: str) -> int:
        if (index := self.find(word)) is None:
            return self.UNKNOWN
        self[word] = index
        return index

    def holds(self, word: str) -> bool:
        """Whether a word is one of the names, and not a missing mark."""
        return len(word) < 1_000 and self.find(word) not in (None, MISSING)

    def is_data(self, word: str) -> bool:
        """Whether a word is a symbol or a missing mark, or mostly such run together."""
        letters = [self.find(letter) for letter in word[:100]]
        known = sum(index not in (None, MISSING) for index in letters)
        is_spelled = self.one_character and known > 0.7 * len(letters)
        return self.find(word[:1_000]) is not None or is_spelled or set(letters) == {MISSING}

    def split(self, cell: str, together: bool) -> Sequence[str]:
        """The words in a cell: itself, or its characters if they run `together`, or its parts."""
        if len(cell) < 1_000 and self.find(cell) is not None:
            return [cell]
        if together and self.find(cell.lstrip()[:1]) is not None and not _FLOAT.fullmatch(cell):
            return cell if " " in self.names else "".join(cell.split())
        return cell.split()

    def indices(self, words: Sequence[str]) -> np.ndarray:
        """The indices of some words, or of a text's characters."""
        if isinstance(words, str) and words.isascii():
            return self._by_byte[np.frombuffer(words.encode(), np.uint8)]
        return np.fromiter(map(self.__getitem__, words), np.int32, len(words))

    def indexed(self) -> Sequence[str]:
        """The name that each index from `indices` stands for."""
        return self.names

    def why(self, word: str) -> str:
        """Why a word is unknown, and what to do about it."""
        count, listed = len(self.names), ", ".join(map(shown, self.names[:12]))
        if self.named:
            kind, more = _ONE[self.kind], ", ..." if count > 12 else ""
            return f"{shown(word)} is not {kind} of the model. Use {listed}{more}."
        hint = "Yours seem to count from 1: subtract 1" if word == str(count) else "Use those"
        what = "out of range" if NUMBER.fullmatch(word.strip()) else "not a number"
        return (
            f"{self.kind} {shown(word)} is {what}: the model's {self.kind}s are the whole numbers "
            f"from 0 to {count - 1}. {hint}, or name them in the model."
        )


class OpenAlphabet(Alphabet):
    """For data without a model: each new word gets the next index.

    Its `names` are only the words that are known to be data, by which a header is told.
    """

    is_open = True

    def __init__(self, kind: str, names: tuple[str, ...] = ()) -> None:
        super().__init__(kind, names, 0)
        self._met: dict[str, int] = {}

    def indices(self, words: Sequence[str]) -> np.ndarray:
        def index(word: str) -> int:
            if self.kind == "symbol" and word.lower() in NOT_OBSERVED:
                return MISSING
            return self._met.setdefault(word, len(self._met)) if word else self.UNKNOWN

        return np.array([index(word.strip()) for word in words], np.int32)

    def indexed(self) -> Sequence[str]:
        return list(self._met)

    def why(self, word: str) -> str:
        return f"the {self.kind} is empty. Fill it in."
