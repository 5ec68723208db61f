"""The page in real Chromium. Every test also fails on a console error, a dialog or a request."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from otel_observe.report.html import render_html
from tests.support import sample_reports as samples

pytestmark = pytest.mark.stack

REPORTS = {
    "plain": samples.report(),
    "empty": samples.empty(),
    "healthy": samples.report(hotspots=[]),
    "prometheus": samples.from_prometheus(),
    "large": samples.large(300),
    "markup": samples.filled_with(samples.MARKUP),
    "long words": samples.filled_with("w" * 300),
}


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def complaints():
    heard = []
    yield heard
    assert heard == []


@pytest.fixture
def show(browser, tmp_path, complaints):
    def show(report, width=1200, **options):
        file = tmp_path / "report.html"
        file.write_text(render_html(report), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))
        page.goto(file.as_uri())
        return page

    yield show
    for context in browser.contexts:
        context.close()


def open_everything(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def tab_to(page, target):
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("Tab never reached it")


def tile(page, name):
    return page.locator(".tile", has_text=name)


def colour(element):
    return element.evaluate("element => getComputedStyle(element).backgroundColor")


def prefix_order(page):
    return page.locator("#prefixes tbody th").evaluate_all("cells => cells.map(cell => cell.dataset.value)")


def test_markup_in_paths_commands_and_signatures_stays_text(show):
    page = show(REPORTS["markup"])
    open_everything(page)
    page.get_by_label("Read fan-out", exact=True).check()
    page.locator(".tile").first.focus()
    for selector in ("h1", "h3", ".signature", ".commands dd", ".fix pre", ".steps", ".problems", "#readout"):
        expect(page.locator(selector).first).to_contain_text(samples.MARKUP)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1


def test_the_policy_stops_a_script_that_is_not_the_pages_own(show, complaints):
    page = show(REPORTS["plain"])
    with page.expect_console_message():
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))"
        )
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in complaints.pop()


@pytest.mark.parametrize("name", REPORTS)
def test_nothing_overflows_from_phone_to_desktop(show, name):
    page = show(REPORTS[name], width=360)
    open_everything(page)
    for width in (360, 660, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [360, 1200])
def test_a_tiles_area_is_its_work(show, width):
    page = show(REPORTS["plain"], width)
    web, billing = (tile(page, name).bounding_box() for name in ("web", "billing"))
    assert web["width"] * web["height"] == pytest.approx(2 * billing["width"] * billing["height"], rel=0.01)


def test_thin_and_unmeasured_prefixes_get_no_colour(show):
    page = show(REPORTS["plain"])
    shades = {
        name: tile(page, name).get_attribute("data-shade") for name in ("billing", "web", "tools", "db")
    }
    assert shades == {"billing": "4", "web": "0", "tools": "thin", "db": "none"}
    expect(tile(page, "db")).to_have_text("db n/a")
    assert colour(tile(page, "billing")) == colour(
        page.locator(".legend:visible li", has_text="40%").locator("i")
    )


def test_the_keyboard_chooses_the_metric(show):
    page = show(REPORTS["plain"])
    before = colour(tile(page, "billing"))
    tab_to(page, page.get_by_label("Retry rate", exact=True))
    page.keyboard.press("ArrowRight")
    expect(page.locator(".legend:visible")).to_contain_text("Failures a session")
    expect(tile(page, "billing").locator(".figure")).to_have_text("3.00")
    assert colour(tile(page, "billing")) != before


def test_the_keyboard_walks_the_map_and_opens_a_hotspot(show):
    page = show(REPORTS["plain"])
    page.locator("#hotspot-1").evaluate("card => card.open = false")
    tab_to(page, tile(page, "web"))
    page.keyboard.press("ArrowRight")
    expect(page.locator("#readout")).to_have_text("billing: 40 commands, 20 edits. Retry rate: 45.0%")
    page.keyboard.press("Enter")
    expect(page.locator("#hotspot-1 .fix")).to_be_in_viewport()


def test_the_keyboard_sorts_by_number_with_the_unmeasured_last(show):
    page = show(REPORTS["plain"])
    tab_to(page, page.locator("#prefixes").get_by_role("button", name="Retry rate"))
    page.keyboard.press("Enter")
    assert prefix_order(page) == ["tools", "billing", "web", "db"]
    page.keyboard.press("Space")
    assert prefix_order(page) == ["web", "billing", "tools", "db"]
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Retry rate")
    page.locator("#prefixes").get_by_role("button", name="Commands").press("Enter")
    assert prefix_order(page) == ["web", "billing", "tools", "db"]


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_the_keyboard_copies_the_exact_fix(show, has_clipboard_api):
    page = show(REPORTS["markup"], permissions=["clipboard-read", "clipboard-write"])
    page.evaluate("window.board = navigator.clipboard; board.writeText('')")
    if not has_clipboard_api:
        page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined}) && null")
    tab_to(page, page.locator(".copy"))
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Copied")
    assert page.evaluate("board.readText()") == samples.MARKUP


def test_hundreds_of_prefixes_can_be_filtered(show):
    page = show(REPORTS["large"])
    page.get_by_label("Filter prefixes").fill("PART29")
    expect(page.locator("#prefixes tbody tr:visible")).to_have_count(11)
    expect(page.locator("#filter")).to_contain_text("11 of 300")


def test_times_are_in_the_readers_zone_and_days_stay_utc(show):
    page = show(REPORTS["plain"], timezone_id="Asia/Tokyo")
    expect(page.locator("time").first).to_have_text("2026-03-10 08:30 GMT+9")
    expect(page.locator("#trend .axis span").last).to_have_text("2026-03-09")
    expect(page.locator("#trend")).to_contain_text("UTC day")


def test_the_page_follows_the_readers_colour_scheme(show):
    def brightness(scheme):
        return int(colour(show(REPORTS["plain"], color_scheme=scheme).locator("body"))[4:].split(",")[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_without_javascript_all_is_there_but_the_controls(show):
    page = show(REPORTS["plain"], java_script_enabled=False)
    for selector in (".tile", ".legend", ".fix pre", "#trend svg", "#prefixes tbody tr"):
        assert page.locator(selector).first.is_visible()
    assert page.locator("time").first.inner_text() == "2026-03-09 23:30 UTC"
    assert page.locator("button:visible, input:visible").count() == 0
