"""A chapter's `.py` and `.ipynb` twins: which one was edited, and bringing the other up to date.

Modification times do not survive a clone, so the twins are told apart by content. `sync` stamps
the `.ipynb` with a digest of the cells that both then held. The store also remembers the last
cells on which a build saw them agree, for editors that save both twins themselves.
"""

import dataclasses
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from linmem import files
from linmem.errors import InputError
from linmem.experiments.fingerprint import digest

_METADATA = {
    "jupytext": {
        "formats": "ipynb,py:percent",
        "notebook_metadata_filter": "-jupytext.text_representation.jupytext_version",
    },
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
}


@dataclasses.dataclass(frozen=True)
class Twins:
    """The two files of one chapter."""

    script: Path

    @property
    def name(self) -> str:
        """The chapter's name, with its number."""
        return self.script.stem

    @property
    def notebook(self) -> Path:
        """The `.ipynb` twin."""
        return self.script.with_suffix(".ipynb")

    def edited(self) -> tuple[Path, NotebookNode]:
        """The twin that holds the latest edits, and its cells without outputs.

        Raises:
            InputError: Both were edited.
        """
        present = {path: _read(path) for path in (self.script, self.notebook) if path.exists()}
        if not present:
            raise InputError(f"_toc.yml lists {self.name}, but {self.script} is missing. Add it.")
        digests = {path: _digest(notebook) for path, notebook in present.items()}
        stamp = _stamp(present.get(self.notebook))
        memo = files.store() / "twins" / digest([str(self.script), stamp])
        if len(set(digests.values())) == 1:
            path = next(iter(present))
            if digests[path] != stamp:
                files.write(memo, digests[path])
            return path, _clean(present[path])
        for agreed in (memo.read_text() if memo.exists() else None, stamp):
            changed = [path for path in present if digests[path] != agreed]
            if len(changed) == 1:
                return changed[0], _clean(present[changed[0]])
        raise InputError(
            f"Both {self.script} and {self.notebook.name} were edited since they last agreed. "
            f"Neither was changed. See the difference with `jupytext --diff {self.script} "
            f"{self.notebook}`, move every edit into one of them, and run "
            f"`linmem sync {self.name} --keep py` (or `--keep ipynb`)."
        )

    def sync(self, keep: str | None = None) -> None:
        """Bring the other twin into line with the edited one, or the one whose suffix is `keep`."""
        source = self.script.with_suffix(f".{keep}") if keep else self.edited()[0]
        if source != self.script or not self.notebook.exists():  # Else keep the script's layout.
            files.write(self.script, jupytext.writes(_clean(_read(source)), "py:percent"))
        notebook = _clean(_read(self.script))
        notebook.metadata["linmem"] = {"agreed": _digest(notebook)}
        files.write(self.notebook, nbformat.writes(notebook) + "\n")

    def fault(self) -> str | None:
        """Why the pair is not fit to commit, if it is not."""
        if not (self.script.exists() and self.notebook.exists()):
            return "a twin is missing"
        notebook = _read(self.notebook)
        if _digest(_read(self.script)) != _digest(notebook):
            return "the twins differ"
        if any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells):
            return "the .ipynb holds outputs"
        return None if _stamp(notebook) == _digest(notebook) else "the .ipynb's stamp is old"


def _read(path: Path) -> NotebookNode:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return jupytext.reads(text, "py:percent" if path.suffix == ".py" else "ipynb")
    except Exception as error:  # jupytext passes on whatever JSON, YAML or nbformat raise.
        raise InputError(
            f"{path} cannot be read as a notebook: {error!s:.200}. Mend it, or delete it and run "
            "`linmem sync` to write it again from its twin."
        ) from None


def _content(notebook: NotebookNode) -> list[tuple[str, str, list[str]]]:
    return [
        (cell.cell_type, source, sorted(cell.metadata.get("tags", [])))
        for cell in notebook.cells
        if (source := "\n".join(line.rstrip() for line in cell.source.split("\n")).strip("\n"))
    ]


def _digest(notebook: NotebookNode) -> str:
    return digest(_content(notebook))


def _stamp(notebook: NotebookNode | None) -> str | None:
    return None if notebook is None else notebook.metadata.get("linmem", {}).get("agreed")


def _clean(notebook: NotebookNode) -> NotebookNode:
    """The cells' text and tags alone, under fixed metadata and ids, so that diffs stay small."""
    cells = [
        getattr(nbformat.v4, f"new_{kind}_cell")(
            source, id=f"cell-{index}", metadata={"tags": tags} if tags else {}
        )
        for index, (kind, source, tags) in enumerate(_content(notebook))
    ]
    return nbformat.v4.new_notebook(cells=cells, metadata=nbformat.from_dict(_METADATA))
