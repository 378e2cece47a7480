"""Choosing where the chapters and their runs are computed: a device, and perhaps a cluster."""

import contextlib
import importlib.metadata
import importlib.util
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from linmem.errors import InputError, RunError
from linmem.experiments import cluster

_PROBE = "import jax; d = jax.devices(); print(d[0].platform, len(d), d[0].device_kind)"
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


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
    with contextlib.ExitStack() as stack:
        if not scheduler:
            device = _probe(wanted)
            stack.enter_context(_environment(JAX_PLATFORMS="cpu" if wanted == "cpu" else None))
            yield str(device)
            return
        if scheduler == "local":
            scheduler = stack.enter_context(_local_cluster(_probe(wanted))).scheduler_address
        stack.enter_context(_environment(JAX_PLATFORMS="cpu", **{cluster.VARIABLE: scheduler}))
        stack.callback(cluster.disconnect)
        platform = cluster.platform()
        if wanted not in ("auto", platform):
            raise InputError(
                f"--device {wanted} was asked for, but JAX sees a {platform.upper()} on the "
                f"workers at {scheduler}. Start other workers, or use --device auto."
            )
        yield f"{platform} workers"


def worker_environments(device: Device) -> list[dict[str, str]]:
    """A worker for each GPU, which sees that one alone; or else one for each core."""
    if device.platform != "gpu":
        from dask.system import CPU_COUNT

        return [{"JAX_PLATFORMS": "cpu"}] * CPU_COUNT
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = visible.split(",") if visible else map(str, range(device.number))
    # Set, not inherited: a worker that is restarted would inherit the kernels' `cpu`.
    return [{"CUDA_VISIBLE_DEVICES": card, "JAX_PLATFORMS": "cuda,cpu"} for card in cards]


def _local_cluster(device: Device) -> Any:
    distributed, host = cluster.import_dask(), "127.0.0.1"
    quiet = {"host": host, "dashboard": False, "dashboard_address": f"{host}:0"}
    options = {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL, **quiet}
    options["preload"] = _IGNORE_CTRL_C  # We close the workers, so they need not die noisily.
    workers = {
        index: {"cls": distributed.Nanny, "options": options | {"env": own | {"TQDM_DISABLE": "1"}}}
        for index, own in enumerate(worker_environments(device))
    }
    scheduler = {"cls": distributed.Scheduler, "options": quiet | {"port": 0}}
    return distributed.SpecCluster(workers, scheduler, silence_logs=logging.CRITICAL)


@contextlib.contextmanager
def _environment(**values: str | None) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update({name: value for name, value in values.items() if value})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _has_plugin() -> bool:
    """Whether JAX could see anything but a CPU. Asking JAX itself takes seconds."""
    found = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    return found or bool(importlib.metadata.entry_points(group="jax_plugins"))


def _probe(wanted: str) -> Device:
    """JAX is asked in a child process, so that this one never holds the GPU."""
    if wanted == "cpu" or (wanted == "auto" and not _has_plugin()):
        return Device()
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    words = probe.stdout.strip().rpartition("\n")[2].split(" ", 2)
    if wanted == "gpu" and words[0] != "gpu":
        raise InputError(
            "--device gpu was asked for, but JAX sees no GPU. For an NVIDIA card on Linux, run "
            '`pip install -e ".[cuda]"` in the checkout (or `pip install "jax[cuda12]"`), and see '
            "that `nvidia-smi` works and JAX_PLATFORMS is unset. Otherwise use --device cpu."
        )
    if probe.returncode:
        reason = probe.stderr.strip().rpartition("\n")[2]
        raise RunError(f"JAX did not start: {reason} Try --device cpu.")
    return Device(words[0], int(words[1]), words[2])
