"""Users' files in, and tables and weights out. Here: where our files are, and a safe write."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path

__all__ = ["sources", "store", "write"]


def sources() -> Path:
    """The folder that holds `_toc.yml`: the checkout if we run from one, else the wheel's copy."""
    packages = Path(__file__).parents[2]
    in_checkout = (packages.parent / "_toc.yml").is_file()
    return packages.parent if in_checkout else packages / "linmem_book" / "_sources"


def store() -> Path:
    """The folder of finished runs: `$LINMEM_STORE`, or else `linmem` in the user's cache."""
    import platformdirs

    return Path(os.environ.get("LINMEM_STORE") or platformdirs.user_cache_dir("linmem")).absolute()


def write(path: Path, content: bytes | str) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves the old one whole.

    The file keeps its permissions. Given a symbolic link, this writes the file that it points to.
    """
    content = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # New, or not ours.
                old = path.stat()
                shutil.copymode(path, partial)
                shutil.chown(partial, group=old.st_gid)
                shutil.chown(partial, user=old.st_uid)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
