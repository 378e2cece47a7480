"""Paper B's claims. Each docstring is the rule as the book prints it."""

import numpy as np

from linmem.claims.rules import Finding, Results, claim, passes, theirs
from linmem.prose import number, span

_VALID, _INVALID = ("lof", "alf_log", "alf_sqrt"), ("alf_square", "alf_zero", "alf_one")


def _exact(ours: Results, *cases: str) -> tuple[bool, str]:
    gap = ours.every(*(f"exact.{case}.largest_difference" for case in cases)).max()
    return gap < 1e-9, f"It differs from LOF by {number(gap, 2)}"


@claim(6, "Theorem 4.4", "Under a permutation, a linear filter equals the Bayes filter.", "Exact")
def exact_filter(ours: Results) -> Finding:
    """They differ by less than 10⁻⁹, from any start."""
    holds, text = _exact(ours, "permutation", "any_start")
    return passes(holds), text


@claim(6, "Corollary 4.5", "It is also exact with a permutation for each action.", "Exact")
def exact_with_actions(ours: Results) -> Finding:
    """They differ by less than 10⁻⁹."""
    holds, text = _exact(ours, "actions")
    return passes(holds), text


@claim(6, "Lemma 4.2", "A correction makes it exact under any deterministic map.", "Exact")
def transient_states(ours: Results) -> Finding:
    """They differ by less than 10⁻⁹. If the correction needs our repair, that is a difference."""
    holds, text = _exact(ours, "transient", "zeros")
    spoiled = ours["exact.as_reported.undefined_steps"] > 0
    return passes(holds, not spoiled), text + ", once a NaN is repaired" * spoiled


@claim(6, "Figure 4", "It is not exact if actions disagree about transient states.", "An example")
def hard_case(ours: Results) -> Finding:
    """In our own example, an early merge leaves the belief within 10⁻⁹ and a late one does not."""
    early, late = ours["exact.early_merge.distance"], ours["exact.late_merge.distance"]
    return passes(early < 1e-9 < late), f"A late merge puts the belief off by {number(late, 2)}"


@claim(7, "Theorem 5.7", "ALF's decoding error can vanish like ε log(1/ε).", "An upper bound")
def decoding_rate(ours: Results) -> Finding:
    """From 1/ε = 1,000 on, the error divided by that rate drifts by less than a quarter."""
    names = ours.names("two_state.inv*000.alf_log.long_run_error")
    inverses = np.array([int(name.split(".")[1].removeprefix("inv")) for name in names])
    scaled = ours.every(*names) * inverses / np.log(inverses)
    text = f"{span(scaled, 2)} times ε log(1/ε), out to 1/ε = {inverses.max():,}"
    return passes(scaled.max() < 1.25 * scaled.min()), text


@claim(7, "Assumption 5.6", "ALF finds states that differ anywhere on their orbits.", "A condition")
def orbits(ours: Results) -> Finding:
    """In two such models, its error falls over fivefold as ε falls thirtyfold."""
    shrinks = ours.every("beyond.*.alf_best.error_ratio")
    return passes(
        shrinks.max() < 0.2
    ), f"Its error falls {span(1 / shrinks, 2)} times as ε falls 30 times"


@claim(8, "Theorem 5.9", "ALF's decoding error vanishes with actions too.", "A limit")
def decoding_with_actions(ours: Results) -> Finding:
    """In RingWorld it falls with each tenfold fall in ε, and over fivefold in all."""
    errors = ours.every("ringworld.inv*.alf_sqrt.error")
    text = f"It falls from {number(errors[0], 2)} to {number(errors[-1], 2)}"
    return passes((np.diff(errors) < 0).all() and errors[-1] < errors[0] / 5), text


@claim(7, "Appendix D.2", "The limit ξ on λ, for Figure 1's model.", f"{theirs('*.xi')[0]}")
def xi(ours: Results) -> Finding:
    """It rounds to the published value."""
    value = ours["two_state.xi"]
    return passes(abs(value - theirs("two_state.xi")[0]) < 5e-5), number(value, 7)


@claim(7, "Figure 1", "The error falls with ε for a valid δ, and for no other.", "Curves")
def valid_deltas(ours: Results) -> Finding:
    """From 1/ε = 30 to 250, it is multiplied by under 0.6 for a valid δ, and for no other."""
    valid, invalid = (
        np.array([ours[f"*inv250.{m}.error"] / ours[f"*inv30.{m}.error"] for m in methods])
        for methods in (_VALID, _INVALID)
    )
    text = f"It falls to {span(valid, 2)} of its start if δ is valid, else to {span(invalid, 2)}"
    return passes(valid.max() < 0.6 < invalid.min()), text


@claim(7, "Figure 5", "A smaller δ is smoother, and both still decode.", "One path")
def smoothness(ours: Results) -> Finding:
    """It changes its guess less often, and both beat the 20% error of a single symbol."""
    small, large = (ours[f"sticky.delta{delta}.alf.changes"] for delta in (0.02, 0.2))
    errors = ours.every("sticky.delta*.alf.error")
    text = f"{small:.0f} changes of guess, against {large:.0f}; error rates of {span(errors, 2)}"
    return passes(small < large and errors.max() < 0.2), text


@claim(7, "Figure 7", "Over time, the valid filters settle below the others.", "Curves")
def settling(ours: Results) -> Finding:
    """Their errors move under 10% between steps 500 and 1,000, and end below all the others'."""
    drift = ours.every(*(f"*inv200.{method}.drift" for method in _VALID)).max()
    valid, invalid = (
        ours.every(*(f"*inv200.{m}.error" for m in methods)) for methods in (_VALID, _INVALID)
    )
    text = f"Their errors end at {span(valid, 2)}, against {span(invalid, 2)}"
    return passes(drift < 0.1 and valid.max() < invalid.min()), text


def _about(*agents: str) -> str:
    return "About " + " and ".join(f"{theirs(f'ringworld.{a}.return')[0]}" for a in agents)


def _returns(ours: Results, *agents: str) -> tuple[np.ndarray, np.ndarray]:
    names = [f"ringworld.{agent}.return" for agent in agents]
    return ours.every(*names), theirs(*names)


@claim(8, "Figures 2, 8", "RingWorld, and the best return in it.", _about("softmax_lof"))
def ringworld(ours: Results) -> Finding:
    """In our reconstruction of the game, a planner is within 0.02 of the paper's best agent."""
    planner = ours["ringworld.planner.return"]
    best = theirs("ringworld.softmax_lof.return")[0]
    return passes(abs(planner - best) <= 0.02), f"A planner earns {planner:.3f}"


@claim(8, "Figure 6", "ALF follows the agent's cell as LOF does.", "One path")
def tracking(ours: Results) -> Finding:
    """Over the planner's episodes, its guess is right at least 0.8 times as often as LOF's."""
    alf, lof = (ours[f"ringworld.{method}.accuracy"] for method in ("alf", "lof"))
    return passes(alf >= 0.8 * lof), f"It is right {alf:.0%} of the time, and LOF {lof:.0%}"


@claim(8, "Figure 3", "ALF earns nearly what the exact belief does.", _about("alf", "softmax_lof"))
def alf_is_enough(ours: Results) -> Finding:
    """It is within 0.02 of softmax LOF, and 0.1 above an agent without memory."""
    (alf, exact), _ = _returns(ours, "alf", "softmax_lof")
    none = ours["ringworld.memoryless.return"]
    text = f"{alf:.3f} and {exact:.3f}; {none:.3f} without memory"
    return passes(alf > exact - 0.02 and alf > none + 0.1), text


def _gap(ours: Results, worse: str, better: str) -> Finding:
    own, paper = _returns(ours, worse, better)
    share = float(np.diff(own)[0] / np.diff(paper)[0])
    return passes(share > 0.5), f"{own[0]:.3f} and {own[1]:.3f}"


@claim(8, "Figure 3", "Raw LOF ends far below its own softmax.", _about("lof", "softmax_lof"))
def raw_lof(ours: Results) -> Finding:
    """The gap between the means is over half of the published one. One failed seed can make
    that gap, so chapter 8 shows each seed."""
    return _gap(ours, "lof", "softmax_lof")


@claim(8, "Figure 3", "Raw LOF's gap, on the published protocol.", raw_lof.published, protocol=True)
def raw_lof_on_protocol(ours: Results) -> Finding:
    """The gap is over half of the published one. Our record has one seed, and the paper eight."""
    return _gap(ours, "lof", "softmax_lof")


@claim(9, "Figures 3, 9, 10", "The eleven agents' returns.", f"About {span(theirs('*.return'))}")
def returns(ours: Results) -> Finding:
    """None is over 0.02 below the published one. One over 0.02 above it is a difference."""
    agents = ["*lof", "*alf", "s5_*", "deep_alf_*"]
    names = [n for n in ours.names(*(f"ringworld.{a}.return" for a in agents)) if n.count(".") == 2]
    leads = ours.every(*names) - theirs(*names)
    text = f"{leads.min():+.3f} to {leads.max():+.3f} from those, for {len(names)} agents"
    return passes(leads.min() >= -0.02, leads.max() <= 0.02), text.replace("-", "−")


@claim(
    9,
    "Figure 9",
    "From its true start, Deep ALF beats ALF a little.",
    _about("deep_alf_true", "alf"),
)
def true_start(ours: Results) -> Finding:
    """It is ahead. Being behind by less than 0.005 is a difference."""
    (deep, alf), _ = _returns(ours, "deep_alf_true", "alf")
    return passes(deep > alf - 0.005, deep > alf), f"{deep:.3f} and {alf:.3f}"


@claim(
    9, "Figure 10", "From scratch, a small S5 trails Deep ALF.", _about("s5_12", "deep_alf_random")
)
def small_s5(ours: Results) -> Finding:
    """The gap is over half of the published one."""
    return _gap(ours, "s5_12", "deep_alf_random")


@claim(9, "Figure 10", "A far larger S5 only draws level.", _about("s5_256", "deep_alf_random"))
def large_s5(ours: Results) -> Finding:
    """It is not over 0.01 ahead of Deep ALF. Being over 0.01 behind is a difference."""
    (s5, deep), _ = _returns(ours, "s5_256", "deep_alf_random")
    return passes(s5 < deep + 0.01, s5 > deep - 0.01), f"{s5:.3f} and {deep:.3f}"


def _counts(counts: np.ndarray) -> str:
    return "; ".join(number(int(count)) for count in counts)


@claim(9, "Appendix E", "The encoders' sizes.", _counts(theirs("*.encoder_parameters")))
def encoder_sizes(ours: Results) -> Finding:
    """Counted the paper's way, they are equal."""
    counts = ours.every("*.encoder_parameters")
    return passes(np.array_equal(counts, theirs("*.encoder_parameters"))), _counts(counts)


CLAIMS = (
    exact_filter,
    exact_with_actions,
    transient_states,
    hard_case,
    decoding_rate,
    orbits,
    decoding_with_actions,
    xi,
    valid_deltas,
    smoothness,
    settling,
    ringworld,
    tracking,
    alf_is_enough,
    raw_lof,
    raw_lof_on_protocol,
    returns,
    true_start,
    small_s5,
    large_s5,
    encoder_sizes,
)
