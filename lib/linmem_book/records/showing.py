"""Which records a page may show beside its live results, and how it credits them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import pandas as pd

from linmem.runs import plans
from linmem_book import display
from linmem_book.display import block, escape, show
from linmem_book.prose import duration
from linmem_book.records import files as records
from linmem_book.records import replay
from linmem_book.records.files import Record
from linmem_book.records.summaries import result_id


def compared(
    profile: str,
    tasks: Mapping[str, plans.Task],
    methods: Mapping[str, plans.Method],
    length: int,
    fitted: Collection[str],
) -> Iterator[tuple[str, str, Record, bool]]:
    """Each task and method that has a record, the record, and whether it is of the same model."""
    everything = records.under(records.folder(), profile)
    for task, method in plans.pairs(tasks, methods, None):
        record = everything.get(result_id(task, method))
        if record and record.first_steps:
            if same := replay.same_task(record, tasks[task], length):
                model = plans.build(method, methods[method], tasks[task], 0)
                model = _at_recorded_point(model, record) if method in fitted else model
                same = replay.same_model(record, tasks[task], model, length)
            yield task, method, record, same


def _at_recorded_point(model: Any, record: Record) -> Any:
    if not (hasattr(model.memory, "at") and "point" in record.summary.curves):
        return model
    point = jnp.asarray(record.summary.curves["point"])
    return eqx.tree_at(lambda it: it.memory, model, model.memory.at(point))


def show_provenance(found: Sequence[Record], profile: str) -> None:
    """One line on some records, which unfolds into a row for each."""
    if not found:
        return block("run-note", f"There is no record of these runs under the {profile} profile.")
    devices = " and ".join(sorted({record.summary.device for record in found}))
    count = "1 experiment" if len(found) == 1 else f"{len(found)} experiments"
    time = duration(sum(record.summary.seconds for record in found))
    text = f"Recorded under the {profile} profile, not run by this build: {count}, {time}"
    text += f" on {devices}."
    rows = [
        {
            "Command": record.provenance["command"],
            "Time": duration(record.summary.seconds),
            "Commit": record.provenance["commit"],
            "Date": record.provenance["date"],
            "Python": record.provenance["versions"]["python"],
            "JAX": record.provenance["versions"]["jax"],
        }
        for record in found
    ]
    table = display.table(pd.DataFrame(rows))
    details = f'<details class="run-note"><summary>{escape(text)}</summary>{table}</details>'
    show({"text/html": details}, text)
