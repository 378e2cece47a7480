"""Measurements and counts, against SciPy, hmmlearn and closed forms."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats
from builders import StudentT
from hmmlearn import hmm as hmmlearn

import linmem
from linmem import HMM, Gaussian, InputError, NotApplicableError, Poisson
from linmem.memory import base
from linmem.memory.base import Inputs, Memory, fresh

KEY = jax.random.key(0)
STICKY = np.array([[0.95, 0.05], [0.1, 0.9]])
FAMILIES = "number", "diagonal", "full", "count", "counts"


def pair(family, seed, states=3):
    """A random model of a family, and the same model in hmmlearn."""
    generator = np.random.default_rng(seed)
    transition = generator.dirichlet(np.ones(states), states)
    initial = generator.dirichlet(np.ones(states))
    size = 1 if family in ("number", "count") else 3
    means, variances = generator.uniform(0.5, 5, (2, states, size))
    if family in ("count", "counts"):
        peer = hmmlearn.PoissonHMM(states)
        peer.lambdas_ = means**2
        emission = Poisson(means[:, 0] ** 2 if size == 1 else means**2)
    else:
        factors = generator.normal(size=(states, size, size))
        covariances = factors @ factors.mT + np.eye(size) if family == "full" else variances
        peer = hmmlearn.GaussianHMM(states, "full" if family == "full" else "diag")
        peer.means_, peer.covars_ = means, covariances
        emission = Gaussian(*(x[:, 0] if size == 1 else x for x in (means, covariances)))
    peer.n_features = size
    peer.transmat_, peer.startprob_ = transition, initial
    return HMM(transition, emission, initial), peer


def steps(memory, observations):
    inputs = Inputs(jnp.asarray(observations)[..., None])
    return eqx.filter_jit(Memory.scan)(memory, fresh(memory, 1), inputs)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_bayes_filter_matches_hmmlearn(x64, family):
    for seed in range(5):
        hmm, peer = pair(family, seed)
        rows = peer.sample(40, random_state=seed)[0]
        observations = rows.reshape(40, *hmm.family.observation_shape)
        logits, state = linmem.run(linmem.BayesFilter(hmm), observations)
        assert state.log_likelihood == pytest.approx(peer.score(rows), abs=1e-9)
        # At the last step that hmmlearn is given, its smoothed belief is the filtered one.
        expected = [peer.predict_proba(rows[:end])[-1] for end in (1, 17, 40)]
        np.testing.assert_allclose(np.exp(logits)[[0, 16, 39]], expected, atol=1e-9)


@pytest.mark.parametrize("family", ["number", "full", "counts"])
def test_samples_have_the_models_moments(family):
    hmm, peer = pair(family, 0)
    states, observations, _ = linmem.sample(hmm, 200, 300, key=KEY)
    assert observations.shape == (200, *hmm.family.observation_shape, 300)
    rows = np.moveaxis(np.asarray(observations), -1, 1)[np.asarray(states) == 1]
    rows = rows.reshape(len(rows), -1)
    mean = peer.lambdas_[1] if family == "counts" else peer.means_[1]
    covariance = np.diag(mean) if family == "counts" else peer.covars_[1]
    standard = np.linalg.solve(np.linalg.cholesky(covariance), (rows - mean).T)
    np.testing.assert_allclose(standard.mean(1), 0, atol=4 / len(rows) ** 0.5)
    np.testing.assert_allclose(np.cov(standard), np.eye(len(mean)), atol=6 / len(rows) ** 0.5)


@pytest.mark.parametrize(
    "build",
    [
        linmem.BayesFilter,
        lambda hmm: linmem.LinearizedFilter(hmm, 0.3),
        lambda hmm: linmem.ALF(hmm, 0.2, strict=False),
    ],
    ids=["bayes", "linearized", "alf"],
)
def test_the_fast_paths_equal_the_steps(x64, monkeypatch, build):
    memory = build(hmm := pair("diagonal", 0)[0])
    observations = linmem.sample(hmm, 20, 3, key=KEY).observations
    observations = observations.at[[0, 7], :, 1].set(np.nan).at[9, 0, 2].set(np.nan)
    given = memory, fresh(memory, 3), Inputs(observations.at[12, 1, 0].set(900))
    slow = eqx.filter_jit(Memory.scan)(*given)
    monkeypatch.setattr(base, "_steps", lambda *_: slow._replace(features=slow.features * np.nan))
    fast = eqx.filter_jit(lambda memory, *rest: memory.scan(*rest))(*given)
    for own, expected in zip(jax.tree.leaves(fast), jax.tree.leaves(slow), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-12, atol=1e-9, equal_nan=False)


def test_a_long_sequence_in_pieces_matches_hmmlearn(x64):
    hmm, peer = pair("diagonal", 1)
    observations = np.asarray(linmem.sample(hmm, 33_000, key=KEY).observations)
    logits, state = linmem.run(linmem.BayesFilter(hmm), observations)
    assert state.log_likelihood == pytest.approx(peer.score(observations), rel=1e-12)
    np.testing.assert_allclose(np.exp(logits[2_048]), peer.predict_proba(observations[:2_049])[-1])


def test_missing_entries_are_marginalized(x64):
    full, counts = pair("full", 0)[0].emission, pair("counts", 0)[0].emission
    partly, kept = np.array([1.0, np.nan, 4.0]), [0, 2]
    expected = [
        scipy.stats.multivariate_normal(mean[kept], covariance[np.ix_(kept, kept)]).logpdf([1, 4])
        for mean, covariance in zip(full.means, full.covariances, strict=True)
    ]
    np.testing.assert_allclose(full.evidence(partly), expected)
    expected = scipy.stats.poisson(counts.rates[:, kept]).logpmf([1, 4]).sum(1)
    np.testing.assert_allclose(counts.evidence(partly), expected)


@pytest.mark.parametrize("emission", [Gaussian([0, 3], 1), Poisson([1, 6]), StudentT([0.0, 3.0])])
def test_a_missing_measurement_only_moves_the_belief(emission):
    bayes = linmem.BayesFilter(HMM(STICKY, emission))
    masked = np.ma.masked_array([2, 99], [False, True])
    for observations in [2, np.nan], masked:
        logits, state = linmem.run(bayes, observations)
        np.testing.assert_allclose(np.exp(logits[1]), np.exp(logits[0]) @ STICKY, rtol=1e-5)
    assert state.log_likelihood == pytest.approx(linmem.run(bayes, [2]).state.log_likelihood)


@pytest.mark.parametrize("transition", [STICKY, np.eye(2)], ids=["mixing", "constant"])
def test_outliers_are_exact_in_float32(transition):
    # Without mixing, the first outlier all but rules a state out, and the second brings it back.
    observations = np.array([0.5, 1_000, 0.25, -1_000, 1.5, 0.5])
    weights, expected = np.log([0.5, 0.5]), []
    for step, y in enumerate(observations):
        if step:
            weights = scipy.special.logsumexp(weights[:, None], axis=0, b=transition)
        weights = weights + scipy.stats.norm([0, 1]).logpdf(y)
        expected.append(scipy.special.log_softmax(weights))
    bayes = linmem.BayesFilter(HMM(transition, Gaussian([0, 1], 1), [0.5, 0.5]))
    for logits, state in linmem.run(bayes, observations), steps(bayes, observations):
        total = scipy.special.logsumexp(weights)
        assert np.ravel(state.log_likelihood)[0] == pytest.approx(total, rel=2e-7)
        # A log-likelihood near −500,000 is itself rounded to a multiple of 0.03.
        np.testing.assert_allclose(np.squeeze(logits), expected, atol=0.07)


def test_large_counts_keep_their_digits_in_float32():
    rates = np.array([0, 1e-9, 3, 1e6, 1e6 + 1_000])
    for count in 0, 1, 20, 21, 1_000_400:
        found = Poisson(rates).prepared().log_likelihood(jnp.float32(count))
        np.testing.assert_allclose(found, scipy.stats.poisson(rates).logpmf(count), rtol=1e-4)


FILTERS = {
    "bayes": linmem.BayesFilter,
    "linearized": lambda hmm: linmem.LinearizedFilter(hmm, -0.4),
    "exact": lambda hmm: linmem.ExactLinearFilter(hmm, strict=False),
    "alf": lambda hmm: linmem.ALF(hmm, 0.3),
    "memoryless": linmem.MemorylessFilter,
}


@pytest.mark.parametrize("build", FILTERS.values(), ids=FILTERS)
def test_a_filter_sees_only_log_likelihoods(build):
    # Each measurement is made a symbol, whose probabilities are in the ratio of its densities.
    measurements, gaussian = np.array([0.3, 1.9, -0.6, 1.2]), Gaussian([0, 1], [1, 2])
    logs = scipy.stats.norm([0, 1], np.sqrt([1, 2])).logpdf(measurements[:, None])
    matrix = np.exp(logs).T / 2
    symbols = HMM(STICKY, np.c_[matrix, 1 - matrix.sum(1)])
    expected = jax.nn.softmax(linmem.run(build(symbols), np.arange(4)).features)
    for emission, given in (gaussian, measurements), (linmem.LogLikelihoods(2), logs):
        found = linmem.run(build(HMM(STICKY, emission)), given).features
        np.testing.assert_allclose(jax.nn.softmax(found), expected, atol=1e-5)


def test_padding_of_vectors_is_ignored():
    bayes = linmem.BayesFilter(pair("counts", 0)[0])
    batch = np.arange(24.0).reshape(4, 3, 2)
    batch[2:, :, 0] = -7.5
    found = linmem.run(bayes, batch, lengths=[2, 4]).state.log_likelihood
    expected = linmem.run(bayes, batch[:2, :, 0]).state.log_likelihood
    np.testing.assert_allclose(found[0], expected, rtol=1e-5)


def test_the_gradient_of_the_likelihood_is_hmmlearns_posterior_pull(x64):
    hmm, peer = pair("number", 0)
    rows = peer.sample(30, random_state=0)[0]

    def log_likelihood(means):
        model = HMM(hmm.transition, Gaussian(means, hmm.emission.covariances), hmm.initial)
        return linmem.run(linmem.BayesFilter(model), rows[:, 0]).state.log_likelihood

    pull = peer.predict_proba(rows) * (rows - hmm.emission.means) / hmm.emission.covariances
    np.testing.assert_allclose(jax.grad(log_likelihood)(hmm.emission.means), pull.sum(0))


@pytest.mark.slow
def test_the_tools_work_on_measurements():
    hmm, sizes = HMM(STICKY, Gaussian([0, 1], 1)), {"sequences": 64, "length": 128}
    fit = linmem.fit_linearization(hmm, key=KEY, starts=1, **sizes)
    filters = {
        "linear": linmem.LinearizedFilter(hmm, fit.point),
        "alf": linmem.ALF(hmm, linmem.best_delta(hmm, key=KEY, **sizes), rescaled=True),
        "none": linmem.MemorylessFilter(hmm),
        "exact": linmem.BayesFilter(hmm),
    }
    scores = linmem.evaluate(hmm, filters, sequences=1_000, length=128, key=jax.random.key(1))
    assert scores["exact"].kl.value == 0
    assert 0 < scores["linear"].kl.value < scores["none"].kl.value / 3
    assert scores["alf"].decoding_error.value < scores["none"].decoding_error.value
    bounds = linmem.error_bounds(hmm, fit.point, linmem.sample(hmm, 200, key=KEY).observations)
    assert bounds.error.max() > 0.1
    assert (bounds.error <= bounds.sharper + 1e-9).all()


def test_the_kl_of_measurements_is_the_integral():
    # With independent states, a filter that has the wrong prior loses the KL between two mixtures.
    true, wrong = (HMM([[p, 1 - p]] * 2, Gaussian([0, 2], 1)) for p in (0.5, 0.9))
    grid, step = np.linspace(-9, 11, 4_001, retstep=True)
    p, q = (scipy.stats.norm([0, 2]).pdf(grid[:, None]) @ m.initial for m in (true, wrong))
    predictor = linmem.Predictor(linmem.BayesFilter(wrong), linmem.BeliefReadout(wrong))
    kl = linmem.evaluate(true, {"it": predictor}, sequences=1_000, length=128, key=KEY)["it"].kl
    assert kl.value == pytest.approx((p * np.log(p / q)).sum() * step, abs=4 * kl.stderr)


def moved_too_far():
    """A model whose variances an optimizer has taken below 0."""
    hmm = HMM(STICKY, Gaussian([0, 1], 1))
    return eqx.tree_at(lambda it: it.emission.covariances, hmm, jnp.array([1.0, -0.1]))


def run(emission, observations):
    return linmem.run(linmem.BayesFilter(HMM(STICKY, emission)), observations)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(Poisson([1, 2]), [3, -1]), r"\[1\] is -1.0. A count must be a whole number"),
        (lambda: run(Poisson([1, 2]), [2.5]), "is 2.5. A count must be a whole number"),
        (lambda: run(Gaussian([1, 2], 1), [np.inf]), "must be finite"),
        (lambda: run(Gaussian([1, 2], 1), [0, linmem.MISSING]), "NaN if it is missing"),
        (lambda: run(Gaussian([1, 2], 1), ["high"]), "must be numbers"),
        (lambda: run(Gaussian(np.eye(2), 1), np.ones((5, 3))), r"Give \(time, 2\) or"),
        (lambda: Gaussian(np.eye(2), [np.eye(2), [[1, 2], [2, 1]]]), "state 1 .* not positive def"),
        (lambda: Gaussian(np.eye(2), [np.eye(2), [[1, 0], [0.5, 1]]]), "not symmetric"),
        (lambda: Gaussian([0, 1], [1, 0]), "not positive definite"),
        (lambda: Gaussian([0, 1], [1, 1, 1]), "Give variances shaped"),
        (lambda: linmem.BayesFilter(moved_too_far()), "not positive definite"),
        (lambda: Poisson([1, -2]), "cannot be negative"),
        (lambda: HMM(STICKY, Poisson([1, 2, 3])), "2 states, but emission has 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda hmm: hmm.n_symbols,
        linmem.KalmanFilter,
        linmem.DenseRecurrence.from_model,
        linmem.xi,
        lambda hmm: linmem.DeepALF(hmm, key=KEY),
        lambda hmm: linmem.long_run_error(hmm, 0.1),
        lambda hmm: linmem.Environment(hmm, 0),
    ],
)
def test_what_needs_symbols_says_so(call):
    with pytest.raises(NotApplicableError, match="emits symbols"):
        call(HMM(STICKY, Gaussian([0, 1], 1)))


def test_alf_is_refused_outside_its_theorem_for_counts_too():
    for rates, fault in ([2, 2], "same emissions"), ([0, 1e-6], "probability 0"):
        with pytest.raises(NotApplicableError, match=fault):
            linmem.ALF(HMM(STICKY, Poisson(rates)), 0.1)
