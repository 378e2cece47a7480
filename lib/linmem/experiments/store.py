"""The run store: a finished run is never repeated, and an interrupted one goes on."""

import abc
import dataclasses
import io
import json
import sys
import time
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from tqdm import tqdm

from linmem import files
from linmem.errors import InputError
from linmem.experiments.fingerprint import describe, digest
from linmem.metrics import Estimate

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Result:
    """What a run found.

    Attributes:
        estimates: Numbers by the id that `results.csv` gives them.
        arrays: Curves, weights and whatever else a chapter draws.
        seconds: The wall time that the run took.
    """

    estimates: dict[str, Estimate]
    arrays: dict[str, Any] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0


class Checkpoints:
    """The last two saved states of an unfinished run. The older stands in for a damaged one."""

    def __init__(self, stem: Path) -> None:
        self._paths = stem.with_suffix(".checkpoint.npz"), stem.with_suffix(".previous.npz")
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """The wall time spent on the run, that before an interruption included."""
        return time.monotonic() - self._started

    def save(self, state: Any) -> None:
        """Keep a tree of arrays."""
        leaves = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(state))}
        content = _encode(Result({}, leaves, self.seconds))
        if self._paths[0].exists():
            self._paths[0].replace(self._paths[1])
        files.write(self._paths[0], content)

    def restore(self, start: Any) -> Any:
        """The last tree that was saved, or else `start`, which has the same structure."""
        for path in self._paths:
            if saved := _read(path):
                self._started -= saved.seconds
                return jax.tree.unflatten(jax.tree.structure(start), list(saved.arrays.values()))
        return start

    def clear(self) -> None:
        """Remove both files."""
        for path in self._paths:
            path.unlink(missing_ok=True)


@dataclasses.dataclass(frozen=True)
class Experiment(abc.ABC):
    """One run. Its fields, the precision and the code that it imports decide its result."""

    @abc.abstractmethod
    def compute(self, checkpoints: Checkpoints) -> Result:
        """Do the run."""

    def result(self) -> Result:
        """The stored result, computed first if there is none."""
        key = digest([describe(self), jax.dtypes.canonicalize_dtype(float).name])
        stem = files.store() / "runs" / f"{type(self).__name__}-{key}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        path = stem.with_suffix(".npz")
        with filelock.FileLock(stem.with_suffix(".lock")):  # Another build may be on this run.
            if stored := _read(path):
                return stored
            checkpoints = Checkpoints(stem)
            result = self.compute(checkpoints)
            content = _encode(dataclasses.replace(result, seconds=checkpoints.seconds))
            files.write(path, content)
            checkpoints.clear()
            return _decode(content, path)


def results(experiments: Iterable[Experiment], description: str) -> list[Result]:
    """The results of independent runs, behind a progress bar."""
    return [run.result() for run in tqdm(list(experiments), description, leave=False, unit="run")]


def estimates(experiments: Iterable[Experiment], description: str) -> dict[str, Estimate]:
    """All the estimates of independent runs, by id."""
    found = results(experiments, description)
    return {name: estimate for result in found for name, estimate in result.estimates.items()}


def _encode(result: Result) -> bytes:
    header = {"format": FORMAT, "estimates": result.estimates, "seconds": result.seconds}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, header=json.dumps(header), **result.arrays)
    return buffer.getvalue()


def _decode(content: bytes, path: Path) -> Result:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays.pop("header")))
    if header["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer linmem. Upgrade, or use another store.")
    estimates = {name: Estimate(*numbers) for name, numbers in header["estimates"].items()}
    return Result(estimates, arrays, header["seconds"])


def _read(path: Path) -> Result | None:
    try:
        return _decode(path.read_bytes(), path)
    except FileNotFoundError:
        return None
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
        print(f"{path} is damaged, so its work is done again.", file=sys.stderr)
        return None
