import jax
import numpy as np
import pytest
from scipy import special, stats

import linmem
from linmem import HMM, MISSING, Observed, filter_sequences
from linmem.analysis import filtering, likelihoods
from linmem.memory import base

COINS = [[0.9, 0.1], [0.1, 0.9]]


@pytest.mark.parametrize(("actions", "transition_first"), [(0, False), (2, True)])
def test_each_sequence_is_as_if_alone_across_blocks(
    make_model, monkeypatch, actions, transition_first
):
    hmm = make_model(1, actions=actions, sparse=True, transition_first=transition_first)
    monkeypatch.setattr(filtering, "_NUMBERS_AT_ONCE", 1)  # Blocks of 16.
    sequences = []
    for seed, length in enumerate([3, 1, 12, 50, 1, 5]):
        _, symbols, taken = jax.tree.map(np.array, linmem.sample(hmm, 50, key=jax.random.key(seed)))
        symbols[seed * 5] = MISSING
        sequences.append(Observed(str(seed), symbols[:length], taken[:length] if actions else None))
    for found, sequence in zip(filter_sequences(hmm, sequences), sequences, strict=True):
        belief, total = hmm.initial, 0.0
        for t, y in enumerate(sequence.observations):
            a = sequence.actions[t] if actions else ()
            belief = belief @ hmm.transition[a] if t or transition_first else belief
            belief = belief * (1 if y == MISSING else hmm.emission[a][:, y])
            belief, total = belief / belief.sum(), total + np.log(belief.sum())
            np.testing.assert_allclose(found.beliefs[t], belief, rtol=1e-11)
        assert len(found.beliefs) == len(sequence.observations)
        assert found.log_likelihood == pytest.approx(total, abs=1e-11)


def test_unequal_lengths_compile_once(monkeypatch):
    shapes = []

    def run(memory, observations, *arguments, **options):
        shapes.append(observations.shape)
        return base.run(memory, observations, *arguments, **options)

    monkeypatch.setattr(filtering, "run", run)
    sequences = [Observed("", [5] * n) for n in (3, 1, 5_000, *range(1, 200))]
    found = filter_sequences(linmem.casino(), sequences)
    assert len(set(shapes)) == 1
    np.testing.assert_allclose(found[2].beliefs[:3], found[0].beliefs)


@pytest.mark.parametrize("memory", ["bayes", "exact", "linearized"])
@pytest.mark.parametrize("count", [20, 2_000])
def test_evidence_cancels_however_far_it_went(memory, count):
    hmm = HMM(np.eye(2), COINS, [0.5, 0.5])
    (found,) = filter_sequences(hmm, [Observed("", [0] * count + [1] * count)], memory)
    np.testing.assert_allclose(found.beliefs[-1], 0.5)
    assert found.log_likelihood == pytest.approx(count * np.log(0.09))


def test_an_impossible_sequence_scores_minus_infinity_and_spares_the_next():
    hmm = HMM(np.eye(2), np.eye(2), [0.5, 0.5])
    bad, good = filter_sequences(hmm, [Observed("", [0, 1]), Observed("", [1, 1])])
    assert (bad.log_likelihood, bad.decoded.tolist()) == (-np.inf, [0, -1])
    assert good.log_likelihood == pytest.approx(np.log(0.5))


@pytest.mark.parametrize("memory", ["bayes", "linearized"])
def test_a_left_to_right_chain_with_a_state_that_nothing_reaches(memory):
    chain = [[0.5, 0.5, 0, 0], [0, 0.5, 0.5, 0], [0, 0, 1, 0], [1, 0, 0, 0]]
    hmm = HMM(chain, COINS * 2, [1, 0, 0, 0])
    (found,) = filter_sequences(hmm, [Observed("", [0, 1, 1])], memory)
    assert (found.beliefs > 0).tolist() == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]
    np.testing.assert_allclose(found.beliefs.sum(1), 1)


@pytest.mark.parametrize("memory", filtering.MEMORIES)
def test_one_state_one_symbol_and_one_step(memory):
    (found,) = filter_sequences(HMM([[1]], [[1]]), [Observed("", [0])], memory)
    assert (found.beliefs.tolist(), found.log_likelihood) == ([[1]], 0)


class Student(linmem.Emission):
    centers: np.ndarray

    def log_likelihood(self, observation):
        return jax.scipy.stats.t.logpdf(observation, 3, self.centers)

    def sample(self, state, key):
        return self.centers[state] + jax.random.t(key, 3)


LEVELS = np.array([1.0, 4, 9])
FAMILIES = {
    "gaussian": (linmem.Gaussian(LEVELS, 4), (), lambda y: stats.norm.logpdf(y, LEVELS, 2)),
    "poisson": (
        linmem.Poisson(np.outer(LEVELS, [1, 2])),
        (2,),
        lambda y: np.nansum(stats.poisson.logpmf(y, np.outer(LEVELS, [1, 2])), axis=1),
    ),
    "student": (Student(LEVELS), (), lambda y: stats.t.logpdf(y, 3, LEVELS)),
    "given": (linmem.LogLikelihoods(3), (3,), lambda y: y),
}


@pytest.mark.parametrize(
    ("name", "actions", "transition_first"),
    [
        ("gaussian", 0, False),
        ("gaussian", 2, True),
        ("poisson", 2, False),
        ("student", 0, True),
        ("given", 0, False),
    ],
)
def test_any_family_with_gaps_and_outliers_matches_the_forward_algorithm(
    make_model, monkeypatch, name, actions, transition_first
):
    family, shape, log_likelihood = FAMILIES[name]
    chain = np.triu(make_model(1, actions=actions).transition)  # Some states are out of reach.
    chain /= chain.sum(-1, keepdims=True)
    hmm = HMM(chain, family, [0, 0.4, 0.6], transition_first=transition_first)
    monkeypatch.setattr(filtering, "_NUMBERS_AT_ONCE", 1)  # Blocks of 16.
    monkeypatch.setattr(likelihoods, "_NUMBERS_AT_ONCE", 18)  # Two tiny sums at a time.
    random, sequences = np.random.default_rng(0), []
    for length in 3, 1, 40:
        seen = random.choice([0, 2, 7, 2_000, np.nan], (length, *shape))
        seen -= 4_000 * (seen > 9) * random.integers(2, size=seen.shape) * (name != "poisson")
        sequences.append(Observed("", seen, random.integers(2, size=length) if actions else None))
    for found, (_, seen, taken) in zip(filter_sequences(hmm, sequences), sequences, strict=True):
        with np.errstate(divide="ignore"):
            logs, moves = np.log(hmm.initial), np.log(chain)
        for t, y in enumerate(seen):
            if t or transition_first:
                logs = special.logsumexp(logs[:, None] + moves[taken[t] if actions else ()], 0)
            logs = logs + (0 if np.isnan(own := log_likelihood(y)).any() else own)
            np.testing.assert_allclose(found.beliefs[t], special.softmax(logs), atol=1e-8)
        assert found.log_likelihood == pytest.approx(special.logsumexp(logs), rel=1e-11)


def test_a_wrong_observation_names_its_sequence():
    hmm, good = HMM(COINS, linmem.Poisson([1, 5])), Observed("good", [1, 2, 3])
    with pytest.raises(linmem.InputError, match=r"'bad'.*position \[1\] is 0.5"):
        filter_sequences(hmm, [good, Observed("bad", [1, 0.5])])
    with pytest.raises(linmem.InputError, match=r"'bad' .* wrong shape"):
        filter_sequences(hmm, [good, Observed("bad", [[1, 2]])])


def test_a_memory_that_is_not_this_models_filter_is_refused():
    hmm, sequences, key = HMM(COINS, COINS), [Observed("", [0, 1])], jax.random.key(0)
    for units in 2, 3:
        with pytest.raises(linmem.InputError, match=r"LinearRNN is not a filter.*linmem.run"):
            filter_sequences(hmm, sequences, linmem.LinearRNN(2, units=units, key=key))
    predictor = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
    with pytest.raises(linmem.InputError, match="to score a `Predictor`"):
        filter_sequences(hmm, sequences, predictor)
    with pytest.raises(linmem.InputError, match="has 1 states, but the model has 2"):
        filter_sequences(hmm, sequences, linmem.BayesFilter(HMM([[1]], [[0.5, 0.5]])))
