"""Digests of configs and of the code that they run, by which the store knows a run."""

import ast
import dataclasses
import functools
import hashlib
import inspect
import json
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from linmem.files import PACKAGE


def digest(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def describe(value: Any) -> Any:
    """A config as JSON. Arrays stand as digests, and classes with a digest of their code."""
    if isinstance(value, functools.partial):
        return describe([value.func, value.args, value.keywords])
    if inspect.isclass(value) or inspect.isfunction(value):
        return f"{value.__qualname__}@{_code_digest(value)}"
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return describe({"class": type(value), **fields})
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, np.ndarray | jax.Array):
        return digest([value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()])
    return value.item() if isinstance(value, np.generic) else value


@functools.cache
def library_digest() -> str:
    """All the code that a run could use, as it was when first asked for."""
    ours = [f"linmem.experiments.{path.stem}" for path in (PACKAGE / "experiments").glob("*.py")]
    modules = set().union(*map(_imported_by, ["linmem.__init__", *ours]))
    return digest({name: _module(name)[0] for name in modules})[:8]


def _code_digest(definition: Any) -> str:
    """Our code is known by the modules it imports; a reader's, by its source and all ours."""
    ours = definition.__module__.startswith("linmem.")
    modules = _imported_by(definition.__module__ if ours else "linmem.__init__")
    sources = [] if ours else sorted(_sources(definition, set()))
    return digest([{name: _module(name)[0] for name in modules}, sources])


def _sources(definition: Any, seen: set) -> Iterator[str]:
    """The source of a function or of a class's methods, and of what they name in their module.

    A notebook keeps the source of functions, but not of classes.
    """
    definition = inspect.unwrap(definition) if inspect.isfunction(definition) else definition
    if inspect.isclass(definition):
        named = [*definition.__bases__, *vars(definition).values()]
    elif inspect.isfunction(definition) and not definition.__code__.co_filename.startswith("<"):
        yield (source := inspect.getsource(definition))
        named = [definition.__globals__.get(word) for word in re.findall(r"\w+", source)]
    else:
        return
    for other in named:
        other = other.fget if isinstance(other, property) else other
        if type(other) in (int, float, bool):
            yield repr(other)
        elif callable(other) and id(other) not in seen:
            seen.add(id(other))
            if getattr(other, "__module__", None) == definition.__module__:
                yield from _sources(other, seen)


def _imported_by(module: str) -> set[str]:
    """A module of ours, and every other that it imports, directly or not."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting.extend(_module(name)[1])
    return found


@functools.cache
def _module(name: str) -> tuple[str, list[str]]:
    """A module's code without comments, docstrings or layout, and what it imports of ours."""
    path = PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")
    tree = ast.parse(path.read_bytes())
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "linmem":
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    modules = [m for m in imports if (PACKAGE.parent / f"{m.replace('.', '/')}.py").is_file()]
    return ast.unparse(tree), modules
