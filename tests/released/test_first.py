"""What b86642c wrote, in format 1, still opens."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from builders import network

import linmem
from linmem.runs import entries, plans
from linmem_book.records import files as records
from linmem_book.records import replay

FIRST = Path(__file__).with_name("first")
EXPECTED = json.loads((FIRST / "expected.json").read_text())
KEY, CASINO = jax.random.key(1), linmem.casino(1)


def test_its_weights_predict_as_they_did():
    predictor = linmem.load(FIRST / "predictor.npz", like=network(CASINO, KEY))
    np.testing.assert_allclose(predictor([0, 5, 5, 2])[-1], EXPECTED["predictor"], atol=1e-5)
    s5 = linmem.load(FIRST / "s5.npz", like=linmem.S5(4, 4, width=2, key=KEY))
    np.testing.assert_allclose(
        linmem.run(s5, [0, 1, 3], [2, 2, 0])[0][-1], EXPECTED["s5"], atol=1e-5
    )


def test_its_runs_and_checkpoints_open():
    test, checkpoint, training = map(entries.read, sorted(FIRST.glob("store/runs/*")))
    assert test.value["estimates"]["tiny.linear_rnn.kl"][0] == EXPECTED["kl"]
    assert checkpoint.value["arrays"]["0"] == 20
    with np.load(FIRST / "predictor.npz") as saved:
        np.testing.assert_array_equal(
            training.value["arrays"]["readout.weights"], saved["readout.weights"]
        )


def test_its_store_is_kept_but_not_trusted_and_the_same_run_gives_the_same_score(store):
    shutil.copytree(FIRST / "store", store)
    before = {path: path.read_bytes() for path in store.glob("runs/*")}
    config = linmem.TrainingConfig.short(20)
    results = linmem.sweep({"tiny": CASINO}, {"rnn": network}, config, length=16, test_size=32)
    assert results["kl"].item() == pytest.approx(EXPECTED["kl"], rel=1e-3)
    assert list(store.glob("runs/training-*.npz"))
    assert {path: path.read_bytes() for path in before} == before


def test_its_records_open_whole():
    found = records.under(FIRST / "records", "long")
    for path in FIRST.glob("records/long/*"):
        for full_id, numbers in json.loads(path.read_text())["estimates"].items():
            name, _, metric = full_id.rpartition(".")
            assert list(found[name].estimates[metric]) == numbers


@pytest.mark.slow
def test_its_records_replay():
    found = records.under(FIRST / "records", "long")

    def difference(name, method):
        (experiment,) = plans.experiments({"casino": CASINO}, {name: method})
        return replay.difference(found[f"casino.n1.{name}"], experiment)

    assert not difference("linear_rnn", lambda hmm, key: network(hmm, key, units=64))
    assert "differ" in difference("linear_rnn", lambda hmm, key: network(hmm, KEY, units=64))
    assert not difference("linear_filter", lambda hmm, key: linmem.LinearizedFilter(hmm, 0.0))
