"""Values take their plain meaning, and a fake client shows what would become of them."""

import enum
from datetime import timedelta
from http import HTTPStatus
from pathlib import PurePosixPath

import numpy as np
import pytest

import deniable
from deniable.testing import FakeClient
from deniable_shared.metric import parse_metric
from tests.sdk.support import boolean, digit, table

Theme = enum.Enum("Theme", {"DARK": "dark", "LIGHT": 2, "Odd": (1, 2)})
LISTED = {"type": "category", "values": ["dark", "light", "Odd", "404", "a/b", "true"]}
TEXT, FLAG = {"type": "string"}, {"type": "boolean"}
MINUTES = {"type": "number", "min": 0, "max": 600, "unit": "min"}
LAUNCH = {"type": "histogram", "edges": [0, 100, 250], "unit": "ms"}
PAIR = {"type": "table", "fields": {"a": ["dark"], "b": ["404"]}}


def domain(keys):
    return parse_metric("notes", "m", keys | {"epsilon": 1}).domain


@pytest.mark.parametrize(
    ("keys", "value", "meaning"),
    [
        *((it, Theme.DARK, "dark") for it in (LISTED, TEXT)),
        *((it, n, "404") for it in (LISTED, TEXT) for n in (404, np.int16(404), HTTPStatus(404))),
        *((it, PurePosixPath("a/b"), "a/b") for it in (LISTED, TEXT)),
        (LISTED, Theme.LIGHT, "light"),
        (LISTED, Theme.Odd, "Odd"),
        (LISTED, True, "true"),
        (TEXT, Theme.LIGHT, "LIGHT"),
        (PAIR, {"a": Theme.DARK, "b": 404}, {"a": "dark", "b": "404"}),
        *((FLAG, one, True) for one in (1, np.int8(1), np.True_)),
        (FLAG, 0, False),
        (MINUTES, timedelta(hours=1, seconds=30), 60.5),
        (MINUTES, np.timedelta64(90, "s"), 1.5),
        (MINUTES, Theme.LIGHT, 2),
        (LAUNCH, timedelta(seconds=0.1), 100),
        (LAUNCH, np.float32(250), 250),
    ],
)
def test_a_value_takes_its_plain_meaning(keys, value, meaning):
    found = domain(keys)
    assert found.accepts(found.plain(value))
    assert found.encode(found.plain(value)) == found.encode(meaning)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (FLAG, 2),
        (FLAG, "1"),
        (TEXT, 1.5),
        (TEXT, True),
        (TEXT, np.timedelta64(5, "s")),
        *(
            ({"type": "number", "min": 0, "max": 9}, it)
            for it in (timedelta(5), np.timedelta64(5, "s"))
        ),
    ],
)
def test_a_value_without_one_is_still_a_mistake(keys, value):
    assert not domain(keys).accepts(domain(keys).plain(value))


def test_a_unit_is_checked_and_is_not_in_the_fingerprint():
    with pytest.raises(deniable.ManifestError, match="did you mean 'min'"):
        domain(MINUTES | {"unit": "mins"})
    assert domain(MINUTES).identity() == domain(MINUTES | {"unit": "h"}).identity()
    assert domain(MINUTES).describe() == "a number from 0 to 600 min"


def test_plain_values_reach_the_report(device, collector):
    device.install(digit(), digit("step", combine='"max"'))
    assert device.run(("digit", 7), ("step", 3), ("step", 2), strict=True).dropped == {}
    device.clock.move(days=1)
    device.run()
    assert (collector.received("digit"), collector.received("step")) == (b"\7", b"\3")
    assert deniable.randomize(deniable.load_manifest(device.manifest).metrics["digit"], 7) == b"\7"


@pytest.mark.parametrize("kind", [deniable.Client, FakeClient])
def test_a_near_miss_warns_in_development(device, kind):
    device.install(
        table("os", type='"category"', values=["linux", "mac os", "C"], epsilon=1),
        table("pair", type='"table"', fields='{ os = ["linux"] }', epsilon=1),
    )
    client = kind(device.manifest, **device.options(consent=False, strict=True))
    for event in (("os", "Linux"), ("os", "macOS"), ("pair", {"os": "linux\n"})):
        with pytest.warns(UserWarning, match="lists '(linux|mac os)'") as caught:
            client.record(*event)
        assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_value_that_is_simply_unlisted_does_not_warn(device):
    device.install(table("it", type='"category"', values=["C", "3.13", "1"], epsilon=1))
    client = FakeClient(device.manifest)
    for value in ("C", "C++", "3.14", "313", -1):
        client.record("it", value)
    assert len(client.recorded("it")) == 5


def test_the_fake_client_shows_what_a_real_one_spends_drops_and_queues(device):
    device.install(digit(reports_per_day=2, segments=["b"]), boolean(idle="false"))
    fake = type("Fake", (FakeClient,), {"_runtime": device.runtime})
    clients = device.client(segment="b"), fake(device.manifest, **device.options(segment="b"))
    for client in clients:
        for value in "777":
            client.record("digit", value)
    real, fake = (client.status() for client in clients)
    for name in ("consent", "folder", "epsilon_today", "epsilon_left", "metrics", "dropped"):
        assert getattr(fake, name) == getattr(real, name)
    assert {it.path for it in fake.waiting} == {it.path for it in real.waiting}
    assert b"\7\7" in [it.body for it in fake.waiting]
    assert clients[1].flush()
    assert (clients[1].status().sent, clients[1].recorded("digit")) == (2, ["7"] * 3)
    clients[1].set_consent(False)
    assert (clients[1].consent, clients[1].ask(), clients[1].status().waiting) == ("off", False, ())


def test_the_fake_client_warns_of_a_misspelt_option(device):
    with pytest.warns(UserWarning, match="did you mean 'skip_ci'"):
        FakeClient(device.manifest, skipci=True)
