"""The packed file under the tools that apps are built and tested with, each as it comes."""

import json
import os
import subprocess

import pytest

from support.javascript import SOURCE, TOOLS, node
from tests.javascript.test_package import installed_in

pytestmark = [pytest.mark.slow, pytest.mark.long]

# Uses every type, and so every path from a value to an upload. It expects `manifest` and `assert`.
EXERCISE = """
const EVENTS = {
  flag: true, digit: 4, used: ["a"], path: ["é", "🎉"], place: [48.9, 2.4], mean: [0, 1, 0],
  took: 1.5, machine: { os: "a", arch: "b" },
};
async function exercise(client, wait = () => {}) {
  for (const [metric, value] of Object.entries(EVENTS)) client.record(metric, value);
  await wait();
  assert.equal(await client.flush(60), true);
  const { sent, problem, epsilonToday, notice } = await client.status();
  assert.deepEqual([sent, problem], [8, null]);
  assert.ok(epsilonToday >= 8 && notice.includes("flag"));
  await client.close();
}
"""
REQUIRED = f"""
const assert = require("node:assert/strict");
const {{ Client }} = require("deniable");
const {{ relay }} = require("deniable/relay");
const {{ FakeClient }} = require("deniable/testing");
const manifest = require("./telemetry.json");
{EXERCISE}
"""
TYPED = """
import { Client, type Status } from "deniable";
import { randomize } from "deniable/browser";
import { relay } from "deniable/relay";
import { FakeClient } from "deniable/testing";
import manifest = require("./telemetry.json");

const telemetry: Client<typeof manifest> = new FakeClient(manifest, { relay });
const status: Promise<Status> = telemetry.status();
randomize(manifest, "flag", true);
// @ts-expect-error
telemetry.record("flga", true);
"""


@pytest.fixture(scope="module")
def app(tarball, tmp_path_factory):
    return installed_in(tmp_path_factory.mktemp("commonjs"), tarball, "commonjs")


def passes(folder, *command):
    env = {**os.environ, "NO_COLOR": "1"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_publint_finds_nothing(tarball):
    passes(tarball.parent, TOOLS / "publint", "--strict", tarball)


def test_the_types_are_right_under_every_resolution(tarball):
    said = passes(tarball.parent, TOOLS / "attw", "--no-definitely-typed", tarball)
    assert "No problems found" in said


def test_a_commonjs_program_compiles(app):
    """TypeScript 7 has dropped `node10`, so that takes the compiler that attw brings."""
    (app / "typed.ts").write_text(TYPED)
    find = 'require.resolve("typescript/bin/tsc", { paths: [process.argv[1]] })'
    older = passes(app, node(), "--print", find, SOURCE / "node_modules/@arethetypeswrong/core")
    options = ["--strict", "--noEmit", "--target", "es2022", "--resolveJsonModule", "typed.ts"]
    passes(app, TOOLS / "tsc", "--module", "node16", *options)
    passes(app, TOOLS / "tsc", "--module", "preserve", "--moduleResolution", "bundler", *options)
    options += ["--module", "commonjs", "--moduleResolution", "node10", "--skipDefaultLibCheck"]
    passes(app, node(), older.strip(), *options)


def test_require_works_where_node_cannot_require_a_module(tarball, collector, tmp_path):
    installed_in(tmp_path, tarball, "commonjs")
    code = f"""{REQUIRED}
        exercise(new Client(manifest, {{ url: "{collector.url}", consent: true, stateDir: "." }}));
        const key = "010020".padEnd(70, "31");
        const route = {{ url: "https://relay.invalid", key, upload_size: 1024 }};
        relay(route, async (_, sealed) => Promise.reject(sealed.length))("/", new Uint8Array(1))
          .catch(console.log);
    """
    older = '"require_module" in process.features ? "--no-experimental-require-module" : "--"'
    (tmp_path / "app.js").write_text(code)
    flag = passes(tmp_path, node(), "--print", older).strip()
    assert passes(tmp_path, node(), flag, "app.js") == "1079\n"
    assert len(collector.seen) == 8


def test_jest_with_and_without_jsdom(app, collector):
    fake = """
        test("the fake client", () => exercise(new FakeClient(manifest, { relay })));
        test("fake timers", async () => {
          jest.useFakeTimers();
          await exercise(new FakeClient(manifest), () => jest.runAllTimersAsync());
          jest.useRealTimers();
        });
    """
    make = f'new Client(manifest, {{ url: "{collector.url}", consent: true, stateDir: "." }})'
    in_node = f'test("the client", () => exercise({make}), 60_000);'
    in_page = f"""
        test("the client says that jsdom has no storage", async () => {{
          const client = {make};
          client.record("flag", true);
          expect((await client.status()).problem).toMatch(/indexedDB/i);
          await client.close();
        }});
    """
    # Jest's arrays belong to another realm than those of `assert`, so the comparison is loose.
    common = REQUIRED.replace("node:assert/strict", "node:assert") + fake
    (app / "node.test.js").write_text(common + in_node)
    (app / "page.test.js").write_text("/** @jest-environment jsdom */" + common + in_page)
    said = passes(app, TOOLS / "jest", "--runInBand", "--cacheDirectory", app / "cache")
    assert "6 passed, 6 total" in said
    assert len(collector.seen) == 8


def test_vitest_runs_out_of_fake_timers(app):
    (app / "timers.spec.mjs").write_text(f"""
        import assert from "node:assert/strict";
        import {{ FakeClient }} from "deniable/testing";
        import manifest from "./telemetry.json";
        {EXERCISE}
        test("fake timers", async () => {{
          vi.useFakeTimers();
          await exercise(new FakeClient(manifest), () => vi.runAllTimersAsync());
        }});
    """)
    try:
        assert "1 passed" in passes(app, TOOLS / "vitest", "run", "--globals", "timers.spec")
    finally:
        (app / "timers.spec.mjs").unlink()


def test_babel_with_no_targets(app):
    """It then writes ES5, in which `**` becomes `Math.pow`, which takes no BigInt."""
    entry = 'export { FakeClient } from "deniable/testing"'
    bundle = [TOOLS / "esbuild", "--bundle", "--format=esm", "--outfile=bundle.mjs"]
    subprocess.run([*bundle, "--log-level=error"], input=entry, text=True, cwd=app, check=True)
    code = f"""
        const tool = (name) => require({json.dumps(str(SOURCE))} + "/node_modules/@babel/" + name);
        const presets = [tool("preset-env")];
        const {{ code }} = tool("core").transformFileSync("bundle.mjs", {{ presets }});
        require("node:fs").writeFileSync("es5.js", code);
        const assert = require("node:assert/strict"), manifest = require("./telemetry.json");
        {EXERCISE}
        exercise(new (require("./es5.js").FakeClient)(manifest)).then(() => console.log("done"));
    """
    assert passes(app, node(), "--eval", code) == "done\n"
    # For the lines that this did not run, the compiler finds each such power.
    command = [TOOLS / "tsc", "--noEmit", "--target", "es2015"]
    said = subprocess.run(command, cwd=SOURCE, capture_output=True, text=True).stdout
    assert "TS2737" in said, "BigInt literals show that it checks for that target"
    assert [line for line in said.splitlines() if "TS2791" in line] == []
