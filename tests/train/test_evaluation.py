import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import linmem
from linmem import HMM, BeliefReadout, Predictor, evaluate
from linmem.memory import losses

KEY = jax.random.key(0)


def test_scores_equal_their_closed_forms():
    """With independent draws, a wrong model's scores are one-line sums."""
    true = HMM([[0.7, 0.3]] * 2, [[0.8, 0.2], [0.1, 0.9]])
    wrong = HMM([[0.05, 0.95]] * 2, true.emission)
    p, q = true.initial @ true.emission, wrong.initial @ wrong.emission
    predictor = Predictor(linmem.MemorylessFilter(wrong), BeliefReadout(wrong))
    scores = evaluate(true, {"wrong": predictor}, sequences=1_000, length=500, key=KEY)
    assert scores["wrong"].kl.value == pytest.approx(scipy.stats.entropy(p, q), rel=1e-5)
    assert scores["bayes"].kl.value == 0
    for name, error in ("bayes", 0.7 * 0.2 + 0.3 * 0.1), ("wrong", 0.7):
        found, stderr = scores[name].decoding_error, (error * (1 - error) / 500_000) ** 0.5
        assert found.value == pytest.approx(error, abs=4 * stderr)
        assert found.stderr == pytest.approx(stderr, rel=0.1)
    expected = (p @ q ** (-1 / 499)) ** 499
    perplexity = scores["wrong"].perplexity
    assert perplexity.value == pytest.approx(expected, abs=4 * perplexity.stderr)


def test_a_prediction_uses_the_next_action_and_equals_the_likelihood_ratio(x64, make_model):
    hmm = make_model(0, actions=3, sparse=True)
    _, symbols, actions = linmem.sample(hmm, 9, 4, key=KEY)
    bayes = losses.bayes_predictor(hmm)
    whole, first = (linmem.run(bayes.memory, symbols[:t], actions[:t]).state for t in (9, 1))
    loss = -bayes.log_likelihoods(symbols, actions).sum(0)
    np.testing.assert_allclose(loss, first.log_likelihood - whole.log_likelihood)


def test_kl_with_zeros():
    p = jnp.log(jnp.array([[1.0, 0.5, 1.0], [0.0, 0.5, 0.0]]))[None]
    q = jnp.log(jnp.array([[0.5, 1.0, 1.0], [0.5, 0.0, 0.0]]))[None]
    assert losses.kl_divergence(p, q)[0].tolist() == pytest.approx([np.log(2), np.inf, 0])


def test_a_predictor_with_its_own_call_is_scored_by_it():
    class Coin(Predictor):
        def __call__(self, *arguments, **options):
            return jnp.full_like(super().__call__(*arguments, **options), np.log(0.5))

    hmm = linmem.two_state(0.1)
    coin = Coin(linmem.BayesFilter(hmm), BeliefReadout(hmm))
    scores = evaluate(hmm, {"coin": coin}, sequences=4, length=8, key=KEY)
    assert scores["coin"].perplexity.value == pytest.approx(2)
    assert scores["coin"].decoding_error == scores["bayes"].decoding_error


def test_a_predictor_for_another_model_is_refused():
    other = losses.bayes_predictor(linmem.random_hmm(seed=0))
    with pytest.raises(linmem.InputError, match="takes 15 symbols"):
        evaluate(linmem.casino(), {"other": other}, sequences=1, length=2, key=KEY)
