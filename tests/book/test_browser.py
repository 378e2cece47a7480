"""The built book in a real browser, with no network: that of `$LINMEM_BOOK`, or else `_build`."""

import os
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from linmem import InputError, files
from linmem_book.build.pdf import find_browser

NAMED = os.environ.get("LINMEM_BOOK")
HTML = Path(NAMED or files.sources() / "_build").absolute() / "html"
PAGES = sorted(path.relative_to(HTML).as_posix() for path in HTML.glob("[bn]*/**/*.html"))
PHONE = {"width": 390, "height": 844}
LEFT_RAW = r"""() => {
    const copy = (document.querySelector("article") ?? document.body).cloneNode(true);
    copy.querySelectorAll("pre, code, script, style, mjx-container").forEach((e) => e.remove());
    return copy.textContent.match(/\$|\\[a-zA-Z([]|\{glue|\{\{|\*\*/g) ?? [];
}"""


@pytest.fixture(scope="module")
def browser():
    try:
        path = find_browser()
    except InputError:
        path = None
    if not (path and PAGES):
        (pytest.fail if NAMED else pytest.skip)("This needs Chromium, and a book: run `make book`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page on a phone, and fails the test if anything goes wrong on it."""
    context, faults = browser.new_context(viewport=PHONE, offline=True), []
    page = context.new_page()
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("requestfailed", lambda request: faults.append(request.url))

    def go(address):
        page.goto(f"{HTML.as_uri()}/{address}")
        page.evaluate("window.MathJax?.startup?.promise.then(() => null)")
        return page

    yield go
    context.close()
    assert faults == []


@pytest.mark.parametrize("name", [*PAGES, "search.html", "genindex.html"])
def test_a_page_is_whole_and_fits_a_phone(visit, name):
    page = visit(name)
    assert page.locator(".math:not(:has(mjx-container)), mjx-merror, [data-mjx-error]").count() == 0
    assert page.evaluate(LEFT_RAW) == []
    assert page.locator("article img:not([alt]), article img[alt^='../']").count() == 0
    page.evaluate("document.querySelectorAll('article details').forEach((d) => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    for link in set(page.eval_on_selector_all("a[href]", "links => links.map((a) => a.href)")):
        scheme, _, path, _, _, anchor = urllib.parse.urlparse(link)
        if scheme == "file":
            target = Path(urllib.request.url2pathname(path))
            assert target.is_file(), link
            assert not anchor or f'id="{anchor}"' in target.read_text("utf-8"), link


def test_search_finds_a_chapter(visit):
    page = visit("book/index.html")
    page.locator(".search-button:visible").first.click()
    page.keyboard.type("overshoot\n")
    page.locator("#search-results a", has_text="Acting on a linear memory").click()
    expect(page.locator("article h1")).to_contain_text("Acting on a linear memory")


def test_the_phone_menu_leads_to_the_scoreboard_and_that_to_a_cell(visit):
    page = visit("book/index.html")
    entry = page.locator(".bd-links a", has_text="Scoreboard")
    expect(entry).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").first.click()
    entry.click()
    expect(page.locator("article h1")).to_contain_text("Scoreboard")
    page.get_by_role("link", name="Appendix D.2").click()
    expect(page.locator(".cell", has_text="linmem.xi(linmem.two_state")).to_be_in_viewport()


def test_the_sliders_change_what_they_should(visit):
    sliders = visit("notebooks/07_state_decoding.html").locator(".linmem-sliders")

    def rates():
        return sliders.locator("p").all_inner_texts()

    lof, alf = rates()
    sliders.locator("[name=delta]").fill("0")
    assert (rates()[0] == lof, rates()[1] == alf) == (True, False)
    sliders.locator("[name=epsilon]").fill("-1")
    assert rates()[0] != lof


def test_the_episode_plays_and_seeks(visit):
    player = visit("notebooks/08_ringworld.html").locator(".linmem-episode")
    expect(player.locator("p")).to_contain_text("Step 1:")
    player.get_by_role("button", name="Play").click()
    expect(player.locator("p")).not_to_contain_text("Step 1:")
    player.get_by_role("button", name="Pause").click()
    player.locator("input").fill("99")
    expect(player.locator("p")).to_contain_text("Step 100:")
