import re

import pytest

import linmem
from linmem import files

PAGES = [files.sources() / "README.md", *sorted(files.sources().glob("book/manual/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_the_examples_run_and_print_no_nan(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert printed
    assert not re.search(r"\bnan\b", printed)


def test_the_api_page_has_every_public_name():
    page = (files.sources() / "book/manual/api.md").read_text("utf-8")
    assert set(re.findall(r":: linmem\.(\w+)$", page, re.MULTILINE)) == set(linmem.__all__)
