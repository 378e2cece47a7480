"""Stopping papermill from running a chapter's `.ipynb` after its `.py` twin has been edited."""

import os
from pathlib import Path

from linmem import InputError


def refuse_a_stale_notebook() -> None:
    """Raise `InputError` if the `papermill` command that started this kernel has an old twin.

    A kernel is not told which file it runs, so the file is read off that command's arguments.
    """
    import psutil

    parent = psutil.Process().parent()
    command = parent.cmdline() if parent else []
    if not any(Path(word).stem == "papermill" for word in command[:3]):
        return
    from linmem_book.twins import Twins

    name = next((word for word in command if word.endswith(".ipynb")), "")
    # With `--cwd`, papermill has left the folder in which it was called.
    found = [Path(folder, name) for folder in (Path.cwd(), os.environ.get("PWD", ""))]
    notebook = next(filter(Path.is_file, found), None)
    if notebook and (twins := Twins(notebook.with_suffix(".py"))).notebook_is_stale():
        raise InputError(
            f"{twins.script.name} was edited, and {notebook.name} still has the old cells. Run "
            f"`linmem sync {twins.name}` to bring it up to date, and then papermill again."
        )
