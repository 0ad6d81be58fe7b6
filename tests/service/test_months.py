"""Monthly totals give the answers that their days gave, whatever interrupts the adding."""

import datetime
import itertools
from contextlib import closing, suppress

import pytest

import deniable
from deniable_aggregator.service.process.expiry import Expiry
from deniable_aggregator.storage import backups, grace, months, open_store
from deniable_aggregator.storage.store import Damaged, Series, StoreUnavailable
from support.processes import TOKEN
from support.service import Service

pytestmark = pytest.mark.slow

METRICS = """
[metrics.dark]
type = "boolean"
epsilon = 2
mechanism = "rappor"
segments = ["beta"]

[metrics.word]
type = "string"
epsilon = 4
parameters = { width = 65536, rows = 3 }
"""
DAYS = [datetime.date(2030, *day) for day in ((5, 30), (5, 31), (6, 2), (6, 10), (6, 15))]
WHOLE = "from=2030-05-01&to=2030-06-30&interval=month"
KEPT = {"late_days": 20, "retention_days": 20, "history_months": 12}


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(grace, "GRACE_SECONDS", 0)


def fill(service):
    for count, day in enumerate(DAYS, 5):
        for metric in service.metrics.values():
            for segment in (None, *metric.segments):
                value = True if metric.type == "boolean" else "a"
                body = b"".join(deniable.randomize(metric, value) for _ in range(count))
                assert (
                    service.upload(metric, body, token=TOKEN, day=day, segment=segment).status
                    == 200
                )


def answers(service):
    def figures(part):
        return part["reports"], part["estimates"]

    dark, word = service.metrics.values()
    whole = (
        service.estimate(dark, WHOLE + "&group=segment").json,
        service.estimate(word, WHOLE).json,
    )
    parts = [*whole, *whole[0]["segments"]]
    return [[figures(part), *map(figures, part["series"])] for part in parts]


def move_to(service, *day):
    service.day = datetime.date(*day)
    for _ in range(100):  # the service's own upkeep does the same work meanwhile
        with suppress(StoreUnavailable):
            return Expiry(service.context).run()
    raise AssertionError("retention never finished")


def stored(service, metric="word"):
    return [(it.day, it.daily_sizes) for it in service.store.series("notes", metric)]


def test_totals_answer_as_their_days_did_and_then_expire(tmp_path, location):
    with Service(tmp_path, METRICS, location, **KEPT) as service:
        fill(service)
        before = answers(service)
        assert [reports for reports, _ in before[1]] == [35, 11, 24]
        for day in ((2030, 6, 20), (2030, 7, 2), (2031, 5, 31)):
            assert move_to(service, *day) == 0
            assert answers(service) == before
        assert stored(service) == [
            ("2030-05-30", "15,18"),
            ("2030-06-02", "21,0,0,0,0,0,0,0,24,0,0,0,0,27"),
        ]

        word = service.metrics["word"]
        part = service.estimate(word, "from=2030-05-01&to=2030-06-10").json
        assert part["reports"] == 11
        assert "up to 2030-06-15 are kept only as monthly totals" in part["notes"][-1]
        listed = service.call("GET", "/v1/apps", token=TOKEN).json["apps"][0]["metrics"][1]
        assert [each["reports"] for each in listed["daily"]] == [5, 6, 7, 8, 9]

        move_to(service, 2031, 6, 1)
        assert [day for day, _ in stored(service)] == ["2030-06-02"]


def test_a_crash_at_any_step_loses_and_doubles_nothing(tmp_path, location, monkeypatch):
    with Service(tmp_path, METRICS, location, **KEPT) as service:
        fill(service)
        before, store = answers(service), service.store
        put, drop, crash_at = store.put_series, store.drop_series, [0]

        def step():
            crash_at[0] -= 1
            if crash_at[0] < 0:
                raise StoreUnavailable("crashed")

        def put_series(series, size, layers):
            put(series, size, (each for each in layers if not step()))
            step()

        def drop_series(chosen):
            first = min(filter(chosen, store.series("notes", "word")), default=None)
            drop(lambda series: series == first)
            step()
            return drop(chosen)

        monkeypatch.setattr(store, "put_series", put_series)
        monkeypatch.setattr(store, "drop_series", drop_series)
        for service.day in datetime.date(2030, 6, 23), datetime.date(2030, 7, 9):
            for steps in itertools.count():
                crash_at[0] = steps
                with suppress(StoreUnavailable):
                    Expiry(service.context).run()
                    break
                assert answers(service) == before
            assert steps > 1
        assert answers(service) == before
        assert len(stored(service)) == 2


def test_erase_takes_a_total_whole_and_a_backup_keeps_it(tmp_path, location):
    with Service(tmp_path, METRICS, location, **KEPT) as service:
        fill(service)
        before = answers(service)
        move_to(service, 2030, 9, 1)
        with closing(open_store(str(tmp_path / "copy/store"), "restore")) as copy:
            copy.restore(backups.contents(service.store))

        def erase(last):
            body = b'{"from": "2030-05-01", "to": "%s", "confirm": true}' % last
            return service.call("POST", "/v1/apps/notes/metrics/word/erasures", body, token=TOKEN)

        assert "2030-06-02 to 2030-06-15 are kept only as one" in erase(b"2030-06-10").problem(400)
        assert erase(b"2030-05-31").json["reports"] == 11
        assert service.estimate(service.metrics["word"], WHOLE).json["reports"] == 24
    with Service(
        tmp_path / "copy", METRICS, **KEPT | {"late_days": 99, "retention_days": 99}
    ) as copy:
        assert answers(copy) == before
        assert "closed" in copy.upload(copy.metrics["word"], b"\0\0\0", day=DAYS[-1]).problem(400)


def test_without_history_nothing_outlives_retention_and_less_history_waits(tmp_path, monkeypatch):
    with Service(tmp_path / "off", METRICS, **KEPT | {"history_months": 0}) as service:
        fill(service)
        move_to(service, 2030, 9, 1)
        assert stored(service) == []
    with Service(tmp_path, METRICS, **KEPT) as service:
        fill(service)
        move_to(service, 2030, 6, 23)
    monkeypatch.setattr(grace, "GRACE_SECONDS", 1000)
    with Service(tmp_path, METRICS, **KEPT | {"history_months": 0}) as service:
        move_to(service, 2030, 6, 23)
        assert service.estimate(service.metrics["word"], WHOLE).json["reports"] == 17
        assert len(stored(service)) == 4


def test_a_damaged_day_is_left_out_and_logged(tmp_path, monkeypatch, caplog):
    read = months.read_counters

    def damaged(store, estimator, parts):
        for series in parts:
            if series.day == "2030-06-10":
                raise Damaged(series, "a checksum")
        return read(store, estimator, parts)

    monkeypatch.setattr(months, "read_counters", damaged)
    with Service(tmp_path, METRICS, **KEPT) as service:
        fill(service)
        move_to(service, 2030, 9, 1)
        assert service.estimate(service.metrics["word"], WHOLE).json["reports"] == 27
    assert "left out of its month's total" in caplog.text


def test_a_larger_total_supersedes_what_it_holds():
    day = Series("a", "m", "f", "2030-01-02")
    old, new = (day._replace(day="2030-01-01", daily_sizes=sizes) for sizes in ("3", "3,4"))
    later = day._replace(day="2030-01-03")
    assert months.unsuperseded({day: 4, old: 3, new: 7, later: 1}) == {new: 7, later: 1}
    assert months.by_day({new: 7}) == {day._replace(day="2030-01-01"): 3, day: 4}
