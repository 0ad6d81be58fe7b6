"""Each type's picture shows the aggregator's figures, with their uncertainty."""

import re

import pytest

from tests.service.dashboard.browsing import MARKUP, day, numbers

pytestmark = pytest.mark.slow


def interval(row, reports):
    """An estimate's share and likely range in percent, as closely as the page writes them."""
    bounds = [row[end] / reports for end in ("likely_low", "likely_high")]
    return pytest.approx([100 * each for each in (row["share"], *bounds)], abs=0.051)


def test_overview_gives_volume_last_report_and_privacy(tab):
    page = tab.open()
    card = page.get_by_role("listitem").filter(has_text="Is <b>dark</b> mode on?")
    assert re.search(r"[56],\d{3} reports a day\s+Last report (today|yesterday)", card.inner_text())
    assert "right at most 89% of the time" in card.inner_text()
    assert card.locator("rect:not(.none)").count() == 3
    assert "Retired" in page.get_by_role("listitem").filter(has_text="gone").inner_text()


def test_ranked_bars_draw_the_estimate_and_set_noise_apart(site, tab):
    current = site.metrics["browser"].fingerprint
    page = tab.open("browser", fingerprint=current)
    answer = site.server.estimate(site.metrics["browser"], fingerprint=current)
    rows, reports = answer["estimates"], answer["reports"]
    assert [row["significant"] for row in rows] == [True, True, False, False]
    for row, shown in zip(rows, tab.rows(), strict=True):
        assert shown[0] == row["value"] + "within noise" * (not row["significant"])
        assert numbers(" ".join(shown[1:3])) == interval(row, reports)
    first, second = (page.locator("#picture tbody tr").nth(index) for index in (0, 1))
    long, short = (each.locator("rect").bounding_box()["width"] for each in (first, second))
    assert short / long == pytest.approx(rows[1]["share"] / rows[0]["share"], rel=0.01)
    whisker = first.locator(".whisker").first.evaluate("line => line.getBBox().width")
    width = (rows[0]["likely_high"] - rows[0]["likely_low"]) / rows[0]["count"]
    assert whisker / long == pytest.approx(width, rel=0.02)
    assert page.locator("#picture tbody .faint").count() == 2
    [rarest] = numbers(re.search(r"Too rare to see Under (\S+)", tab.text(".tiles"))[1])
    assert rarest == pytest.approx(100 * answer["detectable_share"], rel=0.05)

    assert "Not counted here: 500 reports" in tab.text()
    tab.open("browser", fingerprint=current, **{"from": day(1), "to": day(0)})
    assert "Not counted here" not in tab.text()
    tab.open("browser")
    page.get_by_label("Definition").select_option(site.earlier.fingerprint)
    tab.settle()
    assert tab.rows()[0][0] == "Mosaic"


def test_trend_leaves_gaps_and_comparison_finds_real_differences(site, tab):
    page = tab.open("dark", **{"from": day(3), "to": day(0)})
    assert page.locator("#trend .line").count() == page.locator("#trend .band").count() == 2
    saved = tab.download("Download trend")
    assert [row["reports"] for row in saved] == ["8000", "0", "8000", "8000"]
    assert saved[1]["share"] == ""
    assert float(saved[0]["share_high"]) < 0.35 < 0.45 < float(saved[3]["share_low"])

    [[value, change, _, verdict]] = tab.rows("comparison")
    assert (value, verdict.splitlines()[0]) == ("Yes", "▲ Higher")
    assert numbers(change) == pytest.approx([20], abs=4)
    tab.choose("Compare", "Two segments")
    tab.choose("Segment to compare", "en")
    assert "en compared with fr" in tab.text("#comparison")
    tab.choose("Segment to compare", "fr")
    assert "fr compared with en" in tab.text("#comparison")
    assert tab.rows("comparison")[0][-1].startswith("▼ Lower\nLift −")
    tab.choose("Compare", "With the period before")
    assert "Nothing to compare" in tab.text("#comparison")

    french = site.server.estimate(site.metrics["dark"], segments=["fr"])
    yes = next(row for row in french["estimates"] if row["value"])
    assert numbers(" ".join(tab.rows("segments")[2][1:3])) == interval(yes, 12_000)
    tab.choose("Segment", "fr")
    assert numbers(tab.text(".tile")) == interval(yes, 12_000)


def test_a_number_shows_its_mean_and_no_false_change(site, tab):
    tab.open("minutes")
    mean = site.server.estimate(site.metrics["minutes"])["mean"]
    expected = [mean["estimate"], mean["low"], mean["high"]]
    assert numbers(tab.text(".tile")) == pytest.approx(expected, abs=0.051)
    assert float(tab.download()[0]["estimate"]) == mean["estimate"]
    assert tab.rows("comparison")[0][-1] == "Within noise"


def test_a_histogram_shows_bins_in_order_and_open_ended_quantiles(tab):
    page = tab.open("delay")
    assert re.fullmatch(r"Median 1[456] over device-days, likely 10 to 20", tab.text(".tile"))
    assert "90th percentile 30 or more" in tab.text(".quantiles")
    beyond = page.locator("#trend g.series-2")
    assert (beyond.locator(".line").count(), beyond.locator(".bound").count()) == (0, 3)
    assert tab.download("Download trend")[-1]["outside"] == "above"
    assert page.locator("#picture .chart .whisker").count() == 5
    names = ["under 0 (within noise)", "0 to 10", "10 to 20", "20 to 30", "30 or more"]
    assert [row[0] for row in tab.figures("picture")] == names
    assert "Too rare to see" in tab.text(".tiles")


def test_a_table_is_a_heat_map_that_can_be_turned_and_narrowed(site, tab):
    page = tab.open("machine")
    cells = page.locator(".heatmap td")
    assert [cell.get_attribute("class") for cell in cells.all()] == [
        *("noise", "shade-5"),
        *("shade-5", "noise"),
    ]
    tab.choose("Rows", "plan")
    tab.choose("os", "Linux")
    page.get_by_label("Shares of these only").uncheck()
    tab.settle()
    asked = {"by": ["plan", "arch"], "where": {"os": ["Linux"]}}
    top = site.server.estimate(site.metrics["machine"], **asked)["estimates"][0]
    assert top["value"] == {"plan": "free", "arch": "x86"}
    assert numbers(tab.rows()[0][2]) == interval(top, 12_000)
    assert tab.download()[0].items() >= (top["value"] | {"os": "Linux"}).items()
    assert tab.download("Download trend")[0]["value"] == "free · x86 where os is Linux"
    for title in (".tile dt", "#picture h2", "#trend h2", "#comparison h2"):
        assert "where os is Linux" in tab.text(title)
    assert "lost in the noise" in tab.text(".tiles")
    tab.choose("Columns", "None")
    assert [row[0] for row in tab.rows()] == ["free", "paid"]


def test_discovered_strings_need_no_list_and_say_when_they_are_cut(tab):
    tab.open("found")
    assert [row[0] for row in tab.rows()] == ["hello", "elepha…cut"]
    assert "elepha…" in tab.text(".readout")
    assert "lost in the noise" in tab.text(".tiles")


def test_a_set_shows_shares_that_add_up_to_more_than_all_and_how_often_it_was_full(tab):
    tab.open("flags")
    shares = {row[0]: numbers(row[1])[0] for row in tab.rows()[:2]}
    assert shares == pytest.approx({"--all": 80, "--json": 40}, abs=4)
    assert numbers(tab.text(".tiles").partition("Full sets")[2])[0] == pytest.approx(40, abs=4)
    assert "a share may be too low" in " ".join(tab.page.locator(".notice").all_inner_texts())


def test_a_hierarchy_drills_down_to_its_rest_and_a_download_says_what_it_holds(tab):
    page = tab.open("town")
    page.locator("#picture").get_by_role("link", name="US").click()
    page.locator("#branch").wait_for()
    tab.settle()
    shares = {row[0]: numbers(row[1])[0] for row in tab.rows()}
    assert shares == pytest.approx({MARKUP: 40, "The rest of US": 20}, abs=5)
    first = tab.download()[0]
    assert (first["country"], first["city"], first["metric"], first["to"]) == (
        "US",
        MARKUP,
        "town",
        day(0),
    )


def test_a_map_draws_cells_on_both_sides_of_the_180th_meridian_together(tab):
    marks = tab.open("place").locator("#map .cell circle")
    west, east = (float(marks.nth(index).get_attribute("cx")) for index in (0, 1))
    assert marks.count() == 2
    assert 0 < west < east < west + 200
