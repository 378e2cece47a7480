import nbformat

from linmem_book.build import editions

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
