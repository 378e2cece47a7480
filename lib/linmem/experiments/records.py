"""Records: what a long run found, as a small text file that the book can show without running."""

import dataclasses
import datetime
import importlib.metadata
import json
import math
import platform
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linmem import files
from linmem.errors import InputError
from linmem.metrics import Estimate

FORMAT = 1
_PACKAGES = ("linmem", "jax", "jaxlib", "equinox", "optax", "numpy", "scipy")


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What one cell of a table came to.

    Attributes:
        estimates: Numbers by the id that `results.csv` gives them.
        curves: The small arrays that a figure or a table shows. Each kind of cell names its own.
        settings: The sizes and the schedule that it was run with.
        seconds: The wall time of its runs, summed, without any pilots.
        device: What they ran on.
    """

    estimates: dict[str, Estimate]
    curves: dict[str, np.ndarray]
    settings: dict[str, Any]
    seconds: float
    device: str


@dataclasses.dataclass(frozen=True)
class Record:
    """An outcome, where it came from, and the first steps by which to tell if it is stale."""

    name: str
    profile: str
    outcome: Outcome
    provenance: dict[str, Any]
    first_steps: list[float]


def estimates(outcomes: Mapping[str, Outcome]) -> dict[str, Estimate]:
    """All the estimates of some cells, by id."""
    return {name: found for cell in outcomes.values() for name, found in cell.estimates.items()}


def folder() -> Path:
    """Where the book's own records are."""
    return files.sources() / "book" / "records"


def under(folder: Path, profile: str) -> dict[str, Record]:
    """A profile's records, by name."""
    return {record.name: record for record in map(read, sorted((folder / profile).glob("*.json")))}


def provenance() -> dict[str, Any]:
    """The commit, the date and the versions of this moment."""
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {
        "commit": _commit(),
        "date": datetime.date.today().isoformat(),
        "versions": {"python": platform.python_version(), **versions},
    }


def _commit() -> str:
    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=files.PACKAGE, capture_output=True)
        return "" if done.returncode else done.stdout.decode().strip()

    try:
        if not git("ls-files", "__init__.py"):
            return "unknown"
    except FileNotFoundError:
        return "unknown"
    return git("rev-parse", "--short=10", "HEAD") + " with edits" * bool(git("status", "-s", "."))


def write(folder: Path, record: Record) -> Path:
    """Put a record at `folder/PROFILE/NAME.json`, a field to a line."""
    outcome = record.outcome
    fields = {
        "format": FORMAT,
        "name": record.name,
        "profile": record.profile,
        "provenance": record.provenance,
        "device": outcome.device,
        "seconds": round(outcome.seconds, 1),
        "settings": outcome.settings,
        "estimates": outcome.estimates,
        "curves": {name: _rounded(curve.tolist()) for name, curve in outcome.curves.items()},
        "first_steps": _rounded(record.first_steps),
    }
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    path = folder / record.profile / f"{record.name}.json"
    files.write(path, f"{{\n{lines}\n}}\n")
    return path


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    if isinstance(value, int):
        return value
    return float(f"{value:.5g}") if math.isfinite(value) else None


def read(path: Path) -> Record:
    """The record in a file."""
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer linmem. Upgrade to read it.")
        estimates = {
            name: Estimate(float(value), *(n if n is None else float(n) for n in errors))
            for name, (value, *errors) in fields["estimates"].items()
        }
        curves = {name: np.array(curve, float) for name, curve in fields["curves"].items()}
        facts = fields["settings"], float(fields["seconds"]), fields["device"]
        outcome = Outcome(estimates, curves, *facts)
        about = {
            key: fields["provenance"][key] for key in ("command", "commit", "date", "versions")
        }
        return Record(fields["name"], fields["profile"], outcome, about, fields["first_steps"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a whole record ({type(error).__name__}: {error}). "
            "Restore it from git, or make it again with `linmem record`."
        ) from None
