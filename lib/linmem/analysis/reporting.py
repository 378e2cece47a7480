"""An assessment as plain text, and as data for JSON."""

import math
import textwrap
from typing import Any

import numpy as np

from linmem.analysis.assessment import TITLES, Assessment
from linmem.analysis.ladder import STEPS, UNITS, UPDATES, Ladder
from linmem.errors import expect
from linmem.train.evaluation import Estimate

__all__ = [
    "report", "report_data", "return_caption", "return_rows", "score_caption", "score_rows",
    "sequence_rows", "summary", "theorem_lines", "tuning_lines",
]  # fmt: skip

_YARDSTICKS = {"random": "random actions", "visible": "state visible"}


def report(found: Assessment) -> str:
    """The text that `linmem assess` prints."""
    expect(found, Assessment, "Give what `assess` returns.")
    parts = [_wrapped(found.recommendation), _wrapped(summary(found))]
    if found.ladder:
        parts.insert(1, _wrapped(f"With training: {found.ladder.recommendation}"))
    for lines in theorem_lines(found), tuning_lines(found):
        parts.append("\n".join(_wrapped(line, "- ", "  ") for line in lines))
    if found.returns:
        parts += [_wrapped(return_caption(found)), _table(return_rows(found))]
    parts += [_wrapped(score_caption(found)), _table(score_rows(found))]
    if found.ladder:
        parts += [_wrapped(_ladder_caption(found.ladder)), _table(_ladder_rows(found.ladder))]
    if found.on_sequences:
        parts += [
            "On your sequences (the Bayes filter is best on average, and may lose on a few):",
            _table(sequence_rows(found)),
        ]
    return "\n\n".join(parts)


def report_data(found: Assessment) -> dict[str, Any]:
    """What `linmem assess --json` prints. A number that is infinite or was not measured is None."""
    expect(found, Assessment, "Give what `assess` returns.")
    hmm, memories = found.hmm, {}
    for name, assessed in found.filters.items():
        entry = memories[name] = {"applies": assessed.applies, "reason": assessed.reason}
        for metric in "decoding_error", "kl":
            value, stderr, _ = getattr(assessed, metric) or (None, None, None)
            entry |= {metric: _finite(value), f"{metric}_stderr": stderr}
        entry["kl_is_infinite"] = assessed.kl is not None and assessed.kl.value == math.inf
        if given := found.on_sequences.get(name):
            entry["sequences"] = {key: _finite(value) for key, value in given._asdict().items()}
    fit = found.linearization
    memories["linearized"] |= {"point": fit.point.tolist(), "converged": fit.converged}
    memories["alf"] |= {"delta": found.delta, "xi": _finite(found.xi)}
    return {
        "recommendation": found.recommendation,
        "settled": found.settled,
        "model": {"states": hmm.n_states, "symbols": hmm.n_symbols, "actions": hmm.n_actions},
        "backbone": {
            "epsilon": found.backbone.epsilon,
            "permutation": found.backbone.is_permutation,
            "successors": found.backbone.successors.tolist(),
        },
        "theorems": {n: {"applies": not f, "reason": f} for n, f in found.theorems.items()},
        "sampled": dict(zip(("sequences", "length"), found.sampled, strict=True)),
        "memories": {name: memories[name] for name in memories if name not in found.ablations},
        "ablations": {name: memories[name] for name in found.ablations},
        "played": found.played and dict(zip(("episodes", "length"), found.played, strict=True)),
        "returns": {n: {"value": e.value, "stderr": e.stderr} for n, e in found.returns.items()},
        "ladder": found.ladder and _ladder_data(found.ladder),
    }


def summary(found: Assessment) -> str:
    """The model's sizes, and how far it is from deterministic."""
    hmm, backbone = found.hmm, found.backbone
    sizes = {"state": hmm.n_states, "symbol": hmm.n_symbols, "action": hmm.n_actions}
    *counts, last = (f"{n} {kind}s" if n > 1 else f"1 {kind}" for kind, n in sizes.items() if n)
    listed = f"{', '.join(counts)} and {last}"
    shape = "is a permutation" if backbone.is_permutation else "is not a permutation"
    return (
        f"The model has {listed}. A state misses its likeliest successor with probability up to "
        f"ε = {backbone.epsilon:.3g} (0 is deterministic). That map of successors {shape}."
    )


def theorem_lines(found: Assessment) -> list[str]:
    """Which theorems apply, and what fails where one does not."""
    return [
        f"{name} does not apply: {fault}." if fault else f"{name} applies."
        for name, fault in found.theorems.items()
    ]


def tuning_lines(found: Assessment) -> list[str]:
    """The best α* and δ."""
    point, converged = found.linearization.point, found.linearization.converged
    if point.size <= 8:
        where = f"α* = {np.round(point, 2).tolist()}"
    else:
        where = f"α* of {point.size} numbers from {point.min():.2f} to {point.max():.2f}"
    stopped = "" if converged else " The search stopped early, so a better α* may exist."
    lines = [f"The linearized filter has {where}; {found.memories['linearized'].reason}.{stopped}"]
    if found.delta is not None:
        limit = f" The theorem's ξ is {found.xi:.3g}." if _finite(found.xi) else ""
        anyway = "" if found.memories["alf"].applies else " It is run outside its theorem."
        best = f"ALF's best δ, its rate of forgetting, is {found.delta:.2g}"
        if not anyway and found.backbone.epsilon > 0.05:
            anyway = " That theorem is about a much smaller ε than this model's."
        lines.append(f"{best}; its logits are divided by δ.{limit}{anyway}")
    return lines


def score_caption(found: Assessment) -> str:
    """What the scores are, and where they come from."""
    acting = ", under random actions" if found.hmm.n_actions else ""
    return (
        f"On {found.sampled[0]:,} sampled sequences of {found.sampled[1]:,} symbols{acting}: how "
        "often the likeliest state is wrong, and the nats lost in predicting each next symbol "
        "(KL from Bayes), ± standard errors."
    )


def score_rows(found: Assessment) -> list[dict[str, str]]:
    """A row of scores for each filter."""
    return [
        {"Memory": _title(name), "Decoding error": _estimate(error), "KL": _estimate(kl)}
        for name, (*_, error, kl) in found.filters.items()
    ]


def return_caption(found: Assessment) -> str:
    """What a game's returns are, and where they come from."""
    episodes, steps = found.played or (0, 0)
    return (
        f"On {episodes:,} episodes of {steps:,} steps: the undiscounted return of one planner that "
        "values information, given each memory's belief, ± standard errors. An agent that is "
        "trained on a rough belief may earn more with it."
    )


def return_rows(found: Assessment) -> list[dict[str, str]]:
    """A row for each filter's return, and for the two exact yardsticks."""
    return [{"Memory": _title(n), "Return": _estimate(e)} for n, e in found.returns.items()]


def sequence_rows(found: Assessment) -> list[dict[str, str]]:
    """A row for each filter, on the user's sequences."""
    rows = []
    for name, (total, agreement) in found.on_sequences.items():
        row = {"Memory": _title(name), "Log-likelihood": f"{total:.3f}".replace("inf", "∞")}
        rows.append(row | {"Decodes as Bayes does": f"{agreement:.1%}"})
    return rows


def _ladder_caption(ladder: Ladder) -> str:
    budget = f"{STEPS:,} steps" if ladder.metric == "kl" else f"{UPDATES} updates of PPO"
    agents = "" if ladder.metric == "kl" else " Each filter has a trained agent too."
    return (
        f"The ladder, cheapest first: {UNITS} units each, after {budget} from one seed.{agents} "
        "The standard errors leave out the chance in training. The GRU is not linear."
    )


def _ladder_rows(ladder: Ladder) -> list[dict[str, str]]:
    return [
        {
            "Rung": "none" if name == "memoryless" else name,
            "KL" if ladder.metric == "kl" else "Return": _estimate(score),
            "Gain kept": f"{ladder.kept[name]:.1%}" if ladder.kept else "",
        }
        for name, score in ladder.scores.items()
    ]


def _ladder_data(ladder: Ladder) -> dict[str, Any]:
    rungs = {
        name: {"value": _finite(value), "stderr": stderr, "kept": ladder.kept.get(name)}
        for name, (value, stderr, _) in ladder.scores.items()
    }
    fields = "metric", "keep", "cheapest", "recommendation"
    return {name: getattr(ladder, name) for name in fields} | {"rungs": rungs}


def _title(name: str) -> str:
    title = (TITLES | _YARDSTICKS)[name].removeprefix("the ")
    return title[0].upper() + title[1:]


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "does not apply"
    if estimate.value == math.inf:
        return "∞ (rules out a possible symbol)"
    if abs(estimate.value) < 1e-13:
        return "0"
    digits = ",.0f" if abs(estimate.value) >= 100 else ".3g"
    error = estimate.stderr and np.format_float_positional(estimate.stderr, 1, False, False, "-")
    return f"{estimate.value:{digits}}" + (f" ± {error}" if error else "")


def _wrapped(text: str, bullet: str = "", indent: str = "") -> str:
    return textwrap.fill(bullet + text, 88, break_on_hyphens=False, subsequent_indent=indent)


def _table(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
