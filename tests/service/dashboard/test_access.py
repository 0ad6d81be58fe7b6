"""Keyboard use, contrast, dark mode and phone width."""

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.browsing import BROWSER, MARKUP, day

pytestmark = pytest.mark.slow

# WCAG's contrast ratio for each piece of visible text, and for each mark that carries data.
FAINT = """() => {
  const luminance = (colour) => {
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = colour.match(/[\\d.]+/g).map((c) => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const ratio = (element, property) => {
    const [a, b] = [getComputedStyle(element)[property], behind(element)].map(luminance);
    return (Math.max(a, b) + 0.05) / (Math.min(a, b) + 0.05);
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const ink = (e) => (e.closest("svg") ? "fill" : "color");
  const speaks = (e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim());
  return [
    ...all("body *").filter((e) => speaks(e) && ratio(e, ink(e)) < 4.5),
    ...all(".bar:not(.faint)").filter((e) => ratio(e, "fill") < 3),
    ...all(".line, .whisker, .faint").filter((e) => ratio(e, "stroke") < 3),
  ].map((e) => e.outerHTML.slice(0, 120));
}"""
UNNAMED = """() => [...document.querySelectorAll("input, select, textarea, button, a")]
  .filter((e) => !e.labels?.length && !e.ariaLabel && !e.textContent.trim())
  .map((e) => e.outerHTML)"""

VIEWS = {
    None: {},
    "dark": {"compare": "dates", "from": day(1), "to": day(0)},
    "browser": {},
    "word": {"candidate": [MARKUP, "=1+1", "x" * 300], "edit": "list"},
    "minutes": {},
    "delay": {},
    "machine": {"columns": "plan"},
    "flags": {},
    "town": {"branch": "US"},
    "place": {},
    "unsent": {},
}


def check_legible(page, name):
    for font in ("", "monospace"):  # Fonts differ between machines, and few are wider.
        page.evaluate("font => document.body.style.fontFamily = font", font)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, (name, font)
    assert page.evaluate(UNNAMED) == []
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(FAINT) == [], (name, scheme)
    assert len(backgrounds) == (2 if BROWSER == "chromium" else 1)


@pytest.mark.long
def test_every_view_is_legible_in_both_schemes_and_fits_a_phone(tab, new_tab, fleet):
    later = new_tab(f"http://127.0.0.1:{fleet.port}")
    for each, views in ((tab, VIEWS), (later, {"kept": {}, "screen": {}, "lopsided": {}})):
        each.page.set_viewport_size({"width": 320, "height": 640})
        for metric, view in views.items():
            check_legible(each.open(metric, **view), metric)


def test_the_keyboard_reaches_everything_and_keeps_its_place(tab):
    page = tab.open()

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                assert (
                    target.evaluate("element => getComputedStyle(element).outlineStyle") != "none"
                )
                return
        raise AssertionError(f"Tab never reached {target}")

    tab_to(page.get_by_role("link", name="mode on?"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    tab.settle()
    segment = page.get_by_label("Segment", exact=True)
    tab_to(segment)
    for expected in ("en", "fr"):
        page.keyboard.press("ArrowDown")
        expect(segment).to_have_value(expected)
        expect(segment).to_be_focused()
    tab.settle()
    box = page.get_by_label("Show No over time")
    tab_to(box)
    page.keyboard.press("Space")
    expect(page.locator(".readout li")).to_have_count(2)
    expect(box).to_be_focused()
    tab_to(page.locator("#trend-chart"))
    assert "4,000 devices" in tab.text(".readout")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    assert "· 0 devices" in tab.text(".readout")
