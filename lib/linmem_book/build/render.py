"""Turning executed chapters and prose pages into HTML, in a staging folder."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from linmem import files
from linmem.errors import RunError
from linmem_book.build import editions, outputs, templates
from linmem_book.build.twins import Twins

# Sphinx makes many objects and little garbage, so it is faster without the collector.
_JUPYTER_BOOK = "import gc; gc.disable(); from jupyter_book.cli.main import main; main()"


def render(
    root: Path, stage: Path, chapters: list[Twins], executed: Mapping, for_print: bool = False
) -> Path:
    """Build the book under `stage`, as a single page if for print, and return its HTML folder."""
    shutil.copytree(root / "book", stage / "book", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "_config.yml", "_toc.yml":
        shutil.copy(root / name, stage)
    for chapter in chapters:
        ran, file = executed.get(chapter.name), f"{chapter.name}.ipynb"
        if not ran:
            notebook = _placeholder(chapter)
        elif for_print:
            notebook = editions.for_print(ran)
        else:
            notebook = editions.for_reading(ran, file)
            files.write(stage / "downloads" / file, nbformat.writes(editions.for_download(ran)))
        files.write(stage / "notebooks" / file, nbformat.writes(notebook))
    templates.fill_in(stage / "book", executed)

    builder = "singlehtml" if for_print else "html"
    options = ["--builder", builder, "-W", "--keep-going", "-q"]
    command = [sys.executable, "-c", _JUPYTER_BOOK, "build", ".", *options]
    sphinx = subprocess.run(command, cwd=stage, capture_output=True, text=True)
    if sphinx.returncode:
        report = outputs.without_color(sphinx.stderr).replace(f"{stage}/", "")
        report = report.partition("Traceback")[0].strip() or report.strip()
        raise RunError(f"The last good book is unchanged. Mend these faults in pages:\n{report}")
    return stage / "_build" / builder


def _placeholder(chapter: Twins) -> NotebookNode:
    """A page with the chapter's headings, so that links to them from other pages still work."""
    title, *sections = chapter.headings() or [f"# {chapter.name}"]
    remark = f"This chapter has not been built yet. To build it, run `linmem build {chapter.name}`."
    page = "\n\n".join([title, remark, *sections])
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(page)])
