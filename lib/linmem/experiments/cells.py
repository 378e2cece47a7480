"""The cells of the book's tables. Each is named by the prefix of its results' ids."""

import dataclasses

import jax

from linmem.experiments import networks, replay
from linmem.experiments.agents import AGENTS, AgentRun, train_seeds
from linmem.experiments.networks import TestRun, TrainingRun, best_decays
from linmem.experiments.profiles import Profile
from linmem.experiments.records import Outcome
from linmem.experiments.tasks import TASKS
from linmem.worlds import ringworld


@dataclasses.dataclass(frozen=True)
class NetworkCell:
    """A predictor, trained at the best of some weight decays and then tested."""

    name: str
    run: TrainingRun
    decays: tuple[float, ...]
    test_sequences: int

    def _chosen(self) -> TrainingRun:
        return best_decays([self.run], self.decays)[0]

    def outcome(self) -> Outcome:
        """Train and test, unless the store has the runs."""
        run = self._chosen()
        training, test = run.result(), TestRun(run, self.test_sequences).result()
        return Outcome(
            test.estimates,
            {name: training.arrays[name] for name in ("steps", "kls")},
            dataclasses.asdict(run.config) | {"test_sequences": self.test_sequences},
            training.seconds + test.seconds,
            jax.devices()[0].device_kind,
        )

    def first_steps(self) -> list[float]:
        """The first steps of training."""
        return replay.of_training(self._chosen())


@dataclasses.dataclass(frozen=True)
class AgentCell:
    """An agent, trained from several seeds."""

    name: str
    run: AgentRun
    seeds: int

    def outcome(self) -> Outcome:
        """Train and score each seed, unless the store has the runs."""
        found = train_seeds(self.run, self.seeds)
        sizes = {"seeds": self.seeds, "episodes": self.run.episodes}
        return Outcome(
            {f"{self.name}.return": found.final},
            {"returns": found.curves},
            dataclasses.asdict(self.run.config) | sizes,
            found.seconds * self.seeds,
            jax.devices()[0].device_kind,
        )

    def first_steps(self) -> list[float]:
        """The first update of the first seed."""
        return replay.of_agent(self.run)


def cells(sizes: Profile) -> dict[str, NetworkCell | AgentCell]:
    """The linear RNN on each casino, and the agents on fixed filters."""
    found = []
    for n in sizes.casinos:
        task = TASKS[f"casino.n{n}"]
        run = TrainingRun(task, "linear_rnn", networks.linear_rnn, sizes.linear_training)
        name = f"{task.name}.linear_rnn"
        found.append(NetworkCell(name, run, sizes.weight_decays, sizes.test_sequences))
    for name in "softmax_lof", "lof", "alf", "softmax_alf", "memoryless":
        agent = AgentRun(ringworld(), AGENTS[name], sizes.ppo, sizes.episodes)
        found.append(AgentCell(f"ringworld.{name}", agent, sizes.filter_seeds))
    return {cell.name: cell for cell in found}
