"""On a full disk a server starts, answers, erases, expires and backs up, and so makes room."""

import datetime
from contextlib import closing, nullcontext, suppress
from types import SimpleNamespace

import pytest

from deniable_aggregator.cli.backup import command as backup
from deniable_aggregator.storage import archive, open_store
from deniable_aggregator.storage.sqlite import room
from deniable_aggregator.storage.store import StoreUnavailable
from support.disks import small_disk
from support.processes import TOKEN
from support.redis import wait_until
from support.samples import FLAG, RING, assert_holds, fold_all, reports, upload
from support.service import TODAY, Service
from tests.service.conftest import _brisk  # noqa: F401

pytestmark = pytest.mark.slow

SIZE = 10 * 2**20
METRICS = '[metrics.word]\ntype = "string"\nepsilon = 4\n'


@pytest.fixture
def disk(request, tmp_path, monkeypatch):
    """A folder on a small disk. One that is only imitated needs no root, and refuses no write."""
    (folder := tmp_path / "disk").mkdir()
    if request.param == "imitated":

        def usage(path):
            sizes = []
            for each in folder.glob("store/*"):
                with suppress(FileNotFoundError):
                    sizes.append(each.stat().st_size)
            overruns.extend([sum(sizes)] * (sum(sizes) > SIZE))
            return SimpleNamespace(free=SIZE - sum(sizes))

        overruns = []
        monkeypatch.setattr(room, "shutil", SimpleNamespace(disk_usage=usage))
        yield folder
        assert not overruns
        return
    with small_disk(folder, SIZE):
        yield folder


def fill_up(service, ages):
    """Upload until that is refused for good. Returns the reports that were taken for each age."""
    word, taken = service.metrics["word"], dict.fromkeys(ages, 0)
    for count in (20_000, 500):
        body = reports(word, count)
        for turn in range(10_000):
            age = ages[turn % len(ages)]
            day = service.day - datetime.timedelta(age)
            answer = service.upload(word, body, token=TOKEN, day=day)
            if answer.status != 200:
                break
            taken[age] += count
        assert "full" in answer.problem(503)
    return taken


def erase(service, day):
    body = f'{{"from": "{day}", "to": "{day}", "confirm": true}}'
    return service.call("POST", "/v1/apps/notes/metrics/word/erasures", body, token=TOKEN)


def take_the_rest(disk):
    with suppress(OSError), (disk / "theirs").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


@pytest.mark.parametrize(
    ("disk", "shared"),
    [("imitated", False), ("mounted", False), ("mounted", True)],
    indirect=["disk"],
)
def test_a_full_store_can_make_room(disk, tmp_path, monkeypatch, shared):
    location, copy = str(disk / "store"), tmp_path / "copy.backup"

    def crowd(service=None):
        """Between two of the store's writes, since its spare room changes hands during one."""
        with service.store._db.locked() if service else nullcontext():
            if shared:
                take_the_rest(disk)

    with Service(tmp_path, METRICS, location, retention_days=7) as service:
        word = service.metrics["word"]
        with monkeypatch.context() as patch:  # so that the reports keep their room
            patch.setattr(service.store, "unfolded", list)
            taken = fill_up(service, (7, 6, 0))
            assert "disk is full" in service.call("GET", "/readyz").problem(503)
            crowd(service)
            assert service.reports(word) == sum(taken.values())
            backup.main([str(copy), "--store", location], standalone_mode=False)
    crowd()
    backup.main([str(copy), "--store", location], standalone_mode=False)
    with Service(tmp_path, METRICS, location, retention_days=7) as service:
        crowd(service)
        assert service.reports(word) == sum(taken.values())
        assert erase(service, TODAY).json["reports"] == taken[0]
        crowd(service)
        service.day += datetime.timedelta(1)
        wait_until(lambda: service.store.days() == [str(TODAY - datetime.timedelta(6))], "expiry")
        (disk / "theirs").unlink(missing_ok=True)
        assert service.upload(word, reports(word, 20_000), token=TOKEN).status == 200
        assert service.call("GET", "/readyz").status == 200
        assert service.reports(word) == taken[6] + 20_000
    with copy.open("rb") as file, closing(open_store(str(tmp_path / "copy"), "restore")) as store:
        store.restore(archive.read(file, "it"))
        assert sum(store.sizes("notes", "word").values()) == sum(taken.values()) * word.report_size


@pytest.mark.parametrize("disk", ["mounted"], indirect=True)
def test_a_row_that_there_is_no_room_to_overwrite_is_deleted_all_the_same(disk, caplog):
    with closing(open_store(str(disk / "store"))) as store:
        store.append([upload(RING, 700_000, "2020-01-01"), kept := upload(RING, 5)])
        take_the_rest(disk)
        assert store.drop_series(lambda series: series.day < "2021")
        assert store.backlog_bytes() == len(kept.body)
        assert_holds(store, RING, [kept])
    assert "too full to overwrite" in caplog.text


@pytest.mark.parametrize("disk", ["mounted"], indirect=True)
def test_a_log_that_fills_the_disk_can_be_folded(disk):
    uploads = []
    with closing(open_store(str(disk / "store"))) as store:
        with suppress(StoreUnavailable):
            while store.append([each := upload(FLAG, 500_000)]):
                uploads.append(each)
        fold_all(store, FLAG)
        assert not store.backlog_bytes()
        assert not store.is_full()
        assert_holds(store, FLAG, uploads)
