"""Every memory's `scan` against its `step`, on the models that are hardest for it."""

import jax
import numpy as np
import pytest

import linmem
from linmem.memory.base import Inputs, Memory, fresh

KEY = jax.random.key(0)
MEMORIES = {
    "bayes": linmem.BayesFilter,
    "linearized": lambda hmm: linmem.LinearizedFilter(hmm, 0.3),
    "from_point": lambda hmm: linmem.LinearizedFilter(hmm, 0.3, from_point=True),
    "linear_rnn": lambda hmm: linmem.LinearRNN(hmm.n_symbols, hmm.n_actions, units=3, key=KEY),
    "lstm": lambda hmm: linmem.LSTM(hmm.n_symbols, hmm.n_actions, units=3, key=KEY),
    "alf": lambda hmm: linmem.ALF(hmm, 0.2, strict=False),
}
MODELS = {
    "zeros": lambda make: make(1, sparse=True),
    "identity": lambda make: linmem.HMM(np.eye(3), make(2).emission, np.full(3, 1 / 3)),
    "actions": lambda make: make(3, actions=2, transition_first=True),
}
CASES = [(one, other) for one in MEMORIES for other in MODELS if (one, other) != ("alf", "zeros")]


@pytest.mark.parametrize("with_resets", [False, True])
@pytest.mark.parametrize(("memory", "model"), CASES)
def test_the_fast_path_equals_the_steps(x64, make_model, memory, model, with_resets):
    memory = MEMORIES[memory](hmm := MODELS[model](make_model))
    _, symbols, actions = linmem.sample(hmm, 37, 3, key=KEY)
    symbols = symbols.at[np.r_[0, 5, 6, 36], 1].set(linmem.MISSING)
    resets = jax.numpy.zeros(symbols.shape, bool).at[(0, 9, 20), (1, 2, 2)].set(True)
    resets = resets if with_resets else None
    fast = linmem.run(memory, symbols, actions, resets=resets)
    slow = Memory.scan(memory, fresh(memory, 3), Inputs(symbols, actions, resets))
    for own, expected in zip(jax.tree.leaves(fast), jax.tree.leaves(slow), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-10, equal_nan=False)


def test_resets_do_not_send_the_bayes_filter_to_log_space(make_model):
    memory, symbols = linmem.BayesFilter(make_model(0)), np.zeros((6, 1), int)
    resets = np.arange(6)[:, None] == 3
    # Only the log-space path keeps the rounding errors of its logits.
    assert not linmem.run(memory, symbols, resets=resets).state.logits.error.any()
    assert Memory.scan(
        memory, fresh(memory, 1), Inputs(symbols, None, resets)
    ).state.logits.error.any()
