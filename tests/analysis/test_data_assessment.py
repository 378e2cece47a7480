import json

import jax
import numpy as np
import pytest
from scipy import signal, stats

import linmem
from linmem import Data, Observed
from linmem.analysis import data_assessment
from linmem.analysis.data_advice import HeldOut
from linmem.analysis.words import TITLES
from linmem.errors import DivergenceError
from linmem.train.data import losses
from linmem_book.cli import main

NAMES = "fixed", "signed", "baseline", "gru"


def made_up(gains, count, noise, seed):
    """Losses with these mean gains, which share most of their noise, as real ones do."""
    generator = np.random.default_rng(seed)
    none = generator.exponential(size=count)
    own = (none - gain + noise * generator.normal(size=count) for gain in gains)
    return {"memoryless": none} | dict(zip(NAMES, own, strict=True))


@pytest.mark.parametrize(
    ("validation", "test", "count", "noise", "kind", "memory"),
    [
        ((0.095, 0.1, 0.05, 0.1), None, 9_000, 0.01, "trained", "fixed"),
        ((0.085, 0.1, 0.05, 0.1), None, 9_000, 0.01, "trained", "signed"),
        ((0.02, 0.02, 0.095, 0.1), None, 9_000, 0.01, "baseline", "baseline"),
        ((0.02, 0.02, 0.05, 0.1), None, 9_000, 0.01, "nonlinear", "gru"),
        ((0, 0, 0, 0), None, 9_000, 0.01, "none", "memoryless"),
        ((0, 0, 0, 0), None, 500, 0.001, "undecided", None),  # Little can be learned from so few.
        ((0, 0, 0, 0), None, 9_000, 1.0, "undecided", None),
        # The test part may refuse the choice, but it never makes another.
        ((0.095, 0.1, 0.05, 0.1), (0.05, 0.1, 0.05, 0.1), 9_000, 0.01, "undecided", None),
        ((0.05, 0.1, 0.05, 0.09), (0.2, 0.1, 0.05, 0.1), 9_000, 0.01, "trained", "signed"),
        ((0.02, 0.02, 0.05, 0.1), (0.02, 0.09, 0.05, 0.1), 9_000, 0.01, "undecided", None),
        ((0, 0, 0, 0.001), (0.1, 0, 0, 0), 9_000, 0.01, "undecided", None),
    ],
)
def test_the_rule(validation, test, count, noise, kind, memory):
    parts = made_up(validation, count, noise, 0), made_up(test or validation, count, noise, 1)
    answer = HeldOut(*parts, 0.9).answer(TITLES | {"baseline": "a table"})
    assert (answer.kind, answer.memory) == (kind, memory)


def one(values, kind, actions=None):
    return Data([Observed("", values, actions)], kind)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (one([0, 1], "symbols"), "2 observations are too few"),
        (one(np.r_[np.arange(1_200) % 2, [linmem.MISSING] * 800], "symbols"), "only 0 and 0"),
        (one(np.random.default_rng(0).normal(size=2_000).clip(0), "measurements"), "exactly 0"),
    ],
)
def test_nothing_is_trained_on_data_that_cannot_decide(data, reason):
    found = linmem.assess_data(data)
    assert reason in found.recommendation and not found.scores
    assert linmem.report(found).startswith("Undecided")
    assert linmem.report_data(found)["settled"] is False


@pytest.mark.parametrize(
    "options", [{"length": 1}, {"keep": 90}, {"rungs": ["lstm"]}, {"rungs": []}, {"seed": 2**64}]
)
def test_wrong_options_are_refused(options):
    with pytest.raises(linmem.InputError):
        linmem.assess_data(one([0, 1], "symbols"), **options)


def test_the_command_scores_the_baselines_and_leaves_out_what_diverged(
    tmp_path, monkeypatch, capsys
):
    def diverge(*_, **__):
        raise DivergenceError("")

    monkeypatch.setattr(data_assessment, "rung", lambda *_: lambda *_: None)
    monkeypatch.setattr(data_assessment, "train_predictor", diverge)
    (path := tmp_path / "pattern.txt").write_text("up up down down " * 500)
    assert main(["assess", "--data", str(path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["data"]["observations"] == {"all": 2_000, "validation": 400, "test": 400}
    assert found["memories"]["memoryless"]["loss"] == pytest.approx(np.log(2), abs=1e-3)
    assert found["memories"]["baseline"]["loss"] < 1e-3
    assert found["answer"]["memory"] == "baseline" and len(found["diverged"]) == 6
    assert main(["assess", "--data", str(path)]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "no known optimum" in text and "Training diverged for the GRU" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a MODEL"),
        (["model.yaml", "--data", "rolls.txt"], "not both"),
    ],
)
def test_the_command_takes_a_model_or_data(arguments, message, capsys):
    assert main(["assess", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(("task", "rung"), [("sticky", "fixed"), ("parity", "signed")])
def test_samples_of_a_model_get_its_rung_and_nearly_its_loss(task, rung):
    hmm = linmem.suite()[task]
    _, symbols, actions = jax.device_get(linmem.sample(hmm, 50_000, key=jax.random.key(0)))
    found = linmem.assess_data(data := one(symbols, "symbols", actions))
    assert (found.answer.kind, found.answer.memory) == ("trained", rung)
    bayes = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
    optimum = losses(bayes, data.held_out("test", 1, 50_000)).mean()
    best = found.scores[found.best].loss
    assert abs(best.value - optimum) < 3 * best.stderr


@pytest.mark.slow
def test_independent_draws_need_no_memory():
    chances = [0.1, 0.2, 0.3, 0.4]
    found = linmem.assess_data(
        one(np.random.default_rng(0).choice(4, 50_000, p=chances), "symbols")
    )
    none = found.scores["memoryless"].loss
    assert (
        found.answer.kind == "none" and abs(none.value - stats.entropy(chances)) < 3 * none.stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["measurements", "counts"])
def test_a_shape_that_a_regression_cannot_fit_is_not_taken_for_memory(kind):
    generator = np.random.default_rng(0)
    means = generator.choice([2, 20], 20_000)
    values = generator.poisson(means) if kind == "counts" else generator.normal(means)
    assert linmem.assess_data(one(values, kind), rungs=["gated"]).answer.kind == "none"


@pytest.mark.slow
def test_an_autoregression_with_gaps_is_predicted_as_well_as_its_noise_allows():
    generator = np.random.default_rng(0)
    values = signal.lfilter([1], [1, -1.6, 0.8], generator.normal(size=10_000))
    values[::500] = np.nan
    found = linmem.assess_data(one(values, "measurements"), rungs=["fixed"])
    best = found.scores[found.best].loss
    assert abs(best.value - stats.norm.entropy()) < 3 * best.stderr
    assert found.scores["baseline"].title == "an autoregression of order 2"
