"""Choosing the device that the chapters run on."""

import os
import subprocess
import sys

from linmem.errors import InputError, RunError

_PROBE = "import jax; device = jax.devices()[0]; print(device.platform, device.device_kind)"


def select(wanted: str) -> str:
    """Point later kernels at `auto`, `cpu` or `gpu`, and name the device that they will get.

    JAX is asked in a child process, so that this one never holds the GPU.
    """
    if wanted == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
        return "cpu"
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    platform, _, kind = probe.stdout.strip().rpartition("\n")[2].partition(" ")
    if wanted == "gpu" and platform != "gpu":
        raise InputError(
            "--device gpu was asked for, but JAX sees no GPU. For an NVIDIA card on Linux, run "
            '`pip install -e ".[cuda]"` in the checkout (or `pip install "jax[cuda12]"`), and see '
            "that `nvidia-smi` works and JAX_PLATFORMS is unset. Otherwise use --device cpu."
        )
    if probe.returncode:
        reason = probe.stderr.strip().rpartition("\n")[2]
        raise RunError(f"JAX did not start: {reason} Try --device cpu.")
    return platform if kind == platform else f"{platform} ({kind})"
