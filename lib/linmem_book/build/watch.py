"""An IPython extension that notes, inside a chapter's kernel, what the chapter reads."""

import os
import sys
import time
from pathlib import Path
from typing import Any

from IPython.display import JSON


class Watch:
    """What this process has read since the watch was made."""

    def __init__(self) -> None:
        self._started, self._modules_before = time.time(), set(sys.modules)
        self._paths: set[str] = set()
        self._addresses: set[str] = set()
        sys.addaudithook(self._note)

    def findings(self) -> JSON:
        """When it started, the files, folders and addresses, and the file of each new module."""
        modules = {}
        for name in sys.modules.keys() - self._modules_before:
            if isinstance(file := getattr(sys.modules[name], "__dict__", {}).get("__file__"), str):
                modules[name] = file
        read = {"paths": sorted(self._paths), "addresses": sorted(self._addresses)}
        read["searched"] = [str(Path(folder).absolute()) for folder in sys.path]  # By every import.
        return JSON({"started": self._started, "modules": modules, **read})

    def _note(self, event: str, arguments: tuple) -> None:
        if event == "urllib.Request":
            self._addresses.add(arguments[0])
        elif event in ("open", "os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            path = Path(os.fsdecode(arguments[0] or ".")).absolute()
            # A folder is opened only to make a temporary file in it.
            if event != "open" or not (arguments[2] & os.O_WRONLY or os.path.isdir(path)):  # noqa: PTH112
                self._paths.add(str(path))


def load_ipython_extension(shell: Any) -> None:
    """Start watching. IPython calls this before the first cell."""
    shell.linmem_watch = Watch()
