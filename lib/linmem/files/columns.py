"""Which columns hold the observations, where no alphabet of symbols can point them out.

Almost any column may hold numbers. So a column is passed over only if it is plainly an id, a time,
the row's number or text, and what remains must be exactly what the model takes.
"""

import re

import numpy as np

from linmem.files import names
from linmem.files.grid import Table
from linmem.files.numbers import Numbers, has_a_number
from linmem.files.options import Options
from linmem.files.text import Fault, listed, shown


def observed_columns(
    table: Table, free: list[int], numbers: Numbers, given: Options
) -> tuple[list[int], bool]:
    """The places of the observations among the `free` columns, and whether they are steps.

    If `numbers` has no shape, there is no model, and a column of words may be the observations too.
    """
    header = table.names
    if by_name := _named_by_the_model(header, numbers):
        return by_name, False
    found = [place for place in free if not _is_a_label(table, place)]
    if given.wide:
        return [place for place in found if place > 0 or _holds_numbers(table, place)], True
    if len(found) > numbers.width:
        may_hold = _is_filled if numbers.shape is None else _holds_numbers
        found = [place for place in found if may_hold(table, place)]
    if not numbers.is_vector:
        found = [place for place in found if names.role(header[place]) == "symbol"] or found
        if _are_steps([header[place] for place in found]):
            return found, True
    if len(found) != numbers.width:
        raise Fault(_which(header, found, numbers))
    return found, False


def _named_by_the_model(header: list[str], numbers: Numbers) -> list[int]:
    """The places of the columns that the model names, in its order, if the header has any."""
    places = {name.lower(): place for place, name in enumerate(header)}
    absent = [name for name in numbers.columns if name.lower() not in places]
    if len(absent) == len(numbers.columns):
        return []
    if absent:
        raise Fault(
            f"the model is for the columns {listed(numbers.columns)}, and there is no "
            f"{shown(absent[0])}. Give the columns in the model's order, as in --column A,B."
        )
    return [places[name.lower()] for name in numbers.columns]


def _holds_numbers(table: Table, place: int) -> bool:
    return any(has_a_number(block.columns([place])) for block in table.blocks)


def _is_filled(table: Table, place: int) -> bool:
    return any(
        (block.columns([place]).words.str.strip_chars() != "").any() for block in table.blocks
    )


def _is_a_label(table: Table, place: int) -> bool:
    """Whether a column holds ids, times or the numbers of the rows."""
    name, first = table.names[place], table.blocks[0].columns([place])
    words = first.words[:100].str.strip_chars().to_list()
    sample = next((word for word in words if re.search(r"\d", word)), "")
    if names.names_an_id(name) or names.DATE.match(sample) or re.match(r"\d\d?:\d\d", sample):
        return True
    if names.clock(name) in ("position", "k"):  # These may be measurements.
        return all(map(str.isdecimal, words))
    if names.clock(name):
        return True
    if not any(table.names) or not (names.numbers_the_rows(name) or names.role(name) == "symbol"):
        return False
    # A column named `n` or `observation` may hold the data, unless it counts up.
    counts_up = all(map(str.isdecimal, words)) and (np.diff(list(map(float, words))) == 1).all()
    is_an_index = place == 0 and name.lower() in ("", "unnamed: 0")
    return is_an_index or bool(counts_up and len(first.words) == len(first.codes) > 2)


def _are_steps(header: list[str]) -> bool:
    """Whether columns are named like `t1` and `t2`, or `Nov 2023` and `Dec 2023`."""
    pattern, *others = {names.pattern(name) for name in header} or {None}
    if len(header) < 2 or others or pattern is None:
        return False
    return bool(names.clock(pattern.replace("#", "")) or names.DATE.match(header[0]))


def _which(header: list[str], found: list[int], numbers: Numbers) -> str:
    labels = [name or place + 1 for place, name in enumerate(header)]
    candidates = listed(labels[place] for place in found)
    if numbers.is_vector:
        there = f"these columns could hold them: {candidates}" if found else "no column holds them"
        return (
            f"the model takes {numbers.width} numbers at each step, and {there}. Name "
            f"{numbers.width} of {listed(labels)} in the model's order, as in --column A,B."
        )
    if not found:
        return (
            f"none of the columns {listed(labels)} seems to hold {numbers.kind or 'observations'}: "
            "each holds ids, times or text. Name the right one with --column."
        )
    several = ", or several that form a vector with --column A,B" if numbers.shape is None else ""
    advice = "If each row is a sequence, give --wide."
    if not any(header):
        advice += " If the lines are one sequence, give --join."
        advice += " If a comma begins a fraction, give --decimal comma." * (len(header) == 2)
    return (
        f"the columns {candidates} could each hold the observations. Choose one with "
        f"--column{several}. {advice}"
    )
