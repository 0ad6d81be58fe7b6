"""A device on which an app runs under Node."""

import json
import os
import subprocess
import time

from support.javascript import node, resolved
from tests.sdk.support import LONG, boolean, finish


class NodeDevice:
    def __init__(self, folder, package, collector, clock):
        self.folder, self.package, self.collector, self.clock = folder, package, collector, clock
        self.state = folder / "state/notes"
        collector.clock = clock
        self.install(boolean())

    def install(self, *metrics):
        self.manifest = resolved("".join(metrics))

    def start(self, code, env=None, pass_fds=(), **options):
        """A process in which `make()` gives a client, and `show` prints JSON."""
        usual = {"url": self.collector.url, "consent": True, "stateDir": str(self.state.parent)}
        options = {**usual, "exitTimeout": LONG, **options}
        prelude = f"""
            import assert from "node:assert/strict";
            import {{ Client }} from "deniable";
            const trueNow = Date.now;
            let shift = {round(1000 * (self.clock() - time.time()))};
            Date.now = () => trueNow() + shift;
            const manifest = {json.dumps(self.manifest)};
            const make = (more) => new Client(manifest, {{ ...{json.dumps(options)}, ...more }});
            const show = (data) => console.log(JSON.stringify(data));
        """
        return subprocess.Popen(
            [node(), "--input-type=module", "--eval", prelude + code],
            env={**os.environ, "https_proxy": "", "no_proxy": "", **(env or {})},
            cwd=self.package,
            pass_fds=pass_fds,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    def script(self, code, env=None, **options):
        """What it showed. It must end well, and say nothing on stderr."""
        return json.loads(finish(self.start(code, env, **options)) or "null")

    def run(self, *events, env=None, before="", **options):
        """One run of the app, which records (metric, value) pairs and flushes. Its last status."""
        code = f"""
            {before};
            const client = make();
            for (const event of {json.dumps(events)}) client.record(...event);
            await client.flush({LONG});
            show(await client.status());
        """
        return self.script(code, env, **options)

    def stored(self):
        """All the text in the app's folder."""
        return "".join(path.read_text() for path in self.state.rglob("*") if path.is_file())

    def received(self, metric=None):
        """The bodies that were sent, each key once, joined."""
        uploads = {seen.query["key"]: seen for seen in self.collector.seen}.values()
        return b"".join(seen.body for seen in uploads if metric in (None, seen.metric))
