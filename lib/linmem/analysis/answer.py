"""The one answer that an assessment gives, from all that it measured, and its wording."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from linmem.analysis.advice import RECORD, Advice, Comparison
from linmem.analysis.ladder import Ladder
from linmem.analysis.misfit import Rival
from linmem.analysis.words import AIMS, TITLES, percent


class Answer(NamedTuple):
    """What to do.

    Attributes:
        kind: One of "misfit", "none", "exact", "linear", "trained", "record", "both", "bayes" and
            "undecided". The manual's page on `assess` explains each.
        memory: The name of the filter or the rung to use; None if the answer names none.
        text: The answer and the numbers behind it, in a few sentences.
    """

    kind: str
    memory: str | None
    text: str

    def adding(self, sentence: str) -> "Answer":
        """The same, with one more sentence."""
        return self._replace(text=f"{self.text} {sentence}")


_HEADLINES = {
    "none": "No memory is needed",
    "exact": "Use the exact linear filter",
    "linear": "A linear memory is enough",
    "record": "A record of which states are possible, which is a nonlinear memory, is enough",
    "both": "A linear memory is enough only beside a record of possible states, which is nonlinear",
    "bayes": "Keep the Bayes filter",
}
_NOT_TRIED = (
    "Trained linear memories were not tried, and may do better. To try them, add --train (in "
    "Python, train=True)."
)


def misfit_answer(rivals: Mapping[str, Rival]) -> Answer | None:
    """The answer if a simple predictor beats the model on the user's sequences."""
    winners = [rival for rival in rivals.values() if rival.wins]
    if not winners:
        return None
    best = max(winners, key=lambda rival: rival.lead.value)
    text = (
        f"The model does not fit your sequences: {best.title} predicts them better than the "
        f"model's own Bayes filter does, by {best.lead.value:.2g} nats for each observation. That "
        "is too much to be chance. Advice about this model says nothing about these sequences, so "
        "fit a better model first, or assess the sequences alone with --data."
    )
    return Answer("misfit", None, text)


def model_answer(comparison: Comparison, ladder: Ladder | None = None) -> Answer:
    """The answer for data that follow the model. A filter that needs no training is preferred."""
    built, advice = _built_answer(comparison), comparison.advice()
    if built.kind in ("none", "exact", "linear") and not advice.metrics:
        return built
    if ladder is None and built.kind == "bayes":
        headline = f"{_headline(advice)}, unless training finds a linear memory that is enough"
        return built._replace(text=f"{headline}: {_reason(comparison, advice)}. {_NOT_TRIED}")
    if ladder is None:
        return built.adding(_NOT_TRIED)
    if built.kind == "linear" and ladder.metric in advice.metrics:
        return built.adding("Trained memories do not help with decoding, since they name no state.")
    if ladder.cheapest:
        return _trained_answer(comparison, ladder, ladder.cheapest)
    if built.kind == "bayes" and ladder.undecided:
        reason = _reason(comparison, advice)
        return Answer("undecided", None, f"Undecided: {reason}. {ladder.recommendation}")
    return built.adding(ladder.recommendation)


def _trained_answer(comparison: Comparison, ladder: Ladder, name: str) -> Answer:
    aim = AIMS[ladder.metric]
    if ladder.metric == "kl" and name == "kalman":
        kind, headline, who = "linear", "A linear memory is enough", TITLES[name]
    else:
        kind, headline = "trained", "A trained linear memory is enough"
        who = TITLES[name] if ladder.metric == "kl" else f"an agent trained on {TITLES[name]}"
    scope = f" for {aim}" if ladder.metric == "kl" else ""
    text = (
        f"{headline}{scope}: {who} keeps {percent(ladder.kept[name])} of what the Bayes filter "
        f"gains over {TITLES[ladder.baseline]} in {aim}."
    )
    metrics = comparison.metrics_that_matter()
    if kind == "trained" and metrics and not comparison.planner_failed():
        text += f" Among the linear filters that need no training, {_best(comparison, metrics)}."
    return Answer(kind, name, text)


def _built_answer(comparison: Comparison) -> Answer:
    """The answer from the filters that are built from the model."""
    advice, possible = comparison.advice(), comparison.possible_advice()
    if comparison.planner_failed():
        text = (
            "Undecided: the planner earns less with the exact belief than without memory or at "
            "random, so its returns cannot rank the filters. Its discount may be too short-sighted "
            "for these episodes."
        )
    elif len(possible) == 1:
        text = f"{_headline(advice)}: {_reason(comparison, advice)}."
        return Answer(advice.kind, _memory(comparison, advice), text)
    elif comparison.unmeasured > comparison.negligible.get("return", 0):
        text = (
            "Undecided: the return hangs on rewards or costs that the sampled episodes seldom or "
            f"never met. They could move a filter's return by up to {comparison.unmeasured:.3g}."
        )
    else:
        choices = " and ".join(f'"{headline}"' for headline in sorted(map(_headline, possible)))
        reason = _reason(comparison, advice)
        text = f"Undecided: {reason}. The sampling error leaves the advice between {choices}."
    return Answer("undecided", None, text)


def _headline(advice: Advice) -> str:
    return _HEADLINES[advice.kind] + "".join(f" for {AIMS[m]} only" for m in advice.metrics)


def _memory(comparison: Comparison, advice: Advice) -> str:
    if advice.kind == "linear":
        return comparison.best_linear(comparison.metrics_that_matter())[0]
    others = {"none": comparison.baseline, "record": RECORD, "both": "linearized"}
    return others.get(advice.kind, advice.kind)


def _reason(comparison: Comparison, advice: Advice) -> str:
    """The numbers behind some advice, as the rest of a sentence."""
    metrics, baseline = comparison.metrics_that_matter(), comparison.baseline
    gain = f"of what the Bayes filter gains over {TITLES[baseline]}"

    def keeps(name: str) -> str:
        first, *others = metrics
        text = f"{TITLES[name]} keeps {percent(comparison.share(name, first))} {gain}"
        rest = (f", and {percent(comparison.share(name, m))} in {AIMS[m]}" for m in others)
        return f"{text} in {AIMS[first]}{''.join(rest)}"

    match advice.kind:
        case "none" if baseline == "random":
            return "random play earns about as much as a planner with the Bayes filter does"
        case "none":
            return "the last observation alone does about as well as the Bayes filter"
        case "exact":
            return "on this model it equals the Bayes filter, which is the best possible memory"
        case "linear":
            return keeps(comparison.best_linear(metrics)[0])
        case "record" | "both":
            with_record = f"with a record of which states are possible, {keeps('linearized')}"
            winner = keeps(RECORD) if advice.kind == "record" else with_record
            return f"{winner}. Among the filters with no such record, {_best(comparison, metrics)}"
    enough = percent(comparison.enough)
    text = (
        f"none of the linear filters that are built from the model keeps {enough} {gain}. Among "
        f"them, {_best(comparison, metrics)}"
    )
    if RECORD in comparison.names:
        shares = (f"{percent(comparison.share('linearized', m))} in {AIMS[m]}" for m in metrics)
        text += (
            ". With a record of which states are possible, which is not linear, the linearized "
            f"filter keeps {' and '.join(shares)}"
        )
    return text


def _best(comparison: Comparison, metrics: Iterable[str]) -> str:
    """The linear filter that keeps the most by each metric. It need not be the same one."""
    parts = []
    for metric in metrics:
        shares = {name: comparison.share(name, metric) for name in comparison.linear_filters}
        best = max(shares, key=shares.__getitem__)
        if shares[best] > 0:
            parts.append(f"the best in {AIMS[metric]} is {TITLES[best]} ({percent(shares[best])})")
        else:
            parts.append(f"none gains anything in {AIMS[metric]}")
    return ", and ".join(parts)
