"""The commands that work on the book: `build`, `record` and `sync`."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

import jax

from linmem import files
from linmem.errors import InputError, RunError
from linmem.runs.cluster import address
from linmem_book.build.device import arranged, probe
from linmem_book.compilation import keep_compiled_programs
from linmem_book.profiles import get_profile


def add_commands(command: Callable[[Callable, str], argparse.ArgumentParser]) -> None:
    """Declare these commands and their options."""
    build = command(_build, "execute the chapters and render the book")
    record = command(_record, "run the chapters' experiments, and write their records")
    sync = command(_sync, "bring each chapter's .py and .ipynb twins into agreement")
    for add in build.add_argument, sync.add_argument:
        add("chapters", nargs="*", metavar="CHAPTER", help="a name or a number (default: all)")

    add, pairs = build.add_argument, {"nargs": 2, "metavar": ("NAME", "VALUE"), "default": []}
    add("--profile", default="quick", metavar="NAME", help="smoke, quick (default), long or paper")
    add("-p", dest="parameters", action="append", help="set a chapter's parameter", **pairs)
    add("--out", type=Path, default="_build", metavar="DIR", help="default: _build")
    add("--force", action="store_true", help="execute the chapters even if they are unchanged")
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
        add("--device", choices=["auto", "cpu", "gpu"], default="auto", help="auto prefers a GPU")

    add = sync.add_mutually_exclusive_group().add_argument
    add("--keep", choices=["py", "ipynb"], help="overwrite the other twin, even if it was edited")
    add("--check", action="store_true", help="change nothing; fail on a difference or an output")


def _use_store(options: argparse.Namespace) -> None:
    if options.store:
        os.environ["LINMEM_STORE"] = str(options.store.absolute())
    if files.store().is_file():
        raise InputError(f"The store {files.store()} is a file. Give a folder with --store.")
    keep_compiled_programs()


def _build(options: argparse.Namespace) -> None:
    from linmem_book.build.unchanged import LastBuild

    _use_store(options)
    root, out = files.sources(), options.out.absolute()
    given = {"profile": options.profile, **dict(options.parameters)}
    hardware = options.scheduler or probe(options.device)
    last = LastBuild(root, out, [options.chapters, given, options.pdf, hardware])
    if not (options.force or options.scheduler) and last.stands():
        print("Everything is unchanged since the last build, so there is nothing to do.")
    else:
        from linmem_book.build.book import build

        where = arranged(options.device, options.scheduler)
        flags = {"with_pdf": options.pdf, "force": options.force}
        if (read := build(root, options.chapters, given, out, where, **flags)) is not None:
            last.replace(read)
    html, printed = out / "html", f" or {out / 'book.pdf'}" if options.pdf else ""
    print(f"Open {(html / 'index.html').as_uri()}{printed}")
    if options.chapters:
        from linmem_book.build import chapters

        first = chapters.choose(root, options.chapters)[0]
        print(f"The chapter is at {(html / 'notebooks' / f'{first.name}.html').as_uri()}")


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


def _sync(options: argparse.Namespace) -> None:
    from linmem_book.build import chapters

    if options.keep and not options.chapters:
        raise InputError("--keep overwrites edits, so name the chapters that it is meant for.")
    chosen = chapters.choose(files.sources(), options.chapters)
    faults = {twins: fault for twins in chosen if (fault := twins.fault())}
    if options.check and faults:
        listed = "; ".join(f"{twins.name}: {fault}" for twins, fault in faults.items())
        raise RunError(f"{listed}. Run `linmem sync`.")
    for twins, fault in faults.items():
        twins.sync(options.keep)
        print(f"{twins.name}: {fault}; synced")
    print(f"The twins of {len(chosen)} chapters agree and hold no outputs.")
