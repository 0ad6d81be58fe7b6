"""The SDK, the shipped relay under real nginx, and a real aggregator."""

import re
import ssl
import subprocess
import sys
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import trustme

from deniable_aggregator.engine.settings import utc_today
from deniable_aggregator.service.routes.gateway import MAX_REQUEST_BYTES
from deniable_shared import ohttp
from support.manifests import write_manifest
from support.relay import RELAY_ADDRESS, NginxRelay, new_keys
from support.service import Service
from tests.sdk.support import Collector
from tests.service.test_deploy import PEER, TlsCaller

GUIDE = (Path(__file__).resolve().parents[1] / "docs/guides/relay.md").read_text("utf-8")
MANIFEST, PROGRAM = (re.search(rf"```{it}\n(.*?)```", GUIDE, re.S)[1] for it in ("toml", "python"))


class _Tap(BaseHTTPRequestHandler):
    """Stands where the operator's proxy would: it ends TLS, and keeps all that it is sent."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.client_address[0], self.path, self.headers.items(), body))
        answer = self.server.aggregator.call("POST", self.path, body, dict(self.headers))
        self.send_response_only(answer.status)
        for name, value in [*answer.headers.items(), ("Set-Cookie", "id=7"), ("Alt-Svc", "clear")]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)


def chain(stack, folder, certified="gateway.example", edits=None):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(certified).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "gateway.crt")
    tap = stack.enter_context(Collector(context, _Tap))
    relay = NginxRelay(folder / "relay", tap.server_port, folder / "gateway.crt", edits)
    return tap, stack.enter_context(relay), TlsCaller(relay.port, None, relay.authority)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.slow
def test_the_guide_works_and_nothing_of_the_device_reaches_the_gateway(tmp_path, stack):
    keys = new_keys(tmp_path)
    tap, relay, device = chain(stack, tmp_path)
    manifest = MANIFEST.replace("https://relay.example/notes", relay.url)
    manifest = re.sub("[0-9a-f]{82}", keys.configs[0].encode().hex(), manifest)
    service = stack.enter_context(Service(tmp_path / "aggregator", manifest, gateway_keys=keys))
    tap.aggregator, service.day = service, utc_today()
    direct = stack.enter_context(Collector())
    write_manifest(tmp_path, manifest)
    program = PROGRAM.replace("https://telemetry.example.com", direct.url)
    options = f"consent=True, state_dir='state', ca_file={str(relay.ca_file)!r}"
    program = program.replace(") as telemetry", f", {options}) as telemetry").replace(
        "flush()", "flush(60)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env={})
    assert printed.decode().strip() == "1 None"

    # The same upload again, from a sender that says all it can about itself.
    sent = tap.seen[0][3]
    telling = dict.fromkeys(["User-Agent", "Cookie", "Origin", "Referer", "Forwarded"], "mine")
    telling |= {"X-Forwarded-For": PEER, "Content-Type": "message/ohttp-req; device=mine"}
    answer = device.call("POST", "/notes?device=mine", iter([sent[:9], sent[9:]]), telling)
    assert (answer.status, len(answer.body)) == (200, 544)
    assert answer.headers.get_all("Access-Control-Allow-Origin") == ["*"]
    assert not {"Set-Cookie", "Alt-Svc"} & set(answer.headers)
    assert service.reports(service.metrics["dark_mode"]) == 1

    headers = [
        ("Host", "gateway.example"),
        ("Content-Type", "message/ohttp-req"),
        ("Content-Length", "1079"),
    ]
    assert tap.seen == [(RELAY_ADDRESS, "/.well-known/ohttp-gateway", headers, sent)] * 2
    inner = keys.open(sent)[0]
    path = rb"/v1/apps/notes/metrics/dark_mode/reports\?fingerprint=\w{16}&day=[-\d]{10}&key=\w{32}"
    control = b"\0\4POST\5https\x12aggregator.invalid@."
    assert re.fullmatch(control + path + b"\0\1[\0\1]\0+", inner, re.S)
    assert direct.seen == []
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert PEER.encode() not in written


def test_a_refusal_by_the_gateway_has_one_retry_after(tmp_path, stack):
    tap, _, device = chain(stack, tmp_path)
    tap.aggregator = stack.enter_context(Service(tmp_path / "aggregator", rate_limit=1))
    _, refused = (device.call("POST", "/notes", b"x") for _ in range(2))
    [wait] = refused.headers.get_all("Retry-After")
    assert (refused.status, int(wait) > 60) == (429, True)


def test_the_relay_has_one_destination_and_limits_each_address(tmp_path, stack):
    edits = {"rate=1000r/m": "rate=1r/m", "burst=10000": "burst=1"}
    tap, _, device = chain(stack, tmp_path, certified="another.example", edits=edits)
    preflight = device.call("OPTIONS", "/notes")
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Headers"] == "Content-Type"
    assert device.call("GET", "/notes").status == 405
    assert device.call("POST", "/v1/apps", b"x").status == 404
    too_long = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert device.call("POST", "/notes", None, too_long).status == 413
    message, _ = ohttp.seal_request(new_keys(tmp_path).configs[0], bytes(2**18))
    answers = [device.call("POST", "/notes", message) for _ in range(2)]
    answers += [device.call("POST", "/notes", b"x", source=each) for each in (PEER, "127.0.0.2")]
    # A gateway with another name's certificate is sent nothing.
    assert [each.status for each in answers] == [502, 502, 429, 502]
    assert tap.seen == []
    assert answers[2].headers["Retry-After"] == "60"
    assert {each.headers["Access-Control-Allow-Origin"] for each in answers} == {"*"}
