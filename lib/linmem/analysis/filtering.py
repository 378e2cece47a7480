"""Filtering a user's sequences, of any number and length, in float64 and in bounded memory."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float64, Int

from linmem.analysis.sampling import LENGTH
from linmem.analysis.tuning import tuned_delta, tuned_linearization
from linmem.errors import InputError, expect, unknown
from linmem.memory.alf import ALF
from linmem.memory.base import Memory, check_takes, fresh, run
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


class Filtered(NamedTuple):
    """What a filter made of a sequence.

    Attributes:
        name: The sequence's.
        beliefs: One after each observation. From an impossible observation on, they are all zeros.
        decoded: The most probable state in each, or −1 where there is none.
        log_likelihood: The sum of the log-probabilities that the filter gave to each observation
            before seeing it. The Bayes filter's is the sequence's true log-likelihood.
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
    """Do what `linmem filter` does, and keep all the beliefs.

    Args:
        hmm: The model.
        sequences: As `read_sequences` gives them.
        memory: "bayes", "linearized", "exact", "alf" or "kalman"; or any filter of your own.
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
    """The mean length of the sequence that a symbol is in, rounded to a power of two."""
    remedy = "Give a list of `Observed` sequences, as `read_sequences(data, hmm)` does."
    expect(sequences, Sequence, remedy)
    for each in sequences:
        expect(each, Observed, remedy)
    lengths = np.array([1, *(np.size(each.observations) for each in sequences)], float)
    return 2 ** round(np.log2(lengths @ lengths / lengths.sum()))


def make_filter(hmm: HMM, name: str | Memory, length: int = LENGTH) -> Memory:
    """A float64 filter by name. α* and δ are tuned on samples, for sequences of this length."""
    expect(name, str | Memory, f"Give a filter, or one of {', '.join(MEMORIES)}.")
    with jax.enable_x64():
        match name:
            case Memory():
                check_takes(name, hmm, "The filter")
                return jax.tree.map(lambda x: x.astype(float) if x.dtype.kind == "f" else x, name)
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


def stream(hmm: HMM, sequences: Sequence[Observed], memory: Memory) -> Iterator[Piece]:
    """Filter the sequences end to end, in blocks of one size, so that nothing compiles twice."""
    symbols, actions, starts = _end_to_end(hmm, sequences)
    total, sequence, so_far = len(symbols), 0, 0.0
    size = min(1 << max(total - 1, 15).bit_length(), max(16, _NUMBERS_AT_ONCE // hmm.n_states))
    before, state, tables = host_log(hmm.initial), None, _symbol_tables(hmm)
    for at in range(0, total, size):
        here = slice(at, min(at + size, total))
        begins = np.zeros(size, bool)
        begins[starts[slice(*np.searchsorted(starts, (at, here.stop)))] - at] = True
        block = [x if x is None else np.resize(x[here], size) for x in (symbols, actions)]
        with jax.enable_x64():  # The last block is filled with repeats, which are never read.
            state = fresh(memory, 1) if state is None or begins[0] else state
            resets = begins if begins[1:].any() else None  # None allows a fast path.
            *inputs, resets = jax.tree.map(lambda x: x[:, None], (*block, resets))
            logits, state = run(memory, *inputs, resets=resets, state=state, check=False)
        beliefs, log_beliefs = _normalized(np.asarray(logits)[..., 0])
        gains = _gains(beliefs, log_beliefs, before, tables, block[0], block[1], begins)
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
                f"{piece.start + step + 1}: no state that the model can be in emits that symbol. "
                "Check the symbol, and the model's zeros."
            )


def _end_to_end(hmm: HMM, sequences: Sequence[Observed]) -> tuple[np.ndarray, Any, np.ndarray]:
    if not sequences:
        raise InputError("There are no sequences. Give one or more.")
    for name, observations, actions in sequences:
        if np.ndim(observations) != 1 or len(observations) == 0:
            raise InputError(f"The sequence {name!r} is empty or not flat. Give a list of symbols.")
        if np.shape(actions) != (np.shape(observations) if hmm.n_actions else ()):
            checks.action_indices(actions, hmm.n_actions, np.shape(observations))
    symbols = _joined("symbol", [each.observations for each in sequences], hmm.n_symbols)
    actions = None
    if hmm.n_actions:
        actions = _joined("action", [each.actions for each in sequences], hmm.n_actions)
    return symbols, actions, np.cumsum([0, *(len(each.observations) for each in sequences)])


def _joined(kind: str, parts: list, count: int) -> np.ndarray:
    """Checked symbols or actions. Those from a reader need no conversion, and no further copy."""
    parts, may_miss = [checks.unmasked(part) for part in parts], kind == "symbol"
    whole = np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0])
    if whole.dtype == np.int32 and whole.max() < count:
        least = whole.min(initial=0, where=whole != MISSING if may_miss else True)
        if least >= 0:
            return whole
    return np.asarray(checks.indices(kind, whole, count, may_miss=may_miss))


def _symbol_tables(hmm: HMM) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each symbol's probability after each state, its log, and that at a sequence's start.

    The last axis runs over the symbols under each action in turn.
    """
    shape = (-1, hmm.n_states, hmm.n_symbols)
    product, scale = hmm.transition @ hmm.emission, 2.0**510  # Or two tiny factors would give 0.
    scaled = host_log(scale * hmm.transition @ (scale * hmm.emission)) - 2 * np.log(scale)
    ahead = np.where(product > 1e-290, host_log(product), scaled).reshape(shape)
    first = ahead if hmm.transition_first else host_log(hmm.emission).reshape(shape)
    opening = np.logaddexp.reduce(host_log(hmm.initial)[:, None] + first, 1)
    ahead = np.concatenate(ahead, axis=1)
    return np.exp(ahead), ahead, opening


def _normalized(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Beliefs and their logs, which are 0 and −∞ where every logit is −∞."""
    logits = np.array(logits.T, order="C")  # NumPy is quickest along a long last axis.
    logits -= np.maximum(logits.max(0), np.finfo(float).min)
    beliefs = np.exp(logits)
    total = np.maximum(beliefs.sum(0), 1)
    beliefs /= total
    logits -= np.log(total)
    return beliefs.T, logits.T


def _gains(
    beliefs: np.ndarray,
    log_beliefs: np.ndarray,
    before: np.ndarray,
    tables: tuple,
    symbols: Any,
    actions: Any,
    begins: np.ndarray,
) -> np.ndarray:
    """The log-probability that was given to each symbol. `before` is the last log-belief."""
    ahead, log_ahead, opening = tables
    columns = np.maximum(symbols, 0) + (0 if actions is None else actions * opening.shape[1])
    chances = np.zeros(len(symbols))
    np.einsum("st,st->t", beliefs.T[:, :-1], ahead.take(columns[1:], axis=1), out=chances[1:])
    gains = host_log(chances)
    # The first symbol's is summed in logs, and so is any that may have underflowed.
    small = np.flatnonzero(chances < 1e-280)
    previous = np.concatenate([before[None], log_beliefs[small[1:] - 1]])
    gains[small] = np.logaddexp.reduce(previous + log_ahead.T[columns[small]], axis=1)
    gains[begins] = opening.take(columns[begins])
    gains[symbols == MISSING] = 0
    return gains
