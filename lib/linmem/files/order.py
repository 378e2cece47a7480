"""The order of the steps. It is the file's own, unless times in the file settle another."""

import functools
import re
import statistics
import warnings
from typing import NamedTuple

import numpy as np
import polars as pl

from linmem.files import names
from linmem.files.grid import Block, Table
from linmem.files.options import Options, Order
from linmem.files.text import Fault, listed, shown

_CHOOSE = "To keep the file's order, give --order file; to sort by time, give --order time."
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%b-%y")


class Clock(NamedTuple):
    """A column of times. They are NaN where they cannot be read.

    Attributes:
        kind: Which of `names.CLOCKS` it is named for, if any. A time of day is an `hour`.
        dated: Whether it holds dates, which never start over.
        certain: False for dates like 01/02/2024, if their order depends on which is the month.
    """

    place: int
    kind: str | None
    times: np.ndarray
    dated: bool = False
    certain: bool = True

    @property
    def cycles(self) -> bool:
        """Whether it starts over in the course of one sequence, as hours do."""
        return self.kind in names.CYCLES and not self.dated


def find_clocks(table: Table, places: list[int]) -> list[Clock]:
    """The columns that are named like a time or hold dates, from the slowest to the fastest."""
    found = []
    for place in places:
        kind, first = names.clock(table.names[place]), table.blocks[0].columns([place])
        sample = next((word.strip() for word in first.words[:100] if re.search(r"\d", word)), "")
        if names.DATE.match(sample):
            words, codes = table.labels(place)
            times, certain = _dates(words, sample)
            found.append(Clock(place, kind, times[codes], True, certain))
        elif kind:
            stem = re.split(r"[-+]?[.,]?\d", sample)[0]
            times = table.column(place, functools.partial(_numbers, stem), float)
            found.append(Clock(place, "hour" if ":" in sample else kind, times))
    return sorted(found, key=lambda c: (not c.dated, [*names.CLOCKS, None].index(c.kind)))


def _numbers(stem: str, block: Block) -> np.ndarray:
    """`7`, `1,5`, `t7` and `09:30` as numbers in the same order."""
    plain = block.words.str.strip_chars().str.strip_prefix(stem)
    plain = plain.str.replace_many([":", ","], ["", "."])
    return plain.cast(pl.Float64, strict=False).to_numpy()


def _dates(words: pl.Series, sample: str) -> tuple[np.ndarray, bool]:
    """Dates as numbers, in the format that fits the most, and whether their order is certain."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    forms, day_first = [], [False] if sample[:4].isdigit() else [False, True]
    with warnings.catch_warnings(action="ignore"):  # pandas warns of each guess that it makes.
        if has_year := re.search(r"\d{4}", sample):
            forms = [guess_datetime_format(sample, first) or "mixed" for first in day_first]
        readings = []
        for form in [*forms, "ISO8601"] if has_year else _SHORT_YEARS:
            for first in day_first if form == "mixed" else [False]:
                parse = functools.partial(pd.to_datetime, format=form, dayfirst=first, utc=True)
                if not pd.isna(parse(sample, errors="coerce")):
                    dates = pd.Series(parse(words.to_list(), errors="coerce"))
                    readings.append(dates.rank(method="dense").to_numpy())
    readings.sort(key=lambda times: (np.isnan(times).sum(), (np.diff(times) < 0).sum()))
    best, *others = readings or [np.full(len(words), np.nan)]
    rivals = [times for times in others if np.isnan(times).sum() == np.isnan(best).sum()]
    may_lack_a_year = not has_year and len(re.findall(r"\d+", sample)) == 1  # As Dec-30 may.
    agree = all(np.array_equal(times, best, equal_nan=True) for times in rivals)
    return best, agree and not may_lack_a_year


def moves(clocks: list[Clock], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """From each of some rows to the next: 1 where time goes on, −1 where it goes back, else 0."""
    found = np.int8(0)
    for clock in clocks:
        times = clock.times[rows]
        own = (times[1:] > times[:-1]).astype(np.int8) - (times[1:] < times[:-1])
        found = np.where(found == 0, own, found)
    return np.asarray(found)


def row_order(
    table: Table, clocks: list[Clock], ids: np.ndarray, given: Options
) -> np.ndarray | slice:
    """The rows, sequence by sequence and in the order of their steps."""
    rows = np.argsort(ids, kind="stable") if (ids[1:] < ids[:-1]).any() else slice(None)
    if given.order == "file":
        return rows
    for clock in clocks:
        if clock.dated and clock.kind and clock.certain and np.isnan(clock.times).all():
            raise _unreadable(table, clock)
    if not (clocks := [clock for clock in clocks if not np.isnan(clock.times).all()]):
        if given.order:
            raise Fault("no column holds times that can be read. Name one `time`, or drop --order.")
        return rows

    within = ids[rows][1:] == ids[rows][:-1]
    together = moves(clocks, rows)[within]
    back = [clock for clock in clocks if (moves([clock], rows)[within] < 0).any()]
    rising = [clock for clock in clocks if (moves([clock], rows)[within] > 0).all()]
    if (together >= 0).all() and all(clock.cycles for clock in back):
        return rows
    if rising and not given.order and not any(clock.dated and clock.kind for clock in back):
        return rows  # One column confirms the file's order, so the others are measurements.

    for clock in clocks:
        if np.isnan(clock.times).any() or not clock.certain:
            raise _unreadable(table, clock)
    by_time = np.lexsort([*(clock.times for clock in reversed(clocks)), ids])
    are_distinct = moves(clocks, by_time)[within].all()
    is_opposed = not all(clock.cycles for clock in rising)
    settles = _settles(clocks[0], together, ids[rows][1:][within])
    if given.order or (settles and are_distinct and not is_opposed):
        return by_time
    if given.join and not are_distinct:
        return rows
    first = np.flatnonzero(within & (moves(back[:1], rows) < 0))[0] + 1
    raise Fault(
        f"the column {shown(table.names[back[0].place])} goes back. If a new sequence begins, name "
        f"the column that says so with --sequence-column. {_CHOOSE}",
        int(table.lines()[rows][first]),
    )


def _settles(slowest: Clock, steps: np.ndarray, ids: np.ndarray) -> bool:
    """Whether times that go back at some `steps` can only mean that the rows are out of order."""
    turns = np.bincount(ids[steps < 0], minlength=1).max()
    if slowest.dated:
        return bool(slowest.kind and turns)
    # Numbers that go back once may wrap around, as at midnight, and a date may be 31012024.
    is_shuffled = turns > 1 and slowest.kind != "date"
    return slowest.kind in names.SETTLING and bool(is_shuffled or (steps < 0).all())


def _unreadable(table: Table, clock: Clock) -> Fault:
    unread = np.isnan(clock.times)
    return Fault(
        f"the times in {shown(table.names[clock.place])} cannot all be read in one way, so their "
        "order is not known. Fill them in, with dates like 2024-01-31, or give --order file.",
        int(table.lines()[unread.argmax()]) if unread.any() else None,
    )


def column_order(header: list[str], steps: list[int], order: Order) -> list[int]:
    """The steps of a wide table. Only those that are numbered alike can change places."""
    patterns = [names.pattern(header[place]) for place in steps]
    pattern = statistics.mode(list(filter(None, patterns)) or [None])
    family = [place for place, own in zip(steps, patterns, strict=True) if own == pattern]
    labels = [header[place] for place in family]
    if order == "file" or not pattern:
        return steps
    if dated := names.DATE.match(labels[0]):
        keys, certain = _dates(pl.Series(labels), labels[0])
        keys = keys.tolist()
    else:  # In `t-2` the dash may be a minus sign, and `d1h23` may be followed by `d2h0` or `d1h0`.
        keys = [list(map(float, re.findall(r"\d+(?:\.\d+)?", label))) for label in labels]
        certain = "-#" not in pattern
    by_time = [family[i] for i in sorted(range(len(family)), key=keys.__getitem__)]
    sorted_as_text = labels == sorted(labels) and not dated and certain
    if by_time == family or not (dated or sorted_as_text or (certain and len(keys[0]) == 1)):
        return steps
    if not (sorted_as_text or (order and certain)):
        choose = _CHOOSE if certain else "Write dates like 2024-01-31, or give --order file."
        raise Fault(f"the columns {listed(labels)} are not in the order of their times. {choose}")
    moved = dict(zip(family, by_time, strict=True))
    return [moved.get(place, place) for place in steps]
