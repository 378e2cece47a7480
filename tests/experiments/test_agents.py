import numpy as np
import pytest

import linmem
from linmem.experiments import agents, cluster, tables
from linmem.experiments.profiles import get_profile
from linmem.experiments.results import Result


@pytest.mark.parametrize(("platform", "batches"), [("cpu", [1] * 4), ("gpu", [4])])
def test_seeds_are_batched_for_a_gpu_and_summed_up_alike(monkeypatch, platform, batches):
    def scripted(run):
        finals = {str(seed): linmem.Estimate(0.5, 0.1) for seed in run.seeds}
        return Result(finals, {"returns": np.array(run.seeds)[:, None]}, len(run.seeds))

    monkeypatch.setattr(agents.Experiment, "result", scripted)
    monkeypatch.setattr(cluster, "platform", lambda: platform)
    cell = tables.agent("a", linmem.ringworld(), agents.AGENTS["alf"], get_profile("smoke"), 3, 4)
    outcome = cell.outcome()
    assert [len(run.seeds) for run in cell.runs()] == batches
    assert outcome.curves["returns"].ravel().tolist() == [3, 4, 5, 6]
    # Seeds that agree do not hide the episodes' error.
    assert outcome.estimates == {"a.return": (0.5, pytest.approx(0.05), 0)}
