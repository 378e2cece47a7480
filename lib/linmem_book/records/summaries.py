"""What one method came to on one task, over its seeds. Tables show these, and records keep them."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from linmem import Environment, Estimate, LinearizedFilter, Run

METRICS = ("kl", "perplexity", "decoding_error", "return")


@dataclasses.dataclass(frozen=True)
class Summary:
    """The runs of one method on one task.

    Attributes:
        estimates: By metric.
        curves: Small arrays. A trained predictor has its validation `steps` and `kls`, and after a
            search its `pilot_decays` and `pilot_kls`. A policy has each seed's `final` return, and
            `returns` if it was trained. A linearized filter has its `point`.
        settings: The protocol: the config's fields, the test set's size, and an agent's seeds.
        seconds: The wall time of the runs, summed, without any pilots.
        device: What they ran on.
    """

    estimates: dict[str, Estimate]
    curves: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    device: str = ""


def result_id(*fields: str) -> str:
    """A task, a method and perhaps a metric, as `results.csv` and the records' names print them."""
    return ".".join(filter(None, fields))


def summarize(results: pd.DataFrame) -> dict[tuple[str, str], Summary]:
    """A summary for each task and method in a sweep's table."""
    groups: Any = results.groupby(["task", "method"], sort=False)["run"]
    return {pair: _summary(list(runs)) for pair, runs in groups}


def settings(task: Any, training: Any, test_size: int, seeds: int) -> dict[str, Any]:
    """A protocol as plain values."""
    config = dataclasses.asdict(training) if training else {}
    if isinstance(task, Environment):
        return config | {"seeds": seeds, "episodes": test_size}
    return config | {"test_sequences": test_size}


def frame(summaries: Mapping[tuple[str, str], Summary], source: str) -> pd.DataFrame:
    """A row for each summary, with the columns of a sweep's table, its `source` and itself."""
    parts = "", "_stderr", "_spread"
    rows = [
        [*pair, source, *itertools.chain(*(_numbers(summary, m) for m in METRICS)), summary]
        for pair, summary in summaries.items()
    ]
    scores = [metric + part for metric in METRICS for part in parts]
    table = pd.DataFrame(rows, columns=["task", "method", "source", *scores, "summary"])
    return table.astype(dict.fromkeys(scores, float))


def _numbers(summary: Summary, metric: str) -> Iterable[float | None]:
    return summary.estimates.get(metric, [None] * 3)


def _summary(runs: Sequence[Run]) -> Summary:
    first = runs[0]
    estimates = {metric: _over_seeds(runs, metric) for metric in first.estimates}
    curves: dict[str, Any] = {}
    if "return" in estimates:
        curves["final"] = np.array([run.estimates["return"].value for run in runs])
        estimates["return"] = estimates["return"]._replace(spread=Estimate.of(curves["final"])[2])
    if "return" in first.curve:
        curves["returns"] = [run.curve["return"] for run in runs]
    if "kl" in first.curve:  # A seed that stopped early is padded with NaN.
        curves["steps"] = max((run.curve["step"] for run in runs), key=len)
        curves["kls"] = pd.DataFrame([run.curve["kl"] for run in runs]).to_numpy()
    if first.pilots:
        decays = [config.weight_decay for config in first.pilots]
        curves |= {"pilot_decays": decays, "pilot_kls": list(first.pilots.values())}
        estimates["weight_decay"] = Estimate(decays[np.argmin(curves["pilot_kls"])])
    if isinstance(first.trained.memory, LinearizedFilter):
        curves["point"] = first.trained.memory.point
    return Summary(
        estimates,
        {name: np.asarray(curve) for name, curve in curves.items()},
        settings(first.task, first.training, first.test_size, len(runs)),
        sum(run.seconds for run in runs),
        " and ".join(sorted({run.device for run in runs})),
    )


def _over_seeds(runs: Sequence[Run], metric: str) -> Estimate:
    """The mean over seeds. Its standard error is over seeds, or over test data if that is larger.

    A few seeds can agree more closely by chance than their test data allow.
    """
    if len(runs) == 1:
        return runs[0].estimates[metric]
    values, stderrs, spreads = np.array([run.estimates[metric] for run in runs], float).T
    mean, over_data = Estimate.of(values), np.linalg.norm(np.nan_to_num(stderrs)) / len(runs)
    return Estimate(mean.value, max(mean.stderr or 0, float(over_data)), float(spreads.mean()))
