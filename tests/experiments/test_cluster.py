import concurrent.futures
import dataclasses
import functools
import os
import signal
import socket

import distributed
import jax
import numpy as np
import pytest
from slow_count import SlowCount, wait_for

import linmem
from linmem import cli
from linmem.build import device
from linmem.experiments import cluster, networks, tasks
from linmem.experiments.store import Experiment


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """A real local cluster of two, whose own store must stay unused."""
    theirs = tmp_path_factory.mktemp("workers") / "store"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LINMEM_STORE", str(theirs))
        patch.setattr("dask.system.CPU_COUNT", 2)
        with device.arranged("cpu", "local"):
            address = os.environ.pop(cluster.VARIABLE)
            yield address
    assert not theirs.exists()


@pytest.fixture
def scheduler(workers, monkeypatch):
    monkeypatch.setenv(cluster.VARIABLE, workers)
    yield workers
    cluster.disconnect()


def test_workers_give_what_a_serial_run_does(scheduler, monkeypatch, tmp_path):
    build = functools.partial(networks.linear_rnn, units=4)
    run = networks.TrainingRun(
        tasks.Task("tiny", linmem.casino(1), 8), build, linmem.TrainingConfig.short(3)
    )
    runs = [dataclasses.replace(run, seed=seed) for seed in range(3)]
    with monkeypatch.context() as patch:
        patch.setattr(networks, "train_predictor", None)  # So that nothing can run here.
        spread = cluster.each(Experiment.result, runs, "")
    monkeypatch.delenv(cluster.VARIABLE)
    monkeypatch.setenv("LINMEM_STORE", str(tmp_path / "serial"))
    for there, here in zip(spread, cluster.each(Experiment.result, runs, ""), strict=True):
        np.testing.assert_equal(there.arrays, here.arrays)
    assert not np.array_equal(spread[0].arrays["kls"], spread[1].arrays["kls"])


def test_a_killed_worker_loses_nothing(scheduler, store, tmp_path):
    run = SlowCount(str(tmp_path))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(run.result)
        try:
            worker = run.waiting_process()
            wait_for(lambda: list(store.glob("runs/*.checkpoint.npz")))  # It reaches us too.
            os.kill(worker, signal.SIGKILL)
        finally:
            run.let_go()
        assert waiting.result().estimates["steps"].value == 6
    steps, processes = zip(*run.log(), strict=True)
    assert steps == (0, 1, 2, 3, 3, 4, 5)
    assert len({worker, processes[-1], os.getpid()}) == 3


def test_a_run_that_we_leave_stops_and_goes_on_later(scheduler, store, tmp_path):
    run = SlowCount(str(tmp_path))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(run.result)
        run.waiting_process()
        wait_for(lambda: list(store.glob("runs/*.checkpoint.npz")))
        cluster.disconnect()
        with pytest.raises(linmem.RunError, match="was lost"):
            waiting.result()
    with distributed.Client(scheduler, set_as_default=False) as client:
        busy = lambda dask_worker: len(dask_worker.active_threads)  # noqa: E731
        wait_for(lambda: not any(client.run(busy).values()))
    run.let_go()
    run.result()
    assert [step for step, _ in run.log()] == [0, 1, 2, 3, 3, 4, 5]


@pytest.mark.parametrize("connected", [False, True])
def test_a_worker_on_other_code_or_precision_is_refused(
    scheduler, monkeypatch, tmp_path, connected
):
    run = SlowCount(str(tmp_path))
    if connected:  # Then the workers are checked with each run, as latecomers are.
        cluster.platform()
    with jax.enable_x64(), pytest.raises(linmem.InputError, match=r"precision \(float32, not"):
        run.result()
    monkeypatch.setattr(cluster, "library_digest", lambda: "edited")
    with pytest.raises(linmem.InputError, match="differs in linmem's code"):
        run.result()
    assert run.log() == []


def test_cpu_workers_are_refused_when_a_gpu_is_asked_for(workers, capsys):
    assert cli.main(["record", "--scheduler", workers, "--device", "gpu"]) == 2
    assert "sees a CPU on the workers" in capsys.readouterr().err


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "127.0.0.1:{port}", "nonsense://"])
def test_an_unreachable_scheduler_is_named(monkeypatch, capsys, address):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if address.startswith("tcp"):
            silent.listen()
        address = address.format(port=silent.getsockname()[1])
        assert cli.main(["record", "--scheduler", address]) == 2
    assert f"No Dask scheduler answered at {address}" in capsys.readouterr().err


@pytest.mark.parametrize(("visible", "cards"), [("", ["0", "1"]), ("3,5", ["3", "5"])])
def test_each_gpu_gets_one_worker(monkeypatch, visible, cards):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = device.worker_environments(device.Device("gpu", 2, "a card"))
    assert [own["CUDA_VISIBLE_DEVICES"] for own in found] == cards
