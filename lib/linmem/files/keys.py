"""From a file's keys and values, in their usual spellings and layouts, to a model."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from linmem.files.text import MOST_NUMBERS, NUMBER, Fault, listed, note, shown
from linmem.model.hmm import FIT_ONE, HMM

WANTED = (
    "Give a JSON, YAML, .npz or .mat file with `transition` and `emission`, a folder of such CSV "
    f"files, or a .POMDP file. {FIT_ONE}"
)
_OF = "(p|probs?|probability|probabilities|mat|matrix|dist|distribution|vector|model)"
# For each key: its plainest spellings, which come before all others; other usual ones; and letters.
_SPELLINGS = {
    "transition": (
        "transitions?|transmat|transitionmatrix", f"(state)?trans(itions?)?{_OF}?|tpm|(est)?tr",
        "a|t|p",
    ),
    "emission": (
        "emissions?|emissionprobs?",
        f"(est)?(emis|emit|emissions?){_OF}?|(obs|observation|output){_OF}|este",
        "b|e|o",
    ),
    "initial": (
        "initial|start|startprob|initialprobs",
        f"(init|initial|start|starting|priors?)(state)?{_OF}?|pi0?|p0|π",
    ),
    "symbols": ("symbols|observations", "alphabet|vocab(ulary)?|(symbol|observation)names"),
    "states": ("states", "statenames|hiddenstates"),
    "actions": ("actions", "actionnames"),
    "transition_first": ("transitionfirst",),
}  # fmt: skip
_NEAR = [*_SPELLINGS, "transmat", "emissionprob", "startprob", "observations", "start"]
_NULL = (None, "null")
_NAMED = ("states", "symbols", "actions")
_REMARKS = ("name", "title", "description", "comment")


def meaning(given: str) -> str | None:
    """The key that a spelling stands for."""
    return next((key for key in _SPELLINGS if _rank(given, key) is not None), None)


def _rank(given: str, key: str) -> int | None:
    plain = re.sub(r"[\W_]", "", given.lower())
    return next((i for i, kind in enumerate(_SPELLINGS[key]) if re.fullmatch(kind, plain)), None)


def from_mapping(content: Any) -> HMM:
    """The model that a tree of text and arrays describes."""
    if not isinstance(content, Mapping):
        raise Fault(f"this does not look like a model. {WANTED}")
    content = {k: v for k, v in content.items() if not (isinstance(v, str | None) and v in _NULL)}
    spelled = _spellings(content)
    found = {key: content[given] for key, given in spelled.items()}
    for key in "transition", "emission":
        if key not in found:
            raise Fault(f"there is no `{key}` at its top level. {WANTED}")
    if others := [k for k in content if k not in spelled.values() and k.lower() not in _REMARKS]:
        note(f"These keys of the model are not used: {listed(others)}.")

    found |= {key: _names(key, found[key]) for key in _NAMED if key in found}
    has_order, unnamed = "states" in found, []
    for key, last in ("transition", "states"), ("emission", "symbols"), ("initial", "states"):
        if key in found:
            unnamed += [] if isinstance(found[key], dict) else [key]
            found[key] = _numbers(key, _in_order(key, found[key], last, found))
    if unnamed and not has_order and not "".join(found.get("states", "0")).isdigit():
        note(
            f"`{unnamed[0]}` names no states, so they were taken in the order "
            f"{listed(found['states'])}. To set the order, list them in `states`."
        )
    if "transition_first" in found:
        found["transition_first"] = _flag("transition_first", found["transition_first"])
    is_dynamax = spelled["emission"].lower().rstrip("_") == "emission_probs"
    if is_dynamax and "actions" not in found and _depth(found["transition"]) == 2:
        found["emission"] = list(map(_one_channel, found["emission"]))
    hmm = HMM(**found)
    if hmm.transition.size + hmm.emission.size > MOST_NUMBERS:  # With a matrix for each action.
        raise Fault(f"its matrices hold more than {MOST_NUMBERS:,} numbers, which is the limit.")
    if "initial" not in found:
        note("The model has no `initial`, so it starts from its stationary distribution.")
    return hmm


def _spellings(content: Mapping) -> dict[str, str]:
    """How the file spells each key that it has."""
    spelled = {}
    for key in _SPELLINGS:
        found = [given for given, value in content.items() if _could_be(key, given, value)]
        found = [given for given in found if _rank(given, key) == 0] or found
        if len(found) > 1:
            raise Fault(f"{shown(found[0])} and {shown(found[1])} mean the same. Keep one.")
        if found:
            spelled[key] = found[0]
    for given in [given for given in content if not meaning(given)]:
        for near in difflib.get_close_matches(given.lower()[:40], _NEAR, 1, 0.7):
            has_its_form = _depth(content[given]) or near == "transition_first"
            if meaning(near) not in spelled and has_its_form:
                raise Fault(f"the key {shown(given)} is not known. Did you mean {near!r}?")
    return spelled


def _could_be(key: str, given: str, value: Any) -> bool:
    """Whether an entry is this key's. Beside a model, `T` may be a length and `states` a path."""
    if (rank := _rank(given, key)) is None:
        return False
    depth = _depth(value)
    may_be_data = rank > 0 or isinstance(value, np.ndarray) or given.lower() == "observations"
    if key in _NAMED and may_be_data and depth == 1:
        return len(set(map(str, value))) == len(value)
    return rank == 0 or depth >= (2 if key in ("transition", "emission") else 1)


def _depth(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + _depth(next(iter(value.values() if isinstance(value, dict) else value), ""))
    return np.ndim(value)


def _in_order(key: str, value: Any, last: str, found: dict[str, Any]) -> Any:
    """Dictionaries by name as lists, with 0 for a number that is left out.

    Names that `found` lacks are added to it, in the order in which they first appear, or in
    their own if they are numbers.
    """
    if (depth := _depth(value)) > 3:
        return value
    axes, level = ["actions", "states", last][3 - depth :], [value]
    for axis in axes:
        names = list(dict.fromkeys(name for x in level if isinstance(x, dict) for name in x))
        names = sorted(names, key=float) if all(map(str.isdecimal, names)) else names
        known = found.setdefault(axis, names) if names else []
        if strangers := set(names) - set(known):
            raise Fault(f"{key} names {shown(min(strangers))}, but the {axis} are {listed(known)}.")
        level = [
            y
            for x in level
            if isinstance(x, dict | list)
            for y in (x.values() if isinstance(x, dict) else x)
        ]
    if np.prod([len(found.get(axis, [1])) for axis in axes], dtype=float) > MOST_NUMBERS:
        raise Fault(f"{key} has more than {MOST_NUMBERS:,} numbers, which is the limit.")

    def ordered(part: Any, axes: list[str]) -> Any:
        if not axes or not isinstance(part, dict | list):
            return part
        if isinstance(part, list):
            return [ordered(item, axes[1:]) for item in part]
        if axes[1:] and (absent := [name for name in found[axes[0]] if name not in part]):
            raise Fault(f"{key} has no row for {shown(absent[0])}. Add it.")
        return [ordered(part.get(name, "0"), axes[1:]) for name in found[axes[0]]]

    return ordered(value, axes)


def _one_channel(row: Any) -> Any:
    """dynamax's emissions have an axis of channels, which is not one of actions."""
    if _depth(row) == 2 and len(row) > 1:
        raise Fault(
            f"emission_probs has {len(row)} channels, and linmem takes one symbol a step. Make "
            "each combination a symbol. If that axis is of actions, name the key `emission`."
        )
    return row[0] if _depth(row) == 2 else row


def _numbers(where: str, value: Any, depth: int = 0) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim:
        if value.size > MOST_NUMBERS:
            raise Fault(f"{where} has more than {MOST_NUMBERS:,} numbers, which is the limit.")
        return value
    if isinstance(value, list) and depth < 3:
        return [_numbers(f"{where}[{i}]", item, depth + 1) for i, item in enumerate(value)]
    if isinstance(value, str) and depth:
        parts = [part.strip() for part in value.split("/")]
        if len(parts) <= 2 and all(map(NUMBER.fullmatch, parts)) and 0 not in map(float, parts[1:]):
            return float(parts[0]) / float(parts[1] if len(parts) == 2 else 1)
    kinds = {dict: "a mapping", list: "nested too deep", np.ndarray: "not an array of numbers"}
    wanted = "a number like 0.25, 1e-3 or 1/6" if depth > 1 else "lists of numbers"
    row = re.sub(r"\[(\d+)\]\[(\d+)\]$", r" row \1, entry \2", where)
    raise Fault(f"{row} is {kinds.get(type(value)) or shown(value)}. Give {wanted}.")


def _names(key: str, value: Any) -> list[str]:
    if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= MOST_NUMBERS // 20:
        value = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in value]
    if not isinstance(value, list) or not all(isinstance(x, str) and x.strip() for x in value):
        raise Fault(f"{key} must be a list of names, none empty. Give one, or leave it out.")
    return [name.strip().encode(errors="replace").decode() for name in value]


def _flag(key: str, value: Any) -> bool:
    word = "" if isinstance(value, list | dict) else str(value).lower()
    if word not in ("true", "false"):
        raise Fault(f"{key} is neither true nor false. Give one of those.")
    return word == "true"
