"""Opening and decoding a user's file, with errors that name the file and the line."""

import codecs
import contextlib
import io
import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from linmem.errors import InputError

MOST_NUMBERS = 20_000_000  # In a model's matrices. 1,000 states under 10 actions are half of it.
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
Lines = Iterable[tuple[int, str]]  # Lines of text, each after its number.
note = warnings.warn  # Tells the user how an odd or ambiguous part of a file was read.


def _as_windows(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("linmem-windows", _as_windows)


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


def decoded(file: io.BufferedReader) -> TextIO:
    """UTF-8, UTF-16 or UTF-32 with any line ends. Bytes that are not UTF-8 are Windows-1252."""
    if (head := file.peek(4)[:4]).startswith((b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Fault("this is a gzip, zip or Excel file. Unpack it, or save it as plain text.")
    return io.TextIOWrapper(file, json.detect_encoding(head), "linmem-windows")


def shown(text: object) -> str:
    """A piece of a file, quoted and kept short for a message."""
    quoted = repr(text)
    return quoted if len(quoted) <= 40 else quoted[:37] + "..."
