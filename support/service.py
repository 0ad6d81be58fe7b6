"""The real service on loopback, in a thread, so that a test can move its clock and its limits."""

import asyncio
import datetime
import http.client
import json
import secrets
import socket
import threading
from contextlib import closing
from typing import NamedTuple

import uvloop
from prometheus_client.parser import text_string_to_metric_families

import deniable
from deniable_aggregator.engine.settings import Settings
from deniable_aggregator.service.app import make_app
from deniable_aggregator.service.context import CONTEXT
from deniable_aggregator.service.http.server import listen, serving
from deniable_aggregator.storage import open_store
from support.manifests import write_manifest
from support.processes import TOKEN
from support.redis import wait_until

READ, UPLOAD, PUBLISH = (f"{right}-token-0123456789" for right in ("read", "upload", "publish"))
TODAY = datetime.date(2030, 6, 15)
METRICS = """
[metrics.browser]
type = "category"
values = ["Chrome", "Safari", "Firefox"]
mechanism = "rr"
epsilon = 2
reports_per_day = 2
segments = ["beta"]

[metrics.word]
type = "string"
epsilon = 4

[metrics.emoji]
type = "string"
epsilon = 4
mechanism = "cms"
parameters = { rows = 300, width = 20 }
"""


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def problem(self, status):
        """The cause that it names, once it is seen to be a problem document with this status."""
        assert self.status == status, self.body
        assert self.headers["Content-Type"] == "application/problem+json"
        assert self.json["status"] == status
        # Python 3.13 took up the new name of 413, which the proxy uses too.
        renamed = {413: "Content Too Large"}.get(status)
        assert self.json["title"] in (http.HTTPStatus(status).phrase, renamed)
        assert "\n" not in self.json["detail"]
        return self.json["detail"]


def read_answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Answer(response.status, response.headers, response.read())


class Caller:
    """Requests to a port on loopback, exactly as given, from any loopback address."""

    def __init__(self, port, day):
        self.port, self.day = port, day

    def connect(self, source="127.0.0.1"):
        return socket.create_connection(("127.0.0.1", self.port), 60, (source, 0))

    def raw(self, data, source="127.0.0.1"):
        with self.connect(source) as connection:
            connection.sendall(data)
            return read_answer(connection)

    def call(self, method, path, body=None, headers=None, token=None, source="127.0.0.1"):
        headers = {"Authorization": token and f"Bearer {token}", **(headers or {})}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.sock = self.connect(source)
            connection.request(method, path, body, {k: v for k, v in headers.items() if v})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def path(self, metric, **query):
        query = {"fingerprint": metric.fingerprint, "day": self.day, **query}
        pairs = "&".join(f"{name}={value}" for name, value in query.items() if value is not None)
        return f"/v1/apps/{metric.app}/metrics/{metric.name}/reports?{pairs}"

    def upload(self, metric, body, headers=None, token=None, source="127.0.0.1", **query):
        """A dict `body` is sent as JSON, and an iterator in chunks."""
        kind = "application/json" if isinstance(body, dict) else "application/octet-stream"
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {
            "Content-Type": kind,
            "Idempotency-Key": secrets.token_hex(16),
            **(headers or {}),
        }
        return self.call("POST", self.path(metric, **query), body, headers, token, source)

    def head(self, metric, *lines):
        """An upload's request line and headers, for a test that sends the body its own way."""
        first = f"POST {self.path(metric)} HTTP/1.1"
        usual = ("Host: test", f"Idempotency-Key: {secrets.token_hex(16)}")
        return "\r\n".join([first, *usual, *lines, "", ""]).encode()

    def estimate(self, metric, query="", token=TOKEN):
        path = f"/v1/apps/{metric.app}/metrics/{metric.name}/estimate?{query}"
        return self.call(
            "GET", path + ("&candidate=a" if metric.type == "string" else ""), token=token
        )

    def reports(self, metric):
        return self.estimate(metric, f"fingerprint={metric.fingerprint}").json["reports"]

    def sample(self, name, **labels):
        """The sum of the Prometheus samples that have this name and these labels."""
        text = self.call("GET", "/metrics", token=TOKEN).body.decode()
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"deniable_{name}" and labels.items() <= sample.labels.items()
        )


class _AnyDate:
    def __contains__(self, date):
        return True


class Service(Caller):
    def __init__(self, folder, metrics=METRICS, store=None, day=TODAY, **settings):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.metrics = self.declare(metrics)
        self.store = open_store(store or str(folder / "store"))
        tokens = {"read_token": READ, "upload_token": UPLOAD, "publish_token": PUBLISH}
        self._day = day
        settings.setdefault("confirmed_dates", _AnyDate())  # so that a test can skip days
        settings = Settings(TOKEN, today=lambda: self.day, **tokens, **settings)
        try:
            app = make_app([self.manifest], self.store, settings)
        except BaseException:
            self.store.close()
            raise
        self.context, self.routes = app[CONTEXT], app.router.routes()
        sockets = listen("127.0.0.1", 0)
        super().__init__(sockets[0].getsockname()[1], day)
        self._stop, started = asyncio.Event(), threading.Event()

        async def serve():
            self._loop = asyncio.get_running_loop()
            async with serving(app, sockets):
                started.set()
                await self._stop.wait()

        self._thread = threading.Thread(target=uvloop.run, args=[serve()])
        self._thread.start()
        assert started.wait(60)

    @property
    def day(self):
        """Its date. Retention then catches up in the background, so wait for what it deletes."""
        return self._day

    @day.setter
    def day(self, day):
        if day != self._day:  # a store that has seen no date yet would infer another policy
            wait_until(lambda: self.store.read_record("retention"), "the store has seen today")
        self._day = day

    def declare(self, metrics):
        """Write the manifest, without reloading it."""
        self.manifest = write_manifest(self.folder, metrics)
        return deniable.load_manifest(self.manifest).metrics

    def redeclare(self, metrics):
        declared = self.declare(metrics)
        self.context.catalogue.reload()
        return declared

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self.store.close()
