import jax
import numpy as np

import linmem
from linmem.train.linearization import kl_objective

KEY = jax.random.key(0)


def test_finds_the_minimum_of_a_grid_where_zero_is_a_maximum(x64):
    hmm = linmem.HMM([[0.995, 0.005], [0.005, 0.995]], [[0.8, 0.2], [0.2, 0.8]])
    fit = linmem.fit_linearization(hmm, key=KEY, sequences=32)
    loss = kl_objective(hmm, linmem.sample(hmm, 512, 32, key=jax.random.split(KEY)[0]))
    grid = [float(loss(np.array([a]))) for a in np.linspace(-5, 5, 101)]
    assert fit.converged
    assert min(grid) * 0.97 < fit.loss <= min(grid)
    assert grid[50] > max(grid[49], 10 * fit.loss)


def test_says_when_it_has_not_converged():
    hmm = linmem.casino(1)
    fit = linmem.fit_linearization(hmm, key=KEY, sequences=32, starts=1, max_steps=1)
    assert not fit.converged
