"""Models from JSON, YAML, `.npz` and `.POMDP` files, and from other libraries' objects."""

import difflib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linmem.errors import InputError
from linmem.files import trees
from linmem.files.pomdp import PomdpFile
from linmem.files.text import MOST_NUMBERS, NUMBER, Fault, decoded, note, opened, shown
from linmem.model.environment import Environment
from linmem.model.hmm import HMM

_MOST_CHARACTERS = 32_000_000
_KEYS = {
    "transition": ("transitions", "transmat", "transition_matrix"),
    "emission": ("emissions", "emissionprob", "emission_probs"),
    "initial": ("start", "startprob", "initial_probs"),
    "symbols": ("observations",),
} | dict.fromkeys(["states", "actions", "transition_first"], ())
_MEANING = {spelling: key for key, others in _KEYS.items() for spelling in (key, *others)}
_NULL = (None, "null")
_NAMED = ("states", "symbols", "actions")
_REMARKS = ("name", "title", "description", "comment")
_POMDP = re.compile(r"^\s*(discount|values|T|O)\s*:", re.MULTILINE)
_WANTED = "Give a JSON, YAML or .npz file with `transition` and `emission`, or a .POMDP file."


def read_model(path: str | Path) -> HMM:
    """Read a model from a JSON, YAML, `.npz` or `.POMDP` file.

    Raises:
        InputError: The file is not a valid model. The message names the file and the cause.
    """
    with opened(path) as file:
        content = _parse(file, Path(path).suffix.lower())
        return content.model() if isinstance(content, PomdpFile) else _from_mapping(content)


def read_environment(path: str | Path, episode_length: int = 128) -> Environment:
    """Read a `.POMDP` file with its rewards. Costs become negative rewards; the discount is unused.

    A reward that depends on the observation is replaced with its mean, which leaves every policy's
    expected return as it was.
    """
    with opened(path) as file:
        content = _parse(file, Path(path).suffix.lower())
        if not isinstance(content, PomdpFile):
            raise Fault("this model has no rewards. Give a .POMDP file.")
        hmm = content.model()
        return Environment(hmm, content.rewards(hmm), episode_length)


def convert_model(other: Any) -> HMM:
    """Take over a fitted hmmlearn `CategoricalHMM`, or the parameters of dynamax's."""
    if hasattr(other, "emissionprob_") and np.all(np.equal(getattr(other, "n_trials", 1), 1)):
        parts = {name: getattr(other, name, None) for name in ("transmat_", "startprob_")}
        if all(part is not None for part in parts.values()):
            return _from_mapping(parts | {"emissionprob": other.emissionprob_})
    emission = getattr(getattr(other, "emissions", None), "probs", None)
    if emission is not None and np.ndim(emission) == 3 and np.shape(emission)[1] == 1:
        return HMM(other.transitions.transition_matrix, emission[:, 0], other.initial.probs)
    raise InputError(
        f"This {type(other).__name__} is not a model of one discrete symbol a step. Give a fitted "
        "hmmlearn CategoricalHMM, or the `params` of a dynamax CategoricalHMM with emission_dim=1."
    )


def _parse(file: io.BufferedReader, suffix: str) -> Any:
    if suffix == ".npz" or (file.peek(2).startswith(b"PK\x03\x04") and suffix != ".xlsx"):
        return _from_npz(file)
    if len(text := decoded(file).read(_MOST_CHARACTERS + 1)) > _MOST_CHARACTERS:
        raise Fault(f"it is over {_MOST_CHARACTERS:,} characters. Save a large model as .npz.")
    if not text.strip():
        raise Fault("the file is empty. Give one with a model in it.")
    known = suffix in (".json", ".yaml", ".yml")
    if suffix in (".pomdp", ".mdp") or (not known and _POMDP.search(text[:100_000])):
        return PomdpFile(text)
    if suffix == ".json" or (not known and re.match(r'\s*\{\s*"', text)):
        return trees.from_json(text)
    if not known and not re.search("trans", text, re.IGNORECASE):
        raise Fault(f"this does not look like a model. {_WANTED}")
    return trees.from_yaml(text)


def _from_npz(file: io.BufferedReader) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > 8.1 * MOST_NUMBERS:
                raise Fault(f"it unpacks to over the limit of {MOST_NUMBERS:,} numbers.")
            arrays = {n: np.lib.format.read_array(archive.open(n)) for n in archive.namelist()}
            return {name.removesuffix(".npy"): array for name, array in arrays.items()}
    except Fault:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each raise their own.
        raise Fault(
            f"this is not an .npz of plain arrays ({error!s:.80}). Write it with numpy.savez, "
            "without Python objects."
        ) from None


def _from_mapping(content: Any) -> HMM:
    if not isinstance(content, Mapping):
        raise Fault(f"this does not look like a model. {_WANTED}")
    found: dict[str, Any] = {}
    spelled, others = {}, []
    for given, value in content.items():
        plain = given.strip().lower().rstrip("_")
        if key := _MEANING.get(plain):
            if key in found:
                raise Fault(f"{shown(spelled[key])} and {shown(given)} mean the same. Keep one.")
            found[key], spelled[key] = value, plain
        elif near := difflib.get_close_matches(plain[:40], _MEANING, 1, 0.7):
            raise Fault(f"the key {shown(given)} is not known. Did you mean {near[0]!r}?")
        elif plain not in _REMARKS:
            others.append(given)
    found = {k: v for k, v in found.items() if not (isinstance(v, str | None) and v in _NULL)}
    for key in "transition", "emission":
        if key not in found:
            raise Fault(f"there is no `{key}` at its top level. {_WANTED}")
    if others:
        note(f"These keys of the model are not used: {', '.join(map(shown, others[:8]))}.")

    for key, value in found.items():
        read = _flag if key == "transition_first" else _names if key in _NAMED else _numbers
        found[key] = read(key, value)
    if spelled["emission"] == "emission_probs" and isinstance(found["emission"], list | np.ndarray):
        found["emission"] = [_only(row) for row in found["emission"]]  # dynamax's emission_dim
    hmm = HMM(**found)
    if hmm.transition.size + hmm.emission.size > MOST_NUMBERS:  # With a matrix for each action.
        raise Fault(f"its matrices hold more than {MOST_NUMBERS:,} numbers, which is the limit.")
    return hmm


def _only(row: Any) -> Any:
    nested = isinstance(row, list | np.ndarray) and len(row) == 1
    return row[0] if nested and isinstance(row[0], list | np.ndarray) else row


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
