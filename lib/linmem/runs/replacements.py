"""Which of the library's names a notebook has replaced, as in `linmem.LinearRNN.step = mine`.

The library's source no longer says what such a process computes. A replacement may carry the name
and the module of the original, as `functools.wraps` arranges, so it is told by its identity.
"""

import dataclasses
import importlib
import pkgutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax

_MODULES = [
    importlib.import_module(f"linmem.{folder}.{found.name}")
    for folder in ("model", "memory", "theory", "train", "analysis")
    for found in pkgutil.iter_modules([Path(__file__).parents[1] / folder])
]


def _members(owner: Any) -> dict[str, Any]:
    """What a module or a class holds, less the notes that Python adds to it as it goes."""
    return {
        name: value
        for name, value in vars(owner).copy().items()
        if callable(value) or not name.startswith("__")
    }


# For each module and each class: the name of its module, and what it held when it was imported.
_AS_IMPORTED = {
    owner: (module.__name__, _members(owner))
    for module in _MODULES
    for owner in [module, *vars(module).values()]
    if owner is module or (isinstance(owner, type) and owner.__module__ == module.__name__)
}
_replaced_before = False


def replaced_in(owner: Any) -> list[str]:
    """The names in a module or a class of the library that hold something else than at first."""
    if owner not in _AS_IMPORTED:
        return []
    before, now = _AS_IMPORTED[owner][1], _members(owner)
    changed = [name for name in before | now if before.get(name, ...) is not now.get(name, ...)]
    return [f"{owner.__name__}.{name}" for name in changed]


def replaced(modules: Collection[str]) -> tuple[list[str], list[str]]:
    """The replaced names in some modules: those that a trace would show, and the others.

    A trace shows the methods of models and configs, all of which are dataclasses.
    """
    traceable, others = [], []
    for owner, (module, _) in _AS_IMPORTED.items():
        if module in modules:
            (traceable if dataclasses.is_dataclass(owner) else others).extend(replaced_in(owner))
    return traceable, others


def forget_stale_programs() -> None:
    """Make JAX trace afresh if a name is replaced, or was when this was last called.

    JAX would go on running a function as it first saw it, whatever has changed inside it since.
    """
    global _replaced_before
    replaced_now = any(map(replaced_in, _AS_IMPORTED))
    if replaced_now or _replaced_before:
        jax.clear_caches()
    _replaced_before = replaced_now
