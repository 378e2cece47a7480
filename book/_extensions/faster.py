"""Shortens the rendering of the book, without changing its pages."""

import sys
from typing import Any


def _skip_the_index(app: Any) -> None:
    """The book's search has an index of its own, so Sphinx's gets each page without its text."""
    if index := getattr(app.builder, "index_page", None):
        app.builder.index_page = lambda name, tree, title: index(name, tree.copy(), title)


def _write_side_by_side(app: Any, environment: Any) -> None:
    """Use two processes once the pages have been read, which some extensions must do in one."""
    if sys.platform == "linux":  # Sphinx forks them, which is safe only there.
        app.parallel = 2


def setup(app: Any) -> dict[str, bool]:
    app.connect("builder-inited", _skip_the_index)
    app.connect("env-updated", _write_side_by_side)
    return {"parallel_read_safe": True}
