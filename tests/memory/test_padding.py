"""Padded batches, and symbols that are out of range in a bare step."""

import jax
import numpy as np
import pytest

import linmem

KEY, RING = jax.random.key(0), linmem.ringworld(slip=0, overshoot=0).hmm
MEMORIES = {
    "bayes": lambda: linmem.BayesFilter(RING),
    "linearized": lambda: linmem.LinearizedFilter(RING, 0.0),
    "exact": lambda: linmem.ExactLinearFilter(RING),
    "alf": lambda: linmem.ALF(RING, 0.1),
    "memoryless": lambda: linmem.MemorylessFilter(RING, 8),
    "linear_rnn": lambda: linmem.LinearRNN(4, 4, units=3, key=KEY),
    "lstm": lambda: linmem.LSTM(4, 4, units=3, key=KEY),
    "s5": lambda: linmem.S5(4, 4, width=2, key=KEY),
    "deep_alf": lambda: linmem.DeepALF(RING, key=KEY),
}


@pytest.mark.parametrize("name", ["bayes", "lstm"])
def test_each_sequence_keeps_its_own_last_state(name):
    memory, symbols = MEMORIES[name](), np.array([[0, 3], [1, 2], [-1, 2], [99, 0]])
    padded = linmem.run(memory, symbols, symbols, lengths=[2, 4])
    for column, length in enumerate([2, 4]):
        alone = linmem.run(memory, symbols[:length, column], symbols[:length, column])
        np.testing.assert_allclose(padded.features[-1, :, column], alone.features[-1], atol=1e-5)
        for own, expected in zip(*map(jax.tree.leaves, (padded.state, alone.state)), strict=True):
            np.testing.assert_allclose(own[..., column], expected, atol=1e-5)
    for lengths in [2, 5], [2], [1.5, 2]:
        with pytest.raises(linmem.InputError, match="lengths"):
            linmem.run(memory, symbols, symbols, lengths=lengths)


@pytest.mark.parametrize("name", MEMORIES)
def test_a_bare_step_never_takes_one_symbol_for_another(name):
    memory = MEMORIES[name]()
    for symbol, action in (4, 0), (99, 0), (-1, 0), (0, 4):
        with pytest.raises(linmem.InputError, match="out of range"):
            memory.step(memory.init(), symbol, action)
    traced = jax.jit(lambda symbol: memory.read(memory.step(memory.init(), symbol, 0)))
    assert not np.isfinite(traced(4)).any()
    assert np.isfinite(traced(3)).all()
