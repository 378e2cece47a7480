"""The first release's stored runs."""

import dataclasses
from pathlib import Path
from typing import Any

from linmem import Estimate
from linmem.runs import entries


@dataclasses.dataclass(frozen=True)
class Result:
    """What a run found: estimates by id, and arrays by name."""

    estimates: dict[str, Estimate]
    arrays: dict[str, Any] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    device: str = ""


def read(path: Path) -> Result | None:
    """A run or a checkpoint of format 1, or None if the file is absent or damaged."""
    if not (entry := entries.read(path)):
        return None
    estimates = {name: Estimate(*numbers) for name, numbers in entry.value["estimates"].items()}
    return Result(estimates, entry.value["arrays"], entry.seconds, entry.device)
