import json

import numpy as np
import pytest

import linmem
from linmem import HMM, files

COINS = [[0.9, 0.1], [0.1, 0.9]]
# The state is the running parity of the symbols, nearly: no fading sum of them can tell it.
PARITY = HMM(
    0.499 * np.array([[1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 1, 0]]) + 0.0005,
    [[0.999, 0.001], [0.001, 0.999]] * 2,
    [0.997, 0.001, 0.001, 0.001],
)


@pytest.mark.parametrize(
    ("hmm", "advice"),
    [
        (HMM([[0, 1], [1, 0]], COINS), "Use the exact linear filter"),
        (HMM([[0.6, 0.4]] * 2, COINS), "No memory is needed"),
        (linmem.two_state(0.01), "A linear memory is enough: ALF"),
        (linmem.casino(1), "A linear memory is enough: the linearized filter"),
        (PARITY, "Keep the Bayes filter"),
    ],
    ids=["deterministic", "independent", "slipping", "casino", "parity"],
)
def test_the_recommendation_follows_the_model(hmm, advice):
    found = linmem.assess(hmm, length=128)
    assert found.recommendation.startswith(advice)
    assert linmem.report(found).startswith(advice)


def test_the_scores_are_those_that_theory_gives():
    hmm = linmem.two_state(0.03)
    observed = [linmem.Observed("a", [0, 1, 0, 0]), linmem.Observed("b", [1])]
    data = linmem.report_data(linmem.assess(hmm, observed))
    assert data["backbone"] == {"epsilon": 0.03, "permutation": True, "successors": [1, 0]}
    for name, delta in (
        ("bayes", None),
        ("alf", data["memories"]["alf"]["delta"]),
        ("memoryless", 1),
    ):
        found = data["memories"][name]
        expected = linmem.long_run_error(hmm, delta).value
        assert found["decoding_error"] == pytest.approx(
            expected, abs=4 * found["decoding_error_stderr"] + 2e-4
        )
    total = sum(found.log_likelihood for found in linmem.filter_sequences(hmm, observed))
    assert data["memories"]["bayes"]["sequences"] == {
        "log_likelihood": pytest.approx(total),
        "agreement": 1,
    }
    assert (data["memories"]["exact"]["applies"], data["memories"]["exact"]["kl"]) == (False, None)


def test_models_with_zeros_and_actions_get_an_answer_and_no_nan(make_model):
    corridor = linmem.read_model(files.sources() / "book/examples/corridor.POMDP")
    sparse = [
        make_model(seed, 4, 2, actions=3, sparse=True, transition_first=True) for seed in range(3)
    ]
    for hmm in corridor, *sparse:
        found = linmem.assess(hmm, length=16)
        memories = json.loads(json.dumps(linmem.report_data(found), allow_nan=False))["memories"]
        assert memories["linearized"]["kl"] > -1e-12
        assert memories["memoryless"]["kl"] > -1e-12
        assert np.shape(memories["linearized"]["point"]) == (3, 3)
        assert not memories["alf"]["applies"]
        assert "nan" not in linmem.report(found)
