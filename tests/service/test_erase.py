"""Erasing a metric's days, segment or definition from a live store."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from json import dumps

import pytest

from deniable_aggregator.engine import integrity
from deniable_aggregator.service.routes import erasures
from support.commands import invoke
from support.processes import TOKEN
from support.redis import wait_until
from support.service import METRICS, PUBLISH, READ, TODAY, UPLOAD, Service
from tests.service.test_expiry import KEY, ago


def erase(service, token=TOKEN, **asked):
    body = dumps({"from": str(TODAY), "to": str(TODAY), "confirm": True} | asked)
    return service.call("POST", "/v1/apps/notes/metrics/browser/erasures", body, token=token)


@pytest.mark.slow
def test_exactly_what_is_named_goes_and_only_new_uploads_come_back(tmp_path, location):
    with Service(tmp_path, store=location) as service:
        old, word = service.metrics["browser"], service.metrics["word"]
        new = service.redeclare(METRICS.replace("epsilon = 2", "epsilon = 1"))["browser"]
        service.upload(word, bytes(3))
        for metric in (old, new):
            for query in ({}, {"segment": "beta"}, {"day": ago(1)}):
                assert service.upload(metric, b"\0", KEY, **query).status == 200
        wait_until(lambda: not service.store.unfolded(), "all is folded")
        for asked, gone, left in (
            ({"confirm": False}, 4, [3, 3]),
            ({"segment": "beta", "fingerprint": old.fingerprint}, 1, [2, 3]),
            ({"segment": ""}, 2, [1, 2]),
            ({}, 1, [1, 1]),
            ({}, 0, [1, 1]),
        ):
            assert erase(service, **asked).json["reports"] == gone
            assert [service.reports(old), service.reports(new)] == left
        assert service.sample("deleted_reports_total", cause="erase") == 4
    with Service(tmp_path, store=location) as service:
        assert service.upload(old, b"\0", KEY).json["duplicate"]
        assert service.upload(old, b"\0\0").json["accepted"] == 2
        wait_until(lambda: not service.store.unfolded(), "the new upload is folded")
        assert [service.reports(each) for each in (old, new, word)] == [3, 1, 1]


def test_days_that_are_held_back_can_be_erased(tmp_path, location):
    with Service(tmp_path, store=location, confirmed_dates=()) as service:
        browser, store = service.metrics["browser"], service.store
        service.upload(browser, b"\0")
        wait_until(lambda: not store.unfolded(), "it is folded")
        [series] = store.series("notes", "browser")
        service.day = ago(-365)
        wait_until(lambda: service.sample("held_days") == 1, "it is held back")
        assert erase(service).json["reports"] == 1
        assert store.days() == store.chunk_numbers(series) == []


def test_a_damaged_series_can_be_erased_and_its_day_then_takes_uploads(tmp_path, monkeypatch):
    monkeypatch.setattr(integrity, "_SHARE_SECONDS", 0.02)
    with Service(tmp_path) as service:
        browser = service.metrics["browser"]
        service.upload(browser, b"\0")
        wait_until(lambda: not service.store.unfolded(), "it is folded")
        with closing(sqlite3.connect(tmp_path / "store" / "deniable.db")) as db, db:
            db.execute("UPDATE chunks SET recent = x'0001020304'")
        assert "damaged" in service.estimate(browser).body.decode()
        assert erase(service).json["reports"] == 1
        service.upload(browser, b"\0\0")
        wait_until(lambda: service.call("GET", "/readyz").json["status"] == "ok", "it is whole")
        assert service.reports(browser) == 2


def test_erasing_waits_for_a_backup_of_redis(tmp_path, empty, monkeypatch):
    with Service(tmp_path, store=empty("redis")) as service, ThreadPoolExecutor() as pool:
        service.upload(service.metrics["browser"], b"\0")
        with closing(service.store.export()) as backup:
            next(backup)
            with monkeypatch.context() as patch:
                patch.setattr(erasures, "_PATIENCE_SECONDS", 0)
                assert "backup is running" in erase(service).problem(503)
            assert service.reports(service.metrics["browser"]) == 1
            waiting = pool.submit(erase, service)
        assert waiting.result().json["reports"] == 1
        assert service.store.days() == []


def test_erasing_refills_no_publishing_budget(tmp_path):
    pytest.importorskip("opendp")
    manifest = METRICS.replace("epsilon = 2", "epsilon = 2\npublish_epsilon = 1")
    with Service(tmp_path, manifest) as service:

        def publish(epsilon):
            body = dumps({"from": str(TODAY), "to": str(TODAY), "epsilon": epsilon})
            return service.call(
                "POST", "/v1/apps/notes/metrics/browser/releases", body, token=TOKEN
            )

        service.upload(service.metrics["browser"], b"\0")
        release = publish(0.9)
        assert (release.status, erase(service).json["reports"]) == (200, 1)
        assert publish(0.9).json == release.json
        assert publish(0.5).status == 409


@pytest.mark.parametrize(
    ("asked", "status", "cause"),
    [
        ({"token": None}, 401, "needed to erase"),
        *(({"token": token}, 403, "but not erase") for token in (READ, UPLOAD, PUBLISH)),
        ({"segments": ["beta"]}, 400, "did you mean"),
        ({"segment": None}, 400, "must be a string"),
        ({"segment": "bta"}, 400, "not declared"),
        ({"fingerprint": "all"}, 409, "not one that this metric has had"),
        ({"confirm": "no"}, 400, "true or false"),
        ({"from": "2030-6-1"}, 400, "YYYY-MM-DD"),
        ({"to": "2030-06-14"}, 400, "is after"),
    ],
)
def test_a_doubtful_request_erases_nothing(shared_service, asked, status, cause):
    shared_service.upload(shared_service.metrics["browser"], b"\0", KEY)
    assert cause in erase(shared_service, **asked).problem(status)
    assert shared_service.reports(shared_service.metrics["browser"]) == 1


def test_a_flood_gets_a_note_and_the_command_removes_it(service):
    browser, url = service.metrics["browser"], f"http://127.0.0.1:{service.port}"
    for age, count in enumerate((60_000, 1000, 1100, 900)):
        assert service.upload(browser, bytes(count), token=TOKEN, day=ago(age)).status == 200
    assert f"{TODAY} has 60,000 against 1,000" in service.estimate(browser).json["notes"][-1]
    assert "Far more" not in service.estimate(browser, f"to={ago(1)}").body.decode()
    command = ("erase", "notes", "browser", "--from", TODAY, "--to", TODAY, "--url", url)
    assert "would erase 60,000 reports" in invoke(*command).stdout
    assert service.reports(browser) == 63_000
    assert "Erased 60,000 reports" in invoke(*command, "--yes").stdout
    assert service.reports(browser) == 3000
    assert "Far more" not in service.estimate(browser).body.decode()
