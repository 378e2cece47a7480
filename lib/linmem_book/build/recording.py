"""`linmem record`: running the chapters' experiments and writing records, or checking records."""

import contextlib
import dataclasses
import fnmatch
import inspect
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jupytext
import nbformat

import linmem
from linmem.errors import InputError, RunError, unknown
from linmem.runs import cluster, plans
from linmem_book.build import chapters
from linmem_book.profiles import get_profile
from linmem_book.records import files as records
from linmem_book.records import replay, signatures, summaries
from linmem_book.records.files import Record

_NOT_RUN = {"hide-input", "remove-input", "hide-cell", "remove-cell", "analysis"}


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One method on one task, as a chapter hands them to `sweep`."""

    task_name: str
    method_name: str
    task: plans.Task
    method: plans.Method
    training: plans.Training
    seeds: int
    length: int
    test_size: int

    def untrained(self) -> Any:
        """The model that seed 0 starts from."""
        return plans.build(self.method_name, self.method, self.task, 0)

    def settings(self) -> list[dict[str, Any]]:
        """The settings that its record may have: one for each candidate of a search."""
        training = plans.training_for(self.method_name, self.untrained(), self.training)
        candidates = training.candidates if isinstance(training, linmem.Search) else [training]
        return [summaries.settings(self.task, c, self.test_size, self.seeds) for c in candidates]


def defined(root: Path, profile: str) -> dict[str, Experiment]:
    """Every experiment that the chapters have under a profile, by name. Nothing is trained."""
    found: dict[str, Experiment] = {}
    for twins in chapters.listed(root):
        for each in _experiments_of(chapters.Chapter(*twins.edited()), get_profile(profile).name):
            found.setdefault(summaries.result_id(each.task_name, each.method_name), each)
    return found


def _experiments_of(chapter: chapters.Chapter, profile: str) -> Iterator[Experiment]:
    """Execute a chapter's visible cells, up to the last that is tagged `record`.

    Meanwhile `linmem.sweep` only notes its arguments, and returns a table with no rows.
    """
    cells = [cell for cell in chapter.notebook.cells if cell.cell_type == "code"]
    while cells and "record" not in cells[-1].metadata.get("tags", []):
        cells.pop()
    sweep, calls, scope = linmem.sweep, [], {"__name__": "__main__"}

    def note_the_call(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(sweep).bind(*args, **kwargs)
        call.apply_defaults()
        if "record" in tags:
            calls.append(
                {k: dict(v) if isinstance(v, dict) else v for k, v in call.arguments.items()}
            )
        return sweep({}, {})

    linmem.sweep = note_the_call
    try:
        for cell in cells:
            if not _NOT_RUN & set(tags := cell.metadata.get("tags", [])):
                _execute(chapter, cell, scope)
            if "parameters" in tags:
                scope["profile"] = profile
    finally:
        linmem.sweep = sweep
    for call in calls:
        tasks, methods, seeds = call["tasks"], call["methods"], call["seeds"]
        sizes = seeds if isinstance(seeds, int) else len(seeds), call["length"], call["test_size"]
        for (task, method), training in plans.pairs(tasks, methods, call["training"]).items():
            yield Experiment(task, method, tasks[task], methods[method], training, *sizes)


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


def choose(
    experiments: dict[str, Experiment], patterns: Sequence[str], seeds: int | None
) -> dict[str, Experiment]:
    """Those whose names match, in which `*` stands for anything; all, if no pattern is given."""
    chosen = {}
    for pattern in patterns or ["*"]:
        if not (names := fnmatch.filter(experiments, pattern)):
            raise unknown("experiment", pattern, experiments)
        chosen |= {name: experiments[name] for name in names}
    return {name: _with_seeds(each, seeds) for name, each in chosen.items()}


def _with_seeds(experiment: Experiment, seeds: int | None) -> Experiment:
    is_game = isinstance(experiment.task, linmem.Environment)
    return dataclasses.replace(experiment, seeds=seeds) if seeds and is_game else experiment


def record(chosen: dict[str, Experiment], profile: str, seeds: int | None, folder: Path) -> None:
    """Run each experiment, and write its record as soon as it has finished."""
    about = records.provenance()

    def one(name: str) -> None:
        it = chosen[name]
        sizes: Any = {"seeds": it.seeds, "length": it.length, "test_size": it.test_size}
        results = linmem.sweep(
            {it.task_name: it.task}, {it.method_name: it.method}, it.training, **sizes
        )
        (summary,), first = summaries.summarize(results).values(), results["run"].iloc[0]
        flag = f" --seeds {seeds}" if seeds and "seeds" in summary.settings else ""
        command = {"command": f"linmem record {name} --profile {profile}{flag}"}
        steps = replay.first_steps(it.task, first.untrained, first.training, it.length)
        signature = signatures.signature(it.task, first.untrained, it.length)
        found = Record(name, profile, summary, command | about, steps, signature)
        print(records.write(folder, found), flush=True)

    cluster.each(one, chosen, "Experiments")


def fault(record: Record, experiment: Experiment) -> str | None:
    """Why today's chapter would not give a record, if its settings or its first steps say so."""
    recorded, task, length = record.summary.settings, experiment.task, experiment.length
    training = replay.recorded_training(recorded)  # This adds the fields that came later.
    recorded = (dataclasses.asdict(training) if training else {}) | recorded
    candidates = _with_seeds(experiment, recorded.get("seeds")).settings()
    changes = [[name for name in own if recorded.get(name) != own[name]] for own in candidates]
    if changed := min(changes, key=len):
        return f"its protocol has changed in {', '.join(changed)}"
    if not replay.same_task(record, task, length):
        return "its task has changed"
    model = experiment.untrained()
    # A fitted point need not repeat to many digits, so such a model is left to the replay.
    exact = record.signature and "point" not in record.summary.curves
    if exact and not replay.same_model(record, task, model, length):
        return "its model has changed"
    distance = replay.distance(record, task, model, length)
    if not distance <= replay.TOLERANCE:
        return f"its first steps differ by {distance:.1%}, where {replay.TOLERANCE:.0%} is allowed"
    return None


def check(chosen: dict[str, Experiment], profile: str, folder: Path) -> None:
    """Replay the records that these experiments have, and raise `RunError` if any is stale."""
    found = {
        n: r for n, r in records.under(folder, profile).items() if n in chosen and r.first_steps
    }
    if not found:
        raise InputError(f"{folder / profile} has no record of those. Record them first.")
    stale = []
    for name, each in found.items():
        reason = fault(each, chosen[name])
        print(f"{name}: {reason or 'replays'}", flush=True)
        stale += [name] if reason else []
    if stale:
        raise RunError(
            f"Stale records: {', '.join(stale)}. Undo the change, or run `linmem record` on them."
        )
