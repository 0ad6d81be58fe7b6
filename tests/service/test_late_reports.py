"""A week's or a month's upload is taken, once, until the next one ends."""

import datetime
import io
import json
from contextlib import closing

import pytest

from deniable_aggregator.storage import archive, backups, open_store
from support.processes import TOKEN
from support.redis import wait_until
from support.samples import FLAG, define, upload
from support.service import Service

METRICS = "".join(
    f'[metrics.{name}]\ntype = "boolean"\nepsilon = 2\npublish_epsilon = 9\n{period}\n'
    for name, period in (
        ("daily", ""),
        ("weekly", 'period = "week"'),
        ("monthly", 'period = "month"'),
    )
)
DAY = datetime.date(2030, 7, 1)  # a Monday
LAST = {"daily": "2030-07-08", "weekly": "2030-07-14", "monthly": "2030-08-31"}


def send(service, name, key="a"):
    return service.upload(service.metrics[name], b"\1", {"Idempotency-Key": key * 32}, day=DAY)


def move(service, day, later=0):
    """Move the clock, and wait until all that is due has been deleted."""
    today = datetime.date.fromisoformat(day) + datetime.timedelta(later)
    # First, since the service deletes only once for each date.
    service.store.append([marker := upload(FLAG, 1, str(today - datetime.timedelta(9)))])
    service.day = today
    wait_until(lambda: marker.digest_day not in service.store.digest_days(), "digests have expired")


def is_complete(service, name):
    answer = service.estimate(service.metrics[name], f"from={DAY}&to={DAY}").json
    return answer["complete"], answer["reports"]


@pytest.mark.slow
def test_each_is_taken_once_until_its_last_day_and_is_complete_after(tmp_path, location):
    with Service(tmp_path, METRICS, location, DAY) as service:
        for name in LAST:
            assert send(service, name).json["accepted"] == 1
        for name, last in LAST.items():
            move(service, last)
            assert send(service, name).json["duplicate"]
            assert is_complete(service, name) == (False, 1)
            assert send(service, name, "b").json["accepted"] == 1
            move(service, last, 1)
            assert f"until {last}" in send(service, name, "c").problem(400)
            assert is_complete(service, name) == (True, 2)
        assert service.store.digest_days() == [LAST["monthly"]]


def test_erasing_a_backup_and_a_longer_window_count_none_twice(tmp_path, empty):
    with Service(tmp_path, METRICS, empty("redis"), DAY) as service:
        send(service, "monthly")
        move(service, "2030-08-20")
        erasure = json.dumps({"from": str(DAY), "to": str(DAY), "confirm": True})
        path = "/v1/apps/notes/metrics/monthly/erasures"
        assert service.call("POST", path, erasure, token=TOKEN).json["reports"] == 1
        assert send(service, "monthly").json["duplicate"]
        assert send(service, "monthly", "b").json["accepted"] == 1
        define(service.store, FLAG)
        archive.write(file := io.BytesIO(), backups.contents(service.store))
    with closing(open_store(location := empty("sqlite"), "restore")) as store:
        store.restore(archive.read(file, "it"))
    with Service(tmp_path, METRICS, location, service.day) as service:
        assert all(send(service, "monthly", key).json["duplicate"] for key in "ab")
        move(service, LAST["monthly"], 9)
    with Service(tmp_path, METRICS, location, service.day, late_days=90) as service:
        assert "is closed" in send(service, "monthly", "b").problem(400)


def test_a_day_that_has_expired_takes_none(tmp_path):
    with Service(tmp_path, METRICS, day=datetime.date(2030, 8, 1), retention_days=30) as service:
        assert "until 2030-07-31" in send(service, "monthly").problem(400)


@pytest.mark.slow
def test_a_release_says_whether_more_may_come(tmp_path):
    with Service(tmp_path, METRICS, day=DAY) as service:
        assert [send(service, name).status for name in LAST] == [200] * 3
        service.day, found = datetime.date(2030, 7, 20), {}
        for name in LAST:
            body = json.dumps({"epsilon": 1, "from": str(DAY), "to": str(DAY)})
            path = f"/v1/apps/notes/metrics/{name}/releases"
            found[name] = service.call("POST", path, body, token=TOKEN).json["complete"]
    assert found == {"daily": True, "weekly": True, "monthly": False}
