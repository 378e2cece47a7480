"""Choosing where the chapters and their runs are computed: a device, and perhaps a cluster."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from linmem.errors import InputError, RunError
from linmem.runs import cluster
from linmem_book.compilation import has_accelerator_plugin

NO_GPU = (
    "--device gpu was asked for, but JAX sees no GPU. For an NVIDIA card on Linux, run "
    '`pip install -e ".[cuda]"` in the checkout (or `pip install "jax[cuda12]"`), and see '
    "that `nvidia-smi` works and JAX_PLATFORMS is unset. Otherwise use --device cpu."
)
_PROBE = "import jax; d = jax.devices(); print(d[0].platform, len(d), d[0].device_kind)"


class Device(NamedTuple):
    """What JAX sees on this machine."""

    platform: str = "cpu"
    number: int = 1
    kind: str = "cpu"

    def __str__(self) -> str:
        return self.platform if self.kind == self.platform else f"{self.platform} ({self.kind})"


@contextlib.contextmanager
def arranged(wanted: str, scheduler: str) -> Iterator[str]:
    """Point later kernels at `auto`, `cpu` or `gpu`, and say where the work will be done.

    With a scheduler, the device is the workers'. Kernels then keep to the CPU, so that no GPU has
    two holders.
    """
    if not scheduler:
        device = _probe(wanted)
        pinned = {"JAX_PLATFORMS": "cpu"} if wanted == "cpu" else {}
        with cluster.environment(**pinned, **{cluster.VARIABLE: ""}):
            yield str(device)
        return
    device = _probe(wanted) if scheduler == "local" else Device()
    gpus = device.number if device.platform == "gpu" else 0
    with cluster.using(scheduler, gpus), cluster.environment(JAX_PLATFORMS="cpu"):
        platform = cluster.platform()
        if wanted not in ("auto", platform):
            raise InputError(
                f"--device {wanted} was asked for, but JAX sees a {platform.upper()} on the "
                f"workers at {cluster.address()}. Start other workers, or use --device auto."
            )
        kinds = " and ".join(cluster.device_kinds())
        yield f"{Device(platform, kind=kinds)} workers"


def _probe(wanted: str) -> Device:
    """JAX is asked in a child process, so that this one never holds the GPU."""
    if wanted == "cpu" or (wanted == "auto" and not has_accelerator_plugin()):
        return Device()
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    words = probe.stdout.strip().rpartition("\n")[2].split(" ", 2)
    if wanted == "gpu" and words[0] != "gpu":
        raise InputError(NO_GPU)
    if probe.returncode:
        reason = probe.stderr.strip().rpartition("\n")[2]
        raise RunError(f"JAX did not start: {reason} Try --device cpu.")
    return Device(words[0], int(words[1]), words[2])
