"""Opening and decoding a user's file, with errors that name the file and the line."""

import contextlib
import io
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from linmem.errors import InputError

MOST_NUMBERS = 20_000_000  # In a model's matrices. 1,000 states under 10 actions are half of it.
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
Lines = Iterable[tuple[int, str]]  # Lines of text, each after its number.
note = warnings.warn  # Tells the user how an odd or ambiguous part of a file was read.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Fault(Exception):
    """Something wrong in a file, at a line if known. `opened` adds the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@contextlib.contextmanager
def opened(path: str | Path) -> Iterator[io.BufferedReader]:
    """A file's bytes, or standard input's for `-`. Faults found inside name the file."""
    try:
        source = sys.stdin.fileno() if str(path) == "-" else Path(path).expanduser()
        with open(source, "rb", closefd=str(path) != "-") as file:
            if not file.peek(1):
                raise Fault("the file is empty. Give one with something in it.")
            yield file
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Give a file.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a file that can be read.") from None
    except (Fault, InputError) as fault:
        line = getattr(fault, "line", None)
        raise InputError(f"{path}{f', line {line}' if line else ''}: {fault}") from None


def decoded(content: bytes) -> TextIO:
    """Text in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    from charset_normalizer import from_bytes

    found = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if found is None or "\0" in str(found):
        raise Fault("this is not plain text. Unpack a gzip or zip file, or save a sheet as CSV.")
    return io.TextIOWrapper(io.BytesIO(found.output()), "utf-8-sig")


def shown(text: object) -> str:
    """A piece of a file, quoted and kept short for a message."""
    quoted = repr(text)
    return quoted if len(quoted) <= 40 else quoted[:37] + "..."
