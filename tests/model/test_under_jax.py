"""A model under JAX's transformations, and objects of the wrong kind."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import HMM, InputError

E, SYMBOLS = [[0.8, 0.2], [0.3, 0.7]], np.array([0, 1, 1])


def chain(p):
    return HMM([[1 - p, p], [0.2, 0.8]], E)


def log_likelihood(hmm):
    return linmem.run(linmem.BayesFilter(hmm), SYMBOLS).state.log_likelihood


def test_a_model_is_built_under_jit_vmap_and_grad(x64):
    def of(p):
        return log_likelihood(chain(p))

    np.testing.assert_allclose(jax.jit(jax.vmap(of))(jnp.array([0.1, 0.4])), [of(0.1), of(0.4)])
    assert jax.grad(of)(0.1) == pytest.approx(float(of(0.10001) - of(0.09999)) / 2e-5, rel=1e-6)


def test_a_model_is_passed_through_them(x64):
    hmm = chain(0.1)
    assert jax.jit(log_likelihood)(hmm) == pytest.approx(log_likelihood(hmm))
    # A probability times its gradient is an expected count, and there are three emissions.
    assert (jax.grad(log_likelihood)(hmm).emission * hmm.emission).sum() == pytest.approx(3)

    def linearized(hmm, point):
        return linmem.run(linmem.LinearizedFilter(hmm, point), SYMBOLS).features

    np.testing.assert_allclose(jax.jit(linearized)(hmm, 0.5), linearized(hmm, 0.5), atol=1e-12)
    with pytest.raises(InputError, match="outside `jit`"):
        jax.jit(lambda hmm: linmem.ALF(hmm, 0.1))(hmm)


def test_it_is_checked_whenever_its_values_are_concrete():
    with pytest.raises(InputError, match="emission row 0 sums to 2"):
        jax.jit(lambda p: HMM([[p]], [[2.0]], [1.0]))(1.0)
    for double in (lambda x: 2 * x), jax.jit(lambda x: 2 * x):
        with pytest.raises(InputError, match="sums to 2"):
            linmem.BayesFilter(jax.tree.map(double, chain(0.1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linmem.assess("model.json"), "read_model"),
        (lambda: linmem.assess([linmem.Observed("a", [0])]), "No model yet"),
        (lambda: linmem.assess(chain(0.1), np.array([0, 1])), "read_sequences"),
        (lambda: linmem.filter_sequences(chain(0.1), [[0, 1]]), "read_sequences"),
        (lambda: linmem.read_sequences("data.txt", {}), "linmem.HMM"),
        (lambda: linmem.read_model({}), "convert_model"),
        (lambda: linmem.BayesFilter(linmem.ringworld()), "game's `.hmm`"),
        (lambda: linmem.run(chain(0.1), [0]), "BayesFilter"),
        (lambda: linmem.Planner(chain(0.1)), "Environment"),
        (lambda: linmem.play(linmem.ringworld(), None, 1, key=jax.random.key(0)), "Agent"),
        (lambda: linmem.report(chain(0.1)), "assess"),
    ],
)
def test_an_object_of_the_wrong_kind_gets_a_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()
