"""The page in a real browser. Each report is written and opened once."""

import base64
import json
import re
import shutil
import zlib
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import bayesprov as bp
from bayesprov.plots.card_parts import FLAG_COLOURS

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

ODD_LABELS = [
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1">',
    "<!--<script>",
    "$5 \\frac{ $ & \"co\" {{ 7*7 }} 'x' #a=b",
    "Zürich",
]
LEVEL, STRATA = "<b>unit", ["male <i>$a^$", "female <u>&amp;"]
UNITS, YEARS = 230, [2017, 2018, 2019]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
QUICK = {"seed": 1, "draws": 100, "chains": 2, "warn": False}
DESKTOP = {"width": 1280, "height": 800}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def doctors():
    rng = np.random.default_rng(1)
    ids = ODD_LABELS + [f"Dr {number}" for number in range(UNITS - len(ODD_LABELS))]
    table = pd.DataFrame({LEVEL: np.repeat(ids, 2), "sex": STRATA * UNITS})
    table["ward"] = [f"W{row // 46}" for row in table.index]
    table["state"] = np.where(table["ward"] < "W3", "<s>North", "South")
    table["n"] = rng.integers(5, 900, len(table))
    table["y"] = rng.binomial(table["n"], np.repeat(rng.uniform(0.02, 0.2, UNITS), 2))
    table.loc[table[LEVEL] == "Dr 7", ["n", "y"]] = [[777, 7], [333, 3]]
    roles = {"levels": ["ward", LEVEL], "strata": "sex", "trials": "n", "attributes": ["state"]}
    return bp.ProviderModel(table, "y ~ 1", **roles).fit(**QUICK)


@pytest.fixture(scope="module")
def homes():
    shape = {"family": ["binomial", "poisson", "estimate"], "mean": [-1, 0.5, 0], "sd": 0.5}
    table, _ = bp.simulate.indicators(
        24, 3, **shape, correlation=0.8, years=YEARS, persistence=0.8, residents=300, seed=1
    )
    table["name"] = table["facility"].map({"F00003": "St Mary's Mayo"}).fillna("Elm <i>House")
    table = table[(table["facility"] != "F00005") | (table["year"] < 2019)]
    roles = {"provider": "facility", "indicator": "indicator", "events": "events"}
    roles |= {"trials": "eligible", "expected_events": "expected_events", "estimate": "estimate"}
    return bp.CompositeModel(table, **roles, se="se", period="year", label="name").fit(**QUICK)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def opened(browser, path):
    """Fail if the report asks for another file, or complains."""
    page, events = browser.new_page(viewport=DESKTOP), []
    page.on("request", lambda request: events.append(request.url.split("#")[0]))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert {event for event in events if not event.startswith("data:")} == {path.as_uri()}


@pytest.fixture(scope="module")
def doctors_file(doctors, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    return bp.report(doctors, path, title=ODD_LABELS[0], hide_counts_below=11)


@pytest.fixture(scope="module")
def page(browser, doctors_file):
    with opened(browser, doctors_file) as page:
        yield page


@pytest.fixture(scope="module")
def homes_page(browser, homes, tmp_path_factory):
    path = bp.report(homes, tmp_path_factory.mktemp("page") / "report.html")
    with opened(browser, path) as page:
        yield page


def grid_of(page, caption):
    grid = page.locator(".grid").filter(has=page.get_by_text(caption, exact=True)).last
    grid.evaluate("grid => grid.open = true")
    return grid


def frame(table):
    rows = table.evaluate("t => [...t.rows].map(row => [...row.cells].map(c => c.textContent))")
    return pd.DataFrame(rows[1:], columns=rows[0])


def rows_of(grid, query=None):
    if query is not None:
        grid.get_by_role("searchbox").fill(query)
    return frame(grid.locator("table"))


def card_of(page, query):
    page.fill("#search", query)
    name = page.locator(".matches a").first.evaluate("link => link.firstChild.data")
    page.press("#search", "Enter")
    expect(page.locator("#card h2")).to_have_text(name)
    return page.locator("#card")


def part(card, heading, tag):
    return card.locator(f"xpath=h3[. = '{heading}']/following::{tag}[1]")


def facts(card, heading):
    terms = part(card, heading, "dl").locator("dt, dd").all_text_contents()
    return dict(zip(terms[::2], terms[1::2], strict=True))


def assert_shows(texts, values):
    """Each text is its value, to the digits that it has."""
    for text, value in zip(texts, values, strict=True):
        digits = re.sub("[,%]", "", text).replace("\N{MINUS SIGN}", "-")
        half = 0.5001 * 10.0 ** -len(digits.partition(".")[2])
        assert float(digits) == pytest.approx(value * (100 if "%" in text else 1), abs=half)


def test_a_card_gives_the_fits_tables(page, doctors):
    rates = doctors.rates(overall=True)
    place = doctors.rates().groupby(lambda row: row // 2)["events"].min().idxmax()
    row, rank = rates.loc[place], doctors.ranks(overall=True).loc[place]
    card = card_of(page, row[LEVEL])
    shown = facts(card, "Overall")
    assert shown["Verdict"].lower().startswith(row["flag"])
    assert shown["Own counts"] == row["own_counts"]
    assert shown["95% interval"] == f"{row['lower']:.1%} to {row['upper']:.1%}"
    headers = ["Standardised rate", "Ratio", "Cases", "Events", "Observed", "Expected"]
    values = row[["mean", "ratio", "cases", "events", "observed", "expected"]]
    assert_shows(map(shown.get, headers), values)
    shown = facts(card, "Rank and tier")
    assert_shows([shown["Expected rank"], shown["Tier"]], rank[["mean", "tier"]])
    assert f"tier {rank['tier']} of 5" in card.text_content()
    by_sex, own = frame(part(card, "By sex", "table")), doctors.rates()[2 * place :][:2]
    assert by_sex["Sex"].tolist() == own["stratum"].tolist()
    assert_shows(by_sex["Standardised rate"], own["mean"])


def test_a_card_lists_those_within_and_the_address_remembers_it(page):
    card_of(page, "W4")
    page.reload()
    expect(page.locator("#card h2")).to_have_text("W4")
    within = frame(part(page.locator("#card"), "Every <b>unit here", "table")).iloc[:, 0]
    assert sorted(within) == sorted(f"Dr {number} at ward W4" for number in range(87, 110))
    page.get_by_role("link", name="Findings").click()
    page.locator("#card").get_by_role("link", name="Dr 90 at").click()
    expect(page.locator("#card h2")).to_have_text("Dr 90 at ward W4")
    page.go_back()
    expect(page.locator("#card h2")).to_have_text("W4")
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#card")).to_be_hidden()
    assert page.locator("section > figure svg").count() == 0


def test_a_mark_lies_on_the_providers_own_point(page, doctors):
    for ward, flag in doctors.rates("ward", overall=True)[["ward", "flag"]].to_numpy()[:2]:
        figure = card_of(page, ward).locator("figure").first
        source = figure.locator("img").get_attribute("src").partition(",")[2]
        pixels = imread(BytesIO(base64.b64decode(source)))[..., :3]
        x, y = (int(figure.locator("circle").get_attribute(name)) for name in ("cx", "cy"))
        x, y = (round(each * pixels.shape[1] / 1000) for each in (x, y))
        # Beside the interval's line, only the point has the flag's colour.
        beside = pixels[y - 5 : y + 6, [x - 4, x + 4]]
        assert (
            np.isclose(beside, to_rgb(FLAG_COLOURS[flag]), atol=0.02).all(axis=2).any(axis=0).all()
        )
    assert ward in figure.locator("figcaption").text_content()


def test_hidden_counts_are_in_neither_the_card_nor_the_data(page, doctors_file):
    card = card_of(page, "Dr 7")
    shown = facts(card, "Overall")
    assert {shown[name] for name in ("Cases", "Events", "Observed", "95% interval")} == {"hidden"}
    assert shown["Standardised rate"].startswith("≈")
    assert card.locator("figure").count() == 1  # it has no place in the funnel
    assert card.locator("svg path").count() == 0
    blocks = re.findall(
        r'<script type="application/json">(.*?)</script>', doctors_file.read_text("utf-8")
    )
    checked = 0
    for table in filter(lambda block: block.get("owners"), map(json.loads, blocks)):
        name, *columns = table["columns"]
        own = np.array(name["texts"])[name["codes"]] == "Dr 7 at ward W0"
        for column in columns:
            if own.any() and column["name"] in ("cases", "events", "observed", "interval"):
                assert set(np.array(column["codes"])[own]) == {len(column["texts"]) + 1}
                checked += 1
    assert checked == 9


def test_a_composites_card_leads_from_each_observed_result_to_its_estimate(homes_page, homes):
    card = card_of(homes_page, "marys may")
    cells = homes.rates().query("facility == 'F00003'")
    shown = frame(part(card, "By indicator", "table"))
    assert_shows(shown["Estimate"], cells["mean"])
    assert shown["Shrinkage"].tolist() == cells["shrinkage"].tolist()
    assert ["%" in text for text in shown["Observed"]] == [True, False, False]
    for cell, steps in zip(cells.itertuples(), card.locator(".moves table").all(), strict=True):
        table = homes.explain("F00003", cell.indicator)
        sources = table["indicator"].where(
            table["period"] == 2019, "All its results in " + table["period"].astype(str)
        )
        wanted = table.groupby(sources.replace(cell.indicator, "Drawn towards"))["evidence"].sum()
        texts = steps.locator("td:not(:last-child)").all_text_contents()
        assert_shows([texts[1], texts[-1]], [cell.observed, cell.mean])
        moves = dict(zip(texts[2:-2:2], texts[3:-2:2], strict=True))
        zero, unit = re.sub(r"\d", "0", texts[3]), "%" * ("%" in texts[-1])
        for source, move in wanted.items():
            text = next((text for label, text in moves.items() if label.startswith(source)), zero)
            assert_shows([text + unit], [move])


def test_a_card_has_the_course_over_time(homes_page, homes):
    card = card_of(homes_page, "F00004")
    course = frame(part(card, "By period", "table"))
    scores = pd.concat([homes.composite(period="all"), homes.next_period().composite()])
    assert course["Period"].tolist() == [*map(str, YEARS), "Next"]
    assert_shows(course.iloc[:, 1], scores.query("facility == 'F00004'")["mean"])
    trend, shown = homes.trends().iloc[3], facts(card, "Change from 2017 to 2019")
    assert shown["Trend"].lower() == trend["trend"]
    assert_shows([shown["Change"]], [trend["mean"]])
    assert card.locator("svg:has(polyline) .estimate").count() == 4


def test_the_bar_counts_the_rows_of_its_table(homes_page):
    grid, counts = grid_of(homes_page, "Every facility"), homes_page.locator(".tally b")
    for flag, count in zip(
        ("better", "no different", "worse", "too few"), counts.all_text_contents(), strict=True
    ):
        grid.get_by_role("searchbox").fill(flag)
        status = grid.get_by_role("status").text_content()
        assert f"of {count} that" in status if int(count) else status.startswith("No rows")
    assert count == "1"
    card = card_of(homes_page, "F00005")
    assert "The source hides or lacks its results" in card.text_content()
    assert set(frame(part(card, "By indicator", "table"))["Events"]) == {"\N{EN DASH}"}


def test_a_sheet_explains_only_its_own_cells_and_no_hidden_one(browser, tmp_path):
    counts, _ = bp.simulate.indicators(20, 3, mean=-1, residents=400, correlation=0.7, seed=1)
    counts.loc[3:5, ["events", "eligible"]] = [[4, 300], [100, 300], [120, 300]]
    roles = {"provider": "facility", "indicator": "indicator", "events": "events"}
    fit = bp.CompositeModel(counts, **roles, trials="eligible").fit(**QUICK)
    path = bp.report(fit, tmp_path / "sheet.html", provider="F00002", hide_counts_below=11)
    (packed,) = json.loads(re.search(r'"packed":(\[.*?\])', path.read_text("utf-8"))[1])
    values = np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i4").reshape(3, 5)
    assert not values[0, 1:].any() and not values[:, 2].any()
    with opened(browser, path) as page:
        expect(page.locator(".moves")).to_contain_text("QI01: its counts are hidden")
        assert "and moved by hidden results" in page.locator(".moves").text_content()


def test_words_match_by_their_beginnings(page, homes_page):
    grid = grid_of(page, "Every <b>unit, by sex")
    assert set(rows_of(grid, "male")["Sex"]) == {STRATA[0]}
    assert set(rows_of(grid, "FEM")["Sex"]) == {STRATA[1]}
    assert set(rows_of(grid, "zurich").iloc[:, 0]) == {"Zürich at ward W0"}
    rows_of(grid, "(.*")
    assert grid.get_by_role("status").text_content() == "No rows that match “(.*”"
    grid = grid_of(homes_page, "Every facility, by indicator")
    assert set(rows_of(grid, "typical")["Shrinkage"]) == {"typical"}
    page.fill("#search", "dr 22")
    found = [text.split()[1] for text in page.locator(".matches a").all_text_contents()]
    assert found == ["22", "220", "221", "222", "223", "224"]


def test_an_attribute_filters_every_table_and_is_found_as_a_place(page):
    wards, units = grid_of(page, "Every <b>unit"), grid_of(page, "Ranks and tiers")
    wards.get_by_role("searchbox").fill("")
    wards.get_by_label("state", exact=True).select_option("<s>North")
    for grid in (wards, units):
        expect(grid.get_by_role("status")).to_contain_text("of 69 that match state “<s>North”")
    assert "North" in page.url
    wards.get_by_label("state", exact=True).select_option("")
    expect(wards.get_by_role("status")).to_contain_text(f"of {UNITS}")
    page.fill("#search", "north")
    assert "of 72" in page.locator("#find > [role=status]").text_content()


def test_sorting_is_by_value_with_hidden_cells_last(page, doctors):
    grid = grid_of(page, "Every <b>unit")
    assert rows_of(grid, "")["Verdict"][0].startswith("Worse")
    grid.get_by_role("button", name="Cases").click(click_count=2)
    assert_shows(rows_of(grid)["Cases"][:3], doctors.rates(overall=True)["cases"].nlargest(3))
    grid.get_by_role("button", name="Next").evaluate(
        "next => { while (!next.disabled) next.click() }"
    )
    assert rows_of(grid)["Cases"].iloc[-1] == "hidden"
    assert grid.get_by_role("status").text_content() == f"Rows 226 to {UNITS} of {UNITS}"


def test_labels_stay_text(page, homes_page):
    for label in ODD_LABELS:
        assert card_of(page, label).locator("h2").text_content() == f"{label} at ward W0"
    assert page.locator("h1").text_content() == ODD_LABELS[0]
    assert page.title().endswith(ODD_LABELS[0])
    assert page.evaluate("window.ran") is None
    for each in (page, homes_page):
        assert each.locator("i, u, s, h2 b, img:not([src^='data:'])").count() == 0
        assert each.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_a_phone_shows_who_and_how_much_and_legible_figures(page):
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cells = grid_of(page, "Every <b>unit").locator("tbody tr").first.locator("td")
    assert " at ward W" in cells.first.text_content() and "%" in cells.nth(1).text_content()
    assert cells.nth(2).evaluate("cell => cell.getBoundingClientRect().right") <= 390
    # Figures have 10-point text and 170 dots to the inch.
    sizes = page.evaluate(
        "[...document.images].map(i => (10 / 72) * 170 * i.width / i.naturalWidth)"
    )
    assert min(sizes) >= 9
    page.set_viewport_size(DESKTOP)


def test_print_unfolds_every_table_and_breaks_no_word(page):
    page.reload()
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(
        "[...document.querySelectorAll('.grid table')].every(t => t.checkVisibility())"
    )
    said = page.locator(".pager span").all_text_contents()
    assert {f"Rows 1 to 200 of {UNITS}", f"Rows 1 to 60 of {2 * UNITS}"} <= set(said)
    assert page.evaluate("document.documentElement.scrollWidth") == 688
    lines_of_first_word = """link => {
        const range = new Range();
        range.setStart(link.firstChild, 0);
        range.setEnd(link.firstChild, link.text.search(/[^\\p{L}]/u));
        return range.getClientRects().length }"""
    lines = page.locator("td a").evaluate_all(f"links => links.map({lines_of_first_word})")
    assert max(lines) == 1
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    page.set_viewport_size(DESKTOP)
    assert len(rows_of(grid_of(page, "Every <b>unit"))) == 15


def test_without_script_the_first_rows_are_there(browser, doctors_file):
    still = browser.new_page(java_script_enabled=False)
    still.goto(doctors_file.as_uri())
    assert still.get_by_text(f"The first 200 of {UNITS} rows").is_visible()
    assert still.locator("input:visible, i, u, td *").count() == 0
    still.close()
