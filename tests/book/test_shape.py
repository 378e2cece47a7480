"""The shape that keeps a chapter readable: short, narrow, and with its reasoning in sight."""

import re

import jupytext
import pytest

from linmem import files
from linmem_book.build import chapters

HIDDEN = {"hide-input", "remove-input", "hide-cell", "remove-cell"}
KNOWN_TAGS = {"parameters", "finding", "record", "hide-output", *HIDDEN}


@pytest.fixture(scope="module", params=chapters.listed(files.sources()), ids=lambda t: t.name)
def script(request):
    return request.param.script.read_text("utf-8")


@pytest.fixture(scope="module")
def cells(script):
    found = jupytext.reads(script, "py:percent").cells
    return [(cell.cell_type, cell.source, set(cell.metadata.get("tags", []))) for cell in found]


def test_a_twin_has_at_most_500_lines_of_100_columns(script):
    lines = script.splitlines()
    assert len(lines) <= 500
    assert [line for line in lines if len(line) > 100] == []


def test_at_most_a_third_of_the_code_is_hidden(cells):
    code = [(source, tags) for kind, source, tags in cells if kind == "code"]
    hidden = [bool(tags & HIDDEN) for source, tags in code for line in source.split("\n") if line]
    assert sum(hidden) <= len(hidden) / 3


def test_no_verdict_is_computed_in_a_hidden_cell(cells):
    assert [text for _, text, tags in cells if tags & HIDDEN and "page.verdict(" in text] == []


def test_every_tag_is_one_that_the_manual_explains(cells):
    assert {tag for *_, tags in cells for tag in tags} <= KNOWN_TAGS


def test_no_finding_holds_a_heading(cells):
    findings = [text for kind, text, tags in cells if kind == "markdown" and "finding" in tags]
    assert [text for text in findings if re.search(r"(?m)^#+ ", text)] == []
