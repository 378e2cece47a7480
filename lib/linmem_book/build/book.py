"""`linmem build`, from the first check to the last file."""

import sys
import tempfile
from collections import ChainMap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from tqdm import tqdm

from linmem import files
from linmem_book.build import chapters, lanes, outputs, pdf, privacy
from linmem_book.build.contents import content
from linmem_book.build.execute import Executed, execute
from linmem_book.build.folder import OutputFolder
from linmem_book.build.render import render
from linmem_book.profiles import get_profile
from linmem_book.records import files as records

_SLOWEST = "09_learned_memories", "04_tables", "11_ladder", "05_inside_the_networks", "08_ringworld"


def build(
    root: Path,
    names: Sequence[str],
    given: Mapping,
    out: Path,
    arranged: Any,
    *,
    with_pdf: bool,
    force: bool,
) -> dict[str, str | None] | None:
    """Execute the named chapters (or all) of the book at `root`, and write the book to `out`.

    `given` has the parameters as typed, and `arranged` is from `device.arranged`. Nothing in `root`
    changes, and `out` does only once all has succeeded. Other chapters keep the pages it has.
    With `force`, a chapter is executed even if the store has its outputs.

    Returns:
        The content of each file that the chapters read, or None if not all of those are known.
    """
    profile = get_profile(given["profile"])
    everything = chapters.listed(root)
    chosen = [chapters.Chapter(*twins.edited()) for twins in chapters.choose(root, names)]
    parameters = chapters.assign(chosen, given)
    folder = OutputFolder(out)
    paths = {twins.name: f"notebooks/{twins.name}.ipynb" for twins in everything}
    printed = ["book.pdf"] if with_pdf else []
    folder.claim(["html/index.html", "results.csv", *paths.values(), *printed])
    browser = pdf.find_browser() if with_pdf else None

    in_force = [chapter.defaults | own for chapter, own in zip(chosen, parameters, strict=True)]
    named = [p for own in in_force for p in chapters.input_paths(own) + chapters.input_files(own)]
    given_files = {str(path.absolute()): content(path) for path in named}
    fresh: dict[str, Executed] = {}
    with arranged as where:
        print(f"Device: {where}. Profile: {profile.name}. Store: {files.store()}", flush=True)
        if before := records.under(root / "book/records", profile.name):
            print(f"For scale, this profile's records are of {records.effort(before.values())}.")

        def work(job: tuple[chapters.Chapter, dict], lane: lanes.Lane) -> None:
            chapter, own = job
            fresh[chapter.name] = execute(chapter, own, where, lane, force)
            tqdm.write(f"[{len(fresh)}/{len(chosen)}] {chapter.name} {fresh[chapter.name].remark}")
            sys.stdout.flush()

        # A chapter seldom fills two cores, but one kernel must have a GPU to itself.
        jobs = sorted(zip(chosen, parameters, strict=True), key=lambda job: _turn(job[0]))
        lanes.work_through(jobs, work, 2 if where == "cpu" and len(jobs) > 1 else 1)

    executed, contents = {}, {}
    for name, path in paths.items():
        spare = f".{path}"  # The next build reads this copy if a reader has edited the other.
        if name in fresh:
            executed[name] = fresh[name].notebook
        elif text := folder.as_written(spare) or folder.as_written(path):
            executed[name] = nbformat.reads(text.decode(), 4)
        else:
            continue  # It gets a placeholder.
        privacy.hide_folders(executed[name])
        contents[path] = contents[spare] = nbformat.writes(executed[name]).encode()
    contents["results.csv"] = outputs.results_table(executed.values()).encode()
    for name, (image, *_) in outputs.figures(executed.values()).items():
        contents[f"figures/{name}.png"] = image

    print("Rendering the pages" + (" and the PDF" if browser else ""), flush=True)
    with tempfile.TemporaryDirectory() as stage:
        html = render(root, Path(stage, "pages").resolve(), everything, executed)
        for path in filter(Path.is_file, html.rglob("*")):
            contents[f"html/{path.relative_to(html).as_posix()}"] = path.read_bytes()
        if browser:
            html = render(root, Path(stage, "print").resolve(), everything, executed, True)
            contents["book.pdf"] = pdf.print_book(browser, html)
    folder.publish(contents)
    read = [each.were_read for each in fresh.values()]
    return None if None in read else dict(ChainMap(given_files, *filter(None, read)))


def _turn(chapter: chapters.Chapter) -> int:
    """Slow chapters start first, so that the quick ones can fill both lanes to the end."""
    return _SLOWEST.index(chapter.name) if chapter.name in _SLOWEST else len(_SLOWEST)
