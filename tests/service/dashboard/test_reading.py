"""What someone who reads no caveat takes from a page, on a desk and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.browsing import numbers

pytestmark = pytest.mark.slow

BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"


def test_a_unit_is_on_every_figure(reader):
    reader.open("wait")
    for place in (".tile .figure", "#picture", ".readout", "#comparison tbody .main"):
        assert " s" in reader.text(place), place
    assert reader.text(".tile:last-child .figure").endswith(" s")


def test_a_histograms_comparison_shows_every_bin_that_changed(reader):
    reader.open("delay")
    assert reader.text(".tile .figure").endswith(" ms")
    moved = {row[0]: row[-1][0] for row in reader.rows("comparison") if row[-1][0] in "▲▼"}
    assert moved.items() >= {"210 to 220 ms": "▲", "260 to 270 ms": "▼"}.items()


def test_an_experiment_opens_on_its_arms_with_the_control_as_the_base(reader):
    page = reader.open("bought")
    assert page.locator(".card").evaluate_all("all => all.map(it => it.id)")[:2] == [
        "segments",
        "comparison",
    ]
    assert "variant compared with control. The difference is more than noise" in reader.text()
    [(_, _, _, verdict)] = reader.rows("comparison")
    assert verdict.startswith("▲ Higher\nLift +")
    expect(page.locator("#segments").get_by_text("6,000 reports").first).to_be_visible()

    reader.open("bought", segment="control", compare="segments")
    [saved] = reader.download("Download comparison")
    assert (saved["segment"], saved["this"], saved["compared_with"]) == (
        *("variant", "variant"),
        "control",
    )


def test_a_verdict_on_dates_says_so_and_leads_to_one_on_segments(reader):
    page = reader.open("dark")
    assert "No difference stands out between these dates" in reader.text("#comparison")
    page.get_by_role("button", name="Do they differ?").click()
    expect(page.locator("#comparison")).to_contain_text("fr compared with en. The difference is")
    expect(page.get_by_label("Compare", exact=True)).to_be_in_viewport()


def test_a_monthly_metric_is_read_by_whole_months(reader):
    page = reader.open("monthly")
    expect(page.get_by_label("Dates (UTC)").locator(":checked")).to_have_text("This month")
    assert "Devices 3,000" in reader.text(".tiles")
    assert numbers(reader.text(".tile .figure")) == pytest.approx([60], abs=3)
    assert "compared with May 1 – 31, 2030" in reader.text("#comparison")
    assert len(reader.download("Download trend")) == 4
    assert "only part of" not in reader.text()
    reader.choose("Dates (UTC)", "Last month")
    assert "May 1 – 31, 2030 compared with Apr 1 – 30, 2030" in reader.text("#comparison")
    assert "only part of" not in reader.text()
    reader.open("monthly", **{"from": "2030-03-01", "to": "2030-04-30"})
    assert "Apr 1 – 30, 2030 compared with Mar 1 – 31, 2030" in reader.text("#comparison")
    assert "only part of" not in reader.text()


def test_a_filtered_share_says_whose_it_is(reader):
    page = reader.open("visit", rows="page", columns="-", **{"only.country": "FR"})
    assert numbers(reader.text(".tile"))[0] == pytest.approx(75, abs=4)
    assert "where country is FR (up to 5 a day from each device), likely" in reader.text(".tile")
    page.get_by_label("Shares of these only").uncheck()
    reader.settle()
    assert numbers(reader.text(".tile"))[0] == pytest.approx(15, abs=2)
    assert "% of all " in reader.text(".tile")


def test_the_rest_has_one_name_and_is_no_headline(reader):
    reader.open("town")
    assert reader.rows()[0][0] == "The rest"
    assert reader.text(".tile").startswith("Most common of those listed US")
    assert "(other)" not in reader.text()


def test_a_list_of_paths_can_be_edited_and_a_map_asks_for_cells(reader):
    page = reader.open("town", edit="list")
    page.locator("#pasted").fill('country,city\nDE,Bonn\nUS,"Portland, Maine"')
    for _ in range(2):  # the second time, as the page gives it back
        page.get_by_role("button", name="Estimate these").click()
        page.locator("#candidates").wait_for(state="detached")
        page.get_by_role("button", name="Your list: 2 candidates").click()
        expect(page.locator("#pasted")).to_have_value(
            'country,city\nDE,Bonn\nUS,"Portland, Maine"\n'
        )
    reader.open("place", edit="list")
    assert "string" not in reader.text("#candidates")


def test_a_merged_heat_map_says_so_and_every_cell_is_on_the_screen(reader):
    page = reader.open("machine")
    assert "merged from 2 definitions" in reader.text("#picture h2")
    assert page.locator(".heatmap .remark").count() == 10
    width = page.viewport_size["width"]
    assert all(it["right"] <= width for it in page.locator(".heatmap td").evaluate_all(BOXES))
    expect(
        page.locator(".heatmap").get_by_text("enterprise").filter(visible=True).first
    ).to_be_visible()


def test_a_map_names_its_cells_and_closes_in_by_steps(reader):
    page = reader.open("place")
    assert reader.text(".tile .figure") == "Paris, FR"
    assert reader.download()[0]["town"] == "Paris, FR"
    for within, towns in (
        (None, {"Paris", "Shanghai"}),
        ("u0", {"Paris", "Lyon"}),
        ("u09t", {"Paris"}),
    ):
        if within:
            page.locator("#picture").get_by_role("link", name="Paris, FR").first.click()
            expect(page.locator("#map h2")).to_have_text(f"Cells within {within}")
            reader.settle()
        shown = " ".join(page.locator("#map .town").all_text_contents())
        assert all(town in shown for town in towns), shown
        assert all(it["height"] >= 12 for it in page.locator("#map text").evaluate_all(BOXES))
        [cell] = page.locator("#map .cell rect").first.evaluate_all(BOXES)
        assert cell["width"] < page.viewport_size["width"] / 10


def test_marks_are_filters_and_metrics_that_ended_say_so(reader):
    page = reader.open()
    page.get_by_role("link", name="1 stopped").click()
    expect(page.locator("#metrics h3")).to_have_text(["faded"])
    assert "All but a few devices last reported 6 days ago" in reader.text("#metrics")
    page.get_by_role("link", name="1 stopped").click()
    for name in ("removed", "expired"):
        card = page.get_by_role("listitem").filter(has_text=name)
        expect(card).to_contain_text(f"{name.capitalize()}No reports are kept")
    for name, said in (("removed", "no longer in any manifest"), ("expired", "has expired")):
        reader.open(name)
        assert said in reader.text(".notice")
        assert page.locator("#first-report").count() == 0


def test_what_a_link_asks_in_vain_is_named(reader):
    asked = {"from": "2030-06-10", "to": "2030-06-01", "compare_from": "June", "interval": "hour"}
    page = reader.open("dark", **asked)
    first, second, third, usual = page.locator(".notice").all_inner_texts()
    assert usual.startswith("A report is a random event")
    assert "dates, “2030-06-10” to “2030-06-01”, are not two days in order" in first
    assert "dates to compare with, “June”" in second
    assert "the interval “hour”" in third


def test_a_value_that_one_release_lists_has_its_share_of_that_releases_reports(reader):
    reader.open("browser")
    assert reader.text(".tile .figure") == "Arc"
    name, share, *_ = reader.rows()[0]
    assert (name, numbers(share)) == ("Arclisted in 3,000 reports", pytest.approx([70], abs=3))
    saved = reader.download()[0]
    shown = numbers(reader.text(".tile .note"))[-2:]
    assert [100 * float(saved[it]) for it in ("share_low", "share_high")] == pytest.approx(
        shown, abs=0.06
    )


def test_a_range_that_was_widened_is_no_change(reader):
    reader.open("size")
    assert "more than noise." not in reader.text("#comparison")
    assert "range" in reader.text("#comparison .message")


def test_unequal_arms_are_in_the_verdict_and_a_planned_split_decides(reader):
    page = reader.open("lopsided")
    assert "They have 1,500 and 3,000 reports, which is too far from equal" in reader.text(
        "#verdict"
    )
    assert "forged reports could explain it" in reader.rows("comparison")[0][-1]
    for split, verdict in (("1:1", "Not judged"), ("1:2", "▲ Higher")):
        page.get_by_label("its planned sizes (b : a)").fill(split)
        page.keyboard.press("Enter")
        expect(page.locator("#comparison .verdict")).to_contain_text(verdict)
        assert ("cannot be trusted" in reader.text("#verdict")) == (split == "1:1")


def test_any_percentile_is_followed_and_compared_by_keyboard(reader):
    page = reader.open("delay")
    assert "The median, the 75th percentile" in reader.text("#verdict")
    name, change, likely, verdict = reader.rows("comparison")[0]
    assert likely == "−60 to −40 ms"  # from one bin of 10 ms to another
    assert "If values are even within bins" in verdict
    assert (name, numbers(change)) == ("Median", pytest.approx([-50], abs=3))
    assert change.endswith(" ms")
    page.get_by_label("Another percentile").fill("62.5")
    page.keyboard.press("Enter")
    expect(page.locator(".readout bdi")).to_have_text(
        ["Median", "62.5th percentile", "75th percentile", "90th percentile"]
    )
    expect(page.locator("#comparison")).to_contain_text("62.5th percentile")
    assert page.evaluate("document.activeElement.id") == "percentile"
