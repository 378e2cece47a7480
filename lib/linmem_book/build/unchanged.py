"""Telling quickly that a build would only write what its output folder holds already.

A finished build leaves a note in the store: a digest of its call and of all the sources, and the
content of each other file that its chapters read. Nothing here imports the book tools.
"""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from linmem import files
from linmem.runs.fingerprint import digest
from linmem_book.build import contents
from linmem_book.build.folder import OutputFolder


class LastBuild:
    """The note on the last build into `out`, beside a new `call` and today's sources."""

    def __init__(self, root: Path, out: Path, call: Any) -> None:
        self._folder, self._note = OutputFolder(out), files.store() / "builds" / digest(str(out))
        sources = [root / "_config.yml", root / "_toc.yml", *contents.library()]
        for top in root / "book", root / "notebooks":
            for folder, _, names in os.walk(top, followlinks=True):
                if "__pycache__" not in folder:
                    sources += [Path(folder, name) for name in names]
        held = {str(path): contents.content(path) for path in sources}
        self._key = digest([call, held, contents.surroundings()])

    def stands(self) -> bool:
        """Whether it had the same call and inputs, and its files are all as it wrote them."""
        try:
            note = json.loads(self._note.read_bytes())
        except (OSError, ValueError):
            return False
        same = note["key"] == self._key and note["files"] == self._folder.ours()
        return same and contents.still_hold(note["read"]) and self._folder.is_whole()

    def replace(self, read: Mapping[str, str | None]) -> None:
        """Note that the new call has finished, and the content of what its chapters `read`."""
        note = {"key": self._key, "files": self._folder.ours(), "read": read}
        with contextlib.suppress(OSError):  # The store may be read-only.
            files.write(self._note, json.dumps(note))
