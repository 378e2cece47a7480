"""Mends the types on the API page: those of a class's arguments, and the names of JAX's."""

import inspect
import re
from typing import Any

from sphinx.ext.autodoc.typehints import record_typehints

_KEY = r"~?[\w.]*Key\[[^\]]*\](?: \| ~?[\w.]*UInt32\[[^\]]*\])*"


def _mend(app: Any, what: str, name: str, described: Any, *rest: Any) -> None:
    # Sphinx gives an argument the type of the field of the same name, which may be another.
    if what == "class" and inspect.isfunction(described.__init__):
        record_typehints(app, what, name, described.__init__, *rest)
    types = app.env.temp_data.get("annotations", {}).get(name, {})
    for argument, text in types.items():
        types[argument] = re.sub(_KEY, "PRNGKeyArray", text).replace("jaxlib._jax.Array", "Array")


def _allow_plurals(app: Any, what: str, name: str, described: Any, _: Any, lines: list) -> None:
    """Sphinx takes a quoted name that a letter follows, as in a plural, for unfinished markup."""
    lines[:] = [re.sub(r"(`[\w.]+`)(?=s\b)", r"\1\\ ", line) for line in lines]


def setup(app: Any) -> dict[str, bool]:
    app.connect("autodoc-process-signature", _mend, priority=900)
    app.connect("autodoc-process-docstring", _allow_plurals)
    return {"parallel_read_safe": True}
