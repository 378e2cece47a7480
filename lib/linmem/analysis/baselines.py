"""Simple predictors that need no model.

Each predictor is fitted to some sequences, and then gives the log-probability of every observation
of others, from the steps before it. To hold out the end of one long sequence, fit to its
`first_steps`, score the whole of it, and keep the later scores.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int
from scipy.special import gammaln

from linmem.errors import InputError
from linmem.model.checks import MISSING
from linmem.model.observed import Observed

# One number for each step of some sequences that are laid end to end. NaN is a missing observation.
BySteps = Float64[np.ndarray, " steps"]
Keys = Int[np.ndarray, " steps"]
Rows = Float64[np.ndarray, "steps columns"]

LONGEST_HISTORY = 8
_PRIOR_COUNTS = np.geomspace(0.25, 4_096, 8)
_SIZES = np.geomspace(0.1, 1e6, 22)
_STEPS_PER_WEIGHT = 5  # A regression on fewer steps than this is not tried.


def first_steps(sequences: Sequence[Observed], count: int) -> list[Observed]:
    """The sequences in order, cut off after this many steps in all."""
    kept = []
    for name, observations, actions in sequences:
        if count > 0:
            actions = None if actions is None else actions[:count]
            kept.append(Observed(name, observations[:count], actions))
        count -= len(observations)
    return kept


class _Tally(NamedTuple):
    """How often each of some keys occurred."""

    keys: Int[np.ndarray, " distinct"]
    counts: Int[np.ndarray, " distinct"]

    def of(self, keys: Keys) -> Keys:
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.counts[places], 0)


class _Table(NamedTuple):
    """The counts of the histories of one length, and of each history with its next symbol."""

    histories: _Tally
    continuations: _Tally
    prior_count: float


@dataclasses.dataclass(frozen=True)
class NGram:
    """Predicts a symbol by counting what followed the same few symbols, and actions, before.

    The counts after a history are blended with the prediction from a shorter history, so that
    nothing has probability 0.
    """

    n_symbols: int
    n_actions: int
    tables: dict[int, _Table]

    @property
    def history(self) -> int:
        """The number of past observations that it uses."""
        return max(self.tables, default=0)

    @property
    def title(self) -> str:
        """What it is, for a sentence."""
        return f"a table of {self.history + 1}-grams"

    def log_probabilities(self, sequences: Sequence[Observed]) -> BySteps:
        """The log-probability of each symbol of the sequences, end to end; NaN if it is missing."""
        symbols = _end_to_end(sequences).astype(np.int64)
        chances = np.full(len(symbols), 1 / self.n_symbols)
        for length, table in self.tables.items():
            keys = _history_keys(sequences, length, self.n_symbols, self.n_actions)
            followed = table.continuations.of(keys * self.n_symbols + symbols)
            chances = _blended(followed, table.histories.of(keys), chances, table.prior_count)
        return np.where(symbols == MISSING, np.nan, np.log(chances))


def fit_ngram(
    sequences: Sequence[Observed],
    n_symbols: int,
    n_actions: int = 0,
    *,
    longest: int = LONGEST_HISTORY,
) -> NGram:
    """Count the n-grams of some sequences of symbols.

    A length of history is used if it helps to predict each symbol from the counts of all the
    others. The same test sets how far its counts are trusted.

    Args:
        sequences: Symbols from 0, or `MISSING`.
        n_symbols: How many different symbols there are.
        n_actions: How many different actions there are, or 0.
        longest: The most past symbols to use. With 0, only the symbols' frequencies are fitted.
    """
    symbols = _end_to_end(sequences).astype(np.int64)
    seen = symbols != MISSING
    if not seen.any():
        raise InputError("Every observation is missing. Give sequences that hold some.")
    symbols, tables = symbols[seen], {}
    chances = np.full(len(symbols), 1 / n_symbols)
    for length in range(longest + 1):
        if ((n_symbols + 1) * max(n_actions, 1)) ** (length + 1) >= 2**63:
            break  # The keys would overflow, and such histories would never repeat anyway.
        keys = _history_keys(sequences, length, n_symbols, n_actions)[seen]
        pairs = keys * n_symbols + symbols
        histories = _Tally(*np.unique(keys, return_counts=True))
        continuations = _Tally(*np.unique(pairs, return_counts=True))
        others = continuations.of(pairs) - 1, histories.of(keys) - 1
        totals = [np.log(_blended(*others, chances, count)).sum() for count in _PRIOR_COUNTS]
        if max(totals) > np.log(chances).sum() + 1:
            prior_count = float(_PRIOR_COUNTS[np.argmax(totals)])
            tables[length] = _Table(histories, continuations, prior_count)
            chances = _blended(*others, chances, prior_count)
    return NGram(n_symbols, n_actions, tables)


def _blended(followed: Keys, occurred: Keys, shorter: BySteps, prior_count: float) -> BySteps:
    return (followed + prior_count * shorter) / (occurred + prior_count)


def _history_keys(
    sequences: Sequence[Observed], length: int, n_symbols: int, n_actions: int
) -> Keys:
    """A number for each step's action together with the symbols and actions just before it."""
    symbols, actions = _end_to_end(sequences).astype(np.int64), _actions(sequences)
    tokens = actions * (n_symbols + 1) + np.where(symbols == MISSING, n_symbols, symbols)
    keys, places = actions, _places(sequences)
    for lag in range(1, length + 1):
        # A step before the sequence began counts as a missing symbol.
        earlier = np.where(places >= lag, np.roll(tokens, lag), n_symbols)
        keys = keys * (n_symbols + 1) * max(n_actions, 1) + earlier
    return keys


class _Normal(NamedTuple):
    """A linear regression with Gaussian noise."""

    weights: Float64[np.ndarray, "inputs columns"]
    covariance: Float64[np.ndarray, "columns columns"]

    @staticmethod
    def fit(inputs: Rows, values: Rows) -> "_Normal":
        weights = np.linalg.lstsq(inputs, values)[0]
        errors = values - inputs @ weights
        covariance = errors.T @ errors / max(len(values) - len(weights), 1)
        # Without a little more variance, a constant column would have no density.
        least = 1e-10 * np.where(np.ptp(values, axis=0) > 0, values.var(0), 1)
        return _Normal(weights, covariance + np.diag(least))

    def log_probabilities(self, inputs: Rows, values: Rows) -> BySteps:
        root = np.linalg.cholesky(self.covariance)
        standard = np.linalg.solve(root, (values - inputs @ self.weights).T)
        return -0.5 * (standard**2 + np.log(2 * np.pi)).sum(0) - np.log(np.diag(root)).sum()


class _NegativeBinomial(NamedTuple):
    """A regression for the log of each count's mean. Its variance is mean + mean²/size."""

    weights: Float64[np.ndarray, "inputs columns"]
    sizes: Float64[np.ndarray, " columns"]

    @staticmethod
    def fit(inputs: Rows, values: Rows) -> "_NegativeBinomial":
        weights = np.stack([_poisson_weights(inputs, column) for column in values.T], axis=1)
        means = _means(inputs, weights)
        totals = [_log_negative_binomial(values, means, size).sum(0) for size in _SIZES]
        return _NegativeBinomial(weights, _SIZES[np.argmax(totals, axis=0)])

    def log_probabilities(self, inputs: Rows, values: Rows) -> BySteps:
        return _log_negative_binomial(values, _means(inputs, self.weights), self.sizes).sum(1)


def _means(inputs: Rows, weights: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(inputs @ weights, -30, 40))


def _poisson_weights(inputs: Rows, counts: BySteps) -> Float64[np.ndarray, " inputs"]:
    """Poisson regression by reweighted least squares. A slight penalty keeps the weights finite."""
    means, weights = counts + 0.5, np.zeros(inputs.shape[1])
    for _ in range(10):
        targets = means * np.log(means) + counts - means
        curvature = (inputs.T * means) @ inputs + 1e-2 * np.eye(len(weights))
        weights = np.linalg.lstsq(curvature, inputs.T @ targets)[0]
        means = _means(inputs, weights)
    return weights


def _log_negative_binomial(counts: Rows, means: Rows, size: float | np.ndarray) -> Rows:
    ways = gammaln(counts + size) - gammaln(size) - gammaln(counts + 1)
    return ways - size * np.log1p(means / size) - counts * np.log1p(size / means)


@dataclasses.dataclass(frozen=True)
class Autoregression:
    """Predicts measurements or counts by a regression on the last few of them, and on the action.

    Measurements get Gaussian noise. Counts get a negative binomial distribution, whose log mean is
    linear in the past values of log(1 + count). At a sequence's start and after a missing value,
    a regression on a shorter history takes over.
    """

    counts: bool
    n_actions: int
    center: Float64[np.ndarray, " columns"]
    regressions: dict[int, _Normal | _NegativeBinomial]

    @property
    def history(self) -> int:
        """The number of past observations that it uses."""
        return max(self.regressions)

    @property
    def title(self) -> str:
        """What it is, for a sentence."""
        return f"an autoregression of order {self.history}"

    def log_probabilities(self, sequences: Sequence[Observed]) -> BySteps:
        """The log-probability of each step of the sequences, end to end.

        For measurements it is a density. It is NaN if any of the step's values is missing.
        """
        found = np.full(sum(len(each.observations) for each in sequences), np.nan)
        for length, regression in self.regressions.items():
            usable, inputs, values = self._rows(sequences, length)
            found[usable] = regression.log_probabilities(inputs, values)
        return found

    def _rows(
        self, sequences: Sequence[Observed], length: int
    ) -> tuple[Bool[np.ndarray, " steps"], Rows, Rows]:
        """The steps that have a whole history of this length, and their inputs and values."""
        values = _columns(sequences) - self.center
        past = np.log1p(values) if self.counts else values
        lags = [np.roll(past, lag, axis=0) for lag in range(1, length + 1)]
        intercepts = np.eye(max(self.n_actions, 1))[_actions(sequences)]
        inputs = np.concatenate([intercepts, *lags], axis=1)
        usable = (_places(sequences) >= length) & ~np.isnan(inputs.sum(1) + values.sum(1))
        return usable, inputs[usable], values[usable]


def fit_autoregression(
    sequences: Sequence[Observed],
    n_actions: int = 0,
    *,
    counts: bool = False,
    longest: int = LONGEST_HISTORY,
) -> Autoregression:
    """Fit an autoregression, and choose its order by the Bayesian information criterion.

    Args:
        sequences: Each has a number or a vector at each step. NaN is a missing one.
        n_actions: How many different actions there are, or 0.
        counts: Whether the values are counts, and not measurements.
        longest: The most past observations to use. With 0, one distribution is fitted to them all.
    """
    columns = _columns(sequences)
    whole = columns[~np.isnan(columns).any(1)]
    if not len(whole):
        raise InputError("Every observation is missing. Give sequences that hold some.")
    center = np.zeros(whole.shape[1]) if counts else whole.mean(0)
    found = Autoregression(counts, n_actions, center, {})
    best, n_weights = np.full(len(columns), -np.inf), 0
    for length in range(longest + 1):
        usable, inputs, values = found._rows(sequences, length)
        if length and len(values) < _STEPS_PER_WEIGHT * inputs.shape[1] + values.shape[1]:
            break
        regression = (_NegativeBinomial if counts else _Normal).fit(inputs, values)
        scores = regression.log_probabilities(inputs, values)
        penalty = 0.5 * (regression.weights.size - n_weights) * np.log(len(values))
        if scores.sum() - penalty > best[usable].sum():
            found.regressions[length] = regression
            best[usable], n_weights = scores, regression.weights.size
    return found


def _end_to_end(sequences: Sequence[Observed]) -> np.ndarray:
    return np.concatenate([each.observations for each in sequences])


def _columns(sequences: Sequence[Observed]) -> Rows:
    values = _end_to_end(sequences).astype(float)
    return values.reshape(len(values), -1)


def _actions(sequences: Sequence[Observed]) -> Keys:
    """Each step's action, or 0 where there are none."""
    parts = [np.zeros(len(seen)) if acted is None else acted for _, seen, acted in sequences]
    return np.concatenate(parts).astype(np.int64)


def _places(sequences: Sequence[Observed]) -> Keys:
    """Each step's place in its own sequence, from 0."""
    return np.concatenate([np.arange(len(each.observations)) for each in sequences])
