"""Sending HTML, Markdown and data to a notebook, or plain text to a script's terminal."""

import html
import sys
from typing import Any

import pandas as pd

RESULTS_TYPE = "application/vnd.linmem.results+json"  # Outputs that are meant for the build.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def show(data: dict[str, Any], text: str, metadata: dict | None = None) -> None:
    """Show an output, or its plain text where there is no notebook."""
    if _in_a_notebook():
        hand_over(data | {"text/plain": text}, metadata)
    else:
        print(text, end="\n\n")


def hand_over(data: dict[str, Any], metadata: dict | None = None) -> None:
    """Add an output to the notebook, if there is one."""
    if _in_a_notebook():
        from IPython.display import display

        display(data, raw=True, metadata=metadata or {})


def _in_a_notebook() -> bool:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None


def block(css_class: str, markdown: str) -> None:
    """Show Markdown in a styled block."""
    show({"text/markdown": f'<div class="{css_class}">\n\n{markdown}\n\n</div>'}, markdown)


def escape(text: str) -> str:
    """Text that stays text in a page: neither markup nor mathematics."""
    return f'<span class="{_NO_MATHEMATICS}">{html.escape(text)}</span>'


def table(frame: pd.DataFrame) -> str:
    """A frame as HTML. A named index becomes its first columns, and repeats in them are blanked."""
    names = [name for name in frame.index.names if name]
    rows = frame.index.to_frame(index=False).astype(object) if names else pd.DataFrame()
    frame = frame.reset_index(drop=True).rename_axis(columns=[None] * frame.columns.nlevels)
    frame.columns = pd.Index(list(frame.columns))  # Categories would refuse the new columns.
    for place, name in enumerate(names):
        repeated = rows[names[: place + 1]].duplicated() & (place + 1 < len(names))
        heading = ("", name) if frame.columns.nlevels > 1 else name
        frame.insert(place, heading, rows[name].mask(repeated, ""))
    text = frame.to_html(index=False, border=0, na_rep="", justify="right")
    return f'<div class="results {_NO_MATHEMATICS}">{text}</div>'
