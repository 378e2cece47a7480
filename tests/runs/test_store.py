"""Entries, checkpoints, and what becomes of them on a bad disk."""

import errno
import functools
import json
import os
import sys
import tempfile
import typing

import jax
import numpy as np
import pytest

import linmem
from linmem.files import renamed
from linmem.runs import checkpoints, entries
from linmem.runs.store import fetch

CALLS = []


def square(number):
    def compute(_):
        CALLS.append(number)
        return {"square": linmem.Estimate(number**2, 0.5), "ramp": np.arange(3)}

    return fetch("square", number, compute).value


def count():
    def compute(saved):
        for step in range(int(saved.restore(0)), 6):
            CALLS.append(step)
            saved.save(step + 1)
        return 6

    return fetch("count", None, compute).value


@pytest.fixture(autouse=True)
def no_calls():
    CALLS.clear()


def test_work_is_done_once():
    first, again = square(3), square(3)
    assert first["square"].stderr == again["square"].stderr == 0.5
    assert again["ramp"].tolist() == [0, 1, 2]
    assert square(4)["square"].value == 16
    assert CALLS == [3, 4]


def test_jaxs_own_types_come_back_as_they_were():
    weights = jax.numpy.array([1.5, -3], "bfloat16")
    found = fetch("weights", None, lambda _: [weights, weights[0], np.array(["a"])]).value
    assert [(each.dtype, each.tolist()) for each in found[:2]] == [
        (weights.dtype, [1.5, -3]),
        (weights.dtype, 1.5),
    ]


def test_a_named_tuple_may_move_and_be_renamed(monkeypatch):
    content = entries.encode(entries.Entry(linmem.Estimate(1.0, 2.0, 3.0)), "key")
    fields = [("spread", float), ("mean", float), ("stderr", float)]
    moved = typing.NamedTuple("Measured", fields)
    moved.__module__ = "linmem.errors"
    monkeypatch.setattr(linmem.errors, "Measured", moved, raising=False)
    monkeypatch.setattr(renamed, "RENAMED", {"Estimate": "Measured", "Measured.value": "mean"})
    assert entries.decode(content).value._asdict() == {"spread": 3, "mean": 1, "stderr": 2}


def test_no_two_named_tuples_of_the_library_share_a_name():
    modules = [module for name, module in sys.modules.items() if name.startswith("linmem.")]
    kinds = {k for m in modules for k in vars(m).values() if entries._is_our_named_tuple(k)}
    assert len({kind.__name__ for kind in kinds}) == len(kinds) > 10


def test_objects_are_never_pickled():
    with pytest.raises(linmem.InputError, match="holds Python objects"):
        entries.encode(entries.Entry(np.array([print])), "key")


def rewritten(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays.pop("header")))
    change(header, arrays)
    np.savez(path, header=json.dumps(header), **arrays)


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:300]),
    "array changed": lambda path: rewritten(path, lambda h, a: a.update({"0": a["0"] + 1})),
    "array gone": lambda path: rewritten(path, lambda h, a: a.clear()),
    "number changed": lambda path: rewritten(path, lambda h, a: h.update(value=10)),
    "no checksum": lambda path: rewritten(path, lambda h, a: h.pop("checksum")),
    "older format": lambda path: rewritten(path, lambda h, a: h.update(format=1, estimates={})),
    "another run's": lambda path: path.write_bytes(entries.encode(entries.Entry(10), "other")),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_computed_again(store, capsys, damage):
    square(3)
    damage(*store.glob("runs/*.npz"))
    assert square(3)["square"].value == square(3)["square"].value == 9
    assert CALLS == [3, 3]
    assert "damaged" in capsys.readouterr().err


def test_a_newer_format_is_refused_and_kept(store):
    square(3)
    (path,) = store.glob("runs/*.npz")
    rewritten(path, lambda header, _: header.update(format=entries.FORMAT + 1))
    before = path.read_bytes()
    with pytest.raises(linmem.InputError, match="newer linmem"):
        square(3)
    assert path.read_bytes() == before


def test_a_read_only_store_serves_hits_and_refuses_work(store, monkeypatch):
    def refuse(*_, **__):  # Permissions would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    square(3)
    for lock in store.glob("runs/*.lock"):
        lock.unlink()
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert square(3)["square"].value == 9
    with pytest.raises(linmem.InputError, match=r"could not keep it \(Read-only"):
        square(4)
    assert CALLS == [3]
    assert len(list(store.glob("runs/*"))) == 1


def count_until_the_disk_fills(monkeypatch, writes):
    def fsync(_, left=iter(range(writes))):  # noqa: B008
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(os, "fsync", fsync)
        count()
    CALLS.clear()


@pytest.mark.parametrize("writes", [0, 3, 6])
def test_a_full_disk_loses_only_the_work_since_the_last_checkpoint(store, monkeypatch, writes):
    count_until_the_disk_fills(monkeypatch, writes)
    assert count() == 6
    assert list(range(writes, 6)) == CALLS
    assert [path.suffix for path in store.glob("runs/*") if path.suffix != ".lock"] == [".npz"]


def test_a_truncated_checkpoint_gives_way_to_the_one_before(store, monkeypatch):
    count_until_the_disk_fills(monkeypatch, 6)
    (path,) = store.glob("runs/*.checkpoint.npz")
    path.write_bytes(path.read_bytes()[:-40])
    count()
    assert CALLS == [5]


def test_a_stored_function_gives_what_it_would_alone(store):
    hmm, error = linmem.two_state(0.1), linmem.stored(linmem.long_run_error)
    assert error(hmm, 0.5, points=64) == linmem.long_run_error(hmm, 0.5, points=64)
    assert error(hmm, delta=0.5, points=64).value != error(hmm, 0.4, points=64).value
    assert len(list(store.glob("runs/*.npz"))) == 2


def test_stored_sees_an_edited_file(tmp_path):
    path, read = tmp_path / "data.txt", linmem.stored(linmem.read_sequences)
    for symbols in [0, 1], [1, 1]:
        path.write_text(" ".join(map(str, symbols)))
        (found,) = read(str(path), linmem.two_state(0.1))
        assert list(found.observations) == symbols


def test_stored_sees_a_replaced_method(monkeypatch):
    hmm, errors = linmem.two_state(0.1), linmem.stored(linmem.errors_by_step)
    sizes = {"sequences": 8, "length": 2, "key": jax.random.key(0)}
    filters, read = {"a": linmem.MemorylessFilter(hmm)}, linmem.MemorylessFilter.read
    before = errors(hmm, filters, **sizes)["a"]
    contrary = functools.wraps(read)(lambda self, state: -read(self, state))
    monkeypatch.setattr(linmem.MemorylessFilter, "read", contrary)
    monkeypatch.setattr(linmem.MemorylessFilter, "scan", linmem.Memory.scan)
    np.testing.assert_allclose(errors(hmm, filters, **sizes)["a"], 1 - before)


def test_a_readers_code_is_never_answered_for_by_stored(store):
    class Stubborn(linmem.MemorylessFilter):
        def read(self, state):
            return 0 * state

    with pytest.raises(linmem.InputError, match="use `sweep`"):
        linmem.stored(lambda: 1)
    hmm = linmem.two_state(0.1)
    sizes = {"sequences": 2, "length": 2, "key": jax.random.key(0)}
    assert len(linmem.stored(linmem.errors_by_step)(hmm, {"a": Stubborn(hmm)}, **sizes)["a"]) == 2
    assert not list(store.glob("runs/*.npz"))
