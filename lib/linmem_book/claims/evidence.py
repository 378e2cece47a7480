"""Our findings on what decides the cost of linearity. Each docstring is the rule as printed."""

from typing import Any

import numpy as np

from linmem_book.claims.rules import Evidence, Ruling, Verdict, claim
from linmem_book.prose import span

FAMILIES = ["coin", "mean", "variance", "count"]


def _even(rhos_by_stay: dict[int, list[int]]) -> list[str]:
    """The models with two states that are left equally often."""
    pairs = [(stay, rho) for stay, rhos in rhos_by_stay.items() for rho in rhos]
    return [f"even.stay{stay}.rho{rho}.{family}" for stay, rho in pairs for family in FAMILIES]


def _unseen(*kinds: str) -> list[str]:
    return [f"{kind}.rho{rho}" for kind in kinds for rho in (2, 8, 48)]


WEAK = _even({1024: [256, 1024], 256: [1, 4, 16, 64, 256], 32: [4, 16]})
STRONG = _even({256: [1024], 32: [64, 256]})
UNEQUAL = _unseen(*(f"unequal.x{x}.{family}" for x in (3, 9) for family in ("coin", "variance")))
CASINOS = [f"dice.n{n}" for n in (1, 2, 6)]
MORE_STATES = _unseen(*(f"states.n{n}.{layout}" for n in (3, 7) for layout in ("row", "any")))

_CURVE = "[the curves](#evidence-curves)"
_TEST = "[the predictions beside the results](#evidence-test)"


def _holds(test: Any) -> Verdict:
    return "holds" if test else "does not hold"


def _on_the_curve(ours: Evidence, tasks: list[str], method: str) -> Ruling:
    """Whether every model's cost is within a factor of 2 of the curve's value at its ρ."""
    ratios = np.divide(*ours.columns(tasks, (method, "cost"), (method, "curve")).T)
    within = (ratios >= 0.5) & (ratios <= 2)
    text = f"The costs are {span(ratios, 2)} times the curve's"
    return _holds(within.all()), f"{text}, and {within.sum()} of {len(within)} models pass"


@claim(
    13,
    "Evidence during a stay",
    "For two states that are left equally often, with weak observations, the evidence ρ that is "
    "gathered during a stay decides what the linearized filter loses.",
    "",
    see=_CURVE,
)
def one_curve(ours: Evidence) -> Ruling:
    """The claim fails if, for any of the 36 models with at most 1 nat of evidence in a step, the
    linearized filter's cost is below half or above twice the curve's value at its ρ."""
    return _on_the_curve(ours, WEAK, "linear_filter")


@claim(
    13,
    "The peak",
    "Linearity costs most at middling evidence, between the small ρ that suits Paper A's filter "
    "and the large ρ that suits Paper B's.",
    "",
    see=_CURVE,
)
def cost_peaks(ours: Evidence) -> Ruling:
    """The claim fails if the curve of any of the three linear memories is highest at one of its
    ends, which are ρ = 1 and ρ = 1,024."""
    rhos = np.array([1, 4, 16, 64, 256, 1024])
    tasks, methods = [f"even.rho{rho}" for rho in rhos], ["linear_filter", "alf", "alf_fitted"]
    peaks = rhos[ours.columns(tasks, *((method, "curve") for method in methods)).argmax(0)]
    text = "The linearized filter's curve is highest at ρ = {}, ALF's at {} and fitted ALF's at {}"
    return _holds(1 < peaks.min() <= peaks.max() < 1024), text.format(*peaks)


@claim(
    13,
    "Strong observations",
    "The linearized filter's curve of cost against ρ also serves when one observation says a lot.",
    "",
    see=_CURVE,
)
def curve_with_strong_observations(ours: Evidence) -> Ruling:
    """The claim fails if, for any of the 12 models with 2 nats or more of evidence in a step, the
    linearized filter's cost is below half or above twice the curve's value at its ρ."""
    return _on_the_curve(ours, STRONG, "linear_filter")


@claim(
    13,
    "Prediction for unequal rates",
    "The linearized filter's curve also serves when one state is left more often than the other.",
    "",
    see=_TEST,
)
def curve_with_unequal_rates(ours: Evidence) -> Ruling:
    """The claim fails if the cost on any of the 12 models is below half or above twice the
    curve's value at its ρ. This rule was fixed before those models were run."""
    return _on_the_curve(ours, UNEQUAL, "linear_filter")


@claim(
    13,
    "Prediction for the casinos",
    "The linearized filter's curve also serves for Paper A's casinos.",
    "",
    see=_TEST,
)
def curve_on_the_casinos(ours: Evidence) -> Ruling:
    """The claim fails if the cost with one, two or six loaded dice is below half or above twice
    the curve's value at that casino's ρ. This rule was fixed before that cost was measured."""
    return _on_the_curve(ours, CASINOS, "linear_filter")


@claim(
    13,
    "Prediction for more states",
    "The linearized filter's curve also serves for models with three and seven states.",
    "",
    see=_TEST,
)
def curve_with_more_states(ours: Evidence) -> Ruling:
    """The claim fails if the cost on any of the 12 models is below half or above twice the
    curve's value at its ρ. This rule was fixed before those models were run."""
    return _on_the_curve(ours, MORE_STATES, "linear_filter")


@claim(
    13,
    "Prediction for fitted ALF",
    "Fitted ALF's curve also serves for unequal rates, the casinos and more states.",
    "",
    see=_TEST,
)
def fitted_curve_on_new_models(ours: Evidence) -> Ruling:
    """The claim fails if the cost on any of the 27 models is below half or above twice the
    curve's value at its ρ. This rule was fixed before those models were run."""
    return _on_the_curve(ours, UNEQUAL + CASINOS + MORE_STATES, "alf_fitted")
