"""An upload counts once, or is refused with its cause and changes nothing."""

import asyncio
import contextlib
import datetime
import gzip
import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

import deniable
from deniable_aggregator.engine.committer import Committer
from deniable_aggregator.engine.targets import Targets
from deniable_aggregator.storage.store import Series, Upload
from support.service import TODAY, UPLOAD, Service, read_answer

DAY = datetime.timedelta(days=1)
JSON = {"Content-Type": "application/json"}
NEW, REPEAT = {"accepted": 1, "duplicate": False}, {"accepted": 0, "duplicate": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "options", "status", "cause"),
    [
        (b"", {}, 400, "empty"),
        (b"\x04", {}, 400, "report 1 of 1 has an index out of range"),
        (b"\x00\xff", {}, 400, "report 2 of 2"),
        (bytes(9999) + b"\x09", {"token": UPLOAD}, 400, "of 10,000 has"),
        (bytes(3), {}, 409, "reports_per_day (2)"),
        (bytes(3), {"token": "wrong"}, 401, "token"),
        ([b"\0", b"\0", b"\0"], {}, 409, "reports_per_day"),
        ([b"\0" * 9999], {}, 409, "reports_per_day"),
        ([], {}, 400, "empty"),
        (b"\0", {"fingerprint": "0" * 16}, 409, "fingerprint"),
        (b"\0", {"fingerprint": None}, 400, "fingerprint parameter is missing"),
        (b"\0", {"day": None}, 400, "day parameter is missing"),
        (b"\0", {"day": "20300615"}, 400, "YYYY-MM-DD"),
        (b"\0", {"day": "2030-02-30"}, 400, "YYYY-MM-DD"),
        (b"\0", {"day": "%ff%00%0a"}, 400, "YYYY-MM-DD"),
        (b"\0", {"day": TODAY + 2 * DAY}, 400, "tomorrow"),
        (b"\0", {"day": TODAY - 8 * DAY}, 400, "took uploads until"),
        (b"\0", {"day": f"{TODAY}&day={TODAY}"}, 400, "twice"),
        (b"\0", {"segment": "alpha"}, 409, "segment 'alpha'"),
        (b"\0", {"segmnt": "beta"}, 400, "did you mean 'segment'"),
        (b"\0", {"headers": {"Idempotency-Key": None}}, 400, "Idempotency-Key"),
        (b"\0", {"headers": {"Idempotency-Key": "a" * 31}}, 400, "Idempotency-Key"),
        (b"\0", {"headers": {"Idempotency-Key": "g" * 32}}, 400, "Idempotency-Key"),
        (b"\0", {"key": "a" * 31}, 400, "key parameter must be 32 hex digits"),
        (b"\0", {"key": "a" * 33}, 400, "key parameter must be 32 hex digits"),
        (b"\0", {"key": ""}, 400, "key parameter must be 32 hex digits"),
        (b"\0", {"key": "a" * 32}, 400, "differ"),
        (b"\0", {"key": f"{'a' * 32}&key={'a' * 32}"}, 400, "twice"),
        (b"\0", {"headers": {"Content-Type": "text/plain"}}, 415, "Content-Type"),
        (b"\0", {"headers": {"Expect": "miracles"}}, 417, "Expect"),
        (gzip.compress(b"\0"), {"headers": {"Content-Encoding": "gzip"}}, 415, "compressed"),
        (b"\0", {"headers": {"Content-Encoding": "br"}}, 415, "compressed"),
        (b"{", {"headers": JSON}, 400, "not valid JSON"),
        (b"[" * 99_999, {"headers": JSON, "token": UPLOAD}, 400, "not valid JSON"),
        (b"[]", {"headers": JSON}, 400, "object"),
        ({"records": []}, {}, 400, "at least one"),
        ({"record": ["00"]}, {}, 400, "did you mean 'records'"),
        ({"records": ["00", "0"]}, {}, 400, "record 2 must be 2 hex digits"),
        ({"records": ["0,00"]}, {}, 400, "record 1"),
        ({"records": ["09"]}, {}, 400, "out of range"),
        ({"records": ["00"] * 3}, {}, 409, "reports_per_day"),
        ({"records": ["00"] * 9999}, {}, 409, "reports_per_day"),
        ({"records": ["00"], "key": 1}, {}, 400, "key"),
        ({"records": ["00"], "parameters": {"epsilon": 4}}, {}, 400, "this metric's is 2"),
        ({"records": ["00"], "parameters": {"k": 4}}, {}, 400, "unknown parameter 'k'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_upload_is_refused_and_changes_nothing(
    shared_service, body, options, status, cause
):
    service, browser = shared_service, shared_service.metrics["browser"]
    before = service.reports(browser)
    answer = service.upload(browser, iter(body) if isinstance(body, list) else body, **options)
    assert cause in answer.problem(status)
    assert service.reports(browser) == before


def test_part_of_a_report_is_refused_before_the_limit_on_their_number(shared_service):
    answer = shared_service.upload(shared_service.metrics["word"], bytes(7))
    assert "7 bytes is not a whole number of 3-byte reports" in answer.problem(400)


def test_unknown_routes_metrics_and_methods_get_problem_documents(shared_service):
    service = shared_service
    assert "no route" in service.call("GET", "/v2").problem(404)
    assert "no metric 'x'" in service.call("POST", "/v1/apps/notes/metrics/x/reports").problem(404)
    browser = service.metrics["browser"]
    assert service.upload(browser, b"\0").json == NEW
    answer = service.call("PUT", service.path(browser), b"\0")
    assert "POST" in answer.problem(405)
    assert answer.headers["Allow"] == "OPTIONS,POST"


def test_every_form_of_one_upload_is_the_same_upload(service):
    emoji = service.metrics["emoji"]
    report = deniable.randomize(emoji, "🎉")
    key = secrets.token_hex(16)
    same = {"Idempotency-Key": key}
    apple = {
        "key": "com.example.emoji",
        "parameters": {"epsilon": 4, "k": 300, "m": 20},
        "records": [f"{int.from_bytes(report[:2])},{report[2:].hex().upper()}"],
    }
    assert service.upload(emoji, apple, same).json == NEW
    assert service.upload(emoji, report, same).json == REPEAT
    assert service.upload(emoji, iter([report[:1], report[1:]]), same).json == REPEAT
    assert service.upload(emoji, {"records": [report.hex()]}, same).json == REPEAT
    assert service.upload(emoji, report, {"Idempotency-Key": key.upper()}).json == REPEAT
    assert service.reports(emoji) == service.sample("reports_total", metric="emoji") == 1
    assert service.sample("duplicate_uploads_total") == 4


@pytest.mark.parametrize("query", ["{rest}&key={key}", "key={key}&{rest}"])
def test_a_key_in_the_query_needs_no_header_and_its_url_is_resolved_once(
    service, monkeypatch, query
):
    browser, keys = service.metrics["browser"], [secrets.token_hex(16) for _ in range(3)]
    path, _, rest = service.path(browser).partition("?")

    def send(key):
        return service.call("POST", f"{path}?{query.format(rest=rest, key=key)}", b"\0")

    assert send(keys[0]).json == NEW
    with monkeypatch.context() as patch:
        patch.delattr(Targets, "resolve")
        assert [send(key).json for key in keys] == [REPEAT, NEW, NEW]
    assert "32 hex digits" in send("").problem(400)
    assert service.upload(browser, b"\0", {"Idempotency-Key": keys[1]}).json == REPEAT
    assert service.upload(browser, b"\0", {"Idempotency-Key": keys[2]}, key=keys[2]).json == REPEAT


def test_a_key_used_again_for_something_else_hides_nothing(service):
    browser, same = service.metrics["browser"], {"Idempotency-Key": "a" * 32}
    assert service.upload(browser, b"\x09", same).status == 400
    for body, query in [
        (b"\0", {}),
        (b"\1", {}),
        (b"\0", {"day": TODAY + DAY}),
        (b"\0", {"day": TODAY - 7 * DAY}),
        (b"\0", {"segment": "beta"}),
    ]:
        assert service.upload(browser, body, same, **query).json == NEW
    assert service.reports(browser) == 5


def test_a_url_that_was_good_goes_stale_with_its_day(tmp_path):
    with Service(tmp_path, confirmed_dates=()) as service:
        browser = service.metrics["browser"]
        assert service.upload(browser, b"\0").json == NEW
        service.day += 8 * DAY
        # A clock that jumps so far may be wrong, so the device is told to try again.
        assert "took uploads until" in service.upload(browser, b"\0", day=TODAY).problem(409)


def test_concurrent_repeats_count_once(service):
    browser, keys = service.metrics["browser"], [secrets.token_hex(16) for _ in range(25)]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(
            lambda key: service.upload(browser, b"\0\1", {"Idempotency-Key": key}),
            sorted(keys * 4),
        )
        assert sum(answer.json["accepted"] for answer in answers) == 50
    assert service.reports(browser) == 50


def test_a_forged_report_does_not_spoil_the_batch_that_it_came_in(service):
    browser = service.metrics["browser"]
    estimator = service.context.catalogue.find("notes", "browser").definition(None).estimator
    series = Series("notes", "browser", browser.fingerprint, str(TODAY))

    async def one_batch():
        committer = Committer(service.store, contextlib.nullcontext)
        uploads = [Upload(series, secrets.token_bytes(16), each) for each in (b"\0", b"\7", b"\1")]
        outcomes = await asyncio.gather(*(committer.commit(each, estimator) for each in uploads))
        await committer.close()
        return outcomes

    first, forged, last = asyncio.run(one_batch())
    assert first is last is True
    assert "report 1 of 1" in str(forged)
    assert service.reports(browser) == 2


def test_a_receipt_is_the_same_however_it_is_sent(service):
    browser = service.metrics["browser"]

    def request(*lines):
        return service.head(browser, "Content-Length: 1", *lines) + b"\0"

    with service.connect() as connection:
        answers = []
        for lines in ((), (), (), ("Connection: close",)):  # routed, then twice by the shortcut
            connection.sendall(request(*lines))
            answers.append(read_answer(connection))
        assert connection.recv(1) == b""
    answers.append(service.raw(request().replace(b"HTTP/1.1", b"HTTP/1.0")))
    for answer in answers:
        assert (answer.status, answer.json) == (200, NEW)
        assert answer.headers["Date"].endswith("GMT")
        for name in ("Content-Type", "Content-Length", "Access-Control-Allow-Origin"):
            assert answer.headers[name] == answers[0].headers[name]


def test_uploads_sent_back_to_back_are_answered_in_order(service):
    browser = service.metrics["browser"]
    bodies = [b"\0", b"\0\0", b"\7", b"\0"] * 20
    requests = [service.head(browser, f"Content-Length: {len(each)}") + each for each in bodies]
    with service.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(b"".join(requests) + service.head(browser, "Connection: close"))
        found = re.findall(rb'"(?:accepted|status)": (\d+)', replies.read())
    assert found == [b"1", b"2", b"400", b"1"] * 20 + [b"400"]


def test_a_sender_that_waits_to_be_asked_for_the_body_is_asked(shared_service):
    browser = shared_service.metrics["browser"]
    assert shared_service.upload(browser, b"\0").json == NEW
    with shared_service.connect() as connection:
        connection.sendall(
            shared_service.head(browser, "Content-Length: 1", "Expect: 100-continue")
        )
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"\0")
        assert read_answer(connection).json == NEW


def test_pages_of_any_origin_may_upload_and_nothing_else(shared_service):
    service, browser = shared_service, shared_service.metrics["browser"]
    origin = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    preflight = service.call("OPTIONS", service.path(browser), headers=origin)
    assert preflight.status == 204
    assert "Idempotency-Key" in preflight.headers["Access-Control-Allow-Headers"]
    refused = service.upload(browser, b"")
    assert refused.headers["Access-Control-Expose-Headers"] == "Retry-After"
    for answer in (preflight, refused, service.upload(browser, b"\0")):
        assert answer.headers.get_all("Access-Control-Allow-Origin") == ["*"]
    assert "Access-Control-Allow-Origin" not in service.estimate(browser).headers
