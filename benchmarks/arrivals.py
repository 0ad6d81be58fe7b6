"""What an upload costs at the rates that devices really arrive at, beside another checkout.

    python -m benchmarks.arrivals [--against CHECKOUT] [--rate 200] [--digests 30000000]

Needs Linux and redis-server, and wrk for --digests. Uploads of five string metrics arrive at
random, each on an idle connection, whether or not earlier ones have been answered. Processor time
and bytes written to the disk are those of the aggregator and of Redis together. With --digests it
measures the saturated rate instead, on an empty store and on one with that many digests for today.
Use a quiet machine: on a busy one uploads queue up, and so every checkout commits large batches.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

import deniable
from benchmarks.uploads import counted, cpu_seconds, hammer, peak_megabytes
from support.manifests import write_manifest
from support.processes import Server, today
from support.redis import RedisServer

METRICS = "".join(f'[metrics.word{n}]\ntype = "string"\nepsilon = 4\n' for n in range(5))
CONNECTIONS = 512
# It runs in each checkout, whose stores differ.
FILL = """
import os, sys
from deniable_aggregator.storage import open_store
from deniable_aggregator.storage.store import Digests
import numpy as np
digests = np.sort(np.frombuffer(os.urandom(10 * int(sys.argv[3])), "S10")).tobytes()
if "digest_days" in dir(store := open_store(sys.argv[1], "restore")):
    digests = os.urandom(len(digests))  # as they arrive; an index is quicker to fill in order
starts = range(0, len(digests), 10**6)
store.restore(Digests(sys.argv[2], digests[at : at + 10**6]) for at in starts)
store.close()
if "digest_days" in dir(store):  # so that today is not taken for a day of an earlier release
    (store := open_store(sys.argv[1])).swap_record("inherited", None, b'{"days": []}')
    store.close()
"""


def environment(checkout):
    sides = (str(Path(checkout, side)) for side in ("shared", "client", "aggregator"))
    return {"PYTHONPATH": os.pathsep.join(sides)}


def bytes_written(*processes):
    texts = (Path(f"/proc/{each.pid}/io").read_text() for each in processes)
    return sum(int(re.search(r"^write_bytes: (\d+)", text, re.M)[1]) for text in texts)


class Device(asyncio.Protocol):
    def __init__(self, idle, waits):
        self._idle, self._waits, self._heard = idle, waits, b""

    def connection_made(self, transport):
        self.transport = transport
        self._idle.append(self)

    def send(self, request):
        self._sent = time.monotonic()
        self.transport.write(request)

    def data_received(self, data):
        self._heard += data
        if self._heard.endswith(b"}"):
            self._waits.append(time.monotonic() - self._sent if b" 200 " in self._heard else None)
            self._heard = b""
            self._idle.append(self)


async def arrive(url, metrics, rate, seconds):
    """How long each upload waited for its answer."""
    loop, idle, waits, address = asyncio.get_running_loop(), [], [], urlsplit(url)
    for _ in range(CONNECTIONS):
        await loop.create_connection(lambda: Device(idle, waits), address.hostname, address.port)
    requests = [
        f"POST /v1/apps/{it.app}/metrics/{it.name}/reports?fingerprint={it.fingerprint}"
        f"&day={today()} HTTP/1.1\r\nHost: a\r\nContent-Length: {it.report_size}\r\n"
        "Idempotency-Key: ".encode()
        for it in metrics
    ]
    reports = [deniable.randomize(metrics[0], f"value {n}") for n in range(2000)]
    due = time.monotonic()
    for _ in range(count := rate * seconds):
        due += random.expovariate(rate)
        time.sleep(max(0, min(due - time.monotonic(), 0.001)))  # a timer is too coarse
        await asyncio.sleep(max(0, due - time.monotonic()))
        while not idle:
            await asyncio.sleep(0.001)
        key = os.urandom(16).hex().encode()
        idle.pop(0).send(random.choice(requests) + key + b"\r\n\r\n" + random.choice(reports))
    while len(waits) < count:
        await asyncio.sleep(0.01)
    for device in idle:
        device.transport.close()
    if None in waits:
        raise RuntimeError("an upload failed")
    return waits


class Bench:
    def __init__(self, stack, checkout, store, digests=0):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        manifest, location = write_manifest(self.folder, METRICS), self.folder / "store"
        self.metrics = list(deniable.load_manifest(manifest).metrics.values())
        self.processes, self.runs, self.sent, env = [], [], 0, environment(checkout)
        if store == "redis":
            redis = stack.enter_context(RedisServer(location))
            location, self.processes = redis.url, [redis.process]
        if digests:
            command = [sys.executable, "-c", FILL, location, today(), str(digests)]
            subprocess.run(command, env=os.environ | env, check=True)
        start = time.monotonic()
        arguments = (manifest, "--store", location, "--rate-limit", 10**12)
        self.server = stack.enter_context(Server(*arguments, env=env))
        self.start_seconds = time.monotonic() - start
        self.processes.append(self.server.process)

    def at_rate(self, rate, seconds):
        cpu, written = cpu_seconds(*self.processes), bytes_written(*self.processes)
        waits = uvloop.run(arrive(self.server.url, self.metrics, rate, seconds))
        self.sent += len(waits)
        self.runs.append(
            {
                "us of processor time": 1e6 * (cpu_seconds(*self.processes) - cpu) / len(waits),
                "bytes written": (bytes_written(*self.processes) - written) / len(waits),
                "ms of waiting, median": 1e3 * statistics.median(waits),
            }
        )

    def saturated(self, seconds):
        server, written = self.server, bytes_written(*self.processes)
        sent, rate, cpu = hammer(self.folder, server.url, server.process, self.metrics[0], seconds)
        self.sent += sent
        self.runs.append(
            {
                "uploads a second": rate,
                "us of the aggregator's processor time": cpu,
                "bytes written": (bytes_written(*self.processes) - written) / sent,
                "MB of memory": peak_megabytes(server.process),
                "s to start": self.start_seconds,
            }
        )

    def result(self):
        if sum(counted(self.server, metric) for metric in self.metrics) < self.sent:
            raise RuntimeError("not all that was acknowledged is counted")
        medians = {name: statistics.median(run[name] for run in self.runs) for name in self.runs[0]}
        return ", ".join(f"{figure:,.0f} {name}" for name, figure in medians.items())


def compare(title, settings, run, rounds):
    with ExitStack() as stack:
        benches = {name: Bench(stack, *each) for name, each in settings.items()}
        for _ in range(rounds):  # in turns, so that all meet the same neighbours
            for bench in benches.values():
                run(bench)
        for name, bench in benches.items():
            print(f"{title}, {name}: {bench.result()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--against", type=Path, help="another checkout, to measure in turns")
    parser.add_argument("--rate", type=int, action="append", help="default: 200 and 2000")
    parser.add_argument("--store", choices=["sqlite", "redis"], action="append")
    parser.add_argument("--digests", type=int, help="measure saturation, with this many stored")
    parser.add_argument("--seconds", type=int, default=10, help="the length of each run")
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    options = parser.parse_args()
    seconds, checkouts = options.seconds, {"this": Path(__file__).resolve().parents[1]}
    if options.against:
        checkouts["the other"] = options.against
    for store in options.store or ["sqlite", "redis"]:
        if options.digests is not None:
            settings = {
                f"{name}, {digests:,} digests": (checkout, store, digests)
                for name, checkout in checkouts.items()
                for digests in sorted({0, options.digests})
            }
            compare(
                f"{store}, saturated", settings, lambda it: it.saturated(seconds), options.rounds
            )
            continue
        settings = {name: (checkout, store) for name, checkout in checkouts.items()}
        for rate in options.rate or [200, 2000]:
            title = f"{store}, {rate:,} a second"
            compare(
                title, settings, lambda it, rate=rate: it.at_rate(rate, seconds), options.rounds
            )


if __name__ == "__main__":
    main()
