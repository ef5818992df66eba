import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import bayesprov as bp

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

ODD_LABELS = [
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1">',
    "<!--<script>",
    "$5 \\frac{ $ & \"co\" {{ 7*7 }} 'x'",
    "Zürich",
]
LEVEL, STRATA = "<b>unit", ["<i>$a^$", "<u>&amp;"]
UNITS = 230
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(1)
    ids = ODD_LABELS + [f"Dr {number}" for number in range(UNITS - len(ODD_LABELS))]
    table = pd.DataFrame({LEVEL: np.repeat(ids, 2), "group": STRATA * UNITS})
    table["n"] = rng.integers(5, 900, len(table))
    table["y"] = rng.binomial(table["n"], np.repeat(rng.uniform(0.02, 0.2, UNITS), 2))
    return bp.ProviderModel(table, "y ~ 1", levels=LEVEL, strata="group", trials="n").fit(seed=1)


@pytest.fixture(scope="module")
def address(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    return bp.report(fit, path, title=ODD_LABELS[0], hide_counts_below=11).as_uri()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, address):
    """Open the report, and fail any test during which it asks for another file or complains."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.goto(address)
    yield page
    page.close()
    assert [event for event in events if not event.startswith("data:")] == [address]


def column(grid, place):
    return grid.locator(f"tbody td:nth-child({place})").all_text_contents()


def test_sorting_is_by_value_with_hidden_cells_last(page, fit):
    grid = page.locator(".grid").first
    assert column(grid, 2)[0] == "Worse"
    cases = grid.get_by_role("button", name="Cases")
    cases.click()
    rising = [int(text.replace(",", "")) for text in column(grid, 3)]
    assert rising == sorted(rising)
    cases.click()
    most = fit.rates(overall=True).nlargest(3, "cases")
    assert column(grid, 1)[:3] == most[LEVEL].tolist()
    assert column(grid, 3)[:3] == [f"{count:,}" for count in most["cases"]]
    assert column(grid, 7)[:3] == [f"{rate:.1%}" for rate in most["mean"]]
    while (further := grid.get_by_role("button", name="Next")).is_enabled():
        further.click()
    assert column(grid, 3)[-1] == "hidden"
    assert column(grid, 7)[-1].startswith("≈")
    assert grid.get_by_role("status").text_content() == f"Rows 226 to {UNITS} of {UNITS}"


def test_searching(page):
    grid = page.locator(".grid").first
    grid.locator("th").first.click()
    grid.get_by_role("searchbox").fill("dr 22")
    assert column(grid, 1) == [f"Dr {number}" for number in (22, 122, 220, 221, 222, 223, 224)]
    grid.get_by_role("searchbox").fill("ZURICH")
    assert column(grid, 1) == ["Zürich"]
    grid.get_by_role("searchbox").fill("(.*")
    assert grid.get_by_role("status").text_content() == "No rows that match “(.*”"


def test_labels_stay_text(page):
    grid = page.locator(".grid").first
    for label in ODD_LABELS:
        grid.get_by_role("searchbox").fill(label)
        assert column(grid, 1) == [label]
    assert page.title() == page.locator("h1").text_content() == ODD_LABELS[0]
    assert STRATA[0] in page.locator("#findings").text_content()
    assert page.evaluate("window.ran") is None
    assert page.locator("i, u, h2 b, p b, td *, img:not([src^='data:'])").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


def test_printing_shows_more_rows_and_says_how_many(page):
    grid = page.locator(".grid").first
    page.evaluate(
        """addEventListener("beforeprint", () => {
            window.printed = document.querySelector("[role=status]").textContent })"""
    )
    page.pdf()
    assert page.evaluate("window.printed") == f"Rows 1 to 200 of {UNITS}"
    assert len(column(grid, 1)) == 15


def test_a_phone_needs_no_sideways_scrolling_of_the_page(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_script_the_first_rows_are_there(browser, address, page):
    still = browser.new_page(java_script_enabled=False)
    still.goto(address)
    grid = still.locator(".grid").first
    assert grid.locator("td").all_text_contents()[:150] == (
        page.locator(".grid").first.locator("td").all_text_contents()
    )
    assert f"The first 200 of {UNITS} rows" in grid.get_by_role("status").text_content()
    assert not grid.locator("input").is_visible()
    assert still.locator("i, u, td *").count() == 0
    still.close()
