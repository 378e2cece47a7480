"""Timing that the benchmarks share."""

import os
import platform
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax


def medians(contenders: dict[str, Callable[[], Any]], rounds: int = 5) -> dict[str, float]:
    """Median seconds a call.

    Contenders take turns, and so share any drift. A turn is seven timed calls after two untimed
    ones, which absorb compilation and the freeing of the last contender's memory.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            for repeat in range(-2, 7):
                start = time.perf_counter()
                jax.block_until_ready(call())
                if repeat >= 0:
                    times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def machine() -> str:
    """One line on where the numbers come from."""
    device = jax.devices()[0].device_kind
    return f"JAX {jax.__version__} on {device}; {os.cpu_count()} {platform.machine()} cores"
