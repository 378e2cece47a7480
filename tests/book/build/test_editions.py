import nbformat

from linmem_book.build import editions
from linmem_book.display import RESULTS_TYPE

PROSE = "It is {glue:text}`size`.\n\n```{dropdown} Solution\nAdd $x$.\n```\n"


def test_a_download_needs_no_sphinx():
    glued = nbformat.v4.new_output(
        "display_data",
        {"application/papermill.record/text/plain": repr("4,096")},
        metadata={"scrapbook": {"name": "size"}},
    )
    cells = [nbformat.v4.new_markdown_cell(PROSE), nbformat.v4.new_code_cell("1", outputs=[glued])]
    prose, code = editions.for_download(nbformat.v4.new_notebook(cells=cells)).cells
    assert prose.source == (
        "It is 4,096.\n\n<details><summary>Solution</summary>\n\nAdd $x$.\n\n</details>\n"
    )
    assert (code.source, code.outputs) == ("1", [])


def test_findings_are_omitted_only_if_the_experiment_changed():
    finding = nbformat.v4.new_markdown_cell("It wins.", metadata={"tags": ["finding"]})
    notebook = nbformat.v4.new_notebook(cells=[finding, nbformat.v4.new_code_cell("1")])
    assert editions.for_print(notebook).cells[0].source == "It wins."
    changed = {RESULTS_TYPE: {"changed": [["ringworld", None]]}}
    notebook.cells[1].outputs = [nbformat.v4.new_output("display_data", changed)]
    for edition in editions.for_print, editions.for_download:
        assert [cell.source for cell in edition(notebook).cells] == ["1"]
