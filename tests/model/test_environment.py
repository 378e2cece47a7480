import jax
import jax.numpy as jnp
import numpy as np
import pytest

import linmem
from linmem.model.environment import EnvironmentState

KEY = jax.random.key(0)


def test_ringworld_is_the_described_game():
    game = linmem.ringworld()
    cw1, ccw2 = (game.hmm.transition[game.hmm.actions.index(a), 0] for a in ("CW1", "CCW2"))
    np.testing.assert_allclose(cw1[[0, 1, 2]], [0.05, 0.9, 0.05])
    np.testing.assert_allclose(ccw2[[11, 10, 9]], [0.05, 0.9, 0.05])
    np.testing.assert_allclose(
        game.hmm.emission[0, 3] * (2 + np.e + 1 / np.e), [1, np.e, 1, 1 / np.e]
    )
    assert (128 * game.rewards[2, 5]).tolist() == [0, 1, 1, 0, 0, -1, 0, 0, 0, 0, -1, -1]


def test_steps_follow_the_matrices_and_pay_the_rewards(make_model):
    hmm = make_model(0, 4, actions=2, sparse=True, transition_first=True)
    rewards = np.random.default_rng(0).normal(size=(2, 4, 4))
    game, n = linmem.Environment(hmm, rewards), 80_000
    before, actions = np.arange(n) % 4, np.arange(n) // 4 % 2
    start = EnvironmentState(jnp.asarray(before), jnp.zeros(n, int))
    seen, after, paid, *_ = jax.vmap(game.step)(jax.random.split(KEY, n), start, actions)
    np.testing.assert_allclose(paid, rewards[actions, before, after.state], rtol=1e-6)
    for matrix, row, outcome in (
        (hmm.transition, before, after.state),
        (hmm.emission, after.state, seen),
    ):
        counts = np.zeros(matrix.shape)
        np.add.at(counts, (actions, np.array(row), np.array(outcome)), 1)
        mean = counts.sum(-1, keepdims=True) * matrix
        assert (abs(counts - mean) <= 4.5 * np.sqrt(mean * (1 - matrix)) + 1e-6).all()


def test_an_episode_ends_on_time_and_the_next_begins():
    game = linmem.ringworld(episode_length=2, initial=np.eye(12)[4], slip=0, overshoot=0)
    observation, state = game.reset(KEY)
    assert (observation, state.state) == (linmem.MISSING, 4)
    observation, state, reward, terminated, truncated, _ = game.step(KEY, state, 0)
    assert (state.state, reward, terminated, truncated) == (5, -0.5, False, False)
    observation, state, reward, terminated, truncated, _ = game.step(KEY, state, 0)
    assert (observation, state.state, state.time, truncated) == (linmem.MISSING, 4, 0, True)
    with pytest.raises(linmem.InputError, match="action 4"):
        game.step(KEY, state, 4)


def test_a_wrong_environment_is_refused():
    with pytest.raises(linmem.InputError, match="with actions"):
        linmem.Environment(linmem.casino(), 0)
    with pytest.raises(linmem.InputError, match="broadcast"):
        linmem.Environment(linmem.ringworld().hmm, [1, 2])


def test_the_yardsticks():
    game = linmem.ringworld()
    assert linmem.random_return(game) == pytest.approx(-1 / 12)
    seen = linmem.Environment(
        linmem.HMM(game.hmm.transition, np.eye(12), np.eye(12)[0], transition_first=True),
        game.rewards,
    )
    played = linmem.Estimate.of(
        linmem.play(seen, linmem.Planner(seen), 2_000, key=KEY).rewards.sum(0)
    )
    assert played.value == pytest.approx(linmem.visible_return(seen), abs=4 * played.stderr)


def test_the_last_observation_of_an_episode_is_in_the_info():
    hmm = linmem.HMM([[[0, 1], [1, 0]]], np.eye(2), [1, 0], transition_first=True)
    game = linmem.Environment(hmm, 0, episode_length=1)
    observation, *_, info = game.step(KEY, game.reset(KEY)[1], 0)
    assert (observation, info["final_observation"]) == (linmem.MISSING, 1)


def test_a_ring_of_another_size():
    game = linmem.ringworld(size=5, goals=[1, 2], traps=[5], episode_length=10)
    assert (10 * game.rewards[0, 0]).tolist() == [1, 1, 0, 0, -1]
    assert linmem.random_return(game) == pytest.approx(1 / 5)
    with pytest.raises(linmem.InputError, match="from 1 to 5"):
        linmem.ringworld(size=5)


def test_a_subclass_is_played_by_its_own_rules_or_refused():
    class Stepping(linmem.Environment):
        def step(self, *arguments):
            return super().step(*arguments)

    class Generous(linmem.Environment):
        def advance(self, *arguments):
            reached, seen, reward, state = super().advance(*arguments)
            return reached, seen, reward + 1, state

    hmm = linmem.ringworld().hmm
    agent = linmem.Agent(linmem.MemorylessFilter(hmm), key=KEY)
    assert linmem.play(Generous(hmm, 0, 3), agent, 2, key=KEY).rewards.sum() == 6
    with pytest.raises(linmem.InputError, match=r"overrides `step`.*`advance`"):
        linmem.play(Stepping(hmm, 0), agent, 2, key=KEY)
    with pytest.raises(linmem.InputError, match="overrides `step`"):
        linmem.train_agent(agent, Stepping(hmm, 0), linmem.PPOConfig.short(1), key=KEY)


@pytest.mark.parametrize("method", ["advance", "reset", "step"])
def test_what_computes_from_the_matrices_refuses_other_rules(method):
    def override(self, *arguments):
        return getattr(linmem.Environment, method)(self, *arguments)

    game = type("Mine", (linmem.Environment,), {method: override})(linmem.ringworld().hmm, 1, 2)
    planners = linmem.Planner, linmem.PointBasedPlanner
    for compute in linmem.visible_return, linmem.random_return, *planners, linmem.assess:
        with pytest.raises(linmem.InputError, match=f"Mine overrides `{method}`.*matrices"):
            compute(game)


def test_a_subclass_that_keeps_the_rules_keeps_the_exact_returns():
    class Named(linmem.Environment):
        def title(self):
            return "Two steps"

    assert linmem.visible_return(Named(linmem.ringworld().hmm, 1, 2)) == pytest.approx(2)


def test_an_episode_that_a_subclass_ends_early_earns_no_more():
    class Brief(linmem.Environment):
        def advance(self, *arguments):
            *outcome, state = super().advance(*arguments)
            return *outcome, state._replace(time=state.time % 2)

    hmm = linmem.ringworld().hmm
    agent = linmem.Agent(linmem.MemorylessFilter(hmm), key=KEY)
    assert linmem.play(Brief(hmm, 1, 5), agent, 2, key=KEY).rewards.sum(0).tolist() == [2, 2]
