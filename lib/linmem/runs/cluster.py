"""Sending runs to Dask workers, which need the same code but no disk in common with us.

`$LINMEM_SCHEDULER` holds the scheduler's address. A worker leaves its checkpoints with the
scheduler, where the next worker finds them if it dies, and from where we copy them to the store.
"""

import contextlib
import logging
import multiprocessing.pool
import os
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any
from unittest import mock

import jax

from linmem.errors import InputError, RunError
from linmem.progress import progress_bar
from linmem.runs import checkpoints
from linmem.runs.fingerprint import library_digest, setup

VARIABLE = "LINMEM_SCHEDULER"
_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_POLLS = 2
_CONNECTING = threading.Lock()
_SECONDS_WITHOUT_WORKERS = 600
_HAD_WORKERS = "LINMEM_HAD_WORKERS"  # The address at which this process or its parent saw some.
# A worker may have imported JAX before Dask set its environment, so JAX is told again. We close the
# workers ourselves, so they ignore Ctrl-C.
_START_A_WORKER = """
import os, signal, jax
jax.config.update("jax_platforms", os.environ["JAX_PLATFORMS"])
jax.config.update("jax_enable_x64", os.environ["JAX_ENABLE_X64"] == "True")
signal.signal(signal.SIGINT, signal.SIG_IGN)
"""
# By default each process claims 75% of a GPU, but we and a local worker may have to share one.
_SHARE_THE_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_CONNECTIONS: dict[str, tuple[Any, dict[str, str]]] = {}  # A client, and each device's platform.


def address() -> str:
    """The scheduler that runs go to, or "" if they are done in this process."""
    return os.environ.get(VARIABLE, "")


@contextlib.contextmanager
def using(scheduler: str | None, gpus: int | None = None) -> Iterator[None]:
    """Send runs to an address, to "local" workers or to none (""), within a `with` block.

    None changes nothing. Local workers get the GPUs that JAX sees, unless their number is given.
    """
    if not isinstance(chosen := address() if scheduler is None else scheduler, str):
        raise InputError('Give the scheduler as "local", or as an address like tcp://HOST:8786.')
    with contextlib.ExitStack() as stack:
        if chosen == "local":
            stack.enter_context(mock.patch.dict(os.environ, _SHARE_THE_GPU))
            gpus = sum(d.platform == "gpu" for d in jax.devices()) if gpus is None else gpus
            chosen = str(stack.enter_context(_local_cluster(gpus)).scheduler_address)
        if chosen != address():
            stack.enter_context(mock.patch.dict(os.environ, {VARIABLE: chosen}))
            stack.callback(disconnect)
        yield


def worker_environments(gpus: int) -> list[dict[str, str]]:
    """A worker for each GPU, which sees that one alone; or else one for each core."""
    if not gpus:
        from dask.system import CPU_COUNT

        return [{"JAX_PLATFORMS": "cpu"}] * CPU_COUNT
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = visible.split(",") if visible else map(str, range(gpus))
    # Set, not inherited: a worker that is restarted would inherit the kernels' `cpu`.
    shared = {"JAX_PLATFORMS": "cuda,cpu"} | _SHARE_THE_GPU
    return [{"CUDA_VISIBLE_DEVICES": card} | shared for card in cards]


def _local_cluster(gpus: int) -> Any:
    distributed, host = import_dask(), "127.0.0.1"
    quiet = {"host": host, "dashboard": False, "dashboard_address": f"{host}:0"}
    options = {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL, **quiet}
    options["preload"] = _START_A_WORKER
    shared = {"TQDM_DISABLE": "1", "JAX_ENABLE_X64": str(jax.enable_x64.value)}
    workers = {
        index: {"cls": distributed.Nanny, "options": options | {"env": own | shared}}
        for index, own in enumerate(worker_environments(gpus))
    }
    scheduler = {"cls": distributed.Scheduler, "options": quiet | {"port": 0}}
    return distributed.SpecCluster(workers, scheduler, silence_logs=logging.CRITICAL)


def each(function: Callable[[Any], Any], items: Iterable, title: str) -> list:
    """Map over independent work behind a progress bar: side by side, if there is a cluster."""
    items, x64 = list(items), jax.enable_x64.value  # New threads do not inherit that setting.

    def call(index: int) -> tuple[int, Any]:
        with jax.enable_x64(x64):
            found = function(items[index])
        bar.update()
        return index, found

    with progress_bar(title, len(items)) as bar:
        if not (address() and items):
            return [call(index)[1] for index in range(len(items))]
        # This pool's threads are daemons, so that none can hold up an exit.
        with multiprocessing.pool.ThreadPool(min(len(items), 128)) as pool:
            try:
                return [found for _, found in sorted(pool.imap_unordered(call, range(len(items))))]
            except BaseException:
                if threading.current_thread() is threading.main_thread():
                    disconnect()
                raise


def device_kinds() -> list[str]:
    """The kinds of device that the workers have."""
    return sorted(_connection()[1])


def platform() -> str:
    """What runs are done on: "cpu" or "gpu"."""
    return min(_connection()[1].values()) if address() else jax.default_backend()


def import_dask() -> Any:
    """The `distributed` module."""
    try:
        import distributed
    except ImportError:
        raise InputError("A scheduler needs Dask. Run `pip install distributed`.") from None
    return distributed


def disconnect() -> None:
    """Leave the cluster, which then drops our unfinished runs."""
    with _CONNECTING:
        while _CONNECTIONS:
            _CONNECTIONS.popitem()[1][0].close()


def _connection() -> tuple[Any, dict[str, str]]:
    with _CONNECTING:
        if address() not in _CONNECTIONS:
            _CONNECTIONS[address()] = _connect(address())
        return _CONNECTIONS[address()]


def _connect(where: str) -> tuple[Any, dict[str, str]]:
    """Connect, wait for a worker, and check that every worker has our code and our setup."""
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
        _wait_for_a_worker(client, where)
        os.environ[_HAD_WORKERS] = where
        return client, dict(client.run(_admit, _identity()).values())
    except BaseException as error:
        client.close()
        if isinstance(error, InputError | RunError | KeyboardInterrupt):
            raise
        raise _refusal(f"could not be checked ({error!r})") from None  # It may lack linmem.


def _wait_for_a_worker(client: Any, where: str) -> None:
    """The first may be queued for hours. Once there have been some, their loss ends the work."""
    started = time.monotonic()
    if not client.nthreads():
        print(f"Waiting for a worker to join {where}", file=sys.stderr, flush=True)
    while not client.nthreads():
        had_some = os.environ.get(_HAD_WORKERS) == where
        if had_some and time.monotonic() - started > _SECONDS_WITHOUT_WORKERS:
            raise RunError(
                f"The workers at {where} are gone, and none joined in {_SECONDS_WITHOUT_WORKERS} "
                "seconds. Start some, and run this again: finished runs and checkpoints are kept."
            )
        time.sleep(_SECONDS_BETWEEN_POLLS)


def _identity() -> dict[str, str]:
    python = "{}.{}".format(*sys.version_info)
    return {"linmem's code": library_digest(), "Python": python, **setup()}


def _admit(wanted: dict[str, str]) -> tuple[str, str]:
    """On a worker: refuse a client that differs, or else give the device's kind and platform."""
    own = _identity()
    if unlike := [f"{k} ({own.get(k)}, not {v})" for k, v in wanted.items() if own.get(k) != v]:
        raise _refusal(f"differs in {' and '.join(unlike)}")
    return jax.devices()[0].device_kind, jax.default_backend()


def _refusal(fault: str) -> InputError:
    return InputError(
        f"A Dask worker {fault}. Start the workers again from the same linmem and environment as "
        "this one, with the same JAX settings, such as JAX_ENABLE_X64."
    )


def finish(compute: Callable, key: str, saved: bytes | None, keep: checkpoints.Keep) -> bytes:
    """`checkpoints.finish`, on a worker."""
    from linmem.runs import pickling  # It needs cloudpickle, which comes with Dask.

    distributed, client, name = import_dask(), _connection()[0], f"linmem-{uuid.uuid4().hex}"
    try:
        client.set_metadata([name], {"content": saved, "stamp": None})
        work = pickling.dumps(compute)
        future = client.submit(_work, name, key, _identity(), device_kinds(), work, key=name)
        seen = None
        while not future.done():
            try:
                future.exception(timeout=_SECONDS_BETWEEN_POLLS)
            except TimeoutError:
                if (latest := client.get_metadata([name, "stamp"])) != seen:
                    keep(client.get_metadata([name, "content"]))
                    seen = latest
                _wait_for_a_worker(client, address())
        content = future.result()
        client.set_metadata([name], None)
        return content
    except distributed.KilledWorker:
        raise RunError(
            "Several workers died on the same run, perhaps for lack of memory or of time. "
            "Give them more, and build again: the run goes on from its last checkpoint."
        ) from None
    except (Exception, CancelledError) as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise RunError(
            f"The Dask scheduler at {address()} was lost. Start it again, and build again: "
            "finished runs and checkpoints are kept."
        ) from None


def _work(name: str, key: str, wanted: dict[str, str], kinds: list[str], work: bytes) -> bytes:
    if (kind := _admit(wanted)[0]) not in kinds:  # A worker may have joined since we connected.
        raise _refusal(f"has a {kind}, where the others have {' and '.join(kinds)}")
    try:
        compute = pickle.loads(work)
    except (ImportError, AttributeError) as error:
        raise _refusal(f"cannot import the module that defines your model ({error})") from None
    distributed = import_dask()
    worker, client = distributed.get_worker(), distributed.get_client()

    def keep(content: bytes) -> None:
        if worker.state.tasks[name].state == "cancelled":
            raise RunError("Nobody waits for this run any more.")
        client.set_metadata([name], {"content": content, "stamp": uuid.uuid4().hex})

    return checkpoints.finish(compute, key, client.get_metadata([name, "content"]), keep)
