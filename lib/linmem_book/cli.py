"""The `linmem` command. The book tools are imported only by the subcommands that use them."""

import argparse
import collections
import contextlib
import importlib.metadata
import io
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from linmem import assess, files, read_model, read_sequences, read_task, report, report_data
from linmem.analysis.filtering import (
    MEMORIES,
    Observed,
    make_filter,
    refuse_impossible,
    stream,
    typical_length,
)
from linmem.analysis.sampling import LENGTH
from linmem.errors import InputError, RunError
from linmem.files.writers import write_csv, write_json
from linmem.model.hmm import FIT_ONE
from linmem.runs.cluster import address
from linmem_book.build.device import NO_GPU, arranged
from linmem_book.compilation import compile_quickly, keep_compiled_programs
from linmem_book.profiles import get_profile


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand. The status is 0 when done, 1 if a run failed, 2 if the input is wrong."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda text, *_: print(f"linmem: note: {text}", file=sys.stderr)
            options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has all that it wants, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError) as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        return _fail(f"{error}. Check the path, its permissions and the free space.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted. Finished work is kept: the same command goes on from it.", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"linmem: {message}", file=sys.stderr)
    return status


def _parser() -> argparse.ArgumentParser:
    question = "When can a linear recurrence stand in for a Bayesian filter?"
    parser = argparse.ArgumentParser(prog="linmem", description=question)
    parser.add_argument("--version", action="version", version=importlib.metadata.version("linmem"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Callable, summary: str) -> argparse.ArgumentParser:
        name = function.__name__.removeprefix("_")
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(command=function)
        return own

    build = command(_build, "execute the chapters and render the book")
    record = command(_record, "run the chapters' experiments, and write their records")
    filter_ = command(_filter, "print beliefs, decoded states and log-likelihoods")
    assess_ = command(_assess, "say whether a linear memory is enough for a model")
    sync = command(_sync, "bring each chapter's .py and .ipynb twins into agreement")
    for add in build.add_argument, sync.add_argument:
        add("chapters", nargs="*", metavar="CHAPTER", help="a name or a number (default: all)")

    add, pairs = build.add_argument, {"nargs": 2, "metavar": ("NAME", "VALUE"), "default": []}
    add("--profile", default="quick", metavar="NAME", help="smoke, quick (default), long or paper")
    add("-p", dest="parameters", action="append", help="set a chapter's parameter", **pairs)
    add("--out", type=Path, default="_build", metavar="DIR", help="default: _build")
    add("--pdf", action="store_true", help="also write book.pdf; needs Chromium, Chrome or Edge")

    add = record.add_argument
    add("names", nargs="*", metavar="NAME", help="such as 'casino.*.lstm' (default: all)")
    add("--profile", default="long", metavar="NAME", help="long (default) or paper")
    add("--seeds", type=int, metavar="N", help="seeds for each agent (default: the profile's)")
    add("--out", type=Path, metavar="DIR", help="where records are (default: book/records)")
    add = record.add_mutually_exclusive_group().add_argument
    add("--list", action="store_true", help="run nothing; name the experiments")
    add("--check", action="store_true", help="write nothing; replay the records' first steps")
    for add in build.add_argument, record.add_argument:
        add("--store", type=Path, metavar="DIR", help="where runs are kept (default: your cache)")
        add("--scheduler", default=address(), help="send runs to Dask: local, or an address")

    filter_.epilog = assess_.epilog = FIT_ONE
    for add, needed in (filter_.add_argument, None), (assess_.add_argument, "?"):
        add(
            "model",
            metavar="MODEL",
            help="JSON, YAML, .npz, .mat, .POMDP, or a folder of CSV files",
        )
        kinds = "text, FASTA, CSV, .npy or .npz, perhaps gzipped; - for stdin"
        add("sequences", nargs=needed, metavar="SEQUENCES", help=kinds)
        for kind in "symbol", "sequence", "action":
            add(
                f"--{kind}-column",
                metavar="NAME",
                help=f"names each row's {kind}; or its place from 1",
            )
        add("--wide", action="store_true", help="each row is a whole sequence")
        add("--header", action=argparse.BooleanOptionalAction, help="the first line names columns")
        add("--join", action="store_true", help="read the sequences as one")
        add("--json", action="store_true", help="print JSON")
    for add in (each.add_argument for each in (build, record, filter_, assess_)):
        add("--device", choices=["auto", "cpu", "gpu"], default="auto", help="auto prefers a GPU")
    filter_.add_argument("--memory", choices=MEMORIES, default="bayes", help="default: bayes")
    add = assess_.add_argument
    add("--length", type=int, default=LENGTH, help=f"of a sampled sequence (default: {LENGTH})")
    add("--episode-length", type=int, default=128, metavar="K", help="of a game (default: 128)")
    add("--seed", type=int, default=0, help="decides the samples (default: 0)")
    add("--train", action="store_true", help="train the ladder's rungs too; takes minutes")
    add("--keep", type=float, default=0.9, metavar="SHARE", help="of the gain (default: 0.9)")

    add = sync.add_mutually_exclusive_group().add_argument
    add("--keep", choices=["py", "ipynb"], help="overwrite the other twin, even if it was edited")
    add("--check", action="store_true", help="change nothing; fail on a difference or an output")
    return parser


def _use_store(options: argparse.Namespace) -> None:
    if options.store:
        os.environ["LINMEM_STORE"] = str(options.store.absolute())
    if files.store().is_file():
        raise InputError(f"The store {files.store()} is a file. Give a folder with --store.")
    keep_compiled_programs()


def _build(options: argparse.Namespace) -> None:
    from linmem_book.build import chapters
    from linmem_book.build.book import build

    _use_store(options)
    given = {"profile": options.profile, **dict(options.parameters)}
    out, where = options.out.absolute(), arranged(options.device, options.scheduler)
    page = build(files.sources(), options.chapters, given, out, where, options.pdf)
    print(f"Open {page.as_uri()}" + (f" or {out / 'book.pdf'}" if options.pdf else ""))
    if options.chapters:
        first = chapters.choose(chapters.listed(files.sources()), options.chapters)[0]
        print(f"The chapter is at {(page.parent / 'notebooks' / f'{first.name}.html').as_uri()}")


def _record(options: argparse.Namespace) -> None:
    from linmem_book.build import recording
    from linmem_book.records import files as records

    _use_store(options)
    if options.seeds is not None and options.seeds < 1:
        raise InputError(f"--seeds is {options.seeds}. Give a positive number.")
    profile, folder = get_profile(options.profile).name, options.out or records.folder()
    scheduler = "" if options.check or options.list else options.scheduler
    with arranged(options.device, scheduler) as where:
        jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS"))  # Cells run in here.
        chosen = recording.choose(recording.defined(files.sources(), profile), options.names)
        if options.list:
            print("\n".join(chosen))
        elif options.check:
            recording.check(chosen, profile, folder)
        else:
            print(f"Device: {where}.", flush=True)
            known = records.under(records.folder(), profile)
            if before := [known[name] for name in chosen if name in known]:
                print(f"For scale, their records are of {records.effort(before)}.", flush=True)
            recording.record(chosen, profile, options.seeds, folder)


def _use_device(wanted: str) -> None:
    """Compute in this process, and take only as much of a GPU's memory as is needed."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    compile_quickly()
    if wanted == "cpu":
        jax.config.update("jax_platforms", "cpu")
    if wanted == "gpu" and jax.default_backend() != "gpu":
        raise InputError(NO_GPU)
    keep_compiled_programs()


def _is_a_model(path: str | None) -> bool:
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        return bool(path and Path(path).is_file() and read_model(path))
    return False


def _read(options: argparse.Namespace, reader: Callable) -> tuple[Any, list[Observed]]:
    try:
        task = reader(options.model)
    except InputError:
        if _is_a_model(options.sequences):
            raise InputError("The arguments look swapped. Give the model first.") from None
        raise
    if options.sequences is None:
        return task, []
    flags = "join", "symbol_column", "sequence_column", "action_column", "wide", "header"
    layout = {name: getattr(options, name) for name in flags}
    return task, read_sequences(options.sequences, getattr(task, "hmm", task), **layout)


def _filter(options: argparse.Namespace) -> None:
    _use_device(options.device)
    hmm, sequences = _read(options, read_model)
    memory = make_filter(hmm, options.memory, typical_length(sequences))
    total = sum(len(each.observations) for each in sequences)

    def pieces(title: str) -> Iterator:
        hidden = not sys.stderr.isatty() or sys.stdout.isatty()  # A bar would garble the rows.
        with tqdm(desc=title, total=total, disable=hidden, leave=False, unit_scale=True) as bar:
            for piece in stream(hmm, sequences, memory):
                refuse_impossible(piece, sequences)
                yield piece
                bar.update(len(piece.log_beliefs))

    if not hmm.emission.all():  # Then a sequence may be impossible: find out before any output.
        collections.deque(pieces("Checking"), maxlen=0)
    (write_json if options.json else write_csv)(sys.stdout, hmm, sequences, pieces("Filtering"))


def _assess(options: argparse.Namespace) -> None:
    _use_device(options.device)
    task, sequences = _read(options, lambda path: read_task(path, options.episode_length))
    settings = {name: getattr(options, name) for name in ("length", "seed", "train", "keep")}
    found = assess(task, sequences, **settings)
    print(json.dumps(report_data(found), indent=2) if options.json else report(found))


def _sync(options: argparse.Namespace) -> None:
    from linmem_book.build import chapters

    if options.keep and not options.chapters:
        raise InputError("--keep overwrites edits, so name the chapters that it is meant for.")
    chosen = chapters.choose(chapters.listed(files.sources()), options.chapters)
    faults = {twins: fault for twins in chosen if (fault := twins.fault())}
    if options.check and faults:
        listed = "; ".join(f"{twins.name}: {fault}" for twins, fault in faults.items())
        raise RunError(f"{listed}. Run `linmem sync`.")
    for twins, fault in faults.items():
        twins.sync(options.keep)
        print(f"{twins.name}: {fault}; synced")
    print(f"The twins of {len(chosen)} chapters agree and hold no outputs.")
