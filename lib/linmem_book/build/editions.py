"""An executed chapter in the three forms that readers get: a page, a download, and print."""

import ast
import copy
import re
import urllib.parse

import nbformat
from nbformat import NotebookNode

from linmem_book.build import outputs
from linmem_book.display import RESULTS_TYPE

_DIRECTIVE = re.compile(r"^```\{(?:dropdown|admonition)\} ([^\n]+)\n(.*?)^```$", re.M | re.S)


def for_reading(executed: NotebookNode, file: str) -> NotebookNode:
    """The page, which offers its download after the introduction."""
    notebook = _for_sphinx(executed)
    link = f"{{download}}`Download this chapter as a notebook </downloads/{file}>`"
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(link))
    return notebook


def for_print(executed: NotebookNode) -> NotebookNode:
    """The chapter for the PDF, without its plotting code and with its solutions shown."""
    notebook = _for_sphinx(executed)
    for cell in notebook.cells:
        tags = [tag for tag in cell.metadata.get("tags", []) if tag != "hide-cell"]
        cell.metadata["tags"] = [tag.replace("hide-input", "remove-input") for tag in tags]
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("```{dropdown}", "```{admonition}")
    return notebook


def for_download(executed: NotebookNode) -> NotebookNode:
    """The chapter for Jupyter, with Sphinx's roles and directives turned into plain Markdown."""
    notebook = _without_stale_findings(executed)
    glued = {
        output.metadata.scrapbook.name: ast.literal_eval(next(iter(output.data.values())))
        for output in outputs.displayed([notebook])
        if "scrapbook" in output.metadata
    }

    def plain(directive: re.Match) -> str:
        if directive[0].startswith("```{dropdown}"):
            return f"<details><summary>{directive[1]}</summary>\n\n{directive[2]}\n</details>"
        return f"> **{directive[1]}.** " + directive[2].strip().replace("\n", "\n> ")

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = re.sub(r"\{glue:text\}`(\w+)`", lambda m: glued.get(m[1], "?"), cell.source)
            cell.source = _DIRECTIVE.sub(plain, text)
        elif cell.cell_type == "code":
            cell.outputs = [o for o in _shown(cell) if "scrapbook" not in o.get("metadata", {})]
    return notebook


def _for_sphinx(executed: NotebookNode) -> NotebookNode:
    """Hide the parameters, whose defaults may not be in force; add alt text; mark the claims."""
    notebook, cells = _without_stale_findings(executed), []
    computed = {key: set(found["used"]) for key, found in outputs.claims([notebook]).items()}
    for cell in notebook.cells:
        if {"parameters", "injected-parameters"} & set(tags := cell.metadata.get("tags", [])):
            tags.append("remove-cell")
        for name, image in cell.pop("attachments", {}).items():  # Sphinx knows no attachments.
            kind, data = next(iter(image.items()))
            address = f"data:{kind};base64,{''.join(data.split())}"
            for spelling in name, urllib.parse.quote(name):
                cell.source = cell.source.replace(f"attachment:{spelling}", address)
        cell.metadata.setdefault("mystnb", {})
        for output in cell.get("outputs", []):
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata["mystnb"]["image"] = {"alt": alt}
        # A claim links to the first cell that reports a result of its, or else to its verdict.
        alone = [NotebookNode(cells=[cell])]
        reported, judged = {row["id"] for row in outputs.results(alone)}, outputs.claims(alone)
        for key in [key for key, used in computed.items() if used & reported or key in judged]:
            cells.append(nbformat.v4.new_markdown_cell(f"(claim-{key})="))
            del computed[key]
        if cell.cell_type == "code":
            cell.outputs = _shown(cell)
        cells.append(cell)
    notebook.cells = cells
    return notebook


def _without_stale_findings(executed: NotebookNode) -> NotebookNode:
    """A copy. If the experiment was changed, it lacks the prose about the usual one's results."""
    notebook = copy.deepcopy(executed)
    if outputs.handed_over([notebook], "changed"):
        notebook.cells = [c for c in notebook.cells if "finding" not in c.metadata.get("tags", [])]
    return notebook


def _shown(cell: NotebookNode) -> list[NotebookNode]:
    printed = (output for output in cell.outputs if output.get("name") != "stderr")
    return [output for output in printed if RESULTS_TYPE not in output.get("data", {})]
