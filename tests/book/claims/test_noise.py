import numpy as np
import pytest
import scipy.stats

from linmem_book.claims.noise import Result, doubt


def positive(values):
    return values["gap"] > 0


@pytest.mark.parametrize("seeds", [2, 3, 8])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_mean_over_seeds_is_trusted_where_a_t_test_would_trust_it(seeds, sign):
    critical = sign * scipy.stats.t.ppf(0.95, seeds - 1)
    assert not doubt(positive, {"gap": Result(1.03 * critical, 1, seeds)})
    assert "noise" in doubt(positive, {"gap": Result(0.97 * critical, 1, seeds)})


def test_an_outcome_that_one_of_several_seeds_causes_is_doubted():
    generator, cases = np.random.default_rng(0), 0
    for _ in range(100):
        values = generator.standard_cauchy(generator.integers(2, 9))
        without_each = (values.sum() - values) / (len(values) - 1)
        if ((without_each > 0) != (values.mean() > 0)).any():
            cases += 1
            assert doubt(positive, {"gap": Result.over_seeds(values)})
    assert cases > 30


def test_single_runs_decide_only_what_does_not_need_any_one_of_them():
    def all_positive(values):
        return all(value > 0 for value in values.values())

    def runs(*values):
        return {k: Result(value, seeds=1) for k, value in enumerate(values)}

    assert "single seed" in doubt(positive, {"gap": Result(100, 0.1, seeds=1)})
    assert "single seed" in doubt(all_positive, runs(1, 1, -1))
    assert not doubt(all_positive, runs(1, -1, -1))
    assert not doubt(all_positive, runs(1, 1, 1))
