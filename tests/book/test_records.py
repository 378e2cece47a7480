import dataclasses
import functools
import json

import numpy as np
import pytest
from linmem.experiments import networks, plan, recording, records, tables

import linmem
from linmem.train import next_token
from linmem_book import cli
from linmem_book.claims.rules import published
from linmem_book.profiles import get_profile

COMMITTED = {profile: records.under(records.folder(), profile) for profile in ("long", "paper")}
TO_THE_LETTER = ["casino.*.linear_rnn", "ringworld.lof", "ringworld.softmax_lof"]
PROMISED = {
    "long": recording.choose([], "long"),
    "paper": recording.choose(TO_THE_LETTER, "paper", seeds=1),
}
KINDS = [
    ("long", "casino.n2.linear_filter"),
    ("long", "casino.n2.linear_rnn"),
    ("long", "casino.n2.lstm"),
    ("long", "casino.n2.linear_rnn_mixture"),
    ("long", "casino.n2.linear_filter_plain"),
    ("long", "random.h1.linear_rnn"),
    ("long", "ringworld.alf"),
    ("long", "ringworld.s5_12"),
    ("long", "ringworld.deep_alf_random"),
    ("paper", "casino.n1.linear_rnn"),
    ("paper", "ringworld.lof"),
]


@pytest.mark.parametrize(("profile", "name"), KINDS)
def test_todays_code_repeats_the_first_steps(profile, name):
    assert recording.fault(COMMITTED[profile][name]) is None


def test_a_change_to_training_makes_a_record_stale(monkeypatch):
    record = COMMITTED["long"]["casino.n2.linear_rnn"]
    real = next_token._dataset
    monkeypatch.setattr(next_token, "_dataset", lambda *a: (real(*a)[0][::-1], None))
    assert "first steps differ" in recording.fault(record)


def test_a_change_to_the_game_makes_an_agents_record_stale(monkeypatch):
    monkeypatch.setattr(tables, "ringworld", functools.partial(tables.ringworld, slip=0.06))
    assert "first steps differ" in recording.fault(COMMITTED["long"]["ringworld.alf"])


@pytest.mark.parametrize("profile", PROMISED)
def test_every_promised_cell_is_recorded_with_its_settings(profile):
    assert PROMISED[profile].keys() == COMMITTED[profile].keys()
    for name, cell in PROMISED[profile].items():
        assert cell.settings.items() <= COMMITTED[profile][name].outcome.settings.items()


def test_the_records_are_small():
    assert sum(path.stat().st_size for path in records.folder().rglob("*.json")) < 3e6


def test_the_records_cover_what_a_first_build_does_not_compute():
    recorded = records.estimates({name: r.outcome for name, r in COMMITTED["long"].items()})
    assert all(n.endswith((".xi", "_parameters")) for n in published().keys() - recorded.keys())


@pytest.mark.parametrize("profile", PROMISED)
def test_the_estimate_of_time_is_near_what_the_records_took(profile):
    took = [COMMITTED[profile][name].outcome.seconds for name in PROMISED[profile]]
    estimates = [sum(plan.seconds(cell)) for cell in PROMISED[profile].values()]
    assert 0.5 < np.median(np.divide(estimates, took)) < 2


def test_only_a_long_wait_is_announced():
    quick, paper = (tables.every_cell(get_profile(name)).values() for name in ("quick", "paper"))
    assert plan.announcement(quick) == ""
    assert " runs" in plan.announcement(paper)


def test_a_record_through_its_life(tmp_path, capsys, monkeypatch):
    tiny = functools.partial(networks.linear_rnn, units=2)
    monkeypatch.setattr(networks, "linear_rnn", tiny)
    call = ["record", "*.n1.linear_rnn", "--profile", "smoke", "--device", "cpu", "--out", tmp_path]

    def record(*more):
        return cli.main([*map(str, call), *more])

    assert record("--check") == 2
    assert record() == 0
    path = tmp_path / "smoke" / "casino.n1.linear_rnn.json"
    found, cell = records.read(path), tables.every_cell(get_profile("smoke"))[path.stem]
    assert found.provenance["command"] == "linmem record casino.n1.linear_rnn --profile smoke"
    assert found.outcome.estimates == cell.outcome().estimates
    assert record("--check") == 0

    fields = json.loads(path.read_text())
    path.write_text(json.dumps(fields | {"settings": fields["settings"] | {"batch": 1}}))
    assert record("--check") == 1
    assert "has changed in batch" in capsys.readouterr().out


def test_curves_with_gaps_survive(tmp_path):
    record = COMMITTED["long"]["casino.n2.lstm"]
    outcome = dataclasses.replace(record.outcome, curves={"returns": np.array([[np.nan, 0.5]])})
    path = records.write(tmp_path, dataclasses.replace(record, outcome=outcome))
    np.testing.assert_equal(records.read(path).outcome.curves, outcome.curves)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "newer linmem"),
        ('"estimates"', '"guesses"', "not a whole record"),
        ('"commit"', '"comet"', "not a whole record"),
        ("\n}", "", "not a whole record"),
    ],
)
def test_a_damaged_or_newer_record_is_refused(tmp_path, old, new, message):
    path = records.write(tmp_path, COMMITTED["long"]["casino.n2.lstm"])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(linmem.InputError, match=message):
        records.read(path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["casino.n1.lsmt"], "Did you mean 'casino.n1.lstm'"), (["--seeds", "0"], "positive")],
)
def test_a_wrong_call_is_refused(capsys, arguments, message):
    assert cli.main(["record", *arguments]) == 2
    assert message in capsys.readouterr().err
