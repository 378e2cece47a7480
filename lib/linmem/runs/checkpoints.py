"""An unfinished run's saved state, and a run that goes on from one."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from linmem import files
from linmem.runs import entries, programs
from linmem.runs.entries import Entry
from linmem.train.loops import Resumable

SECONDS_BETWEEN_SAVES = 20
Compute = Callable[[Resumable], Any]
Keep = Callable[[bytes], None]


class Checkpoints:
    """What a training loop saves to. It hands a checkpoint to `keep` now and then."""

    def __init__(self, key: str, saved: bytes | None, keep: Keep) -> None:
        self._key, self._keep, self._kept = key, keep, time.monotonic()
        self._state, seconds, _ = entries.decode(saved) if saved else Entry(None)
        self._started = self._kept - seconds

    def encode(self, value: Any) -> bytes:
        """An entry, with the time that the work has taken so far."""
        seconds, device = time.monotonic() - self._started, jax.devices()[0].device_kind
        return entries.encode(Entry(value, seconds, device), self._key)

    def save(self, state: Any) -> None:
        if time.monotonic() - self._kept >= SECONDS_BETWEEN_SAVES:
            self._keep(self.encode([_as_bits(leaf) for leaf in jax.tree.leaves(state)]))
            self._kept = time.monotonic()

    def restore(self, start: Any) -> Any:
        if not self._state:
            return start
        return jax.tree.map(
            _from_bits, jax.tree.unflatten(jax.tree.structure(start), self._state), start
        )


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_bits(leaf: Any) -> Any:
    """An optimizer's state may hold a random key, which NumPy cannot save as it is."""
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


def _from_bits(saved: Any, like: Any) -> Any:
    return (
        jax.random.wrap_key_data(saved, impl=jax.random.key_impl(like)) if _is_key(like) else saved
    )


def finish(compute: Compute, key: str, saved: bytes | None, keep: Keep) -> bytes:
    """Compute an entry from the last checkpoint, if there is one, and hand later ones to `keep`."""
    programs.make_room()
    checkpoints = Checkpoints(key, saved, keep)
    return checkpoints.encode(compute(checkpoints))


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
