"""What executed chapters hand to the rest of the book: their results and their named figures."""

import base64
import csv
import io
from collections.abc import Iterable, Iterator

from nbformat import NotebookNode

from linmem.page import RESULTS_TYPE

_COLUMNS = ["id", "value", "stderr", "profile", "origin", "spread"]


def _outputs(notebooks: Iterable[NotebookNode]) -> Iterator[NotebookNode]:
    for notebook in notebooks:
        for cell in notebook.cells:
            yield from (output for output in cell.get("outputs", []) if "data" in output)


def results(notebooks: Iterable[NotebookNode]) -> list[dict[str, str]]:
    """Every reported row. Where two chapters report one result, the first stands."""
    rows = {}
    for output in _outputs(notebooks):
        for row in output.data.get(RESULTS_TYPE, {}).get("rows", []):
            rows.setdefault((row["id"], row["profile"], row["origin"]), row)
    return list(rows.values())


def results_csv(rows: list[dict[str, str]]) -> str:
    """The text of `results.csv`."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def figures(notebooks: Iterable[NotebookNode]) -> dict[str, tuple[bytes, str]]:
    """The PNG and the alternative text of each figure that was given a name."""
    return {
        name: (base64.b64decode(output.data["image/png"]), output.metadata["image/png"]["alt"])
        for output in _outputs(notebooks)
        if (name := output.metadata.get("linmem", {}).get("figure"))
    }
