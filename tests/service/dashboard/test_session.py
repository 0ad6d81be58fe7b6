"""Signing in, links, and the states in which there is no picture."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from support.manifests import write_manifest
from support.processes import TOKEN, Server
from tests.service.dashboard.browsing import READ_TOKEN, day

pytestmark = pytest.mark.slow


def test_a_copied_link_restores_the_view_after_sign_in_and_holds_no_token(new_tab):
    tab = new_tab()
    page = tab.open("dark")
    assert "token" not in page.url
    tab.choose("Dates (UTC)", "Choose dates")
    page.get_by_label("From", exact=True).fill(day(1))
    page.get_by_role("button", name="Apply").click()
    tab.choose("Segment", "en")
    tab.choose("Interval", "Week")
    assert "Reports 8,000" in tab.text(".tiles")
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#toast")).to_contain_text("Link copied")
    link = page.evaluate("navigator.clipboard.readText()")
    assert TOKEN not in link

    other = new_tab(token=None)
    other.page.goto(link)
    for wrong in ("wrong", "wröng 🔑"):
        other.page.get_by_label("Token").fill(wrong)
        other.page.keyboard.press("Enter")
        expect(other.page.get_by_role("alert")).to_contain_text("not accepted")
    other.page.get_by_label("Token").fill(f" {READ_TOKEN} ")
    other.page.keyboard.press("Enter")
    other.page.locator("#picture").wait_for()
    other.settle()
    assert other.text() == tab.text()
    assert READ_TOKEN not in other.page.evaluate("JSON.stringify(localStorage)")

    page.go_back()
    expect(page.get_by_label("Interval")).to_have_value("day")
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_role("heading")).to_have_text(["Sign in"])
    expect(other.page.get_by_role("heading")).to_have_text(["Sign in"])


def test_a_sign_out_reaches_a_tab_that_was_elsewhere(new_tab):
    away = new_tab()
    away.open().goto(f"{away.url}/healthz")
    new_tab().open().get_by_role("button", name="Sign out").click()
    away.page.goto(f"{away.url}/")
    expect(away.page.get_by_role("heading")).to_have_text(["Sign in"])


@pytest.mark.parametrize("keep", [False, True])
def test_an_old_link_leaves_a_good_token_alone(new_tab, keep):
    tab = new_tab(token=None)
    page = tab.open()
    page.get_by_label("Token").fill(READ_TOKEN)
    page.get_by_label("Keep me signed in").set_checked(keep)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    page.goto(f"{tab.url}/#token=stale")
    expect(page.locator("#toast")).to_contain_text("your earlier one is used")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    assert (READ_TOKEN in page.evaluate("JSON.stringify(localStorage)")) == keep
    page.get_by_role("button", name="Sign out").click()


def test_links_that_are_stale_or_mangled_still_lead_somewhere(tab):
    page = tab.page
    page.goto(f"{tab.url}/#token=stale")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    page.goto(f"{tab.url}/#token={READ_TOKEN}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
    tab.open("missing")
    assert "no such metric" in tab.text()
    keys = ("from", "to", "days", "segment", "interval", "compare", "value", "show", "fingerprint")
    tab.open("dark", **dict.fromkeys(keys, "2025-02-31"))
    assert "Reports 24,000" in tab.text(".tiles")
    for noun in ("segment", "definition"):
        assert f"the {noun} “2025-02-31”, which this metric does not have" in tab.text()

    tab.open("dark", **{"from": day(20), "to": day(10)})
    assert "No reports for" in tab.text()
    page.get_by_role("button", name="Show them all").click()
    expect(page.locator(".tiles")).to_contain_text("24,000")
    tab.open("dark", **{"from": "2001-01-01", "to": day(0)})
    expect(page.get_by_role("alert")).to_contain_text("over the limit")


def test_loading_then_a_lost_connection_then_recovery(tab):
    page = tab.open()
    held = []
    page.route("**/estimate", lambda route: held.append(route))
    with page.expect_request("**/estimate"):
        page.get_by_role("link", name="minutes").click()
    expect(page.locator(".loading")).to_have_text("Loading…")
    while not held:
        page.wait_for_timeout(10)
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/estimate")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".tiles")).to_contain_text("12,000")
    assert page.evaluate("document.activeElement.querySelector(':scope > .tiles') !== null")


@pytest.mark.parametrize("keys", ["", "\none_in = 1000"])
def test_the_empty_states_lines_send_a_report_that_the_page_then_shows(
    new_tab, tmp_path, monkeypatch, keys
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))  # a new device each time
    metric = """[metrics.first]\ntype = "table"\nepsilon = 1\nfields = { a = ['say "hi"', "b"] }"""
    manifest = write_manifest(tmp_path, metric + keys)
    with Server(manifest, "--store", tmp_path / "store") as server:
        tab = new_tab(server.url)
        tab.page.clock.install()
        page = tab.open()
        lines = page.locator("#first-report code").inner_text()
        patient = lines.replace("flush()", "flush(timeout=60)")
        subprocess.run([sys.executable, "-c", patient], cwd=tmp_path, check=True)
        page.clock.fast_forward(5000)
        expect(page.locator(".volume")).to_contain_text("1 report")
        tab.open("first")
        assert "Most common Unclear" in tab.text(".tiles")
        assert not {"NaN", "undefined", "Infinity"} & set(tab.text().replace("%", " ").split())
