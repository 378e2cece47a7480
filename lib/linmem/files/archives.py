"""Named arrays as the bytes of an `.npz` file, which holds no pickled objects."""

import io
from typing import Any

import numpy as np

from linmem.errors import InputError


def pack(arrays: dict[str, Any]) -> bytes:
    """The bytes of an `.npz` file that holds these arrays."""
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:
            raise InputError(f"The array {name} holds Python objects. Give it numbers or text.")
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, np.ndarray]:
    """The arrays in an `.npz` file's bytes."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        # A file of format 2 that was written under NumPy 2.0 or 2.1 has this stray array.
        return {name: archive[name] for name in archive if name != "allow_pickle"}
