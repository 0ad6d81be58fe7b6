"""Folding, retention and readiness, and how they come through failures."""

import datetime
import threading
from contextlib import closing

import pytest

from deniable_aggregator.service.process import expiry, upkeep
from deniable_aggregator.service.routes import health
from deniable_aggregator.storage import grace
from deniable_aggregator.storage.retention import expire
from deniable_aggregator.storage.store import StoreUnavailable
from support.processes import TOKEN
from support.redis import RedisServer, wait_until
from support.samples import expire_on
from support.service import METRICS, TODAY, Service


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(grace, "GRACE_SECONDS", 0)


def test_a_longer_late_days_opens_empty_days_but_none_whose_uploads_are_forgotten(tmp_path):
    same = {"Idempotency-Key": "a" * 32}
    forgotten, empty, remembered = (TODAY - datetime.timedelta(age) for age in (9, 10, 8))
    with Service(tmp_path, late_days=30) as service:
        browser = service.metrics["browser"]
        for day in (forgotten, remembered):
            assert service.upload(browser, b"\0", same, day=day).status == 200
        expire_on(
            service.store, TODAY, retention_days=90, late_days=7
        )  # as a stricter server would
        wait_until(lambda: service.context.special_days.closed, "this one has heard")
        assert "closed" in service.upload(browser, b"\0", same, day=forgotten).problem(400)
    with Service(tmp_path, late_days=30) as service:
        assert "closed" in service.upload(browser, b"\0", same, day=forgotten).problem(400)
        assert service.upload(browser, b"\0", same, day=remembered).json["duplicate"]
        for _ in range(2):
            assert service.upload(browser, b"\0", day=empty).status == 200
        assert service.reports(browser) == 4


def test_retention_waits_for_a_backup_of_redis_and_that_is_no_failure(
    tmp_path, monkeypatch, caplog, no_grace
):
    with RedisServer(tmp_path / "redis") as redis, Service(tmp_path, store=redis.url) as service:
        assert service.upload(service.metrics["browser"], b"\0").status == 200
        tries = []
        with closing(service.store.export()) as backup:
            next(backup)
            monkeypatch.setattr(expiry, "expire", lambda *given: tries.append(1) or expire(*given))
            service.day += datetime.timedelta(91)
            wait_until(lambda: len(tries) > 2, "it is tried again")
            assert service.store.series("notes", "browser")
        wait_until(lambda: not service.store.series("notes", "browser"), "the day is deleted")
        assert not service.sample("failures_total")
    assert "unavailable" not in caplog.text


def test_a_series_that_cannot_be_folded_holds_up_no_other(service, monkeypatch, caplog):
    fold = upkeep.fold
    with monkeypatch.context() as patch:
        patch.setattr(
            upkeep, "fold", lambda *given: 1 / 0 if given[1].metric == "browser" else fold(*given)
        )
        service.upload(service.metrics["browser"], b"\0")
        service.upload(service.metrics["word"], bytes(3))
        wait_until(lambda: service.sample("failures_total", task="fold") > 2, "it is tried again")
        wait_until(lambda: len(service.store.unfolded()) == 1, "the other is folded")
    assert caplog.text.count("ZeroDivisionError") == 1
    wait_until(lambda: not service.store.unfolded(), "it recovers")
    assert service.reports(service.metrics["browser"]) == 1


def test_folding_does_not_rest_while_pages_of_small_uploads_wait(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "fold", lambda *given: False)
        with Service(tmp_path) as service:
            for _ in range(7):
                assert service.upload(service.metrics["browser"], b"\0").status == 200
    monkeypatch.setattr("deniable_aggregator.storage.sqlite.store.PAGE_ENTRIES", 2)
    monkeypatch.setattr(upkeep, "_REST_PER_WORK", 10**9)
    monkeypatch.setattr(upkeep, "_LONGEST_REST_SECONDS", 10**9)
    with Service(tmp_path) as service:
        wait_until(lambda: not service.store.unfolded(), "all of the log is folded")
        assert service.reports(service.metrics["browser"]) == 7


def test_retention_that_failed_is_tried_again(service, monkeypatch, no_grace):
    def refuse(*given):
        raise StoreUnavailable("full")

    service.upload(service.metrics["browser"], b"\0")
    with monkeypatch.context() as patch:
        patch.setattr(expiry, "expire", refuse)
        service.day += datetime.timedelta(91)
        wait_until(lambda: service.sample("failures_total", task="retention"), "it fails")
    wait_until(lambda: not service.store.series("notes", "browser"), "the day is deleted")


def test_an_outage_of_redis_is_a_503_until_it_is_over(tmp_path, caplog):
    with (
        RedisServer(tmp_path / "redis", password="hunter2") as redis,
        Service(tmp_path, store=redis.url) as service,
    ):
        browser = service.metrics["browser"]
        assert service.upload(browser, b"\0").status == 200
        redis.kill()
        for answer in (
            service.upload(browser, b"\0"),
            service.estimate(browser),
            service.call("GET", "/readyz"),
        ):
            assert str(redis.port) not in answer.problem(503)
            assert answer.headers["Retry-After"]
        assert service.call("GET", "/healthz").status == 200
        redis.restart()
        wait_until(lambda: service.upload(browser, b"\0").status == 200, "it recovers")
        assert service.call("GET", "/readyz").status == 200
        assert service.reports(browser) == 2
    assert "the store is unavailable" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_changed_manifest_can_be_served_on_a_full_redis_to_drain_it(tmp_path, no_grace):
    with RedisServer(tmp_path / "redis") as redis:
        with Service(tmp_path, store=redis.url) as service:
            assert service.upload(service.metrics["browser"], b"\0").status == 200
        redis.client.config_set("maxmemory", 1)
        with Service(tmp_path, METRICS.replace("epsilon = 2", "epsilon = 1"), redis.url) as service:
            service.day += datetime.timedelta(9)
            wait_until(lambda: not redis.client.keys("*:digests:*"), "room is made")


def test_a_store_that_hangs_is_not_ready_and_is_asked_once(service, monkeypatch):
    monkeypatch.setattr(health, "_PING_SECONDS", 0.02)
    release, asked = threading.Event(), []
    monkeypatch.setattr(service.store, "ping", lambda: asked.append(1) or release.wait(60))
    for _ in range(3):
        assert "not answered" in service.call("GET", "/readyz").problem(503)
    wait_until(lambda: asked, "it is asked")
    assert asked == [1]
    release.set()


def test_no_request_adds_a_label_of_its_own(service):
    for number in range(3):
        service.call("GET", f"/stray{number}")
        service.call("POST", f"/v1/apps/stray{number}/metrics/stray/reports")
    service.upload(service.metrics["browser"], b"\0\0")
    assert b"stray" not in service.call("GET", "/metrics", token=TOKEN).body
    assert service.sample("requests_total", status="404") == 6
    assert service.sample("reports_total", app="notes", metric="browser") == 2
    assert service.sample("commit_seconds_bucket", le="+Inf") == 1
    assert service.sample("commit_seconds_count") == 1
    wait_until(lambda: service.sample("connections") == 1, "only the scrape is connected")
