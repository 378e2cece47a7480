"""Complex weights learn as pairs of real ones do, and frozen ones are left alone."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem.runs import checkpoints
from linmem.train import ppo

KEY = jax.random.key(0)
HMM = linmem.two_state(0.1)
GAME = linmem.ringworld(episode_length=5)
SIZES = {"train_sequences": 16, "validation_sequences": 8, "batch": 8, "max_epochs": 3}
TRAINING = linmem.TrainingConfig(
    **SIZES, learning_rate=0.03, recurrence_rate=0.5, weight_decay=0.01, clip=0.05
)
PPO = linmem.PPOConfig(
    updates=3, environments=4, unroll=7, epochs=1, minibatches=2, learning_rate=0.01
)


class LRU(linmem.Memory):
    """Each weight is a complex array or, in the twin, a pair of real ones."""

    decays: object
    inputs: object
    n_symbols: int = eqx.field(static=True)
    n_actions: int = eqx.field(static=True)

    def __init__(self, hmm, twin):
        self.n_symbols, self.n_actions = hmm.n_symbols, hmm.n_actions
        parts = 0.4 * jax.random.normal(KEY, (2, hmm.n_symbols + 1, 2))
        pairs = tuple(parts[:, 0]), tuple(parts[:, 1:])
        self.decays, self.inputs = pairs if twin else map(joined, pairs)

    def init(self):
        return jnp.zeros_like(joined(self.decays))

    def step(self, state, observation, action=None):
        return joined(self.decays) * state + joined(self.inputs)[observation]

    def read(self, state):
        return jnp.concatenate([state.real, state.imag])

    def recurrent_weights(self):
        return self.decays


def joined(weight):
    return jax.lax.complex(*weight) if isinstance(weight, tuple) else weight


def predictor(memory):
    return linmem.Predictor(memory, linmem.LinearReadout(4, 2, key=KEY))


def as_predictor(twin, saved=None):
    start = predictor(LRU(HMM, twin))
    found = linmem.train_predictor(start, HMM, TRAINING, length=8, key=KEY, checkpoints=saved)
    return start.memory, found.predictor.memory


def as_agent(twin, saved=None):
    start = linmem.Agent(LRU(GAME.hmm, twin), key=KEY)
    found = linmem.train_agent(start, GAME, PPO, key=KEY, checkpoints=saved)
    return start.memory, found.agent.memory


@pytest.mark.parametrize("train", [as_predictor, pytest.param(as_agent, marks=pytest.mark.slow)])
def test_complex_weights_learn_like_a_real_twin_and_resume(train, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(ppo, "_STEPS_PER_CALL", 1)
    kept = []
    start, whole = train(False, checkpoints.Checkpoints("key", None, kept.append))
    _, twin = train(True)
    for name in "decays", "inputs":
        assert abs((getattr(whole, name) - getattr(start, name)).imag).max() > 0.005
        np.testing.assert_allclose(getattr(whole, name), joined(getattr(twin, name)), atol=1e-5)
    _, resumed = train(False, checkpoints.Checkpoints("key", kept[0], kept.append))
    assert eqx.tree_equal(resumed, whole)


@pytest.mark.slow
def test_a_sweep_trains_complex_weights():
    methods = {"complex": lambda hmm, key: LRU(hmm, False), "twin": lambda hmm, key: LRU(hmm, True)}
    kl = linmem.sweep({"two": HMM}, methods, TRAINING, length=8, test_size=8)["kl"]
    assert kl[0] == pytest.approx(kl[1], rel=1e-4)


def test_weight_decay_spares_a_frozen_array_but_not_one_whose_gradient_is_zero():
    class Frozen(LRU):
        def step(self, state, observation, action=None):
            decays = jax.lax.stop_gradient(joined(self.decays))
            return decays * state + 0 * joined(self.inputs)[observation]

    start, config = predictor(Frozen(HMM, True)), dataclasses.replace(TRAINING, max_epochs=1)
    end = linmem.train_predictor(start, HMM, config, length=8, key=KEY).predictor.memory
    assert eqx.tree_equal(end.decays, start.memory.decays)
    assert abs(joined(end.inputs)).sum() < abs(joined(start.memory.inputs)).sum()
