import itertools

import jax
import numpy as np
import pytest
import scipy.integrate

import linmem
from linmem import HMM, long_run_error, two_state


def test_xi_of_the_two_state_models():
    assert linmem.xi(two_state(0.01)) == pytest.approx(0.7206014018, abs=1e-9)
    assert linmem.xi(two_state(0.01, 0.8, alternating=False)) == pytest.approx(0.2178401615)


def test_xi_equals_its_definition_by_quadrature(make_model):
    successors, order = np.array([1, 2, 1, 4, 5, 6, 3]), 4
    for seed in range(3):
        emission = make_model(seed, 7).emission

        def total(pair, emission=emission):
            def integrand(tau, p, q):
                return np.log((p * (p / q) ** tau).sum()) / tau

            pair, result = np.array(pair), 0
            for _ in range(order):
                result += scipy.integrate.quad(integrand, -1 / order, 0, tuple(emission[pair]))[0]
                pair = successors[pair]
            return result / 2

        hmm = HMM(0.93 * np.eye(7)[successors] + 0.01, emission)
        assert linmem.xi(hmm) == pytest.approx(
            min(map(total, itertools.permutations(range(1, 7), 2)))
        )


def test_the_sampling_free_error_agrees_with_sampling():
    hmm, deltas = two_state(1 / 30), {"lof": None, "sqrt": 30**-0.5, "one": 1.0}
    filters = {n: linmem.ALF(hmm, d) if d else linmem.BayesFilter(hmm) for n, d in deltas.items()}
    sampled = linmem.errors_by_step(
        hmm, filters, sequences=6_000, length=100, key=jax.random.key(0)
    )
    for name, delta in deltas.items():
        exact = long_run_error(hmm, delta).value
        assert sampled[name][-1] == pytest.approx(exact, abs=4 * (exact / 6_000) ** 0.5)


def test_the_best_delta_beats_its_neighbors():
    hmm = two_state(0.01)
    best = linmem.best_long_run_delta(hmm, points=401)
    errors = [long_run_error(hmm, best * factor, points=401).value for factor in (0.7, 1, 1.4)]
    assert np.argmin(errors) == 1


@pytest.mark.parametrize("delta", [None, 0.3])
def test_it_serves_a_lopsided_model_of_three_symbols(delta):
    hmm = HMM([[0.97, 0.03], [0.1, 0.9]], [[0.6, 0.3, 0.1], [0.15, 0.25, 0.6]])
    memory = linmem.BayesFilter(hmm) if delta is None else linmem.ALF(hmm, delta)
    states, symbols, _ = linmem.sample(hmm, 600, 2_000, key=jax.random.key(0))
    wrong = linmem.run(memory, symbols).features.argmax(1) != states
    sampled = linmem.Estimate.of(wrong[100:].mean(0))
    assert long_run_error(hmm, delta).value == pytest.approx(sampled.value, abs=4 * sampled.stderr)


def test_the_discretization_estimate_covers_a_much_finer_grid():
    coarse, fine = (long_run_error(two_state(1e-3), 0.1, points=n) for n in (401, 16_001))
    assert abs(coarse.value - fine.value) <= coarse.discretization < 0.1 * fine.value


def test_the_sampled_best_delta_is_nearly_the_best():
    hmm = two_state(0.01)
    found = linmem.best_delta(hmm, key=jax.random.key(0))
    least = min(long_run_error(hmm, delta).value for delta in np.geomspace(0.05, 0.6, 25))
    assert long_run_error(hmm, found).value < 1.03 * least


def test_other_models_are_refused(make_model):
    with pytest.raises(linmem.NotApplicableError, match="two states"):
        long_run_error(linmem.casino(2))
    with pytest.raises(linmem.NotApplicableError, match="has actions"):
        linmem.xi(make_model(0, actions=2))


def test_the_best_delta_is_found_however_small_or_refused():
    faint = linmem.two_state(1e-3, 0.55)
    best = linmem.best_long_run_delta(faint, points=601)
    here, *beside = (long_run_error(faint, best * k, points=1_001).value for k in (1, 0.7, 1.4))
    assert here < min(beside)
    with pytest.raises(linmem.InputError, match="Give more points"):
        linmem.best_long_run_delta(faint, points=201)
