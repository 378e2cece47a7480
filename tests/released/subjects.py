"""The models and calls whose files are kept in `second/`. They use public names alone."""

import equinox as eqx
import jax
import numpy as np
from builders import network

import linmem

KEY = jax.random.key(2)
CASINO, RING = linmem.casino(1), linmem.ringworld(episode_length=4)
SWAP = linmem.HMM([[0, 1], [1, 0]], [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [0.3, 0.7])
SYMBOLS, ACTIONS = np.array([0, 2, 2, 1, 0, 2]), np.array([1, 0, 1, 1, 0, 0])


def small_agent(game, key):
    """An agent whose networks have one layer each, so that its files are small."""
    agent = linmem.Agent(linmem.ALF(game.hmm, 0.1), softmax=True, key=key)
    layers = [(eqx.nn.Linear(game.hmm.n_states, n, key=key),) for n in (game.hmm.n_actions, 1)]
    return eqx.tree_at(lambda it: [it.actor, it.critic], agent, layers)


def _trainable(kind):
    return lambda: kind(3, 2, units=4, key=KEY)


def _reading(readout):
    return linmem.Predictor(linmem.LinearRNN(3, 2, units=4, key=KEY), readout)


MODELS = {
    "bayes": lambda: linmem.BayesFilter(RING.hmm),
    "lof": lambda: linmem.BayesFilter(CASINO, normalized=False),
    "linearized": lambda: linmem.LinearizedFilter(CASINO, 0.5),
    "exact": lambda: linmem.ExactLinearFilter(SWAP),
    "alf": lambda: linmem.ALF(RING.hmm, 0.2),
    "memoryless": lambda: linmem.MemorylessFilter(CASINO),
    "kalman": lambda: linmem.KalmanFilter(CASINO),
    "linear_rnn": _trainable(linmem.LinearRNN),
    "lstm": _trainable(linmem.LSTM),
    "gru": _trainable(linmem.GRU),
    "fixed": _trainable(linmem.FixedRecurrence),
    "gated": _trainable(linmem.GatedRecurrence),
    "signed": _trainable(linmem.SignedRecurrence),
    "householder": _trainable(linmem.HouseholderRecurrence),
    "dense": _trainable(linmem.DenseRecurrence),
    "dense_from_model": lambda: linmem.DenseRecurrence.from_model(RING.hmm),
    "s5": lambda: linmem.S5(3, 2, width=2, key=KEY),
    "deep_alf": lambda: linmem.DeepALF(RING.hmm, key=KEY),
    "belief_readout": lambda: linmem.Predictor(
        linmem.BayesFilter(CASINO), linmem.BeliefReadout(CASINO)
    ),
    "linear_readout": lambda: _reading(linmem.LinearReadout(4, 3, 2, bias=True, key=KEY)),
    "mixture_readout": lambda: _reading(linmem.MixtureReadout(4, 3, 2, components=2, key=KEY)),
    "agent": lambda: small_agent(RING, KEY),
    "planner": lambda: linmem.Planner(RING),
}


@eqx.filter_jit
def outputs(model):
    """A model's last features, predictions or action logits on a fixed sequence."""
    memory = getattr(model, "memory", model)
    seen = SYMBOLS, ACTIONS if memory.n_actions else None
    if isinstance(model, linmem.Predictor):
        return model(*seen)[-1]
    features = linmem.run(memory, *seen).features
    return features[-1] if model is memory else model.logits(features)[-1]


# The arguments of `sweep`, by the name of the task.
SWEEPS = {
    "casino": ({"casino": CASINO}, {"rnn": network}, linmem.TrainingConfig.short(20)),
    "ring": (
        {"ring": RING},
        {"alf": small_agent},
        linmem.PPOConfig(updates=2, environments=4, unroll=4, epochs=1, minibatches=1),
    ),
}
SIZES = {"length": 16, "test_size": 8}
