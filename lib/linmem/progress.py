"""Progress bars, which are silent where only the numerical packages are installed."""

import contextlib
import types
from typing import Any


def progress_bar(title: str, total: int | None, **options: Any) -> Any:
    """A tqdm bar on stderr, for a `with` block. It vanishes at the end."""
    try:
        from tqdm import tqdm
    except ImportError:
        ignored = dict.fromkeys(["update", "set_postfix_str"], lambda *_, **__: None)
        return contextlib.nullcontext(types.SimpleNamespace(n=0, **ignored))
    return tqdm(desc=title, total=total, leave=False, **options)
