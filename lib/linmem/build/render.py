"""Turning executed chapters and prose pages into HTML, in a staging folder."""

import copy
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import jinja2
import nbformat
from nbformat import NotebookNode

from linmem import files
from linmem.build import outputs
from linmem.build.twins import Twins
from linmem.errors import RunError
from linmem.page import RESULTS_TYPE
from linmem.prose import number

_JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"


def render(
    root: Path, stage: Path, chapters: list[Twins], executed: Mapping[str, NotebookNode]
) -> Path:
    """Build the book under `stage`, with warnings as errors, and return its HTML folder."""
    shutil.copytree(root / "book", stage / "book", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "_config.yml", "_toc.yml":
        shutil.copy(root / name, stage)
    for chapter in chapters:
        ran = executed.get(chapter.name)
        notebook = _placeholder(chapter) if ran is None else _for_reading(ran)
        files.write(stage / "notebooks" / f"{chapter.name}.ipynb", nbformat.writes(notebook))
    _fill_in(stage / "book", list(executed.values()))

    command = [sys.executable, "-c", _JUPYTER_BOOK, "build", ".", "-W", "--keep-going", "-q"]
    sphinx = subprocess.run(command, cwd=stage, capture_output=True, text=True)
    if sphinx.returncode:
        report = re.sub(r"\x1b\[[0-9;]*m", "", sphinx.stderr).replace(f"{stage}/", "")
        report = report.partition("Traceback")[0].strip() or report.strip()
        raise RunError(
            f"Jupyter Book found faults in the pages:\n{report}\n"
            "The last good book is unchanged. Mend them and build again."
        )
    return stage / "_build" / "html"


def _for_reading(executed: NotebookNode) -> NotebookNode:
    """Hide the parameter cells, whose defaults may not be in force, and pass on alt text."""
    notebook = copy.deepcopy(executed)
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        if {"parameters", "injected-parameters"} & set(tags):
            tags.append("remove-cell")
        cell.metadata["mystnb"] = {}
        for output in cell.get("outputs", []):
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata["mystnb"] = {"image": {"alt": alt}}
        if cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if RESULTS_TYPE not in o.get("data", {})]
    return notebook


def _placeholder(chapter: Twins) -> NotebookNode:
    text = chapter.script.read_text(encoding="utf-8-sig") if chapter.script.exists() else ""
    heading = re.search(r"^# # (.+)$", text, re.MULTILINE)
    page = (
        f"# {heading[1] if heading else chapter.name}\n\n"
        f"This chapter has not been built yet. To build it, run `linmem build {chapter.name}`."
    )
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(page)])


def _fill_in(book: Path, notebooks: list[NotebookNode]) -> None:
    """Expand `{{ value(id) }}` and `{{ figure(name) }}` in the prose pages."""
    values = {row["id"]: float(row["value"]) for row in outputs.results(notebooks)}
    figures = outputs.figures(notebooks)

    def value(name: str, digits: int = 3) -> str:
        return number(values[name], digits) if name in values else "(not built)"

    def figure(name: str) -> str:
        if name not in figures:
            return "*This figure appears once its chapter has been built.*"
        image, alt = figures[name]
        files.write(book / "figures" / f"{name}.png", image)
        return f"```{{image}} /book/figures/{name}.png\n:alt: {alt}\n```"

    # `{#` is too common in mathematics to start a comment.
    jinja = jinja2.Environment(comment_start_string="{##", undefined=jinja2.StrictUndefined)
    for page in book.rglob("*.md"):
        try:
            template = jinja.from_string(page.read_text(encoding="utf-8"))
            files.write(page, template.render(value=value, figure=figure))
        except jinja2.TemplateError as error:
            raise RunError(
                f"book/{page.relative_to(book)}: {error}. Mend the text between its double braces, "
                "or put a space between them."
            ) from None
