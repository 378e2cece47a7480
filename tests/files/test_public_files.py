"""Other people's files, which are not part of the project. Point LINMEM_SHARED at their folder."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import linmem
from linmem import files

SHARED = Path(os.environ.get("LINMEM_SHARED", files.sources().parent / "shared"))
if not (SHARED / "data").is_dir():
    pytest.skip("the public model and sequence files are not here", allow_module_level=True)
VALUES = json.loads((SHARED / "reference/values.json").read_text())


@pytest.mark.parametrize(("name", "expected"), VALUES["pomdp"].items(), ids=list(VALUES["pomdp"]))
def test_pomdp_files(name, expected):
    game = linmem.read_environment(SHARED / "data/pomdp" / name)
    observed = linmem.Observed(name, expected["observations"], expected["actions"])
    (found,) = linmem.filter_sequences(game.hmm, [observed])
    np.testing.assert_allclose(found.beliefs[-1], expected["final_belief"], atol=1e-10)
    assert found.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-10)
    paid = (game.hmm.transition * game.rewards).sum() * (-1 if expected["values"] == "cost" else 1)
    assert paid == pytest.approx(expected["sum_expected_R"], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "expected"), VALUES["sequences"].items(), ids=list(VALUES["sequences"])
)
def test_sequence_files(name, expected):
    hmm = linmem.HMM(**{k: expected[k] for k in ("transition", "emission", "initial", "symbols")})
    (found,) = linmem.filter_sequences(
        hmm, linmem.read_sequences(SHARED / "data/sequences" / name, hmm)
    )
    assert found.log_likelihood == pytest.approx(expected["log_likelihood"], rel=1e-11)
    ends = [*expected["first_filtered_beliefs"], expected["last_filtered_belief"]]
    np.testing.assert_allclose(found.beliefs[[0, 1, 2, -1]], ends, atol=1e-10)
