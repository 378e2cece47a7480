import dataclasses
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from linmem.experiments.cells import NetworkCell

RUN = """
import functools, linmem
from linmem.experiments import networks, tasks
config = linmem.TrainingConfig(
    train_sequences=40, validation_sequences=8, batch=8, epoch_steps=3, max_epochs=6, anneal=True
)
task = tasks.Task("tiny", linmem.casino(1), 16)
run = networks.TrainingRun(task, functools.partial(networks.linear_rnn, units=4), config)
"""
KILL_MIDWAY = """
import os, signal
from linmem.experiments import checkpoints
from linmem.train import next_token
checkpoints.SECONDS_BETWEEN_SAVES = 0
real = next_token._steps
def steps(*arguments):
    if arguments[5][0] >= 9:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)
next_token._steps = steps
run.result()
"""


@pytest.fixture
def run():
    exec(RUN, scope := {})
    return scope["run"]


def test_a_killed_run_resumes_to_the_same_weights(run, store, tmp_path, monkeypatch):
    from linmem.train import next_token

    killed = subprocess.run([sys.executable, "-c", RUN + KILL_MIDWAY], env=os.environ)
    assert killed.returncode == -signal.SIGKILL
    starts = []

    def steps(*arguments, real=next_token._steps):
        starts.append(int(arguments[5][0]))
        return real(*arguments)

    monkeypatch.setattr(next_token, "_steps", steps)
    resumed = run.result().arrays
    assert starts[0] == 9
    assert not list(store.glob("runs/*.checkpoint.npz"))
    starts.clear()
    run.trained()
    assert starts == []

    monkeypatch.setenv("LINMEM_STORE", str(tmp_path / "another"))
    whole = run.result().arrays
    assert starts[0] == 0
    assert whole.keys() == resumed.keys()
    for name in whole:
        np.testing.assert_array_equal(resumed[name], whole[name])


def test_the_weight_decay_is_chosen_by_validation_kl(run, monkeypatch):
    kls = {1e-9: 2.0, 1e-7: 1.0, 1e-5: 3.0}
    monkeypatch.setattr(type(run), "validation_kl", lambda self: kls[self.config.weight_decay])
    cell = NetworkCell("tiny.rnn", run, 8, tuple(kls))
    assert [pilot.config.train_sequences for pilot in cell.pilots()] == [8, 8, 8]
    assert cell.chosen().config == dataclasses.replace(run.config, weight_decay=1e-7)
