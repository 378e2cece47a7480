"""Reading and writing records."""

import dataclasses
import datetime
import json
import platform
import shutil
import subprocess
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from linmem import Estimate, InputError, files
from linmem.runs.fingerprint import NUMERICAL_PACKAGES
from linmem_book.prose import duration
from linmem_book.records.summaries import Summary

FORMAT = 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class Record(Summary):
    """A summary, where it came from, and the numbers by which to tell if it still holds."""

    name: str  # Its task and its method, as they are printed in an id.
    profile: str
    provenance: dict[str, Any]  # The command, the commit, the date and the versions.
    first_steps: list[float]  # From `replay.first_steps`.
    signature: dict[str, list[float]] | None = None  # From `signatures.of_run`; not in format 1.


def folder() -> Path:
    """Where the book's own records are."""
    return files.sources() / "book" / "records"


def under(folder: Path, profile: str) -> dict[str, Record]:
    """A profile's records, by name."""
    found = [record for path in sorted((folder / profile).glob("*.json")) for record in read(path)]
    # Format 1 has a Bayes filter's scores in several files. One that can be checked is preferred.
    found.sort(key=lambda record: (record.name, bool(record.signature), bool(record.first_steps)))
    return {record.name: record for record in found}


def effort(found: Collection[Record]) -> str:
    """How many records there are, and how long they took on what."""
    time, devices = sum(each.seconds for each in found), sorted({each.device for each in found})
    count = "1 experiment" if len(found) == 1 else f"{len(found)} experiments"
    return f"{count}, {duration(time)} on {' and '.join(devices)}"


def provenance() -> dict[str, Any]:
    """The commit, the date and the versions of this moment."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(files.sources()), *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    commit = "unknown"
    if shutil.which("git") and git("ls-files", "lib/linmem/__init__.py"):
        edits = " with edits" if git("status", "-s", "lib", "notebooks") else ""
        commit = git("rev-parse", "--short=10", "HEAD") + edits
    versions = {name: version(name) for name in ("linmem", *NUMERICAL_PACKAGES)}
    versions = {"python": platform.python_version(), **versions}
    return {"commit": commit, "date": datetime.date.today().isoformat(), "versions": versions}


def write(folder: Path, record: Record) -> Path:
    """Put a record at `folder/PROFILE/NAME.json`, a field to a line."""
    curves = {k: _rounded(v.tolist(), 8 if k == "point" else 5) for k, v in record.curves.items()}
    fields = {"format": FORMAT, "name": record.name} | vars(record) | {"curves": curves}
    fields |= {"seconds": round(record.seconds, 1), "first_steps": _rounded(record.first_steps, 5)}
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    files.write(path := folder / record.profile / f"{record.name}.json", f"{{\n{lines}\n}}\n")
    return path


def _rounded(value: Any, digits: int) -> Any:
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    short = float(f"{value:.{digits}g}") if np.isfinite(value) else None
    return value if isinstance(value, int) else short


def read(path: Path) -> list[Record]:
    """The record in a file, and after it any others that format 1 kept in the same file."""
    try:
        fields = json.loads(path.read_bytes())
        if (number := fields.pop("format")) <= FORMAT:
            found, fields["seconds"] = fields["estimates"].items(), float(fields["seconds"])
            fields["estimates"] = {k: Estimate(float(v), *errors) for k, (v, *errors) in found}
            fields["curves"] = {k: np.array(v, float) for k, v in fields["curves"].items()}
            about = "command", "commit", "date", "versions"
            fields["provenance"] = {name: fields["provenance"][name] for name in about}
            return [Record(**fields)] if number > 1 else _from_format_1(Record(**fields))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a whole record: {error!r}. Restore it from git.") from None
    raise InputError(f"{path} was written by a newer linmem. Upgrade to read it.")


def _from_format_1(record: Record) -> list[Record]:
    """Format 1 named estimates by their whole ids, and kept the baselines beside a method's own."""
    by_name: dict[str, dict[str, Estimate]] = {record.name: {}}
    for full_id, estimate in record.estimates.items():
        name, _, metric = full_id.rpartition(".")
        by_name.setdefault(name, {})[metric] = estimate
    # A filter's replay vouches for the task, and so for the baselines that it was scored beside.
    steps = record.first_steps if "fit_sequences" in record.settings else []
    baseline = dataclasses.replace(record, curves={}, seconds=0.0, first_steps=steps)
    return [
        dataclasses.replace(record if name == record.name else baseline, name=name, estimates=own)
        for name, own in by_name.items()
    ]
