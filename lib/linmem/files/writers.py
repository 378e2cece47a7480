"""Beliefs as CSV or JSON, written a piece at a time."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

import numpy as np

from linmem.analysis.filtering import Piece
from linmem.model.hmm import HMM
from linmem.model.observed import Observed

_NUMBERS_AT_ONCE = 2**16


def write_csv(out: BinaryIO, hmm: HMM, sequences: list[Observed], pieces: Iterable[Piece]) -> None:
    """A row for each observation: its step, decoded state, log-likelihood and belief."""
    import polars as pl

    names = _state_names(hmm)
    columns = ["sequence", "step", "state", "log_likelihood", *(f"P({name})" for name in names)]
    out.write(",".join(map(_field, columns)).encode() + b"\n")
    states = pl.Series([_field(name) for name in names])
    for group in _grouped(pieces):
        lengths = [len(piece.beliefs) for piece in group]
        titles = pl.Series([_field(sequences[piece.sequence].name) for piece in group])
        beliefs = np.concatenate([piece.beliefs.T for piece in group], axis=1)
        table = [
            titles.gather(np.repeat(np.arange(len(group)), lengths)),
            np.concatenate([p.start + 1 + np.arange(len(p.beliefs)) for p in group]),
            states.gather(beliefs.argmax(0)),
            np.concatenate([piece.log_likelihoods for piece in group]),
            *beliefs,
        ]
        frame = pl.DataFrame({str(index): column for index, column in enumerate(table)})
        frame.write_csv(rows := io.BytesIO(), include_header=False, quote_style="never")
        out.write(rows.getbuffer())


def _grouped(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Consecutive pieces, enough of them at a time that short sequences are written quickly."""
    group, size = [], 0
    for piece in pieces:
        group.append(piece)
        if (size := size + piece.beliefs.size) >= _NUMBERS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def write_json(out: TextIO, hmm: HMM, sequences: list[Observed], pieces: Iterable[Piece]) -> None:
    """One object, with the states' names and each sequence's beliefs and log-likelihood."""
    out.write(f'{{"states": {json.dumps(_state_names(hmm))}, "sequences": [')
    for sequence, start, beliefs, _, log_likelihoods in pieces:
        name, observations, _ = sequences[sequence]
        comma = ", " if sequence > 0 else ""
        opening = f'{comma}{{"name": {json.dumps(name)}, "beliefs": ['
        out.write((", " if start else opening) + json.dumps(beliefs.tolist())[1:-1])
        if start + len(beliefs) == len(observations):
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
