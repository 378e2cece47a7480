import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import HMM, InputError
from linmem.model.draws import draw, thresholds

T, E = [[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transition": np.transpose(T)}, "transition.*looks transposed"),
        ({"emission": np.transpose(E)}, "emission has 3 rows.*transposed"),
        ({"transition": [[0.9, 0.1], [0.3, 0.6]]}, "transition row 1 sums to 0.9"),
        ({"transition": [[1.2, -0.2], [0.3, 0.7]]}, "transition row 0 holds -0.2"),
        ({"emission": [E[0], [0.5, np.nan, 0.5]]}, "emission row 1 holds nan"),
        ({"emission": [E[0], [0.5, 0.5]]}, "emission row 1 has 2 entries"),
        ({"emission": [E[0], [0.5, "half", 0]]}, r"emission\[1\]\[1\] is 'half'"),
        ({"transition": [T, [[1, 0], [0.5, 0.4]]]}, "transition row 1 of action 1"),
        ({"transition": [T, T], "emission": [E, E, E]}, "2 actions, but emission has 3"),
        ({"transition": np.eye(3), "initial": [1, 0, 0]}, "3 states, but emission has 2"),
        ({"transition": E}, "square"),
        ({"transition": []}, "transition has shape"),
        ({"initial": [0, 0]}, "initial sums to 0"),
        ({"initial": [1]}, "initial has shape"),
        ({"transition": np.eye(2)}, "not unique. Give `initial`"),
        ({"states": ["a"]}, "states lists 1 names"),
        ({"symbols": ["a", "b", "a"]}, "symbols lists 'a' 2 times"),
    ],
)
def test_a_wrong_model_is_named(change, message):
    with pytest.raises(InputError, match=message):
        HMM(**{"transition": T, "emission": E} | change)


def test_rounded_rows_are_rescaled_and_noted_if_it_shows():
    assert HMM([[1.000005]], [[1]]).transition[0, 0] == 1
    with pytest.warns(UserWarning, match="emission row 0 sums to 0.999"):
        np.testing.assert_allclose(HMM([[1]], [[0.333] * 3]).emission, 1 / 3)


def test_stationary_distribution(make_model):
    hmm = make_model(0, states=6)
    np.testing.assert_allclose(hmm.stationary(), np.linalg.matrix_power(hmm.transition, 200)[0])
    assert HMM([[0.5, 0.5], [0, 1]], E).initial.tolist() == [0, 1]
    np.testing.assert_allclose(HMM([[1, 1e-30], [0.5, 0.5]], E).initial, [1, 2e-30])


@pytest.mark.parametrize("transition_first", [False, True])
def test_samples_follow_the_matrices(make_model, transition_first):
    hmm = make_model(1, 5, 6, actions=2, sparse=True, transition_first=transition_first)
    states, symbols, actions = linmem.sample(hmm, 10, 20_000, key=jax.random.key(0))

    def assert_drawn_from(expected, *index):
        counts = np.zeros(expected.shape)
        np.add.at(counts, tuple(map(np.asarray, index)), 1)
        mean = counts.sum(-1, keepdims=True) * expected
        assert (abs(counts - mean) <= 4.5 * np.sqrt(mean * (1 - expected)) + 1e-6).all()

    assert_drawn_from(hmm.transition, actions[1:], states[:-1], states[1:])
    assert_drawn_from(hmm.emission, actions, states, symbols)
    first = hmm.initial @ hmm.transition if transition_first else np.tile(hmm.initial, (2, 1))
    assert_drawn_from(first, actions[0], states[0])


def test_the_extreme_draws_never_pick_a_zero():
    row = jnp.array([0, *[0.1] * 9, 0.0999999, 0])
    assert draw(thresholds(row), jnp.array([0, 1 - 2**-24])).tolist() == [1, 10]


def test_the_two_dice_casino_is_the_printed_one():
    hmm = linmem.casino(2)
    np.testing.assert_allclose(hmm.transition, [[0.95, 0.025, 0.025], [0.1, 0.9, 0], [0.1, 0, 0.9]])
    np.testing.assert_allclose(hmm.emission[1:, 4:], [[0.1, 0.5], [0.5, 0.1]])
    with pytest.raises(InputError, match="1 to 6"):
        linmem.casino(7)


def test_importing_is_light_and_changes_no_setting():
    code = """
import sys, jax
before = dict(jax.config.values)
import linmem
assert all(jax.config.values[name] == value for name, value in before.items())
assert not {"sphinx", "pandas", "matplotlib", "dask", "IPython"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("leaving", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("with_actions", [False, True])
def test_a_sticky_matrix_that_is_transposed_is_refused(leaving, with_actions):
    right = np.array([[1 - leaving, leaving], [4 * leaving, 1 - 4 * leaving]])
    np.testing.assert_allclose(HMM(right, E).transition, right, rtol=1e-15)
    with pytest.raises(linmem.InputError, match="looks transposed"):
        HMM([right, right.T] if with_actions else right.T, E)


def test_floating_points_own_rounding_is_not_taken_for_a_transpose():
    columns_exact = np.float32([[0.5 + 2**-24, 0.5], [0.5 - 2**-24, 0.5]])
    np.testing.assert_allclose(HMM(columns_exact, E).transition, 0.5, rtol=1e-6)
