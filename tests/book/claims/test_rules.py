import pytest

from linmem_book.claims import paper_a, paper_b
from linmem_book.claims.rules import judge, published

CLAIMS = {claim.key: claim for claim in (*paper_a.CLAIMS, *paper_b.CLAIMS)}
AS_PUBLISHED = {name: found.value for name, found in published().items()}
AS_PUBLISHED |= {n.replace("random.h", "random_swapped.h"): v for n, v in AS_PUBLISHED.items()}
AS_PUBLISHED |= {"ringworld.memoryless.return": 0.41, "ringworld.planner.return": 0.57}
DIFFERENT, FAILED = "reproduced with a difference", "not reproduced"


def rows(values, profile="quick", origin="live"):
    return [{"id": n, "value": v, "profile": profile, "origin": origin} for n, v in values.items()]


@pytest.mark.parametrize(
    ("key", "name", "value", "verdict"),
    [
        ("lstm-kls", "casino.n4.lstm.kl", 1.16 * 6.192e-5, FAILED),
        ("lstm-kls", "casino.n4.lstm.kl", float("nan"), FAILED),
        ("lstm-kls", "casino.n4.lstm.kl", 3e-5, DIFFERENT),
        ("filter-perplexities", "casino.n6.bayes.perplexity", 5.87, FAILED),
        ("network-perplexities", "casino.n1.linear_rnn.perplexity", 5.67, FAILED),
        ("xi", "two_state.xi", 0.7207, FAILED),
        ("ringworld", "ringworld.planner.return", 0.6, FAILED),
        ("alf-is-enough", "ringworld.alf.return", 0.55, FAILED),
        ("raw-lof", "ringworld.lof.return", 0.56, FAILED),
        ("returns", "ringworld.s5_256.return", 0.51, FAILED),
        ("returns", "ringworld.s5_12.return", 0.55, DIFFERENT),
        ("true-start", "ringworld.deep_alf_true.return", 0.563, DIFFERENT),
        ("small-s5", "ringworld.s5_12.return", 0.52, FAILED),
        ("large-s5", "ringworld.s5_256.return", 0.55, FAILED),
        ("encoder-sizes", "ringworld.s5_12.encoder_parameters", 2_049, FAILED),
    ],
)
def test_one_wrong_result_flips_a_verdict(key, name, value, verdict):
    assert judge(CLAIMS[key], rows(AS_PUBLISHED)).verdict == "reproduced"
    assert judge(CLAIMS[key], rows(AS_PUBLISHED | {name: value})).verdict == verdict


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_smoke_results_earn_no_verdict(claim):
    assert judge(claim, rows(AS_PUBLISHED, "smoke")).verdict == "not run"


def test_smoke_results_still_say_where_a_claim_is_computed():
    assert judge(CLAIMS["xi"], rows(AS_PUBLISHED, "smoke")).used == ["two_state.xi"]


def test_a_record_outranks_a_quick_run_but_does_not_hide_it():
    wrong = {"casino.n1.lstm.kl": 1.0}
    recorded = rows(AS_PUBLISHED, "long", "recorded")
    found = judge(CLAIMS["lstm-kls"], rows(wrong) + recorded)
    assert (found.verdict, found.recorded, found.live[0]) == ("reproduced", True, FAILED)
    assert judge(CLAIMS["lstm-kls"], rows(wrong, "long") + recorded).verdict == FAILED


def test_only_the_published_protocol_speaks_for_itself():
    short, letter = (rows(AS_PUBLISHED, profile, "recorded") for profile in ("long", "paper"))
    assert judge(CLAIMS["protocol-kls"], short).verdict == "not run"
    assert judge(CLAIMS["protocol-kls"], letter).verdict == "reproduced"
    assert judge(CLAIMS["linear-rnn-kls"], letter).verdict == "not run"
