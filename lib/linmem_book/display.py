"""Sending HTML, Markdown and data to a notebook, or plain text to a script's terminal."""

import html
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

RESULTS_TYPE = "application/vnd.linmem.results+json"  # Outputs that are meant for the build.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"
# Any edit to a cell can change how a model is trained. So a typed finding says which runs it means.
USUAL_SETTINGS = "What we saw when we ran this chapter with its code and parameters unchanged:"


def has_training(rows: Iterable[Mapping[str, str]]) -> bool:
    """Whether any of the reported results is of a model that this build trained."""
    return any(row["origin"] == "live" and int(row.get("seeds", 0)) for row in rows)


def show(data: dict[str, Any], text: str, metadata: dict | None = None) -> None:
    """Show an output, or its plain text where there is no notebook."""
    if in_a_notebook():
        hand_over(data | {"text/plain": text}, metadata)
    else:
        print(text, end="\n\n")


def hand_over(data: dict[str, Any], metadata: dict | None = None) -> None:
    """Add an output to the notebook, if there is one."""
    if in_a_notebook():
        from IPython.display import display

        display(data, raw=True, metadata=metadata or {})


def in_a_notebook() -> bool:
    """Whether outputs go to a notebook, and not to a script's terminal."""
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None


def block(css_class: str, markdown: str) -> None:
    """Show Markdown in a styled block."""
    show({"text/markdown": f'<div class="{css_class}">\n\n{markdown}\n\n</div>'}, markdown)


def escape(text: str) -> str:
    """Text that stays text in a page: neither markup nor mathematics."""
    return f'<span class="{_NO_MATHEMATICS}">{html.escape(text)}</span>'


def table(frame: pd.DataFrame) -> str:
    """A frame as HTML. The last level of a named index labels its rows, and the others group them.

    So there is one column of labels, which can stay in view while a phone scrolls the rest.
    """
    names = [name for name in frame.index.names if name]
    frame = frame.set_index(
        [frame.index.get_level_values(n) for n in names] or [np.arange(len(frame))]
    )
    *outer, last = frame.index.names
    cells = frame.astype(object).where(frame.notna(), "")
    cells = cells.map(lambda x: html.escape(f"{x:.6g}" if isinstance(x, float) else str(x)))
    rows, before, columns = [], None, list(frame.columns)
    for index, row in zip(frame.index, cells.to_numpy().tolist(), strict=True):
        *group, label = index if outer else [index]
        if group and group != before:
            named = (
                x if isinstance(x, str) else f"{n} = {x}" for n, x in zip(outer, group, strict=True)
            )
            rows.append([f"<b>{html.escape(', '.join(named))}</b>", *[""] * len(row)])
        rows.append([html.escape(str(label)), *row] if last else row)
        before = group
    if last:
        columns.insert(0, ("", last) if frame.columns.nlevels > 1 else last)
    whole = pd.DataFrame(rows, columns=pd.Index(columns)).rename(
        columns=lambda x: html.escape(str(x))
    )
    text = whole.to_html(index=False, border=0, justify="right", escape=False)
    text = re.sub(r"<td>(<b>.*</b></td>)(\s*<td></td>)*", rf'<td colspan="{len(columns)}">\1', text)
    return f'<div tabindex="0" class="results {_NO_MATHEMATICS}">{text}</div>'
