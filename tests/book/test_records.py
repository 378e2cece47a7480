import dataclasses
import functools

import jax
import numpy as np
import optax
import pytest
from builders import network

import linmem
from linmem import files
from linmem.runs import plans
from linmem.train import sources
from linmem_book import cli
from linmem_book.build import recording
from linmem_book.claims.rules import published
from linmem_book.page import Page
from linmem_book.records import files as records
from linmem_book.records import replay, signatures, summaries

COMMITTED = {profile: records.under(records.folder(), profile) for profile in ("long", "paper")}
KINDS = [("long", "ringworld.alf")] + [
    pytest.param(profile, name, marks=pytest.mark.slow)
    for profile, name in [
        ("long", "casino.n1.linear_rnn"),
        ("long", "casino.n1.linear_filter"),
        ("long", "casino.n1.memoryless"),
        ("long", "casino.n1.lstm"),
        ("long", "casino.n1.linear_rnn_mixture"),
        ("long", "casino.n1.linear_filter_plain"),
        ("long", "random.h1.linear_rnn"),
        ("long", "ringworld.s5_12"),
        ("long", "ringworld.deep_alf_random"),
        ("long", "random_square.h1.fit_two_steps"),
        ("long", "ladder.swap.dense"),
        ("long", "horizons.s3_16.complex_2x8"),  # Rounding moves its first steps by a fifth.
        ("paper", "ringworld.k300.lof"),
        ("paper", "ringworld.k512.centered_lof"),
    ]
]
defined = functools.cache(functools.partial(recording.defined, files.sources()))


def fault(profile, name, **changes):
    experiment = dataclasses.replace(defined(profile)[name], **changes)
    return replay.fault(COMMITTED[profile][name], experiment)


@pytest.mark.parametrize(("profile", "name"), KINDS)
def test_todays_chapters_repeat_the_first_steps(profile, name):
    assert fault(profile, name) is None


@pytest.mark.slow
def test_a_change_to_training_makes_a_record_stale(monkeypatch):
    real = sources.Samples.training_set
    monkeypatch.setattr(sources.Samples, "training_set", lambda *a: (real(*a)[0][::-1], None))
    assert "first steps differ" in fault("long", "casino.n1.linear_rnn")


def test_so_does_a_change_to_the_task_the_model_or_the_protocol():
    def forgetful(game, key):
        return linmem.Agent(linmem.ALF(game.hmm, 0.11), key=key)

    for slip, stale in (0.05, False), (0.051, True):
        game = linmem.ringworld(slip=slip, episode_length=300, beacons=(45, 135, 225, 315))
        experiment = dataclasses.replace(defined("long")["ringworld.alf"], task=game)
        found = replay.difference(COMMITTED["long"]["ringworld.alf"], experiment)
        assert found == ("its task has changed" if stale else None)
    assert "model has" in fault("long", "ringworld.alf", method=forgetful)
    assert "in updates" in fault("long", "ringworld.alf", training=linmem.PPOConfig.short(151))
    assert "task has" in fault("long", "casino.n1.lstm", length=511)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "factor"), [("casino.n1.linear_rnn", 1.05), ("horizons.s3_16.complex_2x8", 3.0)]
)
def test_rounding_excuses_no_more_than_it_can_cause(name, factor):
    record = COMMITTED["long"][name]
    record = dataclasses.replace(record, first_steps=[factor * x for x in record.first_steps])
    assert "first steps differ" in replay.fault(record, defined("long")[name])


def generous(game, bonus):
    class Generous(linmem.Environment):
        def advance(self, *arguments):
            state, observation, reward, following = super().advance(*arguments)
            return state, observation, reward + bonus, following

    return Generous(game.hmm, game.rewards, game.episode_length)


@pytest.mark.parametrize("bonus", [0.5, 0.0])
def test_a_game_with_its_own_rules_does_not_get_the_usual_games_records(bonus):
    """A change too rare to show in any sample looks like a bonus of 0."""
    task = generous(defined("long")["ringworld.alf"].task, bonus)
    assert "task has" in fault("long", "ringworld.alf", task=task)


def test_a_game_with_its_own_rules_gets_its_own_records(tmp_path):
    ring = linmem.ringworld(episode_length=2)

    def experiment(game):
        return plans.experiments({"r": game}, {"p": lambda *_: linmem.Planner(ring)}, test_size=8)[
            0
        ]

    recording.record({"r.p": experiment(generous(ring, 1))}, "smoke", None, tmp_path)
    (record,) = records.read(tmp_path / "smoke/r.p.json")
    games = generous(ring, 1), generous(ring, 2), ring
    assert [bool(replay.difference(record, experiment(game))) for game in games] == [0, 1, 1]


def test_a_tasks_signature_does_not_depend_on_its_leaves():
    class Annotated(linmem.HMM):
        notes: np.ndarray

        def __init__(self, hmm):
            super().__init__(hmm.transition, hmm.emission, hmm.initial)
            self.notes = np.ones(2)

    hmm = linmem.casino(1)
    assert signatures.of_task(Annotated(hmm), 8) == pytest.approx(signatures.of_task(hmm, 8))


@pytest.mark.slow
def test_a_subclass_that_only_learns_differently_does_not_get_its_parents_record():
    class Stiff(linmem.Predictor):
        def __call__(self, *arguments, **options):
            frozen = linmem.Predictor(jax.lax.stop_gradient(self.memory), self.readout)
            return frozen(*arguments, **options)

    class Same(linmem.Predictor):
        pass

    usual = defined("long")["casino.n1.linear_rnn"]

    def difference(kind):
        method = lambda hmm, key: kind(**vars(usual.method(hmm, key)))  # noqa: E731
        experiment = dataclasses.replace(usual, method=method)
        return replay.difference(COMMITTED["long"]["casino.n1.linear_rnn"], experiment)

    assert "first steps differ" in difference(Stiff)
    assert difference(Same) is None


def test_a_config_that_changes_its_total_steps_makes_a_record_stale():
    class Shorter(linmem.TrainingConfig):
        total_steps = 5

    config = Shorter(**vars(defined("long")["casino.n1.lstm"].training))
    assert "in total_steps" in fault("long", "casino.n1.lstm", training=config)


def test_an_experiment_that_diverges_does_not_stop_the_recording_of_others(tmp_path):
    def broken(hmm, key):
        return jax.tree.map(lambda weights: np.nan * weights, network(hmm, key))

    methods, config = {"broken": broken, "tiny": network}, linmem.TrainingConfig.short(2)
    both = plans.experiments({"c": linmem.casino(1)}, methods, config, length=8, test_size=8)
    with pytest.raises(linmem.RunError, match="broken on c"):
        recording.record(dict(zip(methods, both, strict=True)), "smoke", None, tmp_path)
    assert list(records.under(tmp_path, "smoke")) == ["tiny"]


def test_every_experiment_of_long_is_recorded():
    assert defined("long").keys() == COMMITTED["long"].keys()
    assert {r.settings.get("seeds") for r in COMMITTED["long"].values()} == {None, 2, 3, 8}


@pytest.mark.parametrize("n", range(1, 7))
def test_the_recorded_filters_give_tables_2_and_3(n):
    paper, long = published(), COMMITTED["long"]
    ours, theirs = (
        long[f"casino.n{n}.linear_filter"].estimates,
        paper[f"casino.n{n}.linear_filter.kl"],
    )
    assert ours["kl"].value == pytest.approx(theirs.value, rel=0.02)
    assert ours["kl"].spread == pytest.approx(theirs.spread, rel=0.02)
    bayes = long[f"casino.n{n}.bayes"].estimates["perplexity"].value
    assert bayes == pytest.approx(paper[f"casino.n{n}.bayes.perplexity"].value, abs=0.002)


def test_the_errata_quote_the_lstms_recorded_spreads():
    errata, paper = (files.sources() / "book/errata.md").read_text("utf-8"), published()
    for method, style in ("lstm", ".1f"), ("lstm_searched", ".0f"):
        ratios = [
            COMMITTED["long"][f"casino.n{n}.{method}"].estimates["kl"].spread
            / paper[f"casino.n{n}.lstm.kl"].spread
            for n in range(1, 7)
        ]
        assert f"{min(ratios):{style}} to {max(ratios):{style}} times the published" in errata


def test_every_task_and_rung_is_recorded_over_three_seeds():
    rungs = "none", "kalman", "fixed", "gated", "signed", "householder", "dense", "gru"
    found = [
        COMMITTED["long"][f"ladder.{task}.{rung}"] for task in linmem.suite() for rung in rungs
    ]
    assert {len(record.curves["final"]) for record in found} == {3}


@pytest.mark.slow
def test_the_paper_profile_is_the_published_protocol():
    paper = defined("paper")
    for name in "casino.n6.linear_rnn", "casino.n6.lstm", "random.h5.linear_rnn":
        assert paper[name].start(0).training == linmem.TrainingConfig(weight_decay=1e-7)
        assert paper[name].test_size == 50_000
    for agent in "lof", "s5_256", "deep_alf_random_e":
        assert paper[f"ringworld.{agent}"].training == linmem.PPOConfig()
        assert len(paper[f"ringworld.{agent}"].seeds) == 8


def test_the_records_are_small_and_cover_what_a_first_build_does_not_compute():
    assert sum(path.stat().st_size for path in records.folder().rglob("*.json")) < 3e6
    ids = {f"{name}.{metric}" for name, r in COMMITTED["long"].items() for metric in r.estimates}
    assert all(name.endswith((".xi", "_parameters")) for name in published().keys() - ids)


def test_seeds_that_agree_do_not_hide_the_episodes_error():
    run = linmem.sweep(
        {"r": linmem.ringworld(episode_length=2)},
        {"p": lambda g, k: linmem.Planner(g)},
        test_size=2,
    )
    scripted = dataclasses.replace(
        run["run"][0], estimates={"return": linmem.Estimate(0.5, 0.1, 1)}
    )
    (summary,) = summaries.summarize(run.loc[[0] * 4].assign(run=scripted)).values()
    assert summary.estimates == {"return": (0.5, pytest.approx(0.05), 0)}


@pytest.mark.slow
def test_a_record_keeps_its_sizes_its_targets_and_its_optimizer(tmp_path):
    def experiment(**changes):
        config = dataclasses.replace(linmem.TrainingConfig.short(2), **changes)
        tasks, methods = {"c": linmem.casino(1)}, {"tiny": network}
        return plans.experiments(tasks, methods, config, seeds=2, length=8, test_size=8)[0]

    own = {"targets": "bayes", "optimizer": optax.sgd}
    recording.record({"c.tiny": experiment(**own)}, "smoke", None, tmp_path)
    (record,) = records.read(tmp_path / "smoke/c.tiny.json")
    row = summaries.frame({("c", "tiny"): record}, "recorded").iloc[0]
    assert (row.parameters, row.state_size) == (6 * 4 + 4 * 4 + 4 * 6, 4)
    assert row.kept == pytest.approx(record.curves["final_kept"].mean(), rel=1e-4)
    assert replay.fault(record, experiment(**own)) is None
    assert "in targets, optimizer" in replay.fault(record, experiment())


CHAPTER = """\
# %% tags=["parameters"]
profile = "quick"

# %%
# %matplotlib inline
import builders
import linmem
from linmem_book.page import Page

steps = Page(profile).sizes.linear_steps

# %%
unused = 1 / 0

# %% tags=["record"]
methods = {"tiny": builders.network, "never": lambda hmm, key: 1 / 0}
config = linmem.TrainingConfig.short(steps)
linmem.sweep({"c": linmem.casino(1)}, methods, config, length=8, test_size=8)

# %%
1 / 0
"""


def test_a_record_through_its_life(tmp_path, capsys, monkeypatch):
    files.write(tmp_path / "_toc.yml", "chapters: [{file: notebooks/01_one}]")
    files.write(script := tmp_path / "notebooks/01_one.py", CHAPTER)
    monkeypatch.setattr(files, "sources", lambda: tmp_path)

    def record(*arguments):
        status = cli.main(["record", "--profile", "smoke", "--device", "cpu", *arguments])
        return status, "".join(capsys.readouterr())

    def shown(hmm, method):
        return len(Page("smoke").recorded("smoke", {"c": hmm}, {"tiny": method}, length=8))

    assert record("--list") == (0, "c.tiny\nc.never\n")
    assert "Did you mean 'c.tiny'" in record("c.tinny")[1]
    assert record("--seeds", "0")[0] == record("*.tiny", "--check")[0] == 2
    assert record("*.tiny")[0] == 0
    (found,) = records.read(tmp_path / "book/records/smoke/c.tiny.json")
    assert found.provenance["command"] == "linmem record c.tiny --profile smoke"
    config, casino = linmem.TrainingConfig.short(2), linmem.casino(1)
    live = linmem.sweep({"c": casino}, {"tiny": network}, config, length=8, test_size=8)
    assert found.estimates == live["run"][0].estimates
    status, said = record("--check")
    assert (status, said.splitlines()[0]) == (0, "c.tiny: replays")

    assert shown(casino, network) == 1
    assert shown(linmem.casino(2), network) == 0
    assert shown(casino, functools.partial(network, units=5)) == 0
    assert "differs from the recorded one in c.tiny" in capsys.readouterr().out

    script.write_text(CHAPTER.replace("short(steps)", "short(steps, 0.02)"))
    status, said = record("--check")
    assert (status, "has changed in learning_rate" in said) == (1, True)
    script.write_text(CHAPTER.replace("unused =", "steps ="))
    assert "in the cell that begins `steps = 1 / 0`" in record("--list")[1]


def test_an_agent_is_recorded_over_its_seeds(tmp_path):
    game, method = linmem.ringworld(episode_length=2), lambda game, key: linmem.Planner(game)
    (experiment,) = plans.experiments({"r": game}, {"p": method}, test_size=8)
    recording.record({"r.p": experiment}, "smoke", 3, tmp_path)
    (found,) = records.read(tmp_path / "smoke/r.p.json")
    live = linmem.sweep({"r": game}, {"p": method}, seeds=3, test_size=8)
    assert found.curves["final"] == pytest.approx(live["return"].to_numpy(), abs=1e-4)
    assert found.provenance["command"].endswith("--seeds 3")


def test_curves_with_gaps_survive(tmp_path):
    record = COMMITTED["long"]["casino.n2.lstm"]
    curves = {"returns": np.array([[np.nan, 0.5]]), "steps": np.array([1_234_567])}
    record = dataclasses.replace(record, curves=curves)
    np.testing.assert_equal(records.read(records.write(tmp_path, record))[0].curves, record.curves)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "newer linmem"),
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
