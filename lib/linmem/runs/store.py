"""The store: finished work is never repeated, and interrupted work goes on."""

import functools
import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import jax

from linmem import files
from linmem.errors import InputError
from linmem.runs import checkpoints, cluster, entries, fingerprint, replacements
from linmem.runs.entries import Entry

Function = TypeVar("Function", bound=Callable)


def fetch(kind: str, identity: Any, compute: checkpoints.Compute, *, here: bool = False) -> Entry:
    """The stored entry for some work. If there is none, `compute` is given checkpoints to do it.

    The `identity` is everything that decides the result, as JSON; JAX's setup and the device are
    added to it. The work goes to the cluster, if there is one, unless it is to be done `here`.
    """
    import filelock

    remote = bool(cluster.address()) and not here
    device = cluster.device_kinds() if remote else [jax.devices()[0].device_kind]
    key = fingerprint.digest([entries.FORMAT, kind, identity, fingerprint.setup(), device])
    stem = files.store() / "runs" / f"{kind}-{key}"
    path = stem.with_suffix(".npz")
    if found := entries.read(path, key):
        return found
    require_writable(stem.parent)
    with filelock.FileLock(stem.with_suffix(".lock")):
        if found := entries.read(path, key):  # Another process had the lock, and did the work.
            return found
        saved = checkpoints.CheckpointFiles(stem, key)
        finish = cluster.finish if remote else checkpoints.finish
        content = finish(compute, key, saved.newest(), saved.keep)
        files.write(path, content)
        saved.clear()
        return entries.decode(content)


def require_writable(folder: Path) -> None:
    """Raise `InputError` unless files can be made in a folder of the store."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"The store {files.store()} lacks a result, and could not keep it ({error.strerror}). "
            "Make it writable, or copy it and name the copy in --store or $LINMEM_STORE."
        ) from None


def stored(function: Function) -> Function:
    """One of the library's functions, with its results kept in the store.

    For example, `stored(fit_linearization)(hmm, key=key)` fits once and then reads the fit back.
    Arrays come back as NumPy's. A call is computed every time if its arguments hold your own code
    or name a file, or if you have replaced a part of the library that it uses.

    Raises:
        InputError: The function is not the library's, so its code cannot be known in full.
    """
    if not getattr(function, "__globals__", {}).get("__name__", "").startswith("linmem."):
        raise InputError("`stored` takes one of linmem's functions. For your models, use `sweep`.")

    @functools.wraps(function)
    def through_the_store(*args: Any, **kwargs: Any) -> Any:
        call, modules = inspect.signature(function).bind(*args, **kwargs), {function.__module__}
        call.apply_defaults()
        described = fingerprint.describe(dict(call.arguments), modules)
        code = fingerprint.library_code(modules)
        own = fingerprint.has_readers_code(modules) or any(replacements.replaced(code))
        replacements.forget_stale_programs()
        if own or any(map(_names_a_file, jax.tree.leaves([args, list(kwargs.values())]))):
            return function(*args, **kwargs)
        identity = [described, code]
        return fetch(function.__name__, identity, lambda _: function(*args, **kwargs), here=True)[0]

    return cast(Function, through_the_store)


def _names_a_file(argument: Any) -> bool:
    return isinstance(argument, str) and os.path.exists(argument)  # noqa: PTH110
