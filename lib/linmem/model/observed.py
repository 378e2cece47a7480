"""A sequence as it comes from a user's file."""

from typing import Any, NamedTuple


class Observed(NamedTuple):
    """A named sequence of observations, and the action before each, if there are actions.

    Symbols are whole numbers from 0, or `MISSING`. Measurements and counts are floats, or NaN where
    they are missing, shaped `(time,)` or `(time, entries)`.
    """

    name: str
    observations: Any
    actions: Any = None
