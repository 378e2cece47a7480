"""Paper A's claims. Each docstring is the rule as the book prints it."""

import numpy as np

from linmem_book.claims.rules import Claim, Evidence, Ruling, claim, passes, theirs
from linmem_book.prose import number, span

CASINOS = [f"casino.n{n}" for n in range(1, 7)]
STATED = [f"random.h{draw}" for draw in range(1, 6)]
SWAPPED = [f"random_swapped.h{draw}" for draw in range(1, 6)]
_FILTERS, _NETWORKS = ("bayes", "linear_filter"), ("linear_rnn", "lstm")


@claim(
    1, "Lemma 2.1", "In log ratios, the Bayes filter is one function plus the evidence.", "Exact"
)
def log_ratios(ours: Evidence) -> Ruling:
    """The two forms differ by less than 10⁻¹⁰."""
    gap = ours.every(CASINOS, "log_ratios", "largest_difference").max()
    return passes(gap < 1e-10), f"They differ by {number(gap, 2)}"


@claim(2, "Abstract", "A linear filter built by hand predicts almost optimally.", "In words")
def by_hand(ours: Evidence) -> Ruling:
    """On every casino it keeps 90% of what the Bayes filter gains over no memory."""
    casinos = ours.having(CASINOS, "memoryless", "kl")
    kept = 1 - ours.every(casinos, "linear_filter", "kl") / ours.every(casinos, "memoryless", "kl")
    return passes(kept.min() >= 0.9), f"It keeps {span(100 * kept)}% of what an exact memory gains"


@claim(
    3,
    "Theorem C.1",
    "Each step's error is bounded by the last one's, plus a fourth-order term.",
    "For some C",
)
def error_bound(ours: Evidence) -> Ruling:
    """No step violates it with C = (n − 1)/8, and some do when C is far too small."""
    violations, caught = (ours.one("bounds", case, "violations") for case in ("", "small_constant"))
    return (
        passes(violations == 0 and caught > 0),
        f"{violations:.0f} violations on {ours.one('bounds', '', 'models'):.0f} models",
    )


@claim(4, "Table 1", "The weight decays.", "Unreadable in our copy")
def weight_decays(ours: Evidence) -> Ruling:
    """There is nothing to compare with, so there is no verdict."""
    choices = ours.every(CASINOS + STATED + SWAPPED, _NETWORKS, "weight_decay")
    return "not run", f"Our own choices are {span(choices, 1)}"


def _perplexities(ours: Evidence, *methods: str) -> Ruling:
    own, paper = ours.beside_published(CASINOS, methods, "perplexity")
    gap = abs(own - paper).max()
    return passes(gap <= 0.02), f"{span(own, 4)}; {len(own)} entries within {gap:.3f}"


@claim(
    2,
    "Table 2",
    "The two filters' perplexities.",
    span(theirs(CASINOS, _FILTERS, "perplexity"), 4),
)
def filter_perplexities(ours: Evidence) -> Ruling:
    """Every entry is within 0.02 of the published one."""
    return _perplexities(ours, *_FILTERS)


@claim(
    4,
    "Table 2",
    "The two networks' perplexities.",
    span(theirs(CASINOS, _NETWORKS, "perplexity"), 4),
)
def network_perplexities(ours: Evidence) -> Ruling:
    """Every entry is within 0.02 of the published one."""
    return _perplexities(ours, *_NETWORKS)


def _table_3(key: str, chapter: int, title: str, method: str, protocol: bool = False) -> Claim:
    def rule(ours: Evidence) -> Ruling:
        """No entry is over 1.15 times the published one. One under 1/1.15 of it is a difference."""
        ratios = np.divide(*ours.beside_published(CASINOS, method, "kl"))
        return (
            passes(ratios.max() <= 1.15, ratios.min() >= 1 / 1.15),
            f"{span(ratios, 2)} times the published KL, on {len(ratios)} of 6 casinos",
        )

    rule.__name__, paper = key, span(theirs(CASINOS, method, "kl"), 2)
    return Claim(chapter, "Table 3", title, paper, rule, protocol)


def _readings(ours: Evidence, metric: str, digits: int) -> Ruling:
    """Which reading of Table 4's sizes gives a range that overlaps the published one."""
    paper = theirs(STATED, "linear_filter", metric)
    found = [ours.every(reading, "linear_filter", metric) for reading in (STATED, SWAPPED)]
    stated, swapped = (own.min() <= paper.max() and paper.min() <= own.max() for own in found)
    text = f"{span(found[0], digits)} at the stated sizes; {span(found[1], digits)} swapped"
    return passes(stated or swapped, stated), text


@claim(
    4,
    "Table 4",
    "Perplexities on random HMMs.",
    span(theirs(STATED, "linear_filter", "perplexity")),
)
def random_perplexities(ours: Evidence) -> Ruling:
    """Our range overlaps the published one. Only with the sizes swapped is a difference."""
    return _readings(ours, "perplexity", 3)


@claim(
    4,
    "Table 4",
    "The hand-built filter's KL on random HMMs.",
    span(theirs(STATED, "linear_filter", "kl"), 2),
)
def random_filter_kls(ours: Evidence) -> Ruling:
    """Our range overlaps the published one. Only with the sizes swapped is a difference."""
    return _readings(ours, "kl", 2)


@claim(
    4,
    "Table 4",
    "On random HMMs, the linear RNN beats the hand-built filter.",
    span(theirs(STATED, "linear_rnn", "kl") / theirs(STATED, "linear_filter", "kl"), 2)
    + " times the filter's KL",
)
def random_networks(ours: Evidence) -> Ruling:
    """Under one reading of the sizes it wins on every draw. By less than half is a difference."""
    ratios = []
    for reading in STATED, SWAPPED:
        draws = ours.having(reading, "linear_rnn", "kl")
        ratios += [ours.every(draws, "linear_rnn", "kl") / ours.every(draws, "linear_filter", "kl")]
    best = min(own.max() for own in ratios)
    text = f"{span(ratios[0], 2)} times at the stated sizes; {span(ratios[1], 2)} swapped"
    return passes(best < 1, best <= 0.5), text


@claim(
    5, "Abstract", "A trained linear RNN holds a low-dimensional copy of the belief.", "In words"
)
def belief_copy(ours: Evidence) -> Ruling:
    """From N principal components, a linear probe has an R² of 0.8 on every casino, and 0.2 more
    than before training. If only for the log ratios and not the probabilities, that is a
    difference."""
    found, good = [], []
    for target in "log_ratios", "belief":
        after, before = (
            ours.every(CASINOS, f"linear_rnn_{when}", f"components_{target}_r2")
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
