import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import HMM, MISSING, BayesFilter, run
from linmem.memory import base
from linmem.memory.fast import bayes

KEY = jax.random.key(0)


def by_steps(bayes, observations, actions=None):
    """Resets, even none, take the filter off its fast path."""
    return run(bayes, observations, actions, resets=np.zeros(np.shape(observations), bool))


both_paths = pytest.mark.parametrize("run", [run, by_steps])


def enumerate_paths(hmm, observations, actions):
    """P(last state, observations), summed path by path."""
    joint = np.zeros(hmm.n_states)
    for path in itertools.product(range(hmm.n_states), repeat=len(observations) + 1):
        weight = hmm.initial[path[0]]
        for t, y in enumerate(observations):
            action = () if actions is None else actions[t]
            moves = hmm.transition[action] if t or hmm.transition_first else np.eye(hmm.n_states)
            weight *= moves[path[t], path[t + 1]]
            weight *= 1 if y == MISSING else hmm.emission[action][path[t + 1], y]
        joint[path[-1]] += weight
    return joint


@both_paths
@pytest.mark.parametrize(("actions", "transition_first"), [(0, False), (0, True), (2, False)])
def test_equals_path_enumeration(x64, make_model, run, actions, transition_first):
    for seed in range(4):
        hmm = make_model(seed, actions=actions, sparse=seed % 2, transition_first=transition_first)
        _, symbols, taken = jax.tree.map(np.array, linmem.sample(hmm, 5, 2, key=KEY))
        symbols[seed, 1] = MISSING
        features, state = run(BayesFilter(hmm), symbols, taken)
        for t, b in itertools.product(range(5), range(2)):
            joint = enumerate_paths(hmm, symbols[: t + 1, b], taken[:, b] if actions else None)
            np.testing.assert_allclose(np.exp(features[t, :, b]), joint / joint.sum(), rtol=1e-11)
            if t == 4:
                np.testing.assert_allclose(state.log_likelihood[b], np.log(joint.sum()), atol=1e-11)


@pytest.mark.parametrize("hmm", [linmem.casino(3), linmem.random_hmm(20, 15, seed=0)])
def test_equals_hmmlearn(x64, hmm):
    peer = pytest.importorskip("hmmlearn.hmm").CategoricalHMM(
        hmm.n_states, n_features=hmm.n_symbols
    )
    peer.startprob_, peer.transmat_, peer.emissionprob_ = hmm.initial, hmm.transition, hmm.emission
    symbols = np.array(linmem.sample(hmm, 3_000, key=KEY).observations)
    features, state = run(BayesFilter(hmm), symbols)
    np.testing.assert_allclose(state.log_likelihood, peer.score(symbols[:, None]), rtol=1e-11)
    for t in 0, 10, 2_999:  # The last smoothed belief of a prefix is the filtered one.
        expected = peer.predict_proba(symbols[: t + 1, None])[-1]
        np.testing.assert_allclose(np.exp(features[t]), expected, atol=1e-10)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("second", "heads", "tails"), [(0.1, 20, 20), (0.1, 2_000, 2_000), (0.2, 1_600, 1_157)]
)
def test_a_state_far_behind_comes_back_in_float32(batch, second, heads, tails):
    hmm = HMM(np.eye(2), [[0.9, 0.1], [second, 1 - second]], [0.5, 0.5])
    symbols = np.repeat([[0] * batch, [1] * batch], [heads, tails], axis=0)
    joint = np.log(0.5) + np.log(hmm.emission) @ [heads, tails]
    features, state = run(BayesFilter(hmm), symbols)
    assert features.dtype == jnp.float32
    expected = np.exp(joint - np.logaddexp(*joint))
    np.testing.assert_allclose(np.exp(features[-1, :, 0]), expected, atol=1e-3)
    np.testing.assert_allclose(state.log_likelihood, np.logaddexp(*joint), rtol=1e-6)


def test_a_probability_below_float32_is_not_a_zero():
    hmm = HMM([[1, 1e-60], [0, 1]], np.eye(2), [1, 0])
    assert run(BayesFilter(hmm), [0, 1]).state.log_likelihood == pytest.approx(np.log(1e-60))


@both_paths
@pytest.mark.parametrize("symbols", [[0, 1], [0, 1, 1]])
def test_an_impossible_sequence_scores_minus_infinity(run, symbols):
    bayes = BayesFilter(HMM(np.eye(2), np.eye(2), [0.5, 0.5]))
    features, state = run(bayes, symbols)
    assert state.log_likelihood == -np.inf
    assert features[0].tolist() == [0, -np.inf]
    assert (features[1:] == -np.inf).all()
    features, state = run(bayes, np.transpose([symbols, [1] * len(symbols)]))
    assert state.log_likelihood.tolist() == pytest.approx([-np.inf, np.log(0.5)])
    assert not np.isnan(features).any()


@both_paths
def test_a_million_float32_steps_keep_six_digits(run):
    hmm = linmem.casino(1)
    symbols = linmem.sample(hmm, 1_000_000, key=KEY).observations
    single = float(run(BayesFilter(hmm), symbols).state.log_likelihood)
    with jax.enable_x64():
        double = float(linmem.run(BayesFilter(hmm), symbols).state.log_likelihood)
    assert single == pytest.approx(double, rel=1e-6)


@both_paths
def test_zeros_stay_zeros_and_gradients_are_expected_counts(x64, run):
    """The derivative of a log-likelihood by log T counts transitions, and by log E symbols."""
    chain = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    bayes = BayesFilter(HMM(chain, [[0.9, 0.1], [0.5, 0.5], [0, 1]], [1, 0, 0]))
    symbols = np.array([0, 1, 0, 1, 1])
    features = run(bayes, symbols).features
    assert (features[:3] == -np.inf).tolist() == [[0, 1, 1], [0, 0, 1], [0, 0, 1]]
    gradient = eqx.filter_grad(lambda b: run(b, symbols).state.log_likelihood)(bayes)
    np.testing.assert_allclose(gradient.emission.log_table.sum(0), [2, 3])
    np.testing.assert_allclose(gradient.log_transition.sum(), 4)
    assert (gradient.log_transition[np.equal(chain, 0)] == 0).all()


def test_the_smallest_models():
    features, state = run(BayesFilter(HMM([[1]], [[1]])), [0])
    assert (features.tolist(), state.log_likelihood) == ([[0]], 0)


def hard_models(make_model):
    coins = [[0.9, 0.1], [0.1, 0.9]]
    return {
        "forgets": make_model(0),
        "zeros": make_model(1, sparse=True),
        "actions": make_model(2, actions=2, transition_first=True),
        "never forgets": linmem.HMM(np.eye(2), [[0.51, 0.49], [0.49, 0.51]], [0.3, 0.7]),
        "underflows": linmem.HMM(np.eye(2), coins, [0.5, 0.5]),
    }


@pytest.mark.parametrize("name", ["forgets", "zeros", "actions", "never forgets", "underflows"])
def test_a_long_sequence_in_pieces_equals_the_steps(make_model, name):
    hmm, length = hard_models(make_model)[name], 2 * (bayes._LEAST_PIECES * bayes._PIECE + 5)
    _, symbols, actions = linmem.sample(hmm, length, 1, key=jax.random.key(0))
    symbols = (
        symbols.at[::97]
        .set(linmem.MISSING)
        .at[bayes._PIECE - 3 :: bayes._PIECE]
        .set(linmem.MISSING)
    )
    memory, state = linmem.BayesFilter(hmm), None
    steps = linmem.Memory.scan(memory, base.fresh(memory, 1), base.Inputs(symbols, actions))
    for half in slice(length // 2), slice(length // 2, None):  # The second goes on from a state.
        taken = None if actions is None else actions[half]
        features, state = linmem.run(memory, symbols[half], taken, state=state)
        np.testing.assert_array_equal(features == -np.inf, steps.features[half] == -np.inf)
        np.testing.assert_allclose(np.exp(features), np.exp(steps.features[half]), atol=1e-4)
    np.testing.assert_allclose(state.log_likelihood, steps.state.log_likelihood, rtol=1e-6)


@pytest.mark.parametrize(("name", "in_pieces"), [("forgets", True), ("never forgets", False)])
def test_pieces_are_used_exactly_where_the_chain_forgets(make_model, monkeypatch, name, in_pieces):
    hmm, length, real = (
        hard_models(make_model)[name],
        bayes._LEAST_PIECES * bayes._PIECE,
        bayes.forward,
    )

    def marked(memory, state, inputs):
        found = real(memory, state, inputs)
        return (
            found._replace(features=found.features + 7) if len(found.features) == length else found
        )

    monkeypatch.setattr(bayes, "forward", marked)
    memory, symbols = (
        linmem.BayesFilter(hmm),
        linmem.sample(hmm, length, 1, key=jax.random.key(0))[1],
    )
    found = bayes._in_pieces(memory, base.fresh(memory, 1), base.Inputs(symbols))
    assert bool(found.features.max() <= 0) == in_pieces
