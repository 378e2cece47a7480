import jax
import numpy as np
import pytest

import linmem
from linmem import HMM, Observed, files
from linmem.analysis.misfit import score_on_sequences

EXAMPLES = files.sources() / "book" / "examples"


def rivals(hmm, sequences):
    with jax.enable_x64():
        filters = {"bayes": linmem.BayesFilter(hmm), "memoryless": linmem.MemorylessFilter(hmm)}
    return score_on_sequences(hmm, sequences, filters)[1]


def test_the_funds_rate_does_not_fit_its_published_model():
    hmm = linmem.read_model(EXAMPLES / "funds_rate.yaml")
    found = linmem.assess(hmm, linmem.read_sequences(EXAMPLES / "funds_rate.csv", hmm), length=64)
    assert found.answer.kind == "misfit"
    assert linmem.report(found).startswith("The model does not fit your sequences: an autoreg")
    assert found.on_sequences["bayes"].log_likelihood == pytest.approx(-508.63592, abs=1e-3)
    assert found.rivals["memoryless"].lead.value == pytest.approx(0.016, abs=1e-3)
    assert "emits symbols" in found.kalman.reason


def test_english_does_not_fit_three_states():
    """The states are the vowels, the consonants and the space, with the text's own frequencies."""
    words = (files.sources() / "LICENSE").read_text("utf-8").lower().split()
    letters = " ".join(word for word in words if word.isalpha())
    alphabet, symbols = np.unique(list(letters), return_inverse=True)
    states = np.array([0 if x == " " else 1 if x in "aeiou" else 2 for x in letters])
    moves, shows = np.zeros((3, 3)), np.zeros((3, len(alphabet)))
    np.add.at(moves, (states[:-1], states[1:]), 1)
    np.add.at(shows, (states, symbols), 1)
    hmm = HMM(moves / moves.sum(1, keepdims=True), shows / shows.sum(1, keepdims=True))
    found = rivals(hmm, [Observed("", symbols)])
    assert found["baseline"].wins
    assert not found["memoryless"].wins


@pytest.mark.parametrize("name", ["machine", "funds_rate", "earthquakes"])
def test_no_rival_wins_on_a_models_own_samples(name):
    hmm = linmem.read_model(EXAMPLES / f"{name}.yaml")
    for seed in range(10):
        observations = np.array(linmem.sample(hmm, 226, key=jax.random.key(seed)).observations)
        found = rivals(hmm, [Observed("", observations)])
        assert list(found) == ["memoryless", "baseline"]
        assert not any(rival.wins for rival in found.values())


def test_memory_that_misleads_loses_to_no_memory_and_missing_steps_do_not_count():
    sticky = HMM([[0.9, 0.1], [0.1, 0.9]], np.eye(2))
    symbols = np.ma.array(np.arange(35) % 2, mask=np.arange(35) >= 30)
    found = rivals(sticky, [Observed("a", symbols), Observed("b", symbols)])["memoryless"]
    # The symbols show the state, so here the last one is all that the Bayes filter uses.
    assert (found.observations, found.lead.value) == (60, pytest.approx(0, abs=1e-12))

    noisy = HMM([[0.99, 0.01], [0.01, 0.99]], [[0.7, 0.3], [0.3, 0.7]])
    runs = rivals(noisy, [Observed("", np.arange(1_200) // 6 % 2)])
    assert runs["memoryless"].wins
