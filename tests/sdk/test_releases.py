"""Released SDKs share a device with today's: no report changes its route, and nothing refills."""

import os
import subprocess
import sys
import textwrap
import time

import pytest

from deniable._state import marker
from deniable._state.location import locate
from support import releases
from tests.sdk.support import boolean, digit
from tests.sdk.test_relay import inside
from tests.sdk.test_relay import relay as relay

pytestmark = pytest.mark.slow
FLAG = ("flag", True)
RUN = """
    import time, deniable
    clock, time.time = time.time, lambda: clock() + {shift}
    assert "{commit}" in deniable.__file__
    with deniable.Client({manifest!r}, **{options!r}) as client:
        {code}
        client.flush(60)
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    commits = (releases.FIRST, releases.SECOND)
    return {it: releases.unpack(it, tmp_path_factory.mktemp(it)) for it in commits}


@pytest.fixture
def released(device, unpacked):
    """Runs the app with an earlier SDK, on the device's clock."""

    def run(commit, code="pass"):
        settings = {"manifest": str(device.manifest), "options": device.options()}
        program = RUN.format(
            shift=device.clock() - time.time(), commit=commit, code=code, **settings
        )
        env = {**os.environ, "PYTHONPATH": unpacked[commit], "PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([sys.executable, "-c", textwrap.dedent(program)], env=env, check=True)

    return run


@pytest.fixture(params=[releases.FIRST, releases.SECOND])
def commit(request):
    return request.param


def test_a_released_sdk_neither_sends_nor_loses_what_was_made_for_a_relay(
    device, relay, released, commit
):
    relayed = relay.table, boolean(), digit(combine='"last"')
    device.install(*relayed)
    relay.answer = inside(503)
    assert len(device.run(FLAG, ("digit", "7")).waiting) == 2
    device.install(boolean())
    released(commit, "client.record('flag', True)")  # the day's one report is spent
    device.clock.move(days=1)
    released(commit)
    assert device.collector.seen == []
    device.install(*relayed)
    relay.answer = inside(200)
    assert (device.run().sent, device.run().waiting) == (2, ())


def test_what_a_released_sdk_made_for_a_relay_does_not_go_direct(device, relay, released):
    relayed = relay.table, boolean(), digit(combine='"last"')
    device.install(*relayed)
    relay.answer = inside(503)
    released(releases.SECOND, "client.record('flag', True); client.record('digit', '7')")
    device.clock.move(days=1)
    device.install(boolean())
    for _ in range(2):
        assert len(device.run().waiting) == 2
    released(releases.SECOND)
    device.install(*relayed)
    relay.answer = inside(200)
    assert device.run().sent == 2


def test_a_released_sdk_keeps_to_todays_budget_and_sends_its_reports_once(
    device, collector, released, commit
):
    device.install(boolean(), digit(lifetime_epsilon=20))
    collector.answer = 503
    device.run(FLAG, ("digit", "7"))
    collector.answer = 200
    released(commit, "client.record('flag', True)")
    device.clock.move(days=1)
    released(commit, "client.record('digit', '1')")
    assert device.run(("digit", "2")).sent == 2
    assert (len(collector.received("flag")), collector.received("digit")) == (1, b"\7")


@pytest.mark.parametrize("how", ["in the app", "by the marker"])
def test_a_released_sdk_obeys_todays_no(device, collector, home, released, commit, how):
    device.run()
    if how == "in the app":
        assert device.client(consent=None).set_consent(False)
    else:
        marker.place(locate("notes", None))
        assert device.run().consent == "off"
    released(commit, "client.record('flag', True)")
    assert collector.seen == []


def test_a_rollback_renews_nothing_of_a_year(device, released, commit):
    device.install(boolean(epsilon_per_year=2))
    device.run(FLAG)
    device.install(boolean())
    released(commit)
    device.clock.move(days=1)
    device.install(boolean(epsilon_per_year=2))
    assert device.run(FLAG).dropped == {"yearly_budget": 1}
