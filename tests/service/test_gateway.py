"""The gateway counts an upload once, reaches no other route, and tells a relay nothing."""

import json
import secrets
import signal
import sys
from ipaddress import ip_network

import pytest

import deniable
from deniable_aggregator.credentials.gateway_keys import GatewayKeys, add_key
from deniable_aggregator.service.routes.gateway import MAX_REQUEST_BYTES, ROUTE
from deniable_shared import bhttp, ohttp
from deniable_shared.errors import InputError
from deniable_shared.relay import parse_key_config
from support.commands import invoke
from support.manifests import write_manifest
from support.processes import TOKEN, Server, today
from support.redis import wait_until
from support.relay import new_keys
from support.service import METRICS, Caller, Service

SEALED = {"Content-Type": "message/ohttp-req"}
NEW, REPEAT = {"accepted": 1, "duplicate": False}, {"accepted": 0, "duplicate": True}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with Service(folder, gateway_keys=new_keys(folder)) as service:
        yield service


def config_of(service):
    return service.context.settings.gateway_keys.configs[0]


def upload(caller, metric, **query):
    path = caller.path(metric, **{"key": secrets.token_hex(16), **query})
    return bhttp.BinaryRequest(b"POST", b"https", b"", path.encode(), (), b"\0")


def relayed(caller, inner, config=None, **options):
    """The inner status and document, once the outside is seen to be the same as always."""
    inner = inner if isinstance(inner, bytes) else inner.encode()
    message, exchange = ohttp.seal_request(config or config_of(caller), inner)
    answer = caller.call("POST", ROUTE, message, SEALED, **options)
    assert (answer.status, len(answer.body)) == (200, 544)
    assert answer.headers["Content-Type"] == "message/ohttp-res"
    assert set(answer.headers) == {"Content-Type", "Content-Length", "Cache-Control", "Date"}
    response = bhttp.parse_response(exchange.open_response(answer.body))
    return response.status, json.loads(response.content)


def test_an_upload_counts_once_however_often_and_by_whichever_way_it_comes(gateway):
    browser, key = gateway.metrics["browser"], secrets.token_hex(16)
    before, inner = gateway.reports(browser), upload(gateway, browser, key=key)
    assert relayed(gateway, inner) == (200, NEW)
    assert relayed(gateway, bhttp.padded(inner.encode(), 2**18)) == (200, REPEAT)
    fields = ((b"Idempotency-Key", key.encode()), (b"content-type", b"application/json"))
    as_json = upload(gateway, browser, key=None)._replace(fields=fields)
    assert relayed(gateway, as_json._replace(content=b'{"records": ["00"]}')) == (200, REPEAT)
    assert gateway.upload(browser, b"\0", {"Idempotency-Key": key}).json == REPEAT
    replayed, _ = ohttp.seal_request(config_of(gateway), upload(gateway, browser).encode())
    for body in (replayed, replayed, iter([replayed[:9], replayed[9:]])):
        assert gateway.call("POST", ROUTE, body, SEALED).status == 200
    assert gateway.reports(browser) == before + 2


BEARER = ((b"authorization", f"Bearer {TOKEN}".encode()),)
ERASE = b"/v1/apps/notes/metrics/browser/erasures"


@pytest.mark.parametrize(
    ("query", "change", "status", "cause"),
    [
        ({}, {"content": bytes(3), "fields": BEARER}, 409, "reports_per_day"),
        ({}, {"method": b"GET", "path": b"/v1/apps", "fields": BEARER}, 404, "only uploads"),
        ({}, {"path": ERASE, "fields": BEARER}, 404, "only uploads"),
        ({}, {"path": ROUTE.encode()}, 404, "only uploads"),
        ({}, {"path": b"\xff\n"}, 404, "only uploads"),
        ({}, {"path": b"/" * 9000}, 414, "limit"),
        (
            {},
            {"path": b"/v1/apps/" + b"%F0%9F%8E%89" * 99 + b"/metrics/%F0%9F%8E%89/reports"},
            404,
            "no metric",
        ),
        ({}, {"method": b"PUT"}, 405, "POST"),
        ({}, {"content": b""}, 400, "empty"),
        ({}, {"content": b"\x09"}, 400, "out of range"),
        ({}, {"fields": ((b"expect", b"100-continue"),)}, 417, "expect"),
        ({}, {"fields": ((b"content-encoding", b"gzip"),)}, 415, "compressed"),
        ({}, {"fields": ((b"content-type", b"text/plain"),)}, 415, "Content-Type"),
        ({"key": None}, {}, 400, "32 hex digits"),
        ({"fingerprint": "0" * 16}, {}, 409, "fingerprint"),
        ({"day": "2020-01-01"}, {}, 400, "took uploads until 2020-01-08"),
        ({"segment": "alpha"}, {}, 409, "segment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_inside_is_refused_inside_and_no_token_counts(
    gateway, query, change, status, cause
):
    browser = gateway.metrics["browser"]
    before, inner = gateway.reports(browser), upload(gateway, browser, **query)._replace(**change)
    found, problem = relayed(gateway, inner, token=TOKEN)
    assert found == problem["status"] == status
    assert cause in problem["detail"]
    assert gateway.reports(browser) == before


def test_malformed_binary_http_is_refused_inside(gateway):
    status, problem = relayed(gateway, b"\0\4PO")
    assert (status, problem["detail"]) == (400, "the message is cut short")


def test_what_cannot_be_opened_is_refused_in_the_clear(gateway, shared_service):
    good, _ = ohttp.seal_request(config_of(gateway), b"")

    def send(body, **headers):
        return gateway.call("POST", ROUTE, body, SEALED | headers)

    for body in (b"\7" + good[1:], good[:6] + b"\3" + good[7:], good + b"\0"):
        assert send(body).status == 400
        assert send(body).json["type"].endswith("#ohttp-key")
    assert "too short" in send(good[:-1]).problem(400)
    assert "too short" in send(b"").problem(400)
    assert "message/ohttp-req" in send(good, **{"Content-Type": "text/plain"}).problem(415)
    assert "262,199" in send(None, **{"Content-Length": str(MAX_REQUEST_BYTES + 1)}).problem(413)
    assert "262,199" in send(iter([bytes(MAX_REQUEST_BYTES + 1)])).problem(413)
    assert "--gateway-keys" in shared_service.call("POST", ROUTE, good, SEALED).problem(404)
    assert "--gateway-keys" in shared_service.call("GET", ROUTE).problem(404)


def test_a_trusted_relay_is_spared_the_rate_limit_at_the_gateway_alone(tmp_path):
    trusted = {
        "trusted_relays": (ip_network("127.0.0.9"),),
        "trusted_proxies": (ip_network("127.0.0.8"),),
    }
    with Service(tmp_path, gateway_keys=new_keys(tmp_path), rate_limit=2, **trusted) as service:
        message, _ = ohttp.seal_request(config_of(service), b"")

        def third(source, behind=None):
            headers = SEALED | {"X-Forwarded-For": behind}
            answers = [service.call("POST", ROUTE, message, headers, source=source) for _ in "123"]
            return answers[-1].status

        assert third("127.0.0.9") == third("127.0.0.8", behind="127.0.0.9") == 200
        assert third("127.0.0.2", behind="127.0.0.9") == third("127.0.0.8", "127.0.0.3") == 429
        direct = [
            service.upload(service.metrics["browser"], b"\0", source="127.0.0.9") for _ in "123"
        ]
        assert [each.status for each in direct] == [200, 200, 429]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and file modes")
def test_keys_are_private_and_rotate_without_stranding_older_apps(tmp_path):
    file, manifest = tmp_path / "gateway.keys", write_manifest(tmp_path, METRICS)
    browser = deniable.load_manifest(manifest).metrics["browser"]
    printed = [invoke("relay-key", file).stdout]
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    with Server(manifest, "--store", tmp_path / "store", "--gateway-keys", file) as server:
        caller = Caller(int(server.url.rpartition(":")[2]), today())
        printed.append(invoke("relay-key", file).stdout)
        assert file.stat().st_mode & 0o777 == 0o600
        old, new = map(parse_key_config, printed)
        server.process.send_signal(signal.SIGHUP)
        listed = b"".join(b"\0\x29" + each.encode() for each in (new, old))
        wait_until(lambda: caller.call("GET", ROUTE).body == listed, "the keys are reloaded")
        private = [line.split()[1] for line in file.read_text().splitlines()[1:]]
        file.write_text(f"1 {private[0]}0\n")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "old ones stay" in server.log(), "the damaged file is refused")
        for config in (old, new):
            assert relayed(caller, upload(caller, browser), config) == (200, NEW)
        assert "chmod 600" in server.log()
        assert not any(each in server.log() + "".join(printed) for each in private)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 1\n", "line 1 is not a key"),
        (f"256 {'a' * 64}\n", "line 1 is not a key"),
        (f"1 {'a' * 64}\n1 {'b' * 64}\n", "line 2 repeats key number 1"),
        (f"1 {'a' * 64}  # café\n", "is not UTF-8; .* save it so"),
    ],
)
def test_a_file_of_something_else_is_neither_served_nor_added_to(tmp_path, text, cause):
    file = tmp_path / "keys"
    file.write_text(text, "cp1252")
    for action in (GatewayKeys, add_key):
        with pytest.raises(InputError, match=cause):
            action(file)
    assert file.read_text("cp1252") == text


def test_numbers_count_on_from_the_newest_key_until_all_are_taken(tmp_path):
    file = tmp_path / "keys"
    lines = (f"{each} {'a' * 64}  # a note" for each in range(2, 256))
    file.write_text("\r\n".join(lines), "utf-8-sig")
    assert [add_key(file).key_id for _ in range(2)] == [0, 1]
    assert len(GatewayKeys(file).configs) == 256
    with pytest.raises(InputError, match="all 256 keys"):
        add_key(file)


def test_a_key_file_as_it_was_first_written_gives_the_same_public_key(tmp_path):
    (tmp_path / "keys").write_text(f"# A comment.\n7 {'01' * 32}\n")
    [config] = GatewayKeys(tmp_path / "keys").configs
    assert config.encode().hex() == (
        "070020a4e09292b651c278b9772c569f5fa9bb13d906b46ab68c9df9dc2b4409f8a209000400010001"
    )
