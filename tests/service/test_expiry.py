"""No single mistake of a flag or a clock deletes history or closes a live day."""

import datetime
import subprocess
from contextlib import closing

import pytest

import deniable
from deniable._retry import Delivery, Reply
from deniable_aggregator.engine.volume import surges
from deniable_aggregator.service.process import expiry
from deniable_aggregator.storage import grace, open_store
from deniable_aggregator.storage.store import Series, Upload
from support.manifests import write_manifest
from support.outside import program
from support.processes import TOKEN, Server, today
from support.redis import wait_until
from support.samples import expire_on
from support.service import METRICS, TODAY, Service

KEY = {"Idempotency-Key": "a" * 32}


def ago(days, start=TODAY):
    return start - datetime.timedelta(days)


def is_kept_by_a_device(status):
    return Reply(status).outcome is Delivery.NOT_YET


def listed(service):
    metrics = service.call("GET", "/v1/apps", token=TOKEN).json["apps"][0]["metrics"]
    return sum(metric["reports"] for metric in metrics)


def test_at_the_usual_pace_a_day_is_deleted_at_once_and_that_is_logged(tmp_path, caplog):
    caplog.set_level("INFO", "deniable")
    with Service(tmp_path, retention_days=7) as service:
        browser = service.metrics["browser"]
        for age in (7, 6):
            assert service.upload(browser, b"\0\0", day=ago(age)).status == 200
        service.day = ago(-1)
        wait_until(lambda: service.sample("deleted_reports_total", cause="retention") == 2, "gone")
        assert service.store.days() == [str(ago(6))]
        assert service.upload(browser, b"\0", day=ago(7)).status == 400
    assert f"retention deleted 2 reports of notes/browser, {ago(7)} to {ago(7)}" in caplog.text
    assert "WARNING" not in caplog.text


@pytest.mark.slow
def test_days_that_expire_at_once_are_hidden_and_come_back(tmp_path, location, caplog, monkeypatch):
    with Service(tmp_path, store=location, confirmed_dates=(confirmed := [])) as service:
        browser = service.metrics["browser"]
        assert service.upload(browser, b"\0", KEY).status == 200
        wait_until(lambda: service.store.read_record("ages"), "the store has seen today")
        service.day = ago(-365)
        assert service.reports(browser) == listed(service) == 0
        assert "not deleted yet" in service.estimate(browser).json["notes"][-1]
        assert is_kept_by_a_device(service.upload(browser, b"\0", day=TODAY).status)
        assert service.upload(browser, b"\0", day=ago(8)).status == 400
        wait_until(lambda: service.sample("held_days") == 1, "it is held")
        assert f"start with --confirm-date {ago(-365)}" in caplog.text

        service.day = TODAY
        assert service.reports(browser) == listed(service) == 1
        assert service.upload(browser, b"\0", KEY).json["duplicate"]
        wait_until(lambda: service.sample("held_days") == 0, "it is no longer held")

        monkeypatch.setattr(grace, "GRACE_SECONDS", 0.1)
        service.day = ago(-365)
        wait_until(lambda: service.context.retention.settled.day > TODAY.toordinal(), "it settles")
        wait_until(lambda: service.sample("held_days") == 1, "it is held again")
        assert service.store.days() == [str(TODAY)]
        monkeypatch.setattr(expiry, "COUNT_SECONDS", 0)
        confirmed.append(service.day)
        wait_until(lambda: service.sample("deleted_reports_total") == 1, "the date is confirmed")
        assert service.store.days() == []


def test_a_shorter_late_days_closes_nothing_and_devices_keep_their_reports(tmp_path, caplog):
    for late_days, answer in ((7, 200), (0, 409), (7, 200)):
        with Service(tmp_path, late_days=late_days) as service:
            wait_until(lambda: service.sample("backlog_bytes") == 0, "it has settled in")
            assert (
                service.upload(service.metrics["browser"], b"\0", KEY, day=ago(5)).status == answer
            )
            assert service.reports(service.metrics["browser"]) == 1
    assert "--late-days has fallen from 7 to 0" in caplog.text


@pytest.fixture
def year(tmp_path):
    """The arguments for a store that remembers nothing and holds a year, and its metric."""
    manifest = write_manifest(tmp_path, METRICS)
    browser = deniable.load_manifest(manifest).metrics["browser"]
    now = datetime.date.fromisoformat(today())
    with closing(open_store(str(tmp_path / "store"))) as store:
        for age in (0, 5, 50, 300):
            series = Series("notes", "browser", browser.fingerprint, str(ago(age, now)))
            store.append([Upload(series, bytes(16), b"\0")])
        expire_on(store, now, 365, 7)
    return (manifest, "--store", tmp_path / "store"), browser


@pytest.mark.slow
def test_a_forgotten_or_mistyped_flag_deletes_nothing(year):
    arguments, browser = year
    for flags, reports, logged in (
        ((), 4, "keeps every day until it is given --retention-days"),
        (("--retention-days", 9), 2, "HISTORY WILL BE DELETED"),
        (("--retention-days", 365), 4, "kept for 365 days"),
    ):
        with Server(*arguments, *flags) as server:
            assert server.estimate(browser)["reports"] == reports
            wait_until(lambda: logged in server.log(), "it says so")  # noqa: B023


@pytest.mark.slow
def test_a_real_wrong_clock_deletes_nothing_and_closes_no_day(year):
    arguments, browser = year
    command = [program("faketime", "faketime"), "-m", "now", "printenv", "LD_PRELOAD"]
    library = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    with Server(*arguments, "--retention-days", 365) as server:
        assert server.upload(browser, b"\0", key="a" * 32)[0] == 200
    for offset, reports, logged in (("+400d", 0, "WILL BE DELETED"), ("-10d", 5, "MAY BE BEHIND")):
        wrong = {"LD_PRELOAD": library, "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
        with Server(*arguments, env=wrong) as server:
            assert server.estimate(browser)["reports"] == reports
            assert is_kept_by_a_device(server.upload(browser, b"\0")[0])
            wait_until(lambda: logged in server.log(), "it says so")  # noqa: B023
    with Server(*arguments) as server:
        wait_until(lambda: "kept for 365 days" in server.log(), "it remembers")
        assert server.upload(browser, b"\0", key="a" * 32)[1]["duplicate"]
        assert server.upload(browser, b"\0")[0] == 200
        assert server.estimate(browser)["reports"] == 6
        assert "WARNING" not in server.log()


@pytest.mark.parametrize(
    ("counts", "flagged"),
    [
        ([1000] * 9 + [60_000], [9]),
        ([1000] * 5 + [9000] * 3 + [1000] * 5, [5, 6, 7]),
        ([1000] * 10 + [9000] * 10, []),
        ([5000, 5000, 5000, 5000, 5000, 500, 500] * 3, []),
        ([200, 5000, 40], []),
        ([2, 1, 3, 40, 2], []),
    ],
)
def test_a_surge_is_told_from_growth_weekends_and_small_numbers(counts, flagged):
    daily = {str(ago(-place)): count for place, count in enumerate(counts)}
    assert list(surges(daily, max(daily))) == [str(ago(-place)) for place in flagged]
