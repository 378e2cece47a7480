"""A GPU would do any matrix product in TF32 unless it asks for more, so we read what each asks."""

import re

import jax
import jax.numpy as jnp
import pytest
from builders import AGENTS, network

import linmem
from linmem.train import evaluation, ppo
from linmem_book.records import replay

KEY = jax.random.key(0)
GAME = linmem.ringworld(slip=0, overshoot=0)
RING = GAME.hmm


def products(function):
    text = jax.jit(function).trace().lower().as_text()
    found = re.findall(r"dot_general.*", text)
    assert found
    return ["HIGHEST" in line for line in found]


@pytest.mark.parametrize("hmm", [RING, linmem.two_state(0)], ids=["actions", "plain"])
@pytest.mark.parametrize(
    "make",
    [
        linmem.BayesFilter,
        linmem.ExactLinearFilter,
        linmem.MemorylessFilter,
        lambda hmm: linmem.LinearizedFilter(hmm, 0.0),
        lambda hmm: linmem.ALF(hmm, 0.1),
    ],
)
def test_filters_ask_for_full_precision(hmm, make):
    predictor = linmem.Predictor(make(hmm), linmem.BeliefReadout(hmm))
    found = products(lambda: predictor(*linmem.sample(hmm, 32, 2, key=KEY)[1:], check=False))
    assert found
    assert all(found)


@pytest.mark.parametrize("kind", [linmem.LinearRNN, linmem.LSTM])
def test_networks_run_at_full_precision_but_train_at_the_devices(kind):
    predictor, paths = network(RING, KEY, kind), linmem.sample(RING, 32, 2, key=KEY)
    assert all(products(lambda: evaluation.predictions(predictor, *paths)))
    assert all(products(lambda: predictor(*paths[1:], check=False)))
    assert not any(products(lambda: linmem.cross_entropy(predictor, *paths[1:])))
    with jax.default_matmul_precision("highest"):
        assert all(products(lambda: linmem.cross_entropy(predictor, *paths[1:])))


@pytest.mark.parametrize("name", ["s5", "deep_alf_true"])
def test_agents_run_and_play_at_full_precision_but_train_at_the_devices(name):
    agent, paths = AGENTS[name](RING, KEY), linmem.sample(RING, 8, 2, key=KEY)
    assert all(products(lambda: linmem.run(agent.memory, *paths[1:], check=False)))
    assert all(products(lambda: linmem.play(GAME, agent, 2, key=KEY)))
    config = linmem.PPOConfig(environments=2, unroll=4, minibatches=1)
    start = ppo.begin(agent, GAME, config, KEY)
    assert not all(products(lambda: ppo.advance(start, jnp.array(1), agent, GAME, config, KEY)))


def test_a_replay_trains_at_full_precision(monkeypatch):
    monkeypatch.setattr(replay, "_of_agent", lambda *_: jax.default_matmul_precision.value)
    run = linmem.Run(GAME, 0, 8, 8, linmem.PPOConfig(), None, None)
    assert replay.first_steps(run) == "highest"


def test_the_imitation_of_a_gpu_rounds_products_that_do_not_ask_for_more(request):
    if not request.config.option.imitate_gpu:
        pytest.skip("It needs --imitate-gpu.")
    matrix, one = jnp.full((2, 2), 1 + 2**-12), jnp.eye(2)
    assert (matrix @ one == 1).all()
    assert (jnp.matmul(matrix, one, precision="highest") == matrix).all()
    assert jax.default_backend() == "gpu"
