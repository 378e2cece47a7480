import dataclasses
import shutil

import jax
import numpy as np
import pytest

import linmem
from linmem import files
from linmem.experiments import fingerprint, store
from linmem.experiments.filters import FilterRun
from linmem.experiments.store import Experiment, Result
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


def test_a_newer_format_is_refused_and_kept(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT", store.FORMAT + 1)
        Square(3).result()
    with pytest.raises(linmem.InputError, match="newer linmem"):
        Square(3).result()


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    checkpoints = store.Checkpoints(tmp_path / "run")
    for step in 1, 2:
        checkpoints.save({"step": step})
    assert checkpoints.restore({"step": 0})["step"] == 2
    (tmp_path / "run.checkpoint.npz").write_bytes(b"PK")
    assert checkpoints.restore({"step": 0})["step"] == 1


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
