"""`linmem record`: running cells and writing their records, or checking the records there are."""

import dataclasses
import fnmatch
from collections.abc import Sequence
from pathlib import Path

from linmem.errors import InputError, RunError, unknown
from linmem.experiments import cluster, records, replay
from linmem.experiments.cells import AgentCell, Cell
from linmem.experiments.profiles import get_profile
from linmem.experiments.records import Record
from linmem.experiments.tables import every_cell


def choose(patterns: Sequence[str], profile: str, seeds: int | None = None) -> dict[str, Cell]:
    """The cells whose names match, in which `*` stands for anything; all, if none is given."""
    sizes = get_profile(profile)
    if seeds is not None:
        if seeds < 1:
            raise InputError(f"--seeds is {seeds}. Give a positive number.")
        counts = dict.fromkeys(["filter_seeds", "learned_seeds", "sweep_seeds"], seeds)
        sizes = dataclasses.replace(sizes, **counts)
    cells, chosen = every_cell(sizes), {}
    for pattern in patterns or ["*"]:
        if not (names := fnmatch.filter(cells, pattern)):
            raise unknown("cell", pattern, cells)
        chosen |= {name: cells[name] for name in names}
    return chosen


def record(cells: dict[str, Cell], profile: str, seeds: int | None, folder: Path) -> None:
    """Run each cell, and write its record as soon as it has finished."""
    about = records.provenance()

    def one(cell: Cell) -> None:
        flag = f" --seeds {seeds}" if seeds and isinstance(cell, AgentCell) else ""
        command = {"command": f"linmem record {cell.name} --profile {profile}{flag}"}
        outcome = cell.outcome()
        found = Record(cell.name, profile, outcome, command | about, cell.first_steps(outcome))
        print(records.write(folder, found), flush=True)

    cluster.each(one, cells.values(), "Cells")


def fault(record: Record) -> str | None:
    """Why today's code would not give a record, if its settings or its first steps say so."""
    settings = record.outcome.settings
    cell = choose([], record.profile, settings.get("seeds")).get(record.name)
    if cell is None:
        return "its profile no longer has that cell"
    if changed := [name for name, value in cell.settings.items() if settings.get(name) != value]:
        return f"its profile has changed in {', '.join(changed)}"
    distance = replay.distance(record.first_steps, cell.first_steps(record.outcome))
    if not distance <= replay.TOLERANCE:
        return f"its first steps differ by {distance:.1%}, where {replay.TOLERANCE:.0%} is allowed"
    return None


def check(cells: dict[str, Cell], profile: str, folder: Path) -> None:
    """Replay the records that these cells have, and raise `RunError` if any is stale."""
    found = [record for name, record in records.under(folder, profile).items() if name in cells]
    if not found:
        raise InputError(f"{folder / profile} has no record of those cells. Record them first.")
    stale = []
    for each in found:
        reason = fault(each)
        print(f"{each.name}: {reason or 'replays'}", flush=True)
        stale += [each.name] if reason else []
    if stale:
        raise RunError(
            f"Stale records: {', '.join(stale)}. Undo the change, or run `linmem record` on them."
        )
