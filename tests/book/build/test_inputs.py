"""A chapter is called unchanged only if nothing that it read has changed."""

import nbformat
import pytest

from linmem import files
from linmem_book.build import book as building
from linmem_book.build import chapters, inputs
from linmem_book.cli import main

NOTHING_ELSE = {"modules": {}, "addresses": []}


@pytest.fixture
def printed_by(book, monkeypatch, capsys):
    """Builds a chapter of one cell, and gives what it printed and whether it was executed."""
    monkeypatch.setattr(building, "render", lambda *_: book / "book/_static")  # Sphinx is slow.

    def build(cell, *options):
        script = f'# %% tags=["parameters"]\nprofile = "quick"\n\n# %%\n{cell}\n'
        files.write(book / "notebooks/01_one.py", script)
        assert main(["build", "one", "--device", "cpu", *options]) == 0
        ran = nbformat.read(book / "_build/notebooks/01_one.ipynb", 4)
        return ran.cells[-1].outputs[0].text.strip(), "unchanged" not in capsys.readouterr().out

    return build


def test_a_change_to_a_helper_or_to_the_data_that_it_reads_is_noticed(book, printed_by):
    (book / "mine.py").write_text("SIZE = open('size.txt').read()")
    (book / "size.txt").write_text("3")
    cell = "from mine import SIZE\nprint(SIZE)"
    assert [printed_by(cell), printed_by(cell)] == [("3", True), ("3", False)]
    (book / "size.txt").write_text("4")
    assert printed_by(cell) == ("4", True)
    (book / "mine.py").write_text("SIZE = 50")
    assert printed_by(cell) == ("50", True)
    assert printed_by(cell, "--force") == ("50", True)


def test_a_module_and_a_data_file_beside_the_chapter_are_found(book, printed_by):
    (book / "notebooks/beside.py").write_text("SIZE = open('data/size.txt').read()")
    files.write(book / "notebooks/data/size.txt", "3")
    assert printed_by("from beside import SIZE\nprint(SIZE)") == ("3", True)


def test_a_build_with_nothing_changed_renders_nothing(book, printed_by, monkeypatch):
    printed_by("print(1)")
    renders = []
    monkeypatch.setattr(building, "render", lambda *_: renders.append(1) or book / "book/_static")
    printed_by("print(1)")
    assert not renders
    changes = [
        lambda: files.write(book / "book/index.md", "# Another front page"),
        lambda: (book / "_build/results.csv").unlink(),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert [printed_by("print(1)"), printed_by("print(1)")] == 2 * [("1", False)]
        assert len(renders) == count


def test_a_change_to_what_a_helper_reads_with_polars_is_noticed(book, printed_by):
    (book / "mine.py").write_text("import polars\nSIZE = polars.scan_csv('a.csv').collect().item()")
    for size in "34":
        (book / "a.csv").write_text(f"size\n{size}\n")
        assert printed_by("from mine import SIZE\nprint(SIZE)") == (size, True)


@pytest.mark.slow
def test_a_new_file_and_another_working_folder_are_noticed(book, printed_by, monkeypatch):
    cell = "try:\n    print(open('size.txt').read())\nexcept OSError:\n    print('none')"
    assert printed_by(cell) == ("none", True)
    files.write(book / "size.txt", "3")
    assert printed_by(cell) == ("3", True)
    files.write(book / "other/size.txt", "4")
    monkeypatch.chdir(book / "other")
    assert printed_by(cell, "--out", str(book / "_build")) == ("4", True)


@pytest.mark.parametrize(
    "cell",
    [
        "import h5py",
        "from pyarrow import csv",
        "def f():\n    import subprocess",
        "import os\nos.environ['SIZE']",
        "pd.read_parquet('a')",
        "from scipy.io import mmread as read",
        "Path('a').exists()",
        "__import__('polars')",
        "size = !cat size.txt",
    ],
)
def test_reading_that_cannot_be_watched_is_a_doubt(cell):
    assert inputs.doubt([cell], NOTHING_ELSE)


def test_a_file_that_changed_while_the_chapter_ran_matches_nothing(tmp_path):
    (path := tmp_path / "a.csv").write_text("1")
    findings, written = {"paths": [str(path)], "modules": {}, "searched": []}, path.stat().st_ctime
    as_it_is = {str(path): inputs.content(path)}
    assert inputs.were_read(findings | {"started": written + 1}) == as_it_is
    assert inputs.were_read(findings | {"started": written - 1}) != as_it_is


@pytest.mark.parametrize("twins", chapters.listed(files.sources()), ids=lambda twins: twins.name)
def test_the_books_own_chapters_can_be_kept(twins):
    cells = [c.source for c in nbformat.read(twins.notebook, 4).cells if c.cell_type == "code"]
    assert inputs.doubt(cells, NOTHING_ELSE) is None
