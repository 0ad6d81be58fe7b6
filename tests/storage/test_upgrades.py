"""An upload that any release took is a duplicate in this one, whichever came between."""

import datetime
import io
import shutil
from contextlib import ExitStack, closing

import pytest

from deniable_aggregator.storage import archive, backups, open_store
from deniable_aggregator.storage.sqlite.database import FORMAT
from support.redis import RedisServer, wait_until
from support.service import Service
from tests.service.conftest import _brisk  # noqa: F401
from tests.storage.releases import SAMPLES, WRITTEN

NAMES = sorted(path.parent.name for path in SAMPLES.glob("*/uploads.csv"))


def copy_of(location):
    """A backup made by this release."""
    with closing(open_store(location, "backup")) as store:
        archive.write(file := io.BytesIO(), backups.contents(store))
    return file


def restored(file, location):
    with closing(open_store(location, "restore")) as store:
        store.restore(archive.read(file, "backup"))
    return location


def assert_all_are_duplicates(service, sample):
    lines = [line.split(",") for line in (sample / "uploads.csv").read_text().splitlines()]
    for name, day, segment, key, body in lines:
        answer = service.upload(
            service.metrics[name],
            bytes.fromhex(body),
            {"Idempotency-Key": key},
            day=day,
            segment=segment or None,
        )
        assert answer.json == {"accepted": 0, "duplicate": True}, (name, day)
    for name, metric in service.metrics.items():
        answer = service.estimate(metric, "from=2030-04-01&to=2030-06-13")
        assert answer.json["reports"] == sum(line[0] == name for line in lines)


def test_every_format_has_a_sample():
    assert {"1-2", *map(str, range(1, FORMAT + 1))} <= set(NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kept", ["folder", "dump.rdb", "backup"])
def test_an_upload_sent_again_is_a_duplicate(name, kept, tmp_path, empty):
    sample, copy = SAMPLES / name, tmp_path / kept
    metrics = (sample / "metrics.toml").read_text()
    with ExitStack() as stack:
        if kept == "folder":
            location = str(shutil.copytree(sample / kept, copy))
        elif kept == "dump.rdb":
            shutil.copy(sample / kept, copy)
            location = stack.enter_context(RedisServer(tmp_path, appendonly="no")).url
        else:
            location = restored(
                io.BytesIO((sample / kept).read_bytes()), empty("redis") + "?shards=3"
            )
        before = copy_of(location)
        with Service(tmp_path, metrics, location, WRITTEN) as service:
            assert_all_are_duplicates(service, sample)
        after = copy_of(location)
    for file in (before, after):
        with Service(tmp_path, metrics, restored(file, empty("sqlite")), WRITTEN) as service:
            assert_all_are_duplicates(service, sample)


def test_only_the_days_of_earlier_releases_pay_for_them_and_those_close_as_they_did(tmp_path):
    sample, later = SAMPLES / "1-2", WRITTEN + datetime.timedelta(2)
    location = str(shutil.copytree(sample / "folder", tmp_path / "folder"))
    with Service(tmp_path, (sample / "metrics.toml").read_text(), location, later) as service:
        weekly, append, seen = service.metrics["weekly"], service.store.append, []
        service.store.append = lambda uploads: seen.extend(uploads) or append(uploads)
        for day in (WRITTEN, later):
            assert service.upload(weekly, b"\0", day=day).json["accepted"] == 1
        assert [len(upload.earlier) for upload in seen] == [2, 0]
        # The next week has not ended, but what the earlier releases kept of that day is gone.
        service.day = WRITTEN + datetime.timedelta(11)
        wait_until(lambda: str(later) in service.context.special_days.closed, "both have closed")
        assert "is closed" in service.upload(weekly, b"\0", day=WRITTEN).problem(400)
        assert service.upload(weekly, b"\0", day=later).json["accepted"] == 1
