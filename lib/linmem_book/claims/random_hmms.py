"""Paper A's Table 4. Each rule's docstring is the rule as the book prints it.

The paper's five random HMMs are not published. So we ask whether its rows and ours could be draws
from one distribution, under one reading of the models' sizes at a time.
"""

import numpy as np
from jaxtyping import Float
from scipy.special import fdtrc

from linmem_book.claims.rules import Claim, Evidence, Ruling, Verdict, claim, passes, theirs
from linmem_book.prose import number, span

__all__ = ["compare_whole_rows", "p_value", "published_rows"]

STATED, SWAPPED, SQUARE = (
    [f"{reading}.h{draw}" for draw in range(1, 6)]
    for reading in ("random", "random_swapped", "random_square")
)
_FLOOR = "plain_readout_floor"  # The least KL that a linear RNN could reach, however long trained.
_NEAR = {"perplexity": 1.02, "kl": 1.5}  # The factor by which two geometric means may differ.
Rows = Float[np.ndarray, "draws columns"]


def p_value(ours: Rows, paper: Rows) -> float:
    """How often chance would put the means of two samples of one distribution this far apart.

    It is Hotelling's test on the logarithms, which takes all columns together and allows for their
    correlations. With one column it is Student's t-test.
    """
    ours, paper = np.log(ours), np.log(paper)
    (m, columns), n = ours.shape, len(paper)
    gap = ours.mean(0) - paper.mean(0)
    centered = np.vstack([ours - ours.mean(0), paper - paper.mean(0)])
    distance = gap @ np.linalg.solve(centered.T @ centered, gap) * m * n / (m + n)
    freedom = m + n - columns - 1
    return float(fdtrc(columns, freedom, distance * freedom / columns))


def published_rows() -> Rows:
    """The filter's perplexity, its KL and the linear RNN's KL, on each of the paper's models."""
    return theirs.columns(STATED, *_whole_row("linear_filter", "linear_rnn"))


def _whole_row(fit: str, network: str) -> list[tuple[str, str]]:
    return [(fit, "perplexity"), (fit, "kl"), (network, "kl")]


def _compare(own: Rows, paper: Rows, metrics: list[str]) -> Verdict:
    """Few draws can pass the test by being noisy, so their means must also be near."""
    if p_value(own, paper) < 0.05:
        return "not reproduced"
    gaps = abs(np.log(own).mean(0) - np.log(paper).mean(0))
    return "reproduced" if (gaps <= np.log([_NEAR[m] for m in metrics])).all() else "undecided"


def compare_whole_rows(trained: Rows, floors: Rows) -> Verdict:
    """Judge our rows against `published_rows`. `floors` has the RNN's floor in place of its KL."""
    paper, metrics = published_rows(), ["perplexity", "kl", "kl"]
    verdict = _compare(trained, paper, metrics)
    if verdict == "not reproduced" and _compare(floors, paper, metrics) != verdict:
        return "undecided"
    return verdict


def _reading(key: str, sizes: str, tasks: list[str], fit: str) -> Claim:
    def rule(ours: Evidence) -> Ruling:
        """The filter's perplexity, its KL and the linear RNN's KL pass the joint test together.
        Sizes other than the stated ones are a difference. Our RNNs train only briefly, so a failure
        counts only if the test also fails with the floor, their least possible KL, in their place.
        """
        trained, floors = (ours.columns(tasks, *_whole_row(fit, n)) for n in ("linear_rnn", _FLOOR))
        if (verdict := compare_whole_rows(trained, floors)) == "reproduced":
            verdict = passes(True, tasks == STATED)
        chances = [number(p_value(rows, published_rows()), 1) for rows in (trained, floors)]
        return verdict, f"{_described(trained)}. p = {chances[0]}, or {chances[1]} at the floor"

    rule.__name__ = key
    return Claim(
        4, "Table 4", f"The whole table, with {sizes}.", _described(published_rows()), rule
    )


def _described(rows: Rows) -> str:
    perplexity, filter_kl, rnn_kl = rows.T
    kls = f"{span(1e4 * filter_kl, 2)} for the filter, {span(1e4 * rnn_kl, 2)} for the RNN"
    return f"Perplexity {span(perplexity)}; KL × 10⁴ {kls}"


def _column(key: str, title: str, method: str, metric: str, digits: int) -> Claim:
    # The third Bayes perplexity is misprinted.
    legible = [task for task in STATED if (task, method) != ("random.h3", "bayes")]
    paper = theirs.columns(legible, (method, metric))

    def rule(ours: Evidence) -> Ruling:
        """With 15 states and 10 symbols, this column passes the test by itself. Those are the
        stated sizes swapped, so a pass is a difference."""
        own = ours.columns(SWAPPED, (method, metric))
        verdict = _compare(own, paper, [metric])
        text = f"{span(own[:, 0], digits)} with the sizes swapped; "
        text += f"p = {number(p_value(own, paper), 1)}"
        return ("reproduced with a difference" if verdict == "reproduced" else verdict), text

    rule.__name__ = key
    return Claim(4, "Table 4", title, span(paper[:, 0], digits), rule)


stated = _reading("random_stated", "the stated 10 states and 15 symbols", STATED, "linear_filter")
swapped = _reading("random_swapped", "15 states and 10 symbols", SWAPPED, "linear_filter")
square = _reading("random_square", "10 states and 10 symbols", SQUARE, "fit_converged")
bayes = _column("random_bayes", "The Bayes filter's perplexity.", "bayes", "perplexity", 3)
rnn = _column("random_rnn", "The linear RNN's perplexity.", "linear_rnn", "perplexity", 3)
filters = _column(
    "random_perplexities", "The filter's perplexity.", "linear_filter", "perplexity", 3
)
filter_kls = _column("random_filter_kls", "The filter's KL.", "linear_filter", "kl", 2)
_LEAD = span(theirs.ratios(STATED, "linear_rnn", "linear_filter", "kl"), 2) + " times its KL"


@claim(4, "Table 4", "On random HMMs, the linear RNN beats the hand-built filter.", _LEAD)
def random_networks(ours: Evidence) -> Ruling:
    """With 15 states and 10 symbols it wins on every draw, which at those sizes is a difference. A
    loss counts only on a draw where the RNN's floor loses too, since our RNNs train only briefly.
    """
    trained, floors = (
        ours.ratios(SWAPPED, n, "linear_filter", "kl") for n in ("linear_rnn", _FLOOR)
    )
    text = f"{span(trained, 2)} times with the sizes swapped, and {span(floors, 2)} at the floor"
    if floors.max() < 1 <= trained.max():
        return "undecided", text
    return passes(trained.max() < 1, closely=False), text
