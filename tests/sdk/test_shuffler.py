"""With a shuffler, each report is sealed alone, and takes no other route."""

from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

import deniable
from deniable_shared import ohttp
from deniable_shared.shuffling.protocol import tag
from support.relay import relay_table
from support.shuffler import Parties, shuffler_table
from tests.sdk.support import LONG, Collector, boolean, digit, table
from tests.sdk.test_pending import set_aside

SECRET = bytes(range(32))
KEY = ohttp.key_config(1, SECRET)


class _Shuffler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((urlsplit(self.path), self.headers, body))
        self.send_response_only(self.server.answer)
        self.end_headers()


@pytest.fixture
def shuffler(device):
    with Collector(handler=_Shuffler) as server:
        server.table = shuffler_table(f"{server.url}/notes", KEY.encode().hex())
        yield server
    assert device.collector.seen == [], "an upload went direct"


def opened(body, size):
    messages = (body[at : at + size + 55] for at in range(0, len(body), size + 55))
    return [ohttp.open_request({1: ohttp.private_key(SECRET)}, it)[0] for it in messages]


@pytest.mark.slow
def test_only_the_manifest_the_day_and_a_key_are_outside(device, shuffler):
    word = table("word", type='"string"', epsilon=4)
    device.install(shuffler.table, digit(reports_per_day=2, segments=["fr"]), word)
    manifest = deniable.load_manifest(device.manifest)
    assert device.run(("digit", "7"), ("digit", "7"), segment="fr").sent == 2
    [(url, headers, body)] = shuffler.seen
    query = dict(parse_qsl(url.query))
    assert (url.path, len(query.pop("key"))) == ("/notes", 32)
    assert query == {"manifest": manifest.shuffler.digest, "day": "2030-01-01"}
    assert not {"Content-Type", "Idempotency-Key"} & set(headers)
    size, label = (
        manifest.shuffler.message_size,
        tag("digit", manifest.metrics["digit"].fingerprint, "fr"),
    )
    assert opened(body, size) == [(label + b"\7").ljust(size, b"\0")] * 2
    assert body[: len(body) // 2] != body[len(body) // 2 :]


def test_after_an_upgrade_an_upload_joins_the_batch_that_it_was_made_for(device, shuffler):
    device.install(shuffler.table, boolean())
    shuffler.answer = 503
    assert "the shuffler answered 503" in device.run(("flag", True)).last_error
    shuffler.answer = 200
    device.install(shuffler.table, boolean(), table("word", type='"string"', epsilon=4))
    assert device.run().sent == 1
    (first, _, before), (second, _, after) = shuffler.seen
    assert (first, len(before)) == (second, len(after))


def test_an_upgrade_early_in_a_month_keeps_its_running_value(device, shuffler):
    most = digit(period='"month"', combine='"max"')
    device.install(shuffler.table, most)
    device.run(("digit", "7"))
    device.install(shuffler.table, most, boolean())
    assert (device.run(("digit", "8"), ("digit", "2")).dropped, shuffler.seen) == ({}, [])
    device.clock.move(days=31)
    assert device.run().sent == 1
    [(url, _, body)], now = shuffler.seen, deniable.load_manifest(device.manifest).shuffler
    assert (now.digest in url.query, opened(body, now.message_size)[0][8]) == (True, 8)


@pytest.mark.parametrize(("epsilon", "goes_on"), [(0.5, True), (2, False)])
def test_a_running_value_joins_no_batch_with_fewer_dummies(device, shuffler, epsilon, goes_on):
    """No new yes is asked for a metric that has expired."""
    most = digit(period='"month"', combine='"max"', expires="2030-01-02")
    device.install(shuffler.table, most)
    with device.client() as client:
        client.set_consent(True)
    device.run(("digit", "7"))
    then = deniable.load_manifest(device.manifest).shuffler
    device.install(shuffler_table(then.url, KEY.encode().hex(), epsilon), most)
    device.clock.move(days=3)
    device.run()
    [(url, _, _)], now = shuffler.seen, deniable.load_manifest(device.manifest).shuffler
    assert (now if goes_on else then).digest in url.query


@pytest.mark.slow
def test_an_event_that_was_set_aside_joins_no_batch_with_fewer_dummies(device, shuffler):
    device.install(shuffler.table, digit())
    set_aside(device, [("digit", "7")])
    device.install(shuffler_table(f"{shuffler.url}/notes", KEY.encode().hex(), 2), digit())
    assert (device.run().dropped, shuffler.seen) == ({"cut_short": 1}, [])


def test_a_running_value_joins_no_batch_without_dummies_of_its_segment(device, shuffler):
    device.install(shuffler.table, digit(period='"month"', combine='"max"', segments=["fr"]))
    device.run(("digit", "7"), segment="fr")
    then = deniable.load_manifest(device.manifest).shuffler
    device.install(shuffler.table, digit(period='"month"', combine='"max"'))
    assert device.run(("digit", "8")).dropped == {"period_limit": 1}
    device.clock.move(days=31)
    device.run()
    [(url, _, body)] = shuffler.seen
    assert (then.digest in url.query, opened(body, then.message_size)[0][8]) == (True, 7)


@pytest.mark.parametrize("then", ["direct", "a relay"])
def test_no_other_route_takes_it(device, shuffler, then):
    device.install(shuffler.table, boolean())
    shuffler.answer = 503
    device.run(("flag", True))
    device.install(relay_table(shuffler.url, KEY) * (then != "direct"), boolean())
    assert "made to go through the shuffler" in device.run().last_error
    assert len(shuffler.seen) == 1


@pytest.mark.slow
def test_reports_wait_for_the_library(device, shuffler):
    device.install(shuffler.table, boolean())
    code = """
        sys.modules["pyhpke"] = None
        with make() as client:
            client.record("flag", True)
            print(client.flush(60), client.status().last_error)
    """
    assert device.script(code).startswith("False the shuffler needs a library")
    assert device.run().sent == 1


@pytest.mark.slow
def test_reports_reach_a_real_aggregator_through_a_real_shuffler(tmp_path, collector):
    with Parties(tmp_path, boolean(epsilon=4, reports_per_day=3)) as parties:
        with deniable.Client(parties.path, collector.url, consent=True, state_dir=tmp_path) as app:
            for _ in range(3):
                app.record("flag", True)
            assert app.flush(LONG)
        parties.release()
        answer = parties.aggregator.estimate(parties.manifest.metrics["flag"])
    assert (answer["reports"], collector.seen) == (3, [])
