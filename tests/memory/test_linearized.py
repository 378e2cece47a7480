import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import BayesFilter, LinearizedFilter, run

KEY = jax.random.key(0)


@pytest.mark.parametrize(("actions", "transition_first"), [(0, False), (2, True)])
def test_equals_the_papers_recurrence(x64, make_model, actions, transition_first):
    hmm = make_model(0, 4, actions=actions, transition_first=transition_first)
    points = np.random.default_rng(0).normal(size=(*hmm.transition.shape[:-2], 3))
    memory = LinearizedFilter(hmm, points)
    _, symbols, taken = linmem.sample(hmm, 8, key=KEY)

    def logratio(b):
        return jnp.log(b[1:] / b[0])

    def f(alpha, transition):
        return logratio(jax.nn.softmax(jnp.append(0, alpha)) @ transition)

    alpha = logratio(hmm.initial)
    for t, features in enumerate(run(memory, symbols, taken).features):
        a = int(taken[t]) if actions else ()
        jacobian = jax.jacobian(f)(points[a], hmm.transition[a])
        if t or transition_first:
            alpha = f(points[a], hmm.transition[a]) + jacobian @ (alpha - points[a])
        alpha += logratio(hmm.emission[a][:, symbols[t]])
        np.testing.assert_allclose(features, [0, *alpha], atol=1e-12)
        np.testing.assert_allclose(memory.jacobian[a], jacobian, atol=1e-12)


@pytest.mark.parametrize("transition_first", [False, True])
def test_the_fast_path_equals_the_steps_with_gradients(x64, make_model, transition_first):
    hmm = make_model(0, transition_first=transition_first)
    symbols = linmem.sample(hmm, 9, 2, key=KEY).observations.at[3, 0].set(linmem.MISSING)

    def total(point, resets):
        found = run(LinearizedFilter(hmm, 0.0).at(point), symbols, resets=resets)
        return jnp.sin(found.features).sum() + found.state.logits.sum()

    point = jnp.array([0.3, -1.0])
    fast, slow = (jax.value_and_grad(total)(point, r) for r in (None, np.zeros((9, 2), bool)))
    np.testing.assert_allclose(np.hstack(fast), np.hstack(slow), rtol=1e-10)


def test_keeps_the_zeros_of_the_bayes_filter_without_nan(make_model):
    def total(point, memory, symbols, actions):
        logits = run(memory.at(point), symbols, actions, check=False).features
        return jax.nn.softmax(logits, axis=1)[:, 0].sum()

    for seed in range(6):
        hmm = make_model(seed, 5, actions=2, sparse=True)
        _, symbols, actions = linmem.sample(hmm, 30, 4, key=KEY)
        memory = LinearizedFilter(hmm, 0.5)
        exact = run(BayesFilter(hmm), symbols, actions).features
        assert not memory.is_linear
        assert (np.isfinite(run(memory, symbols, actions).features) == np.isfinite(exact)).all()
        assert np.isfinite(jax.grad(total)(memory.point, memory, symbols, actions)).all()


def test_is_exact_at_its_point_when_a_state_is_ruled_out(x64, make_model):
    full = make_model(0, 4)
    hmm = linmem.HMM(full.transition, full.emission, [0, 0.25, 0.25, 0.5], transition_first=True)
    logits = run(LinearizedFilter(hmm, np.log([3, 3, 6])), [2]).features
    np.testing.assert_allclose(jax.nn.log_softmax(logits), run(BayesFilter(hmm), [2]).features)


@pytest.mark.parametrize("point", [[0, 0, 0], np.nan, [0, np.inf]])
def test_a_wrong_point_is_refused(point):
    with pytest.raises(linmem.InputError, match="finite log ratios of shape"):
        LinearizedFilter(linmem.casino(2), point)


def test_a_filter_can_start_at_its_point(x64):
    hmm, point = linmem.casino(2, uniform_start=True), np.array([-1.0, -2.0])
    np.testing.assert_allclose(hmm.initial, 1 / 3)
    joint = np.exp([0, *point]) @ hmm.transition * hmm.emission[:, 5]
    first = run(LinearizedFilter(hmm, point, from_point=True), [5]).features[0]
    np.testing.assert_allclose(first, np.log(joint / joint[0]), atol=1e-12)


def test_one_point_serves_every_action_when_the_filter_is_moved(make_model):
    hmm = make_model(0, actions=2)
    moved, built = LinearizedFilter(hmm, 0.0).at(np.array([1, -2])), LinearizedFilter(hmm, [1, -2])
    for found, expected in zip(moved.tangent, built.tangent, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
