"""Saving and loading trained weights, as plain arrays under their attribute names."""

import io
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
_FORMAT = 1


def save(path: str | Path, model: Any) -> None:
    """Write a memory's or a predictor's arrays to an `.npz` file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, format=_FORMAT, **named_arrays(model))
    write(Path(path), buffer.getvalue())


def load(path: str | Path, like: Model) -> Model:
    """Read what `save` wrote, into a copy of a model that was built with the same sizes.

    Raises:
        InputError: The file is not such a model's.
    """
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        version = int(arrays.pop("format"))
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
    return jax.tree.map_with_path(
        lambda path, x: jnp.asarray(arrays[_name(path)], x.dtype) if eqx.is_array(x) else x, like
    )


def named_arrays(model: Any) -> dict[str, Any]:
    """A model's arrays, under names like `memory.recurrence`."""
    return {_name(path): x for path, x in jax.tree.leaves_with_path(model) if eqx.is_array(x)}


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
