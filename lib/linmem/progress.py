"""Progress bars, which are silent where only the numerical packages are installed."""

import contextlib
import os
import sys
import types
from typing import Any


def progress_bar(title: str, total: int | None, **options: Any) -> Any:
    """A tqdm bar on stderr, for a `with` block. It vanishes at the end.

    It is drawn only if someone is watching: on a terminal, in an open notebook, or in a build that
    has given it a row of its own terminal.
    """
    if not (sys.stderr.isatty() or {"JPY_SESSION_NAME", "TQDM_POSITION"} & os.environ.keys()):
        options["disable"] = True
    try:
        from tqdm import tqdm
    except ImportError:
        ignored = dict.fromkeys(["update", "set_postfix_str"], lambda *_, **__: None)
        return contextlib.nullcontext(types.SimpleNamespace(n=0, **ignored))
    return tqdm(desc=title, total=total, leave=False, **options)
