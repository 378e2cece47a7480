import numpy as np
import pytest

import linmem
from linmem import HMM
from linmem.analysis.answer import model_answer
from linmem.analysis.scoring import Samples
from linmem.analysis.stakes import game_comparison

COINS = [[0.8, 0.2], [0.2, 0.8]]


def guessing(chance=2e-8, cost=1e9, either_way=False):
    """Guess a sticky bit. A wrong guess has a chance of a disaster, which is a third state."""
    transition = np.tile([[0.98, 0.02, 0], [0.02, 0.98, 0], [0.5, 0.5, 0]], (2, 1, 1))
    risky = np.s_[:, :2] if either_way else ([0, 1], [1, 0])
    transition[risky] = (1 - chance) * transition[risky] + [0, 0, chance]
    hmm = HMM(transition, [*COINS, [0.5, 0.5]], [0.5, 0.5, 0], transition_first=True)
    return linmem.Environment(hmm, [0, 0, -cost], 16)


def recommend(comparison):
    return model_answer(comparison).text


def weighed(game, scale, gap=0.0, met=(0.0, 0.0), actions=(0, 1), count=512):
    """The comparison if every episode gave the same returns, and met the same rewards."""
    ones = np.ones(count)
    returns = {"bayes": gap * ones, "linearized": gap * ones, "memoryless": 0 * ones}
    rewards = {"lowest": met[0] * ones, "highest": met[1] * ones}
    samples = {"return": Samples(returns, ones), "rewards": Samples(rewards, ones)}
    return game_comparison(game, np.array(actions), scale, 0.9, samples)


@pytest.mark.slow
def test_a_return_that_hangs_on_an_event_that_no_sample_met_is_undecided():
    found = linmem.assess(guessing(), length=16)
    assert found.returns["bayes"].value == found.returns["memoryless"].value == 0
    assert found.recommendation.startswith("Undecided: the return hangs on")
    assert not found.settled


@pytest.mark.parametrize("cost", [1e9, -1e9])
def test_an_unmet_event_is_worth_its_chance_times_its_size(cost):
    comparison = weighed(guessing(cost=cost), scale=160)
    assert comparison.unmeasured == pytest.approx(16 * 2e-8 * 1e9, rel=1e-5)
    assert recommend(comparison).startswith("Undecided")


@pytest.mark.parametrize(
    "game",
    [guessing(either_way=True), guessing(cost=1), guessing(chance=0)],
    ids=["unavoidable", "cheap", "impossible"],
)
def test_an_unmet_event_that_changes_nothing_leaves_the_advice_alone(game):
    assert recommend(weighed(game, scale=1)).startswith("No memory is needed")


def test_a_ruinous_action_that_no_planner_takes_does_not_hide_a_gap():
    hmm = HMM([np.eye(2)] * 3, COINS, [0.5, 0.5], transition_first=True)
    game = linmem.Environment(hmm, np.array([[1, 0], [0, 1], [-1e9, -1e9]])[..., None], 16)
    scale = linmem.visible_return(game) - linmem.random_return(game)
    assert recommend(weighed(game, scale, 2, (0, 1))).startswith("A linear memory is enough")
