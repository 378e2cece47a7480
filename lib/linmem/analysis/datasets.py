"""A task's sequences as NumPy arrays, and scores for predictions that were made elsewhere."""

import warnings
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float64, Int64
from scipy.special import rel_entr

from linmem.analysis.ladder import built_rungs, trained_rungs
from linmem.errors import InputError
from linmem.memory.losses import bayes_predictor
from linmem.memory.predictor import Predictor
from linmem.memory.readout import BeliefReadout
from linmem.model import checks
from linmem.model.hmm import HMM, checked, require_symbols, sample
from linmem.seeds import seed_key
from linmem.train.evaluation import Estimate

Probabilities = Float64[np.ndarray, "sequences length-1 symbols"]
_MOST_NUMBERS = 10**8
_ALIGNMENT = "predictions[:, t] is for symbol t + 1, and is made from the symbols up to t."
_EARLY = f"The predictions seem to have seen the symbols that they predict. {_ALIGNMENT}"


class Scorecard(NamedTuple):
    """How some predictions did. Printing it gives a small table.

    Attributes:
        kl: Nats lost on each symbol against the Bayes filter, with its standard error.
        kept: The share of that filter's gain over no memory that is kept; None if it gains nothing.
        rungs: The KL of each reference rung on the same sequences.
    """

    kl: Estimate
    kept: float | None
    rungs: dict[str, Estimate]

    def __str__(self) -> str:
        lines, none = [f"{'':12}{'KL':22}Gain kept"], self.rungs["none"].value
        for name, kl in ({"yours": self.kl} | self.rungs).items():
            share = "" if self.kept is None else f"{1 - kl.value / none:.1%}"
            lines.append(f"{name:12}{f'{kl.value:.2e} ± {kl.stderr or 0:.0e}':22}{share}")
        return "\n".join(lines)


class Dataset:
    """Sequences from a model, for training or testing in any framework. Here the batch comes first.

    Args:
        hmm: A model of symbols, such as one of `suite()`.
        sequences: How many.
        length: Symbols in each.
        seed: Decides them. Train and test with different seeds.

    Attributes:
        observations: Symbols from 0, shaped `(sequences, length)`.
        actions: The random action before each symbol, in the same shape; or None.
    """

    observations: Int64[np.ndarray, "sequences length"]
    actions: Int64[np.ndarray, "sequences length"] | None

    def __init__(self, hmm: HMM, sequences: int = 512, length: int = 256, *, seed: int) -> None:
        self.hmm, self.seed = checked(hmm), seed
        require_symbols(self.hmm, "A Dataset")
        if sequences < 2 or length < 2 or sequences * length > _MOST_NUMBERS:
            raise InputError(
                f"Give at least 2 sequences of 2 symbols, and at most {_MOST_NUMBERS:,} symbols. "
                "For more, use several seeds."
            )
        self._paths = jax.device_get(sample(hmm, length, sequences, key=seed_key(seed))[1:])
        self.observations, self.actions = jax.tree.map(lambda x: x.T.astype(np.int64), self._paths)

    def score(self, predictions: Any, *, train: bool = False) -> Scorecard:
        """Score probabilities of each next symbol, and warn if they look shifted or transposed.

        Args:
            predictions: Shaped `(sequences, length - 1, symbols)`. Entry `[i, t]` is for symbol
                t + 1 of sequence i. It may use the symbols up to t, and the actions up to t + 1.
                One more step at the end is ignored.
            train: Whether to train the learned rungs too, on other sequences, as references. That
                takes about a minute. Without it, the references are "none" and "kalman".

        Raises:
            InputError: They have another shape, or are not probabilities.
        """
        hmm, length, given = self.hmm, len(self._paths[0]), self._checked(predictions)
        with jax.enable_x64():
            truth = self._predict(bayes_predictor(hmm))
            filters = built_rungs(hmm, length)
            filters = {"none": filters.pop("memoryless")} | filters
            others = {
                n: self._predict(Predictor(f, BeliefReadout(hmm))) for n, f in filters.items()
            }
        if train:
            key = jax.random.fold_in(seed_key(self.seed), 2**20)
            others |= {n: self._predict(p) for n, p in trained_rungs(hmm, length, key).items()}
        kl, rungs = _kl(truth, given), {name: _kl(truth, own) for name, own in others.items()}
        if doubt := _doubt(truth, given, self._paths[0].T):
            warnings.warn(doubt, stacklevel=2)
        gain = rungs["none"].value
        return Scorecard(kl, 1 - kl.value / gain if gain > 1e-10 else None, rungs)

    def _predict(self, predictor: Predictor) -> Probabilities:
        return np.exp(np.moveaxis(np.asarray(predictor(*self._paths), float), -1, 0))

    def _checked(self, predictions: Any) -> Probabilities:
        given, (length, count) = checks.numbers("predictions", predictions), self._paths[0].shape
        shapes = [(count, steps, self.hmm.n_symbols) for steps in (length - 1, length)]
        if given.shape not in shapes:
            swapped = sorted(given.shape) in map(sorted, shapes)
            raise InputError(
                f"predictions has the shape {given.shape}. Give {shapes[0]}: sequences, steps and "
                f"symbols. {'Its axes look swapped.' if swapped else _ALIGNMENT}"
            )
        given = given[:, : length - 1]
        if np.isnan(given).any():
            raise InputError("predictions holds a NaN. Give probabilities.")
        if given.min() < 0 or abs(given.sum(-1) - 1).max() > 0.02:  # Room for bfloat16.
            raise InputError(
                "predictions does not hold probabilities that sum to 1 along the last axis. If "
                "they are logits or log-probabilities, take their softmax along that axis."
            )
        return given / given.sum(-1, keepdims=True)


def _kl(truth: Probabilities, given: Probabilities) -> Estimate:
    return Estimate.of(rel_entr(truth, given).sum(-1).mean(1))


def _doubt(truth: Probabilities, given: Probabilities, symbols: np.ndarray) -> str | None:
    """A likely mistake in how predictions are lined up, if some other way fits them far better."""
    # Honest predictions cannot know more about the next symbol than the Bayes filter does.
    logs = np.log(given + 1e-9)
    expected = (truth * logs).sum(-1, keepdims=True)
    luck = (np.take_along_axis(logs, symbols[:, 1:, None], -1) - expected).sum()
    if luck > 6 * np.sqrt((truth * (logs - expected) ** 2).sum()) + 1e-6:
        return _EARLY

    def distance(ours: Probabilities, theirs: Probabilities) -> float:
        return ((ours - theirs) ** 2).mean() if ours.size and ours.shape == theirs.shape else np.inf

    rivals = {
        _EARLY: distance(truth[:, 1:], given[:, :-1]),
        f"The predictions look one step late, or miss an alternation. {_ALIGNMENT}": distance(
            truth[:, :-1], given[:, 1:]
        ),
        "The first two axes look swapped. Give sequences, steps and symbols.": distance(
            truth, given.swapaxes(0, 1)
        ),
    }
    best = min(rivals, key=rivals.__getitem__)
    as_given, constant = distance(truth, given), truth.var((0, 1)).mean()
    return best if rivals[best] < 0.5 * min(as_given, constant) else None
