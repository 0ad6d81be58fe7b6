"""Sending through a shuffler, which takes no change to the app's code."""

import time

import pytest

from deniable_shared.shuffling.protocol import message, tag
from support.relay import new_keys
from support.shuffler import Parties, shuffler_table
from tests.sdk.support import Collector, boolean, digit, table, wait_until

pytestmark = pytest.mark.slow
WORD = table("word", type='"string"', epsilon=2)
METRICS = digit(reports_per_day=3, segments=["beta"]) + WORD


@pytest.fixture
def shuffler(tmp_path):
    with Collector() as server:
        server.keys = new_keys(tmp_path)
        server.table = shuffler_table(f"{server.url}/notes", server.keys.configs[0].encode().hex())
        yield server


def opened(shuffler, seen, size):
    parts = (seen.body[at : at + size + 55] for at in range(0, len(seen.body), size + 55))
    return [shuffler.keys.open(part)[0] for part in parts]


@pytest.mark.parametrize("ending", ["", "process.exit()"])
def test_each_report_is_one_message_of_one_size(device, shuffler, ending):
    device.install(METRICS, shuffler.table)
    code = f'const it = make(); it.record("digit", 7); it.record("digit", 7); {ending}'
    device.script(code, segment="beta")
    wait_until(lambda: not ending or list(device.state.glob("*.note")))
    [seen], settings = shuffler.seen, device.manifest["shuffler"]
    query = f"manifest={settings['manifest']}&day=2030-01-01&key={seen.query['key']}"
    assert (seen.target, device.collector.seen) == (f"/notes?{query}", [])
    assert set(seen.headers) == {"User-Agent", "Host", "Connection", "Content-Length"}
    label = tag("digit", device.manifest["metrics"]["digit"]["fingerprint"], "beta")
    size = settings["message_size"]
    assert opened(shuffler, seen, size) == [message(label, b"\7", size)] * 2
    assert seen.body[7:39] != seen.body[size + 62 : size + 94]
    assert device.run()["sent"] == 2


def test_an_upload_keeps_the_settings_that_it_was_made_for(device, shuffler):
    device.install(METRICS, shuffler.table)
    then, shuffler.answer = device.manifest["shuffler"], 503
    assert device.run(("digit", 1))["lastError"] == "the shuffler answered 503"
    shuffler.answer = 200
    device.install(METRICS)
    assert "another route" in device.run()["lastError"]
    device.install(digit(reports_per_day=3), shuffler.table)
    now = device.manifest["shuffler"]
    assert device.run(("digit", 2))["sent"] == 2
    reports = {
        (it["manifest"], plain[8])
        for it in (then, now)
        for seen in shuffler.seen
        if seen.query["manifest"] == it["manifest"]
        for plain in opened(shuffler, seen, it["message_size"])
    }
    assert reports == {(then["manifest"], 1), (now["manifest"], 2)}
    assert (len({seen.query["key"] for seen in shuffler.seen}), device.collector.seen) == (2, [])


@pytest.mark.parametrize(("labels", "goes_on"), [(["beta"], True), (["other"], False)])
def test_a_running_value_goes_on_where_its_segment_has_dummies(device, shuffler, labels, goes_on):
    most = {"period": '"month"', "combine": '"max"'}
    device.install(digit(**most, segments=["beta"]), shuffler.table)
    device.run(("digit", 7), segment="beta")
    then = device.manifest["shuffler"]
    device.install(digit(**most, segments=labels), WORD, shuffler.table)
    device.run(("digit", 8), ("digit", 2))
    device.clock.move(days=31)
    device.run()
    [seen], settings = shuffler.seen, device.manifest["shuffler"] if goes_on else then
    assert seen.query["manifest"] == settings["manifest"]
    assert opened(shuffler, seen, settings["message_size"])[0][8] == (8 if goes_on else 7)


@pytest.mark.parametrize(("epsilon", "goes_on"), [(0.5, True), (2, False)])
def test_a_running_value_joins_no_batch_with_fewer_dummies(device, shuffler, epsilon, goes_on):
    """No new yes is asked for a metric that has expired."""
    most = digit(period='"month"', combine='"max"', expires="2030-01-02")
    device.install(most, shuffler.table)
    device.run(("digit", 7), before="await make().setConsent(true)")
    then = device.manifest["shuffler"]
    device.install(most, shuffler_table(then["url"], then["key"], epsilon))
    device.clock.move(days=3)
    device.run()
    [seen], settings = shuffler.seen, device.manifest["shuffler"] if goes_on else then
    assert seen.query["manifest"] == settings["manifest"]


def test_a_real_shuffler_takes_its_reports_to_the_aggregator(device, tmp_path):
    device.clock.move(seconds=time.time() - device.clock())
    with Parties(tmp_path, boolean(epsilon=4, reports_per_day=2)) as parties:
        device.install(boolean(epsilon=4, reports_per_day=2), parties.table)
        status = device.run(("flag", True), ("flag", False))
        assert (status["sent"], status["lastError"]) == (2, None)
        assert "127.0.0.1" in status["notice"]
        parties.release()
        answer = parties.aggregator.request("/v1/apps/notes/metrics/flag/estimate")[1]
    assert (answer["reports"], answer["dummies"], device.collector.seen) == (2, 150, [])
