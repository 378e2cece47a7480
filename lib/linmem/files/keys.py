"""From a file's keys and values, in their usual spellings and layouts, to a model."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from linmem.files import families, trees
from linmem.files.axes import by_column, by_state, depth, in_order
from linmem.files.text import MOST_NUMBERS, NUMBER, Fault, listed, note, shown
from linmem.model import checks
from linmem.model.emissions import Emission
from linmem.model.hmm import FIT_ONE, HMM

WANTED = (
    "Give a JSON, YAML, .npz or .mat file with the keys `transition` and `emission` (or `means` "
    f"and `covars`, or `lambdas`), a folder of such CSV files, or a .POMDP file. {FIT_ONE}"
)
_CALL_THEM = (
    "At the file's top level, give `transition`, and say what the states emit: `emission` for "
    "symbols, `means` and `covars` for Gaussian measurements, or `lambdas` for Poisson counts."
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
    if inner := families.at_the_top(content.get(spelled.get("emission"))):
        del content[spelled.pop("emission")]
        content = trees.mapping([*content.items(), *inner.items()])
    found: dict[str, Any] = {key: content[given] for key, given in spelled.items()}
    if "emission" not in found and "transition" in found:
        spelled |= families.spellings(content)
    has_family = not spelled.keys().isdisjoint(families.PARAMETERS)
    if has_family and "symbols" in found:  # They may be the names of stocks, or the data itself.
        del found["symbols"], spelled["symbols"]
    for key in ["transition"] if has_family else ["transition", "emission"]:
        if key not in found:
            raise Fault(
                f"there is no `{key}` among its keys, which are {listed(content)}. {_CALL_THEM}"
            )
    found |= {key: _names(key, found[key]) for key in _NAMED if key in found}
    found = in_order(found)
    found |= {k: _numbers(k, found[k]) for k in ("transition", "emission", "initial") if k in found}
    if "transition_first" in found:
        found["transition_first"] = _flag("transition_first", found["transition_first"])
    is_dynamax = spelled.get("emission", "").lower().rstrip("_") == "emission_probs"
    if is_dynamax and "actions" not in found and depth(found["transition"]) == 2:
        found["emission"] = list(map(_one_channel, found["emission"]))
    if has_family:
        own = {key: content[given] for key, given in spelled.items() if key not in _SPELLINGS}
        found["emission"] = _family(own, found)
    if others := [k for k in content if k not in spelled.values() and k.lower() not in _REMARKS]:
        for key in others:
            _refuse_if_it_matters(key, content[key], found)
        note(f"These keys of the model are not used: {listed(others)}.")
    hmm = HMM(**found)
    if sum(map(np.size, jax.tree.leaves(hmm))) > MOST_NUMBERS:  # With a matrix for each action.
        raise Fault(f"its matrices hold more than {MOST_NUMBERS:,} numbers, which is the limit.")
    if "initial" not in found:
        note("The model has no `initial`, so it starts from its stationary distribution.")
    return hmm


def _family(own: dict[str, Any], model: dict[str, Any]) -> Emission:
    """Gaussian or Poisson emissions from their `own` keys, for the rest of a model."""
    if depth(own.get("columns")) == 1:
        own["columns"] = _names("columns", own["columns"])
    else:  # It may be their number.
        own.pop("columns", None)
    for key in [key for key in families.PARAMETERS if key in own]:
        rows = by_column(key, by_state(key, own[key], model), own)
        own[key] = checks.numbers(key, _numbers(key, rows if depth(rows) else [str(rows)]))
    return families.emission_from(own, checks.numbers("transition", model["transition"]).shape[-1])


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
    return spelled


def _refuse_if_it_matters(key: str, value: Any, found: dict[str, Any]) -> None:
    """A key that is not known may be ignored only if it cannot be one that the model lacks."""
    for near in difflib.get_close_matches(key.lower()[:40], _NEAR, 1, 0.85):
        has_its_form = depth(value) or near == "transition_first"
        if meaning(near) not in found and has_its_form and not meaning(key):
            raise Fault(f"the key {shown(key)} is not known. Did you mean {near!r}?")
    rows = found["transition"]
    count = len(rows[0] if depth(rows) > 1 else rows)
    is_a_name = not depth(value) and str(value) in found.get("states", ())
    is_a_state = is_a_name or (not depth(value) and str(value) in map(str, range(count + 1)))
    is_named_so = re.search(r"(?i)init|start|first|begin", key) and "prior" not in key
    could_start = is_named_so and is_a_state
    if "initial" not in found:
        entries = list(value.values() if isinstance(value, dict) else value) if depth(value) else []
        is_a_row = depth(value) == 1 and len(entries) == count and all(map(_is_a_share, entries))
        has_its_form = is_a_state or depth(value) or re.search(r"(?i)state|dist|prob", key)
        could_start = (is_named_so and has_its_form) or is_a_row
        could_start = could_start or (is_a_name and not str(value).isdigit())
    if could_start:
        example = f"{{{value}: 1}}" if is_a_name else "[1, 0, ...]"
        raise Fault(
            f"the key {shown(key)} is not known, and may say where the chain starts. Write that as "
            f"`initial: {example}`, with a probability for each state, and remove this key."
        )


def _is_a_share(entry: Any) -> bool:
    return (number := as_number(str(entry))) is not None and 0 <= number <= 1


def as_number(text: str) -> float | None:
    """The value of `0.25`, `1e-3`, `1/4` or `25%`. None for any other text."""
    parts = [part.strip() for part in re.sub(r"%\s*$", "/100", text).split("/")]
    if len(parts) <= 2 and all(map(NUMBER.fullmatch, parts)) and 0 not in map(float, parts[1:]):
        return float(parts[0]) / float(parts[1] if len(parts) == 2 else 1)
    return None


def _could_be(key: str, given: str, value: Any) -> bool:
    """Whether an entry is this key's. Beside a model, `T` may be a length and `states` a path."""
    if (rank := _rank(given, key)) is None:
        return False
    may_be_data = rank > 0 or isinstance(value, np.ndarray) or given.lower() == "observations"
    if key in _NAMED and may_be_data and depth(value) == 1:
        return len(set(map(str, value))) == len(value)
    return rank == 0 or depth(value) >= (2 if key in ("transition", "emission") else 1)


def _one_channel(row: Any) -> Any:
    """dynamax's emissions have an axis of channels, which is not one of actions."""
    if depth(row) == 2 and len(row) > 1:
        raise Fault(
            f"emission_probs has {len(row)} channels, and linmem takes one symbol a step. Make "
            "each combination a symbol. If that axis is of actions, name the key `emission`."
        )
    return row[0] if depth(row) == 2 else row


def _numbers(where: str, value: Any, level: int = 0) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim:
        if value.size > MOST_NUMBERS:
            raise Fault(f"{where} has more than {MOST_NUMBERS:,} numbers, which is the limit.")
        return value
    if isinstance(value, list) and level < 3:
        return [_numbers(f"{where}[{i}]", item, level + 1) for i, item in enumerate(value)]
    if isinstance(value, str) and level and (number := as_number(value)) is not None:
        return number
    kinds = {dict: "a mapping", list: "nested too deep", np.ndarray: "not an array of numbers"}
    wanted = "a number like 0.25, 1e-3 or 1/6" if level > 1 else "lists of numbers"
    row = re.sub(r"\[(\d+)\]\[(\d+)\]$", r" row \1, entry \2", where)
    raise Fault(f"{row} is {kinds.get(type(value)) or shown(value)}. Give {wanted}.")


def _names(key: str, value: Any) -> list[str]:
    if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= MOST_NUMBERS // 20:
        value = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in value]
    if not isinstance(value, list) or not all(isinstance(x, str) and x for x in value):
        raise Fault(f"{key} must be a list of names, none empty. Give one, or leave it out.")
    return [(name.strip() or name).encode(errors="replace").decode() for name in value]


def _flag(key: str, value: Any) -> bool:
    word = "" if isinstance(value, list | dict) else str(value).lower()
    if word not in ("true", "false", "1", "0"):  # MATLAB saves a logical as a number.
        raise Fault(f"{key} is neither true nor false. Give one of those.")
    return word in ("true", "1")
