"""Keeping JAX's compiled programs on disk, so that the next chapter or command need not compile."""

import os
import warnings

import jax

from linmem import InputError, files
from linmem.runs.store import require_writable


def keep_compiled_programs() -> None:
    """Turn on JAX's compilation cache in the store, for this process and those that it starts.

    A cache that the user has set up is left as it is, and a read-only store gets none.
    """
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    try:
        require_writable(folder := files.store() / "compiled")
    except InputError:
        return
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,  # Most of ours are small, and add up.
    }
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    # A program that another process is still writing is compiled again, which needs no warning.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
