import itertools

import numpy as np
import pytest
from scipy import signal, stats

from linmem import MISSING, InputError, Observed
from linmem.analysis.baselines import first_steps, fit_autoregression, fit_ngram
from linmem.train.evaluation import block_mean


def one(values, actions=None):
    return [Observed("", np.asarray(values), actions)]


def noisy_xor(length, seed):
    """Each symbol is the XOR of the two before it, nine times in ten."""
    symbols = (np.random.default_rng(seed).random(length) < 0.1).astype(int)
    for t in range(2, length):
        symbols[t] ^= symbols[t - 1] ^ symbols[t - 2]
    return symbols


def autoregressive(length, seed, weights=(0.5, 0.3)):
    noise = np.random.default_rng(seed).normal(size=length)
    return signal.lfilter([1], [1, *(-np.array(weights))], noise)


def test_ngrams_reach_the_entropy_of_a_chain_that_no_bigram_can_see():
    train, test = one(noisy_xor(5_000, 0)), one(noisy_xor(5_000, 1))
    found = block_mean(fit_ngram(train, 2).log_probabilities(test))
    assert found.value == pytest.approx(-stats.entropy([0.1, 0.9]), abs=3 * found.stderr)
    bigrams = fit_ngram(train, 2, longest=1).log_probabilities(test)
    assert bigrams.mean() == pytest.approx(-np.log(2), abs=0.02)


def test_ngrams_give_a_distribution_over_whole_sequences():
    fitted = fit_ngram(one(noisy_xor(300, 0)), 3)  # The third symbol never came.
    every = [Observed("", np.array(x)) for x in itertools.product(range(3), repeat=4)]
    totals = fitted.log_probabilities(every).reshape(-1, 4).sum(1)
    assert fitted.history >= 2
    assert np.isfinite(totals).all()
    assert np.exp(totals).sum() == pytest.approx(1)


def test_the_baselines_use_the_action():
    generator = np.random.default_rng(0)
    actions = generator.integers(2, size=500)
    parity = one(np.cumsum(actions) % 2, actions)
    assert fit_ngram(parity, 2, 2).log_probabilities(parity).mean() > -0.01
    shifted = one(10 * actions + generator.normal(size=500), actions)
    assert fit_autoregression(shifted, 2).log_probabilities(shifted).mean() > -1.5


def test_an_autoregression_finds_its_order_and_its_density():
    train, test = autoregressive(20_000, 0), autoregressive(200, 1)
    fitted = fit_autoregression(one(1e6 + train))
    expected = stats.norm.logpdf(test[2:], 0.5 * test[1:-1] + 0.3 * test[:-2])
    assert fitted.history == 2
    assert fitted.log_probabilities(one(1e6 + test))[2:] == pytest.approx(expected, abs=0.15)


def test_independent_vectors_get_their_joint_density():
    values = np.random.default_rng(0).multivariate_normal([1, -2], [[2, 1], [1, 1]], 500)
    expected = stats.multivariate_normal(values.mean(0), np.cov(values.T)).logpdf(values)
    assert fit_autoregression(one(values)).log_probabilities(one(values)) == pytest.approx(expected)


def test_counts_get_probabilities_that_follow_the_last_count():
    generator, counts = np.random.default_rng(0), [3]
    for _ in range(5_000):
        counts.append(generator.poisson(2 * (1 + counts[-1]) ** 0.6))
    fitted = fit_autoregression(one(counts), counts=True)
    pairs = [Observed("", np.array([8, count])) for count in range(60)]
    chances = np.exp(fitted.log_probabilities(pairs)[1::2])
    assert chances.sum() == pytest.approx(1)
    assert chances == pytest.approx(stats.poisson.pmf(range(60), 2 * 9**0.6), abs=0.005)


@pytest.mark.parametrize("kind", ["symbols", "measurements", "counts"])
def test_a_score_skips_missing_values_and_sees_only_its_own_sequences_past(kind):
    values, gap, fit = {
        "symbols": (noisy_xor(600, 0), MISSING, lambda data: fit_ngram(data, 2)),
        "measurements": (autoregressive(600, 0), np.nan, fit_autoregression),
        "counts": (
            np.exp(autoregressive(600, 0)).round(),
            np.nan,
            lambda data: fit_autoregression(data, counts=True),
        ),
    }[kind]
    values[::50] = gap
    fitted = fit(one(values))
    whole = fitted.log_probabilities(one(values))
    assert fitted.history > 0
    assert np.flatnonzero(~np.isfinite(whole)).tolist() == list(range(0, 600, 50))
    after_another = fitted.log_probabilities(one(values[7:40]) + one(values[1:30]))[33:]
    assert after_another == pytest.approx(whole[1:30])
    with pytest.raises(InputError, match="missing"):
        fit(one(values[::50]))


@pytest.mark.parametrize("counts", [False, True])
def test_constant_data_give_finite_scores(counts):
    fitted = fit_autoregression(one(np.zeros(100)), counts=counts)
    assert np.isfinite(fitted.log_probabilities(one([0.0, 0, 1, 0]))).all()


def test_blocks_allow_for_steps_that_are_alike():
    errors = [block_mean(autoregressive(10_000, seed, [0.9])).stderr for seed in range(20)]
    assert np.mean(errors) == pytest.approx(1 / (1 - 0.9) / 100, rel=0.1)
    assert block_mean([1, np.nan, 3])[:2] == pytest.approx((2, 1))


def test_the_first_steps_run_on_into_the_next_sequence():
    sequences = [Observed(name, np.arange(3), np.arange(3)) for name in "abc"]
    kept = first_steps(sequences, 4)
    assert [(name, len(seen), len(acted)) for name, seen, acted in kept] == [
        ("a", 3, 3),
        ("b", 1, 1),
    ]
