"""From the arguments of `sweep` to the models that it runs, and how each is trained."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from linmem.errors import InputError, unknown
from linmem.memory.base import Memory, check_takes, n_features
from linmem.memory.readout import BeliefReadout, LinearReadout, Predictor
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.runs.seeds import key_for
from linmem.train.agents import Agent, Policy
from linmem.train.loops import learnable
from linmem.train.next_token import TrainingConfig
from linmem.train.ppo import PPOConfig

Task = HMM | Environment
Method = Callable[[Any, PRNGKeyArray], Memory | Predictor | Policy]
_PILOT_SHARE = 5


@dataclasses.dataclass(frozen=True)
class Search:
    """A choice among ways to train a predictor, for `sweep`.

    Each candidate gets a pilot run a fifth as long as the real one. The one whose pilot has the
    least validation KL is used. A single candidate needs no pilot.

    Attributes:
        candidates: The configs to choose among.
        on: The model on which the pilots run, if not the task itself. Tasks can share pilots so.
    """

    candidates: Sequence[TrainingConfig]
    on: HMM | None = None

    def __post_init__(self) -> None:
        if not self.candidates or not all(isinstance(c, TrainingConfig) for c in self.candidates):
            raise InputError("Give a Search a list of one or more TrainingConfigs.")


Training = TrainingConfig | PPOConfig | Search | None


def pilot(config: TrainingConfig) -> TrainingConfig:
    """The shorter run by which a `Search` judges a candidate."""
    return dataclasses.replace(
        config,
        train_sequences=max(config.train_sequences // _PILOT_SHARE, config.batch),
        epoch_steps=config.epoch_steps and max(config.epoch_steps // _PILOT_SHARE, 1),
        max_steps=config.max_steps and max(config.max_steps // _PILOT_SHARE, 1),
    )


def pairs(
    tasks: Mapping[str, Task], methods: Mapping[str, Method], training: Any
) -> dict[tuple[str, str], Training]:
    """Each pair of a task's and a method's name that is to run, and how it is to be trained."""
    if not (isinstance(tasks, Mapping) and isinstance(methods, Mapping)):
        raise InputError('Give the tasks and the methods as dictionaries, like {"name": task}.')
    for name, task in tasks.items():
        if not isinstance(task, Task):
            raise InputError(
                f"The task {name!r} is a {type(task).__name__}. Give an HMM or an Environment."
            )
    everything = [(task, method) for task in tasks for method in methods]
    if not isinstance(training, Mapping):
        return dict.fromkeys(everything, training)
    for pair in set(training) - set(everything):
        raise unknown("pair of task and method", str(pair), map(str, everything))
    return {pair: training[pair] for pair in everything if pair in training}


def build(name: str, method: Method, task: Task, seed: int) -> Predictor | Policy:
    """A method's untrained model. A bare memory is given a readout, or an actor and a critic."""
    if isinstance(method, Memory | Predictor | Policy) or not callable(method):
        raise InputError(f"Give the method {name!r} as a function, like `lambda task, key: model`.")
    key = key_for(seed, "weights")
    model, key = method(task, key), jax.random.fold_in(key, 2**31 - 1)
    hmm, wanted = (task.hmm, Policy) if isinstance(task, Environment) else (task, Predictor)
    if not isinstance(model, Memory | wanted):
        raise InputError(
            f"The method {name!r} returned a {type(model).__name__}. For this task, return a "
            f"Memory or {'an Agent' if wanted is Policy else 'a Predictor'}."
        )
    check_takes(model if isinstance(model, Memory) else model.memory, hmm, f"The method {name!r}")
    if not isinstance(model, Memory):
        return model
    if wanted is Policy:
        return Agent(model, key=key)
    if model.is_filter:
        return Predictor(model, BeliefReadout(hmm))
    return Predictor(model, LinearReadout(n_features(model), hmm.n_symbols, hmm.n_actions, key=key))


def training_for(name: str, model: Predictor | Policy, given: Training) -> Training:
    """How a model is trained: as given, by default if that is None, or None if it cannot learn."""
    if isinstance(model, Agent):
        default, fits = PPOConfig.short(50), isinstance(given, PPOConfig)
    elif isinstance(model, Predictor) and jax.tree.leaves(learnable(model)):
        default, fits = TrainingConfig.short(500), isinstance(given, TrainingConfig | Search)
    else:
        return None
    if not (fits or given is None):
        raise InputError(
            f"The method {name!r} needs a {type(default).__name__}, not a {type(given).__name__}."
        )
    if isinstance(given, Search) and len(given.candidates) == 1:
        return given.candidates[0]
    return given or default
