"""An entry of the store: an `.npz` archive of plain arrays, with the rest in a JSON `header`."""

import io
import json
import pkgutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from linmem.errors import InputError
from linmem.runs.fingerprint import describe, digest

FORMAT = 2


class Entry(NamedTuple):
    """A tree of arrays, numbers and text; the wall time that it took; and the kind of device."""

    value: Any
    seconds: float = 0.0
    device: str = ""


def encode(entry: Entry, key: str) -> bytes:
    """An entry as bytes, with its key and a checksum."""
    arrays: dict[str, Any] = {}

    def flat(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            array, name = np.asarray(value), str(len(arrays))
            # NumPy cannot save JAX's own types, such as bfloat16, so their bits are saved.
            native = array.dtype.isbuiltin != 2
            arrays[name] = array if native else array.view(f"u{array.itemsize}")
            return {"array": name} if native else {"array": name, "as": array.dtype.name}
        if isinstance(value, dict):
            return {"dict": [[flat(name), flat(item)] for name, item in value.items()]}
        if isinstance(value, tuple):
            kind = f"{type(value).__module__}:{type(value).__qualname__}"
            return {"tuple": [flat(item) for item in value], "class": kind}
        if isinstance(value, list):
            return [flat(item) for item in value]
        if value is None or isinstance(value, int | float | str):
            return value
        raise InputError(f"The store keeps arrays, numbers and text, not a {type(value).__name__}.")

    header = {"format": FORMAT, "key": key, **entry._asdict(), "value": flat(entry.value)}
    header["checksum"] = _checksum(header, arrays)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, header=json.dumps(header), **arrays)
    return buffer.getvalue()


def decode(content: bytes, key: str | None = None, name: str = "An entry") -> Entry:
    """The inverse of `encode`. If a key is given, the entry must have been written under it.

    An entry of format 1 has no key. Its value is a dictionary of `estimates` and `arrays`.
    """
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays.pop("header")))
    if header["format"] > FORMAT:
        raise InputError(f"{name} was written by a newer linmem. Upgrade, or use another store.")
    if key not in (None, header.get("key")):
        raise ValueError("it was written under another key")
    if header["format"] == 1 and key is None:
        value = {"estimates": header["estimates"], "arrays": arrays}
        return Entry(value, header["seconds"], header["device"])
    if header.pop("checksum") != _checksum(header, arrays):
        raise ValueError("its checksum is wrong")

    def whole(value: Any) -> Any:
        match value:
            case {"array": name, "as": kind}:
                return arrays[name].view(kind)[()]
            case {"array": name}:
                return arrays[name][()]
            case {"dict": pairs}:
                return {whole(name): whole(item) for name, item in pairs}
            case {"tuple": items, "class": kind} if kind.startswith("linmem."):
                return pkgutil.resolve_name(kind)._make(map(whole, items))
            case {"tuple": items}:
                return tuple(map(whole, items))
            case list():
                return [whole(item) for item in value]
        return value

    return Entry(whole(header["value"]), header["seconds"], header["device"])


def read(path: Path, key: str | None = None) -> Entry | None:
    """The entry in a file, or None if the file is absent or damaged."""
    content = path.read_bytes() if path.is_file() else None
    try:
        return None if content is None else decode(content, key, str(path))
    except InputError:
        raise
    except Exception as error:  # Damaged bytes can make zipfile, NumPy or JSON raise anything.
        print(f"{path} is damaged ({error}), so its work is done again.", file=sys.stderr)
        return None


def _checksum(header: dict, arrays: dict) -> str:
    return digest([header, {name: describe(array) for name, array in arrays.items()}])
