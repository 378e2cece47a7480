import jax
import numpy as np
import pytest

import linmem
from linmem import HMM, BayesFilter, ExactLinearFilter, run


def assert_equals_lof(hmm, seed):
    generator = np.random.default_rng(seed)
    _, symbols, actions = linmem.sample(hmm, 40, 4, key=jax.random.key(seed))
    symbols = np.array(symbols)
    symbols[generator.integers(8), 0] = linmem.MISSING
    symbols[:, 1] = generator.integers(hmm.n_symbols, size=40)  # Perhaps impossible.
    exact = ExactLinearFilter(hmm, start=10 * generator.normal(size=hmm.n_states))
    found = run(exact, symbols, actions).features
    lof = run(BayesFilter(hmm, normalized=False), symbols, actions).features
    assert not np.isnan(found).any()
    np.testing.assert_allclose(found, lof, atol=1e-9, rtol=0)  # −∞ must meet −∞.


@pytest.mark.parametrize("transition_first", [False, True])
def test_equals_lof_on_random_deterministic_maps(x64, make_model, transition_first):
    depths = set()
    for seed in range(60):
        rest = make_model(seed, 6, sparse=seed % 2)
        moves = np.eye(6)[np.random.default_rng(seed).integers(6, size=6)]
        hmm = HMM(moves, rest.emission, rest.initial, transition_first=transition_first)
        assert_equals_lof(hmm, seed)
        depths.add(linmem.backbone(hmm).depth)
    assert depths >= {1, 2, 3, 4}


@pytest.mark.parametrize("transient", [0, 2])
def test_equals_lof_with_actions(x64, make_model, transient):
    for seed in range(10):
        generator = np.random.default_rng(seed)
        rest = make_model(seed, 6, actions=3, sparse=seed % 2)
        successors = [
            [generator.integers(state + 1, 6) for state in range(transient)]
            + list(transient + generator.permutation(6 - transient))
            for _ in range(3)
        ]
        moves = np.eye(6)[successors]
        assert_equals_lof(HMM(moves, rest.emission, rest.initial, transition_first=True), seed)


def test_raw_lof_is_the_unnormalized_forward_pass(x64, make_model):
    hmm, symbols = make_model(0, transition_first=True), [0, 3, 1, 1]
    weights = hmm.initial
    for y, logits in zip(symbols, run(BayesFilter(hmm, normalized=False), symbols)[0], strict=True):
        weights = weights @ hmm.transition * hmm.emission[:, y]
        np.testing.assert_allclose(logits, np.log(weights))
