"""The rules on the committed records."""

import dataclasses

import numpy as np
import pytest

from linmem import Estimate
from linmem_book import claims, page, tables
from linmem_book.claims import noise
from linmem_book.claims.rules import judge, published_curve
from linmem_book.records import files as records
from linmem_book.records import summaries

CLAIMS = {claim.key: claim for own in claims.CLAIMS.values() for claim in own}
RECORDS = [r for p in ("long", "paper") for r in records.under(records.folder(), p).values()]
SOFTMAX_LOF = next(r for r in RECORDS if r.name == "ringworld.start.softmax_lof")


def rows_of(record):
    """What a chapter reports when it shows a record."""
    about = {"seeds": noise.trained_seeds(record), "profile": record.profile, "origin": "recorded"}
    estimates = page._with_curve(record.name.rpartition(".")[2], record)
    return [{"id": f"{record.name}.{k}", **e._asdict(), **about} for k, e in estimates.items()]


ROWS = [row for record in RECORDS for row in rows_of(record)]


def test_updates_count_from_0():
    returns = SOFTMAX_LOF.curves["returns"]
    found = {row["id"].rpartition(".")[2]: row["value"] for row in rows_of(SOFTMAX_LOF)}
    del found["return"]
    assert found == pytest.approx({f"return_at_{n}": returns[:, n].mean() for n in (5, 10, 20, 45)})
    curve = tables.curves(summaries.frame({("task", "method"): SOFTMAX_LOF}, "recorded"))
    assert curve.query("step == 0")["value"].tolist() == returns[:, 0].tolist()


@pytest.mark.parametrize(
    ("key", "verdict"),
    [
        ("raw-lof", "undecided"),  # One seed of eight hardly learned.
        ("raw-lof-on-protocol", "undecided"),  # Its two seeds end far apart.
        ("learned-curves", "undecided"),  # It has one seed.
        ("lstm-kls", "undecided"),  # It was trained too briefly.
        ("weight-decays", "cannot be judged"),
    ],
)
def test_what_the_records_cannot_decide(key, verdict):
    assert judge(CLAIMS[key], ROWS).verdict == verdict


@pytest.mark.parametrize(
    ("agent", "least", "most"),
    [
        ("softmax_lof", -0.01, 0.01),
        ("alf", -0.01, 0.01),
        ("s5_12", -0.02, 0.02),
        ("deep_alf_random", 0.02, np.inf),
        ("lof", 0.02, np.inf),
    ],
)
def test_the_whole_runs_follow_or_lead_the_published_curves_as_the_text_says(agent, least, most):
    """Chapters 8 and 9, the errata and the README describe these runs in words."""
    record = next(r for r in RECORDS if (r.profile, r.name) == ("paper", f"ringworld.{agent}"))
    ours = record.curves["returns"].mean(axis=0)
    for update, published in published_curve(agent).loc[135:].items():
        assert least < ours[update - 5 : update + 6].mean() - published < most


def without_seed(record, seed):
    """The record's rows as if that seed had not been run, and as if they were exact."""
    curves, estimates = dict(record.curves), dict(record.estimates)
    if seed < len(curves.get("final", [])) and noise.trained_seeds(record) > 1:
        for name in {"final", "final_kept", "returns"} & set(curves):
            curves[name] = np.delete(curves[name], seed, axis=0)
        estimates["return" if "return" in estimates else "kl"] = Estimate.of(curves["final"])
        if "final_kept" in curves:
            estimates["kept"] = Estimate.of(curves["final_kept"])
    rows = rows_of(dataclasses.replace(record, curves=curves, estimates=estimates))
    return [row | {"stderr": None, "seeds": 0} for row in rows]


def test_no_verdict_on_the_records_changes_when_a_seed_is_left_out():
    def holds(claim, rows):
        return judge(claim, rows).verdict.removesuffix(" with a difference")

    verdicts = {claim: holds(claim, ROWS) for claim in CLAIMS.values()}
    decided = {c: v for c, v in verdicts.items() if v not in ("undecided", "not run")}
    assert len(decided) > 15
    for seed in range(8):
        rows = [row for record in RECORDS for row in without_seed(record, seed)]
        assert {claim: holds(claim, rows) for claim in decided} == decided
