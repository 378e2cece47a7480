import os

import jax
import pytest

from linmem_book.compilation import compile_quickly


@pytest.mark.parametrize(
    ("version", "quick", "old_emitters"),
    [((0, 10, 2), True, True), ((0, 12, 1), True, False), ((0, 99, 0), False, False)],
)
def test_each_jax_gets_only_flags_that_it_knows(monkeypatch, version, quick, old_emitters):
    monkeypatch.setattr(os, "environ", {"JAX_PLATFORMS": "cpu"})
    monkeypatch.setattr(jax, "__version_info__", version)
    compile_quickly()
    flags = os.environ.get("XLA_FLAGS", "")
    assert ("optimization_level=2" in flags, "fusion_emitters" in flags) == (quick, old_emitters)
