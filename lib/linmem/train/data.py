"""Plain data as a task: sequences that come with no model, split into three parts.

A predictor learns from the *training* part, the *validation* part chooses among predictors, and
the *test* part scores them. Predictors see *windows*, which are stretches of one length.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Float64, Int, PRNGKeyArray, Shaped

from linmem.errors import InputError, expect, unknown
from linmem.memory.base import Memory, symbol_count
from linmem.memory.predictor import Predictor
from linmem.model import checks
from linmem.model.emissions import Emission, Gaussian, Poisson, Symbols
from linmem.model.observed import Observed

Part = Literal["training", "validation", "test"]
Places = Int[np.ndarray, " count"]  # Steps of all the sequences, when those are laid end to end.

SHARES: dict[Part, tuple[float, float]] = {
    "training": (0.0, 0.6),
    "validation": (0.6, 0.8),
    "test": (0.8, 1.0),
}
_KINDS = "symbols", "counts", "measurements"
_LONG = 0.05  # A sequence that has more than this share of all the steps is split in time.
_TYPICAL = 128
WINDOWS_AT_ONCE = 64


class Windows(NamedTuple):
    """Held-out windows, one to a row, and which of their steps after the first are scored."""

    observations: Shaped[np.ndarray, "windows length *shape"]
    actions: Int[np.ndarray, "windows length"] | None
    scored: Bool[np.ndarray, "windows length-1"]


@dataclasses.dataclass(init=False, eq=False, repr=False)
class Data:
    """Sequences with no model, as a task for `sweep`, `rung` and `train_predictor`.

    Those also take what `read_sequences` returns, and make this of it. About 60% of the steps are
    for training, 20% for validation and 20% for the test. A sequence that has over a twentieth of
    all the steps is split in time, in that order. Shorter ones go whole to one part each, in a
    shuffled order. The split is the same for every seed.

    Args:
        sequences: What `read_sequences` returns, or any list of `Observed` sequences.
        kind: "symbols", "counts" or "measurements". Only a list of your own needs it.

    Attributes:
        kind: One of those three.
        n_symbols: The number of symbols, or 0 for counts and measurements.
        n_actions: The number of actions, or 0.
    """

    kind: str
    n_symbols: int
    n_actions: int
    observations: Shaped[np.ndarray, "steps *shape"]
    actions: Int[np.ndarray, " steps"] | None
    lengths: Int[np.ndarray, " sequences"]

    def __init__(self, sequences: Sequence[Observed], kind: str | None = None) -> None:
        if not is_data(sequences):
            raise InputError("Give sequences as `read_sequences(path_or_array)` returns them.")
        self.kind = kind or getattr(sequences, "kind", "")
        if not self.kind:
            raise InputError('Say what the sequences hold, as in `Data(sequences, "symbols")`.')
        if self.kind not in _KINDS:
            raise unknown("kind of data", self.kind, _KINDS)
        missing = checks.MISSING if self.kind == "symbols" else np.nan
        seen = [np.asarray(checks.unmasked(each.observations, missing)) for each in sequences]
        if len({each.shape[1:] for each in seen}) > 1 or not 0 < seen[0].ndim <= 2:
            raise InputError("Give every sequence the shape (time,), or all (time, entries).")
        self.lengths, values = np.array([len(each) for each in seen]), np.concatenate(seen)

        self.n_symbols, self.n_actions, self.actions = 0, 0, None
        if self.kind == "symbols":
            names = getattr(sequences, "symbols", ())
            self.observations, self.n_symbols = _indices("symbol", values, len(names))
        else:
            (checks.counts if self.kind == "counts" else checks.measurements)(values)
            self.observations = values.astype(float)
        if any(each.actions is not None for each in sequences):
            if [np.shape(each.actions) for each in sequences] != [(len(each),) for each in seen]:
                raise InputError("Give one action for each observation, in every sequence.")
            taken = np.concatenate([each.actions for each in sequences])
            names = getattr(sequences, "actions", ())
            self.actions, self.n_actions = _indices("action", taken, len(names))

    def __repr__(self) -> str:
        return f"<Data: {len(self.observations):,} steps of {self.kind}>"

    @property
    def family(self) -> Emission:
        """What is observed, for an `Encoder` or a `DensityReadout`. It is no model of the data.

        For counts and measurements it has a state at each of some training observations, so that
        its examples are spread as the data are.
        """
        if self.n_symbols:
            return Symbols(np.full((1, self.n_symbols), 1 / self.n_symbols))
        values = np.concatenate([each.observations for each in self.part("training")])
        if np.isnan(values).all(0).any():
            raise InputError("A column has no value in the training part. Leave that column out.")
        typical = np.nanquantile(values, (np.arange(_TYPICAL) + 0.5) / _TYPICAL, axis=0)
        if self.kind == "counts":
            return Poisson(typical)
        spread = typical.std(0)
        if (100 * np.spacing(np.float32(abs(typical).max(0))) > spread)[spread > 0].any():
            raise InputError(
                "The measurements vary too little for their size, and float32 would round the "
                "differences away. Subtract their mean."
            )
        variances = np.where(spread > 0, spread / 100, 1) ** 2
        return Gaussian(typical, np.broadcast_to(variances, typical.shape))

    def check(self, memory: Memory, name: str) -> None:
        """Raise `InputError` unless a memory takes these observations and actions."""
        expect(memory, Memory, f"{name} must be a memory, such as a `GRU`.")
        takes = symbol_count(memory), tuple(memory.observation_shape), memory.n_actions
        has = self.n_symbols, self.observations.shape[1:], self.n_actions
        if takes != has:
            wording = "{} symbols, observations shaped {} and {} actions"
            raise InputError(
                f"{name} takes {wording.format(*takes)}, but the data have {wording.format(*has)}. "
                "Build it for these data."
            )

    def part(self, part: Part) -> list[Observed]:
        """The stretches of the sequences that are in one part."""
        _, starts, stops = self._spans(part)
        return [
            Observed(
                part, self.observations[own], None if self.actions is None else self.actions[own]
            )
            for own in map(slice, starts, stops)
        ]

    def training_set(self, count: int, length: int, key: PRNGKeyArray) -> tuple:
        """Observations and actions of windows at random places in the training part, as rows."""
        _, starts, stops = self._spans("training")
        length, sizes = self._window_length(length), stops - starts
        generator = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        weights = np.maximum(sizes, length)  # A short stretch fills a window, with its padding.
        chosen = generator.choice(len(sizes), count, p=weights / weights.sum())
        offsets = generator.integers((sizes[chosen] - length).clip(0), endpoint=True)
        return jax.device_put(self._cut(starts[chosen] + offsets, stops[chosen], length))

    def held_out(self, part: Part, count: int, length: int) -> Windows:
        """Windows that score each observation of a part once, or `count` evenly spread ones.

        Each overlaps the one before by half, and that half only fills the memory. So an observation
        is predicted from at least half a window of its past, where it has that much, even if that
        past is in an earlier part. A sequence's first observation is not predicted.
        """
        origins, starts, stops = self._spans(part)
        length = self._window_length(length)
        overlap, stride = length // 2, length - length // 2
        firsts = np.maximum(origins, starts - overlap)
        counts = 1 + np.ceil((stops - firsts - length).clip(0) / stride).astype(int)
        span = np.repeat(np.arange(len(counts)), counts)
        number = np.arange(len(span)) - (counts.cumsum() - counts)[span]
        kept = np.linspace(0, len(span) - 1, min(count, len(span))).round().astype(int)
        span, number = span[kept], number[kept]

        begins = firsts[span] + stride * number
        observations, actions = self._cut(begins, stops[span], length)
        unscored = np.where(number > 0, overlap, starts[span] - begins)
        missing = observations == checks.MISSING if self.n_symbols else np.isnan(observations)
        seen = ~missing.reshape(len(begins), length, -1).all(2)
        return Windows(
            observations, actions, (seen & (np.arange(length) >= unscored[:, None]))[:, 1:]
        )

    def validate(
        self, predictor: Predictor, count: int, length: int, key: PRNGKeyArray
    ) -> tuple[float, float]:
        """The validation loss, and NaN for the KL, which would need a model."""
        return float(losses(predictor, self.held_out("validation", count, length)).mean()), np.nan

    def _spans(self, part: Part) -> tuple[Places, Places, Places]:
        """For each stretch in a part: where its sequence begins, where it starts, and its end."""
        (low, high), lengths = SHARES[part], self.lengths
        is_long = lengths > _LONG * lengths.sum()
        order = np.random.default_rng(0).permutation(np.flatnonzero(~is_long))
        before = np.zeros(len(lengths))  # The share of the short sequences' steps before each.
        before[order] = (lengths[order].cumsum() - lengths[order]) / max(lengths[order].sum(), 1)
        starts = np.where(is_long, low * lengths, 0).astype(int)
        stops = np.where(is_long, high, (low <= before) & (before < high)) * lengths
        stops = stops.astype(int)
        useful = stops > np.maximum(starts, 1)
        if not useful.any():
            raise InputError(
                f"The {part} part has nothing to predict. Give more or longer sequences."
            )
        origins = (lengths.cumsum() - lengths)[useful]
        return origins, origins + starts[useful], origins + stops[useful]

    def _window_length(self, length: int) -> int:
        return min(length, int(self.lengths.max()))

    def _cut(self, begins: Places, stops: Places, length: int) -> tuple:
        """Windows of observations and actions. Past a stop, the observations are missing."""
        is_padding = np.arange(length) >= (stops - begins)[:, None]

        def cut(steps: np.ndarray, padding: float) -> np.ndarray:
            steps = np.concatenate([steps, steps[:length]])
            views = np.lib.stride_tricks.sliding_window_view(steps, length, axis=0)
            rows = np.moveaxis(views, -1, 1)[begins]
            rows[is_padding] = padding
            return rows

        observations = cut(self.observations, checks.MISSING if self.n_symbols else np.nan)
        return observations, None if self.actions is None else cut(self.actions, 0)


def is_data(task: Any) -> bool:
    """Whether this is a list of one or more `Observed` sequences."""
    return isinstance(task, list) and bool(task) and all(isinstance(x, Observed) for x in task)


def as_task(task: Any) -> Any:
    """A list of sequences as `Data`. Any other task is returned as it is."""
    return Data(task) if is_data(task) else task


def _indices(kind: str, values: np.ndarray, named: int) -> tuple[np.ndarray, int]:
    """Checked symbols or actions, and how many different ones there can be."""
    if values.ndim > 1:
        raise InputError(f"Give one {kind} at each step, in sequences shaped (time,).")
    limit = named or np.iinfo(np.int32).max
    values = np.asarray(checks.indices(kind, values, limit, may_miss=kind == "symbol"))
    return values, named or int(values.max(initial=0)) + 1


def losses(predictor: Predictor, windows: Windows) -> Float64[np.ndarray, " scored"]:
    """−log of the probability, or density, that a predictor gives to each scored observation."""
    if not windows.scored.any():
        raise InputError("Every held-out observation is missing. Give sequences that hold more.")
    count = len(windows.scored)
    # The last batch is filled up with repeats, so that only one shape is compiled.
    batches = np.resize(np.arange(count), (-(-count // WINDOWS_AT_ONCE), WINDOWS_AT_ONCE))
    found = []
    for rows in batches:
        actions = None if windows.actions is None else windows.actions[rows].T
        scores = window_scores(predictor, np.moveaxis(windows.observations[rows], 0, -1), actions)
        found.append(np.asarray(scores).T)
    return -np.concatenate(found, dtype=np.float64)[:count][windows.scored]


@eqx.filter_jit
def window_scores(
    predictor: Predictor, observations: Any, actions: Any
) -> Float[Array, "length-1 windows"]:
    """`Predictor.log_likelihoods` for a batch of windows, without TF32 on a GPU."""
    with jax.default_matmul_precision("highest"):
        return predictor.log_likelihoods(observations, actions, check=False)
