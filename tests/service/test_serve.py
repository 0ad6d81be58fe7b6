"""`deniable serve` as a process: starting, refusing to start, signals and workers."""

import http.client
import os
import pty
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

import deniable
from deniable_aggregator.cli import serve
from deniable_aggregator.mechanisms import estimator_for
from deniable_aggregator.storage import open_store
from deniable_aggregator.storage.reading import read_counters
from deniable_shared.errors import InputError
from support.manifests import write_manifest
from support.processes import COMMAND, TOKEN, Server, run, today
from support.redis import RedisServer, free_port, wait_until
from support.service import METRICS, READ, Caller, read_answer

pytestmark = pytest.mark.slow

ADDED = METRICS + '[metrics.added]\ntype = "boolean"\nepsilon = 1\n'


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path, METRICS)


def metric_of(manifest, name):
    return deniable.load_manifest(manifest).metrics[name]


def caller_of(server):
    return Caller(int(server.url.rpartition(":")[2]), today())


def refuses_connections(caller):
    try:
        caller.connect().close()
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--workers", 2], "needs Redis"),
        (["--store", "redis://127.0.0.1:{port}"], "set DENIABLE_TOKEN"),
        ([], "address already in use"),
        (["--retention-days", 3], "below --late-days"),
        (["--trusted-proxy", "10.0.0.0/8,nginx"], "'nginx' is not an address"),
        (["{manifest}"], "app 'notes' is also in"),
        (["absent.toml"], "absent.toml: cannot be read"),
    ],
)
def test_a_mistake_is_named_before_a_store_is_made(tmp_path, manifest, arguments, cause):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        usual = [manifest, "--port", port, "--store", tmp_path / "store"]
        given = [str(each).format(port=port, manifest=manifest) for each in usual + arguments]
        with pytest.raises(InputError, match=cause):
            serve.command.main(given, standalone_mode=False)
    assert not (tmp_path / "store").exists()


def test_a_redis_that_is_down_gets_one_line_without_its_password(manifest):
    store = f"redis://:hunter2@127.0.0.1:{free_port()}"
    result = run("serve", manifest, "--port", 0, "--store", store, timeout=60)
    assert result.returncode in (1, 2)
    assert result.stderr.count("\n") == 1
    assert "hunter2" not in result.stderr


def test_the_sign_in_link_has_the_token_on_a_terminal_and_not_in_a_log(tmp_path, manifest):
    store = tmp_path / "store"
    env = {"DENIABLE_TOKEN": "", "DENIABLE_READ_TOKEN": READ}
    with Server(manifest, "--store", store, env=env) as server:
        token = (store / "token").read_text().strip()
        statuses = [
            caller_of(server).call("GET", "/metrics", token=each).status
            for each in (token, READ, TOKEN)
        ]
        assert statuses == [200, 200, 401]
        assert token not in server.log()
        assert str(store / "token") in server.log()
        second = run("serve", manifest, "--port", 0, "--store", store, timeout=60)
        assert (second.returncode, second.stderr.count("\n")) == (2, 1)
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "serve", manifest, "--port", "0", "--store", store], stderr=theirs
    )
    os.close(theirs)
    try:
        with open(ours) as terminal:
            url = next(line for line in terminal if line.startswith("Listening")).split()[-1]
            assert terminal.readline() == f"Dashboard: {url}/#token={token}\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
    finally:
        process.kill()


def test_sighup_reloads_and_sigterm_finishes_an_upload_that_has_begun(tmp_path, manifest):
    browser, store = metric_of(manifest, "browser"), tmp_path / "store"
    with Server(manifest, "--store", store) as server:
        caller = caller_of(server)
        manifest.write_text("version = ")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "not valid TOML" in server.log(), "the reload fails")
        assert caller.upload(browser, b"\0").status == 200
        assert caller.sample("failures_total", task="reload") == 1
        added = metric_of(write_manifest(tmp_path, ADDED), "added")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: caller.upload(added, b"\0").status == 200, "the reload works")
        with caller.connect() as slow, caller.connect():  # an idle one must not hold it up
            slow.sendall(caller.head(browser, "Content-Length: 2", "Expect: 100-continue"))
            assert b"100 Continue" in slow.recv(100)
            server.process.terminate()
            wait_until(lambda: refuses_connections(caller), "it stops listening")
            slow.sendall(b"\0\1")
            assert read_answer(slow).json == {"accepted": 2, "duplicate": False}
            assert server.process.wait(60) == 0
    with closing(open_store(str(store))) as opened:
        assert opened.backlog_bytes() == 0
        series = opened.series("notes", "browser")
        assert read_counters(opened, estimator_for(browser.mechanism), series)[0].reports == 3


def workers_of(server):
    return dict(re.findall(r"worker (\d+) is process (\d+)", server.log()))


def test_workers_share_their_counts_and_limits_and_are_replaced(tmp_path, manifest):
    with (
        RedisServer(tmp_path / "redis") as redis,
        Server(manifest, "--store", redis.url, "--workers", 2, "--rate-limit", 20) as server,
    ):
        caller, browser = caller_of(server), metric_of(manifest, "browser")
        added = metric_of(write_manifest(tmp_path, ADDED), "added")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.log().count("reloaded the manifests") == 2, "both reload")
        statuses = []
        for pid in map(int, workers_of(server).values()):
            os.kill(pid, signal.SIGSTOP)  # so that each in turn must answer
            try:
                statuses += [caller.upload(browser, b"\0").status for _ in range(15)]
                assert caller.sample("reports_total") == statuses.count(200)
            finally:
                os.kill(pid, signal.SIGCONT)
        assert statuses[:20] == [200] * 20
        assert statuses[-1] == 429
        manifest.write_text("version = ")  # their successors must not need the file
        for pid in workers_of(server).values():
            os.kill(int(pid), signal.SIGKILL)
        wait_until(lambda: server.log().count("is process") == 4, "both are replaced")
        assert caller.upload(added, b"\0", token=TOKEN).status == 200
        assert caller.sample("reports_total") == statuses.count(200) + 1
        wait_until(lambda: not caller.sample("backlog_bytes"), "folding goes on")
        server.kill()
        wait_until(lambda: refuses_connections(caller), "orphaned workers stop")


def test_stopping_workers_under_load_loses_no_acknowledged_upload(tmp_path, manifest):
    browser, acknowledged = metric_of(manifest, "browser"), []

    def send(caller):
        with suppress(OSError, http.client.HTTPException):
            while True:
                acknowledged.append(caller.upload(browser, b"\0").status == 200)

    with RedisServer(tmp_path / "redis") as redis:
        with (
            Server(manifest, "--store", redis.url, "--workers", 2) as server,
            ThreadPoolExecutor(8) as pool,
        ):
            for _ in range(8):
                pool.submit(send, caller_of(server))
            wait_until(lambda: len(acknowledged) > 50, "uploads flow")
            server.process.terminate()
            assert server.process.wait(60) == 0
            assert "ERROR" not in server.log()
        with closing(open_store(redis.url)) as opened:
            series = opened.series("notes", "browser")
            counters, _ = read_counters(opened, estimator_for(browser.mechanism), series)
    assert counters.reports == sum(acknowledged)


@pytest.mark.slow
def test_a_cohort_that_outlasts_its_reports_is_named_at_the_start(tmp_path):
    cohorts = {
        "short": ("week", 12),
        "long": ("week", 20),
        "kept": ("month", 6),
        "lost": ("month", 9),
    }
    tables = "".join(
        f'[metrics.{name}]\ntype = "cohort"\nepsilon = 2\nperiod = "{period}"\nperiods = {count}\n'
        for name, (period, count) in cohorts.items()
    )
    flags = "--store", tmp_path / "store", "--history-months", 6
    with Server(write_manifest(tmp_path, tables), *flags) as server:
        said = re.findall(r"notes/(\w+) follows .* give (.*)", server.log())
    assert said == [("long", "--retention-days 147"), ("lost", "--history-months 9")]
