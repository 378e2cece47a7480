"""Paper A's claims. Each docstring is the rule as the book prints it."""

import numpy as np

from linmem.claims.rules import Claim, Finding, Results, claim, passes, theirs
from linmem.prose import number, span


@claim(
    1, "Lemma 2.1", "In log ratios, the Bayes filter is one function plus the evidence.", "Exact"
)
def log_ratios(ours: Results) -> Finding:
    """The two forms differ by less than 10⁻¹⁰."""
    gap = ours["casino.n?.log_ratios.largest_difference"]
    return passes(gap < 1e-10), f"They differ by {number(gap, 2)}"


@claim(2, "Abstract", "A linear filter built by hand predicts almost optimally.", "In words")
def by_hand(ours: Results) -> Finding:
    """On every casino it keeps 90% of what the Bayes filter gains over no memory."""
    kept = 1 - ours.every("casino.*.linear_filter.kl") / ours.every("casino.*.memoryless.kl")
    return passes(kept.min() >= 0.9), f"It keeps {span(100 * kept)}% of what an exact memory gains"


@claim(
    3,
    "Theorem C.1",
    "Each step's error is bounded by the last one's, plus a fourth-order term.",
    "For some C",
)
def error_bound(ours: Results) -> Finding:
    """No step violates it with C = (n − 1)/8, and some do when C is far too small."""
    violations, caught = ours["bounds.violations"], ours["bounds.small_constant.violations"]
    return (
        passes(violations == 0 and caught > 0),
        f"{violations:.0f} violations on {ours['bounds.models']:.0f} models",
    )


@claim(4, "Table 1", "The weight decays.", "Unreadable in our copy")
def weight_decays(ours: Results) -> Finding:
    """There is nothing to compare with, so there is no verdict."""
    return "not run", f"Our own choices are {span(ours.every('*.weight_decay'), 1)}"


def _perplexities(ours: Results, *methods: str) -> Finding:
    names = ours.names(*(f"casino.n?.{method}.perplexity" for method in methods))
    gap = abs(ours.every(*names) - theirs(*names)).max()
    return passes(
        gap <= 0.02
    ), f"{span(ours.every(*names), 4)}; {len(names)} cells within {gap:.3f}"


@claim(
    2,
    "Table 2",
    "The two filters' perplexities.",
    span(theirs("casino*filter.per*", "c*bayes*"), 4),
)
def filter_perplexities(ours: Results) -> Finding:
    """Every cell is within 0.02 of the published one."""
    return _perplexities(ours, "bayes", "linear_filter")


@claim(
    4, "Table 2", "The two networks' perplexities.", span(theirs("c*rnn.per*", "c*lstm.per*"), 4)
)
def network_perplexities(ours: Results) -> Finding:
    """Every cell is within 0.02 of the published one."""
    return _perplexities(ours, "linear_rnn", "lstm")


def _table_3(key: str, chapter: int, title: str, method: str, protocol: bool = False) -> Claim:
    def rule(ours: Results) -> Finding:
        """No cell is over 1.15 times the published one. One under 1/1.15 of it is a difference."""
        names = ours.names(f"casino.n?.{method}.kl")
        ratios = ours.every(*names) / theirs(*names)
        return (
            passes(ratios.max() <= 1.15, ratios.min() >= 1 / 1.15),
            f"{span(ratios, 2)} times the published KL, in {len(names)} of 6 cells",
        )

    rule.__name__, paper = key, span(theirs(f"casino.*.{method}.kl"), 2)
    return Claim(chapter, "Table 3", title, paper, rule, protocol)


def _readings(ours: Results, suffix: str) -> Finding:
    """Which reading of Table 4's sizes gives a range that overlaps the published one."""
    paper = theirs(f"random.*.{suffix}")
    found = [ours.every(f"{reading}.*.{suffix}") for reading in ("random", "random_swapped")]
    stated, swapped = (own.min() <= paper.max() and paper.min() <= own.max() for own in found)
    digits = 2 if suffix.endswith("kl") else 3
    text = f"{span(found[0], digits)} at the stated sizes; {span(found[1], digits)} swapped"
    return passes(stated or swapped, stated), text


@claim(4, "Table 4", "Perplexities on random HMMs.", span(theirs("random.*filter.perplexity")))
def random_perplexities(ours: Results) -> Finding:
    """Our range overlaps the published one. Only with the sizes swapped is a difference."""
    return _readings(ours, "linear_filter.perplexity")


@claim(
    4, "Table 4", "The hand-built filter's KL on random HMMs.", span(theirs("random.*filter.kl"), 2)
)
def random_filter_kls(ours: Results) -> Finding:
    """Our range overlaps the published one. Only with the sizes swapped is a difference."""
    return _readings(ours, "linear_filter.kl")


@claim(
    4,
    "Table 4",
    "On random HMMs, the linear RNN beats the hand-built filter.",
    f"{span(theirs('random.*rnn.kl') / theirs('random.*filter.kl'), 2)} times the filter's KL",
)
def random_networks(ours: Results) -> Finding:
    """Under one reading of the sizes it wins on every draw. By less than half is a difference."""
    ratios = []
    for reading in "random", "random_swapped":
        names = ours.names(f"{reading}.*.linear_rnn.kl")
        ratios += [np.array([ours[n] / ours[n.replace("rnn", "filter")] for n in names])]
    best = min(own.max() for own in ratios)
    text = f"{span(ratios[0], 2)} times at the stated sizes; {span(ratios[1], 2)} swapped"
    return passes(best < 1, best <= 0.5), text


@claim(
    5, "Abstract", "A trained linear RNN holds a low-dimensional copy of the belief.", "In words"
)
def belief_copy(ours: Results) -> Finding:
    """From N principal components, a linear probe has an R² of 0.8 on every casino, and 0.2 more
    than before training. If only for the log ratios and not the probabilities, that is a
    difference."""
    found, good = [], []
    for target in "log_ratios", "belief":
        after, before = (
            ours.every(f"*.linear_rnn_{when}.components_{target}_r2")
            for when in ("trained", "untrained")
        )
        found.append(span(after, 2))
        good.append((after > 0.8).all() and (after > before + 0.2).all())
    text = f"R² is {found[0]} for log ratios, and {found[1]} for probabilities"
    return passes(any(good), good[1]), text


CLAIMS = (
    log_ratios,
    by_hand,
    error_bound,
    weight_decays,
    filter_perplexities,
    network_perplexities,
    _table_3("filter_kls", 2, "The hand-built filter's KL.", "linear_filter"),
    _table_3("linear_rnn_kls", 4, "The linear RNN's KL.", "linear_rnn"),
    _table_3(
        "protocol_kls", 4, "The linear RNN's KL, on the published protocol.", "linear_rnn", True
    ),
    _table_3("lstm_kls", 4, "The LSTM's KL.", "lstm"),
    random_perplexities,
    random_filter_kls,
    random_networks,
    belief_copy,
)
