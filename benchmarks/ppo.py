"""PPO beside Stable-Baselines3: `python benchmarks/ppo.py PYTHON`.

PYTHON is the interpreter of an environment with stable-baselines3; `make bench-ppo` makes one. Both
train on RingWorld from ALF's logits, with `PPOConfig.short` and the same networks. An agent has
reached the target once the mean return of its last five updates has.
"""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from timing import machine

import linmem
from linmem.train import ppo
from linmem_book.compilation import keep_compiled_programs

TARGET, DELTA, SEEDS = 0.55, 0.1, range(3)
CONFIG, GAME = linmem.PPOConfig.short(60), linmem.ringworld()


def ours(seed: int) -> tuple[list[float], list[float]]:
    """The seconds by the end of each update, and its mean return."""
    start, (weights_key, key) = time.perf_counter(), jax.random.split(jax.random.key(seed))
    agent = linmem.Agent(linmem.ALF(GAME.hmm, DELTA), key=weights_key)
    progress, seconds = ppo.begin(agent, GAME, CONFIG, key), []
    for update in range(CONFIG.updates):
        progress = ppo.advance(progress, np.array(update + 1), agent, GAME, CONFIG, key)
        jax.block_until_ready(progress)
        seconds.append(time.perf_counter() - start)
    return seconds, progress.returns.tolist()


def theirs(seed: int) -> tuple[list[float], list[float]]:
    """The same, from the peer in its own process."""
    problem = {
        "transition": GAME.hmm.transition.tolist(),
        "emission": GAME.hmm.emission[0].tolist(),
        "pay": GAME.rewards[0, 0].tolist(),
        "episode_length": GAME.episode_length,
        "delta": DELTA,
        "seed": seed,
    }
    command = [sys.argv[1], str(Path(__file__).with_name("ppo_peer.py"))]
    given = json.dumps(problem | dataclasses.asdict(CONFIG))
    return json.loads(subprocess.check_output(command, input=given, text=True))


def summarize(seconds: list[float], returns: list[float]) -> tuple[float, float]:
    """Steps a second once under way, and the seconds until the target was reached."""
    reached = np.flatnonzero(np.convolve(returns, np.ones(5) / 5, "valid") >= TARGET)
    speed = CONFIG.environments * CONFIG.unroll / float(np.median(np.diff(seconds)))
    return speed, seconds[reached[0] + 4] if len(reached) else float("inf")


def in_a_new_process(store: str) -> float:
    """The seconds to the target in a process that has compiled nothing, but may find programs."""
    command, environment = [sys.executable, __file__], os.environ | {"LINMEM_STORE": store}
    return float(subprocess.check_output(command, env=environment))


def published_update() -> tuple[float, float]:
    """GFLOP/s of the networks' products in one update of Paper B's protocol, and of a large one."""
    config, key = linmem.PPOConfig(), jax.random.key(0)
    agent = linmem.Agent(linmem.ALF(GAME.hmm, DELTA), key=key)
    weights = sum(layer.weight.size for layer in (*agent.actor, *agent.critic))
    first = (
        agent.actor[0].weight.size + agent.critic[0].weight.size
    )  # Their inputs get no gradient.
    flops = 2 * (3 * weights - first) * config.epochs * config.environments * config.unroll
    progress, square = ppo.begin(agent, GAME, config, key), jax.numpy.ones((4_096, 4_096))

    def seconds(call: Callable) -> float:
        jax.block_until_ready(call())
        return statistics.median(
            timeit.repeat(lambda: jax.block_until_ready(call()), number=1, repeat=3)
        )

    update = seconds(lambda: ppo.advance(progress, np.array(1), agent, GAME, config, key))
    return flops / update / 1e9, 2 * 4_096**3 / seconds(lambda: square @ square) / 1e9


if __name__ == "__main__" and len(sys.argv) == 1:
    keep_compiled_programs()
    print(summarize(*ours(0))[1])
elif __name__ == "__main__":
    ours(len(SEEDS))
    runs = [(summarize(*ours(seed)), summarize(*theirs(seed))) for seed in SEEDS]
    (speed, time_to), (peer_speed, peer_time_to) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*runs, strict=True)
    )
    with tempfile.TemporaryDirectory() as store:
        cold, warm = in_a_new_process(store), in_a_new_process(store)
    print(f"{machine()}. Medians of {len(SEEDS)} seeds; new processes have the first seed.\n")
    print("| | linmem | Stable-Baselines3 | Ratio |\n|---|--:|--:|--:|")
    print(f"| Steps a second | {speed:,.0f} | {peer_speed:,.0f} | {speed / peer_speed:.1f}× |")
    cases = {"once compiled": time_to, "compiling": cold, "with the compilation cache": warm}
    for label, own in cases.items():
        times = f"{own:.1f} | {peer_time_to:.1f} | {peer_time_to / own:.1f}×"
        print(f"| Seconds to a return of {TARGET}, {label} | {times} |")
    rate, peak = published_update()
    print(f"\nA published update runs at {rate:.0f} GFLOP/s, and a large product at {peak:.0f}.")
    print(f"That is {rate / peak:.0%}.")
