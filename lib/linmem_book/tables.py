"""From tidy frames of scores to the tables that chapters show."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from linmem import Estimate
from linmem_book.claims import rules
from linmem_book.methods import style
from linmem_book.prose import plus_minus
from linmem_book.records import summaries

__all__ = [
    "beside_published",
    "curves",
    "formatted",
    "pivot",
    "published",
    "settings",
    "source_label",
]


def source_label(source: str) -> str:
    """The book's name for a value of a frame's `source`: "published", "recorded" or "live"."""
    return "This build" if source == "live" else source[:1].upper() + source[1:]


def published(tasks: Iterable[str], methods: Iterable[str]) -> pd.DataFrame:
    """The papers' figures for these tasks and methods, in the shape of `page.summarize`."""
    figures, found = rules.published(), {}
    for pair in [(task, method) for task in tasks for method in methods]:
        ids = {metric: summaries.result_id(*pair, metric) for metric in summaries.METRICS}
        if estimates := {metric: figures[i] for metric, i in ids.items() if i in figures}:
            found[pair] = summaries.Summary(estimates)
    return summaries.frame(found, "published")


def formatted(scores: pd.DataFrame, metric: str, *digits: Any, **parts: bool) -> list[str]:
    """A metric's column as text. The other arguments are those of `prose.plus_minus`."""
    columns = scores[[metric, f"{metric}_stderr", f"{metric}_spread"]].to_numpy()
    estimates = (Estimate(v, *(None if np.isnan(n) else n for n in rest)) for v, *rest in columns)
    return ["" if np.isnan(e.value) else plus_minus(e, *digits, **parts) for e in estimates]


def pivot(
    scores: pd.DataFrame, rows: list[str], columns: str, metric: str, *digits: Any, **parts: bool
) -> pd.DataFrame:
    """A metric as a table of text. Rows and columns keep their order, and methods get their labels.

    Without `digits`, the column `metric` is taken to be text already.
    """
    text = formatted(scores, metric, *digits, **parts) if digits else scores[metric].fillna("")
    scores = scores.assign(text=text).reset_index(drop=True)
    scores = scores.assign(method=[style(method)["label"] for method in scores["method"]])
    if "source" in [*rows, columns]:
        scores = scores.assign(source=scores["source"].map(source_label))
    scores = scores.loc[scores["text"] != ""]
    orders = {n: pd.CategoricalDtype(scores[n].unique()) for n in [*rows, columns]}
    table = scores.astype(orders).pivot(index=rows, columns=columns, values="text").sort_index()
    table = table.sort_index(axis=1).fillna("")
    index = table.index.to_frame().astype(object).rename(columns=str.capitalize)
    return table.set_axis(list(table.columns), axis=1).set_index([index[n] for n in index])


def beside_published(
    scores: pd.DataFrame, by: str, metric: str, decimals: int, unit: float = 1, places: int = 3
) -> pd.DataFrame:
    """For each method and value of a column: the recorded, published and this build's figures.

    The ratio is the recorded figure over the published one or, without a record, this build's.
    `decimals` and `unit` are as for `prose.plus_minus`, and the ratio has `places` decimals.
    """
    texts, rows = formatted(scores, metric, decimals, unit, stderr=False), {}
    scores = scores.assign(text=texts).dropna(subset=metric)
    for method in scores["method"].unique():
        groups: Any = scores[scores["method"] == method].groupby(by)
        for key, group in groups:
            found = {row["source"]: row for _, row in group.iterrows()}
            if (ours := found.get("recorded", found.get("live"))) is None:
                continue
            row = rows[style(method)["label"], key] = {source_label(ours["source"]): ours["text"]}
            if (theirs := found.get("published")) is not None:
                row |= {
                    "Published": theirs["text"],
                    "Ratio": f"{ours[metric] / theirs[metric]:.{places}f}",
                }
            if "live" in found and "recorded" in found:
                row["This build"] = found["live"]["text"].partition(" ")[0]
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["Method", by]))
    return table.filter(["Recorded", "Published", "Ratio", "This build"])


def settings(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores' tasks, methods and sources, with a column for each setting of their protocols."""
    values = pd.DataFrame([summary.settings for summary in scores["summary"]], index=scores.index)
    return pd.concat([scores[["task", "method", "source"]], values], axis=1)


def curves(scores: pd.DataFrame) -> pd.DataFrame:
    """Learning curves: a row for each seed and `step`, with the validation KL or the return.

    An agent's step is its PPO update. Like Paper B, we count those from 0.
    """
    rows = []
    for *names, summary in scores[["task", "method", "source", "summary"]].to_numpy():
        found = summary.curves
        for seed, values in enumerate(np.atleast_2d(found.get("kls", found.get("returns", [])))):
            steps = found.get("steps", range(len(values)))
            rows += [(*names, seed, *point) for point in zip(steps, values, strict=True)]
    columns = ["task", "method", "source", "seed", "step", "value"]
    return pd.DataFrame(rows, columns=columns).dropna()
