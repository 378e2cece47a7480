"""Drops Thebe's scripts. The book does not use them, and stock pages load them twice and throw."""

from typing import Any


def _drop(app: Any, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    context["script_files"] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes}".lower()
    ]


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _drop, priority=900)
    return {"parallel_read_safe": True}
