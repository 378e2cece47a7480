"""Reading and writing records."""

import dataclasses
import datetime
import json
import math
import platform
import subprocess
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from linmem import Estimate, InputError, files
from linmem.runs.fingerprint import NUMERICAL_PACKAGES
from linmem_book.prose import duration
from linmem_book.records.summaries import Summary

FORMAT = 2


@dataclasses.dataclass(frozen=True)
class Record:
    """A summary, where it came from, and the numbers by which to tell if it still holds.

    Attributes:
        name: Its task and its method, as they are printed in an id.
        profile: What it was run under.
        summary: What it found.
        provenance: The command, the commit, the date and the versions.
        first_steps: From `replay.first_steps`.
        signature: From `signatures.signature`. Format 1 had none.
    """

    name: str
    profile: str
    summary: Summary
    provenance: dict[str, Any]
    first_steps: list[float]
    signature: dict[str, list[float]] | None


def folder() -> Path:
    """Where the book's own records are."""
    return files.sources() / "book" / "records"


def under(folder: Path, profile: str) -> dict[str, Record]:
    """A profile's records, by name."""
    found = [record for path in sorted((folder / profile).glob("*.json")) for record in read(path)]
    # Format 1 has a Bayes filter's scores in several files. One that can be checked is preferred.
    found.sort(key=lambda record: (record.signature is not None, bool(record.first_steps)))
    return dict(sorted({record.name: record for record in found}.items()))


def forecast(found: Mapping[str, Record]) -> str:
    """A line to print before a long wait, from the time that some records took; or else ""."""
    if not found:
        return ""
    time = duration(sum(record.summary.seconds for record in found.values()))
    devices = " and ".join(sorted({record.summary.device for record in found.values()}))
    return f"For scale, {len(found)} recorded experiments of this profile took {time} on {devices}."


def provenance() -> dict[str, Any]:
    """The commit, the date and the versions of this moment."""
    versions = {name: version(name) for name in ("linmem", *NUMERICAL_PACKAGES)}
    return {
        "commit": _commit(),
        "date": datetime.date.today().isoformat(),
        "versions": {"python": platform.python_version(), **versions},
    }


def _commit() -> str:
    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=files.sources(), capture_output=True)
        return "" if done.returncode else done.stdout.decode().strip()

    try:
        if not git("ls-files", "lib/linmem/__init__.py"):
            return "unknown"
    except FileNotFoundError:
        return "unknown"
    commit = git("rev-parse", "--short=10", "HEAD")
    return f"{commit} with edits" if git("status", "-s", "lib", "notebooks") else commit


def write(folder: Path, record: Record) -> Path:
    """Put a record at `folder/PROFILE/NAME.json`, a field to a line."""
    summary = record.summary
    fields = {
        "format": FORMAT,
        "name": record.name,
        "profile": record.profile,
        "provenance": record.provenance,
        "device": summary.device,
        "seconds": round(summary.seconds, 1),
        "settings": summary.settings,
        "estimates": summary.estimates,
        "curves": {
            name: _rounded(curve.tolist(), 8 if name == "point" else 5)
            for name, curve in summary.curves.items()
        },
        "first_steps": _rounded(record.first_steps),
        "signature": record.signature,
    }
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    path = folder / record.profile / f"{record.name}.json"
    files.write(path, f"{{\n{lines}\n}}\n")
    return path


def _rounded(value: Any, digits: int = 5) -> Any:
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    if isinstance(value, int):
        return value
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def read(path: Path) -> list[Record]:
    """The record in a file, and after it any others that format 1 kept in the same file."""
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
        about = {k: fields["provenance"][k] for k in ("command", "commit", "date", "versions")}
        signature = fields["signature"] if fields["format"] > 1 else None
        summary, steps = Summary(estimates, curves, *facts), fields["first_steps"]
        record = Record(fields["name"], fields["profile"], summary, about, steps, signature)
        return [record] if fields["format"] > 1 else _from_format_1(record)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a whole record ({type(error).__name__}: {error}). "
            "Restore it from git, or make it again with `linmem record`."
        ) from None


def _from_format_1(record: Record) -> list[Record]:
    """Format 1 named estimates by their whole ids, and kept the baselines beside a method's own."""
    by_name: dict[str, dict[str, Estimate]] = {record.name: {}}
    for full_id, estimate in record.summary.estimates.items():
        name, _, metric = full_id.rpartition(".")
        by_name.setdefault(name, {})[metric] = estimate
    own = dataclasses.replace(record.summary, estimates=by_name.pop(record.name))
    # A filter's replay vouches for the task, and so for the baselines that it was scored beside.
    shared = "fit_sequences" in own.settings
    baselines = [
        dataclasses.replace(
            record,
            name=name,
            summary=Summary(estimates, {}, own.settings, 0.0, own.device),
            first_steps=record.first_steps if shared else [],
        )
        for name, estimates in by_name.items()
    ]
    return [dataclasses.replace(record, summary=own), *baselines]
