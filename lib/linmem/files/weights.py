"""Saving and loading trained weights, as plain arrays under their attribute names."""

import dataclasses
import io
import json
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from linmem.errors import InputError
from linmem.files import write

Model = TypeVar("Model")
_FORMAT = 2
_SETTINGS = "other settings"  # No attribute can have this name.


def save(path: str | Path, model: Any) -> None:
    """Write a memory's or a predictor's arrays, and its other settings, to an `.npz` file."""
    buffer, about = io.BytesIO(), {"format": _FORMAT, _SETTINGS: json.dumps(_settings(model))}
    np.savez(buffer, allow_pickle=False, **about, **named_arrays(model))
    write(Path(path), buffer.getvalue())


def load(path: str | Path, like: Model, *, strict: bool = True) -> Model:
    """Read what `save` wrote, into a copy of a model that was built in the same way.

    If `strict`, its classes and settings, such as an agent's `softmax`, must be the saved ones too.
    A file of format 1 does not hold them.

    Raises:
        InputError: The file is not such a model's.
    """
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        version, saved = int(arrays.pop("format")), json.loads(str(arrays.pop(_SETTINGS, "{}")))
    except (OSError, zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give a file from `save`.") from None
    if version > _FORMAT:
        raise InputError(f"{path} was written by a newer linmem. Upgrade to read it.")
    wanted = named_arrays(like)
    for name in sorted(arrays.keys() | wanted.keys()):
        there, here = (side[name].shape if name in side else "absent" for side in (arrays, wanted))
        if there != here:
            raise InputError(
                f"{name} is {there} in {path}, but {here} in the model given. "
                "Build that model as the saved one was built."
            )
    for name, here in _settings(like).items() if strict else ():
        if saved.get(name, here) != here:
            raise InputError(
                f"{name} is {saved[name]} in {path}, but {here} in the model given. "
                "Build that model as the saved one was built, or pass strict=False."
            )
    return jax.tree.map_with_path(
        lambda path, x: jnp.asarray(arrays[_name(path)], x.dtype) if eqx.is_array(x) else x, like
    )


def named_arrays(model: Any) -> dict[str, Any]:
    """A model's arrays, under names like `memory.recurrence`."""
    return {_name(path): x for path, x in jax.tree.leaves_with_path(model) if eqx.is_array(x)}


def _settings(value: Any, path: str = "model") -> dict[str, str]:
    """The classes of a model's parts, and its fields that are not arrays, as text by path."""
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        found = {f"The class of {path}": type(value).__name__}
    elif isinstance(value, dict | list | tuple):
        parts, found = value if isinstance(value, dict) else dict(enumerate(value)), {}
    elif isinstance(value, bool | int | float | str | None):
        return {path: repr(value) if isinstance(value, str) else str(value).removesuffix(".0")}
    else:  # A function is known by its name.
        return {path: value.__name__} if hasattr(value, "__name__") else {}
    for name, part in parts.items():
        found |= _settings(part, f"{path}.{name}")
    return found


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
