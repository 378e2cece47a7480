"""States that fall far behind, and probabilities that are exactly zero, in float32."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import HMM, BayesFilter, BeliefReadout, DenseRecurrence, Predictor, run

COINS = np.array([[0.9, 0.1], [0.1, 0.9]])
EXACT_WHEN_STILL = {
    "exact": linmem.ExactLinearFilter,
    "dense": DenseRecurrence.from_model,
    "linearized": lambda hmm: linmem.LinearizedFilter(hmm, 1.3),
    "alf": lambda hmm: linmem.ALF(hmm, 1e-13, rescaled=True),
}


@pytest.mark.parametrize("name", EXACT_WHEN_STILL)
@pytest.mark.parametrize(
    ("second", "zeros", "ones", "length"),
    [
        (0.1, 40, 100, 20_000),
        (0.1, 2_000, 2_000, 20_000),
        (0.1, 10**4, 10**4, 20_000),
        (0.1, 10**5, 10**5, 200_000),
        (0.2, 116_000, 83_896, 200_000),
    ],
)
def test_a_state_far_behind_comes_back(name, second, zeros, ones, length):
    hmm = HMM(np.eye(2), [[0.9, 0.1], [second, 1 - second]], [0.5, 0.5])
    symbols = np.repeat([0, 1, linmem.MISSING], [zeros, ones, length - zeros - ones])
    logits = run(EXACT_WHEN_STILL[name](hmm), symbols).features[zeros + ones - 1]
    expected = np.diff(np.log(hmm.emission) @ [zeros, ones])
    assert logits.dtype == jnp.float32
    # The logits themselves are float32 numbers, of about this size.
    np.testing.assert_allclose(np.diff(logits), expected, atol=3e-7 * (zeros + ones))


@pytest.mark.parametrize("parallel", [False, True])
def test_a_dense_rung_keeps_a_start_that_the_symbols_speak_against(parallel):
    built = DenseRecurrence.from_model(HMM(np.eye(2), COINS, [1, 0]))
    blank = DenseRecurrence(2, units=2, parallel=parallel, key=jax.random.key(0))
    dense = jax.tree.unflatten(jax.tree.structure(blank), jax.tree.leaves(built))
    assert (jax.nn.softmax(run(dense, np.ones(128)).features) == np.array([[1, 0]])).all()


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("reach", [34, 200])
def test_a_dense_rung_with_extreme_weights_equals_float64(parallel, reach):
    generator = np.random.default_rng(0)
    weights = [np.zeros(3), generator.choice([-reach, 0.0, reach], (3, 3, 3))]
    symbols, state, expected = generator.integers(2, size=32), weights[0], []
    for symbol in symbols:
        state = np.logaddexp.reduce(weights[1][symbol] + state, axis=1)
        expected.append(state - np.logaddexp.reduce(state) + np.log(3))
    blank = DenseRecurrence(2, units=3, parallel=parallel, key=jax.random.key(0))
    dense = jax.tree.unflatten(jax.tree.structure(blank), map(jnp.asarray, weights))
    np.testing.assert_allclose(run(dense, symbols).features, expected, atol=1e-3)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_symbol_that_only_an_unlikely_state_emits_is_not_impossible(batch):
    hmm = HMM(np.eye(2), [[0.9, 0.1, 0], [0.1, 0.4, 0.5]], [0.5, 0.5])
    log_q = Predictor(BayesFilter(hmm), BeliefReadout(hmm))(np.zeros((52, *batch)))
    np.testing.assert_allclose(log_q[-1, 2], np.log(0.5) - 51 * np.log(9), rtol=1e-5)


def test_a_symbol_below_the_range_of_float32_is_not_impossible():
    readout = BeliefReadout(HMM(np.ones((2, 1, 1)), [[[1, 1e-49, 0]], [[1, 0, 0]]]))
    log_q = readout(jnp.zeros((1, 2)), jnp.array([0, 1]))
    np.testing.assert_allclose(log_q[1:].T, [[np.log(1e-49), -np.inf], [-np.inf, -np.inf]], 1e-6)


def leaving(p):
    return HMM([[1 - p, p], [0, 1]], COINS, [1, 0])


def test_the_slope_at_a_zero_points_out_of_it():
    def log_likelihood(p):
        return run(BayesFilter(leaving(p)), [0, 1, 1]).state.log_likelihood

    value, slope = jax.value_and_grad(log_likelihood)(0.0)
    assert value == pytest.approx(np.log(0.9 * 0.1 * 0.1))
    assert slope == pytest.approx(88, rel=1e-4)


def by_paths(transition, emission, initial, symbols):
    """The likelihood as a polynomial in the probabilities, which has no trouble with zeros."""
    paths = np.array(list(itertools.product(range(len(initial)), repeat=len(symbols))))
    moves, shown = transition[paths[:, :-1], paths[:, 1:]], emission[paths, symbols[None]]
    return jnp.log((initial[paths[:, 0]] * moves.prod(1) * shown.prod(1)).sum())


@pytest.mark.parametrize("through", ["run", "two runs", "predictor"])
def test_every_slope_of_a_sparse_model_equals_the_polynomials(make_model, through):
    def ours(matrices, symbols):
        bayes = BayesFilter(hmm := HMM(*matrices))
        if through == "predictor":
            return -3 * linmem.cross_entropy(Predictor(bayes, BeliefReadout(hmm)), symbols[:, None])
        state = run(bayes, symbols[:2]).state if through == "two runs" else None
        return run(bayes, symbols[2:] if state else symbols, state=state).state.log_likelihood

    def theirs(matrices, symbols):
        first = by_paths(*matrices, symbols[:1]) if through == "predictor" else 0
        return by_paths(*matrices, symbols) - first

    gradients = [jax.jit(jax.grad(function)) for function in (ours, theirs)]
    for seed in range(8):
        hmm = make_model(seed, sparse=True)
        symbols = linmem.sample(hmm, 4, key=jax.random.key(seed)).observations
        both = (f((hmm.transition, hmm.emission, hmm.initial), symbols) for f in gradients)
        for found, expected in zip(*both, strict=True):
            # Only changes that keep a row's sum are changes of the model.
            found, expected = (x - x.mean(-1, keepdims=True) for x in (found, expected))
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_a_slope_beyond_float32_keeps_its_sign_and_spoils_no_other():
    def log_likelihood(p, accuracy):
        hmm = HMM([[1 - p, p], [0, 1]], [[accuracy, 1 - accuracy], COINS[1]], [1, 0])
        return run(BayesFilter(hmm), np.ones(200)).state.log_likelihood

    by_p, by_accuracy = jax.grad(log_likelihood, (0, 1))(0.0, 0.9)
    assert 1e15 < by_p < np.inf
    assert by_accuracy == pytest.approx(-200 / 0.1, rel=1e-4)


def test_the_linearized_filters_slope_at_a_zero_is_its_limit(x64):
    def last(p):
        hmm = HMM([[1 - p, p], [0.2, 0.8]], COINS, [0.5, 0.5])
        return run(linmem.LinearizedFilter(hmm, 0.5), [0, 1, 1]).features[-1, 1]

    assert jax.grad(last)(0.0) == pytest.approx(float(last(1e-7) - last(0.0)) / 1e-7, rel=1e-5)


def test_a_parallel_scan_survives_growth_in_a_direction_that_the_state_never_takes():
    class Growing(linmem.Recurrence):
        def draw(self, inputs, key):
            return {}

        def tables(self):
            matrices, offsets = jnp.array([9, 0.5]), jnp.array([0, 1.0])
            return jnp.tile(matrices[:, None, None], (2, 1, 1, 1)), jnp.tile(
                offsets[:, None], (2, 1, 1)
            )

    memory = Growing(1, units=2, parallel=True, key=jax.random.key(0))
    np.testing.assert_allclose(run(memory, np.zeros(128)).features[-1], [0, 2])


def test_a_traced_models_stationary_start_is_never_negative():
    def start(p):
        return HMM([[1 - p, p, 0], [0, 0.7, 0.3], [0, 0.1, 0.9]], np.eye(3)).initial

    starts = jax.vmap(start)(jnp.linspace(0.1, 0.9, 50))
    assert (starts >= 0).all()
    np.testing.assert_allclose(starts, np.tile([0, 0.25, 0.75], (50, 1)), atol=1e-5)
