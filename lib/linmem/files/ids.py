"""Which column of a long table says which sequence a row belongs to."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from linmem.files import names
from linmem.files.grid import Table
from linmem.files.options import Options
from linmem.files.order import Clock, moves
from linmem.files.text import Fault, listed, shown

_CHOOSE = "Choose with --sequence-column, or read one sequence with --join."


def find_id_column(table: Table, free: list[int], clocks: list[Clock], symbol: int) -> int | None:
    """One that is named like an id and repeats, or that tells apart the rows which share a time."""
    header = table.names
    named = {i: table.labels(i)[1] for i in free if names.names_an_id(header[i])}
    found = {i: ids for i, ids in named.items() if 1 < _count(ids) < len(ids)}
    taken = {*named, *(clock.place for clock in clocks)}
    others = [i for i in free if i not in taken and not names.names_a_state(header[i])]
    # Words like `Mon` cannot be put in order, but they too can be the same in two rows.
    clocks = [_or_labels(table, clock) for clock in clocks] if others else []
    restarting = [[clock] for clock in clocks if not clock.cycles and (moves([clock]) < 0).any()]
    for times in filter(None, [clocks, *restarting]):
        if not any(_tells_apart(ids, times) for ids in [None, *found.values()]):
            found |= {i: ids for i, ids in _repeating(table, others) if _tells_apart(ids, times)}

    if len({ids.astype(int).tobytes() for ids in found.values()}) > 1:
        columns = listed(header[i] for i in sorted(found))
        raise Fault(f"the columns {columns} could each name the sequences. {_CHOOSE}")
    if found:
        place, ids = next(iter(found.items()))
        if np.count_nonzero(np.bincount(ids) == 1) > 2 + _count(ids) / 2:
            raise Fault(f"most names in {shown(header[place])} have only one row. {_CHOOSE}")
        return place
    for place, ids in named.items():
        if _count(ids) > 1 and names.names_a_subject(header[place]):
            raise Fault(f"every name in {shown(header[place])} has only one row. {_CHOOSE}")
    steps = moves(clocks)
    if not ((steps > 0).all() or (steps < 0).all()):  # Time does not show that it is one sequence.
        for place, ids in _repeating(
            table, others if clocks else [i for i in others if i < symbol]
        ):
            is_in_stretches = (ids[1:] >= ids[:-1]).all()
            if is_in_stretches or (clocks and not steps.all()):
                raise Fault(f"the column {shown(header[place])} may name the sequences. {_CHOOSE}")
    return next((place for place, ids in named.items() if _count(ids) == 1 < len(ids)), None)


def _repeating(table: Table, places: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """The columns that have several values, with two rows or more to a value on average."""
    for place in places:
        ids = table.labels(place)[1]
        if 1 < _count(ids) <= len(ids) / 2:
            yield place, ids


def _count(ids: np.ndarray) -> int:
    return int(ids.max()) + 1


def _or_labels(table: Table, clock: Clock) -> Clock:
    is_read = not np.isnan(clock.times).any()
    return clock if is_read else clock._replace(times=table.labels(clock.place)[1])


def _tells_apart(ids: np.ndarray | None, clocks: list[Clock]) -> bool:
    """Whether no two rows have both the same id and the same time."""
    keys = clocks if ids is None else [Clock(-1, None, ids), *clocks]
    if (moves(keys) > 0).all():
        return True
    return bool(moves(keys, np.lexsort([key.times for key in reversed(keys)])).all())


def read_ids(table: Table, place: int, given: Options) -> tuple[list[str], np.ndarray]:
    """The sequences' names, and each row's place among them."""
    words, codes = table.labels(place)
    titles: dict[str, int] = {}  # An accent may be one character or two, and the name is the same.
    same = [titles.setdefault(unicodedata.normalize("NFC", word), len(titles)) for word in words]
    ids = np.array(same, codes.dtype)[codes]
    if "" in titles:
        raise Fault(
            "the `sequence` cell is empty. Fill it in on every row, choose another column with "
            "--sequence-column, or read one sequence with --join.",
            table.lines()[np.argmax(ids == titles[""])],
        )
    alike: dict[str, str] = {}
    for title in titles:
        plain = unicodedata.normalize("NFKC", title).casefold().rstrip(".,")
        if (other := alike.setdefault(plain, title)) != title and given.sequence_column is None:
            raise Fault(
                f"{shown(title)} may be a slip for {shown(other)}. Mend it or, if they are two "
                "sequences, name their column with --sequence-column.",
                table.lines()[np.argmax(ids == titles[title])],
            )
    return list(titles), ids
