import ast
import base64

import jupytext
import nbformat
import pytest
from jupytext.config import load_jupytext_config

from linmem import InputError
from linmem_book.cli import main
from linmem_book.twins import Twins


def prose(book):
    return Twins(book / "notebooks/01_one.py").edited()[1].cells[0].source


@pytest.mark.parametrize("suffix", ["py", "ipynb"])
def test_the_edited_twin_is_used_and_then_synced(book, edit, suffix):
    edit(f"notebooks/01_one.{suffix}", "first draft", "second draft")
    assert "second draft" in prose(book)
    edit(f"notebooks/01_one.{suffix}", "second draft", "third draft")
    assert "third draft" in prose(book)
    assert [main(["sync", "--check"]), main(["sync"]), main(["sync", "--check"])] == [1, 0, 0]
    assert all("third draft" in path.read_text() for path in book.glob("notebooks/01_one.*"))


def test_two_edits_stop_everything_and_both_survive(book, edit, capsys):
    edit("notebooks/01_one.py", "first draft", "script's draft")
    edit("notebooks/01_one.ipynb", "first draft", "notebook's draft")
    assert main(["build"]) == main(["sync"]) == 2
    assert "Both" in capsys.readouterr().err
    assert "script's" in (book / "notebooks/01_one.py").read_text()
    assert "notebook's" in (book / "notebooks/01_one.ipynb").read_text()
    assert main(["sync", "one", "--keep", "ipynb"]) == 0
    assert "notebook's" in prose(book)


def test_an_editor_may_save_both_twins(book, edit):
    for suffix in "py", "ipynb":
        edit(f"notebooks/01_one.{suffix}", "first draft", "second draft")
    assert "second draft" in prose(book)
    edit("notebooks/01_one.py", "second draft", "third draft")
    assert "third draft" in prose(book)


def test_outputs_fail_the_check_and_are_no_edit(book, edit, capsys):
    path = book / "notebooks/01_one.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells[-1].outputs = [nbformat.v4.new_output("stream", text="1")]
    nbformat.write(notebook, path)
    assert main(["sync", "--check"]) == 1
    assert "holds outputs" in capsys.readouterr().err
    edit("notebooks/01_one.py", "first draft", "second draft")
    assert "second draft" in prose(book)


def test_a_broken_twin_is_named(book):
    (book / "notebooks/01_one.ipynb").write_text("<<<<<<< HEAD")
    with pytest.raises(InputError, match=r"01_one\.ipynb cannot be read"):
        prose(book)


def image(text):
    return {"image.png": {"image/png": base64.b64encode(text.encode()).decode()}}


@pytest.fixture
def pasted(book):
    """The notebook, after a reader has pasted two images and set some metadata."""
    path = book / "notebooks/01_one.ipynb"
    notebook = nbformat.read(path, 4)
    for words in "My sketch", "A photo of the board":
        source = f"{words}:  \n![](attachment:image.png)"
        notebook.cells.append(nbformat.v4.new_markdown_cell(source, attachments=image(words)))
    notebook.cells[2].metadata.update(scrolled=True, slideshow={"slide_type": "slide"})
    notebook.metadata["authors"] = [{"name": "A reader"}]
    nbformat.write(notebook, path)
    return path


def test_images_and_metadata_survive_edits_to_either_twin(pasted, edit):
    assert main(["sync"]) == 0
    edit("notebooks/01_one.py", "My sketch", "My first sketch")
    edit("notebooks/01_one.py", '# %% tags=["par', '# %% [markdown]\n# New.\n\n# %% tags=["par')
    assert [main(["sync"]), main(["sync", "--check"])] == [0, 0]
    notebook = nbformat.read(pasted, 4)
    *_, code, sketch, photo = notebook.cells
    assert sketch.source == "My first sketch:  \n![](attachment:image.png)"
    assert sketch.attachments == image("My sketch")
    assert photo.attachments == image("A photo of the board")
    assert code.metadata == {"scrolled": True, "slideshow": {"slide_type": "slide"}}
    assert notebook.metadata.authors == [{"name": "A reader"}]


def test_an_image_is_dropped_only_on_request(pasted, edit, capsys):
    assert main(["sync"]) == 0
    before = pasted.read_bytes()
    edit("notebooks/01_one.py", "My sketch:  \n# ![](attachment:image.png)", "No sketch.")
    assert main(["sync"]) == 2
    assert "pasted image image.png" in capsys.readouterr().err
    assert pasted.read_bytes() == before
    assert main(["sync", "one", "--keep", "py"]) == 0
    assert nbformat.read(pasted, 4).cells[-1].attachments == image("A photo of the board")


def test_titles_and_the_header_survive_an_edit_to_the_notebook(book, edit):
    script = book / "notebooks/01_one.py"
    edit("notebooks/01_one.py", "# %%\n", "# %% To do\n\n# %% The experiment\n")
    script.write_text("# ---\n# jupyter:\n#   title: Mine\n# ---\n\n" + script.read_text())
    assert main(["sync"]) == 0
    edit("notebooks/01_one.ipynb", "first draft", "second draft")
    assert main(["sync"]) == 0
    for text in "# %% To do\n", "# %% The experiment\n", "title: Mine", "second draft":
        assert text in script.read_text()


def test_an_edit_to_metadata_alone_is_an_edit(book, edit):
    edit("notebooks/01_one.py", "# %%\n", "# %% The experiment\n")
    edit("notebooks/01_one.ipynb", "first draft", "second draft")
    assert main(["sync"]) == 2


def test_an_edit_that_was_undone_and_made_again_is_never_overwritten(book, edit):
    def both(old, new):
        for suffix in "py", "ipynb":
            edit(f"notebooks/01_one.{suffix}", old, new)

    for a_build_saw_the_undo in True, False:
        both("first draft", "second draft")
        prose(book)
        both("second draft", "first draft")
        if a_build_saw_the_undo:
            prose(book)
        edit("notebooks/01_one.py", "first draft", "second draft")
        assert main(["sync"]) == (0 if a_build_saw_the_undo else 2)
        assert "second draft" in (book / "notebooks/01_one.py").read_text()
        edit("notebooks/01_one.py", "second draft", "first draft")
        assert main(["sync", "one", "--keep", "py"]) == 0


def test_a_kernel_a_shebang_and_odd_metadata_survive(book, edit):
    script, path = book / "notebooks/01_one.py", book / "notebooks/01_one.ipynb"
    script.write_text("#!/usr/bin/env python\n" + script.read_text())
    notebook = nbformat.read(path, 4)
    notebook.metadata.kernelspec.name = "mine"
    notebook.cells[2].metadata["application/vnd.x+cell"] = {"pinned": True}
    nbformat.write(notebook, path)
    for twin, old, new in ("py", "first", "second"), ("ipynb", "second", "third"):
        edit(f"notebooks/01_one.{twin}", old, new)
        assert main(["sync"]) == 0
    notebook = nbformat.read(path, 4)
    assert notebook.metadata.kernelspec.name == "mine"
    assert notebook.cells[2].metadata == {"application/vnd.x+cell": {"pinned": True}}
    assert script.read_text().startswith("#!/usr/bin/env python\n")


def test_a_cell_that_a_script_would_split_is_refused(book, edit, capsys):
    edit("notebooks/01_one.ipynb", "The first draft.", "%% A diagram's comment")
    assert main(["sync"]) == 2
    assert "would split it" in capsys.readouterr().err
    assert "first draft" in (book / "notebooks/01_one.py").read_text()


@pytest.mark.parametrize("text", ["", "\n \n", "# ---\n# jupyter:\n#   title: Mine\n# ---\n"])
def test_an_empty_script_never_empties_its_notebook(book, capsys, text):
    before = (book / "notebooks/01_one.ipynb").read_bytes()
    (book / "notebooks/01_one.py").write_text(text)
    assert main(["sync"]) == main(["sync", "one", "--keep", "py"]) == main(["build"]) == 2
    assert "01_one.py is empty" in capsys.readouterr().err
    assert (book / "notebooks/01_one.ipynb").read_bytes() == before
    assert main(["sync", "one", "--keep", "ipynb"]) == 0
    assert "first draft" in (book / "notebooks/01_one.py").read_text()


def test_a_notebook_without_cells_never_empties_its_script(book):
    notebook = nbformat.read(path := book / "notebooks/01_one.ipynb", 4)
    notebook.cells = []
    nbformat.write(notebook, path)
    assert main(["sync"]) == 2
    assert "first draft" in path.with_suffix(".py").read_text()


def test_private_twins_stay_private(book, edit):
    script, notebook = book / "notebooks/01_one.py", book / "notebooks/01_one.ipynb"
    script.chmod(0o600)
    notebook.unlink()
    assert main(["sync"]) == 0
    edit("notebooks/01_one.ipynb", "first draft", "second draft")
    assert main(["sync"]) == 0
    assert script.stat().st_mode & 0o777 == notebook.stat().st_mode & 0o777 == 0o600


COMMENTS = """\
# copy the weights
# rm old.csv
# ls
# why?
# !important
# %time f()
# x = %time f()
# %time f()  # escape
# # cd there
x = 1"""


@pytest.mark.parametrize("suffix", ["py", "ipynb"])
def test_a_comment_stays_a_comment(book, edit, suffix):
    typed = COMMENTS if suffix == "py" else COMMENTS.replace("\n", "\\n")
    edit(f"notebooks/01_one.{suffix}", "from pathlib import Path", typed)
    assert [main(["sync"]), main(["sync", "--check"])] == [0, 0]
    script = book / "notebooks/01_one.py"
    assert f"# %%\n{COMMENTS}\n" in script.read_text()
    as_jupyterlab_would = jupytext.read(script, config=load_jupytext_config(str(script)))
    built, synced = Twins(script).edited()[1], nbformat.read(script.with_suffix(".ipynb"), 4)
    for notebook in built, synced, as_jupyterlab_would:
        assert notebook.cells[-1].source.startswith(COMMENTS)


def test_a_notebooks_magics_survive_an_edit_to_the_script(book, edit):
    path = book / "notebooks/01_one.ipynb"
    notebook = nbformat.read(path, 4)
    sources = ["%%time\n# !ls\nx = 1\n!ls\n# copy it", "%%bash\nfor x in a; do echo $x; done"]
    notebook.cells += map(nbformat.v4.new_code_cell, sources)
    nbformat.write(notebook, path)
    assert main(["sync"]) == 0
    ast.parse(path.with_suffix(".py").read_text())
    edit("notebooks/01_one.py", "x = 1", "x = 2")
    assert [main(["sync"]), main(["sync", "--check"])] == [0, 0]
    found = [cell.source for cell in nbformat.read(path, 4).cells[-2:]]
    assert found == [source.replace("x = 1", "x = 2") for source in sources]


def test_a_notebook_is_stale_only_after_an_edit_to_its_script(book, edit):
    one, two = (Twins(book / f"notebooks/{name}.py") for name in ("01_one", "02_two"))
    assert not one.notebook_is_stale()
    edit("notebooks/01_one.py", "first draft", "second draft")
    edit("notebooks/02_two.ipynb", "first draft", "second draft")
    assert (one.notebook_is_stale(), two.notebook_is_stale()) == (True, False)
