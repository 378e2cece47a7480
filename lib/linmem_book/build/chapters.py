"""The book's chapters, and the parameters that each takes."""

import ast
import contextlib
import dataclasses
import itertools
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from nbformat import NotebookNode

from linmem.errors import InputError, unknown
from linmem_book.twins import Twins


@dataclasses.dataclass(frozen=True)
class Chapter:
    """A chapter as it was last edited, and the twin that it came from."""

    path: Path
    notebook: NotebookNode

    @property
    def name(self) -> str:
        """The chapter's name, with its number."""
        return self.path.stem

    @property
    def working_folder(self) -> Path:
        """Its own folder, as in Jupyter, if it names a data file there; else the current folder.

        A name counts if a string starts with it, in the chapter or in a module beside it.
        """
        beside = [path for path in self.path.parent.iterdir() if not path.name.startswith(".")]
        modules = [p for p in beside if p.suffix == ".py" and not p.with_suffix(".ipynb").exists()]
        code = [cell.source for cell in self.notebook.cells if cell.cell_type == "code"]
        text = "\n".join([*code, *(path.read_text("utf-8", "replace") for path in modules)])
        named = (re.search(rf"""["'](\./)?{re.escape(path.name)}["'/]""", text) for path in beside)
        return self.path.parent if any(named) else Path.cwd()

    @property
    def defaults(self) -> dict[str, Any]:
        """The values in the cell tagged `parameters`."""
        cells = [c for c in self.notebook.cells if "parameters" in c.metadata.get("tags", [])]
        try:
            statements = [s for cell in cells for s in ast.parse(cell.source).body]
            lines = [each for each in statements if isinstance(each, ast.Assign)]
            return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in lines}
        except (SyntaxError, ValueError):
            raise InputError(
                f"The parameters cell of {self.path} holds more than `name = value` lines with "
                "plain values. Move the rest to another cell."
            ) from None


def listed(root: Path) -> list[Twins]:
    """Every chapter in `_toc.yml`, in order."""
    try:
        events = yaml.parse((root / "_toc.yml").read_bytes())
        words = [event.value for event in events if isinstance(event, yaml.ScalarEvent)]
    except yaml.YAMLError as error:
        raise InputError(f"{root / '_toc.yml'} is not valid YAML. Mend it: {error}") from None
    return [Twins((root / w).with_suffix(".py")) for w in words if w.startswith("notebooks/")]


def choose(root: Path, names: Sequence[str]) -> list[Twins]:
    """The chapters called for, with or without their numbers; all of them if none is.

    A chapter that `_toc.yml` lacks is refused if it is called for, and otherwise gets a warning.
    """
    chapters, chosen = listed(root), set()
    unlisted = [twins for twins in _in_the_folder(root) if twins not in chapters]
    for name in names:
        if matches := _called(name, chapters):
            chosen.update(matches)
        elif missing := _called(name, unlisted):
            raise InputError(_how_to_list(missing[0]))
        else:
            raise unknown("chapter", name, [chapter.name for chapter in chapters])
    if names:
        return [chapter for chapter in chapters if chapter in chosen]
    for twins in unlisted:
        warnings.warn(_how_to_list(twins), stacklevel=2)
    return chapters


def _in_the_folder(root: Path) -> list[Twins]:
    """Every notebook, and every script that has cells. A script without is a helper module."""
    found = [*root.glob("notebooks/*.ipynb")]
    found += [p for p in root.glob("notebooks/*.py") if re.search(rb"(?m)^# %%", p.read_bytes())]
    return [Twins(script) for script in sorted({path.with_suffix(".py") for path in found})]


def _called(name: str, chapters: list[Twins]) -> list[Twins]:
    stem = name.zfill(2) if name.isdigit() else Path(name).stem
    return [each for each in chapters if stem in (each.name, *each.name.split("_", 1))]


def _how_to_list(twins: Twins) -> str:
    return (
        f"{twins.name} is in the folder notebooks, but not in _toc.yml, so it is no part of the "
        f"book. To add it, put the line `- file: notebooks/{twins.name}` among the chapters there."
    )


def assign(chapters: Sequence[Chapter], given: Mapping[str, str]) -> list[dict[str, Any]]:
    """For each chapter, those of the given parameters that it takes, typed like its defaults."""
    defaults = [chapter.defaults for chapter in chapters]
    known = sorted({name for names in defaults for name in names})
    for name in given.keys() - known:
        raise unknown("parameter", name, known)
    assigned = []
    for own in defaults:
        assigned.append({k: _convert(k, text, own[k]) for k, text in given.items() if k in own})
        for path in itertools.filterfalse(Path.is_file, input_files(own | assigned[-1])):
            raise InputError(f"{path} is not a file. Give its path from where you stand.")
    return assigned


def input_paths(parameters: Mapping[str, Any]) -> list[Path]:
    """The user's `model`, which may be a folder, and `sequences`, if a chapter is given them."""
    return [Path(parameters[n]).expanduser() for n in ("model", "sequences") if parameters.get(n)]


def input_files(parameters: Mapping[str, Any]) -> list[Path]:
    """The `input_paths`, with each folder's files in its place."""
    named = input_paths(parameters)
    return [
        file for path in named for file in sorted(filter(Path.is_file, path.glob("*"))) or [path]
    ]


def _convert(name: str, text: str, default: Any) -> Any:
    """A default of None is the profile's, and takes a number or several."""
    with contextlib.suppress(KeyError, SyntaxError, ValueError):
        if isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        if default is not None:
            return type(default)(text) if isinstance(default, int | float) else text
        several = isinstance(value := ast.literal_eval(text), list | tuple)
        if (items := [*value] if several else [value]) and {*map(type, items)} <= {int, float}:
            return items if several else value
    kinds = {bool: "true or false", int: "a whole number", float: "a number"}
    wanted = kinds.get(type(default), "a number, or several like 1,2,6")
    raise InputError(f"The parameter {name} is {text!r}. Give {wanted}.")
