"""Beliefs as CSV or JSON, written a piece at a time."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

import numpy as np

from linmem.analysis.filtering import Observed, Piece
from linmem.model.hmm import HMM


def write_csv(
    out: TextIO, hmm: HMM, sequences: Sequence[Observed], pieces: Iterable[Piece]
) -> None:
    """A row for each observation: its step, decoded state, log-likelihood and belief."""
    names = _state_names(hmm)
    columns = ["sequence", "step", "state", "log_likelihood", *(f"P({name})" for name in names)]
    out.write(",".join(map(_field, columns)) + "\n")
    fields, template = (
        [_field(name) for name in names],
        "%s,%d,%s,%.15g" + ",%.15g" * len(names) + "\n",
    )
    for sequence, start, log_beliefs, log_likelihoods in pieces:
        name, decoded = _field(sequences[sequence].name), log_beliefs.argmax(1).tolist()
        numbers = np.column_stack([log_likelihoods, np.exp(log_beliefs)]).tolist()
        rows = enumerate(zip(decoded, numbers, strict=True), start=start + 1)
        out.write("".join([template % (name, t, fields[state], *row) for t, (state, row) in rows]))


def write_json(
    out: TextIO, hmm: HMM, sequences: Sequence[Observed], pieces: Iterable[Piece]
) -> None:
    """One object, with the states' names and each sequence's beliefs and log-likelihood."""
    out.write(f'{{"states": {json.dumps(_state_names(hmm))}, "sequences": [')
    for sequence, start, log_beliefs, log_likelihoods in pieces:
        name, observations, _ = sequences[sequence]
        comma = ", " if sequence > 0 else ""
        opening = f'{comma}{{"name": {json.dumps(name)}, "beliefs": ['
        out.write((", " if start else opening) + json.dumps(np.exp(log_beliefs).tolist())[1:-1])
        if start + len(log_beliefs) == len(observations):
            total = float(log_likelihoods[-1])
            out.write(f'], "log_likelihood": {json.dumps(total if total > -math.inf else None)}}}')
    out.write("]}\n")


def _state_names(hmm: HMM) -> list[str]:
    return list(hmm.states or map(str, range(hmm.n_states)))


def _field(text: str) -> str:
    """Quote a name for CSV, with an apostrophe first if a spreadsheet would run it."""
    if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[+-]?[0-9.]+", text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
