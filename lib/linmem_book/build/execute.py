"""Executing one chapter, unless the store has its outputs already."""

import copy
import logging
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import numpy as np
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from linmem import files
from linmem.errors import InputError, RunError
from linmem.runs import entries
from linmem.runs.fingerprint import digest
from linmem.runs.store import require_writable
from linmem_book.build import contents, inputs, watch
from linmem_book.build.chapters import Chapter
from linmem_book.build.lanes import Lane
from linmem_book.build.outputs import displayed, without_color

_LAST_CELL = "get_ipython().linmem_watch.findings()"  # It runs only if all else did.


class Executed(NamedTuple):
    """A chapter with its outputs."""

    notebook: NotebookNode
    remark: str  # A few words on how it got them.
    were_read: dict[str, str | None] | None  # Its inputs' content; None if not all are known.


def execute(
    chapter: Chapter, parameters: dict[str, Any], device: str, lane: Lane, force: bool
) -> Executed:
    """Run a chapter's cells, or take their outputs from the store.

    Outputs are kept under the code cells alone, so an edit to the prose runs nothing. With
    `force`, the cells are executed even if their outputs are in the store.
    """
    code = [cell.source for cell in chapter.notebook.cells if cell.cell_type == "code"]
    surroundings = inputs.known_beforehand(chapter, parameters)
    key = digest([entries.FORMAT, code, parameters, device, surroundings])
    path = files.store() / "notebooks" / f"{chapter.name}-{key}.npz"
    if not force and (found := entries.read(path, key)):
        text, were_read = found.value
        if contents.still_hold(were_read):
            stored = nbformat.reads(bytes(text).decode(), 4)
            return Executed(_with_outputs(chapter.notebook, stored), "unchanged", were_read)
    require_writable(path.parent)
    started = time.time()
    executed = _papermill(chapter, parameters, lane)
    (last,) = displayed([NotebookNode(cells=[executed.cells.pop()])])
    findings, remark = last.data["application/json"], f"{time.time() - started:.0f} s"
    seconds, profile = executed.metadata.papermill.duration, parameters.get("profile", "")
    executed.metadata["linmem"] = {"device": device, "profile": profile, "seconds": seconds}
    for private in "input_path", "output_path":
        executed.metadata.papermill.pop(private, None)
    if doubt := inputs.doubt(code, findings):
        path.unlink(missing_ok=True)
        remark += f" (every build executes it, since it uses {doubt})"
        were_read = None
    else:
        text = np.frombuffer(nbformat.writes(executed).encode(), np.uint8)
        were_read = inputs.were_read(findings)
        entry = entries.Entry([text, were_read], seconds, device)
        files.write(path, entries.encode(entry, key))
    return Executed(_with_outputs(chapter.notebook, executed), remark, were_read)


def _papermill(chapter: Chapter, parameters: dict[str, Any], lane: Lane) -> NotebookNode:
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # Or another environment's kernel may run.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    if chapter.working_folder != Path.cwd():  # A path was given from where the reader stands.
        parameters = {name: _from_anywhere(name, value) for name, value in parameters.items()}
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source.ipynb"), Path(folder, "output.ipynb")
        notebook = copy.deepcopy(chapter.notebook)
        notebook.cells.append(nbformat.v4.new_code_cell(_LAST_CELL))
        nbformat.write(notebook, source)
        try:
            executed = papermill.execute_notebook(
                source,
                output,
                parameters,
                kernel_name="python3",
                stderr_file=sys.stderr,
                request_save_on_cell_execute=False,
                extra_arguments=["--IPKernelApp.log_level=CRITICAL", f"--ext={watch.__name__}"],
                **lane.papermill_options(chapter),
            )
        except papermill.PapermillExecutionError as error:
            kind = InputError if error.ename in ("InputError", "NotApplicableError") else RunError
            raise kind(_explain(chapter, error)) from None
        except DeadKernelError:
            raise RunError(
                f"The kernel died in {chapter.name}, perhaps for lack of memory. "
                "Finished runs are kept: build again, or try a smaller profile."
            ) from None
    if not (last := executed.cells[-1]).outputs or last.metadata.papermill.status != "completed":
        raise KeyboardInterrupt  # papermill swallows it, and returns what it has.
    return executed


def _from_anywhere(name: str, value: Any) -> Any:
    """A parameter's value, made absolute if it is the path of a file or folder."""
    is_path = name != "profile" and isinstance(value, str) and os.path.lexists(value)
    return str(Path(value).absolute()) if is_path else value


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
    """An executed notebook, with the prose of an edited one whose code is the same."""
    ran = [cell for cell in executed.cells if cell.cell_type == "code"]
    executed.metadata.pop("jupytext", None)  # An executed copy has no twin.
    executed.cells = []
    for cell in copy.deepcopy(source.cells):
        executed.cells.append(cell)
        if cell.cell_type == "code":
            done = ran.pop(0)
            cell.update(outputs=done.outputs, execution_count=done.execution_count)
            if ran and "injected-parameters" in ran[0].metadata.tags:
                executed.cells.append(ran.pop(0))
    return executed
