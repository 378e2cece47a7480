import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import InputError, run

CASINO = linmem.BayesFilter(linmem.casino(1))


class Counter(linmem.Memory):
    n_symbols: int = 3
    n_actions: int = 0

    def init(self):
        return jnp.zeros(self.n_symbols)

    def step(self, state, observation, action=None):
        return state + jax.nn.one_hot(observation, self.n_symbols)

    def read(self, state):
        return state


def test_a_new_memory_is_one_class():
    features, state = run(Counter(), [0, 2, linmem.MISSING, 2, 1], resets=[0, 0, 0, 1, 0])
    assert features.tolist() == [[1, 0, 0], [1, 0, 1], [1, 0, 1], [0, 0, 1], [0, 1, 1]]
    assert state.tolist() == [0, 1, 1]


@pytest.mark.parametrize("make", [linmem.BayesFilter, lambda h: linmem.LinearizedFilter(h, 0.3)])
def test_pieces_and_resets_equal_whole_runs(x64, make_model, make):
    hmm = make_model(0, actions=2)
    memory = make(hmm)
    _, symbols, actions = linmem.sample(hmm, 12, 3, key=jax.random.key(0))
    whole = run(memory, symbols, actions)
    first = run(memory, symbols[:6], actions[:6])
    rest = run(memory, symbols[6:], actions[6:], state=first.state)
    np.testing.assert_allclose(rest.features, whole.features[6:], atol=1e-12)

    resets = np.zeros((12, 3), bool)
    resets[6, 1] = True
    mixed = run(memory, symbols, actions, resets=resets).features
    alone = run(memory, symbols[6:, 1], actions[6:, 1]).features
    np.testing.assert_allclose(mixed[6:, :, 1], alone, atol=1e-12)
    np.testing.assert_allclose(mixed[..., 0], whole.features[..., 0], atol=1e-12)


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ([1, 2, 6], r"symbol 6 at position \[2\] is out of range.*count from 1"),
        ([0, -1], r"symbol -1 at position \[1\]"),
        ([[0, 1], [2.5, 0]], r"symbol 2.5 at position \[1, 0\]"),
        ([0, np.nan], "symbol nan"),
        (np.array([2**32]), "symbol 4294967296"),
        (["a"], "not names"),
        ([[0, 1], [0]], "differ in length"),
        ([], "not empty"),
    ],
)
def test_a_wrong_symbol_is_named(symbols, message):
    with pytest.raises(InputError, match=message):
        run(CASINO, symbols)


def test_whole_floats_are_symbols():
    assert (run(CASINO, [2.0, 5.0]).features == run(CASINO, [2, 5]).features).all()


def test_symbols_are_checked_under_jit():
    with pytest.raises(Exception, match="not a whole number from 0 to 5"):
        jax.block_until_ready(eqx.filter_jit(run)(CASINO, jnp.array([0, 6])))


def test_actions_must_match_the_model(make_model):
    acting = linmem.BayesFilter(make_model(0, actions=2))
    for memory, actions, message in [
        (acting, None, "has 2 actions"),
        (acting, [0], "one for each observation"),
        (acting, [0, 2], "action 2 at position"),
        (CASINO, [0, 0], "model has none"),
    ]:
        with pytest.raises(InputError, match=message):
            run(memory, [0, 1], actions)
