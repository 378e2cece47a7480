"""Other people's files, which are not part of the project. Point LINMEM_SHARED at their folder."""

import io
import json
import os
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import linmem
from linmem import files
from linmem_book.cli import main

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


@pytest.mark.parametrize(
    ("name", "optimum"),
    {
        "tiger.95": 19.371,
        "cheese.95": 3.4862,
        "network": 293.19,
        "shuttle.95": 32.89,
        "paint.95": 3.2936,
    }.items(),
)
def test_the_planner_reaches_the_known_optimum(name, optimum):
    game = linmem.read_environment(SHARED / f"data/pomdp/{name}.POMDP")
    assert linmem.PointBasedPlanner(game).value(game.hmm.initial) == pytest.approx(
        optimum, rel=0.002
    )


def test_both_planners_earn_all_there_is_in_the_t_maze():
    game = linmem.read_environment(SHARED / "data/pomdp/t-maze.POMDP")
    for planner in linmem.Planner(game), linmem.PointBasedPlanner(game):
        assert (linmem.play(game, planner, 16, key=jax.random.key(0)).rewards.sum(0) == 64).all()


def test_the_filtered_probabilities_of_stata(capsys):
    examples = files.sources() / "book/examples"
    assert (
        main(["filter", str(examples / "funds_rate.yaml"), str(examples / "funds_rate.csv")]) == 0
    )
    ours = pd.read_csv(io.StringIO(capsys.readouterr().out))["P(low)"]
    theirs = pd.read_csv(SHARED / "data/series/fedfunds-filtered.csv")["p_low"]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
