import os
from pathlib import Path

import jax
import numpy as np
import pytest
from imitation import imitate_a_gpu

import linmem
from linmem_book.compilation import compile_quickly

jax.config.update("jax_numpy_rank_promotion", "raise")
# All tests and their child processes share compiled programs, and so does the next `make test`.
COMPILATION_CACHE = {
    "jax_compilation_cache_dir": str(Path(__file__).parents[1] / ".pytest_cache" / "compiled"),
    "jax_persistent_cache_min_compile_time_secs": 0,
}
for name, value in COMPILATION_CACHE.items():
    jax.config.update(name, value)
    os.environ[name.upper()] = str(value)


def pytest_addoption(parser):
    parser.addoption(
        "--imitate-gpu", action="store_true", help="round as a GPU does, and take its branches"
    )


def pytest_configure(config):
    """Quick tests mostly compile, and slow ones mostly run. `XLA_FLAGS=` keeps XLA's defaults."""
    compile_quickly(level=0 if config.option.markexpr == "not slow" else 2)
    if config.option.imitate_gpu:
        imitate_a_gpu()


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """An empty store for each test."""
    monkeypatch.setenv("LINMEM_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture
def make_model():
    """Seeded random models, with structural zeros if `sparse`."""

    def make(seed, states=3, symbols=4, actions=0, sparse=False, transition_first=False):
        generator = np.random.default_rng(seed)

        def rows(*shape):
            values = generator.dirichlet(np.ones(shape[-1]), shape[:-1])
            if sparse:
                values *= (generator.random(shape) < 0.5) | (values == values.max(-1)[..., None])
            return values / values.sum(-1, keepdims=True)

        lead = (actions,) if actions else ()
        matrices = rows(*lead, states, states), rows(*lead, states, symbols), rows(states)
        return linmem.HMM(*matrices, transition_first=transition_first)

    return make
