"""An assessment in words: the answer, then the numbers behind it, and the theorems last.

The parts of the report are functions of their own, so that a notebook can lay them out itself.
"""

import math

import numpy as np

from linmem.analysis import data_report
from linmem.analysis.assessment import Assessment
from linmem.analysis.costs import rung_cost
from linmem.analysis.data_assessment import DataAssessment
from linmem.analysis.ladder import STEPS, UNITS, UPDATES, Ladder
from linmem.analysis.layout import Rows, bullets, capitalized, heading, table, wrapped
from linmem.analysis.misfit import ODDS
from linmem.analysis.words import MEANINGS, TITLES, percent
from linmem.errors import expect
from linmem.train.evaluation import Estimate
from linmem.train.rungs import LEARNED

__all__ = [
    "cost_rows",
    "report",
    "return_caption",
    "return_rows",
    "rival_caption",
    "rival_rows",
    "score_caption",
    "score_rows",
    "sequence_rows",
    "summary",
    "terms",
    "theorem_lines",
    "tuning_lines",
]

_SHORT_TITLES = {"possible_states": "Record alone", "linearized_alone": "Linearized, no record"}
_SMALL_EPSILON = 0.05  # ALF's theorem is about the limit ε → 0, and says little far from it.


def report(found: Assessment | DataAssessment) -> str:
    """The text that `linmem assess` prints."""
    if isinstance(found, DataAssessment):
        return data_report.text(found)
    expect(found, Assessment, "Give what `assess` or `assess_data` returns.")
    parts = [wrapped(found.recommendation)]
    if found.answer.kind == "misfit":
        parts.append(wrapped(f"For data that did follow the model: {found.for_model.text}"))
    parts += [heading("How to read this"), wrapped(terms(found)), wrapped(summary(found))]
    if found.on_sequences:
        parts.append(heading("Your sequences"))
        if found.rivals:
            parts += [wrapped(rival_caption(found)), table(rival_rows(found))]
        parts += [wrapped(_SEQUENCE_CAPTION), table(sequence_rows(found))]
    parts.append(heading("Filters that are built from the model"))
    if found.returns:
        parts += [wrapped(return_caption(found)), table(return_rows(found))]
    parts += [wrapped(score_caption(found)), table(score_rows(found))]
    parts.append(bullets(tuning_lines(found)))
    if ladder := found.ladder:
        parts += [heading("Trained memories"), wrapped(_ladder_caption(ladder))]
        parts.append(table(_ladder_rows(ladder)))
        parts.append(bullets([MEANINGS[name] for name in ladder.scores if name in LEARNED]))
    parts += [heading("What each memory costs"), wrapped(_COST_CAPTION), table(cost_rows(found))]
    if lines := theorem_lines(found):
        parts += [heading("What the theorems add"), bullets(lines)]
    return "\n\n".join(parts)


def terms(found: Assessment) -> str:
    """The words that the answer uses."""
    text = (
        "A memory, or filter, keeps a few numbers about the past and updates them at each "
        "observation. It is linear if the update only multiplies them by a matrix and adds to "
        "them. The Bayes filter keeps each hidden state's exact probability. It is the best "
        'possible memory, and is not linear. "No memory" uses the last observation alone. '
        "Predicting is forecasting the next observation, and decoding is naming the hidden state. "
    )
    if found.returns:
        text += (
            "The return is the sum of an episode's rewards, and it decides the advice. Gains in "
            "return are measured from no memory or from random play, whichever earns more. "
        )
    enough = percent(found.comparison.enough)
    return f"{text}A memory is enough if it keeps {enough} of the Bayes filter's gain."


def summary(found: Assessment) -> str:
    """The model's sizes, and how far it is from deterministic."""
    hmm = found.hmm
    parts = [_counted(hmm.n_states, "hidden state")]
    if hmm.n_actions:
        parts.append(_counted(hmm.n_actions, "action"))
    if hmm.has_symbols:
        observed = _counted(hmm.n_symbols, "symbol")
    else:
        observed = f"{type(hmm.family).__name__} observations"
    text = (
        f"The model has {', '.join(parts)} and {observed}. A state fails to go to its likeliest "
        f"next state with a probability of up to ε = {found.backbone.epsilon:.3g}."
    )
    if not found.on_sequences:
        text += " No sequences were given, so nothing here says whether the model fits your data."
    return text


def rival_caption(found: Assessment) -> str:
    """How the model's fit is checked."""
    text = (
        "If the model is right, nothing can be expected to predict your sequences better than its "
        "Bayes filter. A rival's lead is the log-probability that it gains on that filter for each "
        "observation, in nats (natural logarithms), ± a standard error. A rival wins if, in all, "
        f"it makes the data over {ODDS:,} times as likely. A model that no rival beats may still "
        "be wrong. "
    )
    if "baseline" not in found.rivals:
        return text + (
            "No rival was fitted to the data. That takes at least 40 observations, and a model of "
            "symbols, Gaussian measurements or Poisson counts."
        )
    if found.hmm.has_symbols:
        how = "counts what followed the last few symbols (n - 1 of them, for n-grams)"
    else:
        how = "is a regression on the last few observations (as many as its order)"
    return f"{text}The last rival {how}. It was fitted to earlier steps and scored on later ones."


def rival_rows(found: Assessment) -> Rows:
    """A row for each rival of the Bayes filter, on the user's sequences."""
    return [
        {
            "Rival": capitalized(rival.title),
            "Observations": f"{rival.observations:,}",
            "Lead": _estimate(rival.lead),
            "Wins": "yes" if rival.wins else "no",
        }
        for rival in found.rivals.values()
    ]


_SEQUENCE_CAPTION = (
    "The log-likelihood is the log of the probability that a filter gave to all of your sequences, "
    "so higher is better. Their true states are unknown, so each filter's likeliest state is "
    "compared with the Bayes filter's."
)


def sequence_rows(found: Assessment) -> Rows:
    """A row for each filter, on the user's sequences."""
    return [
        {
            "Memory": _title(name),
            "Log-likelihood": f"{total:.3f}".replace("inf", "∞"),
            "Decodes as Bayes does": f"{agreement:.1%}",
        }
        for name, (total, agreement) in found.on_sequences.items()
    ]


def return_caption(found: Assessment) -> str:
    """What a game's returns are, and where they come from."""
    episodes, steps = found.played or (0, 0)
    return (
        "A planner chooses actions from the probabilities that a memory gives to the states. These "
        f"are its mean returns, with no discount, in {episodes:,} episodes of {steps:,} steps, ± "
        "standard errors. It trusts those probabilities, so an agent that is trained on rough ones "
        "may earn more. The last row is the most that could be earned by seeing the state itself."
    )


def return_rows(found: Assessment) -> Rows:
    """A row for each filter's return, for random play, and for a visible state."""
    return [
        {
            "Memory": _title(name),
            "Return": _estimate(earned),
            "Gain kept": "" if name == "visible" else _kept(found, name, "return"),
        }
        for name, earned in found.returns.items()
    ]


def score_caption(found: Assessment) -> str:
    """What the scores are, and where they come from."""
    acting = " under random actions" if found.hmm.n_actions else ""
    return (
        f"These scores come from {found.sampled[0]:,} sequences of {found.sampled[1]:,} steps, "
        f"sampled from the model{acting}, ± standard errors. The KL (Kullback-Leibler divergence) "
        "is the log-probability that a memory loses against the Bayes filter in predicting each "
        "observation, in nats (natural logarithms). The decoding error is how often its likeliest "
        "state is wrong. After each is the share that it keeps of the Bayes filter's gain over no "
        "memory, unless that gain is negligible."
    )


def score_rows(found: Assessment) -> Rows:
    """A row of scores for each filter that can run."""
    return [
        {
            "Memory": _title(name),
            "KL": _estimate(entry.kl),
            "Kept in KL": _kept(found, name, "kl"),
            "Decoding error": _estimate(entry.decoding_error),
            "Kept in error": _kept(found, name, "decoding_error"),
        }
        for name, entry in found.filters.items()
        if entry.kl and entry.decoding_error
    ]


def tuning_lines(found: Assessment) -> list[str]:
    """What each linear filter is and how it was tuned, or why it cannot run."""
    point = found.linearization.point
    if point.size <= 8:
        best_point = f" The best α* is {np.round(point, 2).tolist()}."
    else:
        best_point = f" The best α* runs from {point.min():.2f} to {point.max():.2f}."
    if not found.linearization.converged:
        best_point += " The search stopped early, so a better one may exist."
    tuned = {"linearized": best_point, "alf": f" The best δ is {found.delta or 0:.2g}."}
    lines = []
    for name, entry in found.filters.items():
        if entry.filter and name in MEANINGS:
            lines.append(MEANINGS[name] + tuned.get(name, ""))
        elif not entry.filter and name != "exact":  # Few models are deterministic.
            lines.append(f"{capitalized(TITLES[name])} was not tried: {entry.reason}.")
    return lines


def _ladder_caption(ladder: Ladder) -> str:
    if ladder.metric == "kl":
        how = f"to predict samples of the model, for {STEPS:,} steps"
    else:
        how = (
            f"inside an agent, for {UPDATES} updates of PPO (a method that learns from rewards). "
            "An agent was trained on each filter too"
        )
    return (
        f"Each recurrence below keeps {UNITS} numbers, and was trained {how}. They are listed from "
        "the simplest. Each was trained once, so the standard errors leave out the luck of "
        f"training. {ladder.recommendation}"
    )


def _ladder_rows(ladder: Ladder) -> Rows:
    return [
        {
            "Memory": _title(name),
            "KL" if ladder.metric == "kl" else "Return": _estimate(score),
            "Gain kept": percent(ladder.kept[name]) if ladder.kept else "",
        }
        for name, score in ladder.scores.items()
    ]


_COST_CAPTION = (
    "The state size is how many numbers a memory carries from step to step. The operations are the "
    "multiply-adds that update them, without those that read the observation or turn the state "
    "into probabilities. With --json, the linear filters' coefficients are printed too."
)


def cost_rows(found: Assessment) -> Rows:
    """A row for each memory that was tried, with its state size and its operations in a step."""
    costs = {name: found.cost(name) for name, entry in found.filters.items() if entry.filter}
    if found.ladder:
        costs |= {name: rung_cost(name, UNITS) for name in found.ladder.scores if name in LEARNED}
    return [
        {"Memory": _title(name), "State size": f"{size:,}", "Operations a step": f"{operations:,}"}
        for name, (size, operations) in costs.items()
    ]


def theorem_lines(found: Assessment) -> list[str]:
    """What the theorems say of this model, leaving out those that do not bear on it."""
    _, exact, alf = (name.partition(" (")[0] for name in found.theorems)
    lines = []
    if found.filters["exact"].applies:
        lines.append(
            f"The transitions are deterministic, so {exact} of the book's Paper B proves that the "
            "exact linear filter equals the Bayes filter."
        )
    elif found.filters["alf"].applies and found.backbone.epsilon <= _SMALL_EPSILON:
        lines.append(
            f"The transitions are nearly deterministic, and meet the conditions of {alf} of the "
            "book's Paper B. It proves that ALF's decoding error would vanish if ε went to 0. At "
            "this model's own ε, go by the scores."
        )
    if bound := found.bound:
        lines.append(
            "Theorem C.1 of the book's Paper A bounds the linearized filter's error e, which is "
            "the distance between its log odds and the Bayes filter's. If the Bayes filter's are "
            f"at a distance d from α*, the next error is at most √({bound.carried:.3g} e² + "
            f"{bound.constant:.3g} d⁴). On sampled sequences that bound averages "
            f"{bound.mean_bound:.3g}, and the error itself {bound.mean_error:.3g}."
        )
    return lines


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _title(name: str) -> str:
    return _SHORT_TITLES.get(name) or capitalized(TITLES[name].removeprefix("the "))


def _kept(found: Assessment, name: str, metric: str) -> str:
    share = found.kept(name, metric)
    return "" if share is None or math.isnan(share) else percent(share)


def _estimate(estimate: Estimate) -> str:
    if math.isinf(estimate.value):
        return "∞" if estimate.value > 0 else "-∞"
    if abs(estimate.value) < 1e-13:
        return "0"
    digits = ",.0f" if abs(estimate.value) >= 100 else ".3g"
    error = estimate.stderr and np.format_float_positional(estimate.stderr, 1, False, False, "-")
    return f"{estimate.value:{digits}}" + (f" ± {error}" if error else "")
