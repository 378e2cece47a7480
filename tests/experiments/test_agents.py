import dataclasses

import pytest

import linmem
from linmem.experiments import agents
from linmem.experiments.store import Result


def test_the_rate_is_tuned_on_a_seed_that_is_not_reported(monkeypatch):
    """The middle rate is best on the tuning seed, and worst on the reported ones."""

    def scripted(run):
        middle = run.config.learning_rate == 2e-3
        return Result({"return": linmem.Estimate(float(middle != (run.seed < 10)), 0.1)})

    monkeypatch.setattr(agents.AgentRun, "result", scripted)
    run = agents.AgentRun(linmem.ringworld(), agents.AGENTS["alf"], linmem.PPOConfig.short(1), 1)
    seeds = agents.train_seeds(dataclasses.replace(run, seed=3), 4, [1e-3, 2e-3, 4e-3])
    assert [(r.seed, r.config.learning_rate) for r in seeds.runs] == [
        (s, 2e-3) for s in (3, 4, 5, 6)
    ]
    assert seeds.final == (0, pytest.approx(0.05), 0)  # Seeds that agree do not hide the episodes.
