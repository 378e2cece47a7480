"""Matrices that are written as dictionaries by name, put in one order of states and symbols."""

import re
from typing import Any

import numpy as np

from linmem.files.text import MOST_NUMBERS, Fault, listed, shown

_LAST_AXES = {"transition": "states", "emission": "symbols", "initial": "states"}


def depth(value: Any) -> int:
    """How many lists or dictionaries deep a value is."""
    if isinstance(value, dict | list):
        return 1 + depth(next(iter(_items(value)), ""))
    return np.ndim(value)


def _items(value: Any) -> list:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def in_order(model: dict[str, Any]) -> dict[str, Any]:
    """The model with lists for its dictionaries, and 0 for a number that is left out.

    Names that it does not list are added, in the order in which they first appear.
    """
    model, is_listed = dict(model), "states" in model
    rows: dict[str, list[str]] = {}  # The order of each matrix's rows, where they are named.
    unnamed = []  # The keys in which states are told only by their place.
    for key in [key for key in _LAST_AXES if key in model and depth(model[key]) <= 3]:
        axes = ["actions", "states", _LAST_AXES[key]][3 - depth(model[key]) :]
        level = [model[key]]
        for place, axis in enumerate(axes):
            names = list(dict.fromkeys(n for part in level if isinstance(part, dict) for n in part))
            has_lists = not all(isinstance(part, dict) for part in level)
            is_last = place == len(axes) - 1
            if names:
                names = _in_their_order(key, axis, names, axis in model or key == "transition")
                if strangers := set(names) - set(known := model.setdefault(axis, names)):
                    stranger = shown(min(strangers))
                    raise Fault(f"{key} names {stranger}, but the {axis} are {listed(known)}.")
            if axis == "states" and names and not is_last:
                rows[key] = names
            if axis == "states" and has_lists:
                unnamed.append(key)
                if is_last and rows.get(key, model.get(axis)) != model.get(axis):
                    _refuse_two_orders(key, rows[key], model[axis])
            level = [] if is_last else [item for part in level for item in _items(part)]
        if np.prod([len(model.get(axis, [1])) for axis in axes], dtype=float) > MOST_NUMBERS:
            raise Fault(f"{key} has more than {MOST_NUMBERS:,} numbers, which is the limit.")
        model[key] = _as_lists(key, model[key], [model.get(axis, []) for axis in axes])
    if unnamed and not is_listed and len(rows) == 2 and rows["transition"] != rows["emission"]:
        _refuse_two_orders(unnamed[0], rows["transition"], rows["emission"])
    return model


def by_state(key: str, value: Any, model: dict[str, Any]) -> Any:
    """A dictionary with an entry for each state, such as its mean, as a list in the states' order.

    If the model does not name its states yet, it gets these names.
    """
    if not isinstance(value, dict) or not value:
        return value
    names = _in_their_order(key, "states", list(value), "states" in model)
    if set(names) != set(known := model.setdefault("states", names)):
        raise Fault(f"{key} names {listed(names)}, but the states are {listed(known)}.")
    return [value[name] for name in known]


def by_column(key: str, value: Any, model: dict[str, Any]) -> Any:
    """Rows that are dictionaries by the data's columns, as lists in the order of the columns.

    If the model does not name its columns yet, it gets these names.
    """
    if not isinstance(value, list) or not any(isinstance(row, dict) for row in value):
        return value
    if all(isinstance(row, dict) and len(row) == 1 for row in value):
        return [_items(row) for row in value]  # One number for each state, whatever its heading.
    known = model.setdefault("columns", next(list(row) for row in value if isinstance(row, dict)))
    if not all(isinstance(row, dict) and set(row) == set(known) for row in value):
        raise Fault(f"not every row of {key} names the columns {listed(known)}. Mend it.")
    return [[row[name] for name in known] for row in value]


def _in_their_order(key: str, axis: str, names: list[str], is_settled: bool) -> list[str]:
    """As they come, unless they were sorted as text, or are numbers that say which is which."""
    stem = names[0].rstrip("0123456789")
    if not all(re.fullmatch(rf"{re.escape(stem)}\d{{1,9}}", name) for name in names):
        return names
    numbered = sorted(names, key=lambda name: int(name[len(stem) :]))
    first, last = (int(name[len(stem) :]) for name in (numbered[0], numbered[-1]))
    counts_up = first <= 1 and last - first == len(names) - 1
    if (counts_up and names == sorted(names)) or (axis == "symbols" and not stem):
        return numbered
    if counts_up and names != numbered and axis == "states" and not is_settled:
        if key == "initial":
            return numbered
        _refuse_two_orders("transition", names, numbered)
    return names


def _refuse_two_orders(key: str, one: list[str], other: list[str]) -> None:
    raise Fault(
        f"the lists in `{key}` could be in the order {listed(one)} or {listed(other)}. Name their "
        f"entries, as in {{{one[0]}: 0.9, {one[-1]}: 0.1}}, or use one order throughout."
    )


def _as_lists(key: str, part: Any, axes: list[list[str]]) -> Any:
    if not axes or not isinstance(part, dict | list):
        return part
    if isinstance(part, list):
        return [_as_lists(key, item, axes[1:]) for item in part]
    if axes[1:] and (absent := [name for name in axes[0] if name not in part]):
        raise Fault(f"{key} has no row for {shown(absent[0])}. Add it.")
    return [_as_lists(key, part.get(name, "0"), axes[1:]) for name in axes[0]]
