"""Choosing the reader for some data, from its format and from what the model takes."""

import contextlib
import os
from typing import Any

from linmem.files import arrays, cells, fasta, grid, guessing, headers, lines, names, tables, text
from linmem.files.alphabet import Alphabet, OpenAlphabet
from linmem.files.numbers import NotNumbers, Numbers
from linmem.files.options import Found, Options, Sequences
from linmem.files.series import from_numbers
from linmem.files.text import Fault
from linmem.model.emissions import LogLikelihoods, Poisson
from linmem.model.hmm import HMM
from linmem.model.observed import Observed

_NEEDS_ACTIONS = (
    "the model has actions, and this file has none. Give a table with `action` and `observation` "
    "columns, or name them with --action-column and --column."
)


def for_a_model(source: Any, hmm: HMM, given: Options) -> tuple[Sequences, str]:
    """Sequences of a model's observations, and in words where they came from."""
    actions, family = Alphabet("action", hmm.actions, hmm.n_actions), hmm.family
    if family.n_symbols:
        kind, wanted = "symbols", Alphabet("symbol", hmm.symbols, family.n_symbols)
    else:
        kind = "counts" if isinstance(family, Poisson) else "measurements"
        rule = "log-likelihoods" if isinstance(family, LogLikelihoods) else kind
        wanted = Numbers(rule, family.observation_shape, getattr(family, "columns", ()))
    found, where = _read(_opened(source), wanted, actions, given)
    if hmm.n_actions and found[0].actions is None:
        raise Fault(_NEEDS_ACTIONS)
    if wanted.shape:
        found = [x._replace(observations=x.observations.reshape(-1, *wanted.shape)) for x in found]
    return Sequences(found, kind, wanted.names, actions.names), where


def without_a_model(source: Any, kind: str | None, given: Options) -> tuple[Sequences, str]:
    """Sequences of whatever the data holds, and in words where they came from."""
    data, actions = _opened(source), OpenAlphabet("action")
    found, where, symbols = [], "", ()
    if kind in ("counts", "measurements"):
        found, where = _read(data, Numbers(kind, None), actions, given)
    elif kind is None and (not isinstance(data, str) or guessing.may_hold_numbers(data)):
        with contextlib.suppress(NotNumbers):
            found, where = _read(data, Numbers(None, None), actions, given)
    seen = [each.observations for each in found]
    if len({part.shape[1:] for part in seen}) > 1:
        raise Fault("its sequences differ in their number of columns. Give each the same ones.")
    if not found:
        alphabet = OpenAlphabet("symbol")
        if isinstance(data, str):
            alphabet, given = guessing.alphabet_of(data, kind, given)
        found, where = _read(data, alphabet, actions, given)
        seen = [each.observations for each in found]
        seen, symbols = guessing.renumbered(seen, alphabet.indexed())
        if kind is None:
            guessing.refuse_slips(symbols)
        kind = "symbols"
    elif kind is None:
        kind, seen, symbols = guessing.kind_of_numbers(seen)
    if kind == "symbols" and not symbols:
        raise Fault("every observation in it is missing. Give a sequence.")
    taken, moves = [each.actions for each in found], ()
    if taken[0] is not None:
        taken, moves = guessing.renumbered(taken, actions.indexed())
    found = list(map(Observed, [each.name for each in found], seen, taken))
    return Sequences(found, str(kind), symbols, moves), where


def _opened(source: Any) -> Any:
    """A file's text, or its arrays by name. Any other object is already open."""
    if not isinstance(source, str | os.PathLike):
        return source
    data = text.contents(os.fspath(source))
    return text.arrays_in(data) if data.startswith((text.ZIP, text.NPY)) else text.decoded(data)


def _read(data: Any, wanted: Alphabet | Numbers, actions: Alphabet, given: Options) -> Found:
    if not isinstance(data, str):
        found, where = arrays.from_object(data, wanted, actions, given)
    elif isinstance(wanted, Numbers):
        found, where = from_numbers(data, wanted, actions, given)
    else:
        found, where = _from_symbols(data, wanted, actions, given)
    if not found:
        raise Fault("it is empty of observations. Give a sequence.")
    return found, where


def _from_symbols(words: str, symbols: Alphabet, actions: Alphabet, given: Options) -> Found:
    if fasta.is_fasta(words) and symbols.find(">") is None:
        return fasta.from_fasta(words, symbols)
    if top := headers.top_of_table(words, symbols, given):
        is_a_heading = len(top.names) == 1 and names.role(top.names[0]) != "symbol"
        if given.columns or symbols.is_open or not (given.header and is_a_heading):
            table = grid.lined_up(top.names, cells.rows_in(words, top.mark, top.start))
            return tables.from_table(table, symbols, actions, given)
    if actions.names and words.strip():
        raise Fault(_NEEDS_ACTIONS)
    return lines.from_text(words, top.start if top else 0, symbols, given)
