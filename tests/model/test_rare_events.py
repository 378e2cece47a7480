"""Rare outcomes come at their true rates in float32, and other models keep their draws."""

import jax
import numpy as np
import pytest

import linmem
from linmem.model import draws

KEY, COARSE = jax.random.key(0), 2.0**-23


@pytest.mark.parametrize("row", [[1e-9, 1], [1, 1e-9], [0.5, 1e-9, 0, 0.5], [0.3, 3e-7, 0.7]])
def test_a_rare_outcome_gets_its_own_share_of_the_uniform_numbers(row):
    """Midpoints of 10⁵ equal steps up to 10⁻⁶ stand for the one draw in a million that is there."""
    numbers = np.float32((np.arange(10**5) + 0.5) * 1e-11)
    numbers = np.append(numbers, np.float32([0.3, 0.5, 1 - COARSE]))
    rare = np.flatnonzero((np.array(row) > 0) & (np.array(row) < 1e-6))[0]
    outcomes = np.array(draws.draw(draws.thresholds(np.array(row)), numbers))
    assert (outcomes == rare).sum() * 1e-11 == pytest.approx(row[rare], rel=1e-3)
    assert (np.array(row)[outcomes] > 0).all()


def test_a_model_with_rare_outcomes_gets_finer_numbers():
    coarse = np.array(jax.random.uniform(KEY, (10**6,)))
    fine = np.array(draws.uniforms(KEY, coarse.shape, linmem.two_state(1e-9)))
    digits = (fine - coarse)[coarse < 1e-3] / COARSE
    np.testing.assert_allclose(np.quantile(digits, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.05)


def test_the_smallest_uniform_number_is_not_always_a_slip(monkeypatch):
    """One draw in 2²³ is 0. It stands for a range in which one slip in 10⁹ is a share of 0.8%."""
    real, calls = jax.random.uniform, []

    def first_digits_are_zero(key, shape):
        calls.append(shape)
        return real(key, shape) * (calls.count(shape) % 2 == 0)

    monkeypatch.setattr(jax.random, "uniform", first_digits_are_zero)
    hmm = linmem.two_state(1e-9, alternating=False)
    states = np.array(linmem.sample(hmm, 1_013, 101, key=KEY).states)
    assert (np.diff(states, axis=0) != 0).mean() == pytest.approx(1e-9 / COARSE, rel=0.15)


@pytest.mark.parametrize("hmm", [linmem.casino(3), linmem.two_state(1e-5)])
def test_other_models_are_drawn_by_plain_cumulative_sums(hmm):
    _, moves, shows, _ = jax.random.split(KEY, 4)
    states, symbols, _ = map(np.array, linmem.sample(hmm, 200, 500, key=KEY))
    for key, rows, drawn in (
        (moves, hmm.transition[states[:-1]], states[1:]),
        (
            shows,
            hmm.emission[states],
            symbols,
        ),
    ):
        numbers = np.array(jax.random.uniform(key, (200, 500)))[-len(drawn) :, :, None]
        np.testing.assert_array_equal(drawn, (np.float32(rows).cumsum(-1) <= numbers).sum(-1))
