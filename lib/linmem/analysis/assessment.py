"""Is a linear memory enough for a given model? The measurements behind `linmem assess`."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from linmem.analysis.filtering import Observed, refuse_impossible, stream
from linmem.analysis.tuning import LENGTH, affordable, tuned_delta, tuned_linearization
from linmem.errors import InputError
from linmem.memory.alf import ALF
from linmem.memory.base import Memory
from linmem.memory.bayes import BayesFilter
from linmem.memory.exact import ExactLinearFilter
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.memoryless import MemorylessFilter
from linmem.memory.readout import BeliefReadout, Predictor
from linmem.model.backbone import Backbone, alf_fault, backbone, exact_filter_fault
from linmem.model.hmm import HMM
from linmem.theory.bounds import bound_fault
from linmem.theory.delta import xi
from linmem.train.evaluation import Estimate, evaluate
from linmem.train.linearization import Linearization

TITLES = {
    "bayes": "the Bayes filter",
    "linearized": "the linearized filter",
    "exact": "the exact linear filter",
    "alf": "ALF",
    "memoryless": "no memory",
}
ENOUGH = 0.9  # The share of the Bayes filter's gain over no memory that a linear filter must keep.
_NEGLIGIBLE = {"kl": 1e-4, "decoding_error": 5e-3}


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

    def kept(self, name: str, metric: str) -> float | None:
        """A filter's share of what Bayes gains over no memory; None if that gain is negligible."""
        three = "bayes", name, "memoryless"
        bayes, own, none = (getattr(self.memories[each], metric).value for each in three)
        return (none - own) / (none - bayes) if none - bayes > _NEGLIGIBLE[metric] else None

    @property
    def recommendation(self) -> str:
        """One sentence on which memory to use."""
        tasks = {"kl": "predicting", "decoding_error": "decoding"}
        tasks = {m: task for m, task in tasks.items() if self.kept("bayes", m) is not None}
        if self.memories["exact"].applies:
            return "Use the exact linear filter: on this model it equals the Bayes filter."
        if not tasks:
            return "No memory is needed: the last symbol does about as well as the Bayes filter."
        linear = [name for name in ("linearized", "alf") if self.memories[name].filter]
        shares = {n: {task: self.kept(n, m) or 0.0 for m, task in tasks.items()} for n in linear}
        passed = {n: [task for task, share in shares[n].items() if share >= ENOUGH] for n in linear}
        best = max(linear, key=lambda n: (len(passed[n]), min(shares[n].values())))
        enough = passed[best]
        (task, share), *second = ((k, f"{np.clip(v, 0, 1):.0%}") for k, v in shares[best].items())
        evidence = f"{TITLES[best]} closes {share} of the gap between no memory and the Bayes"
        evidence += f" filter in {task}" + "".join(f", and {v} in {k}" for k, v in second)
        switched = not getattr(self.memories[best].filter, "is_linear", True)
        only = f" for {enough[0]} only" if 0 < len(enough) < len(tasks) else ""
        given = ", beside a record of which states are possible" if switched else ""
        if enough:
            return f"A linear memory is enough{only}{given}: {evidence}."
        return f"Keep the Bayes filter: at best, {evidence}."


def assess(
    hmm: HMM, sequences: Sequence[Observed] = (), *, length: int = LENGTH, seed: int = 0
) -> Assessment:
    """Tune each linear filter for a model, and score it beside the Bayes filter and no memory.

    All of it is done in float64 on sequences sampled from the model, under uniformly random actions
    if it has any. Tuning and scoring use different sequences.

    Args:
        hmm: The model.
        sequences: Observed sequences on which to score the filters too.
        length: Symbols in each sampled sequence. Make it like your own: a model that is absorbed
            early looks easy over a long run, and one that mixes slowly over a short one.
        seed: Decides the samples.
    """
    if length < 2 or not 0 <= seed < 2**32:
        raise InputError(f"Give a length of 2 or more and a seed from 0, not {length} and {seed}.")
    with jax.enable_x64():
        fit = tuned_linearization(hmm, length, seed)
        delta, theorems = tuned_delta(hmm, length, seed), _theorems(hmm)
        linearized, (_, inexact, fault) = LinearizedFilter(hmm, fit.point), theorems.values()
        exact = None if inexact else ExactLinearFilter(hmm)
        alf = None if delta is None else ALF(hmm, delta, rescaled=True, strict=False)
        promise = "the theorem's conditions hold, though it promises a small error only as ε → 0"
        entries = {
            "bayes": (True, "it is exact on every model", BayesFilter(hmm)),
            "linearized": (True, _how_linear(linearized), linearized),
            "exact": (not inexact, inexact or "the transitions are deterministic", exact),
            "alf": (not fault, fault or promise, alf),
            "memoryless": (True, "it is the baseline", MemorylessFilter(hmm, length)),
        }
        memories = {name: FilterAssessment(*entry) for name, entry in entries.items()}
        filters = {name: found.filter for name, found in memories.items() if found.filter}
        predictors = {n: Predictor(filters[n], BeliefReadout(hmm)) for n in list(filters)[1:]}
        count = 2 * affordable(hmm, length, 1_024)
        key = jax.random.fold_in(jax.random.key(seed), 3)
        scores = evaluate(hmm, predictors, sequences=count, length=length, key=key)
    for name, score in scores.items():
        memories[name] = memories[name]._replace(decoding_error=score.decoding_error, kl=score.kl)
    limit = None if fault or hmm.n_actions else xi(hmm)
    given = _on_sequences(hmm, sequences, filters) if sequences else {}
    sizes = count, length
    return Assessment(hmm, backbone(hmm), theorems, memories, fit, delta, limit, sizes, given)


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
