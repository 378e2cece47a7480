"""PPO beside Stable-Baselines3: `python benchmarks/ppo.py PYTHON`.

PYTHON is the interpreter of an environment with stable-baselines3; `make bench-ppo` makes one. Both
train on RingWorld from ALF's logits, with `PPOConfig.short` and the same networks. An agent has
reached the target once the mean return of its last five updates has.
"""

import dataclasses
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
from timing import machine

import linmem
from linmem.train import ppo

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


if __name__ == "__main__":
    compiling = ours(len(SEEDS))[0][0]
    runs = [(summarize(*ours(seed)), summarize(*theirs(seed))) for seed in SEEDS]
    (speed, time_to), (peer_speed, peer_time_to) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*runs, strict=True)
    )
    print(f"{machine()}. Medians of {len(SEEDS)} seeds.\n")
    print("| | linmem | Stable-Baselines3 | Ratio |\n|---|--:|--:|--:|")
    print(f"| Steps a second | {speed:,.0f} | {peer_speed:,.0f} | {speed / peer_speed:.1f}× |")
    for label, own in ("once compiled", time_to), ("with compilation", time_to + compiling):
        cells = f"{own:.1f} | {peer_time_to:.1f} | {peer_time_to / own:.1f}×"
        print(f"| Seconds to a return of {TARGET}, {label} | {cells} |")
