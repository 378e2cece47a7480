"""Paper A's claims. Each docstring is the rule as the book prints it."""

from linmem_book.claims.rules import Claim, Evidence, Ruling, claim, passes, theirs
from linmem_book.prose import number, span

CASINOS = [f"casino.n{n}" for n in range(1, 7)]
STATED = [f"random.h{draw}" for draw in range(1, 6)]
SWAPPED = [f"random_swapped.h{draw}" for draw in range(1, 6)]
_FILTERS, _NETWORKS = ("bayes", "linear_filter"), ("linear_rnn", "lstm")


@claim(1, "Lemma 2.1", "In log ratios, the filter is one function plus the evidence.", "Exact")
def log_ratios(ours: Evidence) -> Ruling:
    """The two forms differ by less than 10⁻¹⁰."""
    gap = ours(CASINOS, "log_ratios", "largest_difference").max()
    ours.missing = False  # The chapter works through one casino, which is enough for an identity.
    return passes(gap < 1e-10), f"They differ by {number(gap, 2)}"


@claim(2, "Abstract", "A linear filter built by hand predicts almost optimally.", "In words")
def by_hand(ours: Evidence) -> Ruling:
    """On every casino it keeps 90% of what the Bayes filter gains over no memory."""
    kept = 1 - ours.ratios(CASINOS, "linear_filter", "memoryless", "kl")
    return passes(kept.min() >= 0.9), f"It keeps {span(100 * kept)}% of what an exact memory gains"


@claim(3, "Theorem C.1", "The last error and a fourth-order term bound the next.", "For some C")
def error_bound(ours: Evidence) -> Ruling:
    """No step violates it with C = (n − 1)/8, and some do when C is far too small."""
    violations, caught = ours("bounds", ["", "small_constant"], "violations")
    text = f"{violations:.0f} violations on {ours('bounds', '', 'models')[0]:.0f} models"
    return passes(violations == 0 and caught > 0), text


@claim(4, "Table 1", "The weight decays.", "Unreadable in our copy")
def weight_decays(ours: Evidence) -> Ruling:
    """There is nothing to compare with, so there is no verdict."""
    choices = ours(CASINOS + STATED + SWAPPED, _NETWORKS, "weight_decay")
    return "not run", f"Our own choices are {span(choices, 1)}"


def _table_2(key: str, chapter: int, title: str, methods: tuple[str, ...]) -> Claim:
    def rule(ours: Evidence) -> Ruling:
        """Every entry matches. A miss of up to 0.02, either way, is a difference."""
        own, paper, allowed = ours.beside_published(CASINOS, methods, "perplexity")
        gaps = abs(own - paper)
        text = f"{len(own)} entries within {gaps.max():.4f}; {span(allowed, 2)} is allowed"
        return passes((gaps <= allowed.clip(0.02)).all(), (gaps <= allowed).all()), text

    rule.__name__ = key
    return Claim(chapter, "Table 2", title, span(theirs(CASINOS, methods, "perplexity"), 4), rule)


def _table_3(key: str, chapter: int, title: str, method: str, protocol: bool = False) -> Claim:
    def rule(ours: Evidence) -> Ruling:
        """Every entry matches. A lower one, or one up to 15% higher, is a difference."""
        own, paper, allowed = ours.beside_published(CASINOS, method, "kl")
        text = f"{span(own / paper, 4)} times the published KL, on {len(own)} of 6 casinos; "
        text += f"{span(100 * allowed / paper, 2)}% is allowed"
        return passes((own / paper).max() <= 1.15, (abs(own - paper) <= allowed).all()), text

    rule.__name__ = key
    return Claim(chapter, "Table 3", title, span(theirs(CASINOS, method, "kl"), 2), rule, protocol)


def _table_4(key: str, title: str, metric: str, digits: int) -> Claim:
    def rule(ours: Evidence) -> Ruling:
        """Our range overlaps the published one. Only with the sizes swapped is a difference."""
        found = [ours(reading, "linear_filter", metric) for reading in (STATED, SWAPPED)]
        stated, swapped = (own.min() <= paper.max() and paper.min() <= own.max() for own in found)
        text = f"{span(found[0], digits)} at the stated sizes; {span(found[1], digits)} swapped"
        return passes(stated or swapped, stated), text

    rule.__name__, paper = key, theirs(STATED, "linear_filter", metric)
    return Claim(4, "Table 4", title, span(paper, digits), rule)


filters = _table_2("filter_perplexities", 2, "The two filters' perplexities.", _FILTERS)
networks = _table_2("network_perplexities", 4, "The two networks' perplexities.", _NETWORKS)
filter_kls = _table_3("filter_kls", 2, "The hand-built filter's KL.", "linear_filter")
rnn_kls = _table_3("linear_rnn_kls", 4, "The linear RNN's KL.", "linear_rnn")
protocol = _table_3("protocol_kls", 4, "Its KL on the published protocol.", "linear_rnn", True)
lstm_kls = _table_3("lstm_kls", 4, "The LSTM's KL.", "lstm")
randoms = _table_4("random_perplexities", "Perplexities on random HMMs.", "perplexity", 3)
random_kls = _table_4("random_filter_kls", "The hand-built filter's KL on random HMMs.", "kl", 2)
_LEAD = span(theirs.ratios(STATED, "linear_rnn", "linear_filter", "kl"), 2) + " times its KL"


@claim(4, "Table 4", "On random HMMs, the linear RNN beats the hand-built filter.", _LEAD)
def random_networks(ours: Evidence) -> Ruling:
    """Under one reading of the sizes it wins on every draw. By less than half is a difference."""
    ratios = [ours.ratios(each, "linear_rnn", "linear_filter", "kl") for each in (STATED, SWAPPED)]
    best = min(own.max() for own in ratios)
    text = f"{span(ratios[0], 2)} times at the stated sizes; {span(ratios[1], 2)} swapped"
    return passes(best < 1, best <= 0.5), text


@claim(5, "Abstract", "A trained linear RNN holds a small copy of the belief.", "In words")
def belief_copy(ours: Evidence) -> Ruling:
    """From N principal components, a linear probe has an R² of 0.8 on every casino, and 0.2 more
    than before training. If only for the log ratios and not the probabilities, that is a
    difference."""
    both, found, good = ["linear_rnn_trained", "linear_rnn_untrained"], [], []
    for target in "log_ratios", "belief":
        after, before = (ours(CASINOS, method, f"components_{target}_r2") for method in both)
        found.append(span(after, 2))
        good.append((after > 0.8).all() and (after > before + 0.2).all())
    text = f"R² is {found[0]} for log ratios, and {found[1]} for probabilities"
    return passes(any(good), good[1]), text
