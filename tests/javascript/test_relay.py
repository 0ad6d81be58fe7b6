"""`deniable/relay`: the RFC's example, a scripted relay, and real nginx into a real aggregator."""

import json
import re
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler

import pytest

from deniable._privacy.budget import date_of, day_of
from deniable_shared import bhttp
from deniable_shared.relay import AUTHORITY
from support.outside import reference
from support.relay import RELAY_ADDRESS, new_keys, relay_table
from support.service import Service
from tests.sdk.support import Collector, boolean, digit, table
from tests.test_relay_end_to_end import chain

WITH_RELAY = """
    const { relay } = await import("deniable/relay");
    const client = make({ relay });
    for (const event of EVENTS) client.record(...event);
    await client.flush(60);
    show(await client.status());
"""


def relayed(device, *events, **options):
    return device.script(WITH_RELAY.replace("EVENTS", json.dumps(events)), **options)


def test_the_example_of_rfc_9458(device):
    example = json.loads(reference("rfc9458_example.json").read_text())
    code = """
        import { parseResponse } from "./dist/network/bhttp.js";
        import { newSealer, openResponse } from "./dist/network/ohttp.js";
        const example = EXAMPLE;
        const bytes = (name) => Buffer.from(example[name], "hex");
        const hex = (data) => Buffer.from(data).toString("hex");
        const [d, x] = [bytes("client_secret_key"), bytes("encapsulated_request").subarray(7, 39)]
          .map((it) => it.toString("base64url"));
        const key = (more, uses) => crypto.subtle
          .importKey("jwk", { kty: "OKP", crv: "X25519", x, ...more }, "X25519", true, uses);
        const pair = { privateKey: await key({ d }, ["deriveBits"]), publicKey: await key({}, []) };
        crypto.subtle.generateKey = async () => pair;
        const sealed = await newSealer(example.key_config, 0).seal([...bytes("request")]);
        const response = await openResponse(sealed.context, [...bytes("encapsulated_response")]);
        show([hex(sealed.message), hex(response), parseResponse(response).status]);
    """
    found = device.script(code.replace("EXAMPLE", json.dumps(example)))
    assert found == [example["encapsulated_request"], example["response"], 200]


@pytest.mark.slow
def test_a_prepared_context_seals_without_web_crypto_and_is_used_once(device, tmp_path):
    keys = new_keys(tmp_path)
    code = """
        import { newSealer } from "./dist/network/ohttp.js";
        const { subtle } = crypto, { encrypt } = subtle, found = [];
        for (const size of [...Array(50).keys(), 520, 1024, 4096]) {
          const [sealer, calls] = [newSealer("KEY", size), []];
          const prepared = new Promise((done) => {
            subtle.encrypt = (...given) => {
              if (calls.push(encrypt.apply(subtle, given)) === 6) Promise.all(calls).then(done);
              return calls.at(-1);
            };
          });
          sealer.prepare(2); // and a spare
          await prepared;
          await new Promise(setImmediate);
          for (const fill of [() => 0, () => 255, (_, at) => at * 37 % 256, () => 1]) {
            const plain = Array.from({ length: size }, fill);
            const { message, context } = await sealer.seal(plain);
            const [raw, iv, data] = [context.key, context.nonce, plain].map((b) => Buffer.from(b));
            const key = await subtle.importKey("raw", raw, "AES-GCM", false, ["encrypt"]);
            const real = await encrypt.call(subtle, { name: "AES-GCM", iv }, key, data);
            assert.deepEqual(message.slice(39), [...new Uint8Array(real)]);
            found.push([plain, message]);
          }
          assert.equal(calls.length, 7); // only the fourth had to wait
        }
        await assert.rejects(newSealer("010020".padEnd(70, "0"), 0).seal([1]), /not usable/);
        show(found);
    """
    found = device.script(code.replace("KEY", keys.configs[0].encode().hex()))
    assert [keys.open(bytes(it))[0] for _, it in found] == [bytes(plain) for plain, _ in found]
    assert len({bytes(it[7:39]) for _, it in found}) == len(found) == 4 * 53


def test_binary_http_agrees_with_python_and_refuses_what_is_cut_short(device):
    sizes = [0, 63, 64, 16_383, 16_384]
    response = bhttp.BinaryResponse(429, ((b"a", b"x" * 70), (b"retry-after", b"9")), b"").encode()
    code = f"""
        import {{ encodeRequest, parseResponse }} from "./dist/network/bhttp.js";
        const whole = new Uint8Array({list(response)});
        assert.equal(parseResponse(whole).fields.get("retry-after"), "9");
        for (let end = 0; end < whole.length - 2; end++)
          if (end !== 3) assert.throws(() => parseResponse(whole.slice(0, end)), /cut short/);
        assert.throws(() => parseResponse(whole.with(0, 0)), /no response/);
        show({sizes}.map((size) => [...encodeRequest("/p", new Uint8Array(size).fill(7), 1024)]));
    """
    control = b"POST", b"https", AUTHORITY, b"/p"
    requests = (bhttp.BinaryRequest(*control, (), b"\7" * it) for it in sizes)
    expected = [bhttp.padded(request.encode(), 1024) for request in requests]
    assert list(map(bytes, device.script(code))) == expected


def test_an_answer_may_have_indeterminate_lengths_and_informational_responses(device):
    hints, final = b"\x40\x67", b"\x41\xad"  # the statuses 103 and 429
    link, retry = b"\4link\3</>", b"\x0bRetry-After\x019"
    answers = [
        b"\3" + final + retry + b"\0\2ab\1c\0\0",
        b"\3" + hints + link + b"\0" + hints + b"\0" + final + link + retry + b"\0",
        b"\1" + hints + b"\x09" + link + final + b"\x0e" + retry + bytes(40),
    ]
    for answer in map(bhttp.parse_response, answers):
        assert (answer.status, answer.fields[-1]) == (429, (b"retry-after", b"9"))
    code = f"""
        import {{ parseResponse }} from "./dist/network/bhttp.js";
        assert.throws(() => parseResponse(Uint8Array.of(3, 0x40, 0x67, 0)), /cut short/);
        const read = {list(map(list, answers))}.map((it) => parseResponse(new Uint8Array(it)));
        show(read.map((it) => [it.status, it.fields.get("retry-after")]));
    """
    assert device.script(code) == [[429, "9"]] * 3


@pytest.mark.slow
def test_through_nginx_every_upload_has_one_size_and_nothing_of_the_device(device, tmp_path):
    metrics = boolean() + table("wide", type='"string"', epsilon=4, mechanism='"cms"')
    keys = new_keys(tmp_path)
    with ExitStack() as stack:
        tap, relay, _ = chain(stack, tmp_path)
        service = stack.enter_context(Service(tmp_path / "aggregator", metrics, gateway_keys=keys))
        tap.aggregator, service.day = service, date_of(day_of(device.clock()))
        device.install(relay_table(relay.url, keys.configs[0]), metrics)
        events = ("flag", True), ("wide", "a")
        careless = {"NODE_TLS_REJECT_UNAUTHORIZED": "0", "NODE_NO_WARNINGS": "1"}
        untrusting = relayed(device, *events, env=careless)
        assert ("certificate" in untrusting["lastError"], tap.seen) == (True, [])
        status = relayed(device, env={"NODE_EXTRA_CA_CERTS": str(relay.ca_file)})
        assert [service.reports(metric) for metric in service.metrics.values()] == [1, 1]
    assert (status["sent"], status["lastError"], device.collector.seen) == (2, None, [])
    assert "The relay localhost" in status["summary"]
    headers = [
        ("Host", "gateway.example"),
        ("Content-Type", "message/ohttp-req"),
        ("Content-Length", "1079"),
    ]
    assert [it[:3] for it in tap.seen] == [
        (RELAY_ADDRESS, "/.well-known/ohttp-gateway", headers)
    ] * 2
    path = rb"/v1/apps/notes/metrics/\w+/reports\?fingerprint=\w{16}&day=[-\d]{10}&key=\w{32}"
    for *_, body in tap.seen:
        assert re.match(
            b"\0\4POST\5https\x12aggregator.invalid@." + path + b"\0", keys.open(body)[0], re.S
        )


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(body)
        status, content = self.server.answer(body)
        self.send_response_only(status)
        self.send_header("Content-Type", "message/ohttp-res")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(content)


@pytest.mark.slow
def test_only_the_gateways_answer_ends_a_report_and_nothing_goes_direct(device, tmp_path):
    keys = new_keys(tmp_path)

    def inner(status, *fields):
        answer = bhttp.BinaryResponse(status, fields, b"").encode()
        return lambda body: (200, keys.open(body)[1].seal_response(answer))

    with Collector(handler=_Relay) as relay:
        device.install(relay_table(relay.url, keys.configs[0]), digit())
        assert 'pass relay from "deniable/relay"' in device.run(("digit", 3))["lastError"]
        for answer, words in [
            (lambda _: (400, b""), "may not have this manifest's key"),
            (lambda _: (200, b""), "not written by the aggregator"),
            (lambda _: (200, bytes(2**22)), "not written by the aggregator"),
            (lambda _: inner(200)(relay.seen[0]), "not written by the aggregator"),
            (inner(503, (b"retry-after", b"600")), "aggregator answered 503"),
        ]:
            relay.answer = answer
            status = relayed(device)
            assert (words in status["lastError"], len(status["waiting"])) == (True, 1)
        relay.answer = inner(200)
        assert relayed(device)["sent"] == 0
        device.clock.move(seconds=601)
        assert relayed(device)["sent"] == 1
    assert len({body[7:39] for body in relay.seen}) == len(relay.seen) == 6
    assert len({keys.open(body)[0] for body in relay.seen}) == 1
    assert device.collector.seen == []
