"""The first release's cells of a table: one method on one task. Each is a call of `sweep`."""

import dataclasses
import functools
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

import linmem
from linmem.runs import cluster
from linmem_book.records import summaries

from .networks import TrainingRun
from .records import Outcome, outcome
from .tasks import Task


def outcomes(cells: Mapping[str, Any], description: str) -> dict[str, Outcome]:
    """The outcomes of independent cells, under the same keys."""
    found = cluster.each(lambda cell: cell.outcome(), cells.values(), description)
    return dict(zip(cells, found, strict=True))


def _outcome(name: str, results: Any) -> Outcome:
    return outcome(name, {".".join(pair): s for pair, s in summaries.summarize(results).items()})


def _bayes(hmm: linmem.HMM, key: Any) -> linmem.Memory:
    return linmem.BayesFilter(hmm)


@dataclasses.dataclass(frozen=True)
class FilterCell:
    """The hand-built filter, beside the Bayes filter and perhaps other baselines."""

    name: str
    task: Task
    fit_sequences: int
    test_sequences: int
    seed: int
    baselines: bool

    def fit(self) -> Any:
        """The search for α*."""
        fit, key = linmem.stored(linmem.fit_linearization), linmem.key_for(self.seed, "fit")
        return fit(self.task.hmm, key=key, sequences=self.fit_sequences)

    def outcome(self) -> Outcome:
        """Its scores. Its curves are its `point`, and whether that `converged`."""
        hmm, fit = self.task.hmm, self.fit()
        filters: dict[str, linmem.Memory] = {
            "bayes": linmem.BayesFilter(hmm),
            "linear_filter": linmem.LinearizedFilter(hmm, fit.point),
        }
        if self.baselines:
            logs = np.log(hmm.stationary())
            filters["linear_filter_stationary"] = linmem.LinearizedFilter(hmm, logs[1:] - logs[0])
            filters["linear_filter_zero"] = linmem.LinearizedFilter(hmm, 0.0)
            filters["memoryless"] = linmem.MemorylessFilter(hmm)
        methods = {name: lambda *_, own=own: own for name, own in filters.items()}
        sizes = {"length": self.task.length, "test_size": self.test_sequences, "seeds": [self.seed]}
        found = _outcome(self.name, linmem.sweep({self.task.name: hmm}, methods, **sizes))
        return dataclasses.replace(found, curves={"point": fit.point, "converged": fit.converged})


@dataclasses.dataclass(frozen=True)
class NetworkCell:
    """A predictor, trained with the best of some weight decays and then tested."""

    name: str
    template: TrainingRun
    test_sequences: int
    decays: tuple[float, ...] = (0.0,)
    piloted_on: Task | None = None
    by_hand: FilterCell | None = None

    def training(self) -> TrainingRun:
        """The run whose predictor is tested."""
        run = self.template
        configs = [dataclasses.replace(run.config, weight_decay=decay) for decay in self.decays]
        search = linmem.Search(configs, self.piloted_on.hmm if self.piloted_on else None)
        point = {"point": self.by_hand.fit().point} if self.by_hand else {}
        return dataclasses.replace(run, build=functools.partial(run.build, **point), config=search)

    def outcome(self) -> Outcome:
        """Its scores, and its validation `steps` and `kls`."""
        run = self.training()
        methods = {"bayes": _bayes, self.name.rpartition(".")[2]: run.build}
        sizes = {"length": run.task.length, "test_size": self.test_sequences, "seeds": [run.seed]}
        results = linmem.sweep({run.task.name: run.task.hmm}, methods, run.config, **sizes)
        return _outcome(self.name, results)


@dataclasses.dataclass(frozen=True)
class AgentCell:
    """An agent, trained from several seeds."""

    name: str
    environment: linmem.Environment
    build: Any
    config: linmem.PPOConfig
    episodes: int
    seeds: tuple[int, ...]

    def _results(self) -> Any:
        task, _, method = self.name.rpartition(".")
        methods = {method: lambda game, key: self.build(game.hmm, key)}
        sizes = {"seeds": self.seeds, "test_size": self.episodes}
        return linmem.sweep({task: self.environment}, methods, self.config, **sizes)

    def runs(self) -> list[Any]:
        """For each seed, an object whose `trained()` and `untrained()` give the agent."""
        return [
            types.SimpleNamespace(trained=lambda r=r: r.trained, untrained=lambda r=r: r.untrained)
            for r in self._results()["run"]
        ]

    def outcome(self) -> Outcome:
        """Its mean return, and each seed's `returns` and `final`."""
        return _outcome(self.name, self._results())
