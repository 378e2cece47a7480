"""Cassandra's `.POMDP` format: a header, an optional start, and then T, O and R statements."""

import re
from collections.abc import Iterator

import numpy as np

from linmem.files.text import MOST_NUMBERS, NUMBER, Fault, note, numbered_lines, shown
from linmem.model import checks
from linmem.model.environment import Environment
from linmem.model.hmm import HMM

_LISTS = ("states", "actions", "observations")
_HEADER = ("discount", "values", *_LISTS)
_RESERVED = {*_HEADER, "start", "include", "exclude", "reward", "cost", "uniform", "identity"}
_RESERVED |= {"reset", ":", "*", ""}
_MOST_ITEMS = 100_000
_MOST_WRITES = 100 * MOST_NUMBERS

Index = int | slice


class _Tokens:
    """A stream of tokens with two of lookahead. After the last, it gives empty strings."""

    def __init__(self, text: str) -> None:
        self._stream = self._split(text)
        self.line = 1
        self._ahead = [next(self._stream), next(self._stream)]

    @staticmethod
    def _split(text: str) -> Iterator[tuple[str, int]]:
        number = 1
        for number, line in numbered_lines(text):
            for token in re.finditer(r"[:*]|[^\s:*]+", line.partition("#")[0]):
                yield token[0], number
        while True:
            yield "", number

    def peek(self, ahead: int = 0) -> str:
        return self._ahead[ahead][0]

    def take(self) -> str:
        token, self.line = self._ahead.pop(0)
        self._ahead.append(next(self._stream))
        return token

    def skip(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def fault(self, wanted: str) -> Fault:
        found = shown(token) if (token := self.take()) else "the end of the file"
        return Fault(f"expected {wanted}, but found {found}. Mend that statement.", self.line)

    def colon(self) -> None:
        if not self.skip(":"):
            raise self.fault("a colon")

    def at_name(self) -> bool:
        return self.peek() not in _RESERVED and self.peek(1) != ":"

    def at_number(self) -> bool:
        return self.peek() in ("+", "-") or bool(NUMBER.fullmatch(self.peek()))


class PomdpFile:
    """A parsed file. A later statement replaces the entries that it covers, and no others."""

    def __init__(self, text: str) -> None:
        self._tokens = tokens = _Tokens(text)
        self._notes: dict[str, None] = {}
        self._sizes: dict[str, int] = {}
        self._positions: dict[str, dict[str, int]] = {}
        self._sign, self._writes, self._discount = 1, 0, 0.95
        self._read_header()
        states, actions, symbols = (self._sizes[kind] for kind in _LISTS)
        self._start = self._read_start()
        columns = {"T": states, "O": symbols}
        self._tables = {letter: np.zeros((actions, states, n)) for letter, n in columns.items()}
        self._row_lines = {letter: np.zeros((actions, states), np.int32) for letter in "TO"}
        self._rewards: list[tuple[tuple[Index, ...], np.ndarray]] = []
        if self._is_mdp:
            self._tables["O"][:] = np.eye(states)
        while tokens.peek():
            self._read_statement()
        for message in self._notes:
            note(message)

    def _read_header(self) -> None:
        tokens, seen = self._tokens, set()
        while tokens.peek() in _HEADER:
            if (word := tokens.take()) in seen:
                raise Fault(f"`{word}:` appears twice. Keep one.", tokens.line)
            seen.add(word)
            tokens.colon()
            if word == "discount":
                discount = self._numbers(1, "a discount from 0 to 1", probabilities=True)
                self._discount = min(discount.item(), 1)
            elif word == "values":
                if tokens.peek() not in ("reward", "cost", "rewards", "costs"):
                    raise tokens.fault("`reward` or `cost`")
                if (kind := tokens.take()).endswith("s"):
                    self._notes[f"`values: {kind}` was read as `{kind[:-1]}`."] = None
                self._sign = -1 if kind.startswith("cost") else 1
            else:
                self._read_list(word)
        if tokens.peek() not in ("start", "T", "O", "R", ""):
            raise tokens.fault(f"one of {', '.join(_HEADER)}, start, T, O or R")
        for word in "states", "actions":
            if word not in seen:
                raise Fault(f"the header has no `{word}:`. Add it before the rest.", tokens.line)
        for word, taken in (
            ("discount", "a planner takes 0.95"),
            ("values", "R was read as rewards"),
        ):
            if word not in seen:
                self._notes[f"The model has no `{word}:`; {taken}."] = None
        self._is_mdp = "observations" not in seen
        if self._is_mdp:
            self._notes["With no `observations:` the model is an MDP: its state is seen."] = None
            self._sizes["observations"] = self._sizes["states"]
            self._positions["observations"] = self._positions["states"]
        states, actions, symbols = (self._sizes[kind] for kind in _LISTS)
        if actions * states * (states + symbols) > MOST_NUMBERS:
            raise Fault(
                f"its matrices would hold more than {MOST_NUMBERS:,} numbers, which is the limit "
                f"({states:,} states, {actions:,} actions). Give a smaller model."
            )

    def _read_list(self, kind: str) -> None:
        tokens, positions = self._tokens, self._positions.setdefault(kind, {})
        if re.fullmatch("[0-9]{1,30}", tokens.peek()) and int(tokens.peek()):
            self._sizes[kind] = int(tokens.take())
            if self._sizes[kind] > _MOST_ITEMS:
                raise Fault(f"{kind} is over the limit. Give {_MOST_ITEMS:,} at most.", tokens.line)
            return
        while tokens.at_name() and not tokens.at_number():
            if (name := tokens.take()) in positions:
                raise Fault(f"{kind} lists {shown(name)} twice. Rename one.", tokens.line)
            positions[name] = len(positions)
        if (
            tokens.peek().isalpha()
            and tokens.peek(1) not in (":", "include", "exclude")
            and positions
        ):
            word = shown(tokens.take())
            raise Fault(
                f"{word} is a reserved word. Rename it, or put its colon after it.", tokens.line
            )
        if not positions:
            raise tokens.fault(f"a positive count of {kind}, or their names")
        self._sizes[kind] = len(positions)

    def _read_start(self) -> np.ndarray:
        tokens, n = self._tokens, self._sizes["states"]
        if not tokens.skip("start"):
            self._notes["The model has no `start:`, so it starts from a uniform belief."] = None
            return np.full(n, 1 / n)
        mode = tokens.take() if tokens.peek() in ("include", "exclude") else None
        tokens.colon()
        if mode is None and tokens.skip("uniform"):
            return np.full(n, 1 / n)
        alone = tokens.peek().isdigit() and tokens.peek(1) in ("T", "O", "R", "")
        if mode is None and alone and (n, tokens.peek()) != (1, "1"):
            self._notes["`start:` has one whole number, which was read as a state's."] = None
        elif mode is None and tokens.at_number():
            wanted = f"{n} start probabilities (to name states by number, use `start include:`)"
            start = self._numbers(n, wanted, probabilities=True)
            if abs(start.sum() - 1) > checks.ROUNDING:
                raise Fault(f"the start sums to {start.sum():.6g}. Make it sum to 1.", tokens.line)
            return start
        listed = np.zeros(n, bool)
        listed[self._index("states")] = True
        while tokens.at_name():
            listed[self._index("states")] = True
        if mode is None and listed.sum() > 1:
            self._notes["`start:` names several states, and was read as `start include:`."] = None
        listed ^= mode == "exclude"
        if not listed.any():
            raise Fault("the start excludes every state. Leave one in.", tokens.line)
        return listed / listed.sum()

    def _read_statement(self) -> None:
        tokens = self._tokens
        observed = () if self._is_mdp else ("observations",)
        axes = {"T": ("states", "states"), "R": ("states", "states", *observed)}
        axes |= {"O": ("states", *observed)} if observed else {}
        if tokens.peek() not in axes:
            extra = " (the statement before it has too many numbers)" if tokens.at_number() else ""
            raise tokens.fault(f"a {' or '.join(axes)} statement{extra}")
        letter, line = tokens.take(), tokens.line
        tokens.colon()
        where, left = [self._index("actions")], list(axes[letter])
        while left and tokens.skip(":"):
            where.append(self._index(left.pop(0)))
        if not left and tokens.skip(":"):
            self._notes["A colon before a statement's value was ignored."] = None
        if len(left) > 2:
            raise tokens.fault("a colon and a state")
        data = self._data(letter, tuple(self._sizes[kind] for kind in left))
        if letter == "R":
            self._rewards.append((tuple(where), data))
            return
        self._count(self._tables[letter][*where].size)
        self._tables[letter][*where] = data
        self._row_lines[letter][*where[:2]] = line

    def _data(self, letter: str, shape: tuple[int, ...]) -> np.ndarray:
        tokens = self._tokens
        if letter != "R" and shape and tokens.skip("uniform"):
            return np.array(1 / shape[-1])
        if letter == "T" and len(shape) == 1 and tokens.skip("reset"):
            return self._start
        if letter != "R" and len(shape) == 2 and shape[0] == shape[1] and tokens.skip("identity"):
            if letter == "O":
                self._notes["`identity` is not standard for O, and was read as it is for T."] = None
            return np.eye(shape[0])
        count, kind = int(np.prod(shape)), "rewards" if letter == "R" else "probabilities"
        wanted = f"{count} {kind} for {letter}" if shape else f"one number for {letter}"
        return self._numbers(count, wanted, probabilities=letter != "R").reshape(shape)

    def _index(self, kind: str) -> Index:
        tokens, size = self._tokens, self._sizes[kind]
        if tokens.skip("*"):
            return slice(None)
        if tokens.peek() in self._positions[kind]:
            return self._positions[kind][tokens.take()]
        if re.fullmatch("[0-9]{1,30}", tokens.peek()) and int(tokens.peek()) < size:
            return int(tokens.take())
        raise tokens.fault(f"one of the {kind}, by name or from 0 to {size - 1}")

    def _numbers(self, count: int, wanted: str, *, probabilities: bool) -> np.ndarray:
        tokens, numbers = self._tokens, np.empty(count)
        for index in range(count):
            sign = tokens.take() if tokens.peek() in ("+", "-") else ""
            if not NUMBER.fullmatch(text := sign + tokens.peek()):
                raise tokens.fault(f"{wanted}, of which {index} came" if count > 1 else wanted)
            tokens.take()
            numbers[index] = value = float(text)
            if not (0 <= value <= 1 + checks.ROUNDING if probabilities else abs(value) < 1e30):
                raise Fault(f"{shown(text)} is out of range. Give {wanted}.", tokens.line)
        return numbers

    def _count(self, entries: int) -> None:
        self._writes += entries
        if self._writes > _MOST_WRITES:
            message = f"its statements set more entries than the limit of {_MOST_WRITES:,}."
            raise Fault(f"{message} Remove those that later ones replace.", self._tokens.line)

    def model(self) -> HMM:
        """Check that every row sums to 1, and return the model."""
        states, actions, symbols = (list(self._positions[kind]) or None for kind in _LISTS)
        for letter, table in self._tables.items():
            for a, s in np.argwhere(np.abs(table.sum(-1) - 1) > checks.ROUNDING)[:1]:
                row = f"{letter}: {actions[a] if actions else a} : {states[s] if states else s}"
                flipped = np.abs(table[a].sum(0) - 1).max() <= checks.ROUNDING
                raise Fault(
                    f"the row {row!r} sums to {table[a, s].sum():.6g}. "
                    + ("The columns sum to 1: it looks transposed. " if flipped else "")
                    + "Make it sum to 1; a statement replaces only the entries that it names.",
                    int(self._row_lines[letter][a, s]) or None,
                )
        names = {"states": states, "symbols": symbols, "actions": actions}
        transition, emission = self._tables.values()
        return HMM(transition, emission, self._start, transition_first=True, **names)

    def environment(self, episode_length: int) -> Environment:
        """The model with its rewards, each averaged over the observation."""
        hmm = self.model()
        by_symbol = not self._is_mdp and any(at[3:] != (slice(None),) for at, _ in self._rewards)
        total = np.zeros(hmm.transition.shape)
        for symbol in range(hmm.n_symbols if by_symbol else 1):
            paid = np.zeros(total.shape)
            for where, data in self._rewards:
                if where[3:] in ((), (symbol,), (slice(None),)):
                    self._count(paid[where[:3]].size)
                    paid[where[:3]] = data if len(where) == 4 or self._is_mdp else data[..., symbol]
            self._count(paid.size)
            total += paid * hmm.emission[:, None, :, symbol] if by_symbol else paid
        return Environment(hmm, self._sign * total, episode_length, discount=self._discount)
