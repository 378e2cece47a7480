"""The `linmem` command. The book tools are imported only by the subcommands that use them."""

import argparse
import gc
import importlib.metadata
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence

# Importing JAX and SciPy makes many objects and no garbage. Looking for some, then and at exit,
# would take a quarter of the time that a command needs to start.
gc.disable()
from linmem.errors import InputError, RunError  # noqa: E402
from linmem_book.cli import book, your_files  # noqa: E402

gc.freeze()
gc.enable()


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

    book.add_commands(command)
    your_files.add_commands(command)
    return parser
