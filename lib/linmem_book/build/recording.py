"""`linmem record`: running the chapters' experiments and writing records, or checking records."""

import ast
import contextlib
import dataclasses
import fnmatch
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jupytext
import nbformat

import linmem
from linmem.errors import DivergenceError, InputError, RunError, unknown
from linmem.runs import cluster
from linmem.runs.plans import Experiment
from linmem.runs.sweep import only_noting, perform
from linmem_book.build import chapters, dependencies
from linmem_book.records import files as records
from linmem_book.records import replay, signatures, summaries


def defined(root: Path, profile: str) -> dict[str, Experiment]:
    """Every experiment that the chapters have under a profile, by name. Nothing is trained.

    These are the experiments of the sweeps in cells tagged `record`. Only those cells are executed,
    with the earlier statements that define or change the names which they use.
    """
    found = {}
    for twins in chapters.listed(root):
        for each in _experiments(chapters.Chapter(*twins.edited()), profile):
            found.setdefault(summaries.result_id(each.task_name, each.method_name), each)
    return found


def _experiments(chapter: chapters.Chapter, profile: str) -> list[Experiment]:
    cells = [cell for cell in chapter.notebook.cells if cell.cell_type == "code"]
    while cells and "record" not in cells[-1].metadata.get("tags", []):
        cells.pop()
    statements, owners = [], []
    for cell in cells:
        with _blaming(chapter, cell):
            own = _parse(cell.source)
        if "parameters" in cell.metadata.get("tags", []):
            own += _parse(f"profile = {profile!r}")
        statements += own
        owners += [cell] * len(own)
    targets = [i for i, cell in enumerate(owners) if "record" in cell.metadata.get("tags", [])]

    found, scope, folder = [], {"__name__": "__main__"}, chapter.working_folder
    if cells and str(chapter.path.parent) not in sys.path:
        sys.path.append(str(chapter.path.parent))  # For the modules beside the chapter.
    for index in dependencies.needed(statements, targets):
        code = compile(ast.Module([statements[index]], []), f"<a cell of {chapter.name}>", "exec")
        with _blaming(chapter, owners[index]), contextlib.chdir(folder), only_noting() as noted:
            exec(code, scope)
        if index in targets:
            found += noted
    return found


def _parse(source: str) -> list[ast.stmt]:
    alone = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    return ast.parse(jupytext.writes(alone, "py:percent")).body  # This comments out any magics.


@contextlib.contextmanager
def _blaming(chapter: chapters.Chapter, cell: nbformat.NotebookNode) -> Iterator[None]:
    """Silence a cell's code, and name the cell if that fails."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(
            f"{chapter.path} failed in the cell that begins `{cell.source.splitlines()[0]}`: "
            f"{error!r}. To list the experiments, `linmem record` runs the cells tagged `record` "
            "and the earlier code that they depend on, while every sweep returns an empty table. "
            "Mend the error or, if the code needs results, move it to a later cell without the tag."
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
