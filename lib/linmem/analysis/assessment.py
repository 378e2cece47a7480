"""Is a linear memory enough for a given model? The measurements behind `linmem assess`."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from linmem.analysis.advice import (
    ENOUGH,
    FAILED_PLANNER,
    NEGLIGIBLE,
    TITLES,
    Evidence,
    Verdict,
    planner_failed,
    recommend,
)
from linmem.analysis.filtering import Observed, refuse_impossible, stream, typical_length
from linmem.analysis.ladder import Ladder, check_trainable, climb
from linmem.analysis.lengths import data_length, telling_start
from linmem.analysis.sampling import affordable, longest
from linmem.analysis.scoring import Samples, prediction_samples, return_samples
from linmem.analysis.stakes import game_evidence
from linmem.analysis.tuning import tuned_delta, tuned_linearization
from linmem.errors import InputError
from linmem.memory.alf import ALF
from linmem.memory.base import Memory
from linmem.memory.bayes import BayesFilter
from linmem.memory.exact import ExactLinearFilter
from linmem.memory.kalman import KalmanFilter, kalman_fault
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.memoryless import MemorylessFilter, PossibleStates
from linmem.model.backbone import Backbone, alf_fault, backbone, exact_filter_fault
from linmem.model.environment import Environment, check_matrices
from linmem.model.hmm import HMM, checked
from linmem.seeds import seed_key
from linmem.theory.bounds import bound_fault
from linmem.theory.delta import xi
from linmem.train.evaluation import Estimate
from linmem.train.linearization import Linearization
from linmem.train.point_based import PointBasedPlanner
from linmem.train.yardsticks import random_return, visible_return

__all__ = ["ENOUGH", "TITLES", "Assessment", "FilterAssessment", "OnSequences", "assess"]

_MOST_ROUNDS = 16


class FilterAssessment(NamedTuple):
    """Whether a filter's conditions hold and why, and the filter and its scores if it can run."""

    applies: bool
    reason: str
    filter: Memory | None = None
    decoding_error: Estimate | None = None
    kl: Estimate | None = None


class OnSequences(NamedTuple):
    """A filter's log-likelihood of the user's sequences, and how often it decodes as Bayes does."""

    log_likelihood: float
    agreement: float


@dataclasses.dataclass(frozen=True)
class Assessment:
    """What `assess` found. `report` words it, and `report_data` gives it as the command's JSON.

    Attributes:
        hmm: The model.
        backbone: Its nearest deterministic transitions, and ε.
        theorems: For each, the condition that the model fails, or None if it applies.
        memories: An entry for "bayes", "linearized", "exact", "alf" and "memoryless".
        linearization: α*, and whether its search converged.
        delta: ALF's best δ, if ALF can run.
        xi: ξ, where it is defined.
        sampled: The number and the length of the sequences that the scores come from.
        on_sequences: Each filter's scores on the user's sequences, if there were any.
        recommendation: A sentence or two on which memory to use.
        settled: Whether that advice holds across three standard errors, and whatever rewards were
            too rare to sample. If not, it is "Undecided".
        ablations: If the model rules states out, "possible_states" (that record alone) and
            "linearized_alone" (the linearized filter without it).
        returns: For a game, a planner's return on each filter, and the "random" and "visible" ones.
        played: The number and the length of the episodes that those come from.
        kalman: The Kalman filter's entry.
        ladder: How the trained rungs did, if they were asked for.
    """

    hmm: HMM
    backbone: Backbone
    theorems: dict[str, str | None]
    memories: dict[str, FilterAssessment]
    linearization: Linearization
    delta: float | None
    xi: float | None
    sampled: tuple[int, int]
    on_sequences: dict[str, OnSequences]
    recommendation: str
    settled: bool
    ablations: dict[str, FilterAssessment]
    returns: dict[str, Estimate]
    played: tuple[int, int] | None
    kalman: FilterAssessment
    ladder: Ladder | None = None

    @property
    def filters(self) -> dict[str, FilterAssessment]:
        """Every entry by name: the `memories`, "kalman" and the `ablations`."""
        *built, none = self.memories.items()
        return dict([*built, ("kalman", self.kalman), none]) | self.ablations

    def kept(self, name: str, metric: str) -> float | None:
        """A filter's share of what Bayes gains over no memory; None if that gain is negligible."""
        three = "bayes", name, "memoryless"
        bayes, own, none = (getattr(self.filters[each], metric).value for each in three)
        return (none - own) / (none - bayes) if none - bayes > NEGLIGIBLE[metric] else None


def assess(
    hmm: HMM | Environment,
    sequences: Sequence[Observed] = (),
    *,
    length: int | None = None,
    seed: int = 0,
    train: bool = False,
    keep: float = ENOUGH,
) -> Assessment:
    """Tune each linear filter for a model, and score it beside the Bayes filter and no memory.

    All of it is done in float64 on sequences sampled from the model, under uniformly random actions
    if it has any. Tuning and scoring use different sequences. Sampling goes on until the advice is
    settled, or its budget is spent.

    Args:
        hmm: The model. For an `Environment`, the advice goes by the return of a planner, and the
            filters are tuned for the length of an episode.
        sequences: Observed sequences on which to score the filters too.
        length: Symbols in each sampled sequence. The default is the length of the `sequences`, or
            512 without any. If memory gains nothing over that default, but does at the start of a
            sequence, as in a chain that is soon absorbed, the start is judged instead.
        seed: Decides the samples. It is from 0 to 2³² − 1.
        train: Whether to train the ladder's rungs too, in JAX's precision: as predictors, which
            takes a minute or two, or as agents in a game, which takes some more.
        keep: The share of the Bayes filter's gain over no memory that counts as enough.
    """
    game, hmm = (hmm, hmm.hmm) if isinstance(hmm, Environment) else (None, checked(hmm))
    if game:
        check_matrices(game)
    typical_length(sequences)  # Refuses anything else, before the work.
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to {2**32 - 1:,}.")
    lengths, is_chosen = [np.size(each.observations) for each in sequences], length is not None
    length = data_length(hmm, lengths) if length is None else length
    if length < 2:
        raise InputError(f"The length is {length}. Give 2 or more.")
    if not 0 < keep < 1:
        raise InputError(f"keep is {keep}. Give a share between 0 and 1, such as 0.9.")
    if train:
        check_trainable(hmm)
    if length > longest(hmm):
        length = longest(hmm)
        warnings.warn(f"To fit in memory, sampled sequences are cut to {length:,}.", stacklevel=2)
    if game and game.episode_length > longest(hmm):
        raise InputError(f"To fit in memory, give episodes of at most {longest(hmm):,} steps.")
    with jax.enable_x64():
        horizon = game.episode_length if game else length
        linearized, fit = tuned_linearization(hmm, horizon, seed)
        delta, theorems = tuned_delta(hmm, horizon, seed), _theorems(hmm)
        _, inexact, fault = theorems.values()
        exact = None if inexact else ExactLinearFilter(hmm)
        alf = None if delta is None else ALF(hmm, delta, rescaled=True, strict=False)
        kalman = None if (too_large := kalman_fault(hmm)) else KalmanFilter(hmm, horizon)
        promise = "the theorem's conditions hold, though it promises a small error only as ε → 0"
        entries = {
            "bayes": (True, "it is exact on every model", BayesFilter(hmm)),
            "linearized": (True, _how_linear(linearized), linearized),
            "exact": (not inexact, inexact or "the transitions are deterministic", exact),
            "alf": (not fault, fault or promise, alf),
            "kalman": (
                not too_large,
                too_large or "it is linear, with the best constant gain",
                kalman,
            ),
            "memoryless": (True, "it is the baseline", MemorylessFilter(hmm, length)),
        }
        extra = {} if linearized.is_linear else _ablations(hmm, horizon, seed)
        filters = {name: memory for name, (*_, memory) in (entries | extra).items() if memory}
        key, count = jax.random.fold_in(seed_key(seed), 3), 2 * affordable(hmm, length, 1_024)
        predict = functools.partial(prediction_samples, hmm, filters, count, length)
        returns, played = {}, None
        if game:
            samples, planner = predict(key), PointBasedPlanner(game, seed=seed)
            low, high = random_return(game), visible_return(game)
            players = filters | {"memoryless": MemorylessFilter(hmm, horizon)}
            play = functools.partial(return_samples, game, planner, players)
            actions = np.unique(planner.first_actions)
            weigh = functools.partial(game_evidence, game, actions, high - low, keep)
            evidence = _until_settled(play, weigh, key)
            earned = evidence.samples["return"]
            returns = {name: earned.mean(**{name: 1}) for name in filters}
            returns |= {"random": Estimate(low), "visible": Estimate(high)}
            played = len(earned.weights), game.episode_length
        else:
            evidence = _until_settled(predict, lambda own: Evidence(own, NEGLIGIBLE, keep), key)
            samples = evidence.samples
        looks_easy = not game and Verdict("none") in evidence.possible_verdicts()
        start = telling_start(hmm, lengths, key) if looks_easy and not is_chosen else None
    if start and start < length:
        found = assess(hmm, sequences, length=start, seed=seed, train=train, keep=keep)
        scope = f"That is for the first {start} symbols: a mean over {length:,} hides the gain."
        return dataclasses.replace(found, recommendation=f"{found.recommendation} {scope}")

    def scored(own: dict[str, tuple]) -> dict[str, FilterAssessment]:
        metrics = "decoding_error", "kl"
        scores = {n: [samples[m].mean(**{n: 1}) for m in metrics] for n in filters}
        return {
            name: FilterAssessment(*entry, *scores.get(name, [])) for name, entry in own.items()
        }

    failed = bool(game) and planner_failed(evidence, returns["random"].value)
    advice = FAILED_PLANNER if failed else recommend(evidence)
    if not game and evidence.possible_verdicts() == {Verdict("none")}:
        advice += f" That is for sequences of {length:,} symbols."
    negligible = evidence.negligible["return" if game else "kl"]
    kalman_entry = (memories := scored(entries)).pop("kalman")
    limit = None if fault or hmm.n_actions else xi(hmm)
    given = {n: filters[n] for n in entries if n in filters}
    return Assessment(
        hmm,
        backbone(hmm),
        theorems,
        memories,
        fit,
        delta,
        limit,
        sampled=(len(samples["kl"].weights), length),
        on_sequences=_on_sequences(hmm, sequences, given) if sequences else {},
        recommendation=advice,
        settled=not failed and len(evidence.possible_verdicts()) == 1,
        ablations=scored(extra),
        returns=returns,
        played=played,
        kalman=kalman_entry,
        ladder=climb(game or hmm, length, keep, negligible, seed, evidence.unmeasured)
        if train
        else None,
    )


def _ablations(hmm: HMM, length: int, seed: int) -> dict[str, tuple]:
    alone, _ = tuned_linearization(hmm, length, seed, smoothed=True)
    return {
        "possible_states": (True, "it is a nonlinear memory", PossibleStates(hmm, length)),
        "linearized_alone": (True, "it is built from the model with its zeros smoothed", alone),
    }


def _until_settled(draw: Callable, weigh: Callable, key: PRNGKeyArray) -> Evidence:
    """Draw samples, and weigh them as evidence each time that their number has doubled."""
    samples: dict[str, Samples] = {}
    for done in range(1, _MOST_ROUNDS + 1):
        more = draw(jax.random.fold_in(key, 2**20 + done))
        samples = {m: samples[m] + own if samples else own for m, own in more.items()}
        if done.bit_count() == 1 and len((evidence := weigh(samples)).possible_verdicts()) == 1:
            return evidence
    return weigh(samples)


def _theorems(hmm: HMM) -> dict[str, str | None]:
    exact = "Corollary 4.5" if hmm.n_actions else "Theorem 4.4"
    alf = "Theorem 5.9" if hmm.n_actions else "Theorem 5.7"
    return {
        "Theorem C.1 (the linearized filter's error is bounded)": bound_fault(hmm),
        f"{exact} (a linear filter is exact)": exact_filter_fault(hmm),
        f"{alf} (ALF's decoding error vanishes with ε)": alf_fault(hmm),
    }


def _how_linear(memory: LinearizedFilter) -> str:
    each = " for each action" if memory.n_actions else ""
    if memory.is_linear:
        return f"it is one linear recurrence{each}"
    return f"it is linear{each} only given which states are possible, which it tracks exactly"


def _on_sequences(
    hmm: HMM, sequences: Sequence[Observed], filters: dict[str, Memory]
) -> dict[str, OnSequences]:
    totals, agreed = np.zeros((2, len(filters)))
    for pieces in zip(*(stream(hmm, sequences, f) for f in filters.values()), strict=True):
        refuse_impossible(pieces[0], sequences)
        decoded = [piece.log_beliefs.argmax(1) for piece in pieces]
        agreed += np.equal(decoded, decoded[0]).sum(1)
        if pieces[0].start + len(decoded[0]) == len(sequences[pieces[0].sequence].observations):
            totals += [piece.log_likelihoods[-1] for piece in pieces]
    shares = agreed / sum(len(each.observations) for each in sequences)
    return {n: OnSequences(float(totals[i]), float(shares[i])) for i, n in enumerate(filters)}
