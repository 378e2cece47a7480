"""Our own findings on the ladder. Each docstring is the rule as the book prints it."""

from typing import Any

import numpy as np

from linmem import suite
from linmem_book.claims.rules import Evidence, Ruling, Verdict, claim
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
    return ", ".join(f"{r} {number(v, digits)}{unit}" for r, v in zip(rungs, values, strict=True))


@claim(11, "Dense", "Set by hand, it is the Bayes filter.", "")
def dense_is_exact(ours: Evidence) -> Ruling:
    """On all nine tasks, the two beliefs differ by less than 10⁻¹⁰."""
    gap = ours(TASKS, "dense_by_hand", "largest_difference").max()
    return _holds(gap < 1e-10), f"They differ by {number(gap, 2)}"


@claim(11, "Dense", "Trained, it comes close to the Bayes filter.", "")
def dense_is_learned(ours: Evidence) -> Ruling:
    """Its KL is below 2 × 10⁻⁴ on casino6, sticky, mess3 and swap."""
    kls = ours([f"ladder.{task}" for task in ("casino6", "sticky", "mess3", "swap")], "dense", "kl")
    return _holds(kls.max() < 2e-4), f"Its KL is {span(kls, 2)}"


@claim(11, "Swap", "States that alternate need a negative eigenvalue, and no gate.", "")
def swap_needs_a_sign(ours: Evidence) -> Ruling:
    """The fixed and the signed rung are below 0.003, and the gated one is above 0.03."""
    fixed, gated, signed = kls = ours("ladder.swap", DIAGONAL, "kl")
    return _holds(max(fixed, signed) < 3e-3 and gated > 0.03), f"KL: {_listed(DIAGONAL, kls)}"


@claim(11, "Parity", "A bit that actions flip needs a sign that the input sets.", "")
def parity_needs_a_chosen_sign(ours: Evidence) -> Ruling:
    """The signed rung is below 0.003, and the fixed and the gated one have five times its KL."""
    fixed, gated, signed = kls = ours("ladder.parity", DIAGONAL, "kl")
    return _holds(signed < 3e-3 and min(fixed, gated) > 5 * signed), f"KL: {_listed(DIAGONAL, kls)}"


@claim(11, "Flip-flop", "A gate helps to hold a bit among distractions.", "")
def flipflop_needs_a_gate(ours: Evidence) -> Ruling:
    """The gated rung keeps 90% of the gain, with at most half of the fixed one's KL."""
    fixed, gated = kept = _kept(ours, "flipflop", rungs := ["fixed", "gated"])
    text = f"Kept: {_listed(rungs, kept, 3, '%')}"
    return _holds(gated >= 90 and 100 - gated <= (100 - fixed) / 2), text


@claim(11, "S3", "Moves that do not commute need more than a diagonal.", "")
def s3_needs_more(ours: Evidence) -> Ruling:
    """The Householder and the dense rung keep 90% of the gain, and no diagonal one does."""
    kept = _kept(ours, "s3", LINEAR)
    return _holds(kept[:3].max() < 90 <= kept[3:].min()), f"Kept: {_listed(LINEAR, kept, 3, '%')}"


@claim(11, "RRXOR", "A linear recurrence can find a phase.", "")
def rrxor_is_learned(ours: Evidence) -> Ruling:
    """The best linear rung keeps 90% of the gain."""
    kept = _kept(ours, "rrxor", LINEAR)
    return _holds(kept.max() >= 90), f"Kept: {_listed(LINEAR, kept, 3, '%')}"


@claim(11, "Training", "No trained rung is worse than no memory.", "")
def all_beat_none(ours: Evidence) -> Ruling:
    """On every task, each has less KL than no memory."""
    worst = max(ours.ratios(TASKS, rung, "none", "kl").max() for rung in [*LINEAR, "gru"])
    return _holds(worst < 1), f"The worst has {number(worst, 2)} times that KL"


@claim(11, "Length", "The linear rungs do as well on sequences 16 times as long.", "")
def length_holds(ours: Evidence) -> Ruling:
    """On every task, each one's KL grows by at most half, plus 10⁻⁴."""
    short, long = np.vstack([ours.columns(TASKS, (r, "kl"), (r, "long_kl")) for r in LINEAR]).T
    within = long <= 1.5 * short + 1e-4
    text = (
        f"{within.sum()} of {len(within)} are within that; the KL is {span(long / short, 2)} times"
    )
    return _holds(within.all()), f"{text} as large"


@claim(11, "RingWorld", "A matrix that the action sets earns more than a fixed one.", "")
def turning_pays(ours: Evidence) -> Ruling:
    """The better of the Householder and the dense rung earns 0.02 more than the fixed one."""
    fixed, *others = found = ours("ringworld", rungs := ["fixed", "householder", "dense"], "return")
    return _holds(max(others) > fixed + 0.02), f"Returns: {_listed(rungs, found, 3)}"


@claim(11, "T-maze", "A gate carries a cue further than a fixed matrix does.", "")
def gate_carries(ours: Evidence) -> Ruling:
    """Down a corridor of 32 steps, the gated rung earns 0.9, and 0.1 more than the fixed one."""
    fixed, gated = found = ours("t_maze.c32", rungs := ["fixed", "gated"], "return")
    return _holds(gated >= max(0.9, fixed + 0.1)), f"Returns: {_listed(rungs, found)}"


@claim(12, "Mess3", "Training puts the belief into a dense rung's state, linearly.", "")
def dense_holds_the_belief(ours: Evidence) -> Ruling:
    """A probe has an R² of 0.99, and leaves under a third of what it leaves before training."""
    after, before = (ours("mess3", "dense", f"{w}_probe_r2")[0] for w in ("trained", "untrained"))
    text = f"R² is {after:.4f}, and {before:.4f} untrained"
    return _holds(after >= 0.99 and 3 * (1 - after) < 1 - before), text


@claim(12, "Mess3", "The fitted linearized filter errs most when far from α*.", "")
def bends_far_away(ours: Evidence) -> Ruling:
    """After the quarter of beliefs that are furthest from α*, its mean error in log ratios is
    twice that after the nearest quarter."""
    near, far = (ours("mess3", "linear_filter", f"{where}_error")[0] for where in ("near", "far"))
    return _holds(far >= 2 * near), f"The error is {far:.2f} far from α*, and {near:.2f} near it"
