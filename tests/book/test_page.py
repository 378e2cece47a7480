import pandas as pd
import pytest
from bs4 import BeautifulSoup

from linmem import Estimate
from linmem.progress import progress_bar
from linmem_book import display, page, plots, prose, tables
from linmem_book.claims.noise import Result
from linmem_book.records import summaries


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (4096, "4,096"),
        (0.8, "0.800"),
        (-1.334, "−1.33"),
        (9.996e-5, "1.00\xa0×\xa010⁻⁴"),
        (0.0, "0"),
    ],
)
def test_numbers(value, text):
    assert prose.number(value) == text


@pytest.mark.parametrize(
    ("profile", "holds", "word"),
    [
        ("quick", True, "Holds"),
        ("quick", False, "Does not hold"),
        ("quick", None, "Undecided"),
        ("smoke", True, "No verdict"),
    ],
)
def test_verdicts(capsys, profile, holds, word):
    page.Page(profile).verdict("A claim.", holds, "Evidence.")
    assert f"**{word}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("result", "word"),
    [
        (Result(1, 0.1, seeds=8), "Holds"),
        (Result(-1, 0.1), "Does not hold"),
        (Result(1, 1, seeds=8), "Undecided"),
        (Result(-1, 0.1, seeds=1), "Undecided"),
    ],
)
def test_a_verdict_of_our_own_is_tested_against_its_noise(capsys, result, word):
    page.Page("quick").verdict("A gain.", lambda x: x["gain"] > 0, "Evidence.", on={"gain": result})
    assert f"**{word}" in capsys.readouterr().out


def test_a_verdict_gives_the_claim_the_measurement_the_test_and_a_link(capsys):
    page.Page("quick").verdict("Up.", True, "It is 2", test="It fails below 1.", see="[it](#t)")
    said = capsys.readouterr().out
    parts = "Claim:** Up.", "Measured:** It is 2.", "test:** It fails below 1.\n", "See [it](#t)."
    assert all(part in said for part in parts)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_figures_finding_goes_with_another_seed(capsys, seed):
    page.Page("quick", seed=seed).figure(plots.panels()[0], "KLs.", alt="", finding="It wins.")
    assert ("It wins." in capsys.readouterr().out) == (seed == 0)


def test_tables_call_a_live_result_this_builds():
    summary = summaries.Summary({"kl": Estimate(2.0)})
    scores = pd.concat(summaries.frame({("t", "m"): summary}, s) for s in ("recorded", "live"))
    assert list(tables.pivot(scores, ["method"], "source", "kl", 1)) == ["Recorded", "This build"]
    assert list(tables.beside_published(scores, "task", "kl", 1)) == ["Recorded", "This build"]


@pytest.mark.parametrize("gap", [0.2, float("nan")])
def test_a_failed_check_stops_the_chapter(gap):
    with pytest.raises(AssertionError, match="They agree"):
        page.Page("smoke").check("They agree", gap, 0.1)


def test_names_that_the_font_lacks_become_numbers():
    figure, axes = plots.panels()
    plots.name_ticks(axes.xaxis, ["晴", "雨"], 2)
    plots.name_ticks(axes.yaxis, ["sonnig", "дождь"], 2)
    figure.canvas.draw()  # A missing glyph would warn, and so fail.
    assert "晴" not in [label.get_text() for label in axes.get_xticklabels()]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["sonnig", "дождь"]


def test_a_grouped_table_keeps_text_as_text():
    index = pd.MultiIndex.from_tuples([("<i>", 1), ("<i>", 2)], names=["Group", "N"])
    cells = BeautifulSoup(display.table(pd.DataFrame({"<u>": ["<s>", None]}, index)), "html.parser")
    texts = [[cell.text for cell in row.select("th, td")] for row in cells.select("tr")]
    assert texts == [["N", "<u>"], ["<i>"], ["1", "<s>"], ["2", ""]]


def test_no_bar_is_drawn_into_a_file(capsys, monkeypatch):
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    with progress_bar("Training", 3) as bar:
        bar.update(3)
    assert capsys.readouterr().err == ""


def test_an_unnamed_index_is_left_out_and_numbers_are_rounded():
    frame = pd.DataFrame({"x": [0.1 + 0.2]}, pd.MultiIndex.from_tuples([(1, 2)]))
    assert BeautifulSoup(display.table(frame), "html.parser").text.split() == ["x", "0.3"]
