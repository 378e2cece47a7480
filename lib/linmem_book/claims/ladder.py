"""Our own findings on the ladder. Each docstring is the rule as the book prints it."""

from typing import Any

import numpy as np

from linmem import suite
from linmem_book.claims.rules import Evidence, Ruling, Verdict, claim
from linmem_book.methods import style
from linmem_book.prose import number, span

TASKS = [f"ladder.{name}" for name in suite()]
DIAGONAL = ["fixed", "gated", "signed"]
LINEAR = [*DIAGONAL, "householder", "dense"]


def _holds(test: Any) -> Verdict:
    return "holds" if test else "does not hold"


def _kept(ours: Evidence, task: str, rungs: list[str]) -> np.ndarray:
    """The percentage of the Bayes filter's gain over no memory that each rung keeps."""
    return 100 - 100 * ours(f"ladder.{task}", rungs, "kl") / ours(f"ladder.{task}", "none", "kl")


def _listed(rungs: list[str], values: np.ndarray, digits: int = 2, unit: str = "") -> str:
    pairs = zip(rungs, values, strict=True)
    *others, last = (f"{number(v, digits)}{unit} for {style(r)['label']}" for r, v in pairs)
    return f"{', '.join(others)} and {last}"


def _kls(values: np.ndarray) -> str:
    return f"The KL in nats is {_listed(DIAGONAL, values)}"


def _shares(rungs: list[str], kept: np.ndarray) -> str:
    return f"The share kept is {_listed(rungs, kept, 3, '%')}"


@claim(
    11,
    "The dense rung",
    "Given a task's own matrices, it is the Bayes filter.",
    "",
    see="[the comparison](#dense-by-hand)",
)
def dense_is_exact(ours: Evidence) -> Ruling:
    """The claim would fail if the two beliefs differed by 10⁻¹⁰ or more on any of the nine
    tasks."""
    gap = ours(TASKS, "dense_by_hand", "largest_difference").max()
    return _holds(gap < 1e-10), f"The beliefs differ by at most {number(gap, 2)}"


@claim(
    11,
    "The dense rung",
    "Trained without being given a task's matrices, it comes close to the Bayes filter.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def dense_is_learned(ours: Evidence) -> Ruling:
    """The claim would fail if its KL were 2 × 10⁻⁴ nats or more on casino6, sticky, mess3 or
    swap."""
    kls = ours([f"ladder.{task}" for task in ("casino6", "sticky", "mess3", "swap")], "dense", "kl")
    return _holds(kls.max() < 2e-4), f"Its KL is {span(kls, 2)} nats"


@claim(
    11,
    "The task swap",
    "When states alternate, a rung that can change a sign learns the task, and a gate does not.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def swap_needs_a_sign(ours: Evidence) -> Ruling:
    """The claim would fail unless the fixed and the signed rung had a KL below 0.003 nats, and the
    gated rung one above 0.03."""
    fixed, gated, signed = kls = ours("ladder.swap", DIAGONAL, "kl")
    return _holds(max(fixed, signed) < 3e-3 and gated > 0.03), _kls(kls)


@claim(
    11,
    "The task parity",
    "The signed rung learns to follow a bit that actions flip. The fixed and gated rungs do not.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def parity_needs_a_chosen_sign(ours: Evidence) -> Ruling:
    """The claim would fail unless the signed rung had a KL below 0.003 nats, and the fixed and the
    gated rung each had more than five times as much."""
    fixed, gated, signed = kls = ours("ladder.parity", DIAGONAL, "kl")
    return _holds(signed < 3e-3 and min(fixed, gated) > 5 * signed), _kls(kls)


@claim(
    11,
    "The task flipflop",
    "A gate helps to hold a bit among distractions.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def flipflop_needs_a_gate(ours: Evidence) -> Ruling:
    """The claim would fail if the gated rung's share kept were under 90%, or if its KL were more
    than half of the fixed rung's."""
    fixed, gated = kept = _kept(ours, "flipflop", rungs := ["fixed", "gated"])
    text = _shares(rungs, kept)
    return _holds(gated >= 90 and 100 - gated <= (100 - fixed) / 2), text


@claim(
    11,
    "The task s3",
    "When the order of actions matters, only the Householder and the dense rung learn the task.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def s3_needs_more(ours: Evidence) -> Ruling:
    """The claim would fail unless the share kept were at least 90% for the Householder and the
    dense rung, and under 90% for the other three."""
    kept = _kept(ours, "s3", LINEAR)
    return _holds(kept[:3].max() < 90 <= kept[3:].min()), _shares(LINEAR, kept)


@claim(
    11,
    "The task rrxor",
    "A linear recurrence can learn to find its place in a repeating pattern.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def rrxor_is_learned(ours: Evidence) -> Ruling:
    """The claim would fail if the share kept were under 90% for every rung."""
    kept = _kept(ours, "rrxor", LINEAR)
    return _holds(kept.max() >= 90), _shares(LINEAR, kept)


@claim(
    11,
    "All nine tasks",
    "Every trained memory predicts better than no memory.",
    "",
    see="[what each rung learns](#ladder-results)",
)
def all_beat_none(ours: Evidence) -> Ruling:
    """The claim would fail if any of them, on any task, had at least the KL of no memory."""
    worst = max(ours.ratios(TASKS, rung, "none", "kl").max() for rung in [*LINEAR, "gru"])
    return _holds(worst < 1), f"The worst has {number(worst, 2)} times the KL of no memory"


@claim(
    11,
    "Longer sequences",
    "The rungs do as well on sequences 16 times as long as those that they were trained on.",
    "",
    see="[the scores on longer sequences](#longer-sequences)",
)
def length_holds(ours: Evidence) -> Ruling:
    """The claim would fail if any rung, on any task, had more than 1.5 times its KL on the short
    sequences, plus 10⁻⁴ nats."""
    short, long = np.vstack([ours.columns(TASKS, (r, "kl"), (r, "long_kl")) for r in LINEAR]).T
    within = long <= 1.5 * short + 1e-4
    text = f"The KL is {span(long / short, 2)} times as large on the long sequences. "
    text += f"Of {len(within)} pairs of a rung and a task, {within.sum()} pass the test"
    return _holds(within.all()), text


@claim(
    "a5",
    "RingWorld",
    "The Householder or the dense rung earns more than the fixed rung.",
    "",
    see="[the ranking of the agents](#rungs-in-ringworld)",
)
def turning_pays(ours: Evidence) -> Ruling:
    """The claim would fail unless the better of the two had a return more than 0.02 above the fixed
    rung's."""
    fixed, *others = found = ours("ringworld", rungs := ["fixed", "householder", "dense"], "return")
    return _holds(max(others) > fixed + 0.02), f"The return is {_listed(rungs, found, 3)}"


@claim(
    "a5",
    "The T-maze",
    "A gate carries a cue further than a fixed matrix does.",
    "",
    see="[the returns in the maze](#rungs-in-the-maze)",
)
def gate_carries(ours: Evidence) -> Ruling:
    """In a corridor of 32 steps, the claim would fail if the gated rung's return were under 0.9, or
    less than 0.1 above the fixed rung's."""
    fixed, gated = found = ours("t_maze.c32", rungs := ["fixed", "gated"], "return")
    return _holds(gated >= max(0.9, fixed + 0.1)), f"The return is {_listed(rungs, found)}"


@claim(
    12,
    "Mess3",
    "After training, a linear probe can read the belief from the dense memory.",
    "",
    see="[the probes](#probing-the-memories)",
)
def dense_holds_the_belief(ours: Evidence) -> Ruling:
    """The claim would fail if the probe's R² were under 0.99, or if the variance that it leaves
    unexplained were a third or more of what it leaves before training."""
    after, before = (ours("mess3", "dense", f"{w}_probe_r2")[0] for w in ("trained", "untrained"))
    text = f"R² is {after:.4f} after training, and {before:.4f} before"
    return _holds(after >= 0.99 and 3 * (1 - after) < 1 - before), text


@claim(
    12,
    "Mess3",
    "The linearized filter, at its fitted point α*, errs most when the belief is far from α*.",
    "",
    see="[the errors against the distance](#bending-the-fractal)",
)
def bends_far_away(ours: Evidence) -> Ruling:
    """We take the mean error in the log ratios after the quarter of the steps that are farthest
    from α*, and after the nearest quarter. The claim would fail if the first were less than twice
    the second."""
    near, far = (ours("mess3", "linear_filter", f"{where}_error")[0] for where in ("near", "far"))
    return _holds(far >= 2 * near), f"The error is {far:.2f} far from α*, and {near:.2f} near it"
