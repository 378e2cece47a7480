"""The output folder. A build replaces or removes only the files that an earlier build wrote."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from linmem import files
from linmem.errors import InputError

_FORMAT = 1


class OutputFolder:
    """A folder, and the manifest of the files in it that are ours."""

    def __init__(self, path: Path) -> None:
        self.path, self._manifest = path, path / ".linmem.json"

    def ours(self) -> set[str]:
        """The files that builds wrote, relative to the folder."""
        try:
            names = json.loads(self._manifest.read_bytes())["files"]
        except (FileNotFoundError, NotADirectoryError):
            return set()
        except (ValueError, KeyError):
            raise InputError(
                f"{self._manifest} is damaged, so it is not known which files there are the "
                "build's own. Choose another --out, or delete that folder yourself."
            ) from None
        return {name for name in names if not Path(name).anchor and ".." not in Path(name).parts}

    def claim(self, names: Iterable[str]) -> None:
        """Raise `InputError` if any of these files exists and was not written by a build."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file. Give a folder.")
        for name in sorted(set(names) - self.ours()):
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path / name} was not written by a build, and would be overwritten. "
                    "Move it, or choose another --out."
                )

    def publish(self, contents: Mapping[str, bytes]) -> None:
        """Put a whole book in place of the last one."""
        self.claim(contents)
        before = self.ours()
        self._record(before | set(contents))  # First, so that an interrupted build owns its files.
        for name, content in contents.items():
            path = self.path / name
            if not path.exists() or path.read_bytes() != content:
                files.write(path, content)
        for name in before - set(contents):
            (self.path / name).unlink(missing_ok=True)
        self._record(contents)

    def _record(self, names: Iterable[str]) -> None:
        files.write(self._manifest, json.dumps({"format": _FORMAT, "files": sorted(names)}))
