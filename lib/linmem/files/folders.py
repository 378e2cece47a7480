"""A model as a folder of CSV matrices, with or without names on their rows and columns."""

import csv
import re
from pathlib import Path
from typing import Any

from linmem.files import text, trees
from linmem.files.headers import counting
from linmem.files.keys import meaning
from linmem.files.text import NUMBER, Fault

_MOST_BYTES = 32_000_000


def from_folder(folder: Path) -> dict[str, Any]:
    """Each table is the value of the key that its file is named for."""
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in (".csv", ".tsv", ".txt")]
    if not any(meaning(path.stem) == "transition" for path in paths):
        raise Fault("this is a folder, with no transition.csv and emission.csv in it. Give a file.")
    found = []
    for path in paths:
        with text.naming(path.name):
            found.append((path.stem, _table(path, key) if (key := meaning(path.stem)) else ""))
    return trees.mapping(found)


def _table(path: Path, key: str) -> Any:
    """Rows of cells or, if its rows or columns have names, a dictionary by them."""
    lines = text.decoded(text.contents(path, _MOST_BYTES)).splitlines()
    lines = [line.rstrip(" \t,;") for line in lines if not line.startswith("#")]
    if not (lines := list(filter(None, lines))):
        raise Fault("the file is blank. Fill it or remove it.")
    has_numbers = key in ("transition", "emission", "initial")
    otherwise = " " if has_numbers or len(lines) == 1 else ","  # A name may have spaces in it.
    separator = next((mark for mark in ";\t," if mark in lines[-1]), otherwise)
    try:
        reader = csv.reader(
            (x.strip(" ") for x in lines), delimiter=separator, skipinitialspace=True
        )
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise Fault(f"this is not valid CSV ({error}). Check its quotes.") from None
    if not has_numbers:
        return [cell for row in rows for cell in row]
    if rows[0][-1] in (f"V{len(rows[-1]) - 1}", "x") and rows[-1][0] == str(len(rows) - 1):
        rows = [row[1:] for row in rows[1:]] or rows  # R numbers what has no names.
    rows = [[re.sub(r"^(\d+),(\d+)$", r"\1.\2", cell) for cell in row] for row in rows]
    # pandas numbers the columns from 0. Two of them look like a row of probabilities, and then the
    # row too many is refused.
    counted = rows[0] == counting(len(rows[0])) and len(rows[0]) != 2
    is_named = not rows[0][0] or (_is_name(rows[0][0]) and _is_name(rows[0][-1]))
    is_header = len(rows) > 1 and (counted or is_named)
    header, rows = (rows[0], rows[1:]) if is_header else ([], rows)
    labeled = (
        header[:1] == [""]
        or len(header) == len(rows[0]) - 1 > 0
        or all(_is_name(r[0]) for r in rows if r)
    )
    names, rows = ([row[0] for row in rows], [row[1:] for row in rows]) if labeled else ([], rows)
    header = header[-len(rows[0]) :] if not counted else []
    if key == "initial" and (len(rows) > 1 or not header):
        cells = [cell for row in rows for cell in row]
        return trees.mapping(zip(names, cells, strict=True)) if len(names) == len(cells) else cells
    if header and any(len(row) != len(header) for row in rows):
        raise Fault(f"not every row has {len(header)} numbers, as its header says. Mend it.")
    values = [trees.mapping(zip(header, row, strict=True)) if header else row for row in rows]
    return (
        values[0]
        if key == "initial"
        else trees.mapping(zip(names, values, strict=True))
        if names
        else values
    )


def _is_name(cell: str) -> bool:
    return not all(map(NUMBER.fullmatch, cell.split("/")))
