"""Releasing compiled programs, so that one process can train any number of different models.

JAX keeps the programs that it compiles, and on a CPU those of one model take hundreds of regions of
memory. By default Linux allows a process 65,530 regions, and JAX aborts when it gets no more.
"""

from pathlib import Path

import jax

_REGIONS = Path("/proc/self/maps")  # A line for each region. Only Linux has this file.
_MOST_REGIONS = 48_000


def make_room() -> None:
    """Near the limit, release all compiled programs. Any that is needed again is compiled again."""
    if _REGIONS.exists() and _REGIONS.read_bytes().count(b"\n") > _MOST_REGIONS:
        jax.clear_caches()
