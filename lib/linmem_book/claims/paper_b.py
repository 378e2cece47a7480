"""Paper B's claims. Each docstring is the rule as the book prints it."""

import numpy as np

from linmem_book.claims.rules import Evidence, Ruling, claim, passes, published_curve, theirs
from linmem_book.methods import style
from linmem_book.prose import number, span

_VALID, _INVALID = ("lof", "alf_log", "alf_sqrt"), ("alf_square", "alf_zero", "alf_one")
_STARTS = ("true", "random_e", "random_delta", "random_lambda", "random")
_AGENTS = ["softmax_lof", "lof", "alf", "softmax_alf", "s5_12", "s5_256"]
_AGENTS += [f"deep_alf_{start}" for start in _STARTS]
_LAST = 44  # A recorded start has 45 updates, and the paper counts them from 0.
_ENCODERS = "ringworld", ("s5_12", "s5_256", "deep_alf"), "encoder_parameters"


def _exact(ours: Evidence, *cases: str, repaired: bool = False) -> Ruling:
    gap = ours("exact", cases, "largest_difference").max()
    text = f"The two filters' logits differ by at most {number(gap, 2)}"
    if repaired:
        text += ", but only with our repair. As described, the correction is undefined"
    return passes(gap < 1e-9, not repaired), text


_EQUAL = "The paper proves that they are exactly equal"
_CASES = "[the table of cases](#exact-cases)"


@claim(
    6,
    "The paper's Theorem 4.4",
    "If the transitions are a permutation, a linear recurrence gives the Bayes filter's logits.",
    _EQUAL,
    see=_CASES,
)
def exact_filter(ours: Evidence) -> Ruling:
    """The claim would fail if any logit differed by 10⁻⁹ or more, whether the linear recurrence
    starts from zero or from random logits."""
    return _exact(ours, "permutation", "any_start")


@claim(
    6,
    "The paper's Corollary 4.5",
    "With a permutation for each action, a linear recurrence gives the Bayes filter's logits.",
    _EQUAL,
    see=_CASES,
)
def exact_with_actions(ours: Evidence) -> Ruling:
    """The claim would fail if any logit differed by 10⁻⁹ or more under random actions."""
    return _exact(ours, "actions")


@claim(
    6,
    "The paper's Lemma 4.2",
    "With its first steps corrected, a linear recurrence gives the Bayes filter's logits on any "
    "deterministic model.",
    _EQUAL,
    see=f"[the repair](#merging-paths) and {_CASES}",
)
def transient_states(ours: Evidence) -> Ruling:
    """The claim would fail if any logit differed by 10⁻⁹ or more on our models with transient
    states. If the correction needs our repair, that counts as a difference from the paper."""
    (undefined,) = ours("exact", "as_reported", "undefined_steps")
    return _exact(ours, "transient", "zeros", repaired=undefined > 0)


@claim(
    6,
    "The paper's Figure 4",
    "The linear recurrence is not exact if actions disagree about which states are transient.",
    "The paper shows an example, which we have not seen",
    see="[our own example](#late-merges)",
)
def hard_case(ours: Evidence) -> Ruling:
    """The claim would fail if the two beliefs stayed within 10⁻⁹ of each other after the late
    merge. It would also fail if they did not after the early merge, which the correction covers."""
    early, late = ours("exact", ["early_merge", "late_merge"], "distance")
    text = f"The distance between the beliefs reaches {number(late, 2)} after a late merge, "
    text += f"and {number(early, 2)} after an early one"
    return passes(early < 1e-9 < late), text


@claim(
    7,
    "The paper's Theorem 5.7",
    "ALF's decoding error can vanish as fast as ε log(1/ε).",
    "The paper proves this as an upper bound",
    see="[the long-run errors](#further-without-sampling)",
)
def decoding_rate(ours: Evidence) -> Ruling:
    """We divide the long-run error by ε log(1/ε), for ε from 10⁻³ to 10⁻⁶. The claim would fail if
    the largest result were 1.25 times the smallest, or more."""
    inverses = 10 ** np.arange(3, 7)
    errors = [ours(f"two_state.inv{k}", "alf_log", "long_run_error")[0] for k in inverses]
    scaled = errors * inverses / np.log(inverses)
    text = f"With the theorem's δ, the error is {span(scaled, 2)} times ε log(1/ε)"
    return passes(scaled.max() < 1.25 * scaled.min()), text


@claim(
    "a4",
    "The paper's Assumption 5.6",
    "ALF tells two states apart if their emissions differ anywhere along the backbone.",
    "The paper's theorem assumes no more than this",
    see="[the errors on two larger models](#beyond-two-states)",
)
def orbits(ours: Evidence) -> Ruling:
    """In two such models we make slips 30 times rarer. The claim would fail unless ALF's decoding
    error fell more than fivefold in both."""
    shrinks = ours(["beyond.transient", "beyond.orbits"], "alf_best", "error_ratio")
    text = f"ALF's error falls by a factor of {span(1 / shrinks, 2)}"
    return passes(shrinks.max() < 0.2), text


def _vanishes(ours: Evidence, world: str) -> Ruling:
    errors = ours([f"{world}.inv{10**k}" for k in range(2, 6)], "alf_sqrt", "error")
    text = f"It falls from {number(errors[0], 2)} to {number(errors[-1], 2)}"
    return passes((np.diff(errors) < 0).all() and errors[-1] < errors[0] / 5), text


@claim(8, "Theorem 5.9", "ALF's decoding error vanishes with actions too.", "A limit")
def decoding_with_actions(ours: Evidence) -> Ruling:
    """In RingWorld it falls with each tenfold fall in ε, and over fivefold in all."""
    return _vanishes(ours, "ringworld")


@claim(
    "a4",
    "The paper's equation 53",
    "ALF still works with transient states, if every action leads out of them in one order.",
    "The paper proposes this, and does not test it",
    see="[the errors under random actions](#transient-states-under-actions)",
)
def triangular_actions(ours: Evidence) -> Ruling:
    """On a model of our own, we lower ε in tenfold steps from 10⁻² to 10⁻⁵. The claim would fail
    unless ALF's decoding error fell at each step, and more than fivefold in all."""
    return _vanishes(ours, "triangular")


@claim(
    "a4",
    "The paper's equation 156",
    "After L steps, the transient states have a probability of at most a constant times ε.",
    "The paper proves this as a lemma",
    see="[the checks of the lemmas](#two-lemmas-from-the-proof)",
)
def transient_probability(ours: Evidence) -> Ruling:
    """We try random models, with ε from 10⁻² to 10⁻⁶. The claim would fail if the probability ever
    exceeded Lε from step L on. To show that the check can fail, every model must also exceed Lε one
    step earlier."""
    ratio, early = (ours("lemmas", "transient", m)[0] for m in ("largest_ratio", "early_ratio"))
    text = f"The probability is at most {number(ratio)} times Lε. "
    text += f"One step earlier it is at least {number(early)} times Lε"
    return passes(ratio <= 1 + 1e-9 < early), text


@claim(
    "a4",
    "The paper's equation 192",
    "ALF's logits never grow larger in size than both their start and the largest log-likelihood.",
    "The paper proves this as a lemma",
    see="[the checks of the lemmas](#two-lemmas-from-the-proof)",
)
def bounded_logits(ours: Evidence) -> Ruling:
    """We try random models, starts and values of δ. The claim would fail if any logit exceeded the
    bound. To show that the check can fail, a filter that never forgets must exceed it."""
    alf, exact = ours("lemmas", ["alf", "exact"], "largest_ratio")
    text = f"ALF's logits reach {number(alf)} times the bound. "
    text += f"Without forgetting, they reach {number(exact)} times the bound"
    return passes(alf <= 1 + 1e-9 < exact), text


@claim(
    7,
    "The paper's Appendix D.2",
    "On the swapping model, the theorem's limit ξ is just above 0.7.",
    span(theirs("two_state", "", "xi"), 4) + " is the paper's value of ξ",
    see="[the computation of ξ](#decoding-sampled)",
)
def xi(ours: Evidence) -> Ruling:
    """The claim would fail if our ξ did not round to the published value."""
    (value,), (paper,) = ours.beside_published("two_state", "", "xi")
    return passes(abs(value - paper) < 5e-5), f"ξ is {number(value, 7)}"


@claim(
    7,
    "The paper's Figure 1",
    "As slips get rarer, the decoding error falls with a valid δ, and not with an invalid one.",
    "The paper shows this as curves",
    see="[the sampled errors](#decoding-sampled)",
)
def valid_deltas(ours: Evidence) -> Ruling:
    """Slips go from one in 30 steps to one in 250. The claim would fail unless the error fell by
    more than 40% for the Bayes filter and both valid choices of δ, and by less for the others."""
    before, after = (ours(f"two_state.inv{k}", _VALID + _INVALID, "error") for k in (30, 250))
    valid, invalid = np.split(after / before, 2)
    text = f"The error ends at {span(valid, 2)} times its first value for the Bayes filter and a "
    text += f"valid δ, and at {span(invalid, 2)} times for an invalid δ"
    return passes(valid.max() < 0.6 < invalid.min()), text


@claim(
    7,
    "The paper's Figure 5",
    "A smaller δ makes ALF's guesses steadier, and ALF decodes with either δ.",
    "The paper shows this on one sequence",
    see="[the counts on the sticky model](#decoding-one-model)",
)
def smoothness(ours: Evidence) -> Ruling:
    """The claim would fail if δ = 0.02 changed its guess at least as often as δ = 0.2, or if either
    had a decoding error of 0.2 or more, which is that of a single symbol."""
    small, large = ours("sticky", both := ["delta0.02.alf", "delta0.2.alf"], "changes")
    errors = ours("sticky", both, "error")
    text = f"ALF changes its guess {small:.0f} times in 1,000 steps with the smaller δ, and "
    text += f"{large:.0f} times with the larger. Its decoding error is {span(errors, 2)}"
    return passes(small < large and errors.max() < 0.2), text


@claim(
    7,
    "The paper's Figure 7",
    "Over time, the error with a valid δ settles below the error with an invalid one.",
    "The paper shows this as curves",
    see="[the sampled errors](#decoding-sampled)",
)
def settling(ours: Evidence) -> Ruling:
    """The claim would fail if the error of the Bayes filter or of a valid δ moved by 10% between
    steps 500 and 1,000, or ended above that of any invalid δ."""
    drift = ours("two_state.inv200", _VALID, "drift").max()
    valid, invalid = np.split(ours("two_state.inv200", _VALID + _INVALID, "error"), 2)
    text = f"The error ends at {span(valid, 2)} for the Bayes filter and a valid δ, "
    text += f"and at {span(invalid, 2)} for an invalid δ"
    return passes(drift < 0.1 and valid.max() < invalid.min()), text


def _about(*agents: str) -> str:
    return "About " + " and ".join(map(str, theirs("ringworld", agents, "return")))


@claim(8, "Figures 2, 8", "RingWorld, and the best return in it.", _about("softmax_lof"))
def ringworld(ours: Evidence) -> Ruling:
    """In our reconstruction of the game, a planner is within 0.02 of the paper's best agent."""
    (planner,) = ours("ringworld", "planner", "return")
    (best,) = theirs("ringworld", "softmax_lof", "return")
    return passes(abs(planner - best) <= 0.02), f"A planner earns {planner:.3f}"


@claim(8, "Figure 6", "ALF follows the agent's place as LOF does.", "One path")
def tracking(ours: Evidence) -> Ruling:
    """Over the planner's episodes, its guess is right at least 0.8 times as often as LOF's."""
    alf, lof = ours("ringworld", ["alf", "lof"], "accuracy")
    return passes(alf >= 0.8 * lof), f"It is right {alf:.0%} of the time, and LOF {lof:.0%}"


@claim(8, "Figure 3", "ALF earns nearly what the exact belief does.", _about("alf", "softmax_lof"))
def alf_is_enough(ours: Evidence) -> Ruling:
    """It is within 0.02 of softmax LOF, and 0.1 above an agent without memory."""
    alf, exact, none = ours("ringworld", ["alf", "softmax_lof", "memoryless"], "return")
    text = f"{alf:.3f} and {exact:.3f}; {none:.3f} without memory"
    return passes(alf > exact - 0.02 and alf > none + 0.1), text


def _gap(ours: Evidence, worse: str, better: str) -> Ruling:
    own, paper = ours.beside_published("ringworld", [worse, better], "return")
    share = float(np.diff(own)[0] / np.diff(paper)[0])
    return passes(share > 0.5, share < 2), f"{own[0]:.3f} and {own[1]:.3f}"


@claim(8, "Figure 3", "Raw LOF ends far below its own softmax.", _about("lof", "softmax_lof"))
def raw_lof(ours: Evidence) -> Ruling:
    """The gap between the means is over half of the published one. Over twice it is a
    difference."""
    return _gap(ours, "lof", "softmax_lof")


@claim(8, "Figure 3", "Raw LOF's gap, on the paper's protocol.", raw_lof.published, protocol="only")
def raw_lof_on_protocol(ours: Evidence) -> Ruling:
    """On whole runs, raw LOF trails its softmax by over half of the published gap. Trailing by over
    twice that gap is a difference."""
    return _gap(ours, "lof", "softmax_lof")


def _starts(ours: Evidence, *agents: str) -> Ruling:
    leads, allowed, names = [], [], []
    for agent in agents:
        for update, value in published_curve(agent).loc[: _LAST + 1].items():
            own = min(update, _LAST)  # pyright: ignore[reportArgumentType]
            point = "ringworld.k300", agent, f"return_at_{own}"
            leads.append(ours(*point)[0] - value)
            allowed.append(0.03 + ours.spreads(*point)[0])
            beside = "" if own == update else f" (against the paper's update {update})"
            names.append(f"{style(agent)['label']} at update {own}{beside}")
    near, worst = np.abs(leads) <= allowed, np.abs(leads).argmax()
    text = f"{near.sum()} of {len(near)} points are near. The farthest is {names[worst]}"
    return passes(near.all()), f"{text}, off by {number(leads[worst], 2)}"


@claim(8, "Figure 3", "The start of the fixed filters' curves.", "Curves", protocol="only")
def filter_curves(ours: Evidence) -> Ruling:
    """On the published protocol, our mean is near each point that can be read off the figure up to
    update 45: within 0.03, plus one standard deviation between our seeds. Our runs end at update
    44, which we compare with the paper's 45. Raw LOF is left out, since we chose the episode length
    by it."""
    return _starts(ours, "softmax_lof", "alf", "softmax_alf")


@claim(9, "Figure 10", "The start of learning from scratch.", "Curves", protocol="only")
def learned_curves(ours: Evidence) -> Ruling:
    """On the published protocol, Deep ALF and a one-layer S5 of width 12 are each near the paper's
    curve: within 0.03, plus one standard deviation between our seeds. Our runs end at update 44,
    which we compare with the paper's 45."""
    return _starts(ours, "deep_alf_random", "s5_12")


@claim(9, "Figures 3, 9, 10", "All eleven returns.", span(theirs("ringworld", _AGENTS, "return")))
def returns(ours: Evidence) -> Ruling:
    """None is over 0.02 below the published one. One over 0.02 above it is a difference."""
    leads = np.subtract(*ours.beside_published("ringworld", _AGENTS, "return"))
    text = f"{leads.min():+.3f} to {leads.max():+.3f} from those, for {len(leads)} agents"
    return passes(leads.min() >= -0.02, leads.max() <= 0.02), text.replace("-", "−")


@claim(9, "Figure 9", "Deep ALF's true start beats ALF a little.", _about("deep_alf_true", "alf"))
def true_start(ours: Evidence) -> Ruling:
    """Its mean return is the higher of the two."""
    deep, alf = ours("ringworld", ["deep_alf_true", "alf"], "return")
    return passes(deep > alf), f"{deep:.4f} and {alf:.4f}"


@claim(9, "Figure 10", "A small S5 trails a random Deep ALF.", _about("s5_12", "deep_alf_random"))
def small_s5(ours: Evidence) -> Ruling:
    """The gap is over half of the published one. Over twice it is a difference."""
    return _gap(ours, "s5_12", "deep_alf_random")


@claim(9, "Figure 10", "A far larger S5 only draws level.", _about("s5_256", "deep_alf_random"))
def large_s5(ours: Evidence) -> Ruling:
    """It is not over 0.01 ahead of Deep ALF. Being over 0.01 behind is a difference."""
    s5, deep = ours("ringworld", ["s5_256", "deep_alf_random"], "return")
    return passes(s5 < deep + 0.01, s5 > deep - 0.01), f"{s5:.3f} and {deep:.3f}"


@claim(9, "Appendix E", "The encoders' sizes.", "; ".join(f"{n:,.0f}" for n in theirs(*_ENCODERS)))
def encoder_sizes(ours: Evidence) -> Ruling:
    """Counted the paper's way, they are equal."""
    counts, paper = ours.beside_published(*_ENCODERS)
    return passes(np.array_equal(counts, paper)), "; ".join(f"{n:,.0f}" for n in counts)
