"""A run's result, and the bytes in which it is stored and sent."""

import dataclasses
import io
import json
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from linmem.errors import InputError
from linmem.metrics import Estimate

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Result:
    """What a run found.

    Attributes:
        estimates: Numbers by the id that `results.csv` gives them.
        arrays: Curves, weights and whatever else a chapter draws.
        seconds: The wall time that the run took.
        device: What it ran on.
    """

    estimates: dict[str, Estimate]
    arrays: dict[str, Any] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    device: str = ""


def encode(result: Result) -> bytes:
    """An `.npz` archive of the arrays, with everything else in a JSON `header`."""
    header = {"format": FORMAT, **{k: v for k, v in vars(result).items() if k != "arrays"}}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, header=json.dumps(header), **result.arrays)
    return buffer.getvalue()


def decode(content: bytes, name: str = "A run") -> Result:
    """The inverse of `encode`."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays.pop("header")))
    if header["format"] > FORMAT:
        raise InputError(f"{name} was written by a newer linmem. Upgrade, or use another store.")
    estimates = {name: Estimate(*numbers) for name, numbers in header["estimates"].items()}
    return Result(estimates, arrays, header["seconds"], header["device"])


def read(path: Path) -> Result | None:
    """The result in a file, or None if the file is absent or damaged."""
    try:
        return decode(path.read_bytes(), str(path))
    except FileNotFoundError:
        return None
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError):
        print(f"{path} is damaged, so its work is done again.", file=sys.stderr)
        return None
