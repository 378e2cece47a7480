"""The `linmem` command. Each subcommand imports what it needs only when it is called."""

import argparse
import importlib.metadata
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from linmem import files
from linmem.errors import InputError, RunError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand. The status is 0 when done, 1 if a run failed, 2 if the input is wrong."""
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except InputError as error:
        return _fail(str(error), 2)
    except RunError as error:
        return _fail(str(error), 1)
    except OSError as error:
        return _fail(f"{error}. Check the path, its permissions and the free space.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted. Finished work is kept: the same command goes on from it.", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"linmem: {message}", file=sys.stderr)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="linmem", description="When can a linear recurrence stand in for a Bayesian filter?"
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("linmem"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    chapter_help = "a chapter's name, with or without its number (default: all)"
    build = command("build", "execute the chapters and render the book")
    build.set_defaults(command=_build)
    add = build.add_argument
    add("chapters", nargs="*", metavar="CHAPTER", help=chapter_help)
    add("--profile", default="quick", metavar="NAME", help="smoke, quick (default), long or paper")
    add(
        "-p",
        dest="parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter in each chapter that has it",
    )
    add(
        "--out", type=Path, default="_build", metavar="DIR", help="where to write (default: _build)"
    )
    add("--store", type=Path, metavar="DIR", help="where runs are kept (default: your cache)")
    add("--device", choices=["auto", "cpu", "gpu"], default="auto", help="auto takes a GPU if any")

    sync = command("sync", "bring each chapter's .py and .ipynb twins into agreement")
    sync.set_defaults(command=_sync)
    sync.add_argument("chapters", nargs="*", metavar="CHAPTER", help=chapter_help)
    add = sync.add_mutually_exclusive_group().add_argument
    add("--keep", choices=["py", "ipynb"], help="overwrite the other twin, even if it was edited")
    add("--check", action="store_true", help="change nothing; fail on a difference or an output")
    return parser


def _build(options: argparse.Namespace) -> None:
    from linmem.build.book import build

    if options.store:
        os.environ["LINMEM_STORE"] = str(options.store.absolute())
    if files.store().is_file():
        raise InputError(f"The store {files.store()} is a file. Give a folder with --store.")
    given = {"profile": options.profile, **dict(options.parameters)}
    page = build(files.sources(), options.chapters, given, options.out.absolute(), options.device)
    print(f"Open {page.as_uri()}")


def _sync(options: argparse.Namespace) -> None:
    from linmem.build import chapters

    if options.keep and not options.chapters:
        raise InputError("--keep overwrites edits, so name the chapters that it is meant for.")
    chosen = chapters.choose(chapters.listed(files.sources()), options.chapters)
    faults = {twins: fault for twins in chosen if (fault := twins.fault())}
    if options.check and faults:
        listed = "; ".join(f"{twins.name}: {fault}" for twins, fault in faults.items())
        raise RunError(f"{listed}. Run `linmem sync`.")
    for twins, fault in faults.items():
        twins.sync(options.keep)
        print(f"{twins.name}: {fault}; mended")
    print(f"The twins of {len(chosen)} chapters agree and hold no outputs.")
