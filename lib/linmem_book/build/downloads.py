"""The notebook that a chapter's page offers for download."""

import ast
import re

import nbformat
from nbformat import NotebookNode

from linmem_book.build import editions, outputs

_DIRECTIVE = re.compile(r"^```\{(?:dropdown|admonition)\} ([^\n]+)\n(.*?)^```$", re.M | re.S)


def for_download(
    executed: NotebookNode, repository: str = "", bibliography: str = ""
) -> NotebookNode:
    """The chapter for Jupyter: plain Markdown, one cell of parameters, and how to install."""
    notebook = editions.without_stale_findings(executed)
    glued = {
        output.metadata.scrapbook.name: ast.literal_eval(next(iter(output.data.values())))
        for output in outputs.displayed([notebook])
        if "scrapbook" in output.metadata
    }
    titles = dict(re.findall(r"@\w+\{(\w+),.*?\btitle = \{(.*?)\},\n", bibliography, re.S))

    def plain(directive: re.Match) -> str:
        if directive[0].startswith("```{dropdown}"):
            return f"<details><summary>{directive[1]}</summary>\n\n{directive[2]}\n</details>"
        return f"> **{directive[1]}.** " + directive[2].strip().replace("\n", "\n> ")

    def cited(role: re.Match) -> str:
        return f"(*{re.sub('[{}]', '', titles.get(role[1], role[1]))}*)"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = re.sub(r"\{glue:text\}`(\w+)`", lambda m: glued.get(m[1], "?"), cell.source)
            # A link to another page of the book would lead nowhere from a lone notebook.
            text = re.sub(r"\[([^\]]+)\]\([\w./]+\.(?:md|ipynb)(?:#[\w-]+)?\)", r"\1", text)
            text = re.sub(r"(?m)^\(([\w-]+)\)=$", r'<a id="\1"></a>\n', text)
            cell.source = _DIRECTIVE.sub(plain, re.sub(r"\{cite\}`(\w+)`", cited, text))
        elif cell.cell_type == "code":
            cell.outputs = [
                o for o in editions.shown(cell) if "scrapbook" not in o.get("metadata", {})
            ]
    for output in outputs.displayed([notebook]):
        output.metadata.pop("linmem", None)
    editions.merge_parameters(notebook)
    source = f"git+{repository}" if repository else "path/to/linmem"
    where = "" if repository else " That path is the folder of the book's sources."
    remark = (
        f"*To run this notebook*, you need Python 3.11 or later and linmem. To install that, run "
        f"`%pip install {source}` in a cell, and restart the kernel.{where} Then edit the "
        "parameters below, and run all cells. That renews the outputs, but not the numbers in the "
        "prose, which are those of the build that made this notebook."
    )
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(remark))
    return notebook
