import jax
import numpy as np
import pytest

import linmem

KEY = jax.random.key(0)
MODELS = [linmem.casino(n) for n in (1, 2, 6)] + [linmem.random_hmm(seed=s) for s in range(5)]


@pytest.mark.parametrize("hmm", MODELS)
def test_no_bound_is_violated_at_any_point(hmm):
    symbols = linmem.sample(hmm, 500, 8, key=KEY).observations
    for point in np.random.default_rng(0).normal(-1, 1, (3, hmm.n_states - 1)):
        error, *bounds = linmem.error_bounds(hmm, point, symbols)
        assert error.dtype == np.float64
        assert error.max() > 0.01
        for bound in bounds:
            assert (error <= bound + 1e-9).all()


def test_a_constant_that_is_too_small_is_caught():
    symbols = linmem.sample(MODELS[0], 500, 8, key=KEY).observations
    bounds = linmem.error_bounds(MODELS[0], -1.3, symbols, constant=1e-3)
    assert (bounds.error > bounds.printed + 1e-9).any()
    assert (bounds.error > bounds.sharper + 1e-9).any()


def test_unrolling_with_one_log_ratio():
    symbols = linmem.sample(MODELS[0], 5_000, key=KEY).observations
    bounds = linmem.error_bounds(MODELS[0], -1.3, symbols)
    np.testing.assert_allclose(bounds.powers_unrolled, bounds.sharper_unrolled)
    assert bounds.printed_unrolled[-1] == np.inf


def test_infinite_log_ratios_are_refused():
    hmm = linmem.HMM([[0.5, 0.5], [0, 1]], np.full((2, 2), 0.5), [1, 0])
    with pytest.raises(linmem.NotApplicableError, match="finite log ratios"):
        linmem.error_bounds(hmm, 0.0, [0, 1])
