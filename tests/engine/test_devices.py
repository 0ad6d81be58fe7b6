"""Metrics with a period: counts of devices, and what the answers say of them."""

import datetime
import json

import pytest

import deniable
from deniable_aggregator import Aggregator, Tally
from deniable_shared.periods import date_of
from support.manifests import write_manifest
from support.processes import TOKEN
from support.service import Service
from tests.sdk.support import LONG, Clock, Collector, Device, table
from tests.test_guides import shown

QUESTIONS = ("Active users", "Versions", "Feature use", "Retention")
MINUTES = table(
    "minutes", type='"number"', min=0, max=600, period='"week"', combine='"sum"', epsilon=1
)
TABLES = "".join(shown(it, "toml") for it in QUESTIONS) + MINUTES
LINES = "".join(shown(it, "python") for it in QUESTIONS) + 'telemetry.record("minutes", 5)'
METRICS = """
[metrics.monthly]
type = "boolean"
period = "month"
epsilon = 4
segments = ["a", "b"]

[metrics.daily]
type = "boolean"
epsilon = 4

[metrics.twice]
type = "boolean"
epsilon = 4
reports_per_day = 2
"""


@pytest.mark.slow
def test_the_guides_app_counts_active_installs_ages_and_minutes(tmp_path):
    clock = Clock()  # it starts on Tuesday, 2030-01-01
    runs = {0: "ab", 1: "a", 7: "ac", 8: "c", 14: "a", 31: "a"}  # which devices run on which day
    with Service(tmp_path / "server", TABLES) as service, Collector() as unused:
        url, devices, today = f"http://127.0.0.1:{service.port}", {}, 0
        for name in "abc":
            (tmp_path / name).mkdir()
            devices[name] = Device(tmp_path / name, unused, clock)
            devices[name].install(TABLES)
        ages = []
        for day, names in runs.items():
            clock.move(days=day - today)
            today, service.day = day, date_of(int(clock() // 86400))
            for name in names:
                with devices[name].client(url=url) as telemetry:
                    exec(LINES, {"telemetry": telemetry})
                    assert telemetry.flush(LONG)
                    ages.append(telemetry.status().install_age)

        def series(metric, interval):
            asked = {"interval": interval, "candidates": ["1.1"] if metric == "version" else None}
            answer = Aggregator(url, TOKEN).estimate("notes", metric, **asked).to_dict()
            assert answer["counted"] == "reports"
            assert {period["counted"] for period in answer["series"]} == {"devices"}
            return [period["reports"] for period in answer["series"]]

        assert ages == [0, 0, 1, 7, 0, 1, 14, 31]
        assert series("active", "day") == [len(runs.get(day, "")) for day in range(32)]
        assert series("version", "month") == [3, 1]
        assert series("exported", "month") == [1, 0]
        assert series("retention", "week") == [2, 2, 1, 0, 1]
        assert series("minutes", "week") == [1, 1, 0, 0, 0]  # only `a` came back in time


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Three months in which most devices report on the first of the month."""
    with Service(tmp_path_factory.mktemp("devices"), METRICS, late_days=60) as service:
        aggregator = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
        metric = service.metrics["monthly"]
        for month in (4, 5, 6):
            service.day = datetime.date(2030, month, 15)
            for day, devices in enumerate((500, 50, 40, 30, 20), 1):
                for segment in "ab":
                    reports = deniable.randomize(metric, True) * devices
                    aggregator.upload(metric, datetime.date(2030, month, day), reports, segment)

        def ask(name, first, last, **more):
            query = {"from": f"2030-{first}", "to": f"2030-{last}", **more}
            return service.call(
                "POST", f"/v1/apps/notes/metrics/{name}/estimate", json.dumps(query), token=TOKEN
            ).json

        yield ask


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "first", "last", "counted"),
    [
        ("monthly", "05-01", "05-31", "devices"),
        ("monthly", "05-31", "06-01", "reports"),
        ("daily", "05-01", "05-01", "devices"),
        ("daily", "05-01", "05-02", "reports"),
        ("twice", "05-01", "05-01", "reports"),
    ],
)
def test_reports_are_devices_only_where_none_can_have_sent_two(ask, name, first, last, counted):
    assert ask(name, first, last)["counted"] == counted


def test_a_comparison_allows_for_one_report_in_each_period(ask):
    def assumed(first, last):
        answer = ask("monthly", first, last, segments=["a"], compare_segments=["b"])
        return answer["comparison"]["notes"][0]

    assert "send one report to each side" in assumed("05-01", "05-31")
    assert "up to 3 times" in assumed("04-01", "06-30")


def test_part_of_a_period_is_noted_and_its_first_day_is_no_surge(ask):
    assert ask("monthly", "04-01", "06-15").get("notes", []) == []
    assert "only part of a month" in ask("monthly", "05-02", "05-31")["notes"][0]


def test_a_tally_does_not_know_its_days(tmp_path):
    for period, counted in (("month", "reports"), ("install", "devices")):
        path = write_manifest(tmp_path, METRICS.replace('"month"', f'"{period}"'))
        metric = deniable.load_manifest(path).metrics["monthly"]
        assert Tally(metric).estimate().to_dict()["counted"] == counted
