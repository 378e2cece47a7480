"""The one answer, from scores that are made up so that the right one is known."""

import numpy as np
import pytest

from linmem.analysis.advice import NEGLIGIBLE, Comparison
from linmem.analysis.answer import model_answer
from linmem.analysis.ladder import ranked
from linmem.analysis.scoring import Samples


def samples(count=100, noise=0.0, **means):
    """Scores with these means. Those of the Bayes filter and of no memory have no noise."""
    wobble, steady = np.resize([noise, -noise], count), ("bayes", "memoryless")
    scores = {name: mean + wobble * (name not in steady) for name, mean in means.items()}
    return Samples(scores, np.ones(count))


def losses(count=100, noise=0.0, **means):
    return samples(count, noise, bayes=0, memoryless=1, **means)


def ladder(noise=0.0, **means):
    return ranked(Comparison({"kl": losses(noise=noise, **means)}, NEGLIGIBLE), {})


SHORT = Comparison(
    {
        "kl": losses(linearized=0.18, kalman=0.2),
        "decoding_error": losses(linearized=0.3, kalman=0.14),
    },
    NEGLIGIBLE,
)


def test_without_training_the_answer_says_so_and_gives_each_metrics_best():
    kind, memory, text = model_answer(SHORT)
    assert (kind, memory) == ("bayes", "bayes")
    assert text.startswith("Keep the Bayes filter, unless training")
    assert "in predicting is the linearized filter (82%)" in text
    assert "in decoding is the Kalman filter (86%)" in text
    assert "were not tried" in text


@pytest.mark.parametrize(
    ("trained", "kind", "memory"),
    [
        (ladder(fixed=0.02, dense=0.01), "trained", "fixed"),
        (ladder(fixed=0.5, dense=0.3, gru=0), "bayes", "bayes"),
        (ladder(noise=0.1, fixed=0.5, dense=0.1), "undecided", None),
    ],
)
def test_with_training_there_is_still_one_answer(trained, kind, memory):
    answer = model_answer(SHORT, trained)
    assert answer[:2] == (kind, memory)
    assert answer.text.startswith("Keep the Bayes filter:") == (kind == "bayes")
    assert "not tried" not in answer.text


def test_a_filter_that_needs_no_training_is_preferred():
    built = Comparison({"kl": losses(linearized=0.05)}, NEGLIGIBLE)
    assert model_answer(built, ladder(fixed=0.0))[:2] == ("linear", "linearized")


def test_a_share_near_the_threshold_is_undecided_until_there_are_enough_samples():
    def kind(count):
        scores = losses(count, noise=0.1, linearized=0.09)
        return model_answer(Comparison({"kl": scores}, NEGLIGIBLE)).kind

    assert (kind(100), kind(2_000)) == ("undecided", "linear")


def test_a_share_just_under_the_threshold_does_not_read_as_meeting_it():
    assert "(89%)" in model_answer(Comparison({"kl": losses(linearized=0.102)}, NEGLIGIBLE)).text


@pytest.mark.parametrize(
    ("random", "baseline", "kind", "share"),
    [(-200, "memoryless", "linear", 0.95), (-10, "random", "bayes", 0.5), (0, "random", "none", 1)],
)
def test_a_games_baseline_is_the_better_of_no_memory_and_random_play(random, baseline, kind, share):
    returns = samples(bayes=0, memoryless=-100, linearized=-5, random=random)
    comparison = Comparison({"return": returns}, {"return": 0.1})
    assert (comparison.baseline, model_answer(comparison).kind) == (baseline, kind)
    assert comparison.share("linearized", "return") == pytest.approx(share)
    assert (ranked(comparison, {}).cheapest == "linearized") == (kind == "linear")
