"""Digests of files and of this installation, by which a build tells what has changed."""

import hashlib
import importlib.metadata
import math
from collections.abc import Mapping
from pathlib import Path

from linmem.runs.fingerprint import PACKAGE, digest, setup

BOOK_PACKAGE = Path(__file__).parents[1]
_INSTALLED = sorted((str(each.name), each.version) for each in importlib.metadata.distributions())


def library() -> list[Path]:
    """The code of both packages."""
    code = [*PACKAGE.rglob("*.py"), *BOOK_PACKAGE.rglob("*.py"), *BOOK_PACKAGE.glob("*/*.html")]
    return sorted(path for path in code if not path.is_relative_to(BOOK_PACKAGE / "_sources"))


def surroundings() -> list:
    """The installed packages, JAX's settings and the working folder."""
    return [_INSTALLED, setup(), str(Path.cwd())]


def still_hold(contents: Mapping[str, str | None]) -> bool:
    """Whether each of these paths still has its `content`."""
    return all(content(Path(name)) == before for name, before in contents.items())


def content(path: Path, changed_by: float = math.inf) -> str | None:
    """A digest of a file's bytes or a folder's names, and None if there is neither.

    What changed while the chapter ran may not be what it read, so that matches no digest.
    """
    try:
        if path.stat().st_ctime > changed_by:
            return "changed"
        if path.is_dir():
            return digest(sorted(each.name for each in path.iterdir()))
        if not path.is_file():  # A pipe can be read only once.
            return "changed" if changed_by < math.inf else None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
