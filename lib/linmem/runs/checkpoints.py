"""An unfinished run's saved state, and a run that goes on from one."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from linmem import files
from linmem.runs import entries
from linmem.runs.entries import Entry
from linmem.train.loops import Resumable

SECONDS_BETWEEN_SAVES = 20
Compute = Callable[[Resumable], Any]
Keep = Callable[[bytes], None]


def finish(compute: Compute, key: str, saved: bytes | None, keep: Keep) -> bytes:
    """Compute an entry from the last checkpoint, if there is one, and hand later ones to `keep`."""
    checkpoints = _Checkpoints(key, entries.decode(saved) if saved else None, keep)
    value = compute(checkpoints)
    return entries.encode(Entry(value, checkpoints.seconds, jax.devices()[0].device_kind), key)


class _Checkpoints:
    def __init__(self, key: str, saved: Entry | None, keep: Keep) -> None:
        self._key, self._saved, self._keep, self._kept = key, saved, keep, time.monotonic()
        self._started = self._kept - (saved.seconds if saved else 0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def save(self, state: Any) -> None:
        if time.monotonic() - self._kept >= SECONDS_BETWEEN_SAVES:
            self._keep(entries.encode(Entry(jax.tree.leaves(state), self.seconds), self._key))
            self._kept = time.monotonic()

    def restore(self, start: Any) -> Any:
        if self._saved is None:
            return start
        return jax.tree.unflatten(jax.tree.structure(start), self._saved.value)


class CheckpointFiles:
    """The last two checkpoints of a run. If the newer one is damaged, the older one is used."""

    def __init__(self, stem: Path, key: str) -> None:
        self._stem, self._key = stem, key
        self._paths = stem.with_suffix(".checkpoint.npz"), stem.with_suffix(".previous.npz")

    def newest(self) -> bytes | None:
        """The newest whole checkpoint. A damaged one is deleted, or `keep` would keep it."""
        for path in self._paths:
            if entries.read(path, self._key):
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
