"""Opening and decoding a user's file, with errors that name the file and the line."""

import contextlib
import gzip
import io
import re
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from linmem.errors import InputError

MOST_NUMBERS = 50_000_000  # In a model's matrices: 2,653 states under 6 actions have 43 million.
_MOST_UNPACKED = 500_000_000
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
ZIP, NPY = b"PK\x03\x04", b"\x93NUMPY"  # How such files begin.
note = warnings.warn  # Tells the user of something in a file that was read in the only right way.


class Fault(Exception):
    """Something wrong in a file, at a line if known. `naming` adds the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn the faults that are found inside into errors that name their source."""
    try:
        with warnings.catch_warnings():  # Python then forgets which notes earlier files drew.
            yield
    except FileNotFoundError:
        raise InputError(f"{source}: there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{source}: this is a folder. Give a file.") from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError(f"{source}: this gzip file is damaged. Pack it again.") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Give a file that can be read.") from None
    except (Fault, InputError) as fault:
        line = getattr(fault, "line", None)
        raise InputError(f"{source}{f', line {line}' if line else ''}: {fault}") from None


def contents(path: str | Path, most: int = -2) -> bytes:
    """A file's bytes, or standard input's for `-`, unpacked if they are gzip's."""
    source = sys.stdin.fileno() if str(path) == "-" else Path(path).expanduser()
    with open(source, "rb", closefd=str(path) != "-") as file:
        if packed := file.peek(2).startswith(b"\x1f\x8b"):
            most = _MOST_UNPACKED
        data = (gzip.GzipFile(fileobj=file) if packed else file).read(most + 1)
    if len(data) == most + 1:
        remedy = "Unpack it first." if packed else "Give a smaller model."
        raise Fault(f"it holds more than {most:,} bytes, which is the limit. {remedy}")
    if not data:
        raise Fault("the file is empty. Give one with something in it.")
    return data


def decoded(data: bytes) -> str:
    """A file's text, with plain line ends."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise Fault(
            "this is not plain text: it holds a zero byte. Save text or a spreadsheet in UTF-8, "
            "unpack a zip file, and write the arrays of a pickle or a .mat file with numpy.savez."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number. `io.StringIO` would take four bytes a character."""
    return enumerate(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"), start=1)


def arrays_in(data: bytes) -> dict[str, Any]:
    """The arrays of an `.npz` file by name, or that of an `.npy` file under no name."""
    try:
        if isinstance(archive := np.load(io.BytesIO(data), allow_pickle=False), np.ndarray):
            return {"": archive}
        if sum(member.file_size for member in archive.zip.infolist()) > 8.1 * MOST_NUMBERS:
            raise Fault(f"it unpacks to over the limit of {MOST_NUMBERS:,} numbers.")
        return {
            n.removesuffix(".npy"): np.lib.format.read_array(archive.zip.open(n))
            for n in archive.zip.namelist()
        }
    except Fault:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each raise their own.
        raise Fault(
            f"this is not a NumPy file of plain arrays ({error!s:.80}). Write it with numpy.savez, "
            "without Python objects. Save a spreadsheet as CSV, and unpack a zip file."
        ) from None


def shown(text: object) -> str:
    """A piece of a file, quoted and kept short for a message."""
    quoted = repr(text)
    return quoted if len(quoted) <= 40 else quoted[:37] + "..."


def listed(texts: Iterable[object]) -> str:
    """The first few of some pieces of a file."""
    every = list(map(shown, texts))
    return ", ".join(every if len(every) <= 8 else [*every[:6], "...", every[-1]])
