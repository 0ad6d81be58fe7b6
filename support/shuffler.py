"""A real shuffler in front of a real aggregator, with a clock that a test can move on."""

import datetime
import json
import os
import secrets
import sys
import time
import urllib.parse

import msgspec

from deniable import randomize
from deniable_aggregator.credentials.gateway_keys import add_key
from deniable_aggregator.shuffler import dummies
from deniable_shared import ohttp
from deniable_shared.manifest import load_manifest, parse_manifest
from deniable_shared.shuffling import protocol
from support.manifests import write_manifest
from support.processes import Server, today
from support.redis import free_port, wait_until

UPLOAD_TOKEN = "an-upload-token-for-the-tests-0123"
ANY_KEY = "010020" + "09" + "00" * 31 + "000400010001"
# The command itself, on a wall clock that is ahead by the seconds in a file.
LAUNCHER = """
import os, pathlib, time
real, ahead = time.time, pathlib.Path(os.environ["CLOCK_AHEAD"])
time.time = lambda: real() + float(ahead.read_text())
from deniable_aggregator.cli import main
main()
"""


def shuffler_table(url="https://shuffler.example/notes", key=ANY_KEY, epsilon=1):
    return f'[shuffler]\nurl = "{url}"\nkey = "{key}"\nepsilon = {epsilon}\n'


def shuffled(metrics, **table):
    """A manifest of the app "notes" with these TOML tables and a shuffler."""
    return parse_manifest(f'version = 1\napp = "notes"\n{metrics}\n{shuffler_table(**table)}')


def sealed(manifest, name, value, segment="", report=None):
    """A device's message, as the specification gives it."""
    shuffler, metric = manifest.shuffler, manifest.metrics[name]
    label = protocol.tag(name, metric.fingerprint, segment)
    plain = protocol.message(label, report or randomize(metric, value), shuffler.message_size)
    return ohttp.seal_request(shuffler.key, plain)[0]


def batch_of(shuffler, sent, **fields):
    """What a shuffler posts for these messages. `fields` replace those of its header."""
    header = {
        "day": today(),
        "name": "a-0",
        "message_size": shuffler.message_size,
        "messages": len(sent),
        "parts": msgspec.to_builtins(dummies.parts_of(shuffler)),
    }
    return json.dumps(header | fields).encode() + b"\n" + b"".join(sent)


class Parties:
    """Both services, as a context manager. An app ships `path`, and `release` sends its reports on.

    With `gateway`, the shuffler delivers to that URL, and no aggregator is started.
    """

    def __init__(self, folder, metrics, epsilon=1, gateway=None, serve=()):
        self.folder, self._ports, self._serve = folder, (free_port(), free_port()), serve
        self._gateway = gateway or f"http://127.0.0.1:{self._ports[1]}"
        self.key = add_key(folder / "gateway.keys").encode().hex()
        self.table = shuffler_table(f"http://127.0.0.1:{self._ports[0]}/notes", self.key, epsilon)
        self.path = write_manifest(folder, f"{metrics}\n{self.table}")
        self.manifest, self.aggregator = load_manifest(self.path), None
        self.move_clock(0)
        self.start_shuffler()
        if gateway is None:
            self.start_aggregator()

    def start_shuffler(self, *options):
        self.shuffler = Server(
            *(self.path, "--port", self._ports[0], "--gateway", self._gateway),
            *("--store", self.folder / "shuffler", *options),
            command=[sys.executable, "-c", LAUNCHER, "shuffle"],
            env={"DENIABLE_UPLOAD_TOKEN": UPLOAD_TOKEN, "CLOCK_AHEAD": str(self.folder / "ahead")},
        )

    def start_aggregator(self, keys="gateway.keys"):
        self.aggregator = Server(
            *(self.path, "--port", self._ports[1], "--store", self.folder / "store"),
            *("--gateway-keys", self.folder / keys, *self._serve),
            env={"DENIABLE_UPLOAD_TOKEN": UPLOAD_TOKEN},
        )

    def send(self, messages, day=None, key=None, manifest=None, headers=None):
        """The status and the JSON body."""
        digest = manifest or self.manifest.shuffler.digest
        query = {"manifest": digest, "day": day or today(), "key": key or secrets.token_hex(16)}
        path = f"/notes?{urllib.parse.urlencode(query)}"
        return self.shuffler.request(path, messages, headers, token=None)

    def move_clock(self, seconds):
        (self.folder / "next").write_text(str(seconds))
        os.replace(self.folder / "next", self.folder / "ahead")

    def end_day(self, days_later=0, day=None):
        """Move the shuffler's clock to just after one of the day's releases."""
        start = datetime.datetime.fromisoformat(f"{day or today()}T02:00:01Z")
        self.move_clock(start.timestamp() + (days_later + 1) * 86_400 - time.time())

    def delivered(self):
        return self.shuffler.log().count("was delivered")

    def release(self, batches=1):
        """Release all that waits, and return once the aggregator has this many more batches."""
        goal = self.delivered() + batches
        self.end_day(days_later=63)
        wait_until(lambda: self.delivered() >= goal, "the batches are delivered")
        self.move_clock(0)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for server in filter(None, (self.shuffler, self.aggregator)):
            server.__exit__()
