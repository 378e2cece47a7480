import dataclasses
import os
import signal
import subprocess
import sys

import equinox as eqx
import jax
import numpy as np
import pytest
from builders import network

import linmem
from linmem.runs import checkpoints, cluster, plans, steps

CASINO, RING = linmem.casino(1), linmem.ringworld(episode_length=4)
SHORT = linmem.TrainingConfig.short(3)
PPO = linmem.PPOConfig(updates=2, environments=4, unroll=4, epochs=1, minibatches=1)
SMALL = {"length": 16, "test_size": 8}


def bayes(hmm, key):
    return linmem.BayesFilter(hmm)


def alf(game, key):
    return linmem.ALF(game.hmm, 0.1)


def test_a_sweep_gives_what_the_plain_functions_do():
    results = linmem.sweep({"c": CASINO}, {"rnn": network, "bayes": bayes}, SHORT, seeds=2, **SMALL)
    assert results[["method", "seed"]].values.tolist() == [
        ["rnn", 0],
        ["rnn", 1],
        ["bayes", 0],
        ["bayes", 1],
    ]
    start = network(CASINO, linmem.key_for(1, "weights"))
    alone = linmem.train_predictor(
        start, CASINO, SHORT, length=16, key=linmem.key_for(1, "training")
    )
    key, row = linmem.key_for(1, "test"), results.iloc[1]
    scores = linmem.evaluate(CASINO, {"rnn": alone.predictor}, sequences=8, length=16, key=key)
    assert (row.kl, row.kl_stderr, row.kl_spread) == scores["rnn"].kl
    assert results["perplexity"][3] == scores["bayes"].perplexity.value
    assert eqx.tree_equal((row.run.untrained, row.run.trained), (start, alone.predictor))
    curves = linmem.curves(results)
    assert curves.query("seed == 1")[["step", "kl"]].values.T.tolist() == [[1, 2, 3], [*alone.kls]]


def test_agents_are_trained_and_a_planner_only_scored():
    methods = {"alf": alf, "planner": lambda game, key: linmem.Planner(game)}
    agent, planner = linmem.sweep({"ring": RING}, methods, PPO, test_size=8)["run"]
    alone = linmem.train_agent(agent.untrained, RING, PPO, key=linmem.key_for(0, "training"))
    assert eqx.tree_equal(agent.trained, alone.agent)
    np.testing.assert_array_equal(agent.curve["return"], alone.returns)
    played = linmem.play(RING, linmem.Planner(RING), 8, key=linmem.key_for(0, "test"))
    assert planner.estimates["return"].value == played.rewards.sum(0).mean()
    assert (planner.training, planner.curve) == (None, {})


def test_seeds_are_batched_for_a_gpu_and_end_alike(monkeypatch, store):
    def sweep():
        return linmem.sweep({"ring": RING}, {"alf": alf}, PPO, seeds=2, test_size=8)["run"]

    apart = sweep()
    monkeypatch.setattr(cluster, "platform", lambda: "gpu")
    for one, other in zip(apart, sweep(), strict=True):
        assert eqx.tree_equal(one.trained, other.trained, atol=1e-5)
    assert len(list(store.glob("runs/training-*.npz"))) == 3


def test_a_method_that_diverges_does_not_stop_the_others(store):
    def broken(hmm, key):
        return jax.tree.map(lambda weights: np.nan * weights, network(hmm, key))

    methods = {"broken": broken, "rnn": network, "bayes": bayes}
    with pytest.raises(linmem.RunError, match="broken on c: Training diverged") as caught:
        linmem.sweep({"c": CASINO}, methods, SHORT, **SMALL)
    del methods["broken"]
    others = linmem.sweep({"c": CASINO}, methods, SHORT, **SMALL)
    assert caught.value.results.drop(columns="run").equals(others.drop(columns="run"))


def test_a_seed_that_diverges_does_not_stop_its_batch(monkeypatch):
    def train(runs):
        if 1 in [run.seed for run in runs]:
            raise linmem.errors.DivergenceError("PPO diverged.")

    monkeypatch.setattr(cluster, "platform", lambda: "gpu")
    monkeypatch.setattr(steps, "train", train)
    with pytest.raises(linmem.RunError, match="Seed 1") as caught:
        linmem.sweep({"ring": RING}, {"alf": alf}, PPO, seeds=3, test_size=8)
    assert caught.value.results["seed"].tolist() == [0, 2]


def test_large_seeds_differ_and_the_others_keep_their_keys():
    def bits(key):
        return tuple(jax.random.key_data(key).tolist())

    seeds = 0, 5, 2**32 - 1, 2**32, 2**32 + 5, 2**33, 2**63 - 1, -(2**32)
    assert len({bits(linmem.key_for(seed, "test")) for seed in seeds}) == len(seeds)
    for seed in 0, 5, -1, 2**31, 2**32 - 1:
        assert bits(linmem.key_for(seed, "test")) == bits(
            jax.random.fold_in(jax.random.key(seed), 0)
        )


def test_a_plan_says_which_pairs_run():
    tasks, methods = {"a": CASINO, "b": CASINO}, {"x": bayes, "y": bayes}
    results = linmem.sweep(tasks, methods, {("b", "x"): None}, **SMALL)
    assert results[["task", "method"]].values.tolist() == [["b", "x"]]
    assert linmem.curves(linmem.sweep(tasks, {})).empty


def test_a_search_chooses_by_the_pilots_validation_kl(monkeypatch):
    kls, seen = {1e-9: 2.0, 1e-7: 1.0, 1e-5: 3.0}, []

    def train(runs):
        (run,), decay = runs, runs[0].training.weight_decay
        seen.append((run.task.n_states, run.training.total_steps))
        if decay == 1:
            raise linmem.errors.DivergenceError
        run.curve = {"loss": np.array([0, 1]), "kl": np.array([kls[decay], 0])}

    monkeypatch.setattr(steps, "train", train)
    long = linmem.TrainingConfig.short(100)
    configs = [dataclasses.replace(long, weight_decay=decay) for decay in [*kls, 1]]
    search = linmem.Search(configs, on=linmem.casino(3))
    (run,) = linmem.sweep({"c": CASINO}, {"rnn": network}, search, **SMALL)["run"]
    assert run.training == configs[1]
    assert list(run.pilots.values()) == [2, 1, 3, np.inf]
    assert seen == 4 * [(4, 20)] + [(2, 100)]


def test_a_bare_memory_gets_a_readout_that_suits_it():
    def readout(method):
        return type(plans.build("m", method, CASINO, 0).readout)

    class Reservoir(linmem.LinearRNN):
        learns = False

    as_wide_as_the_belief = Reservoir(6, units=2, key=jax.random.key(0))
    assert readout(lambda hmm, key: as_wide_as_the_belief) is linmem.LinearReadout
    assert readout(bayes) is linmem.BeliefReadout
    assert readout(lambda hmm, key: network(hmm, key).memory) is linmem.LinearReadout


@pytest.mark.parametrize(
    ("tasks", "methods", "options", "message"),
    [
        ([CASINO], {"m": bayes}, {}, "as dictionaries"),
        ({"t": "casino"}, {"m": bayes}, {}, "is a str"),
        ({"t": CASINO}, {"m": linmem.BayesFilter(CASINO)}, {}, "as a function"),
        ({"t": CASINO}, {"m": lambda hmm, key: 3}, {}, "returned a int"),
        ({"t": RING}, {"m": lambda game, key: bayes(CASINO, key)}, {}, "takes 6 symbols"),
        ({"t": RING}, {"m": alf}, {"training": SHORT}, "needs a PPOConfig"),
        ({"t": CASINO}, {"m": bayes}, {"training": {("t", "n"): None}}, "no pair"),
        ({"t": CASINO}, {"m": bayes}, {"seeds": 0}, "distinct seeds"),
        ({"t": CASINO}, {"m": bayes}, {"seeds": [-1, 2**32 - 1]}, "distinct seeds"),
        ({"t": CASINO}, {"m": bayes}, {"seeds": [2**64]}, "whole number below"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(store, tasks, methods, options, message):
    with pytest.raises(linmem.InputError, match=message):
        linmem.sweep(tasks, methods, **options)
    assert not store.exists()


SWEEP = """
import builders, linmem
config = linmem.TrainingConfig(
    train_sequences=40, validation_sequences=8, batch=8, epoch_steps=3, max_epochs=6, anneal=True
)
tasks, methods = {"tiny": linmem.casino(1)}, {"rnn": builders.network}
run = linmem.sweep(tasks, methods, config, length=16, test_size=8)["run"][0]
"""
KILL_MIDWAY = """
import os, signal
from linmem.runs import checkpoints
checkpoints.SECONDS_BETWEEN_SAVES = 0
real = checkpoints.Checkpoints.save
def save(self, state):
    real(self, state)
    if state.step >= 9:
        os.kill(os.getpid(), signal.SIGKILL)
checkpoints.Checkpoints.save = save
"""


def test_a_killed_sweep_resumes_to_the_same_weights(store, tmp_path, monkeypatch):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", KILL_MIDWAY + SWEEP], env=environment)
    assert killed.returncode == -signal.SIGKILL

    def sweep():
        reached = []
        monkeypatch.setattr(checkpoints.Checkpoints, "save", lambda _, at: reached.append(at.step))
        exec(SWEEP, scope := {})
        return scope["run"], reached

    resumed, reached = sweep()
    assert reached[0] == 10
    assert not list(store.glob("runs/*.checkpoint.npz"))
    assert sweep()[1] == []
    monkeypatch.setenv("LINMEM_STORE", str(tmp_path / "another"))
    whole, reached = sweep()
    assert reached[0] == 3
    assert eqx.tree_equal(resumed.trained, whole.trained)
    np.testing.assert_equal(resumed.curve, whole.curve)
