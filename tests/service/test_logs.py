"""No address, user agent or token reaches a log or the store. Our own faults do reach the log."""

import ipaddress
import socket
import struct
from contextlib import ExitStack

import pytest

import deniable
from deniable_aggregator.service.http.logs import ProtocolLog, log_loop_fault
from support.manifests import write_manifest
from support.processes import TOKEN, Server, today
from support.redis import RedisServer
from support.service import METRICS, Caller, read_answer

PEER, FORWARDED, AGENT = "127.83.91.77", "203.0.113.99", "Telltale/1.0"
MARKS = [f"X-Forwarded-For: {FORWARDED}", f"User-Agent: {AGENT}"]


def misbehave(caller, metric):
    def send(data, reset=False):
        with caller.connect(PEER) as connection:
            connection.sendall(data)
            if reset:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return None
            return read_answer(connection).status

    def head(*lines):
        return caller.head(metric, *MARKS, f"Authorization: Bearer {TOKEN}", *lines)

    assert send(head("Content-Length: 1") + b"\0") == 200
    assert send(head("Content-Length: 1") + b"\x09") == 400
    assert send(head(f"X-Real-IP {FORWARDED} {TOKEN}")) == 400
    assert send(head(f"X: {FORWARDED}" + "0" * 9000)) == 400
    assert send(head("Transfer-Encoding: chunked") + f"{AGENT}\r\n".encode()) == 400
    assert send(f"{FORWARDED} / HTTP/1.1\r\n\r\n".encode()) == 400
    assert send(f"GET /{FORWARDED} HTTP/1.1\r\nHost: {FORWARDED}\r\n\r\n".encode()) == 404
    for cut in (
        head("Content-Length: 9") + b"\0",
        head()[:-9],
        head("Content-Length: 2") + b"\1\1",
    ):
        send(cut, reset=True)
    with caller.connect(PEER) as connection:
        connection.sendall(head("Transfer-Encoding: chunked", "Expect: 100-continue"))
        connection.recv(100)
        connection.sendall(f"{AGENT}\r\n".encode())
    tokenless = [caller.head(metric, *MARKS, "Content-Length: 1") + b"\0" for _ in range(4)]
    assert [send(each) for each in tokenless][-1] == 429


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_nothing_about_a_sender_is_logged_or_stored(tmp_path, kind):
    manifest, data = write_manifest(tmp_path, METRICS), tmp_path / "data"
    metric = deniable.load_manifest(manifest).metrics["browser"]
    with ExitStack() as stack:
        store = stack.enter_context(RedisServer(data)).url if kind == "redis" else data
        proxy = ["--trusted-proxy", PEER] if kind == "redis" else []
        server = stack.enter_context(Server(manifest, "--store", store, "--rate-limit", 3, *proxy))
        misbehave(Caller(int(server.url.rpartition(":")[2]), today()), metric)
        stored = bytes_in(data)
        server.process.terminate()
        assert server.process.wait(60) == 0
        log = server.log()
    # The first reading can miss what a checkpoint was moving from one file to another.
    stored += bytes_in(data)
    assert metric.fingerprint.encode() in stored
    assert "ERROR" not in log
    assert "Traceback" not in log
    for secret in (PEER, FORWARDED, AGENT, TOKEN):
        assert secret not in log
        assert secret.encode() not in stored
    for address in (PEER, FORWARDED):
        assert ipaddress.ip_address(address).packed not in stored


@pytest.mark.parametrize("broken", ["append", "sizes"])
def test_our_own_fault_is_logged_without_what_it_quotes(service, monkeypatch, caplog, broken):
    quoted = f"{PEER}, 2001:db8::7, ::1, 1:2:3:4:5:6:7:8 and Bearer {TOKEN}"

    def fault(*given):
        raise KeyError(quoted)

    monkeypatch.setattr(service.store, broken, fault)
    browser = service.metrics["browser"]
    answer = service.upload(browser, b"\0") if broken == "append" else service.estimate(browser)
    assert "KeyError" not in answer.problem(500)
    assert "in fault" in caplog.text
    assert "KeyError: '[address], [address], [address], [address] and Bearer [token]" in caplog.text


def test_a_fault_below_the_routes_is_logged_without_the_peer(caplog):
    protocol = ProtocolLog("test")
    protocol.exception("Error handling request from %s", PEER, exc_info=ConnectionResetError())
    assert not caplog.text
    protocol.exception("Error handling request from %s", PEER, exc_info=ZeroDivisionError())
    log_loop_fault(None, {"message": "Fatal", "exception": IndexError(), "socket": PEER})
    assert "ZeroDivisionError" in caplog.text
    assert "IndexError" in caplog.text
    assert PEER not in caplog.text
