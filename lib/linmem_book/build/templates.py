"""Filling in the prose pages of `book/`, which are Jinja templates, from the executed chapters."""

from collections.abc import Mapping
from pathlib import Path

import jinja2
from nbformat import NotebookNode

from linmem import files
from linmem.errors import RunError
from linmem_book import prose
from linmem_book.build import outputs
from linmem_book.claims import CLAIMS
from linmem_book.claims.rules import published
from linmem_book.records import files as records
from linmem_book.records.summaries import result_id


def fill_in(book: Path, executed: Mapping[str, NotebookNode], **more: object) -> None:
    """Expand each page under `book` in place. `more` has further values for the pages."""
    rows, figures = outputs.results(executed.values()), outputs.figures(executed.values())
    live = {row["id"]: row for row in reversed(rows) if row["origin"] == "live"}
    changed = set(map(tuple, outputs.handed_over(executed.values(), "changed")))
    committed = {p: list(records.under(book / "records", p).values()) for p in ("long", "paper")}
    every = [record for own in committed.values() for record in own]
    kept = {(result_id(r.name, k), r.profile): v for r in every for k, v in r.estimates.items()}

    def value(name: str, digits: int = 3) -> str:
        if not (row := live.get(name)):
            return "(not built)"
        if {(row.get("task"), row.get("method")), (row.get("task"), None)} & changed:
            return "(changed in this build)"
        return prose.number(float(row["value"]), digits)

    def recorded(name: str, digits: int = 3, profile: str = "long") -> str:
        found = kept.get((name, profile))
        return prose.number(found.value, digits) if found else "(not run)"

    def figure(name: str) -> str:
        if name not in figures:
            return "*This figure appears once its chapter has been built.*"
        image, phone, alt = figures[name]
        text = ""
        for kind, content in ("desks", image), ("phones", phone or image):
            files.write(book / "figures" / f"{name}_{kind}.png", content)
            text += f"```{{image}} /book/figures/{name}_{kind}.png\n"
            text += f":alt: {alt}\n:class: on-{kind}\n```\n"
        return text

    context = {
        "value": value,
        "recorded": recorded,
        "published": lambda name, digits=3: prose.number(published()[name].value, digits),
        "figure": figure,
        "duration": prose.duration,
        "claims": CLAIMS,
        "judged": outputs.claims(executed.values()),
        "chapters": {name: ran.metadata.get("linmem", {}) for name, ran in executed.items()},
        "records": committed,
        "provenance": records.provenance(),
        **more,
    }
    # `{#` is too common in mathematics to start a comment.
    jinja = jinja2.Environment(comment_start_string="{##", undefined=jinja2.StrictUndefined)
    for page in book.rglob("*.md"):
        try:
            files.write(page, jinja.from_string(page.read_text(encoding="utf-8")).render(context))
        except jinja2.TemplateError as error:
            remedy = "Mend the text between its double braces, or put a space between them."
            raise RunError(f"book/{page.relative_to(book)}: {error}. {remedy}") from None
