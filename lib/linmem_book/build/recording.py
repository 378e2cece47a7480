"""`linmem record`: running the chapters' experiments and writing records, or checking records."""

import contextlib
import dataclasses
import fnmatch
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jupytext
import nbformat
import pandas as pd

import linmem
from linmem.errors import DivergenceError, InputError, RunError, unknown
from linmem.runs import cluster, plans
from linmem.runs.plans import Experiment
from linmem.runs.sweep import perform
from linmem_book.build import chapters
from linmem_book.page import Page
from linmem_book.records import files as records
from linmem_book.records import replay, signatures, summaries

_NOT_RUN = {"hide-input", "remove-input", "hide-cell", "remove-cell", "analysis"}


def defined(root: Path, profile: str) -> dict[str, Experiment]:
    """Every experiment that the chapters have under a profile, by name. Nothing is trained.

    A chapter's visible cells are executed, up to the last that is tagged `record`. Meanwhile
    `linmem.sweep` only notes its arguments, and returns a table with no rows. So does
    `Page.recorded`, which would otherwise build every model in order to compare it with its record.
    """
    found = {}

    def note_the_call(*args: Any, scheduler: Any = None, **kwargs: Any) -> Any:
        for each in plans.experiments(*args, **kwargs) if "record" in tags else []:
            found.setdefault(summaries.result_id(each.task_name, each.method_name), each)
        return pd.DataFrame(columns=["task", "method", "seed", "run"])

    def no_records(*args: Any, **kwargs: Any) -> pd.DataFrame:
        return summaries.frame({}, "recorded")

    for twins in chapters.listed(root):
        chapter, scope = chapters.Chapter(*twins.edited()), {"__name__": "__main__"}
        cells = [cell for cell in chapter.notebook.cells if cell.cell_type == "code"]
        while cells and "record" not in cells[-1].metadata.get("tags", []):
            cells.pop()
        for cell in cells:
            if not _NOT_RUN & set(tags := cell.metadata.get("tags", [])):
                with (
                    mock.patch.object(linmem, "sweep", note_the_call),
                    mock.patch.object(Page, "recorded", no_records),
                ):
                    _execute(chapter, cell, scope)
            if "parameters" in tags:
                scope["profile"] = profile
    return found


def _execute(chapter: chapters.Chapter, cell: nbformat.NotebookNode, scope: dict) -> None:
    alone = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell.source)])
    source = jupytext.writes(alone, "py:percent")  # This comments out IPython's magics.
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(compile(source, f"<a cell of {chapter.name}>", "exec"), scope)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"{chapter.path} failed in the cell that begins `{cell.source.splitlines()[0]}`: "
            f"{error!r}. Mend it or, if it needs results or a hidden cell, tag it `analysis`."
        ) from None


def choose(experiments: dict[str, Experiment], patterns: Sequence[str]) -> dict[str, Experiment]:
    """Those whose names match, in which `*` stands for anything; all, if no pattern is given."""
    chosen = {}
    for pattern in patterns or ["*"]:
        if not (names := fnmatch.filter(experiments, pattern)):
            raise unknown("experiment", pattern, experiments)
        chosen |= {name: experiments[name] for name in names}
    return chosen


def record(chosen: dict[str, Experiment], profile: str, seeds: int | None, folder: Path) -> None:
    """Run each experiment, and write its record as soon as it has finished.

    Raises:
        RunError: Some experiments diverged. All the others have been recorded.
    """
    about = records.provenance()

    def one(name: str) -> list[str]:
        experiment, command = chosen[name], f"linmem record {name} --profile {profile}"
        count = len(experiment.seeds)
        if seeds and isinstance(experiment.task, linmem.Environment):
            count, command = seeds, f"{command} --seeds {seeds}"
        done, failures = perform([dataclasses.replace(experiment, seeds=range(count))])
        if failures:
            return failures
        runs = [run for _, run in done]
        found = records.Record(
            **vars(summaries.of_runs(runs)),
            name=name,
            profile=profile,
            provenance={"command": command} | about,
            first_steps=replay.first_steps(runs[0]),
            signature=signatures.of_run(runs[0]),
        )
        print(records.write(folder, found), flush=True)
        return []

    if failures := [message for own in cluster.each(one, chosen, "Experiments") for message in own]:
        raise DivergenceError("\n".join(failures))


def check(chosen: dict[str, Experiment], profile: str, folder: Path) -> None:
    """Replay the records that these experiments have, and raise `RunError` if any is stale."""
    faults = {}
    for name, each in records.under(folder, profile).items():
        if name in chosen and each.first_steps:
            faults[name] = replay.fault(each, chosen[name])
            print(f"{name}: {faults[name] or 'replays'}", flush=True)
    if not faults:
        raise InputError(f"{folder / profile} has no record of those. Record them first.")
    if stale := ", ".join(filter(faults.get, faults)):
        raise RunError(f"Stale records: {stale}. Undo the change, or run `linmem record` on them.")
