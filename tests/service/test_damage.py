"""What an operator and a reader see of a store that is damaged, or has lost writes."""

import datetime
import json
import shutil
from contextlib import closing

import click
import pytest

from deniable_aggregator.cli.backup import command as backup
from deniable_aggregator.engine import integrity
from deniable_aggregator.storage.redis import keys
from deniable_aggregator.storage.store import Unreadable
from support.processes import TOKEN
from support.redis import wait_until
from support.samples import series_of
from support.service import TODAY, Service
from tests.storage.damage import client_of, flip_a_bit, flip_in_digests, flip_in_record, zero_a_page

FLAG = '[metrics.flag]\ntype = "boolean"\nepsilon = 1\npublish_epsilon = 1\nsegments = ["beta"]\n'
WHOLE, BROKEN = (str(TODAY - datetime.timedelta(age)) for age in (2, 1))


@pytest.fixture(autouse=True)
def _watchful(monkeypatch):
    monkeypatch.setattr(integrity, "_SHARE_SECONDS", 0.02)
    monkeypatch.setattr(integrity, "_PATROL_SECONDS", 0.05)
    monkeypatch.setattr(integrity, "_REST_PER_WORK", 1)


def fill(service):
    flag = service.metrics["flag"]
    for day, segment, count in ((WHOLE, None, 100), (BROKEN, None, 20), (BROKEN, "beta", 3)):
        answer = service.upload(flag, bytes(count), token=TOKEN, day=day, segment=segment)
        assert answer.status == 200
    wait_until(lambda: not service.store.unfolded(), "the log is folded")
    return flag


def readiness(service):
    answer = service.call("GET", "/readyz")
    return answer.status, answer.json


def release(service, last):
    service.day = TODAY + datetime.timedelta(30)
    body = json.dumps({"epsilon": 0.1, "from": WHOLE, "to": last})
    return service.call("POST", "/v1/apps/notes/metrics/flag/releases", body, token=TOKEN)


@pytest.mark.slow
def test_a_flipped_bit_is_found_left_out_and_erased(tmp_path, location, caplog):
    with Service(tmp_path, FLAG, location) as service:
        flag = fill(service)
        flip_a_bit(location, series := series_of(flag, BROKEN), "recent")
        damaged = (200, {"status": "damaged", "damaged_series": 1})
        wait_until(lambda: readiness(service) == damaged, "the patrol finds it")
        assert caplog.text.count(f"{series.name.rstrip('/')} is damaged") == 1
        wait_until(lambda: service.sample("damaged_series") == 1, "it is metered")

        answer = service.estimate(flag, "interval=day").json
        assert answer["reports"] == sum(each["reports"] for each in answer["series"]) == 100
        assert f"The stored reports of {BROKEN} are damaged, and are left out." in answer["notes"]
        assert "damaged" not in str(service.estimate(flag, f"to={WHOLE}").json)
        # What cannot be folded must not fill the backlog, which would stop every upload.
        assert service.upload(flag, bytes(5), token=TOKEN, day=BROKEN).status == 200
        assert service.store.backlog_bytes() == 5

        assert BROKEN in release(service, BROKEN).problem(409)
        assert release(service, WHOLE).status in (200, 201)
        arguments = [str(tmp_path / "backup"), "--store", location]
        with pytest.raises(click.ClickException, match=f"{BROKEN} is damaged.*--skip-damaged"):
            backup.main(arguments, standalone_mode=False)
        assert not (tmp_path / "backup").exists()
        backup.main([*arguments, "--skip-damaged"], standalone_mode=False)
        assert service.context.backlog_bytes == 0

        assert service.store.drop_series(lambda each: each == series)
        wait_until(lambda: readiness(service) == (200, {"status": "ok"}), "it is whole")
        assert service.reports(flag) == 103


def test_every_server_learns_what_one_query_found(tmp_path, empty, monkeypatch):
    monkeypatch.setattr(integrity.Integrity, "_patrol", lambda self: None)
    url = empty("redis")
    with Service(tmp_path, FLAG, url) as one, Service(tmp_path, FLAG, url) as two:
        flip_a_bit(url, series_of(flag := fill(one), BROKEN), "recent")
        assert one.reports(flag) == 100
        wait_until(lambda: readiness(two)[1]["status"] == "damaged", "the other has heard")


def test_a_zeroed_page_fails_readiness(tmp_path, caplog):
    with Service(tmp_path, FLAG) as service:
        flag = fill(service)
    zero_a_page(tmp_path / "store", "settled")
    with Service(tmp_path, FLAG) as service:
        wait_until(lambda: readiness(service)[0] == 503, "the patrol finds it")
        answer = service.estimate(flag).json
        assert answer["reports"] == 123  # none of which were on that page
        assert "file is damaged" in answer["notes"][-1]
        assert "file is damaged" in release(service, WHOLE).problem(409)
    assert "deniable.db is damaged" in caplog.text


@pytest.mark.slow
def test_each_damaged_record_is_told_or_mended_and_nothing_is_deleted(tmp_path, caplog):
    with Service(tmp_path / "whole", FLAG) as service:
        flag = fill(service)
        assert release(service, WHOLE).status in (200, 201)
        wait_until(lambda: service.store.read_record("closed"), "the days have closed")
        names, day = service.store.record_names(""), service.day
    outcomes = {}
    for number, name in enumerate(names):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        flip_in_record(str(folder / "store"), name)
        caplog.clear()
        try:
            service = Service(folder, FLAG, day=day, confirmed_dates=())
        except Unreadable as refusal:
            outcomes[name] = "refused" if name in str(refusal) else refusal
            continue
        with service:
            answer = service.estimate(flag, f"from={WHOLE}&to={BROKEN}").json
            assert answer["reports"] == 123
            assert service.call("GET", "/v1/apps", token=TOKEN).status == 200
            outcomes[name] = "mended"
            if name.startswith("described"):  # the background may be writing it just now
                wait_until(lambda it=service: not it.store.check_records(), "it is written anew")
            if service.store.check_records():
                assert readiness(service) == (200, {"status": "damaged", "damaged_records": 1})
                assert name in answer["notes"][-1]
                assert f"'{name}' is damaged" in caplog.text
                outcomes[name] = release(service, WHOLE).status
        assert "Traceback" not in caplog.text
    assert {name.partition("/")[0]: outcome for name, outcome in outcomes.items()} == {
        **dict.fromkeys(["catalogue", "definition", "described"], "mended"),
        **dict.fromkeys(["closed", "inherited"], "refused"),
        **dict.fromkeys(["ledger", "history"], 409),
        **dict.fromkeys(["ages", "retention"], 200),
        "release": 503,
    }


def test_an_upload_that_may_be_a_repeat_is_kept_by_its_device(tmp_path, empty):
    with Service(tmp_path, FLAG, url := empty("redis")) as service:
        flag = fill(service)
        flip_in_digests(url, BROKEN, "0")
        assert BROKEN in service.upload(flag, b"\0", day=BROKEN).problem(503)
        wait_until(lambda: readiness(service)[1].get("damaged_records"), "the patrol finds it")
        assert BROKEN in service.estimate(flag).json["notes"][-1]


def test_lost_writes_are_noted_and_logged(tmp_path, empty, caplog):
    with Service(tmp_path, FLAG, url := empty("redis")) as service:
        flag = fill(service)
        with closing(client_of(url)) as client:
            client.delete(keys.counters(series_of(flag, BROKEN)))
        answer = service.estimate(flag).json
        assert answer["reports"] == 103
        [note] = [note for note in answer["notes"] if "failover" in note]
        assert BROKEN in note
        assert note.endswith("differ by 20.")
        assert "holds 0 reports but has taken 20" in caplog.text
