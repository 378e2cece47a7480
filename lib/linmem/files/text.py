"""Opening and decoding a user's file, with errors that name the file and the line."""

import codecs
import contextlib
import io
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from linmem.errors import InputError

MOST_NUMBERS = 20_000_000
"""In a model's matrices together. 1,000 states under 10 actions are half of it."""

Lines = Iterable[tuple[int, str]]
"""Lines of text, each after its number."""

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PACKED = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip or Excel", b"\xd0\xcf\x11\xe0": "Excel"}


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("linmem-windows", _as_windows)


class Fault(Exception):
    """Something wrong in a file, at a line if known. `opened` adds the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def note(message: str) -> None:
    """Warn the user about how an odd or ambiguous part of a file was read."""
    warnings.warn(message, stacklevel=2)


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
    except UnicodeError:
        raise InputError(f"{path}: its text is damaged. Save it again as UTF-8.") from None
    except (Fault, InputError) as fault:
        line = getattr(fault, "line", None)
        raise InputError(f"{path}{f', line {line}' if line else ''}: {fault}") from None


def decoded(file: io.BufferedReader) -> TextIO:
    """UTF-8, UTF-16 or UTF-32 with any line ends. Bytes that are not UTF-8 are Windows-1252."""
    head = file.peek(64)[:64]
    for magic, kind in _PACKED.items():
        if head.startswith(magic):
            raise Fault(f"this is a {kind} file. Unpack it, or save it as plain text.")
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
    if encoding is None and 0 in head:
        if min(head[::2].count(0), head[1::2].count(0)) or head.count(0) < len(head) // 4:
            raise Fault("it holds NUL bytes, so it is not text. Save it as plain text.")
        encoding = "utf-16-be" if 0 in head[::2] else "utf-16-le"
    errors = "strict" if encoding else "linmem-windows"
    return io.TextIOWrapper(file, encoding or "utf-8-sig", errors)


def shown(text: object) -> str:
    """A piece of a file, quoted and kept short for a message."""
    quoted = repr(text)
    return quoted if len(quoted) <= 40 else quoted[:37] + "..."
