import numpy as np
import pytest

from linmem.train.probes import principal_axes, probe, strongest_modes


def test_a_probe_finds_the_share_that_is_linear_and_no_more():
    generator = np.random.default_rng(0)
    x, noise = generator.normal(size=(2, 20_000, 3)), generator.normal(size=(2, 20_000, 1))
    y = 3 * x[..., :1] + 5 + noise
    assert probe((x[0], y[0]), (x[1], y[1])) == pytest.approx(0.9, abs=0.01)
    assert probe((x[0, :4], noise[0, :4]), (x[1], noise[1])) < 0  # A perfect fit, held out.
    shares, axes = principal_axes(x[0] * [1, 3, 0])
    np.testing.assert_allclose([shares[0], abs(axes[1, 0])], [0.9, 1], atol=0.01)


def test_modes_that_are_not_fed_or_not_read_are_not_seen():
    basis = np.random.default_rng(0).normal(size=(4, 4))
    inverse = np.linalg.inv(basis)
    recurrence = basis @ np.diag([0.9, -0.5, 0.95, 0.7]) @ inverse
    modes = strongest_modes(recurrence, basis @ [[1], [1], [0], [1]], [[1, 1, 1, 0]] @ inverse, 2)
    np.testing.assert_allclose(sorted(modes.eigenvalues.real), [-0.5, 0.9])
    assert modes.strengths[2] < 1e-10
