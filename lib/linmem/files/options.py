"""What the user says about a file of sequences, and what a reader gives back."""

from typing import Literal, NamedTuple

from linmem.errors import InputError, unknown
from linmem.model.observed import Observed

Column = str | int | None  # A name, or a place counted from 1.
Order = Literal["file", "time"] | None
BlankLines = Literal["missing", "split", "skip"] | None
Decimal = Literal["point", "comma"] | None
Found = tuple[list[Observed], str]  # Sequences, and in words where they came from.
ORDERS, BLANK_LINES, DECIMALS = ("file", "time"), ("missing", "split", "skip"), ("point", "comma")
KINDS = "symbols", "characters", "counts", "measurements"


class Sequences(list[Observed]):
    """A list of sequences that also says what they hold.

    Attributes:
        kind: "symbols", "counts" or "measurements".
        symbols: The name that each symbol's index stands for. It is empty for the other kinds.
        actions: The name that each action's index stands for. It is empty if there are no actions.
    """

    def __init__(
        self, found: list[Observed], kind: str, symbols: tuple[str, ...], actions: tuple[str, ...]
    ) -> None:
        super().__init__(found)
        self.kind, self.symbols, self.actions = kind, symbols, actions


class Options(NamedTuple):
    """The keyword arguments of `read_sequences`."""

    join: bool
    symbol_column: Column | tuple[str | int, ...]
    sequence_column: Column
    action_column: Column
    wide: bool
    header: bool | None
    order: Order
    blank_lines: BlankLines
    decimal: Decimal

    @property
    def columns(self) -> list[str | int]:
        """The columns that were named."""
        named = *self.observed, self.sequence_column, self.action_column
        return [column for column in named if column is not None]

    @property
    def observed(self) -> list[str | int]:
        """The columns that were named for the observations, as a list or with commas between."""
        named = self.symbol_column
        if isinstance(named, str):
            return [name.strip() for name in named.split(",")]
        return list(named) if isinstance(named, tuple) else [] if named is None else [named]

    def check(self) -> None:
        """Raise `InputError` for a value that does not exist, or for options that contradict."""
        if self.order not in (None, *ORDERS):
            raise unknown("order", str(self.order), ORDERS)
        if self.blank_lines not in (None, *BLANK_LINES):
            raise unknown("reading of blank lines", str(self.blank_lines), BLANK_LINES)
        if self.decimal not in (None, *DECIMALS):
            raise unknown("decimal mark", str(self.decimal), DECIMALS)
        if self.wide and self.action_column is not None:
            raise InputError("A wide table has no one column of actions. Leave out --wide.")
