"""The evidence in one step and in one stay, against closed forms and sampled switches."""

import numpy as np
import pytest
import scipy.stats

import linmem
from linmem import HMM, Gaussian, Poisson, evidence_per_stay, evidence_per_step

STICKY = [[0.99, 0.01], [0.01, 0.99]]
CLOSED_FORMS = {
    "coin": ([[0.7, 0.3], [0.3, 0.7]], 2 * 0.4 * np.log(7 / 3)),
    "unused symbol": ([[0.7, 0.3, 0], [0.3, 0.7, 0]], 2 * 0.4 * np.log(7 / 3)),
    "telling symbol": ([[1, 0], [0.5, 0.5]], np.inf),
    "alike": ([[0.5, 0.5], [0.5, 0.5]], 0),
    "means": (Gaussian([1, 4], 4), 3**2 / 4),
    "variances": (Gaussian([0, 0], [1, 3]), (3 + 1 / 3) / 2 - 1),
    "independent entries": (Gaussian([[1, 0], [4, 0]], [[4, 1], [4, 3]]), 9 / 4 + 2 / 3),
    "counts": (Poisson([2, 6]), 4 * np.log(3)),
    "two counts": (Poisson([[2, 1], [6, 2]]), 4 * np.log(3) + np.log(2)),
    "no counts": (Poisson([0, 6]), np.inf),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_two_states_have_their_closed_form(name):
    emission, d = CLOSED_FORMS[name]
    assert evidence_per_step(HMM(STICKY, emission)) == pytest.approx(d)
    assert evidence_per_stay(HMM(STICKY, emission)) == pytest.approx(d / 0.01)
    assert evidence_per_stay(HMM([[0.99, 0.01], [0.07, 0.93]], emission)) == pytest.approx(d / 0.04)


def test_full_covariances_agree_with_sampled_log_ratios():
    means, covariances = [[0, 1], [1, -1]], [[[2, 0.8], [0.8, 1]], [[1, -0.3], [-0.3, 3]]]
    p, q = map(scipy.stats.multivariate_normal, means, covariances)
    x, y = p.rvs(100_000, random_state=0), q.rvs(100_000, random_state=1)
    sampled = (p.logpdf(x) - q.logpdf(x)).mean() + (q.logpdf(y) - p.logpdf(y)).mean()
    found = evidence_per_step(HMM(STICKY, Gaussian(means, covariances)))
    assert found == pytest.approx(sampled, rel=0.02)


@pytest.mark.parametrize("n_loaded", [1, 2, 6])
def test_every_switch_of_a_casino_is_between_the_fair_die_and_a_loaded_one(n_loaded):
    d = np.log(3) / 3 + np.log(5 / 3) / 3
    assert evidence_per_stay(linmem.casino(n_loaded)) == pytest.approx(d / 0.075)


def test_switches_count_by_how_often_they_happen():
    # The flow between states 0 and 1 is a third of that between 1 and 2. State 3 is left for good.
    transition = [[0.9, 0.1, 0, 0], [0.1, 0.6, 0.3, 0], [0, 0.2, 0.8, 0], [0.5, 0, 0, 0.5]]
    hmm = HMM(transition, Gaussian([0, 1, 3, 100], 1))
    assert evidence_per_step(hmm) == pytest.approx(1 / 4 * 1 + 3 / 4 * 4)
    assert evidence_per_stay(hmm) == pytest.approx(1 / 4 * 1 / 0.25 + 3 / 4 * 4 / 0.3)


def test_a_rare_switch_is_not_rounded_away():
    hmm = HMM([[1, 1e-20], [1e-20, 1]], Gaussian([0, 1], 1))
    assert evidence_per_stay(hmm) == pytest.approx(1e20)


@pytest.mark.parametrize(
    ("hmm", "reason"),
    [
        (linmem.ringworld().hmm, "With actions"),
        (HMM(np.eye(2), np.eye(2), [0.5, 0.5]), "never left"),
        (HMM([[0.9, 0.1], [0, 1]], np.eye(2)), "stays in one state"),
        (HMM(STICKY, linmem.LogLikelihoods(2)), "no formula"),
    ],
)
def test_a_model_without_the_number_is_refused(hmm, reason):
    for function in evidence_per_step, evidence_per_stay:
        with pytest.raises(linmem.NotApplicableError, match=reason):
            function(hmm)
