"""Each limit refuses quickly, says why, and leaves the service working."""

import asyncio
import ipaddress
import json
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from deniable_aggregator.runtime import limits
from deniable_aggregator.service.http import throttle
from deniable_aggregator.service.http.bodies import read_body
from deniable_aggregator.service.process import upkeep
from deniable_aggregator.service.routes import estimates
from support.processes import TOKEN
from support.redis import wait_until
from support.service import READ, UPLOAD, Service, read_answer

BEARER = f"Authorization: Bearer {TOKEN}"
ESTIMATE = "/v1/apps/notes/metrics/word/estimate"


def query_head(*lines):
    return "\r\n".join([f"POST {ESTIMATE} HTTP/1.1", "Host: test", *lines, "", ""]).encode()


def test_a_body_that_is_too_long_is_refused_before_any_of_it_is_sent(shared_service):
    service, browser = shared_service, shared_service.metrics["browser"]
    huge = f"Content-Length: {limits.MAX_BODY_BYTES + 1}"
    for head in (service.head(browser, huge, BEARER), query_head(huge, BEARER)):
        assert "16,777,216 bytes" in service.raw(head).problem(413)
    assert "token" in service.raw(service.head(browser, "Content-Length: 3")).problem(409)
    long_json = service.head(browser, "Content-Length: 9999", "Content-Type: application/json")
    assert "token" in service.raw(long_json).problem(409)
    assert "token" in service.raw(query_head("Content-Length: 10")).problem(401)


def test_the_longest_body_is_taken_and_chunks_get_no_further(shared_service):
    service, browser = shared_service, shared_service.metrics["browser"]
    body = bytes(limits.MAX_BODY_BYTES - 1) + b"\x09"
    assert "of 16,777,216 has" in service.upload(browser, body, token=UPLOAD).problem(400)
    assert "limit" in service.upload(browser, iter([body, b"\0"]), token=UPLOAD).problem(413)
    assert "limit" in service.call("POST", ESTIMATE, iter([body, b"\0"]), token=READ).problem(413)


def test_a_compressed_query_is_refused_unread(shared_service):
    answer = shared_service.raw(query_head("Content-Length: 9", "Content-Encoding: gzip", BEARER))
    assert "compressed" in answer.problem(415)
    assert answer.headers["Accept-Encoding"] == "identity"


def test_too_many_candidates_or_days_are_refused(shared_service):
    many = json.dumps({"candidates": [str(each) for each in range(limits.MAX_CANDIDATES + 1)]})
    assert "500,000" in shared_service.call("POST", ESTIMATE, many, token=READ).problem(400)
    ages = shared_service.estimate(
        shared_service.metrics["browser"], "from=0001-01-01&to=2030-01-01"
    )
    assert str(limits.MAX_DAYS) in ages.problem(400)


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\nHost: a\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: a\r\nX: " + b"a" * 9000 + b"\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: a\r\n" + b"X: a\r\n" * 100 + b"\r\n",
        b"GET / HTTP/1.1\r\nHost: a\r\nno colon\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: -1\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"GET http://[bad/ HTTP/1.1\r\nHost: a\r\n\r\n",
        b"GET http://a:99999/ HTTP/1.1\r\nHost: a\r\n\r\n",
        b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03",
    ],
    ids=lambda data: ascii(data[:30]),
)
def test_what_is_not_http_gets_a_problem_document(shared_service, request_bytes, caplog):
    assert "not valid HTTP" in shared_service.raw(request_bytes).problem(400)
    assert not caplog.text


def drip_until_answered(connection):
    while not select.select([connection], [], [], 0.01)[0]:
        connection.sendall(b"0")


def test_a_body_that_stalls_or_drips_is_given_up_on(service, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.1)
    browser, length = service.metrics["browser"], "Content-Length: 1000000"
    stalled = service.raw(service.head(browser, "Content-Length: 2") + b"\0")
    assert "too slow" in stalled.problem(408)
    assert stalled.headers["Connection"] == "close"
    for head in (service.head(browser, length, BEARER), query_head(length, BEARER)):
        with service.connect() as connection:
            connection.sendall(head)
            drip_until_answered(connection)
            assert "too slow" in read_answer(connection).problem(408)
    assert service.reports(browser) == service.context.bodies.held_bytes == 0


def test_a_body_that_keeps_coming_has_as_long_as_it_needs(monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.001)
    looks = []

    class Steady:
        """A request that has grown by just enough whenever it is looked at."""

        @property
        def total_bytes(self):
            looks.append(1)
            return len(looks) * limits.BODY_PROGRESS_BYTES

        async def read(self):
            while len(looks) < 5:
                await asyncio.sleep(0.001)
            return b"whole"

    steady = Steady()
    assert asyncio.run(read_body(SimpleNamespace(content=steady, read=steady.read))) == b"whole"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="this needs Linux")
def test_a_sender_that_never_reads_its_answers_loses_its_connection(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNREAD_SECONDS", 1)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 600)
    with Service(tmp_path) as service, service.connect() as deaf:
        deaf.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n" * 600)
        assert deaf.recv(1) == b"H"
        wait_until(lambda: service.sample("connections") == 1, "it is dropped")


def test_headers_that_never_end_lose_their_connection(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.1)
    with Service(tmp_path) as service, service.connect() as silent, service.connect() as dripping:
        try:
            dripping.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
            drip_until_answered(dripping)
            assert dripping.recv(1) == b""
        except (ConnectionResetError, BrokenPipeError):
            pass  # closed with a drop unread
        assert silent.recv(1) == b""


def test_connections_are_limited_in_all_and_by_address(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(limits, "MAX_CONNECTIONS_PER_ADDRESS", 2)
    probe = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
    with Service(tmp_path) as service:
        with ExitStack() as held:

            def hold(source):
                connection = held.enter_context(service.connect(source))
                connection.sendall(probe)
                return read_answer(connection)

            assert hold("127.0.0.2").status == hold("127.0.0.2").status == 200
            assert "this address has 2" in hold("127.0.0.2").problem(503)
            assert hold("127.0.0.3").status == 200
            refused = hold("127.0.0.4")
            assert "limit of 3 connections" in refused.problem(503)
            assert refused.headers["Retry-After"]
        wait_until(lambda: service.raw(probe, "127.0.0.2").status == 200, "there is room again")


def test_bodies_in_memory_are_limited_but_a_device_still_gets_through(service, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_BYTES", 15_000)
    browser = service.metrics["browser"]
    with service.connect() as first:
        first.sendall(service.head(browser, "Content-Length: 10000", BEARER))
        wait_until(lambda: service.context.bodies.held_bytes, "the first is admitted")
        assert "at once" in service.upload(browser, bytes(10_000), token=UPLOAD).problem(503)
        assert service.upload(browser, b"\0").status == 200
    wait_until(lambda: not service.context.bodies.held_bytes, "hanging up frees the room")
    assert service.upload(browser, bytes(10_000), token=UPLOAD).status == 200


def test_uploads_wait_while_the_backlog_is_full(service, monkeypatch):
    browser = service.metrics["browser"]
    monkeypatch.setattr(limits, "MAX_BACKLOG_BYTES", 99)
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "fold", lambda *arguments: False)
        assert service.upload(browser, bytes(100), token=UPLOAD).status == 200
        wait_until(lambda: service.sample("backlog_bytes") == 100, "the backlog is seen")
        refused = service.upload(browser, b"\0")
        assert "waiting to be folded" in refused.problem(503)
        assert refused.headers["Retry-After"]
    wait_until(lambda: service.upload(browser, b"\0").status == 200, "folding catches up")
    assert service.reports(browser) == 101


def test_uploads_cannot_pile_up_behind_a_stuck_store(service, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WAITING_UPLOADS", 1)
    browser, append = service.metrics["browser"], service.store.append
    entered, release = threading.Event(), threading.Event()

    def stuck(uploads):
        entered.set()
        release.wait(60)
        return append(uploads)

    monkeypatch.setattr(service.store, "append", stuck)
    with ThreadPoolExecutor(3) as pool:
        sent = [pool.submit(service.upload, browser, b"\0")]
        entered.wait(60)
        sent += [pool.submit(service.upload, browser, b"\0") for _ in range(2)]
        wait_until(lambda: any(each.done() for each in sent), "one is refused")
        release.set()
    assert sorted(each.result().status for each in sent) == [200, 200, 503]


def test_queries_wait_in_a_bounded_line_and_hold_up_no_upload(service, monkeypatch):
    monkeypatch.setattr(limits, "QUERIES_WAITING", 1)
    browser, encode, release = service.metrics["browser"], estimates.encode, threading.Event()
    monkeypatch.setattr(estimates, "encode", lambda answer: release.wait(60) and encode(answer))
    count = limits.QUERIES_RUNNING + 2
    with ThreadPoolExecutor(count) as pool:
        asked = [pool.submit(service.estimate, browser) for _ in range(count)]
        wait_until(lambda: any(each.done() for each in asked), "one is refused")
        assert service.upload(browser, bytes(9999), token=UPLOAD).status == 200
        assert service.call("GET", "/readyz").status == 200
        assert service.call("GET", "/v1/apps", token=TOKEN).status == 200
        assert [each.result().status for each in asked if each.done()] == [503]
        release.set()
    assert sorted(each.result().status for each in asked) == [200] * (count - 1) + [503]


def test_the_rate_limit_is_by_address_and_spares_tokens_and_probes(tmp_path, monkeypatch):
    with Service(tmp_path, rate_limit=3) as service:
        browser = service.metrics["browser"]
        assert [service.upload(browser, b"\0").status for _ in range(4)] == [200, 200, 200, 429]
        refused = service.upload(browser, b"\0", {"X-Forwarded-For": "192.0.2.1"}, token="wrong")
        assert "3 requests an hour" in refused.problem(429)
        wait = int(refused.headers["Retry-After"])
        assert 1000 < wait <= 1200
        assert service.call("GET", "/nowhere").status == 429
        assert service.upload(browser, b"\0", source="127.0.0.2").status == 200
        assert service.upload(browser, b"\0", token=UPLOAD).status == 200
        assert (
            service.call("GET", "/healthz").status == service.call("GET", "/readyz").status == 200
        )
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + wait)
        monkeypatch.setattr(throttle, "time", later)
        assert [service.upload(browser, b"\0").status for _ in range(2)] == [200, 429]


def test_behind_a_trusted_proxy_each_sender_has_its_own_allowance(tmp_path):
    proxies = tuple(map(ipaddress.ip_network, ["127.0.0.1", "10.0.0.0/8"]))
    senders = [
        ["192.0.2.1", "198.51.100.9, 192.0.2.1", "192.0.2.1:443, 10.1.2.3", "::ffff:192.0.2.1"],
        ["192.0.2.2"],
        ["2001:db8:0:1::1", "2001:db8:0:1:ffff::2", "[2001:db8:0:1::3]:443"],
        ["2001:db8:0:2::1"],
        [None, "unknown", "192.0.2.7, é"],  # charged to the proxy itself
    ]
    with Service(tmp_path, rate_limit=1, trusted_proxies=proxies) as service:
        for spellings in senders:
            statuses = [
                service.upload(service.metrics["browser"], b"\0", {"X-Forwarded-For": each}).status
                for each in [*spellings, spellings[0]]
            ]
            assert statuses == [200] + [429] * len(spellings), spellings
