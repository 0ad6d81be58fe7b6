"""One public address may send only its share of a metric in a day, and is refused loudly.

Public addresses are claimed in the header of a declared proxy, which is loopback.
"""

import datetime
import os
import secrets
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network

import pytest

import deniable
from deniable_aggregator.engine import capping
from deniable_aggregator.engine.address_cap import AddressCap
from deniable_aggregator.service.routes.gateway import ROUTE
from deniable_aggregator.storage.store import StoreUnavailable
from deniable_shared import bhttp, ohttp
from support.manifests import write_manifest
from support.processes import TOKEN, Server, today
from support.redis import RedisServer, wait_until
from support.relay import new_keys
from support.service import METRICS, READ, TODAY, UPLOAD, Caller, Service
from tests.service.test_gateway import SEALED, config_of, upload

PROXIED = {"trusted_proxies": (ip_network("127.0.0.1"),)}
ONE, OTHER, RELAY = "203.0.113.7", "203.0.113.8", "198.51.100.1"
FLAG = '[metrics.flag]\ntype = "boolean"\nepsilon = 2\nsegments = ["a"]\n'
DAY = datetime.timedelta(1)


@pytest.fixture
def service(tmp_path):
    settings = {"gateway_keys": new_keys(tmp_path), "trusted_relays": (ip_network(RELAY),)}
    with Service(tmp_path, METRICS + FLAG, address_cap=3, **settings, **PROXIED) as service:
        yield service


def send(service, address, name="flag", body=b"\1", key=None, **options):
    headers = {"X-Forwarded-For": address, "Idempotency-Key": key or secrets.token_hex(16)}
    return service.upload(service.metrics[name], body, headers, **options)


def taken(service, address, attempts=6, **options):
    statuses = Counter(send(service, address, **options).status for _ in range(attempts))
    assert set(statuses) <= {200, 429}
    return statuses[200]


def refused(service):
    [app] = service.call("GET", "/v1/apps", token=TOKEN).json["apps"]
    return {it["metric"]: it["refused"] for it in app["metrics"] if it["refused"]}


def test_an_address_has_one_allowance_for_each_metric_and_day(service):
    assert [taken(service, ONE), taken(service, OTHER)] == [3, 3]
    # It is in devices' worth, and a device may send two of these.
    assert taken(service, ONE, name="browser", attempts=2, body=b"\0\0") == 2
    assert taken(service, ONE, name="browser") == 2
    for way_round in [{"day": TODAY - DAY}, {"day": TODAY + DAY}, {"segment": "a"}]:
        assert taken(service, ONE, 1, **way_round) == 0
    assert taken(service, ONE, 1, token=READ) == taken(service, f"{OTHER}, {ONE}", 1) == 0
    assert send(service, ONE, body=iter([b"\1"])).status == 429
    assert service.reports(service.metrics["flag"]) == 6
    service.day += DAY
    assert taken(service, ONE) == 3


@pytest.mark.slow
def test_an_ipv6_subscriber_is_one_sender_however_it_is_spelt(service):
    assert taken(service, "2001:db8:0:100::1") == 3
    assert taken(service, "[2001:db8:0:1ff:9::2]:443") == 0
    assert taken(service, "2001:db8:0:200::1") == 3
    assert taken(service, ONE) == 3
    assert taken(service, f"::ffff:{ONE}") == taken(service, f"64:ff9b::{ONE}") == 0
    assert taken(service, f"64:ff9b::{OTHER}") == 3


@pytest.mark.slow
def test_private_networks_and_the_upload_token_are_spared(service):
    assert taken(service, ONE, 4, token=UPLOAD) == 4
    assert taken(service, ONE) == taken(service, "172.32.0.1") == 3
    for address in ["127.0.0.1", "10.1.2.3", "172.31.0.1", "192.168.0.9", "fd00::1", "::1"]:
        assert taken(service, address, 8) == 8


def test_a_repeat_a_forgery_or_an_outage_uses_none_of_the_allowance(service, monkeypatch):
    def unavailable(uploads):
        raise StoreUnavailable("it is down")

    assert taken(service, ONE, key="7" * 32) == 6
    assert [send(service, ONE, body=b"\7").status for _ in range(4)] == [400] * 4
    with monkeypatch.context() as patch:
        patch.setattr(service.store, "append", unavailable)
        assert [send(service, ONE).status for _ in range(4)] == [503] * 4
    assert taken(service, ONE) == 2


@pytest.mark.parametrize(("days_ago", "allowed"), [(0, 10), (1, 10), (2, 3)])
def test_the_cap_is_the_root_of_today_or_yesterday(service, monkeypatch, days_ago, allowed):
    monkeypatch.setattr(capping, "_RECOUNT_SECONDS", -1)
    assert taken(service, ONE) == 3
    send(service, OTHER, body=bytes(100), token=UPLOAD, day=TODAY - days_ago * DAY)
    assert 3 + taken(service, ONE, 12) == allowed


def test_through_the_gateway_only_a_trusted_relay_is_spared(service):
    def relayed(address):
        inner = upload(service, service.metrics["flag"]).encode()
        message, exchange = ohttp.seal_request(config_of(service), inner)
        outer = service.call("POST", ROUTE, message, {**SEALED, "X-Forwarded-For": address})
        assert (outer.status, len(outer.body)) == (200, 544)
        return bhttp.parse_response(exchange.open_response(outer.body))

    assert [relayed(RELAY).status for _ in range(5)] == [200] * 5
    assert taken(service, ONE, 2) == 2
    assert [relayed(ONE).status for _ in range(2)] == [200, 429]
    refusal = relayed(ONE)
    assert b"--trusted-relay" in refusal.content
    assert (b"retry-after", b"3600") in refusal.fields


def test_refusals_are_answered_logged_counted_and_kept_with_no_address(tmp_path, caplog):
    with Service(tmp_path, FLAG, address_cap=1, **PROXIED) as service:
        assert taken(service, ONE, 4) == 1
        wait_until(lambda: "--address-cap from 1" in caplog.text, "the first refusals are logged")
        service.day += DAY
        assert taken(service, ONE, 1) == 1
        answer = send(service, ONE)
        assert "--address-cap" in answer.problem(429)
        assert answer.headers.get_all("Retry-After") == ["3600"]
        assert service.sample("capped_uploads_total", metric="flag") == 4
    told = [int(it.args[0]) for it in caplog.records if "--address-cap" in it.message]
    assert sum(told) == 4
    with Service(tmp_path, FLAG) as service:
        days = [{"day": "2030-06-15", "uploads": 3}, {"day": "2030-06-16", "uploads": 1}]
        assert refused(service) == {"flag": days}
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert ONE.encode() not in written + caplog.text.encode()


def test_zero_turns_it_off(tmp_path):
    with Service(tmp_path, FLAG, address_cap=0, **PROXIED) as service:
        assert taken(service, ONE) == 6


def test_an_undeclared_private_proxy_is_pointed_out_once(tmp_path, caplog):
    with Service(tmp_path, FLAG, address_cap=1) as service:
        assert taken(service, ONE) == 6
    assert caplog.text.count("name the proxy with --trusted-proxy") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there are no workers")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_that_race_for_one_cell_lose_no_count():
    cap, asked, children = AddressCap(30_000, workers=2), (b"\1\2\3\4", "a/b", TODAY), []
    for _ in range(2):
        if not (child := os.fork()):
            for _ in range(5_000):
                cap.take(*asked, 3)
                cap.give_back(*asked)
            os._exit(0)
        children.append(child)
    for child in children:
        os.waitpid(child, 0)
    assert [cap.take(*asked, 10_000), cap.take(*asked)] == [True, False]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="there are no workers")
def test_by_default_workers_together_take_fifty_of_a_flood(tmp_path):
    manifest, day = write_manifest(tmp_path, FLAG), today()
    # Midnight would renew the allowance.
    ahead = datetime.datetime.fromisoformat(f"{day}T12:00Z").timestamp() - time.time()
    clock = f"import time; real = time.time; time.time = lambda: real() + {ahead}"
    code = f"{clock}\nfrom deniable_aggregator.cli import main; main()"
    at_noon = [sys.executable, "-c", code, "serve"]
    with RedisServer(tmp_path / "redis") as redis:
        options = ["--store", redis.url, "--workers", 2, "--trusted-proxy", "127.0.0.1"]
        with Server(manifest, *options, command=at_noon) as server, ThreadPoolExecutor(16) as pool:
            caller = Caller(int(server.url.rpartition(":")[2]), day)
            caller.metrics = deniable.load_manifest(manifest).metrics
            assert sum(pool.map(lambda _: taken(caller, ONE, 15), range(16))) == 50
            assert caller.reports(caller.metrics["flag"]) == 50

            def counted():
                return sum(it["uploads"] for it in refused(caller).get("flag", ()))

            wait_until(lambda: counted() == 190, "the workers' counts add up")
