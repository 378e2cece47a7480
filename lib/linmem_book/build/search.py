"""The text of the built pages, in entries for a search that needs no server."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from docutils.utils.math import tex2unichar

from linmem import files

_SIGNS = tex2unichar.mathbin | tex2unichar.mathrel | tex2unichar.mathop | tex2unichar.mathalpha
_SIGNS |= {"epsilon": "ε", "varepsilon": "ε", "infty": "∞", "dots": "…"}
_FUNCTIONS = {"log", "exp", "min", "max"}
_GLOSSARY = "book/notation.html"  # Each row of its tables defines a term or a symbol.


def write_index(html: Path) -> None:
    """Write `_static/sections.js`, with an entry for each section and for each definition."""
    found = []
    for path in sorted([*html.glob("notebooks/*.html"), *html.glob("book/**/*.html")]):
        found += _entries(_article(path), path.relative_to(html).as_posix())
    files.write(html / "_static" / "sections.js", f"const SECTIONS = {json.dumps(found)};\n")


def plain_formula(tex: str) -> str:
    r"""An inline formula as one would type it: `\(\delta = \xi / \log n\)` is `δ = ξ / log n`."""

    def sign(command: re.Match) -> str:
        return f" {command[1]} " if command[1] in _FUNCTIONS else _SIGNS.get(command[1], "")

    tex = re.sub(r"\\[td]?frac\{([^{}]*)\}", r"\1/", tex)
    return re.sub(r"\\[^a-zA-Z]|[{}]", "", re.sub(r"\\([a-zA-Z]+)", sign, tex))


def _article(path: Path) -> Tag:
    """A page without its menus, and without its code's colors, which are most of its tags."""
    text = path.read_text("utf-8")
    text = text[text.index("<article") : text.rindex("</article>")]
    text = re.sub(r"(?s)<pre>.*?</pre>", lambda code: re.sub(r"</?span.*?>", "", code[0]), text)
    return BeautifulSoup(text, "html.parser")


def _entries(page: Tag, address: str) -> Iterator[dict[str, str]]:
    for tag in page.find_all(class_=["math", "headerlink", "viewcode-link", "onlyprint"]):
        if tag.name == "span" and "math" in tag["class"]:
            tag.string = plain_formula(tag.get_text())
        else:
            tag.extract()
    for tag in page.find_all(["script", "style"]):
        tag.extract()
    for block in page.find_all(["p", "td", "th", "dt", "pre"]):
        block.append(" ")
    title = _text(page.select("h1")[0])

    # Inner sections come first and are taken out, so that no text is listed twice.
    for section in reversed(page.find_all("section")):
        heading = _text(section.select("h1, h2, h3, h4, h5, h6")[0].extract())
        own = {"address": f"{address}#{section['id']}", "page": title, "heading": heading}
        for name in reversed(section.find_all("dt", class_="sig", id=True)):  # On the API page.
            about = {"address": f"{address}#{name['id']}", "heading": name["id"]}
            yield own | about | {"text": _text(name.find_parents("dl")[0].extract())}
        for row in section.select("tbody tr, dt") if address == _GLOSSARY else []:
            parts = [row, row.find_next_sibling("dd")] if row.name == "dt" else row("td")
            term, meaning = _text(parts[0].extract()), _text(parts[1].extract())
            yield own | {"heading": term, "term": term, "text": f"{term}: {meaning}"}
        stressed = " ".join(map(_text, section.find_all("strong")))
        yield own | {"stressed": stressed, "text": _text(section.extract())}


def _text(tag: Tag) -> str:
    return " ".join(tag.get_text().split())
