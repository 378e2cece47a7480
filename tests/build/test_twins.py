import nbformat
import pytest

from linmem import InputError
from linmem.build.twins import Twins
from linmem.cli import main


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
