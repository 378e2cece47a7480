"""Models from JSON, YAML, NumPy, MATLAB and `.POMDP` files, and from folders of CSV files."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from linmem.errors import expect
from linmem.files import families, text, trees
from linmem.files.keys import WANTED, from_mapping, meaning
from linmem.files.pomdp import PomdpFile
from linmem.files.text import MOST_NUMBERS, Fault, note
from linmem.model.environment import Environment
from linmem.model.hmm import HMM

_MOST_CHARACTERS = 32_000_000
_STATEMENT = re.compile(r"^\s*(discount|values)\s*:|^\s*[TO]\s*:\s*[\w*]", re.MULTILINE)


def read_model(path: str | Path) -> HMM:
    """Read a model from a JSON, YAML, `.npz`, `.mat` or `.POMDP` file, or a folder of CSV matrices.

    Raises:
        InputError: The file is not a valid model. The message names the file and the cause.
    """
    with text.naming(path):
        content = _parse(path)
        return content.model() if isinstance(content, PomdpFile) else from_mapping(content)


def read_environment(path: str | Path, episode_length: int = 128) -> Environment:
    """Read a `.POMDP` file with its rewards and discount. Costs become negative rewards.

    A reward that depends on the observation is replaced with its mean, which leaves every policy's
    expected return as it was.
    """
    with text.naming(path):
        if not isinstance(content := _parse(path), PomdpFile):
            raise Fault("this model has no rewards. Give a .POMDP file.")
        return content.environment(episode_length)


def read_task(path: str | Path, episode_length: int = 128) -> HMM | Environment:
    """Read what `assess` takes: a file's game if it has rewards, and otherwise its model."""
    with text.naming(path):
        if not isinstance(content := _parse(path), PomdpFile):
            return from_mapping(content)
        game = content.environment(episode_length)
        return game if np.ptp(game.rewards) else game.hmm


def _parse(path: str | Path) -> Any:
    expect(path, str | os.PathLike, "Give a path, or give this object to `convert_model`.")
    if Path(path).expanduser().is_dir():
        from linmem.files.folders import from_folder  # Polars is imported only when it is needed.

        return from_folder(Path(path).expanduser())
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    data = text.contents(path, int(8.1 * MOST_NUMBERS))
    if suffix == ".npz" or data.startswith((text.ZIP, text.NPY)):
        return text.arrays_in(data)
    if suffix == ".mat" or data.startswith(b"MATLAB"):
        return _from_matlab(data)
    if len(data) > 4 * _MOST_CHARACTERS or len(words := text.decoded(data)) > _MOST_CHARACTERS:
        raise Fault(f"it is over {_MOST_CHARACTERS:,} characters. Save a large model as .npz.")
    if not words.strip():
        raise Fault("the file is empty. Give one with a model in it.")
    known = suffix in (".json", ".yaml", ".yml")
    if suffix in (".pomdp", ".mdp") or (not known and _STATEMENT.search(words[:100_000])):
        return PomdpFile(words)
    if suffix == ".json" or (not known and re.match(r'\s*\{\s*"', words)):
        return trees.from_json(words)
    if not known and not re.search(r"(?i)trans|^\s*[atp]\s*:", words, re.MULTILINE):
        raise Fault(f"this does not look like a model. {WANTED}")
    return trees.from_yaml(words)


def _from_matlab(data: bytes) -> dict[str, Any]:
    import scipy.io
    import scipy.sparse

    try:
        sizes = [np.prod(shape, dtype=float) for _, shape, _ in scipy.io.whosmat(io.BytesIO(data))]
        content = sum(sizes) <= MOST_NUMBERS and scipy.io.loadmat(
            io.BytesIO(data), simplify_cells=True
        )
    except Exception as error:  # A damaged file can make the parser raise anything.
        raise Fault(f"it cannot be read ({error!s:.80}). In MATLAB, save it with -v7.") from None
    if not content:
        raise Fault(f"it holds more than {MOST_NUMBERS:,} numbers, which is the limit.")
    content = {key: value for key, value in content.items() if not key.startswith("__")}
    if len(content) == 1 and isinstance(struct := next(iter(content.values())), dict):
        content = struct
    for key, value in content.items():
        if scipy.sparse.issparse(value) and meaning(key):
            if np.prod(value.shape, dtype=float) > MOST_NUMBERS:
                raise Fault(f"{key} has more than {MOST_NUMBERS:,} numbers, which is the limit.")
            content[key] = value.toarray().squeeze()
    if any(np.ndim(value) > 2 for key, value in content.items() if meaning(key)):
        raise Fault("in MATLAB's arrays, any axis could be the actions'. Save the model as .npz.")
    if "emission" not in map(meaning, content):
        if any(np.ndim(value) > 1 for key, value in content.items() if families.meaning(key)):
            raise Fault("in MATLAB's means, either axis could be the states'. Save it as .npz.")
    elif "initial" not in map(meaning, content):
        note(
            "MATLAB's hmmdecode starts with a transition from state 1. To do the same, save the "
            "first row of the transition matrix as `initial`."
        )
    return content
