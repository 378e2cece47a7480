"""The text of every section of the built pages, for a search that needs no server."""

import json
from pathlib import Path

from bs4 import BeautifulSoup
from bs4.filter import SoupStrainer

from linmem import files


def write_index(html: Path) -> None:
    """Write `_static/sections.js`, with each section's address, titles and text."""
    found = []
    for path in sorted([*html.glob("notebooks/*.html"), *html.glob("book/**/*.html")]):
        page = BeautifulSoup(path.read_bytes(), "html.parser", parse_only=SoupStrainer("article"))
        for unread in page.select("script, style, .headerlink, .viewcode-link, .onlyprint, .math"):
            unread.extract()
        title, own = page.select("h1")[0].get_text(), []
        for section in reversed(page.select("section")):  # Inner ones first, and each only once.
            heading = section.select("h1, h2, h3, h4, h5, h6")[0].extract().get_text()
            for block in section.select("p, td, th, dt, pre"):
                block.append(" ")
            address = f"{path.relative_to(html).as_posix()}#{section['id']}"
            text = " ".join(section.extract().get_text().split())
            own.append({"address": address, "page": title, "heading": heading, "text": text})
        found += reversed(own)
    files.write(html / "_static" / "sections.js", f"const SECTIONS = {json.dumps(found)};\n")
