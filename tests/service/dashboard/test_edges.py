"""Dates and choices at the edge of what an answer covers."""

import pytest
from playwright.sync_api import expect

from support.service import Service
from tests.service.dashboard.fleet import send

pytestmark = pytest.mark.slow

METRICS = """
[metrics]
screen = { type = "category", values = ["home", "docs"], one_in = 10, epsilon = 3 }
kept = { type = "cohort", period = "week", periods = 4, one_in = 2, epsilon = 5 }
machine = { type = "table", epsilon = 4, fields = { a = ["x", "y"], os = ["Linux", "Win7"] } }
word = { type = "string", epsilon = 4, period = "week", candidates = "words.txt" }
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    (folder / "words.txt").write_text("hello\nbye\n")
    with Service(folder, METRICS, late_days=60) as service:
        for ago in range(16):  # from a Friday to a Saturday
            send(service, "screen", {"home": 3, "docs": 1}, ago, 300)
        for ago in (12, 19, 26):
            send(service, "kept", {"0": 2, "1": 1}, ago)
        send(service, "machine", [({"a": "x", "os": "Win7"}, 1)], 9)
        send(service, "word", {"hello": 1}, 2)
        later = METRICS.replace("Win7", "Win11").replace('4, period = "week"', "4")
        service.metrics = service.redeclare(later)
        send(service, "machine", [({"a": "x", "os": "Linux"}, 1)])
        send(service, "word", {"hello": 1})
        yield f"http://127.0.0.1:{service.port}"


def test_totals_are_drawn_for_whole_weeks_only(new_tab, url):
    tab = new_tab(url)
    tab.open("screen", totals="true", interval="week")
    assert "whole weeks only" in tab.text("#trend")
    assert [row[1] for row in tab.figures("trend")] == ["2,100"]
    tab.open("screen", totals="true", interval="month")
    assert "Too few days" in tab.text("#trend")


def test_a_young_sampled_cohort_has_no_total_of_devices_and_says_what_a_comparison_needs(
    new_tab, url
):
    tab = new_tab(url)
    tab.open("kept")
    assert "Reports 9,000" in tab.text(".tiles")
    assert "two whole weeks" in tab.text("#comparison")


def test_sides_that_differ_in_period_say_so(new_tab, url):
    tab = new_tab(url)
    tab.open("word")
    assert "differ in period" in tab.text("#comparison")


def test_a_refused_filter_can_be_taken_back(new_tab, url):
    tab = new_tab(url)
    asked = {"from": "2030-06-14", "to": "2030-06-15", "columns": "-", "only.os": "Win7"}
    page = tab.open("machine", **asked)
    page.get_by_role("button", name="Reset the table").click()
    expect(page.locator(".tiles")).to_contain_text("3,000")


def test_the_period_before_keeps_monthly_totals_whole_and_can_be_asked(new_tab, url):
    page = new_tab(url).open()
    faults = page.evaluate("""async () => {
      const { datesOf, periodBefore } = await import("./static/dates.js");
      const { addDays, daysBetween } = await import("./static/days.js");
      const faults = [];
      for (const period of [null, "week", "month"]) for (const preset of ["year", "all"]) {
        history.replaceState(null, "", `#days=${preset}`);
        for (let today = "2031-01-01"; today < "2035"; today = addDays(today, 3)) {
          const definition = { period, first_day: "2026-01-01", last_day: today };
          const dailySince = addDays(today, -90);
          const dates = datesOf({ daily: [] }, definition, { today, daily_since: dailySince });
          const { from, to } = periodBefore({ definition, dailySince, dates }, dates);
          const whole = [from, addDays(to, 1)].every((day) => day.endsWith("-01"));
          if (!whole || daysBetween(from, to) >= 731) faults.push([period, preset, today]);
        }
      }
      return faults;
    }""")
    assert faults == []
