import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem import LSTM, LinearReadout, LinearRNN, MixtureReadout, Predictor
from linmem.memory.base import Inputs, fresh
from linmem.memory.predictor import predict

KEY = jax.random.key(0)


def assert_trees_close(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-9, atol=1e-11), a, b)


@pytest.fixture(autouse=True)
def stock_cell_broadcasts():
    with jax.numpy_rank_promotion("allow"):
        yield


@pytest.mark.parametrize(("length", "actions"), [(32, 0), (37, 2)])
@pytest.mark.parametrize("network", [LinearRNN, LSTM])
def test_the_fast_path_equals_the_steps_with_gradients(x64, make_model, network, length, actions):
    memory = network(4, actions, units=5, key=KEY)
    if network is LinearRNN:  # A memory long enough to cross chunks.
        memory = eqx.tree_at(lambda m: m.recurrence, memory, 9.5 * memory.recurrence)
    memory = memory.projected(jax.random.normal(KEY, (3, 5)))
    _, symbols, taken = linmem.sample(make_model(0, actions=actions), length, 2, key=KEY)
    inputs = Inputs(symbols.at[3, 0].set(linmem.MISSING), taken)
    state = jax.tree.map(lambda x: x + 0.3, fresh(memory, 2))

    def by(scan):
        def total(start):
            found = scan(*start, inputs)
            return sum(jnp.sin(leaf).sum() for leaf in jax.tree.leaves(found)), found

        return eqx.filter_jit(eqx.filter_grad(total, has_aux=True))((memory, state))

    assert_trees_close(by(network.scan), by(linmem.Memory.scan))


@pytest.mark.parametrize("readout", [LinearReadout, MixtureReadout])
@pytest.mark.parametrize("network", [LinearRNN, LSTM])
def test_no_prediction_sees_its_own_target(x64, make_model, network, readout):
    model = Predictor(network(4, 2, units=5, key=KEY), readout(5, 4, 2, key=KEY))
    _, symbols, actions = linmem.sample(make_model(0, actions=2), 32, 1, key=KEY)
    log_q = model(symbols, actions)
    np.testing.assert_allclose(np.exp(log_q).sum(1), 1)
    hidden = linmem.run(model.memory, symbols, actions).features
    assert_trees_close(log_q, predict(model.readout, hidden, actions))
    for t in 1, 15, 16, 17, 30:  # Row t - 1 predicts symbol t.
        changed = model(symbols.at[t].set((symbols[t] + 1) % 4), actions)
        moved = abs(changed - log_q).max((1, 2))
        assert moved[:t].max() < 1e-13
        assert moved[t] > 1e-7


def test_the_papers_initialization():
    rnn, weights = LinearRNN(6, key=KEY), LinearReadout(64, 6, key=KEY).weights
    assert (rnn.embedding.shape, weights.shape) == ((6, 64), (6, 64))
    np.testing.assert_allclose(np.linalg.norm(rnn.embedding, axis=1), 1, rtol=1e-5)
    recurrence = np.array(rnn.recurrence)
    np.testing.assert_allclose(recurrence @ recurrence.T, 0.01 * np.eye(64), atol=1e-7)
    assert 0.12 < abs(weights).max() <= 1 / 8
