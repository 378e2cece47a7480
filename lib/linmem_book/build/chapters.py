"""The book's chapters, and the parameters that each takes."""

import ast
import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from nbformat import NotebookNode

from linmem.errors import InputError, unknown
from linmem_book.build.twins import Twins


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
    def defaults(self) -> dict[str, Any]:
        """The values in the cell tagged `parameters`."""
        cells = [c for c in self.notebook.cells if "parameters" in c.metadata.get("tags", [])]
        try:
            statements = [s for cell in cells for s in ast.parse(cell.source).body]
            return {
                ast.unparse(statement.targets[0]): ast.literal_eval(statement.value)
                for statement in statements
                if isinstance(statement, ast.Assign)
            }
        except (SyntaxError, ValueError):
            raise InputError(
                f"The parameters cell of {self.path} holds more than `name = value` lines with "
                "plain values. Move the rest to another cell."
            ) from None


def listed(root: Path) -> list[Twins]:
    """Every chapter in `_toc.yml`, in order."""

    def pages(node: Any) -> Iterator[str]:
        if isinstance(node, dict) and "file" in node:
            yield node["file"]
        for child in node.values() if isinstance(node, dict) else node:
            if isinstance(child, dict | list):
                yield from pages(child)

    try:
        toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{root / '_toc.yml'} is not valid YAML. Mend it: {error}") from None
    scripts = [(root / page).with_suffix(".py") for page in pages(toc)]
    return [Twins(script) for script in scripts if script.parent.name == "notebooks"]


def choose(chapters: list[Twins], names: Sequence[str]) -> list[Twins]:
    """The chapters called for, with or without their numbers; all of them if none is."""
    chosen = set()
    for name in names:
        stem = Path(name).stem
        matches = [c for c in chapters if stem in (c.name, *c.name.split("_", 1))]
        if not matches:
            raise unknown("chapter", name, [chapter.name for chapter in chapters])
        chosen.update(matches)
    return [chapter for chapter in chapters if chapter in chosen or not names]


def assign(chapters: Sequence[Chapter], given: Mapping[str, str]) -> list[dict[str, Any]]:
    """For each chapter, those of the given parameters that it takes, typed like its defaults."""
    defaults = [chapter.defaults for chapter in chapters]
    known = sorted({name for names in defaults for name in names})
    for name in given:
        if name not in known:
            raise unknown("parameter", name, known)
    assigned = [
        {name: _convert(name, text, own[name]) for name, text in given.items() if name in own}
        for own in defaults
    ]
    for own, parameters in zip(defaults, assigned, strict=True):
        for path in input_files(own | parameters):
            if not path.is_file():
                raise InputError(f"{path} is not a file. Give its path from where you stand.")
    return assigned


def input_files(parameters: Mapping[str, Any]) -> list[Path]:
    """The user's files that a chapter reads: those that its `model` and `sequences` name."""
    return [Path(parameters[n]).expanduser() for n in ("model", "sequences") if parameters.get(n)]


def _convert(name: str, text: str, default: Any) -> Any:
    if default is None:
        return _numbers(name, text)
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise InputError(f"The parameter {name} is {text!r}. Give true or false.")
        return text.lower() == "true"
    if isinstance(default, int | float):
        try:
            return type(default)(text)
        except ValueError:
            kind = "a whole number" if isinstance(default, int) else "a number"
            raise InputError(f"The parameter {name} is {text!r}. Give {kind}.") from None
    return text


def _numbers(name: str, text: str) -> Any:
    """The value of a parameter that the profile gives unless it is set."""
    with contextlib.suppress(SyntaxError, ValueError):
        value = ast.literal_eval(text)
        listed = list(value) if isinstance(value, list | tuple) else [value]
        if listed and all(type(item) in (int, float) for item in listed):
            return listed if isinstance(value, list | tuple) else value
    raise InputError(f"The parameter {name} is {text!r}. Give a number, or several like 1,2,6.")
