"""Printing the one-page book to a PDF, with the browser that the user has."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from linmem.errors import InputError, RunError

_BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_FLAGS = (
    "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --no-pdf-header-footer --generate-pdf-document-outline "
    "--run-all-compositor-stages-before-draw --virtual-time-budget=120000"
)
_SECONDS = 600


def find_browser() -> str:
    """`$LINMEM_BROWSER`, or else the first Chromium, Chrome or Edge that is installed."""
    named = os.environ.get("LINMEM_BROWSER")
    for path in filter(None, map(shutil.which, [named] if named else _BROWSERS)):
        return path
    missing = f"{named} was not found" if named else "none was found"
    raise InputError(f"Install Chromium or Chrome for --pdf, or set LINMEM_BROWSER: {missing}.")


def print_book(browser: str, html: Path) -> bytes:
    """The one-page book in `html` as a PDF, once its formulas have been typeset."""
    # Sphinx puts the page in `book/`, but writes its addresses as if it were at the top.
    page, text = html / "index.html", (html / "book" / "index.html").read_text(encoding="utf-8")
    text = text.replace('href="book/index.html#', 'href="#')
    # A link to a file would be printed with the path of this machine's temporary folder.
    text = re.sub(r'(<a\b[^>]*?) href="(?!#|https?:|mailto:)[^"]*"', r"\1", text)
    page.write_text(text, encoding="utf-8")
    pdf, profile = page.with_suffix(".pdf"), page.with_name("profile")
    command = [browser, *_FLAGS.split(), f"--user-data-dir={profile}", f"--print-to-pdf={pdf}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # As root it does not start otherwise.
    try:
        done = subprocess.run([*command, page.as_uri()], capture_output=True, timeout=_SECONDS)
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        reason = f"it had not finished after {_SECONDS} s"
    if not pdf.exists():
        raise RunError(f"{browser} printed no PDF ({reason}). Name another in LINMEM_BROWSER.")
    return pdf.read_bytes()
