"""`sweep`: tasks, methods and seeds in, and a tidy table out."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from linmem.errors import DivergenceError, InputError
from linmem.runs import cluster, plans, steps
from linmem.runs.plans import Method, Search, Task, Training
from linmem.runs.steps import Subject
from linmem.train.evaluation import Estimate
from linmem.train.next_token import TrainingConfig
from linmem.train.ppo import PPOConfig

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One method on one task from one seed: the `run` column of a sweep's table.

    Attributes:
        task: The HMM or the game.
        untrained: The predictor or the policy as the method built it.
        trained: The one that was scored. A predictor has the weights of its best validation loss.
        training: The config that it was trained with, or None if it has nothing to learn.
        curve: Arrays over training: `step`, and the validation `loss` and `kl` of a predictor or
            the `return` of an agent, whose steps are PPO's updates.
        pilots: The validation KL of each candidate's pilot, if there was a `Search`.
        estimates: Its test score for each metric.
        test_size: The number of test sequences or episodes.
        seconds: The wall time of its training and scoring, when they were done.
        device: The kind of device that they ran on.
    """

    task: Task
    untrained: Any
    trained: Any
    training: TrainingConfig | PPOConfig | None
    curve: dict[str, np.ndarray]
    pilots: dict[TrainingConfig, float]
    estimates: dict[str, Estimate]
    test_size: int
    seconds: float
    device: str

    def __repr__(self) -> str:
        return f"<Run of {type(self.trained.memory).__name__}>"


@dataclasses.dataclass
class _Job:
    """Seeds of one method on one task that are trained together."""

    task: str
    method: str
    subjects: list[Subject]
    training: Any
    piloted: Subject | None = None
    pilots: dict[TrainingConfig, float] = dataclasses.field(default_factory=dict)


def sweep(
    tasks: Mapping[str, Task],
    methods: Mapping[str, Method],
    training: Training | Mapping[tuple[str, str], Training] = None,
    *,
    seeds: int | Iterable[int] = 1,
    length: int = 512,
    test_size: int = 2_048,
    scheduler: str | None = None,
) -> "pd.DataFrame":
    """Train and score each method on each task from each seed.

    Methods that share a seed see the same data. A run that the store has is not done again, and an
    interrupted one goes on from its last checkpoint.

    Args:
        tasks: By name, HMMs whose next symbol is to be predicted, or games to be played.
        methods: By name, functions of a task and a random key that build a `Predictor` or an
            `Agent`. A bare `Memory` gets a `LinearReadout` (a filter gets a `BeliefReadout`), or an
            actor and a critic. What has nothing to learn, such as a `Planner`, is only scored.
        training: A `TrainingConfig`, a `Search` or a `PPOConfig`. Or a dictionary of them by
            `(task, method)` names, and then only those pairs are run. The default is
            `TrainingConfig.short(500)` or `PPOConfig.short(50)`.
        seeds: The seeds, or how many of them, from 0.
        length: Symbols in each sequence of an HMM.
        test_size: Fresh sequences or episodes to score on.
        scheduler: Sends runs to Dask: "local" for a worker on each core or GPU, or a scheduler's
            address. The default is `$LINMEM_SCHEDULER`, and without that, this process.

    Returns:
        A pandas frame with a row for each `task`, `method` and `seed`. The scores are `kl`,
        `perplexity` and a filter's `decoding_error`, or a policy's `return`, each with a `_stderr`
        and a `_spread` column. The last column holds each `Run`, with its curve and its weights.

    Raises:
        InputError: An argument is wrong, or a run is missing from a store that is read-only.
        RunError: Training diverged, or the cluster was lost. Finished runs are kept.
    """
    import pandas as pd

    seeds = list(range(seeds) if isinstance(seeds, int | np.integer) else seeds)
    if not seeds or len(set(seeds)) < len(seeds) or test_size < 1 or length < 2:
        raise InputError("Give distinct seeds, a positive test_size, and a length of 2 or more.")
    jobs = [
        _job(task, tasks[task], method, methods[method], given, int(seed), length)
        for (task, method), given in plans.pairs(tasks, methods, training).items()
        for seed in seeds
    ]
    if any(job.subjects[0].has_readers_code() for job in jobs):
        jax.clear_caches()  # Or JAX would go on running the reader's code as it first saw it.
    with cluster.using(scheduler):
        _choose_by_pilots([job for job in jobs if job.piloted])
        jobs = _batched(jobs) if cluster.platform() != "cpu" else jobs
        done = cluster.each(lambda job: _finish(job, test_size), jobs, "Runs")
    rows = [row for some in done for row in some]
    scores = dict.fromkeys(name for row in rows for name in row if name != "run")
    return pd.DataFrame(rows, columns=[*(scores or ["task", "method", "seed"]), "run"])


def curves(results: "pd.DataFrame") -> "pd.DataFrame":
    """The learning curves of a sweep's runs.

    Args:
        results: What `sweep` returned, or some of its rows.

    Returns:
        A pandas frame with a row for each `task`, `method`, `seed` and `step`. It has the
        validation `loss` and `kl` of predictors, and the `return` of agents.
    """
    import pandas as pd

    rows = [
        {"task": task, "method": method, "seed": seed, **dict(zip(run.curve, point, strict=True))}
        for task, method, seed, run in results[["task", "method", "seed", "run"]].to_numpy()
        for point in zip(*run.curve.values(), strict=True)
    ]
    return pd.DataFrame(rows, columns=None if rows else ["task", "method", "seed", "step"])


def _job(
    task_name: str, task: Task, name: str, method: Method, given: Training, seed: int, length: int
) -> _Job:
    model = plans.build(name, method, task, seed)
    training = plans.training_for(name, model, given)
    job = _Job(task_name, name, [Subject(task, model, seed, length)], training)
    if isinstance(training, Search):
        on = task if training.on is None else training.on
        job.piloted = Subject(on, plans.build(name, method, on, seed), seed, length)
    return job


def _choose_by_pilots(jobs: list[_Job]) -> None:
    def validation_kl(trial: tuple[Any, TrainingConfig]) -> float:
        try:
            curve = steps.train([trial[0].piloted], plans.pilot(trial[1])).value[0]["curve"]
        except DivergenceError:
            return np.inf
        return float(curve["kl"][curve["loss"].argmin()])

    trials = [(job, config) for job in jobs for config in job.training.candidates]
    for (job, config), kl in zip(
        trials, cluster.each(validation_kl, trials, "Pilots"), strict=True
    ):
        job.pilots[config] = kl
    for job in jobs:
        job.training = min(job.pilots, key=job.pilots.__getitem__)


def _batched(jobs: list[_Job]) -> list[_Job]:
    """An agent's seeds as one job, which a GPU needs in order to be busy. A CPU gains nothing."""

    def alike(job: _Job) -> Any:
        leaves, structure = jax.tree.flatten(job.subjects[0].model)
        if isinstance(job.training, PPOConfig) and all(isinstance(x, jax.Array) for x in leaves):
            return job.task, job.method, structure, [leaf.shape for leaf in leaves]
        return id(job)

    groups = [list(group) for _, group in itertools.groupby(jobs, alike)]
    return [dataclasses.replace(g[0], subjects=[job.subjects[0] for job in g]) for g in groups]


def _finish(job: _Job, test_size: int) -> list[dict[str, Any]]:
    """A job's rows of the table."""
    try:
        training = job.training and steps.train(job.subjects, job.training)
    except DivergenceError as error:
        raise DivergenceError(f"{job.method} on {job.task}: {error}") from None
    rows = []
    for index, start in enumerate(job.subjects):
        end, curve, seconds = start, {}, 0.0
        if training:
            end = start.with_weights(training.value[index]["weights"])
            curve, seconds = training.value[index]["curve"], training.seconds / len(job.subjects)
        estimates, scoring_seconds, device = steps.score(end, test_size)
        row = {"task": job.task, "method": job.method, "seed": start.seed}
        for metric, estimate in estimates.items():
            names = metric, f"{metric}_stderr", f"{metric}_spread"
            row |= dict(zip(names, np.array(estimate, float), strict=True))
        run = Run(
            task=start.task,
            untrained=start.model,
            trained=end.model,
            training=job.training,
            curve=curve,
            pilots=job.pilots,
            estimates=estimates,
            test_size=test_size,
            seconds=seconds + scoring_seconds,
            device=device,
        )
        rows.append(row | {"run": run})
    return rows
