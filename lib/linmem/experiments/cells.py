"""A cell of a table: the runs behind one method's numbers on one task.

A cell's name is the prefix of its results' ids, such as `casino.n2.lstm`.
"""

import abc
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linmem.experiments import cluster, replay
from linmem.experiments.agents import AgentRun
from linmem.experiments.filters import FilterRun
from linmem.experiments.networks import TestRun, TrainingRun
from linmem.experiments.records import Outcome
from linmem.experiments.results import Result
from linmem.experiments.store import Experiment
from linmem.experiments.tasks import Task
from linmem.metrics import Estimate

PILOT_SHARE = 5
"""A pilot run, which chooses a weight decay, is this many times shorter than the real one."""


@dataclasses.dataclass(frozen=True)
class Cell(abc.ABC):
    """What can be run, recorded and replayed."""

    name: str

    @property
    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """The sizes and the schedule that the profile gives it."""

    @abc.abstractmethod
    def outcome(self) -> Outcome:
        """Do its runs, unless the store has them."""

    @abc.abstractmethod
    def first_steps(self, outcome: Outcome) -> list[float]:
        """Replay the start of the run that gave an outcome."""


def outcomes(cells: Mapping[str, Cell], description: str) -> dict[str, Outcome]:
    """The outcomes of independent cells, under the same keys."""
    found = cluster.each(lambda cell: cell.outcome(), cells.values(), description)
    return dict(zip(cells, found, strict=True))


def _spent(results: Sequence[Result]) -> tuple[float, str]:
    return sum(r.seconds for r in results), " and ".join(sorted({r.device for r in results}))


@dataclasses.dataclass(frozen=True)
class FilterCell(Cell):
    """The hand-built filter. Its curves are its `point`, and whether that `converged`."""

    run: FilterRun

    @property
    def settings(self) -> dict[str, Any]:
        return {"fit_sequences": self.run.fit_sequences, "test_sequences": self.run.test_sequences}

    def outcome(self) -> Outcome:
        result = self.run.result()
        return Outcome(result.estimates, result.arrays, self.settings, *_spent([result]))

    def first_steps(self, outcome: Outcome) -> list[float]:
        return replay.of_filter(self.run)


@dataclasses.dataclass(frozen=True)
class NetworkCell(Cell):
    """A predictor, trained and then tested. Its curves are the validation `steps` and `kls`.

    Attributes:
        template: Its training, but for the weight decay.
        test_sequences: How many to score it on.
        decays: The weight decays to choose among, by the validation KL of a pilot run at each.
        piloted_on: The task of those pilots, if it is not the cell's own.
        by_hand: If given, the builder takes this filter's `point`.
    """

    template: TrainingRun
    test_sequences: int
    decays: tuple[float, ...] = (0.0,)
    piloted_on: Task | None = None
    by_hand: FilterRun | None = None

    @property
    def settings(self) -> dict[str, Any]:
        config = dataclasses.asdict(self.template.config)
        del config["weight_decay"]
        return config | {"test_sequences": self.test_sequences}

    def pilots(self) -> list[TrainingRun]:
        """A short run at each weight decay, if there is a choice."""
        config = self.template.config
        shorter = {
            "train_sequences": max(config.train_sequences // PILOT_SHARE, config.batch),
            "epoch_steps": config.epoch_steps and max(config.epoch_steps // PILOT_SHARE, 1),
        }
        runs = [self._at(decay, **shorter) for decay in self.decays if len(self.decays) > 1]
        return [dataclasses.replace(run, task=self.piloted_on or run.task) for run in runs]

    def chosen(self) -> TrainingRun:
        """The training at the best weight decay."""
        kls = cluster.each(TrainingRun.validation_kl, self.pilots(), "Pilots")
        return self._at(self.decays[np.argmin(kls) if kls else 0])

    def _at(self, decay: float, **changes: Any) -> TrainingRun:
        config = dataclasses.replace(self.template.config, weight_decay=decay, **changes)
        return dataclasses.replace(self.template, config=config)

    def _built_on(self, run: TrainingRun, point: Any) -> TrainingRun:
        build = functools.partial(run.build, point=point)  # pyright: ignore
        return dataclasses.replace(run, build=build)

    def training(self) -> TrainingRun:
        """The run whose predictor is tested."""
        run = self.chosen()
        return self._built_on(run, self.by_hand.result().arrays["point"]) if self.by_hand else run

    def outcome(self) -> Outcome:
        run, method = self.training(), self.name.rpartition(".")[2]
        test = TestRun(run.task, method, run.trained(), self.test_sequences, run.seed).result()
        curves = {name: run.result().arrays[name] for name in ("steps", "kls")}
        if self.by_hand:
            curves["point"] = self.by_hand.result().arrays["point"]
        if pilots := self.pilots():
            curves["pilot_decays"] = np.array(self.decays)
            curves["pilot_kls"] = np.array([pilot.validation_kl() for pilot in pilots])
        settings = self.settings | {"weight_decay": run.config.weight_decay}
        found = test.estimates | {f"{self.name}.weight_decay": Estimate(run.config.weight_decay)}
        return Outcome(
            found if pilots else test.estimates, curves, settings, *_spent([run.result(), test])
        )

    def first_steps(self, outcome: Outcome) -> list[float]:
        run = self._at(outcome.settings["weight_decay"])
        run = self._built_on(run, outcome.curves["point"]) if self.by_hand else run
        return replay.of_training(run)


@dataclasses.dataclass(frozen=True)
class AgentCell(Cell):
    """An agent, trained from several seeds. Its curves are each seed's `returns` and `final`."""

    template: AgentRun

    @property
    def settings(self) -> dict[str, Any]:
        sizes = {"seeds": len(self.template.seeds), "episodes": self.template.episodes}
        return dataclasses.asdict(self.template.config) | sizes

    def runs(self) -> list[AgentRun]:
        """All seeds as one batch for a GPU. For a CPU, which gains nothing by that, each alone."""
        if cluster.platform() == "gpu":
            return [self.template]
        return [dataclasses.replace(self.template, seeds=(seed,)) for seed in self.template.seeds]

    def outcome(self) -> Outcome:
        """The mean return's standard error is over seeds, or over episodes if that is larger.

        A few seeds can agree more closely by chance than the episodes allow.
        """
        results = cluster.each(Experiment.result, self.runs(), "Seeds")
        finals = [estimate for result in results for estimate in result.estimates.values()]
        curves = {
            "returns": np.vstack([result.arrays["returns"] for result in results]),
            "final": np.array([estimate.value for estimate in finals]),
        }
        mean = Estimate.of(curves["final"])
        over_episodes = np.linalg.norm([estimate.stderr or 0 for estimate in finals]) / len(finals)
        mean = mean._replace(stderr=max(mean.stderr or 0, float(over_episodes)))
        return Outcome({f"{self.name}.return": mean}, curves, self.settings, *_spent(results))

    def first_steps(self, outcome: Outcome) -> list[float]:
        return replay.of_agent(self.template)
