"""What executed chapters hand to the rest of the book: results, verdicts and named figures."""

import base64
import csv
import io
import re
from collections.abc import Iterable, Iterator

from nbformat import NotebookNode

from linmem_book.display import RESULTS_TYPE

_COLUMNS = ["id", "value", "stderr", "profile", "origin", "spread"]


def displayed(notebooks: Iterable[NotebookNode]) -> Iterator[NotebookNode]:
    """Every output that is not a stream of text."""
    for notebook in notebooks:
        for cell in notebook.cells:
            yield from (output for output in cell.get("outputs", []) if "data" in output)


def results(notebooks: Iterable[NotebookNode]) -> list[dict[str, str]]:
    """Every reported row. If two chapters report the same result, the first is kept."""
    rows = {}
    for output in displayed(notebooks):
        for row in output.data.get(RESULTS_TYPE, {}).get("rows", []):
            rows.setdefault((row["id"], row["profile"], row["origin"]), row)
    return list(rows.values())


def claims(notebooks: Iterable[NotebookNode]) -> dict[str, dict]:
    """Each claim that was judged, by its key. Under `smoke` it has no `verdict`."""
    found = (o.data.get(RESULTS_TYPE, {}).get("claims", {}) for o in displayed(notebooks))
    return {key: judgement for some in found for key, judgement in some.items()}


def changed(notebooks: Iterable[NotebookNode]) -> set[tuple[str, str | None]]:
    """The pairs of a task and a method that are not the usual ones. None means every method."""
    found = (o.data.get(RESULTS_TYPE, {}).get("changed", []) for o in displayed(notebooks))
    return {(task, method) for some in found for task, method in some}


def results_csv(rows: list[dict[str, str]]) -> str:
    """The text of `results.csv`."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def without_color(text: str) -> str:
    """A kernel's or Sphinx's error report, without its terminal escapes."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def figures(notebooks: Iterable[NotebookNode]) -> dict[str, tuple[bytes, str]]:
    """The PNG and the alternative text of each figure that was given a name."""
    return {
        name: (base64.b64decode(output.data["image/png"]), output.metadata["image/png"]["alt"])
        for output in displayed(notebooks)
        if (name := output.metadata.get("linmem", {}).get("figure"))
    }
