import dataclasses

import pytest

from linmem_book import claims
from linmem_book.claims import ladder
from linmem_book.claims.paper_a import CASINOS
from linmem_book.claims.rules import judge, published, published_curve

CLAIMS = {claim.key: claim for own in claims.CLAIMS.values() for claim in own}
AS_PUBLISHED = {name: found.value for name, found in published().items()}
AS_PUBLISHED |= {n.replace("random.h", "random_swapped.h"): v for n, v in AS_PUBLISHED.items()}
# What the papers say in words or in plots, as numbers that agree with it.
AS_PUBLISHED |= {
    "bounds.violations": 0,
    "bounds.small_constant.violations": 9,
    "bounds.models": 9,
    "exact.as_reported.undefined_steps": 0,
    "exact.early_merge.distance": 0,
    "exact.late_merge.distance": 0.1,
    "beyond.orbits.alf_best.error_ratio": 0.1,
    "beyond.transient.alf_best.error_ratio": 0.1,
    "sticky.delta0.02.alf.changes": 5,
    "sticky.delta0.2.alf.changes": 30,
    "sticky.delta0.2.alf.error": 0.05,
    "sticky.delta0.02.alf.error": 0.1,
    "ringworld.memoryless.return": 0.41,
    "ringworld.planner.return": 0.57,
    "ringworld.alf.accuracy": 0.5,
    "ringworld.lof.accuracy": 0.5,
}
for case in "permutation", "any_start", "actions", "transient", "zeros":
    AS_PUBLISHED[f"exact.{case}.largest_difference"] = 0
for casino in CASINOS:
    AS_PUBLISHED[f"{casino}.log_ratios.largest_difference"] = 0
    AS_PUBLISHED[f"{casino}.memoryless.kl"] = 0.01
    AS_PUBLISHED[f"{casino}.lstm.weight_decay"] = 1e-7
    AS_PUBLISHED[f"{casino}.linear_rnn.weight_decay"] = 1e-7
    for target in "belief", "log_ratios":
        AS_PUBLISHED[f"{casino}.linear_rnn_trained.components_{target}_r2"] = 0.9
        AS_PUBLISHED[f"{casino}.linear_rnn_untrained.components_{target}_r2"] = 0.3
for power in range(2, 7):
    AS_PUBLISHED[f"two_state.inv{10**power}.alf_log.long_run_error"] = power / 10**power
    AS_PUBLISHED[f"ringworld.inv{10**power}.alf_sqrt.error"] = 0.5**power
for method in "lof", "alf_log", "alf_sqrt", "alf_square", "alf_zero", "alf_one":
    valid = method in ("lof", "alf_log", "alf_sqrt")
    AS_PUBLISHED[f"two_state.inv200.{method}.drift"] = 0
    for k in 30, 200, 250:
        AS_PUBLISHED[f"two_state.inv{k}.{method}.error"] = 1 / k if valid else 0.1
for agent in "softmax_lof", "alf", "softmax_alf", "deep_alf_random", "s5_12":
    for update, value in published_curve(agent).items():
        AS_PUBLISHED[f"ringworld.k300.{agent}.return_at_{update}"] = value
DIFFERENT, FAILED = "reproduced with a difference", "not reproduced"


def rows(values, profile="quick", origin="live"):
    return [{"id": n, "value": v, "profile": profile, "origin": origin} for n, v in values.items()]


@pytest.mark.parametrize(
    ("key", "name", "value", "verdict"),
    [
        ("log-ratios", "casino.n1.log_ratios.largest_difference", 1e-9, FAILED),
        ("by-hand", "casino.n1.memoryless.kl", 0.003, FAILED),
        ("error-bound", "bounds.small_constant.violations", 0, FAILED),
        ("filter-kls", "casino.n3.linear_filter.kl", 1e-3, FAILED),
        ("belief-copy", "casino.n1.linear_rnn_trained.components_belief_r2", 0.7, DIFFERENT),
        ("exact-filter", "exact.any_start.largest_difference", 1e-6, FAILED),
        ("exact-with-actions", "exact.actions.largest_difference", 1e-6, FAILED),
        ("transient-states", "exact.as_reported.undefined_steps", 1, DIFFERENT),
        ("hard-case", "exact.late_merge.distance", 0, FAILED),
        ("decoding-rate", "two_state.inv1000000.alf_log.long_run_error", 1e-5, FAILED),
        ("orbits", "beyond.orbits.alf_best.error_ratio", 0.3, FAILED),
        ("decoding-with-actions", "ringworld.inv1000.alf_sqrt.error", 0.3, FAILED),
        ("valid-deltas", "two_state.inv250.alf_one.error", 0.01, FAILED),
        ("smoothness", "sticky.delta0.02.alf.changes", 31, FAILED),
        ("settling", "two_state.inv200.lof.drift", 0.2, FAILED),
        ("tracking", "ringworld.alf.accuracy", 0.3, FAILED),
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
        ("small-s5", "ringworld.s5_12.return", 0.44, DIFFERENT),
        ("large-s5", "ringworld.s5_256.return", 0.55, FAILED),
        ("encoder-sizes", "ringworld.s5_12.encoder_parameters", 2_049, FAILED),
    ],
)
def test_one_wrong_result_flips_a_verdict(key, name, value, verdict):
    assert judge(CLAIMS[key], rows(AS_PUBLISHED)).verdict == "reproduced"
    assert judge(CLAIMS[key], rows(AS_PUBLISHED | {name: value})).verdict == verdict


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("key", "name", "stderr", "allowed"),
    [
        ("filter-kls", "casino.n2.linear_filter.kl", 1e-6, 4.2926e-6),
        ("linear-rnn-kls", "casino.n6.linear_rnn.kl", 1e-5, 4.2926e-5),
        ("filter-perplexities", "casino.n1.bayes.perplexity", 0.001, 0.0047426),
    ],
)
def test_a_result_too_high_or_too_low_is_a_difference(key, name, stderr, allowed, sign):
    for share, verdict in (0.99, "reproduced"), (1.01, DIFFERENT):
        (row,) = rows({name: AS_PUBLISHED[name] + sign * share * allowed})
        assert judge(CLAIMS[key], [*rows(AS_PUBLISHED), row | {"stderr": stderr}])[0] == verdict


@pytest.mark.parametrize("value", [0.4, 0.6])
def test_a_curve_too_high_or_too_low_is_not_reproduced(value):
    found = AS_PUBLISHED | {"ringworld.k300.softmax_alf.return_at_45": value}
    assert judge(CLAIMS["filter-curves"], rows(found, "paper")).verdict != "reproduced"


@pytest.mark.parametrize("key", ["by-hand", "filter-kls", "belief-copy"])
def test_a_claim_about_every_casino_needs_all_six(key):
    five = {name: value for name, value in AS_PUBLISHED.items() if "casino.n4" not in name}
    assert judge(CLAIMS[key], rows(five)).verdict == "not run"


@pytest.mark.parametrize("claim", [c for c in CLAIMS.values() if c.published], ids=lambda c: c.key)
def test_results_that_earn_a_verdict_earn_none_under_smoke(claim):
    earned, smoke = (judge(claim, rows(AS_PUBLISHED, profile)) for profile in ("paper", "smoke"))
    assert earned.verdict == ("not run" if claim.key == "weight-decays" else "reproduced")
    assert earned.ours
    assert (smoke.verdict, smoke.ours) == ("not run", "")


def test_a_fault_in_a_rule_is_not_taken_for_a_missing_result():
    broken = dataclasses.replace(CLAIMS["xi"], rule=lambda ours: {}["typo"])
    with pytest.raises(KeyError):
        judge(broken, rows(AS_PUBLISHED))


@pytest.mark.parametrize("changed", [("ringworld", "alf"), ("ringworld", None)])
def test_no_claim_is_judged_on_a_changed_model(changed):
    found = judge(CLAIMS["returns"], rows(AS_PUBLISHED), [changed])
    assert (found.verdict, "not the usual one" in found.ours) == ("not run", True)
    assert judge(CLAIMS["xi"], rows(AS_PUBLISHED), [changed]).verdict == "reproduced"


def test_a_record_outranks_a_quick_run_but_does_not_hide_it():
    wrong = {f"{casino}.lstm.kl": 1.0 for casino in CASINOS}
    recorded = rows(AS_PUBLISHED, "long", "recorded")
    found = judge(CLAIMS["lstm-kls"], rows(wrong) + recorded)
    assert (found.verdict, found.recorded, found.live[0]) == ("reproduced", True, FAILED)
    assert judge(CLAIMS["lstm-kls"], rows(wrong, "long") + recorded).verdict == FAILED


def test_only_the_published_protocol_speaks_for_itself():
    short, letter = (rows(AS_PUBLISHED, profile, "recorded") for profile in ("long", "paper"))
    assert judge(CLAIMS["protocol-kls"], short).verdict == "not run"
    assert judge(CLAIMS["protocol-kls"], letter).verdict == "reproduced"
    assert judge(CLAIMS["linear-rnn-kls"], letter).verdict == "not run"


# Results under which each of our own findings holds.
OURS = {"mess3.dense.trained_probe_r2": 0.999, "mess3.dense.untrained_probe_r2": 0.9}
OURS |= {"mess3.linear_filter.near_error": 0.1, "mess3.linear_filter.far_error": 0.5}
OURS |= {f"ringworld.{rung}.return": 0.57 for rung in ("householder", "dense")}
OURS |= {
    "ringworld.fixed.return": 0.5,
    "t_maze.c32.fixed.return": 0.5,
    "t_maze.c32.gated.return": 1,
}
for task in ladder.TASKS:
    OURS |= {f"{task}.dense_by_hand.largest_difference": 0, f"{task}.none.kl": 0.1}
    for rung in [*ladder.LINEAR, "gru"]:
        OURS |= {f"{task}.{rung}.kl": 1e-4, f"{task}.{rung}.long_kl": 1e-4}
FAILING = "swap.gated", "parity.fixed", "parity.gated", "flipflop.fixed"
OURS |= {f"ladder.{pair}.kl": 0.05 for pair in (*FAILING, "s3.fixed", "s3.gated", "s3.signed")}


@pytest.mark.parametrize(
    ("key", "wrong"),
    [
        ("dense-is-exact", {"ladder.s3.dense_by_hand.largest_difference": 1e-9}),
        ("dense-is-learned", {"ladder.casino6.dense.kl": 2.1e-4}),
        ("swap-needs-a-sign", {"ladder.swap.gated.kl": 0.02}),
        ("parity-needs-a-chosen-sign", {"ladder.parity.signed.kl": 0.004}),
        ("flipflop-needs-a-gate", {"ladder.flipflop.fixed.kl": 1.5e-4}),
        ("s3-needs-more", {"ladder.s3.signed.kl": 0.009}),
        ("rrxor-is-learned", {f"ladder.rrxor.{rung}.kl": 0.011 for rung in ladder.LINEAR}),
        ("all-beat-none", {"ladder.mess3.gru.kl": 0.11}),
        ("length-holds", {"ladder.sticky.householder.long_kl": 3e-4}),
        ("turning-pays", {"ringworld.fixed.return": 0.56}),
        ("gate-carries", {"t_maze.c32.fixed.return": 0.95}),
        ("dense-holds-the-belief", {"mess3.dense.untrained_probe_r2": 0.998}),
        ("bends-far-away", {"mess3.linear_filter.near_error": 0.3}),
    ],
)
def test_each_of_our_findings_can_fail(key, wrong):
    assert judge(CLAIMS[key], rows(OURS)).verdict == "holds"
    assert judge(CLAIMS[key], rows(OURS | wrong)).verdict == "does not hold"
