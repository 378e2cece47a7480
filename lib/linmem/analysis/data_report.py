"""An assessment of data alone, in words and as plain data for JSON."""

import re
from typing import Any

from linmem.analysis import layout
from linmem.analysis.costs import rung_cost
from linmem.analysis.data_assessment import DataAssessment
from linmem.analysis.ladder import UNITS
from linmem.analysis.layout import Rows
from linmem.analysis.words import MEANINGS, TITLES, percent
from linmem.train.evaluation import Estimate
from linmem.train.rungs import LEARNED

__all__ = ["as_json", "caption", "rows", "text"]

_NO_OPTIMUM = (
    "Without a model there is no known optimum. The memories are compared only with one another, "
    "and a larger one, or longer training, might predict better than all of them."
)
_TERMS = (
    "A memory keeps a few numbers about the past and updates them at each observation. It is "
    'linear if the update only multiplies them by a matrix and adds to them. "No memory" predicts '
    "from the last observation alone. A loss is minus the log of the probability that was given "
    "to the next observation, in nats (natural logarithms), so lower is better. A memory's gain is "
    "how much less it loses than no memory does."
)


def text(found: DataAssessment) -> str:
    """What `linmem assess --data` prints."""
    parts = [layout.wrapped(found.recommendation)]
    if not found.scores:
        return parts[0]
    parts += [layout.wrapped(_NO_OPTIMUM), layout.heading("How to read this")]
    parts += [layout.wrapped(_TERMS), layout.wrapped(_method(found))]
    parts += [layout.heading("Losses on the test part"), layout.wrapped(caption(found))]
    parts += [layout.table(rows(found)), layout.bullets(_meanings(found))]
    return "\n\n".join(parts)


def _method(found: DataAssessment) -> str:
    return (
        f"The data hold {found.observations['all']:,} observations ({found.kind}), and were split "
        "into three parts. The memories learned from the training part, which is about 60% of "
        "them. The validation part chose the best memory, and the simplest one that keeps "
        f"{percent(found.keep)} of its gain. The test part then had to confirm that choice by "
        f"three standard errors. Each network keeps {UNITS} numbers, and was trained for "
        f"{found.steps:,} steps on windows of {found.length:,} observations. It looks no further "
        "back than that."
    )


def caption(found: DataAssessment) -> str:
    """What the table of losses holds."""
    densities = " For measurements the probability is a density, so a loss can be negative."
    return (
        f"These are means over {found.observations['test']:,} test observations, ± standard errors "
        "from 20 consecutive blocks of them. A gain's error is usually the smaller, since it "
        "compares two memories on the same observations. Each network was trained once, so the "
        "errors leave out the luck of training. The operations are the multiply-adds that update "
        f"a memory in one step.{densities if found.kind == 'measurements' else ''}"
    )


def rows(found: DataAssessment) -> Rows:
    """A row for no memory, for each rung, and for the baseline."""
    table = []
    for name, score in found.scores.items():
        title = layout.capitalized(re.sub(r"^(the|an?) ", "", score.title))
        row = {
            "Memory": title + (" (best)" if name == found.best and score.kept is not None else ""),
            "Loss": _plus_minus(score.loss),
            "Gain": "" if name == "memoryless" else _plus_minus(score.gain),
        }
        if score.kept is not None:
            row["Kept"] = percent(score.kept)
        row["Operations"] = f"{rung_cost(name, UNITS).operations:,}" if name in LEARNED else ""
        table.append(row)
    return table


def _meanings(found: DataAssessment) -> list[str]:
    lines = [MEANINGS[name] for name in found.scores if name in LEARNED]
    if found.kind == "symbols":
        how = "counts what followed the last few symbols (n - 1 of them, for n-grams)"
    else:
        how = "is a regression on the last few observations (as many as its order)"
    lines.append(f"The simple baseline is {found.scores['baseline'].title}. It {how}.")
    if found.scores["baseline"].kept is not None:
        lines.append(
            '"Kept" is a share of the gain of the memory that was best on the validation part. '
            "Another may do better on the test part, and so keep over 100%."
        )
    return lines + [
        f"Training diverged for {TITLES[name]}, which is left out." for name in found.diverged
    ]


def _plus_minus(estimate: Estimate) -> str:
    return f"{estimate.value:.4f} ± {estimate.stderr or 0:.4f}"


def as_json(found: DataAssessment) -> dict[str, Any]:
    """What `linmem assess --data --json` prints."""
    memories = {}
    for name, score in found.scores.items():
        cost = rung_cost(name, UNITS) if name in LEARNED else None
        memories[name] = {
            "title": score.title,
            "validation_loss": score.validation_loss,
            "loss": score.loss.value,
            "loss_stderr": score.loss.stderr,
            "gain": score.gain.value,
            "gain_stderr": score.gain.stderr,
            "kept": score.kept,
            "state_size": cost and cost.state_size,
            "operations": cost and cost.operations,
        }
    return {
        "recommendation": found.recommendation,
        "settled": found.answer.kind != "undecided",
        "answer": {"kind": found.answer.kind, "memory": found.answer.memory},
        "best": found.best,
        "memories": memories,
        "diverged": found.diverged,
        "data": {"kind": found.kind, "observations": found.observations},
        "training": {"length": found.length, "steps": found.steps, "keep": found.keep},
    }
