"""`assess_data`: training the ladder on sequences that come with no model, and scoring it."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float64, PRNGKeyArray

from linmem.analysis.advice import ENOUGH
from linmem.analysis.answer import Answer
from linmem.analysis.baselines import (
    LONGEST_HISTORY,
    Autoregression,
    NGram,
    first_steps,
    fit_autoregression,
    fit_ngram,
)
from linmem.analysis.data_advice import NOT_RECURRENCES, HeldOut
from linmem.analysis.ladder import STEPS, UNITS
from linmem.analysis.words import TITLES
from linmem.errors import DivergenceError, InputError, unknown
from linmem.memory.layers import Feedforward
from linmem.model.checks import MISSING
from linmem.model.observed import Observed
from linmem.progress import progress_bar
from linmem.seeds import seed_key
from linmem.train.data import Data, Windows, losses
from linmem.train.evaluation import Estimate, block_mean
from linmem.train.next_token import TrainingConfig, train_predictor
from linmem.train.rungs import LEARNED, rung, rung_training

Scorer = Callable[[Windows], Float64[np.ndarray, " scored"]]

LENGTH, PASSES, FEWEST_STEPS = 128, 20, 200
FEWEST_OBSERVATIONS, _FEWEST_HELD_OUT = 1_000, 100
_MOST_FITTED, _MOST_HELD_OUT, _MOST_INPUTS, _LONGEST = 1_000_000, 2**19, 2_000, 4_096
_MOST_TIES = 0.1


class DataScore(NamedTuple):
    """How one memory predicted the held-out data. Losses are in nats for each observation.

    Attributes:
        title: What it is, in words.
        validation_loss: Its mean loss on the validation part.
        loss: Its mean loss on the test part.
        gain: How much less that is than no memory's.
        kept: Its gain as a share of the best memory's; None unless that one clearly gains.
    """

    title: str
    validation_loss: float
    loss: Estimate
    gain: Estimate
    kept: float | None


class DataAssessment(NamedTuple):
    """What `assess_data` found.

    Attributes:
        answer: Its `kind`, the `memory` that it names, and its `text`.
        scores: For "memoryless", each rung and the "baseline". It is empty if nothing was trained.
        best: The memory with the least validation loss.
        diverged: The rungs that are left out, because their training diverged.
        kind: "symbols", "counts" or "measurements".
        observations: How many there are in "all", and were scored for "validation" and the "test".
        keep: The share of the best memory's gain that counts as enough.
        length: The observations in a window.
        steps: The training steps of each rung.
    """

    answer: Answer
    scores: dict[str, DataScore]
    best: str | None
    diverged: list[str]
    kind: str
    observations: dict[str, int]
    keep: float
    length: int
    steps: int

    @property
    def recommendation(self) -> str:
        """The answer's text."""
        return self.answer.text


def assess_data(
    sequences: Data | Sequence[Observed],
    *,
    length: int | None = None,
    seed: int = 0,
    keep: float = ENOUGH,
    steps: int | None = None,
    rungs: Sequence[str] = tuple(LEARNED),
) -> DataAssessment:
    """Say how much structure a memory needs to predict sequences for which there is no model.

    The data are split as `Data` splits them. The ladder's rungs and a simple baseline learn from
    the training part, the validation part chooses among them, and the test part scores them.
    `report` puts the result into words, and `report_data` into JSON.

    Args:
        sequences: What `read_sequences` returns, or `Data`.
        length: The observations in a window, which is as far as a memory can look back. The
            default is 128, or the longest sequence if that is shorter.
        seed: Decides the initial weights and the training windows.
        keep: The share of the best memory's gain over no memory that counts as enough.
        steps: The training steps of each rung. The default is 20 passes over the training part,
            but at least 200 steps and at most 1,000.
        rungs: Which of "fixed", "gated", "signed", "householder", "dense" and "gru" to train.

    Raises:
        InputError: An argument is wrong, or there are over 2,000 symbols times actions.
    """
    data = sequences if isinstance(sequences, Data) else Data(sequences)
    length = LENGTH if length is None else length
    _check(data, length, keep, rungs)
    length, key = min(length, int(data.lengths.max())), seed_key(seed)
    counts = {"all": int(_is_whole(data.observations, 1).sum())}

    def untrained(reason: str) -> DataAssessment:
        answer = Answer("undecided", None, f"Undecided: {reason}")
        return DataAssessment(answer, {}, None, [], data.kind, counts, keep, length, 0)

    if reason := _why_not_to_train(data, counts["all"]):
        return untrained(reason)
    parts = {}
    for part in ("validation", "test"):
        windows = data.held_out(part, _MOST_HELD_OUT // length, length)
        # The baselines predict only observations of which no entry is missing.
        scored = windows.scored & _is_whole(windows.observations, 2)[:, 1:]
        parts[part], counts[part] = windows._replace(scored=scored), int(scored.sum())
    if min(counts.values()) < _FEWEST_HELD_OUT:
        return untrained(
            f"the held-out parts have only {counts['validation']} and {counts['test']} "
            f"observations to predict, and each needs {_FEWEST_HELD_OUT}."
        )

    config = _schedule(data, length, steps)
    scorers, titles = _fit_all(data, rungs, config, length, parts["validation"], key)
    validation, test = ({n: score(own) for n, score in scorers.items()} for own in parts.values())
    held_out = HeldOut(validation, test, keep)
    scores = {
        name: DataScore(
            titles[name],
            float(validation[name].mean()),
            block_mean(test[name]),
            held_out.gain(name),
            held_out.share(name) if held_out.helps else None,
        )
        for name in scorers
    }
    diverged, steps = [name for name in rungs if name not in scores], config.total_steps or 0
    answer = held_out.answer(titles)
    return DataAssessment(
        answer, scores, held_out.best, diverged, data.kind, counts, keep, length, steps
    )


def _check(data: Data, length: int, keep: float, rungs: Sequence[str]) -> None:
    if not 2 <= length <= _LONGEST:
        raise InputError(f"The length is {length}. Give one from 2 to {_LONGEST:,}.")
    if not 0 < keep <= 1:
        raise InputError(f"keep is {keep}. Give a share above 0 and at most 1, such as 0.9.")
    if not rungs:
        raise InputError('Give one rung or more, as in `rungs=["fixed"]`.')
    for name in rungs:
        if name not in LEARNED:
            raise unknown("rung", name, LEARNED)
    if (inputs := data.n_symbols * max(data.n_actions, 1)) > _MOST_INPUTS:
        raise InputError(
            f"The rungs learn a matrix for each symbol under each action, and {inputs:,} are over "
            f"the limit of {_MOST_INPUTS:,}. Merge the rare symbols, or give another --kind."
        )


def _is_whole(observations: np.ndarray, axes: int) -> np.ndarray:
    """Where no entry of an observation is missing. The first `axes` are not the entries'."""
    missing = np.isnan(observations) | (observations == MISSING)
    return ~missing.any(tuple(range(axes, missing.ndim)))


def _why_not_to_train(data: Data, count: int) -> str | None:
    if count < FEWEST_OBSERVATIONS:
        return (
            f"{count:,} observations are too few to train memories and to tell them apart, which "
            f"takes at least {FEWEST_OBSERVATIONS:,}. A small model can be fitted to fewer, and "
            'assessed: see "No model yet?" in chapter 10.'
        )
    if data.kind != "measurements":
        return None
    for column in data.observations.reshape(len(data.observations), -1).T:
        values, ties = np.unique(column[~np.isnan(column)], return_counts=True)
        if ties.max() > _MOST_TIES * ties.sum():
            return (
                f"{ties.max() / ties.sum():.0%} of a column's measurements are exactly "
                f"{values[ties.argmax()]:g}. A density can be made as high as one likes at a value "
                "that repeats, so the losses would say nothing about memory. Turn the values into "
                "symbols or counts, and give --kind."
            )
    return None


def _schedule(data: Data, length: int, steps: int | None) -> TrainingConfig:
    """The ladder's schedule in ten epochs, so that validation can stop a rung that overfits."""
    if steps is None:
        available = sum(len(each.observations) for each in data.part("training"))
        wanted = PASSES * available / (rung_training().batch * length)
        steps = int(np.clip(10 * math.ceil(wanted / 10), FEWEST_STEPS, STEPS))
    short = TrainingConfig.short(steps)
    return dataclasses.replace(
        rung_training(steps),
        validation_sequences=2**15 // length,
        epoch_steps=short.epoch_steps,
        max_epochs=short.max_epochs,
        max_steps=short.max_steps,
    )


def _fit_all(
    data: Data,
    rungs: Sequence[str],
    config: TrainingConfig,
    length: int,
    validation: Windows,
    key: PRNGKeyArray,
) -> tuple[dict[str, Scorer], dict[str, str]]:
    """What scores each memory, in order of structure, and each one's title."""
    last_only, baseline = _fit_baseline(data, 1), _fit_baseline(data, LONGEST_HISTORY)
    found: dict[str, Scorer] = {
        "memoryless": functools.partial(_baseline_losses, last_only),
        "baseline": functools.partial(_baseline_losses, baseline),
    }
    kinds = {name: kind for name, kind in LEARNED.items() if name in rungs}
    if not data.n_symbols:
        # A rung's mixture fits shapes that a regression cannot, with no help from any memory.
        kinds["forgetful"] = lambda inputs, _, **options: Feedforward(inputs, **options)
    weights_key, data_key = jax.random.split(key)
    with progress_bar("Memories", len(kinds), unit="memory") as bar:
        for name, kind in kinds.items():
            start: Any = rung(kind, UNITS)(data, weights_key)
            try:
                trained = train_predictor(start, data, config, length=length, key=data_key)
                found[name] = functools.partial(losses, trained.predictor)
            except DivergenceError:
                if name not in LEARNED:
                    raise
            bar.update()
    if forgetful := found.pop("forgetful", None):
        both = found["memoryless"], forgetful
        found["memoryless"] = min(both, key=lambda score: score(validation).mean())
    recurrences = [name for name in LEARNED if name not in NOT_RECURRENCES]
    order = [name for name in ("memoryless", *recurrences, *NOT_RECURRENCES) if name in found]
    return {name: found[name] for name in order}, TITLES | {"baseline": baseline.title}


def _fit_baseline(data: Data, longest: int) -> NGram | Autoregression:
    training = first_steps(data.part("training"), _MOST_FITTED)
    if data.n_symbols:
        return fit_ngram(training, data.n_symbols, data.n_actions, longest=longest)
    counts = data.kind == "counts"
    return fit_autoregression(training, data.n_actions, counts=counts, longest=longest)


def _baseline_losses(
    baseline: NGram | Autoregression, windows: Windows
) -> Float64[np.ndarray, " scored"]:
    actions = [None] * len(windows.scored) if windows.actions is None else windows.actions
    rows = [Observed("", *row) for row in zip(windows.observations, actions, strict=True)]
    return -baseline.log_probabilities(rows).reshape(len(rows), -1)[:, 1:][windows.scored]
