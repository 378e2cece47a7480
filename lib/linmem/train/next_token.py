"""The one loop that trains any predictor on a model's sequences or on plain data."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from linmem.errors import DivergenceError, InputError
from linmem.memory.base import Memory, check_takes, symbol_count
from linmem.memory.numerics import precision
from linmem.memory.predictor import Predictor
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM, sample
from linmem.model.observed import Observed
from linmem.progress import progress_bar
from linmem.train.data import Data, as_task
from linmem.train.evaluation import evaluate
from linmem.train.loops import Resumable, as_real, learnable, on_real_parts

_STEPS_PER_CALL = 50
_SAMPLED_AT_ONCE = 2**22


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """How to train. The defaults are Paper A's protocol, less its unreadable weight decay.

    Attributes:
        train_sequences: The size of the fixed training set, which is shuffled on each pass.
        validation_sequences: The size of the fixed validation set.
        batch: Sequences in a step.
        learning_rate: Adam's.
        recurrence_rate: The fraction of that rate at which a memory's `recurrent_weights` learn.
            A linear RNN overflows once an eigenvalue passes 1, which a high rate soon brings about.
        weight_decay: This times the sum of the squared weights is added to the loss. An
            array that no gradient reaches, such as one under `stop_gradient`, is left out.
        epoch_steps: Steps between validations. The default is one pass over the training set.
        max_epochs: A limit on the epochs, if any.
        patience: Stop after this many epochs in a row without a new best validation loss.
        halve: Whether each such epoch halves the learning rate.
        anneal: Whether the rate warms up and then falls to 0 along a cosine, over `max_epochs`.
        clip: A limit on the gradient's norm, if any.
        max_steps: A limit on the steps, which cuts the last of `max_epochs` short.
    """

    train_sequences: int = 400_000
    validation_sequences: int = 50_000
    batch: int = 64
    learning_rate: float = 1e-3
    recurrence_rate: float = 1.0
    weight_decay: float = 0.0
    epoch_steps: int | None = None
    max_epochs: int | None = None
    patience: int | None = 3
    halve: bool = True
    anneal: bool = False
    clip: float | None = None
    max_steps: int | None = None

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            may_be_zero = name in ("weight_decay", "halve", "anneal")
            if value is not None and not (value > 0 or (may_be_zero and value == 0)):
                raise InputError(f"{name} is {value}. Give a positive number.")
        if self.train_sequences < self.batch:
            raise InputError(f"Give at least one batch ({self.batch}) of train_sequences.")
        if self.max_epochs is None and (self.anneal or self.max_steps or self.patience is None):
            raise InputError("Give `max_epochs` to anneal, use `max_steps` or drop `patience`.")

    @property
    def total_steps(self) -> int | None:
        """The most steps that training takes, or None if only `patience` stops it."""
        per_pass = self.train_sequences // self.batch
        whole = self.max_epochs and self.max_epochs * (self.epoch_steps or per_pass)
        return min(whole, self.max_steps) if whole and self.max_steps else whole

    @staticmethod
    def short(steps: int, learning_rate: float = 1e-2) -> "TrainingConfig":
        """Our schedule for a CPU: one annealed pass over fresh sequences, in up to ten epochs."""
        if steps < 1:
            raise InputError(f"steps is {steps}. Give a positive number.")
        epoch_steps = math.ceil(steps / 10)
        return TrainingConfig(
            train_sequences=64 * steps,
            validation_sequences=min(steps, 512),
            learning_rate=learning_rate,
            recurrence_rate=0.03,
            epoch_steps=epoch_steps,
            max_epochs=math.ceil(steps / epoch_steps),
            max_steps=steps if steps % epoch_steps else None,
            patience=None,
            halve=False,
            anneal=True,
            clip=1.0,
        )


class Trained(NamedTuple):
    """The predictor with the best validation loss, and the validation scores after each epoch.

    On plain data the `kls` are NaN, since there is no Bayes filter to compare with.
    """

    predictor: Predictor
    steps: np.ndarray
    losses: np.ndarray
    kls: np.ndarray


def plateau(config: TrainingConfig, losses: Any) -> tuple[float, bool]:
    """Return the learning rate's factor and whether to stop, given the validation losses."""
    best, in_a_row, in_all = math.inf, 0, 0
    for loss in losses:
        in_a_row, in_all = (0, in_all) if loss < best else (in_a_row + 1, in_all + 1)
        best = min(best, loss)
    stop = in_a_row == config.patience or len(losses) == config.max_epochs
    return 0.5**in_all if config.halve else 1.0, stop


class _State(NamedTuple):
    step: Any
    weights: Any
    optimizer: Any
    best: Any
    losses: np.ndarray
    kls: np.ndarray


class _Samples(NamedTuple):
    """A model as a source of sequences. The loop asks the same three things of `Data`."""

    hmm: HMM

    def check(self, memory: Memory, name: str) -> None:
        check_takes(memory, self.hmm, name)

    def training_set(self, count: int, length: int, key: PRNGKeyArray) -> tuple:
        return _dataset(self.hmm, count, length, key)

    def validate(
        self, predictor: Predictor, count: int, length: int, key: PRNGKeyArray
    ) -> tuple[float, float]:
        scores = evaluate(self.hmm, {"trained": predictor}, sequences=count, length=length, key=key)
        return scores["trained"].cross_entropy.value, scores["trained"].kl.value


def _source(given: Any) -> Data | _Samples:
    task = as_task(given)
    return task if isinstance(task, Data) else _Samples(task)


def train_predictor(
    predictor: Predictor,
    hmm: HMM | Data | Sequence[Observed],
    config: TrainingConfig,
    *,
    length: int = 512,
    key: PRNGKeyArray,
    checkpoints: Resumable | None = None,
) -> Trained:
    """Minimize the cross-entropy of each next observation. The predictor sees no hidden state.

    A filter and a `BeliefReadout` are left as they are; everything else is trained.

    Args:
        predictor: Where to start.
        hmm: The source of the sequences, under random actions if it has any. Or plain `Data`, or
            what `read_sequences` returns. The training set is then windows at random places in the
            data's training part, and at most `validation_sequences` windows validate.
        config: How to train.
        length: Observations in a sequence.
        key: Decides the training set, its order, and the validation set. Test with another.
        checkpoints: As for `train_agent`.

    Raises:
        RunError: The loss stopped being finite.
    """
    source = _source(hmm)
    source.check(predictor.memory, "The predictor")
    weights = learnable(predictor)
    if length < 2 or not jax.tree.leaves(weights):
        raise InputError("Give sequences of two or more symbols, and something to learn.")
    data_key, order_key, validation_key = jax.random.split(key, 3)
    data = source.training_set(config.train_sequences, length, data_key)
    decayed = (True,) * len(jax.tree.leaves(weights))
    if config.weight_decay:
        decayed = tuple(map(bool, _reached(predictor, _batch(data, jnp.arange(config.batch)))))
    per_pass = config.train_sequences // config.batch
    per_epoch = config.epoch_steps or per_pass
    state = _State(0, weights, _adam(config).init(weights), weights, np.zeros(0), np.zeros(0))
    state = checkpoints.restore(state) if checkpoints else state

    step, order, total = int(state.step), None, config.total_steps
    with progress_bar("Training", total, initial=step, unit="step") as bar:
        while step != total:
            rate_factor, stop = plateau(config, state.losses)
            if stop:
                break
            if order is None or step % per_pass == 0:
                shuffle_key = jax.random.fold_in(order_key, step // per_pass)
                order = jax.random.permutation(shuffle_key, config.train_sequences)
            count = min(period - step % period for period in (_STEPS_PER_CALL, per_pass, per_epoch))
            count = min(count, total - step) if total else count
            span = jnp.array([step, step + count])
            work = data, order, span, decayed, jnp.array(rate_factor), config
            weights, optimizer, loss = _steps((state.weights, state.optimizer), predictor, *work)
            step += count
            _refuse_divergence(float(loss), step, config)
            state = state._replace(step=step, weights=weights, optimizer=optimizer)
            if step % per_epoch == 0 or step == total:
                trained, size = eqx.combine(weights, predictor), config.validation_sequences
                loss, kl = source.validate(trained, size, length, validation_key)
                _refuse_divergence(loss, step, config)
                state = state._replace(
                    best=weights if (loss < state.losses).all() else state.best,
                    losses=np.append(state.losses, loss),
                    kls=np.append(state.kls, kl),
                )
                bar.set_postfix_str(f"validation loss {loss:.5g}", refresh=False)
            if checkpoints:
                checkpoints.save(state)
            bar.update(count)
    steps = np.minimum(per_epoch * np.arange(1, len(state.losses) + 1), step)
    best = jax.tree.map(jnp.asarray, state.best)
    return Trained(eqx.combine(best, predictor), steps, state.losses, state.kls)


def cross_entropy(
    predictor: Predictor, observations: Array, actions: Array | None = None
) -> Float[Array, ""]:
    """The training loss: the mean of −log q(y) over each observation y after the first.

    Here q is the predictor's distribution, given the observations before y. Missing observations do
    not count in the mean, so mark padding as missing too.

    Its matrix products have the device's default precision, which is TF32 on a GPU.
    """
    with precision("default"):
        scores = predictor.log_likelihoods(observations, actions, check=False)
    came = jnp.asarray(observations)[1:]
    missing = came == jnp.int32(MISSING) if symbol_count(predictor.memory) else jnp.isnan(came)
    entries = tuple(range(1, 1 + len(predictor.memory.observation_shape)))
    seen = jnp.count_nonzero(~missing.all(entries))
    # A missing observation has the score 0. With none missing, the factor is exactly 1.
    return -scores.mean() * (scores.size / jnp.maximum(seen, 1)).astype(scores.dtype)


def _dataset(hmm: HMM, sequences: int, length: int, key: PRNGKeyArray) -> tuple:
    """Observations and actions, a sequence to a row. Whole numbers get the smallest type."""
    small = np.min_scalar_type(max(hmm.family.n_symbols, hmm.n_actions))

    def as_rows(steps: Array) -> Array:
        return jnp.moveaxis(steps if eqx.is_inexact_array(steps) else steps.astype(small), -1, 0)

    batch = min(sequences, max(1, _SAMPLED_AT_ONCE // length))
    parts = [
        jax.tree.map(as_rows, sample(hmm, length, batch, key=part)[1:])
        for part in jax.random.split(key, -(-sequences // batch))
    ]
    return jax.tree.map(lambda *rows: jnp.concatenate(rows), *parts)


def _adam(config: TrainingConfig) -> optax.GradientTransformation:
    rate: Any = config.learning_rate
    if config.anneal and (steps := config.total_steps):
        rate = optax.warmup_cosine_decay_schedule(0, rate, steps // 20, steps)
    clip = optax.clip_by_global_norm(config.clip) if config.clip else optax.identity()
    slower = optax.masked(optax.scale(config.recurrence_rate), recurrent)
    return on_real_parts(optax.chain(clip, optax.adam(rate), slower))


def recurrent(weights: Predictor) -> Any:
    """For each of a predictor's weights, whether it is among its memory's `recurrent_weights`."""
    leaves, structure = jax.tree.flatten(weights)
    numbered = jax.tree.unflatten(structure, range(len(leaves)))
    chosen = jax.tree.leaves(numbered.memory.recurrent_weights())
    return jax.tree.map(lambda number: number in chosen, numbered)


def _batch(data: tuple, rows: Array) -> tuple:
    """Some rows of a training set, with the batch as their last axis."""

    def pick(array: Array) -> Array:
        steps = jnp.moveaxis(array[rows], 0, -1)
        return steps if eqx.is_inexact_array(steps) else steps.astype(jnp.int32)

    return jax.tree.map(pick, data)


@eqx.filter_jit
def _reached(predictor: Predictor, batch: tuple) -> list[Array]:
    """For each array of weights, whether the loss's gradient reaches it.

    We send a NaN backward. Unlike a number, it also shows where the gradient happens to be 0.
    """
    weights = learnable(predictor)
    loss, backward = jax.vjp(lambda w: cross_entropy(eqx.combine(w, predictor), *batch), weights)
    return [jnp.isnan(leaf).any() for leaf in jax.tree.leaves(backward(jnp.nan * loss))]


@eqx.filter_jit
def _steps(
    state: tuple,
    fixed: Any,
    data: tuple,
    order: Array,
    span: Array,
    decayed: tuple[bool, ...],
    scale: Array,
    config: Any,
) -> tuple[Any, Any, Array]:
    """Take the steps in `span` from some weights and Adam's state, and sum their losses."""

    def objective(weights: Any, batch: tuple) -> Array:
        leaves = itertools.compress(jax.tree.leaves(weights), decayed)
        penalty = config.weight_decay * sum((as_real(leaf) ** 2).sum() for leaf in leaves)
        return cross_entropy(eqx.combine(weights, fixed), *batch) + penalty

    def step(index: Array, carry: tuple) -> tuple:
        weights, optimizer, total = carry
        start = index % (config.train_sequences // config.batch) * config.batch
        rows = jax.lax.dynamic_slice_in_dim(order, start, config.batch)
        loss, gradient = jax.value_and_grad(objective)(weights, _batch(data, rows))
        updates, optimizer = _adam(config).update(gradient, optimizer)
        return jax.tree.map(lambda w, u: w + scale * u, weights, updates), optimizer, total + loss

    return jax.lax.fori_loop(span[0], span[1], step, (*state, jnp.zeros(())))


def _refuse_divergence(loss: float, step: int, config: TrainingConfig) -> None:
    if not math.isfinite(loss):
        raise DivergenceError(
            f"Training diverged: the loss was {loss} by step {step}. Lower `learning_rate` "
            f"(now {config.learning_rate:g}), or set `clip` (now {config.clip})."
        )
