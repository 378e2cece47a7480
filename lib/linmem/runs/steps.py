"""The two parts of a run, training and scoring, as entries of the store.

They are kept apart, so that a larger test set trains nothing again.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from linmem.errors import InputError
from linmem.model.environment import Environment
from linmem.model.hmm import HMM
from linmem.runs import checkpoints, cluster, store
from linmem.runs.entries import Entry
from linmem.runs.fingerprint import describe, has_readers_code, library_digest
from linmem.runs.seeds import key_for
from linmem.runs.tracing import traced
from linmem.train.agents import play
from linmem.train.evaluation import Estimate, evaluate
from linmem.train.loops import Resumable, learnable
from linmem.train.next_token import TrainingConfig, train_predictor
from linmem.train.ppo import PPOConfig, train_together


@dataclasses.dataclass(frozen=True)
class Subject:
    """A model on its task, with the seed that decides its data.

    Attributes:
        task: An HMM to predict, or a game to play.
        model: A predictor or a policy.
        seed: The seed.
        length: Symbols in a sequence of an HMM.
    """

    task: HMM | Environment
    model: Any
    seed: int
    length: int

    def has_readers_code(self) -> bool:
        """Whether only a trace can tell what the task and the model compute."""
        describe([self.task, self.model], modules := set())
        return has_readers_code(modules)

    def trace(self, work: Any) -> str | None:
        """From `tracing.traced`, if the subject needs it."""
        return traced(self.task, self.model, self.length, work) if self.has_readers_code() else None

    def with_weights(self, weights: Sequence[np.ndarray]) -> "Subject":
        """The same subject, with the weights that `train` gave."""
        learned = jax.tree.unflatten(jax.tree.structure(learnable(self.model)), weights)
        model = eqx.combine(jax.tree.map(jnp.asarray, learned), self.model)
        return dataclasses.replace(self, model=model)


def train(subjects: Sequence[Subject], config: TrainingConfig | PPOConfig) -> Entry:
    """Train a predictor, or some seeds of an agent as one batch.

    The entry's value has a dictionary of `weights` and the `curve` for each subject.
    """
    return _fetch("training", _train, subjects, config)


def score(subject: Subject, test_size: int) -> Entry:
    """Score a model on the seed's test data. The entry has an `Estimate` for each metric."""
    return _fetch("scores", _score, [subject], test_size)


def _fetch(kind: str, work: Any, subjects: Sequence[Subject], setting: Any) -> Entry:
    modules = {__name__}
    traces = [subject.trace(setting) for subject in subjects]
    identity = [describe([list(subjects), setting], modules), library_digest(modules), traces]
    compute = functools.partial(work, subjects, setting)
    if cluster.address() and any(traces):
        compute = functools.partial(_after_checking, subjects[0], setting, traces[0], compute)
    return store.fetch(kind, identity, compute)


def _after_checking(
    subject: Subject,
    setting: Any,
    trace: str | None,
    compute: checkpoints.Compute,
    saved: Resumable,
) -> Any:
    """A worker may hold an older copy of the reader's module, or programs compiled from one."""
    jax.clear_caches()
    # The trace of a model that calls back into Python differs every time, and so shows nothing.
    if trace != subject.trace(setting) == subject.trace(setting):
        raise InputError(
            f"A Dask worker's {type(subject.model.memory).__name__} computes something else "
            "than ours. Start the workers again, so that they import your latest code."
        )
    return compute(saved)


def _train(subjects: Sequence[Subject], config: Any, saved: Resumable) -> list[dict]:
    first, keys = subjects[0], [key_for(subject.seed, "training") for subject in subjects]
    if isinstance(first.task, Environment):
        agents = [subject.model for subject in subjects]
        found = [
            (agent, {"step": np.arange(1, len(returns) + 1), "return": returns})
            for agent, returns in train_together(agents, first.task, config, keys, saved)
        ]
    else:
        predictor, steps, losses, kls = train_predictor(
            first.model, first.task, config, length=first.length, key=keys[0], checkpoints=saved
        )
        found = [(predictor, {"step": steps, "loss": losses, "kl": kls})]
    return [{"weights": jax.tree.leaves(learnable(model)), "curve": c} for model, c in found]


def _score(subjects: Sequence[Subject], test_size: int, _: Resumable) -> dict[str, Estimate]:
    (subject,) = subjects
    key = key_for(subject.seed, "test")
    if isinstance(subject.task, Environment):
        steps = play(subject.task, subject.model, test_size, key=key)
        return {"return": Estimate.of(steps.rewards.sum(0))}
    sizes = {"sequences": test_size, "length": subject.length}
    scores = evaluate(subject.task, {"model": subject.model}, key=key, **sizes)["model"]
    found = {name: getattr(scores, name) for name in ("kl", "perplexity", "decoding_error")}
    return {name: estimate for name, estimate in found.items() if estimate}
