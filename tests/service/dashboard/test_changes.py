"""The page calls nothing a change that is not one, and misses none that is plain."""

import pytest

from deniable import load_manifest
from support.manifests import write_manifest
from support.processes import Server
from tests.service.dashboard.browsing import day, numbers, send

pytestmark = pytest.mark.slow

METRICS = """
[metrics.word]
type = "string"
epsilon = 4
candidates = "words.txt"
segments = ["en", "fr"]
parameters = { width = 4096 }

[metrics.found]
type = "string"
discover = true
max_bytes = 6
epsilon = 6
parameters = { width = 1024 }

[metrics.padded]
type = "number"
min = 0
max = 100
epsilon = 1.23412
reports_per_day = 5
idle = 0
segments = ["en", "fr", "it"]
"""
WORDS = [f"w{number}" for number in range(2000)]
USUAL = {"gone": 15, "risen": 0, **{word: 10 / rank for rank, word in enumerate(WORDS, 1)}}
# Nothing changes between four and three days ago. Two days ago, one word takes another's place.
SHARES = {4: USUAL, 3: USUAL, 2: USUAL | {"gone": 0, "risen": 15}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    (folder / "words.txt").write_text("\n".join(USUAL))
    manifest = write_manifest(folder, METRICS)
    word, found, padded = load_manifest(manifest).metrics.values()
    with Server(manifest, "--store", folder / "store") as server:
        for days_ago, shares in SHARES.items():
            send(server, word, (list(shares), list(shares.values())), 20_000, days_ago, "en")
        send(server, found, (["hello"], [1]), 2000, 3)
        send(server, found, (WORDS, [1] * len(WORDS)), 2000, 2)
        send(server, padded, ([0.0, 30.0], [4, 1]), 20_000, 3, "en")
        send(server, padded, ([0.0, 30.0], [4, 1]), 20_000, 2, "en")
        send(server, padded, ([0.0], [1]), 6, 1, "fr")
        yield server


@pytest.fixture
def tab(new_tab, server):
    return new_tab(server.url)


def dates(first, last):
    return {"from": day(first), "to": day(last)}


def test_an_unchanged_population_shows_no_change_and_no_row_contradicts_itself(tab):
    tab.open("word", **dates(4, 3), show=200, compare_show=200)
    assert "No difference stands out" in tab.text("#comparison")
    assert "Showing 200 of 2,002 values" in tab.text("#comparison")
    for _, change, likely, verdict in tab.rows("comparison"):
        (low, high), [estimate] = numbers(likely), numbers(change)
        assert change.endswith(" points")
        assert verdict == "Within noise"
        assert low <= min(estimate, 0) <= max(estimate, 0) <= high
    for name, share, likely, _ in tab.rows():
        (low, high), [estimate] = numbers(likely), numbers(share)
        assert low <= estimate <= high
        assert low < high
        assert (low == 0) == name.endswith("within noise")
    assert "Not counted" not in tab.text()

    # The rows that noise put highest must not become real by being followed.
    lucky = [row[0].removesuffix("within noise") for row in tab.rows() if "noise" in row[0]][:6]
    page = tab.open("word", **dates(4, 3), value=lucky)
    in_en = [row for row in tab.rows("segments") if row[0].startswith("en")]
    assert [row[0] for row in in_en] == ["enwithin noise"] * 6
    assert [page.locator(f"#trend {mark}").count() for mark in (".line", ".hollow")] == [0, 12]


def test_a_rise_and_a_collapse_come_first_and_every_row_can_be_reached(tab):
    page = tab.open("word", **dates(2, 2))
    assert "2 of 2,002 values differ" in tab.text("#comparison")
    first = {
        row[0]: (numbers(row[1])[0], row[-1].splitlines()[0]) for row in tab.rows("comparison")[:2]
    }
    assert first == {
        "gone": (pytest.approx(-15.5, abs=2), "▼ Lower"),
        "risen": (pytest.approx(15.5, abs=2), "▲ Higher"),
    }
    page.locator("#comparison").get_by_role("button", name="Show more").click()
    assert (len(tab.rows("comparison")), len(tab.rows())) == (112, 12)
    saved = tab.download("Download comparison")
    assert len(saved) == 2002
    assert {row["value"] for row in saved if row["significant"] == "true"} == set(first)

    page.get_by_label("Search").fill("w1999")
    assert [row[0] for row in tab.rows("comparison")] == ["w1999"]
    assert len(tab.download("Download comparison")) == 1
    page.get_by_label("Show w1999 over time").check()
    tab.settle()
    page.get_by_label("Find a difference").fill("")
    assert [row[0] for row in tab.rows("comparison")[4:6]] == ["w1999ticked", "gone"]
    assert len(tab.rows()) == 12


def test_a_discovered_string_that_collapsed_is_shown_though_none_is_left(tab):
    tab.open("found", **dates(2, 2))
    assert "No string stands out yet" in tab.text()
    assert [(row[0], row[-1][:7]) for row in tab.rows("comparison")] == [("hello", "▼ Lower")]


def test_other_dates_may_lie_within_the_default_view(tab):
    page = tab.open("word")
    tab.choose("Compare", "With other dates")
    assert "2 of 2,002 values differ" in tab.text("#comparison")
    for to, expected in ((4, "2 of 2,002 values differ"), (2, "no reports for")):
        page.get_by_label("To", exact=True).fill(day(to))
        page.get_by_role("button", name="Apply").click()
        tab.settle()
        assert expected in tab.text("#comparison")


def test_the_same_devices_are_assumed_only_when_asked_and_only_of_dates(tab):
    page = tab.open("padded", **dates(3, 2))
    box = page.get_by_label("The same devices report")
    assert not box.is_checked()
    assert "the worst that the manifest allows" in tab.text("#comparison")
    box.check()
    page.reload()
    tab.settle()
    assert box.is_checked()
    assert "assumes that the same devices" in tab.text("#comparison")
    tab.choose("Compare", "Two segments")
    assert box.count() == 0
    assert "There are no reports for fr" in tab.text("#comparison")


def test_every_part_gives_its_notes_and_no_data_is_no_figure(tab):
    tab.open()
    assert "a year, and 16.18 a day" in tab.text()  # 16.1706
    tab.open("padded")
    assert tab.text().count("no mean of events") == 1
    assert "fr: There are too few reports" in tab.text("#segments")
    assert f"{day(1)[:4]}: There are too few reports" in tab.text("#trend")
    assert tab.rows("segments")[-1] == ["itno reports", "–", "0 reports"]
    today = tab.download("Download trend")[-1]
    assert [today[name] for name in ("reports", "estimate", "low", "high")] == ["0", "", "", ""]


def test_six_reports_neither_bend_a_trend_nor_stretch_its_axis(tab):
    page = tab.open("padded")
    assert "20,000 reports" in tab.text(".readout")
    assert tab.rows("segments")[2][0] == "frtoo few reports"
    assert page.locator("#segments .bar").count() == 1
    assert page.locator("#trend .line").get_attribute("d").count("L") == 1
    levels = page.locator("#trend .grid + text").all_text_contents()
    # A report's mean is 6, and a device sends five a day.
    assert all(0 < level < 60 for level in numbers(" ".join(levels))), levels
    assert "A band with no line" in tab.text("#trend")


def test_search_finds_plain_spellings_and_a_seventh_tick_is_refused(tab):
    page = tab.open("word", candidate=["Łódź", "Søren", "Straße", *WORDS[:10]], value=WORDS[:6])
    assert page.get_by_label("Show Søren over time").is_disabled()
    assert "untick one" in tab.text("#picture")
    for typed, found in (("lodz", "Łódź"), ("SOREN ", "Søren"), ("strasse", "Straße")):
        page.get_by_label("Search").fill(typed)
        assert [row[0] for row in tab.rows()] == [f"{found}within noise"]


def test_rounding_neither_closes_a_range_nor_puts_a_figure_outside_it(tab):
    written = tab.open().evaluate("""async () => {
      const { SHARE, POINTS, QUANTILE } = await import("./static/format.js");
      const wide = [{ low: 0.1, high: 0.3 }];
      return [
        [SHARE.over(wide), { estimate: 0, low: 0, high: 0.002, faint: true }],
        [SHARE, { estimate: 0.005, low: 0.00001, high: 0.008, faint: false }],
        [POINTS.over(wide), { estimate: 0.05, low: 0.001, high: 0.099, faint: false }],
        [QUANTILE, { estimate: 0.3, low: 0.25, high: 10 }],
        [QUANTILE, { estimate: 0.41, low: -3, high: 3, faint: false }],
        [QUANTILE, { estimate: 1234, low: 1230, high: Infinity }],
      ].map(([unit, point]) => `${unit.figure(point)}, ${unit.range(point)}`);
    }""")
    assert written == [
        "0.0%, 0.0 to 0.2%",
        "0.5%, <0.1 to 0.8%",
        "5.0 points, 0.1 to 9.9 points",
        "0.3, 0.25 to 10",
        "0.4, −3 to 3",
        "1,234, 1,230 or more",
    ]
