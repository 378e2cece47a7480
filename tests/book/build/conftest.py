import shutil

import pytest

from linmem import files
from linmem_book import cli

CHAPTER = """\
# %% [markdown]
# # Chapter {name}
#
# (draft-{name})=
# The first draft.

# %% tags=["parameters"]
profile = "quick"
{name}_size = 1

# %%
from pathlib import Path

from linmem_book.page import Page

with Path("ran.log").open("a") as log:
    log.write("{name} ")
Page(profile).report("{name}", size={name}_size)
"""


@pytest.fixture
def book(tmp_path, monkeypatch):
    """A book of two tiny chapters, with the real configuration, as the working folder."""
    root, real = tmp_path / "checkout", files.sources()
    for folder in "book/_static", "book/_extensions", "book/_templates":
        shutil.copytree(real / folder, root / folder)
    for name in "_config.yml", "book/references.bib", "book/published.csv":
        shutil.copy(real / name, root / name)
    files.write(
        root / "book/index.md", '# Front\n\nTwo is {{ value("two.size") }}. [See](#draft-two).\n'
    )
    files.write(root / "notebooks/jupytext.toml", (real / "notebooks/jupytext.toml").read_text())
    chapters = "[{file: notebooks/01_one}, {file: notebooks/02_two}]"
    files.write(root / "_toc.yml", f"format: jb-book\nroot: book/index\nchapters: {chapters}\n")
    for name in "01_one", "02_two":
        files.write(root / f"notebooks/{name}.py", CHAPTER.format(name=name[3:]))
    monkeypatch.setattr(files, "sources", lambda: root)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.chdir(root)
    assert cli.main(["sync"]) == 0
    return root


@pytest.fixture
def edit(book):
    def replace(name, old, new):
        path = book / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return replace
