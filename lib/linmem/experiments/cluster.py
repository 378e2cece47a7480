"""Sending runs to Dask workers, which need the same code but no disk in common with us.

`$LINMEM_SCHEDULER` holds the scheduler's address. A worker leaves its checkpoints with the
scheduler, where the next worker finds them if it dies, and from where we copy them to the store.
"""

import concurrent.futures
import functools
import logging
import multiprocessing.pool
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import jax
from tqdm import tqdm

from linmem.errors import InputError, RunError
from linmem.experiments import checkpoints
from linmem.experiments.fingerprint import library_digest

VARIABLE = "LINMEM_SCHEDULER"
_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_POLLS = 2
_MOST_IN_FLIGHT = 128
_CONNECTING = threading.Lock()
_CONNECTIONS: dict[str, tuple[Any, str]] = {}
Item = TypeVar("Item")
Found = TypeVar("Found")


def address() -> str:
    """The scheduler that runs go to, or "" if they are done in this process."""
    return os.environ.get(VARIABLE, "")


def each(function: Callable[[Item], Found], items: Iterable[Item], description: str) -> list[Found]:
    """Map over independent work behind a progress bar: side by side, if there is a cluster."""
    items = list(items)
    bar = functools.partial(tqdm, desc=description, total=len(items), leave=False)
    if not (address() and items):
        return list(bar(map(function, items)))
    x64 = jax.enable_x64.value  # A setting of the thread, which new ones do not inherit.

    def call(index: int) -> tuple[int, Found]:
        with jax.enable_x64(x64):
            return index, function(items[index])

    try:  # This pool's threads are daemons, so that none can hold up an exit.
        with multiprocessing.pool.ThreadPool(min(len(items), _MOST_IN_FLIGHT)) as pool:
            found = dict(iter(bar(pool.imap_unordered(call, range(len(items))))))
    except BaseException:
        if threading.current_thread() is threading.main_thread():
            disconnect()
        raise
    return [found[index] for index in range(len(items))]


def platform() -> str:
    """What runs are done on: "cpu" or "gpu"."""
    return _connection()[1] if address() else jax.default_backend()


def import_dask() -> Any:
    """The `distributed` module."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. Run `pip install -e ".[dask]"` in the checkout, '
            "or `pip install distributed`."
        ) from None
    return distributed


def disconnect() -> None:
    """Leave the cluster, which then drops our unfinished runs."""
    with _CONNECTING:
        while _CONNECTIONS:
            _CONNECTIONS.popitem()[1][0].close()


def _connection() -> tuple[Any, str]:
    with _CONNECTING:
        if address() not in _CONNECTIONS:
            _CONNECTIONS[address()] = _connect(address())
        return _CONNECTIONS[address()]


def _connect(where: str) -> tuple[Any, str]:
    """A client, once there are workers and all of them have passed, and their platform."""
    distributed = import_dask()
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # We say what went wrong.
    options = {"timeout": _SECONDS_TO_CONNECT, "set_as_default": False}
    try:  # Dask's own timeout misses a port that accepts and then says nothing.
        with multiprocessing.pool.ThreadPool(1) as pool:
            client = pool.apply_async(distributed.Client, [where], options).get(_SECONDS_TO_CONNECT)
    except (OSError, ValueError, RuntimeError, multiprocessing.TimeoutError) as error:
        raise InputError(
            f"No Dask scheduler answered at {where} ({str(error) or 'timed out'}). Check that it "
            "runs and that its address is like tcp://HOST:8786, or use --scheduler local."
        ) from None
    try:
        if not client.nthreads():
            print(f"Waiting for a worker to join {where}", file=sys.stderr, flush=True)
            client.wait_for_workers(1)
        try:
            platforms = client.run(_admit, _identity())
        except InputError:
            raise
        except Exception as error:  # It could not even import `_admit`.
            raise _refusal(f"cannot run our code ({type(error).__name__}: {error})") from None
    except BaseException:
        client.close()
        raise
    return client, "gpu" if set(platforms.values()) == {"gpu"} else "cpu"


def _identity() -> dict[str, str]:
    return {
        "linmem's code": library_digest(),
        "precision": jax.dtypes.canonicalize_dtype(float).name,
        "JAX": jax.__version__,
        "Python": "{}.{}".format(*sys.version_info),
    }


def _admit(wanted: dict[str, str]) -> str:
    """On a worker: refuse to work for a client that differs, or else name our platform."""
    own = _identity()
    if differences := [
        f"{k} ({own.get(k)}, not {v})" for k, v in wanted.items() if own.get(k) != v
    ]:
        raise _refusal(f"differs in {' and '.join(differences)}")
    return jax.default_backend()


def _refusal(fault: str) -> InputError:
    return InputError(
        f"A Dask worker {fault}. Start the workers again from the same linmem and environment as "
        "this one, with the same JAX_ENABLE_X64."
    )


def finish(compute: Callable, saved: bytes | None, keep: checkpoints.Keep) -> bytes:
    """`checkpoints.finish`, on a worker."""
    import cloudpickle  # It comes with Dask, and can send what a notebook defines.

    distributed, client, key = import_dask(), _connection()[0], f"linmem-{uuid.uuid4().hex}"
    try:
        client.set_metadata([key], {"content": saved, "stamp": None})
        future = client.submit(_work, key, _identity(), cloudpickle.dumps(compute), key=key)
        seen = None
        while not future.done():
            try:
                future.exception(timeout=_SECONDS_BETWEEN_POLLS)
            except TimeoutError:
                if (latest := client.get_metadata([key, "stamp"])) != seen:
                    keep(client.get_metadata([key, "content"]))
                    seen = latest
        content = future.result()
        client.set_metadata([key], None)
        return content
    except distributed.KilledWorker:
        raise RunError(
            "Several workers died on the same run, perhaps for lack of memory or of time. "
            "Give them more, and build again: the run goes on from its last checkpoint."
        ) from None
    except (Exception, concurrent.futures.CancelledError) as error:
        if client.status == "running" and not isinstance(error, concurrent.futures.CancelledError):
            raise
        raise RunError(
            f"The Dask scheduler at {address()} was lost. Start it again, and build again: "
            "finished runs and checkpoints are kept."
        ) from None


def _work(key: str, wanted: dict[str, str], compute: bytes) -> bytes:
    _admit(wanted)  # A worker may have joined since we connected.
    distributed = import_dask()
    worker, client = distributed.get_worker(), distributed.get_client()

    def keep(content: bytes) -> None:
        if worker.state.tasks[key].state == "cancelled":
            raise RunError("Nobody waits for this run any more.")
        client.set_metadata([key], {"content": content, "stamp": uuid.uuid4().hex})

    return checkpoints.finish(pickle.loads(compute), client.get_metadata([key, "content"]), keep)
