"""The run store: a finished run is never repeated, and an interrupted one goes on."""

import abc
import dataclasses
from collections.abc import Iterable

import filelock
import jax

from linmem import files
from linmem.experiments import cluster, results
from linmem.experiments.checkpoints import CheckpointFiles, finish
from linmem.experiments.fingerprint import describe, digest
from linmem.experiments.results import Result
from linmem.metrics import Estimate
from linmem.train.loops import Resumable


@dataclasses.dataclass(frozen=True)
class Experiment(abc.ABC):
    """One run. Its fields, the precision and the code that it imports decide its result.

    It needs nothing but its fields, so it can be sent to a worker that has no store.
    """

    @abc.abstractmethod
    def compute(self, checkpoints: Resumable | None) -> Result:
        """Do the run."""

    def result(self) -> Result:
        """The stored result, computed first if there is none: on the cluster, if one is set."""
        key = digest([describe(self), jax.dtypes.canonicalize_dtype(float).name])
        stem = files.store() / "runs" / f"{type(self).__name__}-{key}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        path = stem.with_suffix(".npz")
        with filelock.FileLock(stem.with_suffix(".lock")):  # Another build may be on this run.
            if stored := results.read(path):
                return stored
            saved, run = CheckpointFiles(stem), cluster.finish if cluster.address() else finish
            content = run(self.compute, saved.newest(), saved.keep)
            files.write(path, content)
            saved.clear()
            return results.decode(content)


def estimates(experiments: Iterable[Experiment], description: str) -> dict[str, Estimate]:
    """All the estimates of independent runs, by id."""
    found = cluster.each(Experiment.result, experiments, description)
    return {name: estimate for result in found for name, estimate in result.estimates.items()}
