"""The shuffler and the aggregator as processes, with real messages between them."""

import datetime
import json
import os
import sqlite3
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from scipy.stats import ranksums

from deniable_aggregator.credentials.gateway_keys import GatewayKeys, add_key
from deniable_aggregator.engine.settings import utc_today
from deniable_shared.manifest import load_manifest
from deniable_shared.shuffling.protocol import tag
from support.commands import invoke
from support.manifests import write_manifest
from support.processes import today
from support.redis import wait_until
from support.shuffler import UPLOAD_TOKEN, Parties, batch_of, sealed, shuffler_table

pytestmark = pytest.mark.slow

# At epsilon 20 a report is false twice in a billion, so a test can tell what was counted.
METRICS = """
[metrics.flag]
type = "boolean"
segments = ["en"]
reports_per_day = 2
epsilon = 20

[metrics.colour]
type = "category"
values = ["red", "green"]
epsilon = 4
"""


def days_ago(days):
    return str(utc_today() - datetime.timedelta(days))


def stored_messages(parties):
    parties.shuffler.kill()
    with sqlite3.connect(parties.folder / "shuffler/shuffler.db") as db:
        return db.execute("SELECT count(*) FROM messages").fetchone()[0]


@pytest.fixture
def parties(tmp_path):
    with Parties(tmp_path, METRICS) as running:
        yield running


def test_reports_are_counted_once_across_batches_and_bad_messages_spoil_none(parties):
    manifest, day, key = parties.manifest, today(), "ab" * 16
    flag, colour = manifest.metrics.values()
    two = sealed(manifest, "flag", True, "en") + sealed(manifest, "flag", True, "en")
    assert parties.send(two, day, key) == (200, {"accepted": 2, "duplicate": False})
    for bad in (
        os.urandom(len(two) // 2),
        sealed(manifest, "colour", None, report=b"\x07"),
        sealed(manifest, "flag", True, "undeclared"),
    ):
        assert parties.send(bad + sealed(manifest, "flag", True), day)[0] == 200
    parties.end_day(day=day)
    wait_until(lambda: parties.delivered() == 1, "the first release")
    assert "with 3 unusable messages" in parties.shuffler.log()
    assert "3 messages in a batch of notes" in parties.aggregator.log()

    again = sealed(manifest, "flag", True, "en") * 2
    assert parties.send(again, day, key.upper()) == (200, {"accepted": 0, "duplicate": True})
    assert parties.send(sealed(manifest, "flag", False, "en"), day)[0] == 200
    parties.end_day(2, day)
    wait_until(lambda: parties.delivered() == 2, "the second release")

    answer = parties.aggregator.estimate(flag, group="segment")
    each = 2 * 80  # for two reports a day
    assert (answer["reports"], answer["dummies"]) == (6, 3 * each)
    assert {it["segment"]: it["reports"] for it in answer["segments"]} == {"": 3, "en": 3}
    assert parties.aggregator.estimate(colour)["reports"] == 0
    wal = parties.folder / "shuffler/shuffler.db-wal"
    wait_until(lambda: not wal.stat().st_size, "the delivered batch is swept")
    assert stored_messages(parties) == 0
    assert two[:40] not in b"".join(it.read_bytes() for it in parties.folder.glob("shuffler/*"))


def test_each_refusal_names_its_cause(parties):
    one = sealed(parties.manifest, "flag", True)
    for status, cause, (found, problem) in [
        (404, "has not been given manifest", parties.send(one, manifest="0" * 64)),
        (400, "not one or more messages of 64 bytes", parties.send(one + b"\0")),
        (400, "not one or more messages", parties.send(b"")),
        (400, "at most 2 messages", parties.send(one * 3)),
        (400, "32 hex digits", parties.send(one, key="short")),
        (400, "day", parties.send(one, day="yesterday")),
        (409, "too old", parties.send(one, days_ago(9))),
        (409, "too far ahead", parties.send(one, days_ago(-3))),
        (400, "each once", parties.shuffler.request("/notes", one)),
        (405, "only POST", parties.shuffler.request("/notes")),
    ]:
        assert (found, cause in problem["detail"]) == (status, True), problem
    assert parties.shuffler.request("/healthz")[0] == 200

    def post(body=one, token=UPLOAD_TOKEN, **changed):
        batch = batch_of(parties.manifest.shuffler, [body], **changed)
        return parties.aggregator.request("/v1/apps/notes/batches", batch, token=token)

    part = {"metric": "flag", "fingerprint": "0" * 16, "segment": "", "dummies": 0}
    for status, cause, (found, problem) in [
        (401, "token", post(token=None)),
        (400, "cut short", post(one[:-1])),
        (400, "more than the 1 messages", post(one * 2)),
        (400, "not a batch's header", post(name="a/b")),
        (400, "at most", post(messages=10**9)),
        (409, "is the app's manifest on the server", post(parts=[part])),
        (409, "after tomorrow", post(day=days_ago(-3))),
        (410, "older than the 90 days", post(day=days_ago(200))),
    ]:
        assert (found, cause in problem["detail"]) == (status, True), problem
    assert stored_messages(parties) == 0


def test_nothing_is_lost_to_an_outage_a_missing_key_or_a_new_manifest(parties):
    old, flag = parties.manifest, parties.manifest.metrics["flag"]
    assert parties.send(sealed(old, "flag", True))[0] == 200
    parties.aggregator.kill()
    parties.end_day()
    wait_until(lambda: "cannot reach" in parties.shuffler.log(), "the outage is logged")

    parties.shuffler.kill()
    write_manifest(parties.folder, f"{METRICS.replace('= 4', '= 3')}\n{parties.table}")
    assert load_manifest(parties.path).shuffler.digest != old.shuffler.digest
    add_key(parties.folder / "other.keys")
    parties.start_aggregator("other.keys")
    parties.start_shuffler()
    wait_until(lambda: "in --gateway-keys?" in parties.shuffler.log(), "the key is asked for")
    assert parties.send(sealed(old, "flag", True), days_ago(1))[0] == 200

    parties.aggregator.kill()
    parties.start_aggregator()
    parties.shuffler.kill()
    parties.end_day(9)
    parties.start_shuffler()
    wait_until(lambda: parties.delivered() == 2, "both days are delivered")
    assert parties.aggregator.estimate(flag)["reports"] == 2


class Operator(BaseHTTPRequestHandler):
    """Keeps all that it is sent, and never says that it has."""

    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(body) == length:  # or else the shuffler was killed as it sent
            self.server.received.append((self.path, dict(self.headers), body))
            self.send_error(500)

    def log_message(self, *arguments):
        pass


def test_nothing_that_the_operator_receives_tells_a_dummy_from_a_report(tmp_path):
    operator = HTTPServer(("127.0.0.1", 0), Operator)
    operator.received, day = [], today()
    threading.Thread(target=operator.serve_forever, daemon=True).start()
    with Parties(tmp_path, METRICS, gateway=f"http://127.0.0.1:{operator.server_port}") as parties:
        manifest = parties.manifest
        real = [sealed(manifest, "flag", True, "en") for _ in range(100)]
        assert all(parties.send(each, day)[0] == 200 for each in real)
        assert not operator.received
        parties.end_day(day=day)
        wait_until(lambda: len(operator.received) >= 2, "a retry")
        assert parties.send(sealed(manifest, "flag", False), day)[0] == 200
        parties.shuffler.kill()
        before = len(operator.received)
        parties.start_shuffler()
        wait_until(lambda: len(operator.received) > before, "a retry after the kill")
    operator.shutdown()
    operator.server_close()

    first, *retries = operator.received
    assert all(each == first for each in retries)
    line, _, body = first[2].partition(b"\n")
    header, size = json.loads(line), len(real[0])
    messages = [body[at : at + size] for at in range(0, len(body), size)]
    assert len(body) == size * header["messages"]
    assert set(real) < set(messages)
    # One key and suite in front, and then an ephemeral key that no other message has.
    assert {each[:7] for each in messages} == {real[0][:7]}
    assert len({each[7:39] for each in messages}) == len(messages)

    keys, flag = GatewayKeys(tmp_path / "gateway.keys"), manifest.metrics["flag"]
    plain = {each: keys.open(each)[0] for each in messages}
    tags = Counter(each[:8] for each in plain.values())
    ours = tag("flag", flag.fingerprint, "en")
    for part in header["parts"]:
        label = tag(part["metric"], part["fingerprint"], part["segment"])
        assert tags.pop(label) == part["dummies"] + 100 * (label == ours)
    assert (len(header["parts"]), tags) == (3, {})
    dummies = [each for each in messages if each not in real and plain[each][:8] == ours]
    assert {plain[each] for each in dummies} == {plain[real[0]], ours + b"\0"}

    # Each test of the order is wrong once in ten million runs.
    places = [messages.index(each) for each in real]
    assert ranksums(places, [messages.index(each) for each in dummies]).pvalue > 1e-7
    assert ranksums(places[:50], places[50:]).pvalue > 1e-7


@pytest.mark.parametrize(
    ("tables", "env", "cause"),
    [
        (METRICS, {"DENIABLE_UPLOAD_TOKEN": UPLOAD_TOKEN}, "has no [shuffler]"),
        (METRICS + shuffler_table(), {}, "set DENIABLE_UPLOAD_TOKEN"),
        (f'[metrics.m]\ntype = "string"\nepsilon = 9\n{shuffler_table()}', {}, "200,000 dummies"),
    ],
)
def test_the_command_refuses_in_one_line(tmp_path, tables, env, cause):
    path = write_manifest(tmp_path, tables)
    done = invoke("shuffle", path, "--gateway", "http://127.0.0.1:9", "--port", 0, env=env)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True)
