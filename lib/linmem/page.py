"""What a chapter shows and reports: figures, tables, numbers for its prose, and verdicts.

Everything works in a notebook and in a plain script, where it prints text and opens no window.
"""

import csv
import html
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import matplotlib.pyplot as plt
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from linmem import files, plots
from linmem.experiments.profiles import get_profile
from linmem.metrics import Estimate

RESULTS_TYPE = "application/vnd.linmem.results+json"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Page:
    """A chapter's outlet. Making one sets the figure style and shows the parameters in force."""

    def __init__(self, profile: str, **parameters: Any) -> None:
        self.sizes = get_profile(profile)
        plots.use_style()
        values = {"profile": profile, **parameters}
        listed = ", ".join(f"{name} = {value}" for name, value in values.items())
        text = f"Computed on {jax.devices()[0].device_kind} with {listed}."
        if not self.sizes.earns_verdicts:
            text += " This profile only shows that the code runs: its numbers earn no verdict."
        _show({"text/html": f'<p class="run-note">{escape(text)}</p>'}, text)

    def figure(self, figure: Figure, caption: str, *, alt: str, name: str = "") -> None:
        """Show a figure, one to a cell. A named one is also written to `OUT/figures/NAME.png`."""
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=190)
        plt.close(figure)
        about = {"image/png": {"alt": alt, "width": 720}, "linmem": {"figure": name}}
        _show({"image/png": image.getvalue()}, f"[Figure: {alt}]", about)
        _block("figure-caption", caption)

    def table(self, rows: Sequence[Mapping[str, Any]], caption: str) -> None:
        """Show rows of plain text under their keys. A key like "Group: name" spans a header."""
        keys = list(dict.fromkeys(key for row in rows for key in row))
        cells = [[str(row.get(key, "")) for key in keys] for row in rows]
        body = "".join(_row("td", row) for row in cells)
        table = f"<table><thead>{_header(keys)}</thead><tbody>{body}</tbody></table>"
        text = "\n".join(" | ".join(row) for row in [keys, *cells])
        _show({"text/html": f'<div class="results">{table}</div>'}, text)
        _block("figure-caption", caption)

    def interactive(self, name: str, data: Any, caption: str) -> None:
        """Show `interactive/NAME.html` with its `DATA`. It needs no kernel and no network."""
        template = (files.PACKAGE / "interactive" / f"{name}.html").read_text(encoding="utf-8")
        filled = template.replace("DATA", json.dumps(data).replace("<", "\\u003c"))
        _show({"text/html": filled}, "[An interactive figure, for a browser.]")
        _block("figure-caption", caption)

    def note(self, text: str) -> None:
        """Show a remark in Markdown, such as that something was not run."""
        _block("run-note", text)

    def text(self, paragraphs: Sequence[str], css_class: str = "report") -> None:
        """Show plain text, which may quote a user's names."""
        body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
        _show({"text/html": f'<div class="{css_class}">{body}</div>'}, "\n".join(paragraphs))

    def glue(self, **values: Any) -> None:
        """Hand text or numbers to the prose, where {glue:text}`name` stands for each."""
        for name, value in values.items():
            text = value if isinstance(value, str) else number(value)
            about = {"scrapbook": {"name": name, "mime_prefix": "application/papermill.record/"}}
            _hide(
                {"application/papermill.record/text/plain": repr(text)}, about
            )  # Sphinx evaluates it.

    def report(self, estimates: Mapping[str, Estimate | float]) -> None:
        """Add results, by id, to the build's `results.csv`."""
        rows = []
        for name, given in estimates.items():
            estimate = given if isinstance(given, Estimate) else Estimate(float(given))
            numbers = {k: "" if v is None else repr(v) for k, v in estimate._asdict().items()}
            rows.append({"id": name, **numbers, "profile": self.sizes.name, "origin": "live"})
        _hide({RESULTS_TYPE: {"rows": rows}}, {})

    def verdict(self, claim: str, holds: Any, evidence: str) -> None:
        """Say whether a claim passed its test, and on what evidence."""
        kind, word = ("holds", "Holds") if holds else ("fails", "Does not hold")
        if not self.sizes.earns_verdicts:
            kind, word = "none", "No verdict at this size"
        _block(f"verdict verdict-{kind}", f"*{claim}*\n\n**{word}.** {evidence}")

    def check(self, claim: str, gap: Any, tolerance: float) -> None:
        """Stop the chapter unless two computations agree, and say how closely they do."""
        gap = float(gap)
        if not gap <= tolerance:
            raise AssertionError(f"{claim}: off by {gap:.3g}, more than {tolerance:g}.")
        off = f" (to within {number(gap, 2)})" if gap > 0 else ""
        _block("check", f"✓ {claim}{off}.")


def published() -> dict[str, Estimate]:
    """The papers' figures by id. None has a standard error; some have a spread."""
    with (files.sources() / "book" / "published.csv").open(encoding="utf-8") as file:
        return {
            row["id"]: Estimate(float(row["value"]), None, float(row["spread"] or 0) or None)
            for row in csv.DictReader(file)
        }


def number(value: Any, digits: int = 3) -> str:
    """A number as prose would print it: 0.812, 4,096 or 3.14 × 10⁻⁴."""
    if isinstance(value, int):
        return f"{value:,}".replace("-", "−")
    value = float(value)
    if value == 0 or not abs(value) < float("inf"):
        return {"inf": "∞", "-inf": "−∞", "nan": "undefined"}.get(str(value), "0")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 < int(exponent) < 5:
        return f"{value:,.{max(digits - 1 - int(exponent), 0)}f}".replace("-", "−")
    power = str(int(exponent)).translate(_SUPERSCRIPTS)
    return f"{mantissa}\u00a0×\u00a010{power}".replace("-", "−")


def span(values: Any, digits: int = 3) -> str:
    """The least and the greatest of some numbers, as prose."""
    ends = (number(end(values), digits) for end in (min, max)) if len(values) else ["not run"]
    return " to ".join(dict.fromkeys(ends))


def plus_minus(estimate: Estimate | None, decimals: int, unit: float = 1) -> str:
    """`value ± spread`, as Paper A prints it, and then the standard error in brackets."""
    if estimate is None:
        return "not run"
    text = f"{estimate.value / unit:.{decimals}f}"
    if estimate.spread is not None:
        text += f" ± {estimate.spread / unit:.{decimals}f}"
    if estimate.stderr is not None:
        stderr, least = estimate.stderr / unit, 10**-decimals
        text += f" ({stderr:.{decimals}f})" if stderr >= least / 2 else f" (<{least:.{decimals}f})"
    return text


def escape(text: str) -> str:
    """Text that stays text in a page: neither markup nor mathematics."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</span>'


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _header(keys: list[str]) -> str:
    split = [key.rpartition(": ")[::2] for key in keys]
    spans: list[list] = []
    for group, _ in split:
        if spans and spans[-1][0] == group:
            spans[-1][1] += 1
        else:
            spans.append([group, 1])
    top = "".join(f'<th class="group" colspan="{n}">{escape(group)}</th>' for group, n in spans)
    names = _row("th", [name for _, name in split])
    return f"<tr>{top}</tr>{names}" if any(group for group, _ in spans) else names


def _block(css_class: str, markdown: str) -> None:
    _show({"text/markdown": f'<div class="{css_class}">\n\n{markdown}\n\n</div>'}, markdown)


def _show(data: dict[str, Any], text: str, metadata: dict | None = None) -> None:
    if get_ipython() is None:
        print(text, end="\n\n")
    else:
        display(data | {"text/plain": text}, raw=True, metadata=metadata)


def _hide(data: dict[str, Any], metadata: dict) -> None:
    if get_ipython() is not None:
        display(data, raw=True, metadata=metadata)
