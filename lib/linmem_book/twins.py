"""A chapter's `.py` and `.ipynb` twins: which one was edited, and bringing the other up to date.

Modification times do not survive a clone, so the twins are told apart by content. `sync` stamps
the `.ipynb` with a digest of the cells that both then held. The store also remembers the last
cells on which a build saw them agree, for editors that save both twins themselves.

A script cannot hold pasted images, magics or an editor's view settings. Those live in the `.ipynb`
alone, and are carried over to the cells that come from an edited script.
"""

import contextlib
import copy
import dataclasses
import re
import urllib.parse
import warnings
from collections import ChainMap
from difflib import SequenceMatcher
from pathlib import Path

import jupytext
import nbformat
from jupytext.magics import uncomment_magic
from nbformat import NotebookNode

from linmem import files
from linmem.errors import InputError
from linmem.runs.fingerprint import digest
from linmem_book import magics

LANDMARK = r"(?:#+ .+|\([\w-]+\)=)"  # A heading, or a target such as `(name)=`.
_HEADER_FILTER = "-jupytext.text_representation.jupytext_version"
_PERCENT = {"extension": ".py", "format_name": "percent", "comment_magics": False}
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_LEFT_BY_A_KERNEL = ("execution", "ExecuteTime", "language_info", "widgets")
_NOT_KEPT = (*_LEFT_BY_A_KERNEL, "lines_to_next_cell", "lines_to_end_of_cell_marker")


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
        """The twin that holds the latest edits, and the whole chapter without outputs."""
        return (path := self._edited_twin()), self._merged(path)

    def notebook_is_stale(self) -> bool:
        """Whether the `.py` has edits that the `.ipynb` lacks."""
        if not self.script.exists() or _digest(_read(self.script)) == _digest(_read(self.notebook)):
            return False
        # A notebook without a stamp was never synced, so a script of the same name is no twin.
        return bool(_stamp(_read(self.notebook))) and self._edited_twin() == self.script

    def landmarks(self) -> list[str]:
        """The chapter's headings and link targets, from the first twin that can be read."""
        for path in self.script, self.notebook:
            with contextlib.suppress(InputError):
                prose = [c.source for c in _read(path).cells if c.cell_type == "markdown"]
                return landmarks("\n".join(prose))
        return []

    def sync(self, keep: str | None = None) -> None:
        """Bring the other twin into line with the edited one, or the one whose suffix is `keep`.

        Without `keep`, it raises `InputError` rather than lose an edit or a pasted image.
        """
        source = self.script.with_suffix(f".{keep}") if keep else self._edited_twin()
        notebook = self._merged(source)
        if not keep and self.notebook.exists():
            for name, _ in _images(_read(self.notebook)) - _images(notebook):
                raise InputError(
                    f"{self.notebook} holds the pasted image {name}, which {self.script.name} no "
                    f"longer shows. Nothing was changed. Put `![](attachment:{name})` back, or "
                    f"drop the image with `linmem sync {self.name} --keep py`."
                )
        if source != self.script:  # Otherwise the script keeps its own layout.
            for cell in notebook.cells:
                if len(_through_a_script([cell])) > 1:
                    raise InputError(
                        f"A cell of {self.notebook} has a line that starts with `%%` or `# %%`, "
                        "which would split it in the .py. Nothing was changed. Reword that line "
                        f"in the cell that begins {cell.source[:40]!r}."
                    )
            _write(self.script, _script(notebook), like=source)
        notebook.metadata["linmem"] = {"agreed": _digest(notebook)}
        _write(self.notebook, nbformat.writes(notebook) + "\n", like=source)

    def fault(self) -> str | None:
        """Why the pair is not fit to commit, if it is not."""
        if not (self.script.exists() and self.notebook.exists()):
            return "a twin is missing"
        try:
            script, notebook = _read(self.script), _read(self.notebook)
        except InputError:
            return "a twin is empty or cannot be read"
        if _digest(script) != _digest(notebook):
            return "the twins differ"
        if any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells):
            return "the .ipynb holds outputs"
        return None if _stamp(notebook) == _digest(notebook) else "the .ipynb's stamp is old"

    def _edited_twin(self) -> Path:
        present = {path: _read(path) for path in (self.script, self.notebook) if path.exists()}
        if not present:
            raise InputError(f"_toc.yml lists {self.name}, but {self.script} is missing. Add it.")
        digests = {path: _digest(notebook) for path, notebook in present.items()}
        stamp = _stamp(present.get(self.notebook))
        memo = files.store() / "twins" / digest([str(self.script), stamp])
        if len(set(digests.values())) == 1:
            with contextlib.suppress(OSError):  # The store may be read-only.
                memo.unlink(missing_ok=True)
                if stamp not in digests.values():
                    files.write(memo, next(iter(digests.values())))
            return next(iter(present))
        # A twin that matches either agreement is unedited. If each matches one, we cannot tell.
        agreed = stamp, memo.read_text() if memo.exists() else None
        if len(changed := [path for path in present if digests[path] not in agreed]) == 1:
            return changed[0]
        raise InputError(
            f"Both {self.script} and {self.notebook.name} were edited since they last agreed. "
            f"Neither was changed. See the difference with `jupytext --diff {self.script} "
            f"{self.notebook}`, move every edit into one of them, and run "
            f"`linmem sync {self.name} --keep py` (or `--keep ipynb`)."
        )

    def _merged(self, source: Path) -> NotebookNode:
        """The cells of one twin without outputs, and whatever only the other twin holds."""
        twins = {source: _read(source)}
        for path in {self.script, self.notebook} - {source}:
            with contextlib.suppress(InputError):  # It is missing, or is being replaced.
                twins[path] = _read(path)
        cells = twins[source].cells
        if source == self.script and self.notebook in twins:
            _carry_over(twins[self.notebook].cells, cells)
        for index, cell in enumerate(cells):
            cell.id = f"cell-{index}"  # Fixed ids keep diffs small.
            _drop(cell.metadata, *_NOT_KEPT)
            if cell.cell_type == "code":
                cell.update(outputs=[], execution_count=None)

        metadata = dict(ChainMap(*(twin.metadata for twin in twins.values())))
        _drop(metadata, *_LEFT_BY_A_KERNEL, "linmem")
        # Whichever twin names another kernel has been told to.
        kernels = (twin.metadata.get("kernelspec", _KERNEL) for twin in twins.values())
        metadata["kernelspec"] = next((k for k in kernels if k.get("name") != "python3"), _KERNEL)
        in_header = set(twins[self.script].metadata) if self.script in twins else set()
        listed = [*sorted(in_header - {"jupytext", "kernelspec"}), _HEADER_FILTER]
        shebang = twins.get(self.script, twins[source]).metadata.get("jupytext", {})
        own = {key: shebang[key] for key in ("executable", "encoding") if key in shebang}
        own |= {"formats": "ipynb,py:percent", "notebook_metadata_filter": ",".join(listed)}
        metadata["jupytext"] = own
        return nbformat.v4.new_notebook(cells=cells, metadata=nbformat.from_dict(metadata))


def landmarks(markdown: str) -> list[str]:
    """The headings and the link targets in some prose, which other pages may point to."""
    return re.findall(rf"(?m)^{LANDMARK}$", re.sub(r"(?ms)^```.*?^```", "", markdown))


def _read(path: Path) -> NotebookNode:
    remedy = "Mend it, or delete it and run `linmem sync` to write it again from its twin."
    try:
        text = path.read_text(encoding="utf-8-sig")
        notebook = jupytext.reads(text, {**_PERCENT} if path.suffix == ".py" else "ipynb")
    except Exception as error:  # jupytext passes on whatever JSON, YAML or nbformat raise.
        raise InputError(f"{path} cannot be read as a notebook: {error!s:.200}. {remedy}") from None
    if not any(cell.source.strip("\0 \t\n") for cell in notebook.cells):  # As after a failed save.
        raise InputError(f"{path} is empty. Nothing was changed. {remedy}")
    return notebook


def _write(path: Path, text: str, like: Path) -> None:
    """Write a twin. A new one is no more readable than the twin that it is made from."""
    if not path.exists():
        path.touch(like.stat().st_mode & 0o666 | 0o600)
    files.write(path, text)


def _drop(mapping: dict, *keys: str) -> None:
    for key in keys:
        mapping.pop(key, None)


def _carry_over(old: list[NotebookNode], new: list[NotebookNode]) -> None:
    """Give a script's cells the notebook's magics, its images, and its other metadata."""

    def likest(cell: NotebookNode, among: list[NotebookNode]) -> NotebookNode:
        return max(among, key=lambda c: SequenceMatcher(None, c.source, cell.source).ratio())

    code = [cell for cell in new if cell.cell_type == "code"]
    for before in old:
        if code and before.cell_type == "code" and magics.commented(before.source) != before.source:
            cell = likest(NotebookNode(source=magics.commented(before.source)), code)
            cell.source = magics.restored(cell.source, before.source)
        kept = {key for cell in _through_a_script([before]) for key in cell.metadata}
        if new and (settings := set(before.metadata) - kept - {"tags", *_LEFT_BY_A_KERNEL}):
            likest(before, new).metadata.update({key: before.metadata[key] for key in settings})
    for name in {name for cell in old for name in cell.get("attachments", {})}:
        # Jupyter calls every pasted image "image.png", so the name alone does not tell them apart.
        holders = [cell for cell in old if name in cell.get("attachments", {})]
        showing = [c for c in new if f"attachment:{name}" in urllib.parse.unquote(c.source)]
        for index, cell in enumerate(showing):
            same = [holder for holder in holders if holder.source == cell.source]
            in_order = len(showing) == len(holders) and len(same) != 1
            holder = holders[index] if in_order else likest(cell, holders)
            if cell.cell_type != "code":
                cell.setdefault("attachments", {})[name] = holder.attachments[name]


def _images(notebook: NotebookNode) -> set[tuple[str, str]]:
    pasted = (item for cell in notebook.cells for item in cell.get("attachments", {}).items())
    return {(name, digest(image)) for name, image in pasted}


def _through_a_script(cells: list[NotebookNode]) -> list[NotebookNode]:
    """What is left of some cells once they have been written as a script and read back."""
    return jupytext.reads(_script(NotebookNode(cells=cells, metadata={})), {**_PERCENT}).cells


def _script(notebook: NotebookNode) -> str:
    whole = nbformat.v4.new_notebook(metadata={"kernelspec": _KERNEL, **notebook.metadata})
    whole.cells = copy.deepcopy(notebook.cells)
    for cell in whole.cells:
        if cell.cell_type == "code":
            lines = magics.commented(cell.source).split("\n")
            # Jupytext always adds a `#` to a magic that ends in `# escape`, so take one away.
            cell.source = "\n".join(uncomment_magic(lines, global_escape_flag=False))
    with warnings.catch_warnings(action="ignore"):  # Of metadata that the `.ipynb` alone keeps.
        return jupytext.writes(whole, {**_PERCENT})


def _digest(notebook: NotebookNode) -> str:
    """A digest of what both twins can hold: each cell's kind, text, tags and other metadata."""
    content = []
    for cell in _through_a_script(notebook.cells):
        tags = sorted(cell.metadata.pop("tags", []))
        _drop(cell.metadata, *_NOT_KEPT)
        rest = [cell.metadata] if cell.metadata else []
        if (source := cell.source.strip("\n")) or tags or rest:
            content.append((cell.cell_type, source, tags, *rest))
    return digest(content)


def _stamp(notebook: NotebookNode | None) -> str | None:
    return None if notebook is None else notebook.metadata.get("linmem", {}).get("agreed")
