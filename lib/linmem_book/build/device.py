"""Choosing where the chapters and their runs are computed: a device, and perhaps a cluster."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

from linmem.errors import InputError, RunError
from linmem.runs import cluster
from linmem_book.compilation import has_accelerator_plugin

NO_GPU = (
    "--device gpu was asked for, but JAX sees no GPU. For an NVIDIA card on Linux, run "
    '`pip install -e ".[cuda]"` in the checkout (or `pip install "jax[cuda12]"`), and see '
    "that `nvidia-smi` works and JAX_PLATFORMS is unset. Otherwise use --device cpu."
)
_PROBE = "import jax; d = jax.devices(); print(d[0].platform, len(d), d[0].device_kind)"


@contextlib.contextmanager
def arranged(wanted: str, scheduler: str) -> Iterator[str]:
    """Point later kernels at `auto`, `cpu` or `gpu`, and say where the work will be done.

    With a scheduler, the device is the workers', and kernels keep to the CPU.
    """
    platform, count, kind = probe(wanted if scheduler in ("", "local") else "cpu")
    pinned = _on_the_cpu() if scheduler or wanted == "cpu" else contextlib.nullcontext()
    gpus = int(count) if platform == "gpu" else 0
    with cluster.using(scheduler, gpus), pinned:
        if scheduler:
            platform, kind = cluster.platform(), " and ".join(cluster.device_kinds())
        if wanted not in ("auto", platform):
            raise InputError(
                f"--device {wanted} was asked for, but JAX sees a {platform.upper()} on the "
                f"workers at {cluster.address()}. Start other workers, or use --device auto."
            )
        name = platform if kind == platform else f"{platform} ({kind})"
        yield f"{name} workers" if scheduler else name


@contextlib.contextmanager
def _on_the_cpu() -> Iterator[None]:
    before, os.environ["JAX_PLATFORMS"] = os.environ.get("JAX_PLATFORMS"), "cpu"
    try:
        yield
    finally:
        del os.environ["JAX_PLATFORMS"]
        if before is not None:
            os.environ["JAX_PLATFORMS"] = before


def probe(wanted: str) -> list[str]:
    """The devices' platform, number and kind. A child process asks, so that we never hold a GPU."""
    if wanted == "cpu" or (wanted == "auto" and not has_accelerator_plugin()):
        return ["cpu", "1", "cpu"]
    child = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    words = child.stdout.strip().rpartition("\n")[2].split(" ", 2)
    if wanted == "gpu" and words[0] != "gpu":
        raise InputError(NO_GPU)
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2]
        raise RunError(f"JAX did not start: {reason} Try --device cpu.")
    return words
