"""What executed chapters hand to the rest of the book: results, verdicts and named figures."""

import base64
import csv
import io
import re
from collections.abc import Iterable, Iterator

from nbformat import NotebookNode

from linmem_book.display import RESULTS_TYPE


def displayed(notebooks: Iterable[NotebookNode]) -> Iterator[NotebookNode]:
    """Every output that is not a stream of text."""
    cells = (cell for notebook in notebooks for cell in notebook.cells)
    return (output for cell in cells for output in cell.get("outputs", []) if "data" in output)


def handed_over(notebooks: Iterable[NotebookNode], kind: str) -> list:
    """All that the chapters' `Page`s handed over: their "rows", or their "changed" pairs."""
    return [x for out in displayed(notebooks) for x in out.data.get(RESULTS_TYPE, {}).get(kind, [])]


def results(notebooks: Iterable[NotebookNode]) -> list[dict[str, str]]:
    """Every reported row. If two chapters report the same result, the first is kept."""
    rows = {}
    for row in handed_over(notebooks, "rows"):
        rows.setdefault((row["id"], row["profile"], row["origin"]), row)
    return list(rows.values())


def results_table(notebooks: Iterable[NotebookNode]) -> str:
    """The text of `results.csv`."""
    columns, text = ["id", "value", "stderr", "profile", "origin", "spread"], io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(results(notebooks))
    return text.getvalue()


def claims(notebooks: Iterable[NotebookNode]) -> dict[str, dict]:
    """Each claim that was judged, by its key. Under `smoke` it has no `verdict`."""
    found = (o.data.get(RESULTS_TYPE, {}).get("claims", {}) for o in displayed(notebooks))
    return {key: judgement for some in found for key, judgement in some.items()}


def without_color(text: str) -> str:
    """A kernel's or Sphinx's error report, without its terminal escapes."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def figures(notebooks: Iterable[NotebookNode]) -> dict[str, tuple[bytes, bytes, str]]:
    """The PNG, that for a phone, and the alternative text of each figure that was given a name."""
    return {
        name: (
            base64.b64decode(output.data["image/png"]),
            base64.b64decode(output.metadata["linmem"].get("phone", "")),
            output.metadata["image/png"]["alt"],
        )
        for output in displayed(notebooks)
        if (name := output.metadata.get("linmem", {}).get("figure"))
    }
