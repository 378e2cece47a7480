"""What the user says about a file of sequences, and what a reader gives back."""

from typing import Literal, NamedTuple

from linmem.analysis.filtering import Observed
from linmem.errors import InputError, unknown

Column = str | int | None  # A name, or a place counted from 1.
Order = Literal["file", "time"] | None
BlankLines = Literal["missing", "split", "skip"] | None
Found = tuple[list[Observed], str]  # Sequences, and in words where they came from.
ORDERS, BLANK_LINES = ("file", "time"), ("missing", "split", "skip")


class Options(NamedTuple):
    """The keyword arguments of `read_sequences`."""

    join: bool
    symbol_column: Column
    sequence_column: Column
    action_column: Column
    wide: bool
    header: bool | None
    order: Order
    blank_lines: BlankLines

    @property
    def columns(self) -> list[str | int]:
        """The columns that were named."""
        named = self.symbol_column, self.sequence_column, self.action_column
        return [column for column in named if column is not None]

    def check(self) -> None:
        """Raise `InputError` for a value that does not exist, or for options that contradict."""
        if self.order not in (None, *ORDERS):
            raise unknown("order", str(self.order), ORDERS)
        if self.blank_lines not in (None, *BLANK_LINES):
            raise unknown("reading of blank lines", str(self.blank_lines), BLANK_LINES)
        if self.wide and self.action_column is not None:
            raise InputError("A wide table has no one column of actions. Leave out --wide.")
