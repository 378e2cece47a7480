"""A GPU would do any matrix product in TF32 unless it asks for more, so we read what each asks."""

import re

import jax
import pytest
from builders import network

import linmem
from linmem.train import evaluation

KEY = jax.random.key(0)
RING = linmem.ringworld(slip=0, overshoot=0).hmm


def products(function):
    text = jax.jit(function).trace().lower().as_text()
    return [("HIGHEST" in line) for line in re.findall(r"dot_general.*", text)]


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
def test_networks_are_scored_at_full_precision_though_not_trained_at_it(kind):
    predictor, paths = network(RING, KEY, kind), linmem.sample(RING, 32, 2, key=KEY)
    assert all(products(lambda: evaluation.predictions(predictor, *paths)))
    assert not all(products(lambda: predictor(*paths[1:], check=False)))
