import dataclasses

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy import stats

import linmem
from linmem import MISSING, Data, Observed
from linmem.train.data import SHARES, losses

KEY = jax.random.key(0)
STICKY = [[0.95, 0.05], [0.05, 0.95]]
COIN = linmem.HMM(STICKY, [[0.9, 0.1], [0.1, 0.9]])
TINY = dataclasses.replace(linmem.rung_training(2), batch=2, train_sequences=4)


def numbered(lengths):
    """Sequences of symbols in which each step is its own place, end to end."""
    parts = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    return Data([Observed("", part, part % 3) for part in parts], "symbols")


def drawn(hmm, length, kind):
    _, observations, actions = jax.device_get(linmem.sample(hmm, length, key=KEY))
    return Data([Observed("", observations, actions)], kind)


def bayes(hmm):
    return linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))


@pytest.mark.parametrize("length", [2, 7, 16, 512])
@pytest.mark.parametrize("lengths", [[203], [100, 31, 1, 0, 57], [9] * 60, [400, *range(20)]])
def test_each_step_is_in_one_part_and_is_scored_once_after_its_own_past(lengths, length):
    data, origins = numbered(lengths), np.cumsum([0, *lengths])
    scored = {}
    for part in SHARES:
        observations, actions, counts = data.held_out(part, 10**6, length)
        scored[part] = observations[:, 1:][counts]
        assert (actions[:, 1:][counts] == scored[part] % 3).all()
        origin = origins[np.searchsorted(origins, scored[part], "right") - 1]
        context = np.nonzero(counts)[1] + 1
        assert (scored[part] - context == np.repeat(observations[:, 0], counts.sum(1))).all()
        assert (context <= scored[part] - origin).all()
        assert (context >= np.minimum(min(length, max(lengths)) // 2, scored[part] - origin)).all()
    assert sorted(np.concatenate(list(scored.values()))) == sorted(
        {*range(sum(lengths))} - {*origins}
    )
    assert len(scored["test"]) / sum(map(len, scored.values())) == pytest.approx(0.2, abs=0.03)

    rows = np.asarray(data.training_set(200, length, KEY)[0])[:, 1:]
    assert np.isin(rows[rows != MISSING], scored["training"]).all()


def test_a_long_sequence_is_split_in_time_and_short_ones_stay_whole():
    parts = [numbered([100]).part(part)[0].observations.tolist() for part in SHARES]
    assert parts == [[*range(60)], [*range(60, 80)], [*range(80, 100)]]
    assert [len(each.observations) for each in numbered([5] * 50).part("test")] == [5] * 10


def test_padding_and_missing_values_do_not_count_in_the_mean_loss():
    loss = eqx.filter_jit(linmem.cross_entropy)
    fair = bayes(linmem.HMM([[1.0]], [[0.25] * 4]))
    symbols = np.array([[0, 1, MISSING, 2], [3, 3, MISSING, MISSING]], np.int32).T
    assert loss(fair, symbols) == pytest.approx(np.log(4))
    assert loss(fair, np.full_like(symbols, MISSING)) == 0

    normal = bayes(linmem.HMM([[1.0]], linmem.Gaussian([[0.0, 0.0]], [[1.0, 1.0]])))
    values = np.array([[9, 9], [1, 2], [np.nan, np.nan], [np.nan, 3]])
    expected = -stats.norm.logpdf([1, 2, 3]).sum() / 2
    assert loss(normal, values[..., None]) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Missing observations")
def test_a_sweep_scores_the_test_part_and_its_store_tells_data_apart():
    counts = np.random.default_rng(0).poisson(3.0, 2_000).astype(float)
    counts[::7] = np.nan
    method = {"true": lambda data, key: bayes(linmem.HMM([[1.0]], linmem.Poisson([3.0])))}
    for _ in range(2):
        sequences = linmem.read_sequences(counts, kind="counts")
        row = linmem.sweep({"counts": sequences}, method, length=8).iloc[0]
        each = -stats.poisson.logpmf(counts[1_600:][~np.isnan(counts[1_600:])], 3)
        assert row.cross_entropy == pytest.approx(each.mean(), rel=1e-5)
        assert row.cross_entropy_stderr == pytest.approx(stats.sem(each), rel=0.5)
        counts[1_700] += 5


@pytest.mark.slow
def test_training_never_sees_the_test_part():
    data = drawn(COIN, 100, "symbols")
    other = data.observations.copy()
    other[80:] = 1 - other[80:]
    start = linmem.rung(linmem.GatedRecurrence, 2)(data, KEY)
    first, second = (
        linmem.train_predictor(start, each, TINY, length=8, key=KEY)
        for each in (data, Data([Observed("", other)], "symbols"))
    )
    assert first.losses == second.losses and np.isnan(first.kls).all()
    assert (first.predictor.readout.bias != start.readout.bias).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Data(np.zeros(9)), "read_sequences"),
        (lambda: Data([Observed("", [0, 1])]), "Say what"),
        (lambda: Data([Observed("", [0, -1])], "symbols"), "out of range"),
        (lambda: Data([Observed("", [0.5, 1])], "counts"), "whole number"),
        (lambda: Data([Observed("", [0, 1], [0])], "symbols"), "one action for each"),
        (lambda: Data([Observed("", [0, 1])], "symbols").part("training"), "nothing to predict"),
        (lambda: Data([Observed("", 1e9 + np.arange(99))], "measurements").family, "Subtract"),
        (lambda: numbered([50]).check(linmem.BayesFilter(COIN), "It"), "takes 2 symbols"),
        (
            lambda: linmem.sweep(
                {"data": drawn(COIN, 100, "symbols")},
                {"gated": linmem.rung(linmem.GatedRecurrence, 2)},
                linmem.Search([TINY, TINY]),
            ),
            "compares KLs",
        ),
    ],
)
def test_wrong_data_is_refused(call, message):
    with pytest.raises(linmem.InputError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "emission"),
    [
        ("symbols", COIN.emission),
        ("counts", linmem.Poisson([2.0, 6.0])),
        ("measurements", linmem.Gaussian([[100.0, 0], [101, 1]], np.ones((2, 2)))),
    ],
)
def test_a_rung_learns_from_data_nearly_what_the_bayes_filter_knows(kind, emission):
    hmm = linmem.HMM(STICKY, emission)
    data, methods = drawn(hmm, 20_000, kind), {"gated": linmem.rung(linmem.GatedRecurrence, 4)}
    row = linmem.sweep({"data": data}, methods, linmem.rung_training(300), length=64).iloc[0]
    windows = data.held_out("test", 2_048, 64)
    forgetful = linmem.Predictor(linmem.MemorylessFilter(hmm), linmem.BeliefReadout(hmm))
    best, none = (losses(each, windows).mean() for each in (bayes(hmm), forgetful))
    assert abs(row.cross_entropy - best) < (none - best) / 2


@pytest.mark.slow
def test_a_change_to_a_readers_own_memory_is_trained_again():
    data, gain = drawn(COIN, 100, "symbols"), [1.0]

    class Scaled(linmem.GatedRecurrence):
        def read(self, state):
            return gain[0] * state

    def score():
        methods = {"own": linmem.rung(Scaled, 2)}
        return linmem.sweep({"data": data}, methods, TINY, length=8, long_length=16).iloc[0]

    before, gain[0] = score(), 5.0
    assert score().long_cross_entropy != before.long_cross_entropy
