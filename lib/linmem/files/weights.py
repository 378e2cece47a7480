"""Saving and loading trained weights, as plain arrays under their attribute names."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from linmem.errors import InputError
from linmem.files import archives, renamed, write
from linmem.model.zeros import host_log

Model = TypeVar("Model")
_FORMAT = 3
_SETTINGS = "other settings"  # No attribute can have this name.
_CLASS_OF = "The class of "


def save(path: str | Path, model: Any) -> None:
    """Write a memory's or a predictor's arrays, and its other settings, to an `.npz` file."""
    arrays = {"format": _FORMAT, _SETTINGS: json.dumps(_settings(model))}
    for name, array in named_arrays(model).items():
        # NumPy cannot save JAX's own types, such as bfloat16. Float32 holds each of them exactly.
        arrays[name] = np.asarray(array, np.float32 if array.dtype.isbuiltin == 2 else None)
    write(Path(path), archives.pack(arrays))


def load(path: str | Path, like: Model, *, strict: bool = True) -> Model:
    """Read what `save` wrote, into a copy of a model that was built in the same way.

    If `strict`, its classes and settings, such as an agent's `softmax`, must be the saved ones too.
    A file of format 1 does not hold them.

    Raises:
        InputError: The file is not such a model's.
    """
    try:
        arrays = archives.unpack(Path(path).read_bytes())
        version, saved = int(arrays.pop("format")), json.loads(str(arrays.pop(_SETTINGS, "{}")))
    except (OSError, zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give a file from `save`.") from None
    if version > _FORMAT:
        raise InputError(f"{path} was written by a newer linmem. Upgrade to read it.")
    arrays = {_todays_path(name, like): array for name, array in arrays.items()}
    saved, wanted = _todays_settings(saved, like), named_arrays(like)
    if version < 3:
        arrays |= _logs_of_readouts(arrays, wanted)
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

    def loaded(path: tuple, leaf: Any) -> Any:
        if not eqx.is_array(leaf):
            return leaf
        array = arrays[_name(path)]
        if array.dtype == "V2":  # Some files of format 2 hold bfloat16 as raw bytes.
            array = array.view(jnp.bfloat16)
        return (jnp if isinstance(leaf, jax.Array) else np).asarray(array, leaf.dtype)

    return jax.tree.map_with_path(loaded, like)


def named_arrays(model: Any) -> dict[str, Any]:
    """A model's arrays, under names like `memory.recurrence`."""
    return {_name(path): x for path, x in jax.tree.leaves_with_path(model) if eqx.is_array(x)}


def _settings(value: Any, path: str = "model") -> dict[str, str]:
    """The classes of a model's parts, and its fields that are not arrays, as text by path."""
    if isinstance(value, bool | int | float | str | None):
        return {path: repr(value) if isinstance(value, str) else str(value).removesuffix(".0")}
    found = {}
    if dataclasses.is_dataclass(value):
        found[_CLASS_OF + path] = type(value).__name__
    elif hasattr(value, "__name__"):  # A function is known by its name.
        found[path] = value.__name__
    for name, part in _parts(value).items():
        found |= _settings(part, f"{path}.{name}")
    return found


def _parts(value: Any) -> dict[str, Any]:
    """The fields of a module, or the items of a container, by name or by position."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(name): item for name, item in value.items()}
    return _parts(dict(enumerate(value))) if isinstance(value, list | tuple) else {}


def _logs_of_readouts(arrays: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """Before format 3, no `BeliefReadout` kept the logs of its table."""
    tables = {name.removesuffix("next_symbol") + "log_next_symbol": name for name in arrays}
    return {logs: host_log(arrays[name]) for logs, name in tables.items() if logs in wanted}


def _todays_path(saved: str, model: Any) -> str:
    """A saved path, such as `memory.recurrence`, under the names that a model's fields have now."""
    names, part = [], model
    for name in saved.split("."):
        names.append(renamed.field_name(type(part), name))
        part = _parts(part).get(names[-1])
    return ".".join(names)


def _todays_settings(saved: dict[str, str], model: Any) -> dict[str, str]:
    """Saved settings, under the names that a model's fields and classes have now."""
    found = {}
    for name, text in saved.items():
        path = _todays_path(name.removeprefix(_CLASS_OF), {"model": model})
        if name.startswith(_CLASS_OF):
            found[_CLASS_OF + path] = renamed.class_name(text)
        else:
            found[path] = text
    return found


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
