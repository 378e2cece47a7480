"""A model as a folder of CSV matrices, with or without names on their rows and columns."""

import re
from pathlib import Path
from typing import Any

from linmem.files import cells, families, text, trees
from linmem.files.cells import counting
from linmem.files.keys import as_number, meaning
from linmem.files.text import Fault
from linmem.model.checks import ROUNDING

_MOST_BYTES = 32_000_000


def from_folder(folder: Path) -> dict[str, Any]:
    """Each table is the value of the key that its file is named for."""
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in (".csv", ".tsv", ".txt")]
    if not any(meaning(path.stem) == "transition" for path in paths):
        raise Fault("this is a folder, with no transition.csv and emission.csv in it. Give a file.")
    found, has_symbols = [], any(meaning(path.stem) == "emission" for path in paths)
    for path in paths:
        with text.naming(path.name):
            key = meaning(path.stem) or (None if has_symbols else families.meaning(path.stem))
            found.append((path.stem, _value(path, key) if key else ""))
    return trees.mapping(found)


def _value(path: Path, key: str) -> Any:
    """A list of names, or rows of numbers; dictionaries, where rows or columns have names."""
    lines = text.decoded(text.contents(path, _MOST_BYTES)).split("\n")
    lines = [line.rstrip(" \t,;") for line in lines if not line.startswith("#")]
    if not (lines := list(filter(None, lines))):
        raise Fault("the file is blank. Fill it or remove it.")
    mark = cells.separator(lines)
    if key in families.PARAMETERS:
        return _parameters([list(map(_dotted, cells.split(line, mark))) for line in lines])
    if key not in ("transition", "emission", "initial"):
        mark = "," if mark == " " and len(lines) > 1 else mark  # A name may have spaces in it.
        found = [cell for line in lines for cell in cells.split(line, mark)]
        return found[0] if key in ("transition_first", "covariance_type", "family") else found
    if key == "initial" and len(lines) > 1 and _sums_to_one(list(map(_dotted, lines))):
        return list(map(_dotted, lines))  # One column, whose commas are decimal points.
    rows = [list(map(_dotted, cells.split(line, mark))) for line in lines]
    if rows[0][-1] in (f"V{len(rows[-1]) - 1}", "x") and rows[-1][0] == str(len(rows) - 1):
        rows = [row[1:] for row in rows[1:]] or rows  # R numbers what has no names.
    header, rows = (rows[0], rows[1:]) if _has_header(rows) else ([], rows)
    labels = [row[0] for row in rows] if _has_labels(header, rows, key) else []
    rows = [row[1:] for row in rows] if labels else rows
    header = header[-len(rows[0]) :]
    if key == "initial" and (len(rows) > 1 or not header):
        numbers = [cell for row in rows for cell in row]
        return _named(labels if len(labels) == len(numbers) else [], numbers)
    if header and any(len(row) != len(header) for row in rows):
        raise Fault(f"not every row has {len(header)} numbers, as its header says. Mend it.")
    values = [_named(header if header != counting(len(header)) else [], row) for row in rows]
    return values[0] if key == "initial" else _named(labels, values)


def _parameters(rows: list[list[str]]) -> Any:
    """Means, variances or rates. Any number could be one, so only names are taken for labels."""
    has_header = len(rows) > 1 and (not rows[0][0] or all(map(_is_name, rows[0])))
    header, rows = (rows[0], rows[1:]) if has_header else ([], rows)
    has_labels = header[:1] == [""] or all(_is_name(row[0]) for row in rows)
    labels = [row[0] for row in rows] if has_labels else []
    rows = [row[1:] for row in rows] if has_labels else rows
    header = header[-len(rows[0]) :]
    if header and any(len(row) != len(header) for row in rows):
        raise Fault(f"not every row has {len(header)} numbers, as its header says. Mend it.")
    values = [_named(header if header != counting(len(header)) else [], row) for row in rows]
    if len(values) == 1 and not labels:
        return values[0]  # The states lie along its one row.
    return _named(labels if labels != counting(len(labels)) else [], values)


def _has_header(rows: list[list[str]]) -> bool:
    """Whether the first row ends in a name, or is whole numbers that cannot be probabilities."""
    (corner, *rest), below = rows[0], rows[1:]
    if not below or not corner or _is_name(rows[0][-1]):
        return bool(below) and _is_name(corner)
    numbers = rest if _is_name(corner) else rows[0]
    are_labels = all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers)
    are_shares_below = all((as_number(cell) or 0) <= 1 for row in below for cell in row[1:])
    heads_numbers = _is_name(corner) and not any(_is_name(row[0]) for row in below)
    return are_labels and are_shares_below and (heads_numbers or not _sums_to_one(numbers))


def _has_labels(header: list[str], rows: list[list[str]], key: str) -> bool:
    """Whether the first column is of names, or of numbers without which the rest sum to 1."""
    if header[:1] == [""] or len(header) == len(rows[0]) - 1 > 0:
        return True
    if all(_is_name(row[0]) for row in rows):
        return True
    rest = [[row[-1] for row in rows]] if key == "initial" else [row[1:] for row in rows]
    is_numbered = all(row[0].isdecimal() for row in rows) and len({r[0] for r in rows}) == len(rows)
    return is_numbered and len(rows) > 1 and len(rows[0]) > 1 and all(map(_sums_to_one, rest))


def _named(names: list[str], values: list) -> Any:
    return trees.mapping(zip(names, values, strict=True)) if names else values


def _dotted(cell: str) -> str:
    return re.sub(r"^(\d+),(\d+([eE][+-]?\d+| ?%)?)$", r"\1.\2", cell)


def _is_name(cell: str) -> bool:
    return as_number(cell) is None


def _sums_to_one(row: list[str]) -> bool:
    numbers = [as_number(cell) for cell in row]
    return None not in numbers and abs(sum(filter(None, numbers)) - 1) <= ROUNDING
