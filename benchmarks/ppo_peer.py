"""Stable-Baselines3's side of `ppo.py`. It reads the problem as JSON, and prints times and returns.

The peer gets a vectorized NumPy environment, which is far faster than its default of one Python
object for each game.
"""

import json
import sys
import time
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv


class FilteredRing(VecEnv):
    """RingWorld, observed through ALF's logits."""

    def __init__(self, given: SimpleNamespace) -> None:
        self.given, self.generator = given, np.random.default_rng(given.seed)
        self.moves, self.signals = np.cumsum(given.transition, -1), np.cumsum(given.emission, -1)
        self.sources = np.argsort(np.argmax(given.transition, -1), -1)
        self.evidence, self.pay = np.log(given.emission).T, np.array(given.pay)
        self.returns: list[float] = []
        logits = gymnasium.spaces.Box(-np.inf, np.inf, self.pay.shape)
        super().__init__(given.environments, logits, gymnasium.spaces.Discrete(len(self.moves)))

    def reset(self) -> np.ndarray:
        self.states = self.generator.integers(len(self.pay), size=self.num_envs)
        self.logits, self.time, self.earned = np.zeros((self.num_envs, len(self.pay))), 0, 0.0
        return self.logits

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple:
        given, uniforms = self.given, self.generator.random((2, self.num_envs, 1))
        self.states = (self.moves[self.actions, self.states, :-1] <= uniforms[0]).sum(1)
        signals = (self.signals[self.states, :-1] <= uniforms[1]).sum(1)
        moved = np.take_along_axis(self.logits, self.sources[self.actions], 1)
        self.logits = (1 - given.delta) * moved + given.delta * self.evidence[signals]
        rewards = self.pay[self.states]
        self.time, self.earned = self.time + 1, self.earned + rewards.mean()
        if over := self.time == given.episode_length:
            self.returns.append(self.earned)
            self.reset()
        scaled = rewards * (1 - given.discount) / np.abs(self.pay).max()
        return self.logits, scaled, np.full(self.num_envs, over), [{}] * self.num_envs

    def get_attr(self, *_: Any) -> list:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


if __name__ == "__main__":
    given = SimpleNamespace(**json.load(sys.stdin))
    ring, steps = FilteredRing(given), given.environments * given.unroll
    seconds = []

    class Timed(PPO):
        def train(self) -> None:
            super().train()
            seconds.append(time.perf_counter() - start)

    model = Timed(
        "MlpPolicy",
        ring,
        learning_rate=lambda left: given.learning_rate * left,
        n_steps=given.unroll,
        batch_size=steps // given.minibatches,
        n_epochs=given.epochs,
        gamma=given.discount,
        gae_lambda=given.gae_lambda,
        clip_range=given.clip,
        clip_range_vf=given.clip,
        vf_coef=given.value_weight / 2,  # Our value loss has a half in it, and theirs has not.
        max_grad_norm=given.max_gradient_norm,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.LeakyReLU},
        seed=given.seed,
        device="cpu",
    )
    start = time.perf_counter()
    model.learn(given.updates * steps)
    print(json.dumps([seconds, ring.returns]))
