"""Oblivious HTTP against npm's ohttp-ts, which shares no code with ours."""

import json
import subprocess
import time

import pytest

import deniable
from deniable_aggregator.engine.settings import utc_today
from deniable_aggregator.service.routes.gateway import ROUTE
from deniable_shared.relay import parse_key_config
from support.javascript import SOURCE, node
from support.manifests import write_manifest
from support.relay import new_keys, relay_table
from support.service import Service
from tests.javascript.test_relay import relayed
from tests.sdk.support import LONG, boolean

PEER = SOURCE / "test/ohttp-peer.mjs"


@pytest.mark.slow
def test_both_sdks_deliver_through_its_gateway(device, tmp_path):
    with Service(tmp_path / "aggregator", boolean(), day=utc_today()) as service:
        command = [node(), PEER, "gateway", f"http://127.0.0.1:{service.port}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as gateway:
            url, key = json.loads(gateway.stdout.readline())
            manifest = relay_table(url, parse_key_config(key)) + boolean()
            device.install(manifest)
            device.clock = time.time
            status = relayed(device, ("flag", True))
            assert (status["sent"], status["lastError"]) == (1, None)

            path = write_manifest(tmp_path, manifest)
            options = {"url": device.collector.url, "consent": True, "state_dir": tmp_path / "py"}
            with deniable.Client(path, **options) as client:
                client.record("flag", True)
                assert client.flush(LONG), client.status().last_error
        assert service.reports(service.metrics["flag"]) == 2
    assert device.collector.seen == []


def test_its_client_delivers_through_our_gateway(tmp_path):
    with Service(tmp_path / "aggregator", boolean(), gateway_keys=new_keys(tmp_path)) as service:
        flag, url = service.metrics["flag"], f"http://127.0.0.1:{service.port}{ROUTE}"
        said = subprocess.check_output(
            [node(), PEER, "client", url, service.path(flag, key="7" * 32)]
        )
        assert json.loads(said) == [200, {"accepted": 1, "duplicate": False}]
        assert service.reports(flag) == 1
