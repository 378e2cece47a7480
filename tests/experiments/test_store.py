import dataclasses
import errno
import os
import shutil

import jax
import numpy as np
import pytest

import linmem
from linmem import files
from linmem.experiments import checkpoints, fingerprint, results
from linmem.experiments.filters import FilterRun
from linmem.experiments.results import Result
from linmem.experiments.store import Experiment
from linmem.experiments.tasks import casino_task

CALLS = []


@dataclasses.dataclass(frozen=True)
class Square(Experiment):
    number: int

    def compute(self, checkpoints):
        CALLS.append(self.number)
        return Result({"square": linmem.Estimate(self.number**2, 0.5)}, {"ramp": np.arange(3)})


@pytest.fixture(autouse=True)
def no_calls():
    CALLS.clear()


def test_a_run_is_repeated_only_for_another_config_or_precision():
    first, again = Square(3).result(), Square(3).result()
    assert first.estimates == again.estimates == {"square": (9, 0.5, None)}
    assert again.arrays["ramp"].tolist() == [0, 1, 2]
    Square(4).result()
    with jax.enable_x64():
        Square(3).result()
    assert CALLS == [3, 4, 3]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_result_is_computed_again(store, capsys, kept):
    Square(3).result()
    (path,) = store.glob("runs/*.npz")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert Square(3).result().estimates["square"].value == 9
    assert CALLS == [3, 3]
    assert "damaged" in capsys.readouterr().err


def test_a_run_of_format_1_opens(tmp_path):
    header = '{"format": 1, "estimates": {"kl": [2, 0.5, null]}, "seconds": 3.5, "device": "cpu"}'
    np.savez(tmp_path / "run.npz", header=header, ramp=np.arange(3))
    found = results.read(tmp_path / "run.npz")
    assert found.estimates == {"kl": linmem.Estimate(2, 0.5)}
    assert (found.arrays["ramp"].tolist(), found.seconds, found.device) == ([0, 1, 2], 3.5, "cpu")


def test_a_newer_format_is_refused_and_kept(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(results, "FORMAT", results.FORMAT + 1)
        Square(3).result()
    with pytest.raises(linmem.InputError, match="newer linmem"):
        Square(3).result()


@dataclasses.dataclass(frozen=True)
class Count(Experiment):
    def compute(self, checkpoints):
        for step in range(int(checkpoints.restore(0)), 6):
            CALLS.append(step)
            checkpoints.save(step + 1)
        return Result({"steps": linmem.Estimate(6)})


def run_until_the_disk_fills(monkeypatch, writes):
    def fsync(_, left=iter(range(writes))):  # noqa: B008
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(os, "fsync", fsync)
        Count().result()
    CALLS.clear()


@pytest.mark.parametrize("writes", [0, 3, 6])
def test_a_full_disk_loses_only_the_work_since_the_last_checkpoint(store, monkeypatch, writes):
    run_until_the_disk_fills(monkeypatch, writes)
    assert Count().result().estimates["steps"].value == 6
    assert list(range(writes, 6)) == CALLS
    assert sorted(path.suffix for path in store.glob("runs/*") if path.suffix != ".lock") == [
        ".npz"
    ]


def test_a_truncated_checkpoint_gives_way_to_the_one_before(store, monkeypatch):
    run_until_the_disk_fills(monkeypatch, 6)
    (path,) = store.glob("runs/*.checkpoint.npz")
    path.write_bytes(path.read_bytes()[:-40])
    Count().result()
    assert CALLS == [5]


def test_a_run_is_known_by_the_code_that_it_imports(tmp_path, monkeypatch):
    copy = shutil.copytree(files.PACKAGE, tmp_path / "linmem")
    monkeypatch.setattr(fingerprint, "PACKAGE", copy)

    def after(name, addition):
        (copy / name).write_text((copy / name).read_text() + addition)
        fingerprint._module.cache_clear()
        return fingerprint.describe(FilterRun(casino_task(1), 1, 1))

    before = after("hmm.py", "")
    assert after("memory/numerics.py", "# A comment.\n") == before
    assert after("plots.py", "CHANGE = 1\n") == before
    assert after("memory/numerics.py", "CHANGE = 1\n") != before
    fingerprint._module.cache_clear()


OWN = """
import linmem
RATE = {rate}
class Fading(linmem.Memory):
    def step(self, state, observation, action=None):
        return RATE * state {sign} observation
def build(hmm, key):
    return Fading()
"""


def test_a_readers_own_memory_is_known_by_its_code(tmp_path):
    def described(index, **parts):
        (path := tmp_path / f"own{index}.py").write_text(OWN.format(**parts))
        exec(compile(path.read_text(), path, "exec"), scope := {"__name__": "own"})
        return fingerprint.describe(scope["build"])

    first = described(0, rate=0.9, sign="+")
    assert described(1, rate=0.9, sign="+") == first
    assert described(2, rate=0.9, sign="-") != first
    assert described(3, rate=0.8, sign="+") != first
