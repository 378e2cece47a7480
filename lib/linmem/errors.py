"""The errors that linmem raises on purpose. Each message names a cause and a remedy."""

import difflib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A model, a sequence or a call is wrong. The command line exits with 2."""


class NotApplicableError(InputError):
    """A filter was asked for on a model that lacks a property it needs."""


class RunError(RuntimeError):
    """A computation started and could not finish. The command line exits with 1.

    Attributes:
        results: If some of a sweep's runs diverged, the table of all the others. Otherwise None.
    """

    results: Any = None


class DivergenceError(RunError):
    """Training's loss or weights stopped being finite."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelled name, with the nearest right one."""
    known = list(known)
    near = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    listed = ", ".join(known[:24]) + (", ..." if len(known) > 24 else "")
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {listed}.")


def expect(value: Any, kind: Any, remedy: str) -> None:
    """Raise `InputError` for an object of the wrong kind, before it fails somewhere obscure."""
    if not isinstance(value, kind):
        raise InputError(f"An object of type {type(value).__name__} was given. {remedy}")
