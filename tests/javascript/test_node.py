"""The SDK in Node processes, with a real folder and real sockets."""

import json
import signal
import socket

import pytest

from tests.sdk.support import HANG, LONG, boolean, digit, finish, table, wait_until

pytestmark = pytest.mark.slow

WORD = table("word", type='"string"', epsilon=4)
FIELDS = '{ a = ["x", "y"], b = ["x", "y"] }'


def test_an_upload_holds_its_reports_and_nothing_of_the_device(device, collector):
    device.install(digit(segments=["beta"], reports_per_day=2, sample='"first"'), WORD)
    status = device.run(("digit", 7), ("digit", "7"), ("digit", 1), segment=["2.23", "beta"])
    [seen] = collector.seen
    fingerprint = device.manifest["metrics"]["digit"]["fingerprint"]
    query = f"fingerprint={fingerprint}&day=2030-01-01&segment=beta&key={seen.query['key']}"
    assert (seen.target, seen.body) == (f"/v1/apps/notes/metrics/digit/reports?{query}", b"\7\7")
    assert set(seen.headers) == {"User-Agent", "Host", "Connection", "Content-Length"}
    assert seen.headers["User-Agent"] == "deniable"
    assert status["dropped"] == {"daily_limit": 1, "unknown_segment": 1}
    assert (status["sent"], status["epsilonToday"], status["epsilonLeft"]) == (2, 40, 4)
    assert status["metrics"]["word"]["reportsLeft"] == 1
    assert (device.state / "state.json").stat().st_mode & 0o077 == 0


def test_a_running_app_sends_by_itself(device, collector):
    code = """
        const timer = setTimeout;
        globalThis.setTimeout = (action, wait) => timer(() => { shift += wait; action() }, 5);
        make().record("flag", true);
        process.stdin.resume();
    """
    process = device.start(code)
    wait_until(lambda: collector.seen)
    finish(process)


@pytest.mark.parametrize(
    ("env", "options", "expected"),
    [
        ({}, {"consent": None}, ("unset", "no choice has been made")),
        ({}, {"consent": "false"}, ("off", "the app's default")),
        ({"DO_NOT_TRACK": "1"}, {}, ("off", "DO_NOT_TRACK is set")),
        ({"CI": "true"}, {"skipCi": True}, ("off", "CI is set")),
    ],
)
def test_without_consent_nothing_is_stored_or_sent(device, collector, env, options, expected):
    status = device.run(("flag", True), env=env, **options)
    assert (status["consent"], status["reason"]) == expected
    assert (collector.seen, device.state.parent.exists()) == ([], False)


def test_a_no_deletes_what_waits_outlives_the_default_and_refunds_nothing(device, collector):
    device.install(digit(), digit("running", combine='"last"'))
    collector.answer = 503
    assert len(device.run(("digit", 3), ("running", 4))["waiting"]) == 2
    assert device.script("show(await make().setConsent(false))") is True
    assert all('"held"' not in path.read_text() for path in device.state.iterdir())
    collector.answer, collector.seen = 200, []
    assert device.run(("digit", 3))["consent"] == "off"
    status = device.run(("digit", 3), before="await make().setConsent(true)")
    assert (status["dropped"], collector.seen) == ({"daily_limit": 1}, [])


def test_events_belong_to_the_choice_under_which_they_were_recorded(device):
    device.install(digit(reports_per_day=9))
    code = """
        const client = make({ consent: null });
        client.record("digit", 1);
        client.setConsent(true);
        client.record("digit", 2);
    """
    device.script(code)
    device.script('const client = make(); client.record("digit", 3); client.setConsent(false);')
    assert device.received() == b"\2"


def test_a_yes_ages_and_ask_again_withholds(device):
    device.install(boolean(), digit())
    device.script("await make().setConsent(true)")
    device.install("[consent]\nask_again = true\n", boolean(epsilon=2), digit())
    status = device.run(("flag", True), ("digit", 5))
    assert (status["outdated"], status["dropped"]) == (True, {"awaiting_consent": 1})
    assert status["metrics"]["flag"]["reportsLeft"] == 0
    assert device.received() == b"\5"
    assert "sends its makers" in status["summary"]
    assert status["notice"].count("\n\n") == 3
    status = device.run(("flag", True), before="await make().setConsent(true)")
    assert (status["outdated"], status["sent"]) == (False, 2)


def test_a_raw_value_that_awaits_a_new_yes_is_never_stored(device):
    number = {"type": '"number"', "min": 0, "max": 10**6, "epsilon": 1, "combine": '"sum"'}
    memory = """
        let written = "", appended = [];
        const storage = {
          async update(change) { written += text = change(text, appended.splice(0)) ?? text },
          async append(batch) { written += batch; appended.push(batch) },
        };
        const { BaseClient } = await import("./dist/client.js");
        const host = () => ({ storage, outside: () => ({}) });
        const client = new BaseClient(manifest, { url: "http://localhost" }, host);
    """
    device.install(table("old", **number))
    agreed = device.script(f"let text; {memory} await client.setConsent(true); show(text)")
    device.install("[consent]\nask_again = true\n", table("old", **number), table("new", **number))
    code = """
        await client.status();
        client.record("old", 123456.75);
        client.record("new", 654321.25);
        show([(await client.status()).dropped, written]);
    """
    dropped, written = device.script(f"let text = {json.dumps(agreed)}; {memory} {code}")
    assert dropped == {"awaiting_consent": 1}
    assert ("123456.75" in written, "654321.25" in written) == (True, False)


def test_processes_share_one_budget_and_lose_no_event(device):
    device.install(digit(reports_per_day=20))
    code = """
        const client = make();
        await new Promise((go) => process.stdin.once("data", go).resume());
        for (let i = 0; i < 5; i++) { client.record("digit", i); await client.status() }
    """
    processes = [device.start(code) for _ in range(6)]
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.stdin.close()
        process.stdin = None
    for process in processes:
        finish(process)
    status = device.run()
    assert (len(device.received()), status["sent"]) == (20, 20)
    assert status["dropped"] == {"daily_limit": 10}
    assert {path.name for path in device.state.iterdir()} == {"state.json", "spare.json"}


@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_a_holder_of_the_lock_that_dies_or_stalls_overspends_nothing(device, fate):
    device.install(digit())
    device.run()
    code = f"""
        import fs from "node:fs";
        const rename = fs.renameSync;
        fs.renameSync = (from, to) => {{
          if (to.endsWith("state.json")) {{
            fs.renameSync = rename;
            fs.writeSync(1, "0\\n");
            process.kill(process.pid, "{fate}");
          }}
          rename(from, to);
        }};
        make().record("digit", 1);
    """
    holder = device.start(code)
    holder.stdout.readline()
    if fate == "SIGKILL":
        holder.communicate()
    hurried = "const tick = performance.now.bind(performance); performance.now = () => 50 * tick()"
    device.run(("digit", 2), before=hurried)
    if fate == "SIGSTOP":
        holder.send_signal(signal.SIGCONT)
        finish(holder)
    assert device.received() == b"\2"


def test_exit_does_not_wait_for_a_server_that_hangs(device, collector):
    collector.answer = HANG
    code = """
        const timer = setTimeout;
        // Only the deadline of exit can end this request.
        globalThis.setTimeout = (action, wait) => timer(action, wait > 5000 ? 1e9 : wait);
        make().record("flag", true);
    """
    device.script(code, exitTimeout=0.3)
    collector.answer = 200
    assert device.run()["sent"] == 1
    assert len(device.received()) == 1


@pytest.mark.parametrize("answers", [False, True])
def test_the_lookup_that_exit_would_wait_for_needs_a_name_server_that_answers(
    device, collector, answers
):
    with socket.socket(type=socket.SOCK_DGRAM) as names:
        names.bind(("127.0.0.1", 0))
        names.settimeout(LONG)
        code = f"""
            import dns from "node:dns";
            dns.setServers(["127.0.0.1:{names.getsockname()[1]}"]);
            const lookup = dns.lookup;
            dns.lookup = (_, ...rest) => show("looked up") ?? lookup("127.0.0.1", ...rest);
            make().record("flag", true);
        """
        url = f"http://aggregator.test:{collector.server_port}"
        options = {"allowHttp": True, "skipCi": False, "exitTimeout": LONG if answers else 0.5}
        process = device.start(code, url=url, **options)
        if answers:  # with "no such name", as for one that only the hosts file knows
            question, sender = names.recvfrom(512)
            names.sendto(question[:2] + b"\x81\x83" + question[4:], sender)
        assert (finish(process), len(collector.seen)) == (
            ('"looked up"', 1) if answers else ("", 0)
        )


@pytest.mark.parametrize(
    ("answer", "left", "words"),
    [
        (400, 0, "answered 400"),
        (409, 1, "answered 409"),
        (503, 1, "answered 503"),
        (None, 1, "socket hang up"),
        ((302, {"Location": "/elsewhere"}), 1, "answered 302"),
        ((200, {"Content-Type": "text/html"}), 1, "not JSON"),
    ],
)
def test_a_failure_is_shown_and_a_retry_is_the_same_upload(device, collector, answer, left, words):
    device.install(WORD)
    collector.answer = answer
    status = device.run(("word", "a raw value"))
    assert words in status["lastError"]
    assert (len(status["waiting"]), status["dropped"]) == (left, {} if left else {"refused": 1})
    stored = "".join(path.read_text() for path in device.state.iterdir())
    assert "raw value" not in stored
    assert json.dumps(list(b"raw value"), separators=(",", ":"))[1:-1] not in stored
    collector.answer = 200
    assert device.run()["sent"] == left
    assert len({(seen.target, seen.body) for seen in collector.seen}) == 1
    assert len(collector.seen) == 1 + left


def test_exit_respects_back_off_and_flush_only_retry_after(device, collector):
    collector.answer = (429, {"Retry-After": "600"})
    device.run(("flag", True))
    collector.answer = 503
    device.run()
    assert len(collector.seen) == 1
    device.clock.move(seconds=601)
    device.run()
    device.script("make()")
    assert len(collector.seen) == 2


def test_padding_sums_and_periods_leave_when_their_time_is_over(device, collector):
    device.install(
        digit("padded", idle='"0"', reports_per_day=3),
        table("sum", type='"histogram"', edges=[0, 10], epsilon=20, combine='"sum"'),
        digit("monthly", period='"month"'),
    )
    for _ in range(2):
        device.run(("padded", 5), ("sum", 6), ("monthly", 9))
    assert [seen.metric for seen in collector.seen] == ["monthly"]
    device.clock.move(days=1)
    status = device.run(("monthly", 9))
    assert sorted(device.received("padded")) == [0, 5, 5]
    assert (device.received("sum"), status["dropped"]) == (b"\2", {"period_limit": 2})


def test_damage_refills_nothing_and_forgets_no_refusal(device):
    device.run(("flag", True))
    (device.state / "state.json").write_text("")
    assert device.run(("flag", True))["dropped"] == {"daily_limit": 1}
    for path in device.state.iterdir():
        path.write_bytes(path.read_bytes().replace(b'"sent":1', b'"sent":0'))
    assert device.run(("flag", True))["reason"] == "the stored choice cannot be read"
    status = device.run(("flag", True), before="await make().setConsent(true)")
    assert (status["dropped"], len(device.received())) == ({"damaged_state": 1}, 1)


def test_a_year_whose_record_is_lost_counts_as_spent(device):
    device.install(boolean("constructor", epsilon_per_year=2))
    event = ("constructor", True)
    device.run(event)
    for path in device.state.iterdir():
        path.write_bytes(path.read_bytes().replace(b'"sent":1', b'"sent":0'))
    device.run(before="await make().setConsent(true)")
    device.clock.move(days=1)
    assert device.run(event)["dropped"] == {"yearly_budget": 1}
    device.clock.move(days=365)
    assert (device.run(event)["dropped"], len(device.received())) == ({"yearly_budget": 1}, 2)


def test_without_storage_nothing_is_sent_and_it_says_why(device, collector):
    device.state.parent.write_text("a file, where the folder should be")
    status = device.run(("flag", True))
    assert "ENOTDIR" in status["problem"]
    assert (status["dropped"], collector.seen) == ({"unusable_state": 1}, [])


@pytest.mark.parametrize("nothing", ["undefined", "null"])
def test_another_runtime_can_bring_its_storage(device, nothing):
    device.install(digit())
    code = """
        const portable = await import("deniable/browser");
        const storage = {
          text: NOTHING,
          async update(change) { this.text = change(this.text) ?? this.text },
          async append() {}, // for some purpose of the app's
        };
        for (const value of [6, 7]) {
          const client = new portable.Client(manifest, { url: "URL", consent: true, storage });
          await client.status();
          client.record("digit", value);
          await client.close();
        }
    """
    device.script(code.replace("URL", device.collector.url).replace("NOTHING", nothing))
    assert (device.received(), device.state.exists()) == (b"\6", False)


def test_record_never_throws_unless_strict(device):
    device.install(digit(reports_per_day=9), table("t", type='"table"', epsilon=1, fields=FIELDS))
    code = """
        const { proxy, revoke } = Proxy.revocable({}, {});
        revoke();
        const [client, strict] = [make(), make({ strict: true })];
        for (const value of [proxy, Symbol(), undefined, 0.5]) client.record("digit", value);
        client.record("t", { get a() { throw Error("mine") } });
        for (const name of [proxy, Symbol(), "constructor", "__proto__"]) client.record(name, 1);
        assert.throws(() => strict.record("digti", 1), /unknown metric "digti"/);
        assert.throws(() => strict.record("digit", 0.5), /takes a category, not this number/);
        assert.throws(() => make({ strict: true, segment: "beta" }), /segment "beta"/);
        show((await client.status()).dropped);
    """
    assert device.script(code) == {"wrong_value": 5, "unknown_metric": 4}
    assert device.received("digit") == b"\x0a" * 4


def test_a_bad_manifest_or_url_turns_the_client_off_and_says_why(device, collector):
    code = """
        import { createHash } from "node:crypto";
        import { canonical } from "./dist/json.js";
        console.warn = () => {};
        async function refused(words, edit, options) {
          const copy = structuredClone(manifest);
          const given = [edit(copy, copy.metrics.flag) === null ? null : copy];
          const client = new Client(given[0], { url: "URL", consent: true, ...options });
          client.record("flag", true);
          assert.equal(await client.flush(), true);
          assert.match((await client.status()).problem, words);
        }
        await refused(/wrong fingerprint for flag/, (all, it) => {
          it.identity.mechanism.keep++;
          delete all.checksum;
          all.checksum = createHash("sha256").update(canonical(all)).digest("hex");
        });
        await refused(/was edited/, (_, it) => (it.exact_epsilon = "0.5"));
        await refused(/was edited/, (it) => delete it.metrics);
        await refused(/was edited/, (_, it) => it.reports_per_day++);
        await refused(/version 1/, (it) => it.version++);
        await refused(/version 1/, () => null);
        for (const url of ["", "localhost:1", "https://u:p@localhost", "http://localhost/?a", 7])
          await refused(/url must/, () => {}, { url });
        const plain = { url: "http://a.test", consent: false, strict: true };
        assert.throws(() => make(plain), /allowHttp/);
    """
    device.script(code.replace("URL", collector.url))
    assert collector.seen == []


def test_the_fake_client_keeps_values_follows_the_budget_and_throws(device, collector):
    device.install(table("os", type='"category"', values=["linux"], epsilon=1))
    code = """
        import { FakeClient } from "deniable/testing";
        const fake = new FakeClient(manifest, { url: "URL" });
        fake.record("os", "linux");
        fake.record("os", "plan9");
        assert.throws(() => fake.record("os", "Linux"), /did you mean "linux"/);
        assert.throws(() => fake.record("os", {}), /takes a category/);
        assert.throws(() => fake.recorded("so"), /unknown metric/);
        assert.throws(() => new FakeClient(manifest, { concent: true }), /unknown option/);
        await fake.flush();
        const { sent, dropped } = await fake.status();
        await fake.setConsent(false);
        fake.record("os", "linux");
        show([fake.recorded("os"), sent, dropped]);
    """
    shown = device.script(code.replace("URL", collector.url), {"DO_NOT_TRACK": "1"})
    assert (shown, collector.seen) == ([["linux", "plan9"], 1, {"daily_limit": 1}], [])
