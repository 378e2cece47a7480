"""Executing one chapter, unless the store has its outputs already."""

import copy
import hashlib
import importlib.metadata
import logging
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from linmem import files
from linmem.build.chapters import Chapter, input_files
from linmem.build.lanes import Lane
from linmem.build.outputs import without_color
from linmem.errors import InputError, RunError
from linmem.experiments.fingerprint import digest

_FORMAT = 1
_PACKAGES = ("jax", "jaxlib", "equinox", "optax", "numpy", "scipy", "matplotlib", "seaborn")


def execute(
    chapter: Chapter, parameters: dict[str, Any], device: str, lane: Lane
) -> tuple[NotebookNode, bool]:
    """The chapter with its outputs, and whether they came from the store.

    Outputs are kept under the code cells alone, so an edit to the prose runs nothing.
    """
    code = [cell.source for cell in chapter.notebook.cells if cell.cell_type == "code"]
    key = digest([_FORMAT, code, parameters, device, _surroundings(chapter, parameters)])
    path = files.store() / "notebooks" / f"{chapter.name}-{key}.ipynb"
    try:
        return _with_outputs(chapter.notebook, nbformat.read(path, 4)), True
    except (FileNotFoundError, ValueError):
        executed = _papermill(chapter, parameters, lane)
    seconds, profile = executed.metadata.papermill.duration, parameters.get("profile", "")
    executed.metadata["linmem"] = {"device": device, "profile": profile, "seconds": seconds}
    for private in "input_path", "output_path":
        executed.metadata.papermill.pop(private, None)
    files.write(path, nbformat.writes(executed))
    return _with_outputs(chapter.notebook, executed), False


def _surroundings(chapter: Chapter, parameters: dict[str, Any]) -> list:
    """Everything outside a chapter that its outputs depend on."""
    library = [*files.PACKAGE.rglob("*.py"), *files.PACKAGE.rglob("*.html")]
    library = [path for path in library if not {"build", "_sources"} & _folders(path)]
    book = chapter.path.parent.parent / "book"
    data = [*book.glob("*.csv"), *book.glob("examples/*"), *book.glob("records/*/*.json")]
    inputs = input_files(chapter.defaults | parameters)
    paths = [*sorted([*library, *data]), *inputs]
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]
    versions = [importlib.metadata.version(name) for name in _PACKAGES]
    return [contents, versions, os.environ.get("JAX_ENABLE_X64")]


def _folders(path: Path) -> set[str]:
    return set(path.relative_to(files.PACKAGE).parent.parts)


def _papermill(chapter: Chapter, parameters: dict[str, Any], lane: Lane) -> NotebookNode:
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # Or another environment's kernel may run.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source.ipynb"), Path(folder, "output.ipynb")
        notebook = copy.deepcopy(chapter.notebook)
        notebook.cells.append(nbformat.v4.new_markdown_cell())  # Reached only if all else ran.
        nbformat.write(notebook, source)
        try:
            executed = papermill.execute_notebook(
                source,
                output,
                parameters,
                kernel_name="python3",
                stderr_file=sys.stderr,
                request_save_on_cell_execute=False,
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
                **lane.papermill_options(chapter.name),
            )
        except papermill.PapermillExecutionError as error:
            kind = InputError if error.ename in ("InputError", "NotApplicableError") else RunError
            raise kind(_explain(chapter, error)) from None
        except DeadKernelError:
            raise RunError(
                f"The kernel died in {chapter.name}, perhaps for lack of memory. "
                "Finished runs are kept: build again, or try a smaller profile."
            ) from None
    if executed.cells[-1].metadata.papermill.status != "completed":
        raise KeyboardInterrupt  # papermill swallows it, and returns what it has.
    return executed


def _explain(chapter: Chapter, error: papermill.PapermillExecutionError) -> str:
    """Where a cell failed, as a line of the twin that was edited."""
    trace = without_color("\n".join(error.traceback))
    found = re.search(rf"Cell In\[{error.exec_count}\], line (\d+)", trace)
    lines = error.source.split("\n")
    line = min(int(found[1]), len(lines)) if found else 1
    text = chapter.path.read_text(encoding="utf-8") if chapter.path.suffix == ".py" else ""
    cells = [cell.source for cell in chapter.notebook.cells]
    if (start := text.find(f"\n{error.source}\n")) >= 0:
        place = f"line {text.count(chr(10), 0, start) + 1 + line}"
    else:
        cell = cells.index(error.source) + 1 if error.source in cells else error.cell_index + 1
        place = f"cell {cell}, line {line}"
    return (
        f"{chapter.name} failed at {chapter.path}, {place}:\n"
        f"    {lines[line - 1].strip()}\n{error.ename}: {error.evalue}\n"
        "The last good book is unchanged. Mend the cause and build again."
    )


def _with_outputs(source: NotebookNode, executed: NotebookNode) -> NotebookNode:
    """Today's prose and tags around the code cells that ran."""
    ran = [cell for cell in executed.cells if cell.cell_type == "code"]
    notebook = copy.deepcopy(source)
    notebook.metadata = executed.metadata
    notebook.metadata.pop("jupytext", None)  # An executed copy has no twin.
    cells = []
    for cell in notebook.cells:
        cells.append(cell)
        if cell.cell_type == "code":
            done = ran.pop(0)
            cell.update(outputs=done.outputs, execution_count=done.execution_count)
            if ran and "injected-parameters" in ran[0].metadata.tags:
                cells.append(ran.pop(0))
    notebook.cells = cells
    return notebook
