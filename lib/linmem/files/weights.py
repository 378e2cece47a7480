"""Saving and loading trained weights, as plain arrays under their attribute names."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any, TypeVar, overload

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from linmem.errors import InputError
from linmem.files import archives, renamed, structure, write
from linmem.model.zeros import host_log

Model = TypeVar("Model")
_FORMAT = 4
_SETTINGS, _STRUCTURE = "other settings", "how it is built"  # No attribute can have these names.
_GIVE_LIKE = "Build a model as the saved one was built, and give it as `load(path, like=model)`."
_CLASS_OF = "The class of "


def save(path: str | Path, model: Any) -> None:
    """Write a model, such as a memory, a predictor or an agent, to an `.npz` file.

    The file holds the model's arrays, the names of its classes and its other settings, but no code.
    """
    arrays = {"format": _FORMAT, _SETTINGS: json.dumps(_settings(model))}
    arrays[_STRUCTURE] = json.dumps(structure.describe(model))
    for name, array in named_arrays(model).items():
        # NumPy cannot save JAX's own types, such as bfloat16. Float32 holds each of them exactly.
        arrays[name] = np.asarray(array, np.float32 if array.dtype.isbuiltin == 2 else None)
    write(Path(path), archives.pack(arrays))


@overload
def load(path: str | Path, like: None = None, *, strict: bool = True) -> Any: ...
@overload
def load(path: str | Path, like: Model, *, strict: bool = True) -> Model: ...
def load(path: str | Path, like: Any = None, *, strict: bool = True) -> Any:
    """Read the model that `save` wrote. Nothing in the file is imported or run.

    Args:
        path: The file.
        like: A model that was built as the saved one was. A copy of it gets the saved arrays. It is
            needed only if the model has a class or a function of your own in it, or if the file is
            from a version of linmem that did not save how a model is built.
        strict: Whether the classes and settings of `like`, such as an agent's `softmax`, must be
            the saved ones. A file of format 1 does not hold them.

    Raises:
        InputError: The file is not from `save`, does not fit `like`, or needs it.
    """
    try:
        arrays = archives.unpack(Path(path).read_bytes())
        version, saved = int(arrays.pop("format")), json.loads(str(arrays.pop(_SETTINGS, "{}")))
        description = json.loads(str(arrays.pop(_STRUCTURE, "null")))
    except (OSError, zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give a file from `save`.") from None
    if version > _FORMAT:
        raise InputError(f"{path} was written by a newer linmem. Upgrade to read it.")
    if like is None:
        return _rebuilt(path, description, arrays)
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


def _rebuilt(path: str | Path, description: Any, arrays: dict[str, np.ndarray]) -> Any:
    if description is None:
        raise InputError(
            f"{path} is an older file, without the structure of its model. {_GIVE_LIKE}"
        )
    try:
        return structure.rebuild(description, arrays)
    except structure.NotKnownError as part:
        raise InputError(
            f"{path} holds `{part}`, which is not linmem's own. {_GIVE_LIKE}"
        ) from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Give a file from `save`.") from None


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
