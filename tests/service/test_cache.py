"""What is kept of earlier queries never shows: each answer is that of an empty cache."""

import datetime

import pytest

import deniable
from deniable_aggregator.engine import plans, store_source
from deniable_aggregator.engine.cache import Cache
from support.processes import TOKEN
from support.service import TODAY, Service

METRIC = '[metrics.word]\ntype = "string"\nepsilon = 6\nparameters = { width = 1024 }'
DAYS = [TODAY - datetime.timedelta(ago) for ago in range(20)]
PATH = "/v1/apps/notes/metrics/word"


@pytest.fixture
def reads(monkeypatch):
    """The days whose counters were read."""
    days, read = [], store_source.read_counters

    def counting(store, estimator, wanted, *rest):
        days.extend(series.day for series in wanted)
        return read(store, estimator, wanted, *rest)

    monkeypatch.setattr(store_source, "read_counters", counting)
    return days


@pytest.mark.slow
def test_a_second_trend_reads_only_what_changed(tmp_path, location, reads, monkeypatch):
    with Service(tmp_path, METRIC, location, late_days=19) as service:

        def send(day, value, metric=service.metrics["word"]):
            body = b"".join(deniable.randomize(metric, value) for _ in range(50))
            assert service.upload(metric, body, token=TOKEN, day=day).status == 200

        def trend(more=""):
            query = f"interval=day&fingerprint=all&candidate=b&candidate=c{more}"
            reads.clear()
            answer, read = service.estimate(service.metrics["word"], query).json, set(reads)
            with monkeypatch.context() as patch:
                patch.setattr(service.context, "cache", Cache(0))
                patch.setattr(plans, "_LONG_SECONDS", 0)  # and on two threads
                assert service.estimate(service.metrics["word"], query).json == answer
            return answer["reports"], read

        for day in DAYS:
            send(day, "a")
        service.context.cache.clear = lambda: None  # answers must not depend on that
        assert trend() == (1000, set(map(str, DAYS)))
        send(TODAY, "b")
        assert trend() == (1050, {str(TODAY)})
        assert trend("&limit=1")[1] == {str(TODAY)}
        send(DAYS[5], "c")
        assert trend()[0] == 1100

        body = f'{{"from": "{DAYS[9]}", "to": "{DAYS[9]}", "confirm": true}}'
        assert service.call("POST", f"{PATH}/erasures", body, token=TOKEN).json["reports"] == 50
        send(DAYS[9], "b")  # the series has its old size again
        assert trend()[0] == 1100

        send(DAYS[1], "b", service.redeclare(METRIC.replace("= 6", "= 5"))["word"])
        assert trend()[0] == 1150


def test_the_cache_forgets_the_oldest_and_refuses_the_large():
    cache = Cache(100)
    for number in range(6):
        cache.put(bytes([number]), number, 20)
    cache.put(b"large", 6, 26)
    assert [cache.get(bytes([number])) for number in range(6)] == [None, 1, 2, 3, 4, 5]
    assert cache.get(b"large") is None
