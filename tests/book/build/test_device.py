"""Choosing a device. A stand-in plays JAX on a machine with two GPUs."""

import pytest

from linmem import RunError, files
from linmem_book.build import device

TWO_CARDS = """\
from types import SimpleNamespace
print("A driver's greeting")
def devices():
    return 2 * [SimpleNamespace(platform="gpu", device_kind="Some Card")]
"""


@pytest.fixture
def with_jax(tmp_path, monkeypatch):
    """Installs a plugin where JAX's CUDA wheels put theirs, and a `jax` for child processes."""

    def install(source):
        files.write(tmp_path / "jax_plugins/xla_cuda12/__init__.py", "")
        files.write(tmp_path / "jax.py", source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return install


@pytest.mark.parametrize(
    ("wanted", "taken"), [("auto", "gpu (Some Card)"), ("gpu", "gpu (Some Card)"), ("cpu", "cpu")]
)
def test_a_gpu_is_taken_unless_declined(with_jax, wanted, taken):
    with_jax(TWO_CARDS)
    with device.arranged(wanted, "") as where:
        assert where == taken


def test_a_broken_plugin_is_named_with_a_way_out(with_jax):
    with_jax("raise RuntimeError('The driver is too old.')")
    with pytest.raises(RunError, match=r"too old\. Try --device cpu"), device.arranged("auto", ""):
        pass
