"""The state on disk: private, free of values, and safe when damaged or from another version."""

import logging
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import platformdirs
import pytest

from deniable._state import database as _database
from deniable._state import device as _state
from deniable._state import files
from tests.sdk.support import LONG, boolean, table

FLAG = ("flag", True)
# With p = 0 and q = 1 a report is the permanent answer itself.
FIXED = table(
    "fixed",
    type='"string"',
    mechanism='"rappor"',
    parameters="{ bits = 256, hashes = 1, cohorts = 8, f = 0.5, p = 0, q = 1 }",
)
RELEASED = Path(__file__).with_name("state_v1")

DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"not a database" * 999),
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "edited": lambda path: path.write_bytes(path.read_bytes().replace(b'"flag": ', b'"flaw": ')),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_closes_the_day_and_keeps_the_secret_and_the_lifetime_total(
    device, collector, clock, damage
):
    device.install(boolean(reports_per_day=2, lifetime_epsilon=2), FIXED)
    device.run(FLAG, ("fixed", "x"))
    DAMAGE[damage](device.state / "state.db")
    assert "damaged" in device.run(consent=None).problem
    for runs in (1, 2):
        status = device.run(FLAG)
        assert (status.dropped, status.epsilon_left) == ({"damaged_state": runs}, 0)
    clock.move(days=1)
    assert device.run(FLAG, FLAG, ("fixed", "x")).problem is None
    assert len(collector.received("flag")) == 2
    first, second = (seen.body for seen in collector.seen if seen.metric == "fixed")
    assert first == second


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_renews_nothing_of_a_year(device, collector, clock, damage):
    device.install(boolean(epsilon_per_year=2))
    device.run(FLAG)
    DAMAGE[damage](device.state / "state.db")
    device.run()
    clock.move(days=1)
    assert device.run(FLAG).dropped == {"yearly_budget": 1}
    clock.move(days=365)
    assert (device.run(FLAG).dropped, len(collector.seen)) == ({"yearly_budget": 1}, 2)


def test_a_year_whose_record_is_lost_counts_as_spent(device, collector, clock):
    device.install(boolean(epsilon_per_year=2))
    device.run(FLAG)
    for name in (files.DATABASE, files.SPARE):
        DAMAGE["garbage"](device.state / name)
    device.run()
    clock.move(days=1)
    assert device.run(FLAG).dropped == {"yearly_budget": 1}
    clock.move(days=365)
    assert (device.run(FLAG).dropped, len(collector.seen)) == ({"yearly_budget": 1}, 2)


@pytest.mark.slow
def test_no_damaged_byte_of_the_header_refills_the_day_or_silences_the_next(device, clock):
    device.run(FLAG)
    sound, path = device.files(), device.state / "state.db"
    for place in range(100):
        for each, data in sound.items():
            each.write_bytes(data)
        damaged = bytearray(sound[path])
        damaged[place] ^= 0x44
        path.write_bytes(damaged)
        status = device.run(FLAG)
        assert status.dropped.keys() in ({"daily_limit"}, {"damaged_state"}), place
        clock.move(days=1)
        assert device.run(FLAG).sent == status.sent + 1, place
        clock.move(days=-1)


@pytest.mark.parametrize("damage", ["garbage", "emptied"])
def test_with_every_file_damaged_the_day_is_still_closed(device, collector, clock, damage):
    device.run(FLAG)
    for path in device.files():
        DAMAGE[damage](path)
    assert device.run(FLAG).sent == 0
    clock.move(days=1)
    assert device.run(FLAG).sent == 1


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_spare_is_restored_and_costs_nothing(device, damage):
    device.run(FLAG)
    before = device.files()
    DAMAGE[damage](device.state / "spare")
    assert device.run().epsilon_today == 1
    assert device.files() == before


@pytest.mark.parametrize(
    "change",
    ["key = 'a' || char(10)", "day = NULL", "due = 1e300", "report_size = 0", "ranks = '[null]'"],
)
def test_a_damaged_upload_is_never_sent_and_never_blocks_the_queue(
    device, collector, clock, change
):
    collector.answer = 503
    device.run(FLAG)
    with closing(sqlite3.connect(device.state / "state.db")) as db, db:
        db.execute(f"UPDATE uploads SET {change}")
    collector.answer = 200
    assert device.run().waiting == ()
    clock.move(days=1)
    device.run(FLAG)
    assert [seen.query["day"] for seen in collector.accepted.values()] == ["2030-01-02"]


def test_fixed_answers_last_across_runs_and_opt_outs_but_not_a_wiped_folder(
    device, collector, clock
):
    device.install(FIXED)
    device.run(("fixed", "x"))
    client = device.client(consent=None)
    client.set_consent(False)
    client.set_consent(True)
    client.close()
    clock.move(days=1)
    device.run(("fixed", "x"))
    shutil.rmtree(device.state)
    device.run(("fixed", "x"))
    first, second, third = (seen.body for seen in collector.seen)
    assert first == second != third


@pytest.mark.parametrize("migration", ["", "ALTER TABLE records RENAME TO entries;"])
@pytest.mark.parametrize("consent", [True, False])
def test_a_newer_state_is_refused_and_left_alone(device, collector, consent, migration):
    collector.answer = 503
    with pytest.MonkeyPatch.context() as later:
        later.setattr(_database, "VERSION", 2)
        device.run(FLAG)
    with closing(sqlite3.connect(device.state / "state.db")) as db:
        db.executescript(f"{migration} PRAGMA user_version = 2")
    before = device.files()
    assert "newer version" in device.run(FLAG, consent=consent).problem
    assert (device.files(), len(collector.seen)) == (before, 1)


def test_a_state_stored_by_the_first_release_opens(device, collector, clock):
    """Never write this fixture again: devices hold states like it. Add one for a new version."""
    shutil.copytree(RELEASED, device.folder, dirs_exist_ok=True)
    status = device.run(FLAG, consent=False)
    assert (status.consent, status.problem) == ("on", None)
    assert status.dropped == {"daily_limit": 1, "unknown_metric": 1}
    assert status.metrics["flag"].epsilon_lifetime == 0.2
    retried = {seen.metric: seen for seen in collector.seen}
    assert retried["flag"].headers["Idempotency-Key"] == "a3f0d612699c449bb3cfd034575f68df"
    assert retried["flag"].query["segment"] == "fr"
    device.run(("digit", "8"))
    clock.move(days=1)
    device.run(("fixed", "x"))
    assert sorted(collector.received("digit")) == [0, 7, 8]
    assert collector.received("fixed") == retried["fixed"].body * 2


def test_a_stored_state_with_periods_and_running_values_opens(device, collector, clock):
    """Never write this fixture again. Each metric was recorded once, `furthest` as "7"."""
    shutil.copytree(RELEASED.with_name("periods_v1"), device.folder, dirs_exist_ok=True)
    clock.move(days=1)
    status = device.run(("digit", "4"), ("furthest", "2"), FLAG, consent=None)
    assert (status.consent, status.outdated, status.install_age) == ("on", False, 1)
    assert [seen.metric for seen in collector.seen] == ["flags"]
    clock.move(days=6)
    device.run(consent=None)
    assert list(collector.received("furthest")) == [7]
    clock.move(days=30)
    device.run(("digit", "5"), FLAG, consent=None)
    assert (list(collector.received("digit")), collector.received("flag")) == ([5], b"")


def test_no_value_reaches_a_file_or_a_log(device, collector, caplog):
    class Loud(str):
        def __getitem__(self, index):
            raise ValueError(str(self))

    caplog.set_level(logging.DEBUG)
    secret = "a-very-private-value"
    device.install(table("word", type='"string"', epsilon=1, reports_per_day=3), FIXED, boolean())
    collector.answer = 503
    mistakes = [("flag", secret), (secret, "word"), ("word", Loud(secret))]
    status = device.run(("word", secret), ("fixed", secret), *mistakes)
    assert status.dropped == {"unknown_metric": 1, "wrong_value": 2}
    assert {record.levelname for record in caplog.records} == {"DEBUG"}
    assert "wrong_value" in caplog.text
    assert secret not in caplog.text + repr(status)
    assert not any(secret.encode() in data for data in device.files().values())


def test_an_upload_is_charged_and_sealed_on_disk_before_it_leaves(device, collector):
    def on_disk(state):
        [upload] = state.device.uploads.values()
        return upload.key, upload.body, upload.ranks, state.device.ledger.today.epsilon

    found = []
    collector.answer = lambda _: (
        found.append(_state.inspect(str(device.state), LONG, on_disk)) or 200
    )
    device.run(FLAG)
    [seen] = collector.seen
    assert found == [(seen.headers["Idempotency-Key"], seen.body, None, 1)]


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX")
def test_the_default_folder_is_the_platforms_and_private(device, monkeypatch):
    monkeypatch.setenv("HOME", str(device.folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(device.state_dir))
    before = os.umask(0)
    try:
        device.client(consent=None, state_dir=None).set_consent(True)
        folder = Path(device.run(FLAG, state_dir=None).folder)
        device.clients[0].close()
    finally:
        os.umask(before)
    assert folder == platformdirs.user_state_path("deniable") / "notes"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
    private = dict.fromkeys(("consent", "terms", "spare", "state.db"), 0o600)
    assert modes == {"notes": 0o700, **private}
