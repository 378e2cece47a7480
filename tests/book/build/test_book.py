import csv
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from linmem import files
from linmem_book.build import chapters
from linmem_book.cli import main

EDITING = (files.sources() / "book/manual/editing.md").read_text("utf-8")


def build(*arguments):
    return main(["build", "--device", "cpu", *arguments])


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_book_through_its_life(book, edit, capsys):
    out = book / "_build"

    def results():
        with (out / "results.csv").open() as file:
            return {row["id"]: (row["value"], row["profile"]) for row in csv.DictReader(file)}

    sources = snapshot(book / "notebooks")
    assert build("one", "--profile", "smoke", "-p", "one_size", "7") == 0
    assert results() == {"one.size": ("7.0", "smoke")}
    assert "not been built" in (out / "html/notebooks/02_two.html").read_text()
    assert "Two is (not built)" in (out / "html/book/index.html").read_text()
    assert snapshot(book / "notebooks") == sources

    (out / "html/notes.txt").write_text("mine")
    edit("_build/notebooks/01_one.ipynb", "first draft", "reader's draft")
    assert build("02_two") == 0
    (kept,) = out.glob("edited/*/notebooks/01_one.ipynb")
    assert "reader's draft" in kept.read_text()
    assert str(kept) in capsys.readouterr().out
    assert "first draft" in (out / "html/notebooks/01_one.html").read_text()
    assert results() == {"one.size": ("7.0", "smoke"), "two.size": ("1.0", "quick")}
    assert (out / "html/results.csv").read_text() == (out / "results.csv").read_text()
    assert "Two is 1.00" in (out / "html/book/index.html").read_text()

    edit("notebooks/02_two.ipynb", "first draft", "second draft")
    assert build("two") == 0
    assert "second draft" in (out / "html/notebooks/02_two.html").read_text()
    assert (book / "ran.log").read_text() == "one two "
    assert (out / "html/notes.txt").read_text() == "mine"

    good = snapshot(out)
    edit("notebooks/02_two.ipynb", "second draft", "[draft](nowhere.md)")
    assert build("two") == 1
    assert "nowhere.md" in capsys.readouterr().err

    edit("notebooks/01_one.py", "Page(profile)", "1 / 0\nPage(profile)")
    line = (book / "notebooks/01_one.py").read_text().splitlines().index("1 / 0") + 1
    assert build("one") == 1
    assert f"01_one.py, line {line}:\n    1 / 0\nZeroDivisionError" in capsys.readouterr().err
    assert snapshot(out) == good


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["01_onne"], "Did you mean '01_one'"),
        (["--profile", "smok"], "Did you mean 'smoke'"),
        (["-p", "profile", "smok"], "Did you mean 'smoke'"),
        (["-p", "one_sise", "2"], "Did you mean 'one_size'"),
        (["two", "-p", "one_size", "2"], "no parameter 'one_size'"),
        (["-p", "two_size", "2.5"], "whole number"),
        (["--out", "."], "was not written by a build"),
        (["--out", "_toc.yml"], "is a file"),
        (["--device", "gpu"], ".[cuda]"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(book, capsys, arguments, message):
    before = snapshot(book)
    assert build(*arguments) == 2
    assert message in capsys.readouterr().err
    assert snapshot(book) == before


def test_a_chapter_that_the_contents_lack_gets_a_hint(book, capsys):
    shutil.copy(book / "notebooks/01_one.py", book / "notebooks/a1_more.py")
    (book / "notebooks/helper.py").write_text("SIZE = 1")
    assert (build("more"), main(["sync"])) == (2, 0)
    said = capsys.readouterr().err
    assert (said.count("`- file: notebooks/a1_more`"), "helper" in said) == (2, False)


@pytest.mark.parametrize(
    ("name", "chosen"), [("1", "01_one"), ("13", "13_new"), ("a1", "a1_more"), ("more", "a1_more")]
)
def test_a_chapter_or_an_appendix_is_chosen_by_its_number_or_name(tmp_path, name, chosen):
    listed = ", ".join(f"{{file: notebooks/{each}}}" for each in ("01_one", "13_new", "a1_more"))
    (tmp_path / "_toc.yml").write_text(f"chapters: [{listed}]")
    assert [twins.name for twins in chapters.choose(tmp_path, [name])] == [chosen]


def test_papermill_refuses_a_notebook_whose_twin_was_edited(book, edit, monkeypatch):
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    edit("notebooks/01_one.py", "one_size = 1", "one_size = 2")
    command = [sys.executable, "-m", "papermill", "notebooks/01_one.ipynb", "out.ipynb"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Run `linmem sync 01_one`" in done.stderr) == (1, True)


def test_an_interrupt_in_the_last_cell_is_not_taken_for_success(book, edit, store):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    stop = "import os, signal, time\nos.kill(os.getppid(), signal.SIGINT)\ntime.sleep(2)\n"
    edit("notebooks/01_one.py", "Page(profile)", stop + "Page(profile)")
    assert build("one") == 130
    assert not list(store.glob("notebooks/*"))
    assert not (book / "_build").exists()


def test_a_pdf_needs_a_browser_and_says_so_first(book, monkeypatch, capsys):
    monkeypatch.setenv("LINMEM_BROWSER", "no-such-browser")
    assert build("--pdf") == 2
    assert "no-such-browser was not found" in capsys.readouterr().err
    assert not (book / "ran.log").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="This needs Chromium.")
def test_a_pdf_has_its_bookmarks_and_formulas(book, edit):
    edit("notebooks/01_one.py", "first draft", "formula $x^2$ and [data](../book/published.csv)")
    assert build("one", "--pdf") == 0
    printed = (book / "_build/book.pdf").read_bytes()
    assert all(f"/Title (Chapter {name})".encode() in printed for name in ("one", "two"))
    assert b"MathJax" in printed  # The name of a font.
    assert b"file://" not in printed


def test_two_chapters_run_at_once_and_a_failure_stops_both(book, edit, capsys):
    stay = "import os, time\nPath('pid').write_text(str(os.getpid()))\ntime.sleep(600)\n"
    wait = "import time\nwhile not Path('pid').exists():\n    time.sleep(0.1)\n"
    edit("notebooks/01_one.py", "Page(profile)", stay + "Page(profile)")
    edit("notebooks/02_two.py", "Page(profile)", wait + "1 / 0\nPage(profile)")
    assert build() == 1
    assert "02_two failed" in capsys.readouterr().err
    assert not psutil.pid_exists(int((book / "pid").read_text()))


@pytest.mark.slow
def test_the_manuals_skeleton_builds_as_it_says(book, edit):
    skeleton = re.search(r"```python\n(.*?)```", EDITING, re.DOTALL)[1]
    (book / "notebooks/14_my_chapter.py").write_text(skeleton, "utf-8")
    edit("_toc.yml", "02_two}", "02_two}, {file: notebooks/14_my_chapter}")
    assert (main(["sync"]), build("my_chapter")) == (0, 0)
    page = (book / "_build/html/notebooks/14_my_chapter.html").read_text("utf-8")
    assert all(part in page for part in ("Holds.", 'href="#my-losses"'))
