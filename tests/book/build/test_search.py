import json

import pytest

from linmem import files
from linmem_book.build import search

PAGE = r"""<article><section id="top"><h1>Notation<a class="headerlink">#</a></h1>
<p>Take <span class="math">\(\varepsilon\)</span> small.</p>
<section id="terms"><h2>Terms</h2>
<table><tbody><tr><td>ALF</td><td>A filter</td></tr></tbody></table>
<dl><dt>KL</dt><dd>A loss</dd></dl></section></section></article>"""


@pytest.mark.parametrize(
    ("tex", "text"),
    [
        (r"\(\delta=\xi/\log(1/\varepsilon)\)", "δ=ξ/ log (1/ε)"),
        (r"\(\frac{a}{\mathrm{b}}\)", "a/b"),
    ],
)
def test_a_formula_is_indexed_as_one_would_type_it(tex, text):
    assert search.plain_formula(tex) == text


def test_each_section_and_each_definition_is_an_entry(tmp_path):
    files.write(tmp_path / "book/notation.html", PAGE)
    search.write_index(tmp_path)
    script = (tmp_path / "_static/sections.js").read_text()
    entries = json.loads(script[script.index("[") : -2])
    texts = {entry["heading"]: entry["text"] for entry in entries}
    assert texts == {
        "ALF": "ALF: A filter",
        "KL": "KL: A loss",
        "Terms": "",
        "Notation": "Take ε small.",
    }
