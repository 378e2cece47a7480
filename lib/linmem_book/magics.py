"""IPython's magics, such as `%time`, in a script that must be plain Python.

There a magic is written as a comment. Jupytext reads every comment that looks like one back as
code, even `# copy the weights`. Here only the lines that the notebook holds as magics come back.
"""

import ast
import contextlib
from difflib import SequenceMatcher

from jupytext.languages import cell_language
from jupytext.magics import comment_magic


def commented(source: str) -> str:
    """A code cell with its magics as comments, line for line."""
    with contextlib.suppress(SyntaxError, ValueError):
        ast.parse(source)
        return source
    lines = source.split("\n")
    if cell_language([*lines], "python", [])[0]:  # Such as `%%bash`, which the cell's marker names.
        return source
    pairs = zip(lines, comment_magic([*lines]), strict=True)
    return "\n".join(old if old.lstrip().startswith("#") else new for old, new in pairs)


def restored(source: str, before: str) -> str:
    """A script's cell, with those magics of the notebook's cell `before` that it has unchanged."""
    lines, old = source.split("\n"), before.split("\n")
    matcher = SequenceMatcher(None, commented(before).split("\n"), [*lines], autojunk=False)
    for old_start, start, size in matcher.get_matching_blocks():
        lines[start : start + size] = old[old_start : old_start + size]
    return "\n".join(lines)
