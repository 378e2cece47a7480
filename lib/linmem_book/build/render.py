"""Turning executed chapters and prose pages into HTML, in a staging folder."""

import re
import shutil
import subprocess
import sys
import urllib.parse
from collections.abc import Mapping
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from linmem import files
from linmem.errors import InputError, RunError
from linmem_book.build import downloads, editions, outputs, search, templates
from linmem_book.twins import Twins

# Sphinx makes many objects and little garbage, so it is faster without the collector.
_JUPYTER_BOOK = "import gc; gc.disable(); from jupyter_book.cli.main import main; main()"


def render(
    root: Path, stage: Path, chapters: list[Twins], executed: Mapping, for_print: bool = False
) -> Path:
    """Build the book under `stage`, as a single page if for print, and return its HTML folder."""
    shutil.copytree(root / "book", stage / "book", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "_config.yml", "_toc.yml":
        shutil.copy(root / name, stage)
    repository, bibliography = _repository(root), root / "book" / "references.bib"
    bibliography = bibliography.read_text("utf-8") if bibliography.exists() else ""
    for chapter in chapters:
        ran, file = executed.get(chapter.name), f"{chapter.name}.ipynb"
        if not ran:
            notebook = _placeholder(chapter)
        elif for_print:
            notebook = editions.for_print(ran)
        else:
            notebook = editions.for_reading(ran, file, repository)
            download = downloads.for_download(ran, repository, bibliography)
            files.write(stage / "downloads" / file, nbformat.writes(download))
        files.write(stage / "notebooks" / file, nbformat.writes(notebook))
    files.write(stage / "results.csv", outputs.results_table(executed.values()))
    templates.fill_in(stage / "book", executed, repository=repository)

    builder = "singlehtml" if for_print else "html"
    options = ["--builder", builder, "-W", "--keep-going", "-q"]
    command = [sys.executable, "-c", _JUPYTER_BOOK, "build", ".", *options]
    sphinx = subprocess.run(command, cwd=stage, capture_output=True, text=True)
    if sphinx.returncode:
        report = outputs.without_color(sphinx.stderr).replace(f"{stage}/", "")
        report = report.partition("Traceback")[0].strip() or report.strip()
        raise RunError(f"The last good book is unchanged. Mend these faults in pages:\n{report}")
    if not for_print:
        _drop_unused(stage / "book" / "_static", stage / "_build" / builder)
        shutil.copy(stage / "results.csv", stage / "_build" / builder)
        search.write_index(stage / "_build" / builder)
    return stage / "_build" / builder


def _drop_unused(static: Path, html: Path) -> None:
    """Sphinx publishes all that lies in `static`. Take back what no page or style sheet uses."""
    pages = "".join(path.read_text("utf-8", "replace") for path in html.rglob("*.html"))
    styles = "".join(path.read_text("utf-8", "replace") for path in static.rglob("*.css"))
    in_pages = re.findall(r"""(?:href|src)=["'][./]*_static/([^"'?#]+)""", pages)
    in_styles = re.findall(r"""url\(["']?([^"')?#]+)""", styles)
    used = {Path(urllib.parse.unquote(address)).name for address in in_pages + in_styles}
    for path in static.rglob("*"):
        if path.is_file() and path.name not in used:
            (html / "_static" / path.relative_to(static)).unlink(missing_ok=True)


def _repository(root: Path) -> str:
    """The address of the book's sources, if `_config.yml` has one."""
    try:
        config = yaml.safe_load((root / "_config.yml").read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{root / '_config.yml'} is not valid YAML. Mend it: {error}") from None
    return ((config.get("repository") or {}).get("url") or "").rstrip("/").removesuffix(".git")


def _placeholder(chapter: Twins) -> NotebookNode:
    """A page with the chapter's headings and targets, so that links to them still work."""
    parts = chapter.landmarks()
    title = next((part for part in parts if part.startswith("#")), f"# {chapter.name}")
    remark = f"This chapter has not been built yet. To build it, run `linmem build {chapter.name}`."
    page = "\n\n".join([title, remark, *(part for part in parts if part is not title)])
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(page)])
