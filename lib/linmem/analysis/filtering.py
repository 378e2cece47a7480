"""Filtering a user's sequences, of any number and length, in float64 and in bounded memory."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float64, Int

from linmem.analysis.likelihoods import Scorer
from linmem.analysis.sampling import LENGTH
from linmem.analysis.tuning import tuned_delta, tuned_linearization
from linmem.errors import InputError, expect, unknown
from linmem.memory.alf import ALF
from linmem.memory.base import Memory, check_takes, fresh, n_features, run
from linmem.memory.bayes import BayesFilter
from linmem.memory.exact import ExactLinearFilter
from linmem.memory.kalman import KalmanFilter
from linmem.model import checks
from linmem.model.checks import MISSING
from linmem.model.hmm import HMM, checked
from linmem.model.observed import Observed
from linmem.model.zeros import host_log

MEMORIES = ("bayes", "linearized", "linear_filter", "exact", "alf", "kalman")
_NUMBERS_AT_ONCE = 2**17
_GIVE_A_FILTER = (
    f"Give one of {', '.join(MEMORIES)}, or a filter such as `BayesFilter(hmm)`. To get a "
    "network's features use `linmem.run`, and to score a `Predictor` use its `log_likelihoods`."
)


class Filtered(NamedTuple):
    """What a filter made of a sequence.

    Attributes:
        name: The sequence's.
        beliefs: One after each observation. From an impossible observation on, they are all zeros.
        decoded: The most probable state in each, or −1 where there is none.
        log_likelihood: The sum of the log-probabilities that the filter gave to each observation
            before seeing it. The Bayes filter's is the sequence's true log-likelihood. For
            measurements, these are the logs of densities.
    """

    name: str
    beliefs: Float64[np.ndarray, "time states"]
    decoded: Int[np.ndarray, " time"]
    log_likelihood: float


class Piece(NamedTuple):
    """Consecutive steps of one sequence, from step `start`, with the log-likelihood after each."""

    sequence: int
    start: int
    beliefs: Float64[np.ndarray, "time states"]
    log_beliefs: Float64[np.ndarray, "time states"]
    log_likelihoods: Float64[np.ndarray, " time"]


def filter_sequences(
    hmm: HMM, sequences: Sequence[Observed], memory: str | Memory = "bayes"
) -> list[Filtered]:
    """Follow the hidden state through some sequences, as `linmem filter` does.

    A *belief* is the filter's probability for each state, given the observations so far. This
    function returns the belief after every observation, and each sequence's log-likelihood.

    Args:
        hmm: The model.
        sequences: A list of `Observed` sequences, as `read_sequences` gives.
        memory: "bayes", "linearized", "exact", "alf" or "kalman"; or any filter of your own.

    Raises:
        InputError: An observation does not suit the model, or the memory is not a filter.
    """
    hmm = checked(hmm)
    found, pieces = [], stream(hmm, sequences, make_filter(hmm, memory, typical_length(sequences)))
    for index, group in itertools.groupby(pieces, lambda piece: piece.sequence):
        sequence, own = sequences[index], list(group)
        beliefs = np.concatenate([piece.beliefs for piece in own])
        decoded = np.where(beliefs.any(1), beliefs.argmax(1), -1)
        found.append(Filtered(sequence.name, beliefs, decoded, float(own[-1].log_likelihoods[-1])))
    return found


def typical_length(sequences: Sequence[Observed]) -> int:
    """The mean length of the sequence that an observation is in, rounded to a power of two."""
    remedy = "Give a list of `Observed` sequences, as `read_sequences(data, hmm)` does."
    expect(sequences, Sequence, remedy)
    for each in sequences:
        expect(each, Observed, remedy)
    lengths = np.array([1, *(_length(each) for each in sequences)], float)
    return 2 ** round(np.log2(lengths @ lengths / lengths.sum()))


def _length(sequence: Observed) -> int:
    try:
        return len(sequence.observations)
    except TypeError:  # A single number has no length.
        return 0


def make_filter(hmm: HMM, name: str | Memory, length: int = LENGTH) -> Memory:
    """A float64 filter by name. α* and δ are tuned on samples, for sequences of this length."""
    expect(name, str | Memory, _GIVE_A_FILTER)
    with jax.enable_x64():
        match name:
            case Memory():
                _check_filter(name, hmm)
                return jax.tree.map(_in_float64, name)
            case "bayes":
                return BayesFilter(hmm)
            case "linearized" | "linear_filter":  # The book's tables use the second name.
                return tuned_linearization(hmm, length, 0)[0]
            case "exact":
                return ExactLinearFilter(hmm)
            case "kalman":
                return KalmanFilter(hmm, length)
            case "alf":
                ALF(hmm, 1.0)  # Refuses a model outside the theorems, before the search.
                return ALF(hmm, tuned_delta(hmm, length, 0) or 1.0, rescaled=True)
    raise unknown("memory", name, MEMORIES)


def _in_float64(leaf: Any) -> Any:
    return leaf.astype(float) if eqx.is_array(leaf) and leaf.dtype.kind == "f" else leaf


def _check_filter(memory: Memory, hmm: HMM) -> None:
    """Raise `InputError` unless a memory's features are logits over this model's states."""
    if not memory.is_filter:
        raise InputError(
            f"{type(memory).__name__} is not a filter: its features are not beliefs about the "
            f"hidden states. {_GIVE_A_FILTER} If a class of your own does give a logit for each "
            "state, set `is_filter = True` in it."
        )
    check_takes(memory, hmm, "The filter")
    if (count := n_features(memory)) != hmm.n_states:
        raise InputError(
            f"The filter has {count} states, but the model has {hmm.n_states}. Build it for this "
            "model."
        )


def stream(hmm: HMM, sequences: Sequence[Observed], memory: Memory) -> Iterator[Piece]:
    """Filter the sequences end to end, in blocks of one size, so that nothing compiles twice."""
    observations, actions, starts = _end_to_end(hmm, sequences)
    total, sequence, so_far = len(observations), 0, 0.0
    widest = hmm.n_states * observations[0].size  # The numbers in one step's log-likelihoods.
    size = min(1 << max(total - 1, 15).bit_length(), max(16, _NUMBERS_AT_ONCE // widest))
    before, state, score = host_log(hmm.initial), None, Scorer(hmm)
    for at in range(0, total, size):
        here = slice(at, min(at + size, total))
        begins = np.zeros(size, bool)
        begins[starts[slice(*np.searchsorted(starts, (at, here.stop)))] - at] = True
        seen = np.resize(observations[here], (size, *observations.shape[1:]))
        taken = None if actions is None else np.resize(actions[here], size)
        with jax.enable_x64():  # The last block is filled with repeats, which are never read.
            state = fresh(memory, 1) if state is None or begins[0] else state
            resets = begins if begins[1:].any() else None  # None allows a fast path.
            *inputs, resets = jax.tree.map(lambda x: x[..., None], (seen, taken, resets))
            logits, state = run(memory, *inputs, resets=resets, state=state, check=False)
        beliefs, log_beliefs = _normalized(np.asarray(logits)[..., 0])
        gains = score(beliefs.T, log_beliefs.T, before, seen, taken, begins)
        before = log_beliefs[-1]
        while sequence < len(sequences) and starts[sequence] < here.stop:
            first, end = max(starts[sequence], at), min(starts[sequence + 1], here.stop)
            own = slice(first - at, end - at)
            running = so_far + np.cumsum(gains[own])
            step = int(first - starts[sequence])
            yield Piece(sequence, step, beliefs[own], log_beliefs[own], running)
            if end < starts[sequence + 1]:
                so_far = running[-1]
                break
            sequence, so_far = sequence + 1, 0.0


def refuse_impossible(piece: Piece, sequences: Sequence[Observed]) -> None:
    """Raise `InputError` if an observation in this piece left no state possible."""
    if piece.log_likelihoods[-1] == -np.inf:
        for step in np.flatnonzero(piece.log_beliefs.max(1) == -np.inf)[:1]:
            raise InputError(
                f"The sequence {sequences[piece.sequence].name!r} is impossible at step "
                f"{piece.start + step + 1}: no state that the model can be in emits that "
                "observation. Check the observation, and the zeros in the model."
            )


def _end_to_end(hmm: HMM, sequences: Sequence[Observed]) -> tuple[np.ndarray, Any, np.ndarray]:
    if not sequences:
        raise InputError("There are no sequences. Give one or more.")
    one = hmm.family.observation_shape
    for name, observations, actions in sequences:
        shape = np.shape(observations)
        if not shape or not shape[0] or shape[1:] != one:
            wanted = f"a row of {np.prod(one)} numbers" if one else "one symbol or number"
            raise InputError(
                f"The sequence {name!r} is empty or has the wrong shape, {shape}. Give {wanted} "
                "for each step."
            )
        if np.shape(actions) != (shape[:1] if hmm.n_actions else ()):
            checks.action_indices(actions, hmm.n_actions, shape[:1])
    if hmm.has_symbols:
        seen = _joined("symbol", [each.observations for each in sequences], hmm.n_symbols)
    else:
        seen = _joined_numbers(hmm, sequences)
    actions = None
    if hmm.n_actions:
        actions = _joined("action", [each.actions for each in sequences], hmm.n_actions)
    return seen, actions, np.cumsum([0, *(len(each.observations) for each in sequences)])


def _joined(kind: str, parts: list, count: int) -> np.ndarray:
    """Checked symbols or actions. Those from a reader need no conversion, and no further copy."""
    parts, may_miss = [checks.unmasked(part) for part in parts], kind == "symbol"
    whole = np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0])
    if whole.dtype == np.int32 and whole.max() < count:
        least = whole.min(initial=0, where=whole != MISSING if may_miss else True)
        if least >= 0:
            return whole
    return np.asarray(checks.indices(kind, whole, count, may_miss=may_miss))


def _joined_numbers(hmm: HMM, sequences: Sequence[Observed]) -> np.ndarray:
    """Checked measurements or counts. They are checked in pieces, since a check makes copies."""
    parts = [checks.unmasked(each.observations, np.nan) for each in sequences]
    whole = np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0])
    with jax.enable_x64():
        try:
            for at in range(0, len(whole), _NUMBERS_AT_ONCE):
                hmm.family.check(whole[at : at + _NUMBERS_AT_ONCE])
        except InputError:
            for name, observations, _ in sequences:  # Find the sequence, and the place in it.
                try:
                    hmm.family.check(observations)
                except InputError as error:
                    raise InputError(f"In the sequence {name!r}: {error}") from None
            raise
    return whole.astype(float, copy=False)


def _normalized(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Beliefs and their logs, which are 0 and −∞ where every logit is −∞."""
    logits = np.array(logits.T, order="C")  # NumPy is quickest along a long last axis.
    logits -= np.maximum(logits.max(0), np.finfo(float).min)
    beliefs = np.exp(logits)
    total = np.maximum(beliefs.sum(0), 1)
    beliefs /= total
    logits -= np.log(total)
    return beliefs.T, logits.T
