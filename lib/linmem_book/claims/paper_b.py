"""Paper B's claims. Each docstring is the rule as the book prints it."""

import numpy as np

from linmem_book.claims.rules import Evidence, Ruling, claim, passes, published_curve, theirs
from linmem_book.methods import style
from linmem_book.prose import number, span

_VALID, _INVALID = ("lof", "alf_log", "alf_sqrt"), ("alf_square", "alf_zero", "alf_one")
_STARTS = ("true", "random_e", "random_delta", "random_lambda", "random")
_AGENTS = ["softmax_lof", "lof", "alf", "softmax_alf", "s5_12", "s5_256"]
_AGENTS += [f"deep_alf_{start}" for start in _STARTS]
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
    "Any deterministic model's transient states empty. So with its first steps corrected, a linear "
    "recurrence gives the Bayes filter's logits on any such model.",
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
    merge. It would also fail if they did not after the early merge, which the correction covers.
    The example is our own and not the paper's, which counts as a difference from the paper."""
    early, late = ours("exact", ["early_merge", "late_merge"], "distance")
    text = f"The mean distance between the beliefs peaks at {number(late, 2)} after a late merge, "
    text += f"and at {number(early, 2)} after an early one"
    return passes(early < 1e-9 < late, closely=False), text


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
    """In two models, one of which has three states that emit alike, we make slips 30 times rarer.
    The claim would fail unless ALF's decoding error fell more than fivefold in both."""
    shrinks = ours(["beyond.transient", "beyond.orbits"], "alf_best", "error_ratio")
    text = f"ALF's error falls by a factor of {span(1 / shrinks, 2)}"
    return passes(shrinks.max() < 0.2), text


def _vanishes(ours: Evidence, world: str) -> Ruling:
    errors = ours([f"{world}.inv{10**k}" for k in range(2, 6)], "alf_sqrt", "error")
    text = f"It falls from {number(errors[0], 2)} to {number(errors[-1], 2)}"
    return passes((np.diff(errors) < 0).all() and errors[-1] < errors[0] / 5), text


@claim(
    8,
    "The paper's Theorem 5.9",
    "In a game with actions, ALF's decoding error vanishes as missed moves become rare.",
    "The paper proves this as a limit",
    see="[the table of decoding errors](#ring-decoding)",
)
def decoding_with_actions(ours: Evidence) -> Ruling:
    """In RingWorld, we lower ε in tenfold steps from 10⁻² to 10⁻⁵. The claim would fail unless the
    error fell at each step, and more than fivefold in all."""
    return _vanishes(ours, "ringworld")


@claim(
    "a4",
    "The paper's equation 53",
    "ALF's decoding error still vanishes with ε if all actions have the same transient states, "
    "and can move them only down one shared list or to a recurrent state.",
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
    "In absolute value, ALF's logits never exceed the largest starting logit or log-likelihood.",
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
    "On the swapping model, the theorem's ceiling ξ is just above 0.7.",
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
    text = f"The error with the rarest slips is {span(valid, 2)} times the error with the most "
    text += "frequent ones for the Bayes filter and a valid δ, "
    text += f"and {span(invalid, 2)} times for an invalid δ"
    return passes(valid.max() < 0.6 < invalid.min()), text


@claim(
    7,
    "The paper's Figure 5",
    "A smaller δ makes ALF's guesses steadier, and both values of δ beat a filter with no memory.",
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
    """The claim would fail if the error of the Bayes filter or of a valid δ moved by 10% from
    its mean over steps 401 to 500 to its mean over steps 901 to 1,000, or ended above that of any
    invalid δ."""
    drift = ours("two_state.inv200", _VALID, "drift").max()
    valid, invalid = np.split(ours("two_state.inv200", _VALID + _INVALID, "error"), 2)
    text = f"The error ends at {span(valid, 2)} for the Bayes filter and a valid δ, "
    text += f"and at {span(invalid, 2)} for an invalid δ"
    return passes(drift < 0.1 and valid.max() < invalid.min()), text


def _about(*agents: str) -> str:
    returns = " and ".join(map(str, theirs("ringworld", agents, "return")))
    return f"The paper's plots show {returns}" + (", in that order" if len(agents) > 1 else "")


_FIXED_RETURNS = "[what each memory earns](#ring-returns)"
_FIXED_CURVES = "[the runs on the published protocol](#ring-protocol)"
_LEARNED_RETURNS = "[what each memory earns](#learned-returns)"


@claim(
    8,
    "The paper's Figures 2 and 8",
    "In RingWorld as they describe it, a planner earns about what the paper's best agent does.",
    _about("softmax_lof"),
    see="[the yardsticks](#ring-yardsticks)",
)
def ringworld(ours: Evidence) -> Ruling:
    """Our reconstruction of the game would fail if a planner's return were more than 0.02 from
    that of the paper's best agent."""
    (planner,) = ours("ringworld", "planner", "return")
    (best,) = theirs("ringworld", "softmax_lof", "return")
    return passes(abs(planner - best) <= 0.02), f"The planner earns {planner:.3f}"


@claim(
    8,
    "The paper's Figure 6",
    "ALF follows the agent's place about as well as the Bayes filter does.",
    "The paper shows this on one episode",
    see="[the filters' guesses](#ring-guesses)",
)
def tracking(ours: Evidence) -> Ruling:
    """The claim would fail if, over the planner's episodes, ALF's guess were right less than 0.8
    times as often as the Bayes filter's."""
    alf, lof = ours("ringworld", ["alf", "lof"], "accuracy")
    text = f"ALF is right {alf:.0%} of the time, and the Bayes filter {lof:.0%}"
    return passes(alf >= 0.8 * lof), text


@claim(
    8,
    "The paper's Figure 3",
    "An agent on ALF earns nearly as much as one on the Bayes filter's belief.",
    _about("alf", "softmax_lof"),
    see=_FIXED_RETURNS,
)
def alf_is_enough(ours: Evidence) -> Ruling:
    """The claim would fail if ALF earned 0.02 or more below the belief, or if it gained no more
    than 0.1 over an agent with no memory."""
    alf, exact, none = ours("ringworld", ["alf", "softmax_lof", "memoryless"], "return")
    text = f"Agents earn {alf:.3f} on ALF, {exact:.3f} on the belief, and {none:.3f} with no memory"
    return passes(alf > exact - 0.02 and alf > none + 0.1), text


def _gap(ours: Evidence, worse: str, better: str) -> Ruling:
    own, paper = ours.beside_published("ringworld", [worse, better], "return")
    share = float(np.diff(own)[0] / np.diff(paper)[0])
    return passes(share > 0.5, share < 2), f"They earn {own[0]:.3f} and {own[1]:.3f}"


@claim(
    8,
    "The paper's Figure 3",
    "An agent on the Bayes filter's raw logits earns far less than one on their softmax.",
    _about("lof", "softmax_lof"),
    see=_FIXED_RETURNS,
)
def raw_lof(ours: Evidence) -> Ruling:
    """On our short schedule, the claim would fail if the gap between the two were at most half of
    the published gap. At twice the published gap or more, it is reproduced with a difference."""
    return _gap(ours, "lof", "softmax_lof")


@claim(
    8,
    "The paper's Figure 3",
    "On the published protocol too, raw logits earn far less than their softmax.",
    raw_lof.published,
    protocol="only",
    see=_FIXED_CURVES,
)
def raw_lof_on_protocol(ours: Evidence) -> Ruling:
    """After whole runs, the claim would fail if the gap between the two were at most half of the
    published gap. At twice the published gap or more, it is reproduced with a difference."""
    return _gap(ours, "lof", "softmax_lof")


def _starts(ours: Evidence, *agents: str) -> Ruling:
    leads, allowed, names = [], [], []
    for agent in agents:
        for update, value in published_curve(agent).loc[:45].items():
            point = "ringworld.start", agent, f"return_at_{update}"
            leads.append(ours(*point)[0] - value)
            allowed.append(0.03 + ours.spreads(*point)[0])
            names.append(f"“{style(agent)['label']}” at update {update}")
    near, worst = np.abs(leads) <= allowed, np.abs(leads).argmax()
    side = "above" if leads[worst] > 0 else "below"
    text = f"{names[worst]} is {number(abs(leads[worst]), 2)} {side} the published return"
    if len(near) > 1:
        text = f"{near.sum()} of {len(near)} points are near enough. At the farthest, {text}"
    return passes(near.all()), text


@claim(
    8,
    "The paper's Figure 3",
    "Agents on ALF and on the Bayes filter's belief start to learn as its curves show.",
    "The paper plots the mean return of eight seeds",
    protocol="only",
    see=_FIXED_CURVES,
)
def filter_curves(ours: Evidence) -> Ruling:
    """On the published protocol, we compare our mean with each point that can be read off the
    figure up to update 45. The claim would fail if any point were off by more than 0.03 plus one
    standard deviation between our seeds."""
    return _starts(ours, "softmax_lof", "alf", "softmax_alf")


@claim(
    9,
    "The paper's Figure 10",
    "From scratch, Deep ALF starts to learn as its curve shows.",
    "The paper plots the mean return of eight seeds",
    protocol="only",
    see="[the runs on the published protocol](#learned-protocol)",
)
def learned_curves(ours: Evidence) -> Ruling:
    """On the published protocol, the claim would fail if our return at update 45 were off by more
    than 0.03 plus one standard deviation between our seeds. S5's early return is no test, since we
    chose the beacons' angles by it."""
    return _starts(ours, "deep_alf_random")


@claim(
    9,
    "The paper's Figures 3, 9 and 10",
    "All eleven of the paper's agents earn what those figures show.",
    f"The paper's plots show returns from {span(theirs('ringworld', _AGENTS, 'return'))}",
    see=_LEARNED_RETURNS,
)
def returns(ours: Evidence) -> Ruling:
    """The claim would fail if any agent earned more than 0.02 below its published return. If any
    earns more than 0.02 above it, the claim is reproduced with a difference."""
    leads = np.subtract(*ours.beside_published("ringworld", _AGENTS, "return"))
    text = f"{len(leads)} agents differ from the published returns by {leads.min():+.3f} to "
    text += f"{leads.max():+.3f}"
    return passes(leads.min() >= -0.02, leads.max() <= 0.02), text.replace("-", "−")


@claim(
    9,
    "The paper's Figure 9",
    "Deep ALF from the true start earns a little more than ALF.",
    _about("deep_alf_true", "alf"),
    see=_LEARNED_RETURNS,
)
def true_start(ours: Evidence) -> Ruling:
    """The claim would fail unless Deep ALF's mean return were the higher of the two."""
    deep, alf = ours("ringworld", ["deep_alf_true", "alf"], "return")
    return passes(deep > alf), f"They earn {deep:.4f} and {alf:.4f}"


@claim(
    9,
    "The paper's Figure 10",
    "S5 of width 12 earns less than Deep ALF from scratch.",
    _about("s5_12", "deep_alf_random"),
    see=_LEARNED_RETURNS,
)
def small_s5(ours: Evidence) -> Ruling:
    """The claim would fail if the gap between the two were at most half of the published gap. At
    twice that gap or more, it is reproduced with a difference."""
    return _gap(ours, "s5_12", "deep_alf_random")


@claim(
    9,
    "The paper's Figure 10",
    "S5 of width 256, though far larger, earns no more than Deep ALF from scratch.",
    _about("s5_256", "deep_alf_random"),
    see=_LEARNED_RETURNS,
)
def large_s5(ours: Evidence) -> Ruling:
    """The claim would fail if S5 were ahead by 0.01 or more. If it is behind by that much, the
    claim is reproduced with a difference."""
    s5, deep = ours("ringworld", ["s5_256", "deep_alf_random"], "return")
    return passes(s5 < deep + 0.01, s5 > deep - 0.01), f"They earn {s5:.3f} and {deep:.3f}"


def _sizes(counts: np.ndarray) -> str:
    return "Their numbers of weights are " + "; ".join(f"{n:,.0f}" for n in counts)


@claim(
    9,
    "The paper's Appendix E",
    "The encoders of S5, at widths 12 and 256, are far larger than Deep ALF's.",
    _sizes(theirs(*_ENCODERS)),
    see="[the counts of parameters](#learned-sizes)",
)
def encoder_sizes(ours: Evidence) -> Ruling:
    """The claim would fail if any of our three counts, made the paper's way, differed from the
    published one."""
    counts, paper = ours.beside_published(*_ENCODERS)
    return passes(np.array_equal(counts, paper)), _sizes(counts)
