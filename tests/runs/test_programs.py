import contextlib
import functools
import mmap
from pathlib import Path

import pytest
from builders import network

import linmem

REGIONS = Path("/proc/self/maps")


def regions():
    return len(REGIONS.read_bytes().splitlines())


@pytest.mark.slow
@pytest.mark.skipif(not REGIONS.exists(), reason="Only Linux limits the regions of memory.")
def test_a_sweep_near_the_limit_on_regions_releases_its_compiled_programs():
    def train(units):
        methods = {"tiny": functools.partial(network, units=units)}
        config = linmem.TrainingConfig.short(2)
        linmem.sweep({"c": linmem.casino(1)}, methods, config, length=8, test_size=8)

    for units in 2, 3, 4:
        train(units)
    with contextlib.ExitStack() as stack:
        for _ in range(50_000 - regions()):
            stack.enter_context(mmap.mmap(-1, 1))
        before = regions()
        train(5)
        assert regions() < before
