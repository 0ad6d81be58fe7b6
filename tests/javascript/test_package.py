"""What `npm pack` gives, installed outside the checkout."""

import gzip
import json
import re
import subprocess

import pytest

from support.javascript import SOURCE, TOOLS, node, resolved
from support.outside import program
from tests.sdk.support import boolean, digit, table
from tests.test_docs import ROOT, blocks

TYPED = """
import { Client, randomize, type Status } from "deniable";
import { relay } from "deniable/relay";
import { FakeClient } from "deniable/testing";
import { track } from "deniable/web";
import manifest from "./telemetry.json" with { type: "json" };

const telemetry: Client<typeof manifest> = new FakeClient(manifest, { relay });
track(telemetry);
telemetry.record("flag", true);
telemetry.record("digit", 4);
telemetry.record("did");
telemetry.record("flag"); // wrong
telemetry.record("took", 1.5);
telemetry.record("machine", { os: "a", arch: "b" });
telemetry.record("used", new Set(["a"]));
telemetry.record("path", ["a", "b"]);
telemetry.record("place", [48.9, 2.4]);
telemetry.record("mean", new Float32Array(3));
telemetry.record("used", "a"); // wrong
telemetry.record("place", [48.9]); // wrong
telemetry.record("flga", true); // wrong
telemetry.record("took", "long"); // wrong
telemetry.record("machine", { os: "a" }); // wrong
const status: Status = await telemetry.status();
(await telemetry.status()).metrics.flga; // wrong
await randomize(manifest, "flga", true); // wrong
new Client(manifest, { concent: true }); // wrong
"""
PUBLIC = {
    ".": "Client randomize",
    "./browser": "Client randomize",
    "./relay": "relay",
    "./testing": "FakeClient",
    "./web": "track",
    "types": "Manifest MetricName Options Status Storage Value",
    "Client": "record flush setConsent onConsent status close",
    "FakeClient": "record flush setConsent onConsent status close recorded clear",
    "options": "url consent segment strict allowHttp exitTimeout relay storage stateDir skipCi",
    "status": """app consent reason forced outdated problem lastError summary notice day installAge
        epsilonToday epsilonLeft metrics sent dropped waiting""",
    "metric": "reportsToday reportsLeft epsilonToday epsilonLifetime epsilonLifetimeLeft",
    "waiting": "metric day reports path key body sealed due",
}
BROWSER = table("browser", type='"category"', values=["Firefox"], epsilon=1)
METRICS = [
    boolean(),
    digit(),
    table("did", type='"event"', epsilon=1),
    table("used", type='"set"', values=["a", "b"], max_items=2, epsilon=1),
    table("path", type='"hierarchy"', levels=["a", "b"], epsilon=1),
    table("place", type='"location"', precision=2, epsilon=1),
    table("mean", type='"vector"', size=3, norm=1, epsilon=1),
    table("took", type='"number"', min=0, max=9, epsilon=1),
    table("machine", type='"table"', fields='{ os = ["a", "b"], arch = ["a", "b"] }', epsilon=1),
]


@pytest.fixture(scope="module")
def app(tarball, tmp_path_factory):
    return installed_in(tmp_path_factory.mktemp("app"), tarball, "module")


def installed_in(folder, tarball, kind):
    (folder / "package.json").write_text(json.dumps({"type": kind}))
    (folder / "telemetry.json").write_text(json.dumps(resolved("".join(METRICS))))
    install = [program("npm", "npm"), "install", "--silent", "--offline", tarball]
    subprocess.run(install, cwd=folder, check=True)
    return folder


def run(app, code):
    command = [node(), "--input-type=module", "--eval", code]
    return subprocess.check_output(command, cwd=app, text=True).strip()


@pytest.mark.slow
def test_it_runs_with_no_other_package(app):
    code = """
        import { readFileSync } from "node:fs";
        import { randomize } from "deniable";
        console.log(await randomize(JSON.parse(readFileSync("telemetry.json")), "digit", "7"));
    """
    assert run(app, code) == "Uint8Array(1) [ 7 ]"
    assert [path.name for path in (app / "node_modules").glob("[!.]*")] == ["deniable"]


def test_importing_it_does_nothing(app):
    code = """
        const state = () => JSON.stringify([Object.keys(globalThis), process.eventNames()]);
        for (const name of ["setTimeout", "fetch", "indexedDB", "document", "navigator", "crypto"])
          Object.defineProperty(globalThis, name, { get() { throw Error(name) } });
        const before = state();
        await import("deniable/browser");
        await import("deniable");
        console.log(state() === before);
    """
    assert run(app, code) == "true"


@pytest.mark.slow
def test_a_misspelt_metric_is_a_type_error(app):
    (app / "typed.ts").write_text(TYPED)
    options = ["--strict", "--noEmit", "--module", "nodenext", "--resolveJsonModule"]
    said = subprocess.run([TOOLS / "tsc", *options, "typed.ts"], cwd=app, capture_output=True)
    wrong = [f"typed.ts({at}" for at, line in enumerate(TYPED.split("\n"), 1) if "wrong" in line]
    assert re.findall(r"^(\S+\(\d+)", said.stdout.decode(), re.M) == wrong, said.stdout


def test_the_public_names_are_these_for_good(app):
    """Add to them, and never take one away."""
    installed = app / "node_modules/deniable"
    entries = json.loads((installed / "package.json").read_text())["exports"]
    del entries["./package.json"]
    code = f"""
        import {{ readFileSync }} from "node:fs";
        const members = (it) => Object.getPrototypeOf(it)
          ? [...Object.getOwnPropertyNames(it), ...members(Object.getPrototypeOf(it))] : [];
        const names = {{}};
        for (const entry of {list(entries)})
          names[entry] = Object.keys(await import("deniable" + entry.slice(1)));
        const manifest = JSON.parse(readFileSync("telemetry.json"));
        const {{ Client }} = await import("deniable");
        names.Client = members(new Client(manifest, {{ url: "http://localhost", stateDir: "." }}));
        const fake = new (await import("deniable/testing")).FakeClient(manifest);
        fake.record("flag", true);
        const status = await fake.status();
        names.FakeClient = members(fake);
        names.status = Object.keys(status);
        names.metric = Object.keys(status.metrics.flag);
        names.waiting = Object.keys(status.waiting[0]);
        console.log(JSON.stringify(names));
    """
    # Only that entry needs it.
    (app / "node_modules/web-vitals").symlink_to(SOURCE / "node_modules/web-vitals")
    try:
        found = json.loads(run(app, code))
    finally:
        (app / "node_modules/web-vitals").unlink()
    types = re.findall(r"export type \{ (.*) \}", (installed / "dist/browser.d.ts").read_text())
    found["types"] = ", ".join(types).split(", ")
    found["options"] = re.findall(
        r"^ +(\w+)\?:", (installed / "dist/options.d.ts").read_text(), re.M
    )
    assert {key: set(names) - {"constructor"} for key, names in found.items()} == {
        key: set(names.split()) for key, names in PUBLIC.items()
    }


def test_the_bundle_of_a_page_stays_small_and_plain(app):
    command = [TOOLS / "esbuild", "--bundle", "--minify", "--format=esm"]
    bundle = subprocess.check_output(command, input=b'export { Client } from "deniable"', cwd=app)
    assert len(gzip.compress(bundle)) < 20_000
    assert not re.search(
        rb"\beval\b|\bFunction\(|Math\.random|node:|ohttp-req|layout-shift", bundle
    )


def test_the_guide_shows_the_example_that_the_browsers_run():
    for language, name in [("html", "index.html"), ("js", "app.js")]:
        for shown in blocks(ROOT / "docs/guides/web-app.md", language):
            assert shown in (ROOT / "examples/web" / name).read_text("utf-8")


def test_the_examples_of_the_reference_work(package, collector, tmp_path):
    (package / "telemetry.json").write_text(json.dumps(resolved(BROWSER)))
    code = "\n".join(blocks(ROOT / "docs/reference/javascript.md", "js"))
    code = code.replace('"https://telemetry.example.com"', f"{collector.url!r}, ...mine")
    code = code.replace("{ relay });", f"{{ relay, url: {collector.url!r}, ...mine }});")
    mine = f"const askUser = async () => true, mine = {{ stateDir: {str(tmp_path)!r} }};"
    assert run(package, mine + code) == "[ 'Firefox' ]"
    assert [seen.metric for seen in collector.seen] == ["browser"]
