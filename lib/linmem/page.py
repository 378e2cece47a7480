"""What a chapter shows and reports: figures, tables, numbers for its prose, and verdicts.

Everything works in a notebook and in a plain script, where it prints text and opens no window.
"""

import fnmatch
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
from linmem.claims import paper_a, paper_b
from linmem.claims.rules import judge
from linmem.experiments import records
from linmem.experiments.profiles import get_profile
from linmem.experiments.records import Outcome
from linmem.metrics import Estimate
from linmem.prose import duration, number

RESULTS_TYPE = "application/vnd.linmem.results+json"


class Page:
    """A chapter's outlet. Making one sets the figure style and shows the parameters in force."""

    def __init__(self, profile: str, **parameters: Any) -> None:
        self.sizes = get_profile(profile)
        self._rows: list[dict[str, str]] = []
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

    def table(self, rows: Sequence[Mapping[str, Any]], caption: str, group: int = 1) -> None:
        """Show rows of plain text under their keys, shaded in groups of `group` rows.

        A key like "Title: name" puts a title over neighboring columns.
        """
        keys = list(dict.fromkeys(key for row in rows for key in row))
        cells = [[str(row.get(key, "")) for key in keys] for row in rows]
        body = "".join(_row("td", row, i // group % 2) for i, row in enumerate(cells))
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
        self._report(estimates, self.sizes.name, "live")

    def _report(self, estimates: Mapping[str, Estimate | float], profile: str, origin: str) -> None:
        rows = []
        for name, given in estimates.items():
            estimate = given if isinstance(given, Estimate) else Estimate(float(given))
            numbers = {k: "" if v is None else repr(v) for k, v in estimate._asdict().items()}
            rows.append({"id": name, **numbers, "profile": profile, "origin": origin})
        self._rows += rows
        _hide({RESULTS_TYPE: {"rows": rows}}, {})

    def recorded(self, profile: str, *patterns: str) -> dict[str, Outcome]:
        """The recorded outcomes of the cells that match, which are reported and credited."""
        everything = records.under(records.folder(), profile)
        found = [everything[n] for pattern in patterns for n in fnmatch.filter(everything, pattern)]
        outcomes = {record.name: record.outcome for record in found}
        self._report(records.estimates(outcomes), profile, "recorded")
        _show(*_provenance(found, profile))
        return outcomes

    def judge(self, chapter: int) -> None:
        """Give the verdicts on a chapter's claims, by their rules, from what has been reported."""
        for claim in (c for c in (*paper_a.CLAIMS, *paper_b.CLAIMS) if c.chapter == chapter):
            found, title = judge(claim, self._rows), f"{claim.source}. {claim.statement}"
            sides = {"Published": claim.published}
            sides["Recorded" if found.recorded else "This build"] = found.ours
            if found.recorded:
                differs = "" if found.live[0] == found.verdict else f" ({found.live[0]})"
                sides[f"This build alone{differs}"] = found.live[1]
            evidence = "".join(f"\n- {side}: {text}." for side, text in sides.items() if text)
            self._verdict(title, found.verdict, f"{evidence}\n\n*Rule.* {claim.rule_text}")
            judged = found._asdict() if self.sizes.earns_verdicts else {"used": found.used}
            _hide({RESULTS_TYPE: {"claims": {claim.key: judged}}}, {})

    def verdict(self, claim: str, holds: Any, evidence: str) -> None:
        """Say whether a claim of our own passed its test, and on what evidence."""
        self._verdict(f"Ours. {claim}", "holds" if holds else "does not hold", evidence)

    def _verdict(self, title: str, word: str, evidence: str) -> None:
        word = word if self.sizes.earns_verdicts else "no verdict at this size"
        text = f"{title}\n\n**{word.capitalize()}.** {evidence}"
        _block(f"verdict {word.replace(' ', '-')}", text)

    def check(self, claim: str, gap: Any, tolerance: float) -> None:
        """Stop the chapter unless two computations agree, and say how closely they do."""
        gap = float(gap)
        if not gap <= tolerance:
            raise AssertionError(f"{claim}: off by {gap:.3g}, more than {tolerance:g}.")
        off = f" (to within {number(gap, 2)})" if gap > 0 else ""
        _block("check", f"✓ {claim}{off}.")


def _provenance(found: Sequence[records.Record], profile: str) -> tuple[dict[str, str], str]:
    """One line on some records, which unfolds into a row for each."""
    if not found:
        text = f"There is no record of these runs under the {profile} profile."
        return {"text/html": f'<p class="run-note">{escape(text)}</p>'}, text
    devices = " and ".join(sorted({record.outcome.device for record in found}))
    seconds = sum(record.outcome.seconds for record in found)
    text = (
        f"Recorded under the {profile} profile, not run by this build: {len(found)} "
        f"cell{'s' * (len(found) > 1)}, {duration(seconds)} on {devices}."
    )
    body = _row("th", ["Command", "Time", "Commit", "Date", "Python", "JAX"])
    for record in found:
        about, versions = record.provenance, record.provenance["versions"]
        facts = about["commit"], about["date"], versions["python"], versions["jax"]
        body += _row("td", [about["command"], duration(record.outcome.seconds), *facts])
    table = f'<div class="results"><table>{body}</table></div>'
    details = f'<details class="run-note"><summary>{escape(text)}</summary>{table}</details>'
    return {"text/html": details}, text


def escape(text: str) -> str:
    """Text that stays text in a page: neither markup nor mathematics."""
    return f'<span class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</span>'


def _row(tag: str, cells: Sequence[str], shaded: int = False) -> str:
    start = '<tr class="shaded">' if shaded else "<tr>"
    return start + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _header(keys: list[str]) -> str:
    split = [key.rpartition(": ")[::2] for key in keys]
    spans: list[list] = []
    for group, _ in split:
        if spans and spans[-1][0] == group:
            spans[-1][1] += 1
        else:
            spans.append([group, 1])
    top = "".join(
        f'<th class="group" colspan="{n}">{escape(group) if group else ""}</th>'
        for group, n in spans
    )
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
