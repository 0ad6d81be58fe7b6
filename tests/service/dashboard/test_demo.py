"""`deniable demo`, as a newcomer runs it."""

import os
import re
import signal
import socket
import subprocess

import pytest

from deniable_aggregator.lab.demo.tour import CLIENTS, CROWD
from deniable_aggregator.lab.demo.visits import WEEKS
from deniable_aggregator.library.remote import Aggregator, AggregatorError
from deniable_shared.catalog import TYPES
from support.processes import COMMAND, run

pytestmark = pytest.mark.slow


def test_demo_counts_every_device_whatever_the_environment_and_leaves_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(("http_proxy", "HTTP_PROXY", "https_proxy", "ALL_PROXY"), address)
        env |= dict.fromkeys(("TMPDIR", "HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"), str(tmp_path))
        env |= {"DO_NOT_TRACK": "1", "CI": "true", "no_proxy": "", "NO_PROXY": ""}
        env |= {"DENIABLE_URL": address, "DENIABLE_STORE": str(tmp_path / "mine")}
        done = run("demo", env=env, cwd=tmp_path)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"{CLIENTS + CROWD:,} reports") == 4
    assert re.findall(r"sent by (\w+)", done.stdout) == ["rr", "rr", "rappor", "cms"]
    covered, rows = map(int, re.search(r"(\d+) of its (\d+) intervals", done.stdout).groups())
    # The two boolean rows miss together. Ten misses in 19 have a chance under one in a million.
    assert rows == 19
    assert covered >= 10
    assert list(tmp_path.iterdir()) == []


@pytest.mark.long
def test_serve_fills_a_month_of_every_type_and_cleans_up(tmp_path):
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    command = [*COMMAND, "demo", "--serve"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, text=True, process_group=0
    ) as demo:
        try:
            url, token = demo.stdout.readline().strip().split("/#token=")
            aggregator = Aggregator(url, token)
            [app] = aggregator.apps()
            assert {metric["type"] for metric in app["metrics"]} == set(TYPES)
            assert {len(metric["daily"]) for metric in app["metrics"]} == {30, WEEKS}
            weeks = aggregator.estimate("notes", "dark_mode", interval="week").to_dict()["series"]
            first, last = (
                next(row["share"] for row in weeks[index]["estimates"] if row["value"])
                for index in (0, -1)
            )
            assert last - first > 0.05
            assert (weeks[0]["complete"], weeks[-1]["complete"]) == (True, False)
        finally:
            os.killpg(demo.pid, signal.SIGINT)  # as Ctrl-C does
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(AggregatorError, match="cannot reach"):
        aggregator.apps()


def test_a_port_that_is_taken_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run("demo", "--serve", "--port", port)
    [line] = done.stderr.splitlines()
    assert done.returncode
    assert str(port) in line
