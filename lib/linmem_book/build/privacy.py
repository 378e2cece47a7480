"""Taking the names of this machine's folders out of an executed chapter, before it is published."""

import ast
import html
import itertools
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

# Where a path may begin: after `file://`, after a terminal's color, or at the start of a word.
_PATH_START = re.compile(r"(?:file://|(?<=\dm)|(?<![\w/.<+~)\]}]))(?=~?/[^/\s])")
_LONGEST_PATH = 4_096


def hide_folders(notebook: NotebookNode) -> None:
    """Cut each path in the parameters, the outputs and the metadata down to its file's name.

    Other code and prose stay as their author wrote them.
    """
    names: dict[str, str] = {}
    for cell in notebook.cells:
        if {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", [])):
            names |= _shorten_parameters(cell)

    def hide(text: str) -> str:
        first, *paths = _PATH_START.split(text)
        text = first + "".join(map(_without_folders, paths))
        for path, name in names.items():  # These may be relative.
            for spelling in path, html.escape(path), str(Path(path)):
                text = text.replace(spelling, name)
        return text

    notebook.metadata = _each_text(notebook.metadata, hide)
    for cell in notebook.cells:
        cell.update({k: _each_text(cell[k], hide) for k in ("outputs", "metadata") if k in cell})


def _shorten_parameters(cell: NotebookNode) -> dict[str, str]:
    """Write each path in the cell as a name, and return those names by their paths."""
    names, source = {}, cell.source
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(path := node.value, str):
            is_path = path.startswith(("/", "~/")) or os.path.lexists(path)
            if is_path and len(Path(path).parts) > 1:
                names[path] = Path(path).name
                literal = json.dumps(names[path], ensure_ascii=False)
                cell.source = cell.source.replace(ast.get_source_segment(source, node), literal)
    return names


def _without_folders(text: str) -> str:
    """Text that may begin with a path, without as much of it as names a folder that exists."""
    text = re.sub(rf"^{re.escape(str(Path.home()))}(?![\w.-])", "~", text)
    ends = (slash.end() for slash in re.finditer(r"(?<=.)/(?=[^\s'\"<])", text[:_LONGEST_PATH]))
    return text[max(itertools.takewhile(lambda end: _is_folder(text[:end]), ends), default=0) :]


def _is_folder(text: str) -> bool:
    return os.path.isdir(os.path.expanduser(html.unescape(text)))  # noqa: PTH111, PTH112


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return NotebookNode({key: _each_text(item, change) for key, item in value.items()})
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
