"""Nothing of the reader's machine reaches the site."""

import json

import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from linmem import files
from linmem_book.build.privacy import hide_folders
from linmem_book.cli import main

CHAPTER = """\
# %% [markdown]
# # One

# %% tags=["parameters"]
profile = "quick"
model = ""

# %%
import os
import sys
import traceback
import warnings

print(model, os.environ["LINMEM_STORE"], os.path.abspath("_toc.yml"))
warnings.warn(f"Of {model}")
try:
    open(model + ".missing")
except OSError:
    traceback.print_exc(file=sys.stdout)
"""


def test_a_site_has_no_path_and_no_stray_file(book, tmp_path):
    files.write(model := tmp_path / "acme's données/patients.yaml", "Our patients")
    files.write(book / "pyproject.toml", "")
    for folder in "notebooks", "tests", "book", "book/_static", "book/_static/more":
        files.write(book / folder / "data.csv", "Our patients")
        (book / folder / "link.yaml").symlink_to(model)
    files.write(book / "notebooks/01_one.py", CHAPTER)
    assert main(["build", "one", "--device", "cpu", "-p", "model", str(model)]) == 0
    site = book / "_build/html"
    for path in filter(lambda path: path.is_file(), (book / "_build").rglob("*")):
        for secret in "Our patients", "s donn", tmp_path.name:
            assert secret.encode() not in path.read_bytes(), path
    assert "patients.yaml store _toc.yml" in (site / "notebooks/01_one.html").read_text()
    assert all((site / "_static" / name).exists() for name in ("book.css", "favicon.svg"))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Read {0}/a b/x.csv, then {0}/y.csv.", "Read x.csv, then y.csv."),
        ("PosixPath('{0}/a b')", "PosixPath('a b')"),
        ("<td>{0}/r&amp;d/x.csv</td>", "<td>x.csv</td>"),
        ("file://{0}/x.csv", "x.csv"),
        ("\x1b[32m~/a b/x.py:3", "\x1b[32mx.py:3"),
        ("Home is {0}", "Home is ~"),
        ("1/2, a /b/c, https://example.org/tmp/x", "1/2, a /b/c, https://example.org/tmp/x"),
    ],
)
def test_a_path_in_an_output_is_cut_down_to_its_name(tmp_path, monkeypatch, text, shown):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in "a b", "r&d":
        (tmp_path / folder).mkdir()
    output = new_output("stream", text=text.format(tmp_path))
    hide_folders(notebook := new_notebook(cells=[new_code_cell("", outputs=[output])]))
    assert notebook.cells[0].outputs[0].text == shown


def test_a_relative_path_that_was_typed_among_the_parameters_is_cut_down(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(tmp_path / "clinic/x.yaml", "")
    source, output = (
        'model = "clinic/x.yaml"\nodds = "1/2"',
        new_output("stream", text="clinic/x.yaml"),
    )
    cell = new_code_cell(source, outputs=[output], metadata={"tags": ["parameters"]})
    hide_folders(notebook := new_notebook(cells=[cell]))
    assert "clinic" not in json.dumps(notebook)
    assert notebook.cells[0].source == 'model = "x.yaml"\nodds = "1/2"'
