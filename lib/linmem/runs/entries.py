"""An entry of the store: an `.npz` archive of plain arrays, with the rest in a JSON `header`."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from linmem.errors import InputError
from linmem.files import archives, renamed

FORMAT = 3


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
        if _is_our_named_tuple(type(value)):
            fields = {name: flat(item) for name, item in value._asdict().items()}
            return {"tag": type(value).__name__, "fields": fields}
        if isinstance(value, tuple):
            return {"tuple": [flat(item) for item in value]}
        if isinstance(value, list):
            return [flat(item) for item in value]
        if value is None or isinstance(value, int | float | str):
            return value
        raise InputError(f"The store keeps arrays, numbers and text, not a {type(value).__name__}.")

    header = {"format": FORMAT, "key": key, **entry._asdict(), "value": flat(entry.value)}
    header["checksum"] = _checksum(header, arrays)
    return archives.pack({"header": json.dumps(header), **arrays})


def decode(content: bytes, key: str | None = None, name: str = "An entry") -> Entry:
    """The inverse of `encode`. If a key is given, the entry must have been written under it.

    An entry of format 1 has no key. Its value is a dictionary of `estimates` and `arrays`.
    """
    arrays = archives.unpack(content)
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
            case {"tag": tag, "fields": fields}:
                kind = _named_tuple(tag)
                return kind(**{renamed.field_name(kind, n): whole(v) for n, v in fields.items()})
            case {"tuple": items, "class": path} if path.startswith("linmem."):  # Format 2.
                return _named_tuple(path.partition(":")[2])(*map(whole, items))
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


def _is_our_named_tuple(kind: Any) -> bool:
    is_tuple = isinstance(kind, type) and issubclass(kind, tuple)
    return is_tuple and kind.__module__.startswith("linmem.")


def _named_tuple(tag: str) -> type:
    """The library's named tuple of this name, in whichever module it is today."""
    name = renamed.class_name(tag)
    for module_name, module in sys.modules.copy().items():
        if module_name.startswith("linmem.") and _is_our_named_tuple(vars(module).get(name)):
            return vars(module)[name]
    raise ValueError(f"linmem has no {tag}")


def _checksum(header: dict, arrays: dict[str, np.ndarray]) -> str:
    """A digest of the header and of each array's bytes. Stored entries depend on every detail."""
    contents = {
        name: [str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
        for name, array in arrays.items()
    }
    return hashlib.sha256(json.dumps([header, contents], sort_keys=True).encode()).hexdigest()[:24]
