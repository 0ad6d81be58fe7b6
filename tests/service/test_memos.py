"""The rows that the store keeps of a daily trend never show: each answer is that without them."""

import asyncio
import datetime
import json
import os
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import redis

from deniable_aggregator.engine import memos, parts, plans
from deniable_aggregator.engine.cache import Cache
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from deniable_aggregator.runtime import limits
from deniable_aggregator.service.process import ahead
from deniable_aggregator.storage import open_store
from deniable_aggregator.storage.batches import of_batch
from deniable_aggregator.storage.losses import note_lost_reports
from deniable_aggregator.storage.redis import keys
from deniable_aggregator.storage.sqlite.room import Room
from deniable_aggregator.storage.store import Series, Upload
from support.processes import TOKEN
from support.service import TODAY, Service

SMALL = "epsilon = 6\nparameters = { width = 512 }"
WORD = f'[metrics.m]\ntype = "string"\ncandidates = "list.csv"\nsegments = ["beta"]\n{SMALL}'
CITY = f'[metrics.m]\ntype = "hierarchy"\nlevels = ["a", "b"]\ncandidates = "list.csv"\n{SMALL}'
PLACE = f'[metrics.m]\ntype = "location"\nprecision = 2\n{SMALL}'
DAYS = [TODAY - datetime.timedelta(ago) for ago in range(4)]
PATH = "/v1/apps/notes/metrics/m"
both_stores = pytest.mark.parametrize("location", ["sqlite", "redis"], indirect=True)


class Site(Service):
    """It forgets all between queries, as if it were restarted."""

    def __init__(self, folder, store=None, metric=WORD, listed="a\nb\nc", value="a"):
        (folder / "list.csv").write_text(listed)
        super().__init__(folder, metric, store, late_days=3, retention_days=3)
        self.context.cache = Cache(0)
        for day in DAYS:
            self.send(day, value)

    def reports_of(self, value):
        return b"".join(Simulation(self.metrics["m"], Population([value], [1]), 200, 0).batches())

    def send(self, day, value, **query):
        body = self.reports_of(value)
        assert self.upload(self.metrics["m"], body, token=TOKEN, day=day, **query).status == 200

    def series(self, day):
        return Series("notes", "m", self.metrics["m"].fingerprint, str(day))

    def ask(self, **asked):
        body = json.dumps({"interval": "day", **asked})
        answer = self.call("POST", f"{PATH}/estimate", body, token=TOKEN)
        assert answer.status == 200, answer.body
        return answer.json

    def computed(self, **asked):
        """The days that a trend measures, once its answer is seen to be right."""
        _measured.clear()
        answer, days = self.ask(**asked), set(_measured)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plans, "_MEMO_SECONDS", 1e9)
            assert self.ask(**asked) == answer
        return days

    def stored(self):
        return [day for day in DAYS if self.store.read_memo(f"{day}/notes/m/0")]

    def erase(self, day, **more):
        body = json.dumps({"from": str(day), "to": str(day), "confirm": True, **more})
        assert self.call("POST", f"{PATH}/erasures", body, token=TOKEN).json["reports"] == 200


_measured = []


@pytest.fixture(autouse=True)
def _watching(monkeypatch):
    def measure(plan, source, scope, breakdown, real=parts.measure):
        _measured.append(scope.first)
        return real(plan, source, scope, breakdown)

    monkeypatch.setattr(parts, "measure", measure)
    monkeypatch.setattr(plans, "_MEMO_SECONDS", 0)
    monkeypatch.setattr(ahead, "_FEWEST_DAYS", 2)
    monkeypatch.setattr(ahead, "LEAST_REST_SECONDS", 3600)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_they_outlast_the_server_and_can_be_deleted(tmp_path, location):
    with Site(tmp_path, location) as site:
        assert site.computed() == {*DAYS}
    with Service(tmp_path, WORD, location, late_days=3, retention_days=3) as again:
        _measured.clear()
        answer = Site.ask(again, follow=["b"], limit=1)
        assert not _measured
        again.store.drop_memos()
        assert Site.ask(again, follow=["b"], limit=1) == answer
        assert {*_measured} == {*DAYS}


@both_stores
@pytest.mark.slow
def test_only_what_has_changed_is_computed_again(tmp_path, location, monkeypatch):
    with Site(tmp_path, location) as site:
        site.ask()
        site.send(DAYS[2], "b")
        site.send(DAYS[3], "b", segment="beta")
        assert site.computed() == {DAYS[2], DAYS[3]}

        body = site.reports_of("c")
        batch = of_batch(site.series(DAYS[1]), "first", len(body) // 2)
        assert site.store.append([Upload(batch, os.urandom(16), body)]) == [True]
        assert site.computed() == {DAYS[1]}

        (tmp_path / "list.csv").write_text("a\nb\nc\nd")
        site.redeclare(WORD)
        assert site.computed(limit=1) == {*DAYS}

        site.metrics = site.redeclare(WORD.replace("= 6", "= 5"))
        site.send(TODAY, "b")
        assert site.computed() == {*DAYS}
        assert not site.computed()

        monkeypatch.setattr(memos, "code_digest", lambda: "another release")
        assert site.computed() == {*DAYS}


@pytest.mark.parametrize("location", ["redis"], indirect=True)
def test_a_failover_may_keep_them_and_lose_their_reports(tmp_path, location):
    with Site(tmp_path, location) as site, redis.Redis.from_url(location) as node:
        until(lambda: not site.store.unfolded())
        site.ask()
        lost = site.series(DAYS[1])
        site.store.drop_series(lambda series: series == lost)
        note_lost_reports(site.store, {lost.name: len(site.reports_of("a"))})
        site.send(DAYS[1], "b")  # the series has its old size again
        assert site.computed() == {DAYS[1]}

        assert node.delete(keys.counters(site.series(DAYS[2])))
        assert site.computed() == {DAYS[2]}


@both_stores
def test_erasure_and_retention_remove_them(tmp_path, location):
    with Site(tmp_path, location) as site:
        site.send(DAYS[1], "b", segment="beta")
        site.ask()
        site.erase(DAYS[1], segment="beta")
        assert not site.stored()
        site.erase(DAYS[2])
        site.ask()
        assert site.stored() == [DAYS[0], DAYS[1], DAYS[3]]
        site.day += datetime.timedelta(1)
        until(lambda: site.stored() == DAYS[:2])


@both_stores
def test_a_query_that_an_erasure_overtakes_leaves_none(tmp_path, location, monkeypatch):
    with Site(tmp_path, location) as site:

        def write(name, value, real=site.store.write_memo):
            site.erase(name[:10])
            real(name, value)

        monkeypatch.setattr(site.store, "write_memo", write)
        assert site.ask()["reports"] == 800
        assert not site.stored()
        assert site.ask(interval=None)["reports"] == 600


@both_stores
def test_damage_is_never_counted_and_no_backup_has_them(tmp_path, location):
    with Site(tmp_path, location) as site:
        site.ask()
        names = [f"{day}/notes/m/0" for day in DAYS]
        good = [*map(site.store.read_memo, names)]
        flipped = good[0][:40] + bytes([good[0][40] ^ 1]) + good[0][41:]
        for name, value in zip(names, [flipped, good[1][:-20], good[3]], strict=False):
            site.store.write_memo(name, value)
        assert not site.store.check_records()
        assert site.computed() == {*DAYS[:3]}
        assert not site.computed()
        with closing(open_store(location, "backup")) as store:
            assert "/notes/m/0" not in repr([*store.export()])


@both_stores
def test_a_full_store_answers_without_them(tmp_path, location, monkeypatch):
    with Site(tmp_path, location) as site:
        node = redis.Redis.from_url(location) if "://" in location else None
        monkeypatch.setattr(Room, "free", lambda room: 0)
        try:
            if node:
                node.config_set("maxmemory", 1)
            assert site.computed() == {*DAYS}
            assert ahead.Ahead(site.context).round() == 1
            assert not site.stored()
        finally:
            if node:
                node.config_set("maxmemory", 0)
                node.close()


def test_they_are_bounded(tmp_path, monkeypatch):
    with Site(tmp_path) as site:
        site.send(TODAY, "b", segment="beta")
        for asked in ({"candidates": ["x"]}, {"segments": ["beta"]}, {"interval": "week"}):
            site.ask(**asked)
        monkeypatch.setattr(limits, "MEMO_BYTES", 100)
        site.ask()
        assert not site.stored()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "listed", "value", "levels"),
    [
        (WORD, "a\nb", "a", [None]),
        (CITY, "a,b\nFR,Paris\nFR,Lyon", ("FR", "Paris"), [None, "a", "b", 2]),
        (PLACE, "", (48.9, 2.4), [None, 1, 2]),
    ],
    ids=["string", "hierarchy", "location"],
)
def test_every_level_is_computed_ahead_once(tmp_path, metric, listed, value, levels):
    with Site(tmp_path, None, metric, listed, value) as site:
        work = ahead.Ahead(site.context)
        assert work.round()
        for level in levels:
            assert not site.computed(level=level)
        site.send(TODAY, value)
        assert not work.round()
        site.send(DAYS[1], value)
        assert work.round()
        assert not site.computed()


def test_a_server_does_that_by_itself_within_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(ahead, "LEAST_REST_SECONDS", 0.01)
    monkeypatch.setattr(ahead, "_REST_PER_ROUND", 0)
    with Site(tmp_path) as site:
        until(lambda: site.stored() == DAYS)
        monkeypatch.setattr(limits, "AHEAD_BYTES", 1000)
        assert not ahead.Ahead(site.context).round()


@pytest.mark.parametrize("other", ["upload", "query", None])
def test_it_gives_way(service, monkeypatch, other):
    committer, rests = service.context.committer, []
    monkeypatch.setattr(ahead, "time", SimpleNamespace(thread_time=iter([0.5, 1.5]).__next__))
    if other == "upload":
        metric = service.metrics["browser"]
        assert service.upload(metric, b"\0").status == 200
        now = SimpleNamespace(monotonic=lambda: committer._last_commit + 0.5)
        monkeypatch.setattr("deniable_aggregator.engine.committer.time", now)
    work = ahead.Ahead(service.context)
    monkeypatch.setattr(work._stopping, "wait", rests.append)

    def checkpoints():
        work._give_way()
        work._give_way()

    if other == "query":
        asyncio.run(service.context.compute(checkpoints))
    else:
        checkpoints()
    assert rests == ([4.5, 9] if other else [])
