"""An unfinished run's saved state, and a run that goes on from one."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from linmem import files
from linmem.experiments import results
from linmem.experiments.results import Result
from linmem.train.loops import Resumable

SECONDS_BETWEEN_SAVES = 20
Keep = Callable[[bytes], None]


def finish(compute: Callable[[Resumable], Result], saved: bytes | None, keep: Keep) -> bytes:
    """Do a run from its last checkpoint, if it has one, and hand later ones to `keep`."""
    checkpoints = _Checkpoints(results.decode(saved) if saved else None, keep)
    found = compute(checkpoints)
    device = jax.devices()[0].device_kind
    return results.encode(dataclasses.replace(found, seconds=checkpoints.seconds, device=device))


class _Checkpoints:
    def __init__(self, saved: Result | None, keep: Keep) -> None:
        self._saved, self._keep, self._kept = saved, keep, time.monotonic()
        self._started = self._kept - (saved.seconds if saved else 0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def save(self, state: Any) -> None:
        if time.monotonic() - self._kept >= SECONDS_BETWEEN_SAVES:
            leaves = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(state))}
            self._keep(results.encode(Result({}, leaves, self.seconds)))
            self._kept = time.monotonic()

    def restore(self, start: Any) -> Any:
        if self._saved is None:
            return start
        return jax.tree.unflatten(jax.tree.structure(start), list(self._saved.arrays.values()))


class CheckpointFiles:
    """The last two checkpoints of a run. The older stands in for a damaged one."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem
        self._paths = stem.with_suffix(".checkpoint.npz"), stem.with_suffix(".previous.npz")

    def newest(self) -> bytes | None:
        """The newest whole checkpoint. A damaged one is removed, so that it displaces none."""
        for path in self._paths:
            if results.read(path):
                return path.read_bytes()
            path.unlink(missing_ok=True)
        return None

    def keep(self, content: bytes) -> None:
        """Add a checkpoint."""
        if self._paths[0].exists():
            self._paths[0].replace(self._paths[1])
        files.write(self._paths[0], content)

    def clear(self) -> None:
        """Remove both files, and whatever a killed process left half written."""
        for path in [*self._paths, *self._stem.parent.glob(f".{self._stem.name}.*.partial")]:
            path.unlink(missing_ok=True)
