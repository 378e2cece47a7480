"""Gives JAX's types their usual names on the API page, in place of what they expand to."""

import re
from typing import Any

_KEY = r"~?[\w.]*Key\[[^\]]*\](?: \| ~?[\w.]*UInt32\[[^\]]*\])*"


def _shorten(app: Any, what: str, name: str, *_: Any) -> None:
    types = app.env.temp_data.get("annotations", {}).get(name, {})
    for argument, text in types.items():
        types[argument] = re.sub(_KEY, "PRNGKeyArray", text).replace("jaxlib._jax.Array", "Array")


def setup(app: Any) -> dict[str, bool]:
    app.connect("autodoc-process-signature", _shorten, priority=900)
    return {"parallel_read_safe": True}
