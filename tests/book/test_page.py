import pytest

from linmem_book import page, prose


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
    [("quick", True, "Holds"), ("quick", False, "Does not hold"), ("smoke", True, "No verdict")],
)
def test_verdicts(capsys, profile, holds, word):
    page.Page(profile).verdict("A claim.", holds, "Evidence.")
    assert f"**{word}" in capsys.readouterr().out


@pytest.mark.parametrize("gap", [0.2, float("nan")])
def test_a_failed_check_stops_the_chapter(gap):
    with pytest.raises(AssertionError, match="They agree"):
        page.Page("smoke").check("They agree", gap, 0.1)
