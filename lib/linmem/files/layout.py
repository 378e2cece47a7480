"""Which columns of a table hold what: as the user says, or as its header and first rows show."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from linmem.files.alphabet import Alphabet
from linmem.files.text import NUMBER, Fault, listed, note, shown
from linmem.model.checks import MISSING

Column = str | int | None  # A name, or a place counted from 1.
_ROLES = {"symbol": "symbol", "observation": "symbol", "action": "action", "sequence": "sequence"}
_ID = re.compile(
    r"(?!.*(state|label|symbol|obs|action|item|event|time|step|row))(.*[\W_])?"
    r"(id|(seq|sequence|user|subject|subj|participant|patient|session|episode|track|trajectory)"
    r"[\W_]?(id|no|num|number|name|index|idx)?)"
)
_TIME = re.compile(r"t|k|time|time_?st[ae]m?p|step|pos|position|frame|trial|visit|hour|day|date")
_NO_ID = re.compile(r".*(state|label|day|date|week|month|year).*")


class Options(NamedTuple):
    """What the user said about a file: the arguments of `read_sequences`."""

    join: bool = False
    symbol: Column = None
    sequence: Column = None
    action: Column = None
    wide: bool = False
    header: bool | None = None


class Layout(NamedTuple):
    """Places of columns. A long table has one of `symbols`, and a wide one has one a step."""

    symbols: list[int]
    sequence: int | None
    action: int | None
    wide: bool


def role(name: str) -> str | None:
    """What a column of this name holds, if the name alone tells."""
    return _ROLES.get(name.strip().lower().removesuffix("s"))


def names_an_id(name: str) -> bool:
    """Whether a column is named like one that tells sequences apart."""
    return bool(_ID.fullmatch(name.strip().lower()))


def numbered_alike(names: Sequence[str]) -> list[int]:
    """The places of the largest family of names like t1, t2, t3, if it has two or more.

    Names with one number each are put in its order, since programs sort t10 before t2.
    """
    stems = [re.sub(r"\d+", "\0", name) if re.search(r"\d", name) else "" for name in names]
    stem, count = next(iter(Counter(filter(None, stems)).most_common(1)), ("", 0))
    places = [i for i, own in enumerate(stems) if own == stem and count > 1]
    if stem.count("\0") != 1 or "-\0" in stem:  # A date or a lag: the file's order is kept.
        return places
    return sorted(places, key=lambda i: float(re.sub(r"\D", "", names[i])))


def find_layout(
    names: list[str], rows: list[list[str]], symbols: Alphabet, given: Options
) -> Layout:
    """Raises `Fault`, naming the option that would tell, where two layouts are plausible."""
    columns = [list(column) for column in itertools.zip_longest(names, *rows, fillvalue="")]
    columns = [[cell.strip() for cell in column[1:]] for column in columns[: len(names)]]
    found = {kind: _place(names, kind, given) for kind in ("symbol", "sequence", "action")}
    chosen = [place for place in found.values() if place is not None]
    if len(set(chosen)) < len(chosen):
        raise Fault("one column was given two jobs. Give each option a column of its own.")
    free = [i for i in range(len(names)) if i not in chosen]
    plain = [name.strip().lower() for name in names]
    is_id = [names_an_id(name) or (any(plain) and not name) for name in plain]
    shares = {i: _share_of_symbols(columns[i], symbols) for i in free if not is_id[i]}
    fits = [i for i, share in shares.items() if share == 1]

    steps = numbered_alike(names)
    if given.wide or (found["symbol"] is None and set(steps) & set(fits)):
        labels = [i for i in free if i not in steps and (is_id[i] or (i == 0 and i not in fits))]
        steps = steps or [i for i in range(len(names)) if i not in labels]
        sequence = next(iter(labels[-1:]), None) if found["sequence"] is None else found["sequence"]
        return Layout([i for i in steps if i != sequence], sequence, None, True)
    if (symbol := found["symbol"]) is None:
        # A column with a few bad cells is a rival too, or a typo would change the column read.
        rivals = [i for i, x in shares.items() if x > 0.5 and not _TIME.fullmatch(plain[i])]
        if not (fits := [i for i in fits if i in rivals]) or len(rivals) > 1:
            fault = f"the columns {listed(names[i] for i in rivals)} could each hold"
            raise Fault(
                f"{fault if fits else f'none of {listed(names)} holds only'} the model's symbols. "
                "Name one with --symbol-column or, if each row is a sequence, give --wide."
            )
        free.remove(symbol := fits[0])
    clocks = [i for i in free if _TIME.fullmatch(plain[i])]
    if (sequence := found["sequence"]) is None and not given.join:
        sequence = _id_column(names, columns, free, clocks)
    ids = [""] * len(rows) if sequence is None else columns[sequence]
    if clocks and not given.join and _goes_back(columns[clocks[-1]], ids):
        note(
            f"The column {shown(names[clocks[-1]])} goes back within a sequence, whose rows were "
            "taken in the file's order. Sort them, or split them with --sequence-column."
        )
    return Layout([symbol], sequence, found["action"], False)


def _place(names: list[str], kind: str, given: Options) -> int | None:
    if (wanted := getattr(given, kind)) is None:
        taken = {str(column).lower() for column in (given.symbol, given.sequence, given.action)}
        places = [i for i, name in enumerate(names) if role(name) == kind]
        places = [i for i in places if names[i].strip().lower() not in taken]
    else:
        places = [i for i, n in enumerate(names) if n.strip().lower() == str(wanted).lower()]
        places = places if isinstance(wanted, str) else []
        places = places or [i for i in range(len(names)) if str(i + 1) == str(wanted)]
        if not places:
            raise Fault(
                f"there is no column {shown(wanted)}. Give --{kind}-column one of {listed(names)}, "
                "or a place counted from 1."
            )
    if len(places) > 1:
        raise Fault(f"more than one column could be the {kind}. Choose with --{kind}-column.")
    return places[0] if places else None


def _share_of_symbols(column: list[str], symbols: Alphabet) -> float:
    """How many of the cells that are not missing hold a symbol."""
    seen = [index for index in map(symbols.find, column) if index != MISSING]
    return 1 - seen.count(None) / len(seen) if seen else 0


def _id_column(names: list[str], columns: list, free: list[int], clocks: list[int]) -> int | None:
    """One that is named like an id, or that tells apart the rows which share a time."""
    rows = len(columns[0])
    repeating = [i for i in free if len(set(columns[i])) < rows and any(columns[i])]
    found = [i for i in repeating if names_an_id(names[i])] or [
        i
        for i, clock in itertools.product(repeating, set(clocks) & set(repeating))
        if i not in clocks
        and not _NO_ID.fullmatch(names[i].lower())
        and not _goes_back(columns[clock], columns[i])
        and len(set(zip(columns[i], columns[clock], strict=True))) == rows
        and len(set(columns[i])) <= rows / 2
    ]
    splits = {_split(columns[i]): i for i in reversed(found)}
    if len(splits) > 1:
        raise Fault(
            f"the columns {listed(names[i] for i in sorted(splits.values()))} could each name the "
            "sequences. Choose with --sequence-column, or read one sequence with --join."
        )
    return next(iter(splits.values()), None)


def _split(column: list[str]) -> tuple[int, ...]:
    seen: dict[str, int] = {}
    return tuple(seen.setdefault(cell, len(seen)) for cell in column)


def _goes_back(times: list[str], ids: list[str]) -> bool:
    last: dict[str, float] = {}
    for time, own in zip(times, ids, strict=True):
        if NUMBER.fullmatch(time):
            if float(time) < last.get(own, float(time)):
                return True
            last[own] = float(time)
    return False
