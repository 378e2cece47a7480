"""Every memory's `scan` against its `step`, and against a subclass that changes the `step`."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem.memory import base
from linmem.memory.base import Inputs, Memory, fresh

KEY = jax.random.key(0)
MEMORIES = {
    "bayes": linmem.BayesFilter,
    "linearized": lambda hmm: linmem.LinearizedFilter(hmm, 0.3),
    "from_point": lambda hmm: linmem.LinearizedFilter(hmm, 0.3, from_point=True),
    "linear_rnn": lambda hmm: linmem.LinearRNN(hmm.n_symbols, hmm.n_actions, units=3, key=KEY),
    "lstm": lambda hmm: linmem.LSTM(hmm.n_symbols, hmm.n_actions, units=3, key=KEY),
    "alf": lambda hmm: linmem.ALF(hmm, 0.2, strict=False),
    "slow_alf": lambda hmm: linmem.ALF(hmm, 1e-6, rescaled=True),
}
MODELS = {
    "plain": lambda make: make(0),
    "zeros": lambda make: make(1, sparse=True),
    # A reset in the middle of a sample must not make the rest impossible.
    "zeros_from_anywhere": lambda make: linmem.HMM(
        make(1, sparse=True).transition, make(1, sparse=True).emission, np.full(3, 1 / 3)
    ),
    "identity": lambda make: linmem.HMM(np.eye(3), make(2).emission, np.full(3, 1 / 3)),
    "actions": lambda make: make(3, actions=2, transition_first=True),
}
# The memories, models and resets for which there is a fast path.
CASES = [
    *(("bayes", model, False) for model in ("plain", "zeros", "identity", "actions")),
    *(("bayes", model, True) for model in ("zeros_from_anywhere", "identity", "actions")),
    *(
        (memory, model, False)
        for memory in ("linear_rnn", "lstm")
        for model in ("plain", "actions")
    ),
    *((memory, "plain", False) for memory in ("linearized", "from_point", "alf")),
    ("alf", "identity", False),
    ("slow_alf", "identity", False),
]


@pytest.mark.parametrize(("memory", "model", "with_resets"), CASES)
def test_the_fast_path_equals_the_steps(x64, make_model, monkeypatch, memory, model, with_resets):
    memory = MEMORIES[memory](hmm := MODELS[model](make_model))
    _, symbols, actions = linmem.sample(hmm, 48, 3, key=KEY)
    symbols = symbols.at[np.r_[0, 5, 6, 47], 1].set(linmem.MISSING)
    resets = jnp.zeros(symbols.shape, bool).at[(0, 9, 20), (1, 2, 2)].set(True)
    given = memory, fresh(memory, 3), Inputs(symbols, actions, resets if with_resets else None)
    slow = eqx.filter_jit(Memory.scan)(*given)
    # The plain path is spoiled, so a case that falls back to it fails.
    monkeypatch.setattr(base, "_steps", lambda *_: slow._replace(features=slow.features * np.nan))
    fast = eqx.filter_jit(lambda memory, *rest: memory.scan(*rest))(*given)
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


RING, SYMBOLS = linmem.two_state(0.1), np.arange(16) ** 2 // 3 % 2
BUILD = {
    linmem.BayesFilter: lambda kind: kind(RING),
    linmem.LinearizedFilter: lambda kind: kind(RING, 0.3),
    linmem.ALF: lambda kind: kind(RING, 0.2),
    linmem.KalmanFilter: lambda kind: kind(RING, parallel=True),
    linmem.DeepALF: lambda kind: kind(RING, key=KEY),
    linmem.S5: lambda kind: kind(2, width=2, key=KEY),
    **dict.fromkeys(
        [linmem.LinearRNN, linmem.LSTM, linmem.GatedRecurrence, linmem.DenseRecurrence],
        lambda kind: kind(2, units=3, key=KEY),
    ),
}


def by_hand(memory):
    def step(state, symbol):
        state = memory.step(state, symbol)
        return state, memory.read(state)

    return jax.lax.scan(step, memory.init(), SYMBOLS)[1]


@pytest.mark.parametrize("parent", BUILD, ids=lambda kind: kind.__name__)
def test_a_subclass_runs_its_own_step_and_read(parent):
    class Own(parent):
        def step(self, state, observation, action=None):
            return super().step(state, 1 - observation, action)

        def read(self, state):
            return 2 * super().read(state)

    expected = 2 * linmem.run(BUILD[parent](parent), 1 - SYMBOLS).features
    found = linmem.run(BUILD[parent](Own), SYMBOLS).features
    np.testing.assert_allclose(found, expected, atol=1e-4)


class Squashed(linmem.LinearRNN):
    def step(self, state, observation, action=None):
        return jnp.tanh(super().step(state, observation, action))


class WithItsParentsScan(Squashed):
    def scan(self, state, inputs):
        return super().scan(state, inputs)


class SquashedOnReading(linmem.LinearRNN):
    def read(self, state):
        return jnp.tanh(super().read(state))


class OtherEmbedding(linmem.LinearRNN):
    def embed(self, x):
        return super().embed(x) ** 2


class SquashingReadout(linmem.LinearReadout):
    def __call__(self, features, actions):
        return super().__call__(jnp.tanh(features), actions)


@pytest.mark.parametrize(
    ("memory", "readout"),
    [
        (Squashed, linmem.LinearReadout),
        (WithItsParentsScan, linmem.LinearReadout),
        (SquashedOnReading, linmem.LinearReadout),
        (OtherEmbedding, linmem.LinearReadout),
        (linmem.LinearRNN, SquashingReadout),
    ],
)
def test_a_predictor_runs_what_was_written(memory, readout):
    memory, readout = memory(2, units=3, key=KEY), readout(3, 2, key=KEY)
    expected = readout(by_hand(memory).T, None).T[:-1]
    np.testing.assert_allclose(linmem.Predictor(memory, readout)(SYMBOLS), expected, atol=1e-3)


def test_a_method_that_a_notebook_replaces_is_run(monkeypatch):
    usual = linmem.LinearRNN.step
    replaced = functools.wraps(usual)(lambda *given: jnp.tanh(usual(*given)))
    expected = by_hand(Squashed(2, units=7, key=KEY))
    monkeypatch.setattr(linmem.LinearRNN, "step", replaced)
    memory = linmem.LinearRNN(2, units=7, key=KEY)
    found = memory.scan(fresh(memory, 1), Inputs(SYMBOLS[:, None])).features[..., 0]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_subclass_keeps_the_fast_path_unless_it_changes_the_definition():
    class Fast(Squashed):
        def scan(self, state, inputs):
            return "fast"

    class Labeled(Fast):
        def label(self):
            return "mine"

    assert Labeled(2, units=3, key=KEY).scan(None, None) == "fast"


def test_a_belief_readouts_subclass_is_called():
    class Halved(linmem.BeliefReadout):
        def __call__(self, features, actions):
            return super().__call__(features, actions) / 2

    hmm = linmem.HMM(np.eye(2), np.eye(2), [0.5, 0.5])
    found = linmem.Predictor(linmem.MemorylessFilter(hmm, 2), Halved(hmm))([linmem.MISSING, 0])
    np.testing.assert_allclose(found, np.log([[0.5, 0.5]]) / 2, rtol=1e-6)


def test_a_dense_rungs_subclass_gives_its_own_matrices():
    class Transposed(linmem.DenseRecurrence):
        def tables(self):
            matrices, offsets = super().tables()
            return matrices.mT, offsets

    usual = linmem.DenseRecurrence(2, units=3, key=KEY)
    usual = eqx.tree_at(lambda it: it.log_matrices, usual, replace_fn=lambda logs: logs.mT)
    found, expected = (linmem.run(m, SYMBOLS)[0] for m in (Transposed(2, units=3, key=KEY), usual))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("kind", BUILD, ids=lambda kind: kind.__name__)
def test_a_step_under_jit_takes_no_fraction_for_a_symbol(kind):
    memory = BUILD[kind](kind)
    features = jax.jit(lambda symbol: memory.read(memory.step(memory.init(), symbol)))
    assert np.isfinite(features(1.0)).all()
    assert not np.isfinite(features(0.7)).any()
