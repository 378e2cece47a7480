"""The output folder. A build replaces or removes a file only if it is still what a build wrote."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from linmem import files
from linmem.errors import InputError

_FORMAT = 2


class OutputFolder:
    """A folder, and the manifest of the files in it that are ours."""

    def __init__(self, path: Path) -> None:
        self.path, self._manifest = path, path / ".linmem.json"

    def ours(self) -> dict[str, list[str]]:
        """The files that builds wrote, relative to the folder, with the digests of what they wrote.

        A file has two digests while a build is replacing it.
        """
        try:
            listed = json.loads(self._manifest.read_bytes())["files"]
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (ValueError, KeyError):
            raise InputError(
                f"{self._manifest} is damaged, so it is not known which files there are the "
                "build's own. Choose another --out, or delete that folder yourself."
            ) from None
        if isinstance(listed, list):
            listed = {name: self._digests_of_format_1(self.path / name) for name in listed}
        inside = (name for name in listed if not Path(name).anchor and ".." not in Path(name).parts)
        return {name: listed[name] for name in inside}

    def as_written(self, name: str) -> bytes | None:
        """The content of a file, if it is still what a build wrote."""
        path = self.path / name
        return path.read_bytes() if _holds(path, self.ours().get(name, [])) else None

    def is_whole(self) -> bool:
        """Whether every file that builds wrote is still what they wrote."""
        return all(_holds(self.path / name, digests) for name, digests in self.ours().items())

    def claim(self, names: Iterable[str]) -> None:
        """Raise `InputError` if any of these files exists and was not written by a build."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file. Give a folder.")
        for name in sorted(set(names) - set(self.ours())):
            if os.path.lexists(self.path / name):
                raise InputError(
                    f"{self.path / name} was not written by a build, and would be overwritten. "
                    "Move it, or choose another --out."
                )

    def publish(self, contents: Mapping[str, bytes]) -> None:
        """Put a whole book in place of the last one, and move the edited files out of its way."""
        self.claim(contents)
        before, after = self.ours(), {name: [_digest(each)] for name, each in contents.items()}
        both = {name: before.get(name, []) + after.get(name, []) for name in before | after}
        present = (name for name in before if os.path.lexists(self.path / name))
        if edited := [name for name in present if not _holds(self.path / name, both[name])]:
            self._set_aside(edited)
        self._record(both)  # First, so that an interrupted build owns its files.
        for name, content in contents.items():
            if not _holds(self.path / name, after[name]):
                files.write(self.path / name, content)
        for name in before.keys() - after:
            (self.path / name).unlink(missing_ok=True)
        self._record(after)

    def _set_aside(self, names: Iterable[str]) -> None:
        (self.path / "edited").mkdir(exist_ok=True)
        folder = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H%M_"), dir=self.path / "edited")
        for name in names:
            (kept := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.path / name, kept)
            print(f"{name} was edited since the last build. Your version is now {kept}")

    def _digests_of_format_1(self, path: Path) -> list[str]:
        """That manifest had no digests, but it was written last. So a newer file was edited."""
        unedited = path.is_file() and path.stat().st_mtime <= self._manifest.stat().st_mtime
        return [_digest(path.read_bytes())] if unedited else []

    def _record(self, digests: Mapping[str, list[str]]) -> None:
        manifest = {"format": _FORMAT, "files": digests}
        files.write(self._manifest, json.dumps(manifest, sort_keys=True))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _holds(path: Path, digests: list[str]) -> bool:
    return path.is_file() and _digest(path.read_bytes()) in digests
