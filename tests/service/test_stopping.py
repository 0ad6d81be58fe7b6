"""Queries stop when they are no longer wanted, and those that cost too much never start."""

import json
import threading
import time
import tracemalloc
from itertools import count

import pytest

from deniable_aggregator.curator import release
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.mechanisms import estimator_for
from deniable_aggregator.model.breakdown import Breakdown
from deniable_aggregator.model.counters import Counters, Totals
from deniable_aggregator.model.population import Population
from deniable_aggregator.runtime import effort, limits
from deniable_aggregator.service.routes import estimates
from deniable_aggregator.types import type_of
from support.manifests import make_metric
from support.processes import TOKEN
from support.redis import wait_until
from support.service import METRICS, Service
from tests.curator.support import fill

WORDS = tuple(f"word{number}" for number in range(300))


def send(service, path, asked):
    """A connection on which a request has been sent."""
    body = json.dumps(asked)
    head = f"POST /v1/apps/notes/metrics/{path} HTTP/1.1\r\nHost: t\r\nContent-Length: {len(body)}"
    connection = service.connect()
    connection.sendall(f"{head}\r\nAuthorization: Bearer {TOKEN}\r\n\r\n{body}".encode())
    return connection


def abandoned(service):
    return service.sample("requests_total", status="499")


@pytest.fixture
def endless(monkeypatch):
    """Makes every query run until it is stopped. Lists those that began."""
    began = []

    def encode(document):
        began.append(document)
        for _ in effort.stoppable(range(6000)):
            time.sleep(0.01)

    monkeypatch.setattr(estimates, "encode", encode)
    return began


def test_a_query_stops_when_its_asker_leaves_and_a_waiting_one_never_starts(service, endless):
    running = [send(service, "browser/estimate", {}) for _ in range(limits.QUERIES_RUNNING)]
    wait_until(lambda: len(endless) == len(running), "all are running")
    with send(service, "browser/estimate", {}):
        wait_until(lambda: service.context.compute._small.admitted > len(running), "it waits")
    wait_until(lambda: abandoned(service) == 1, "it has given up its place")
    for connection in running:
        connection.close()
    wait_until(lambda: abandoned(service) == 1 + len(running), "all have stopped")
    assert len(endless) == len(running)


@pytest.mark.slow
def test_a_query_stops_at_the_deadline(service, endless, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 0.5)
    assert "limit of 0.5 seconds" in service.estimate(service.metrics["browser"]).problem(422)


def test_a_small_query_does_not_wait_behind_large_ones(service, monkeypatch):
    encode, finish = estimates.encode, threading.Event()
    held = lambda answer: (answer.metric == "browser" or finish.wait(60)) and encode(answer)  # noqa: E731
    monkeypatch.setattr(estimates, "encode", held)
    monkeypatch.setattr(limits, "SMALL_QUERY_BYTES", 10**6)
    with (
        send(service, "word/estimate", {"candidates": WORDS}),
        send(service, "word/estimate", {"candidates": WORDS}),
    ):
        wait_until(lambda: service.context.compute._large.admitted == 2, "both are admitted")
        assert service.estimate(service.metrics["browser"]).status == 200
        finish.set()


def test_a_release_whose_noise_is_drawn_is_stored_though_its_asker_leaves(tmp_path, monkeypatch):
    pytest.importorskip("opendp")
    drawn, left, document = threading.Event(), threading.Event(), release._document

    def slowly(*arguments):
        drawn.set()
        left.wait(60)
        effort.checkpoint()
        return document(*arguments)

    monkeypatch.setattr(release, "_document", slowly)
    flag = '[metrics.flag]\ntype = "boolean"\nepsilon = 1\npublish_epsilon = 1'
    with Service(tmp_path, flag) as service:
        fill(service.store, service.metrics["flag"], {True: 1}, 10, service.day.day)
        asked = {"epsilon": 1, "from": str(service.day), "to": str(service.day)}
        with send(service, "flag/releases", asked):
            assert drawn.wait(60)
        wait_until(lambda: service.sample("connections") == 1, "the server sees it leave")
        left.set()
        path = "/v1/apps/notes/metrics/flag/releases"
        assert service.call("POST", path, json.dumps(asked), token=TOKEN).json["estimates"]


@pytest.mark.slow
def test_too_much_memory_or_time_is_refused_before_any_counter_is_read(tmp_path, monkeypatch):
    def ask(name, **asked):
        path = f"/v1/apps/notes/metrics/{name}/estimate"
        return service.call("POST", path, json.dumps(asked), token=TOKEN)

    bloom = '[metrics.bloom]\ntype = "string"\nepsilon = 4\nmechanism = "rappor"\n'
    with Service(tmp_path, METRICS + bloom) as service:
        assert service.upload(service.metrics["word"], bytes(3)).status == 200
        monkeypatch.setattr(estimates.queries, "run", None)
        many = list(map(str, range(93_750)))
        assert "fewer candidates" in ask("bloom", candidates=many).problem(400)
        years = {"from": "2028-06-16", "interval": "day", "candidates": many[:5000]}
        assert "MB, over the limit of 450" in ask("word", limit=5000, **years).problem(400)
        monkeypatch.setattr(limits, "MAX_FORECAST_SECONDS", 0.5)
        assert "a longer interval" in ask("word", limit=1, **years).problem(400)


def test_an_idle_connection_keeps_no_body(service):
    size = 4 * 2**20
    head = service.head(
        service.metrics["browser"], f"Content-Length: {size}", f"Authorization: Bearer {TOKEN}"
    )
    tracemalloc.start()
    try:
        with service.connect() as connection:
            connection.sendall(head + bytes(size))
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
            wait_until(lambda: tracemalloc.get_traced_memory()[0] < size / 2, "it is let go", 10)
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [{}, {"discover": True}, *({"mechanism": name} for name in ("cms", "hcms", "rappor"))],
    ids=str,
)
def test_decoding_can_be_stopped_and_takes_the_memory_that_it_states(keys):
    metric = make_metric(epsilon=4, **keys)
    estimator = estimator_for(metric.mechanism)
    counters = Counters(*estimator.shape)
    for batch in Simulation(metric, Population(WORDS, [1] * len(WORDS)), 3000, 0).batches():
        estimator.add(counters, estimator.split(batch))
    checks = count()
    tracemalloc.start()
    with effort.watched(checks.__next__):
        type_of(metric).measure(Totals(counters), Breakdown(WORDS))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert next(checks) >= 8
    assert 0.4 < peak / estimator.cost(len(WORDS)).memory < 1.25
