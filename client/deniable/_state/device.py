"""All that a device keeps, changed in one transaction, and its recovery from damage.

The database holds the ledger, the secret, the running values and the outbox. A *spare* file
repeats what a new day does not restore: the secret, the lifetime totals, the periods used, the
history with the times of renewal, and the day of the install. Either file restores the other. The
spare also shows that there was a state, so an emptied database is not taken for new.

An earlier SDK may run on this state after a rollback. It rewrites the records that it knows without
the keys that it does not, and leaves the others alone. One that knows no periods thus erases the
running values in "device". None sees the record "history", or the record and the table "routed".
"""

import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from deniable._privacy.budget import DaySpending, DeviceLedger, day_of
from deniable._privacy.history import DeviceHistory
from deniable._privacy.periods import PeriodLedger
from deniable._privacy.queue import DeviceState
from deniable._privacy.randomizers.noise import SECRET_BYTES
from deniable._retry import Backoff
from deniable._runtime import Runtime
from deniable._state import database as _database
from deniable._state import files, outbox, records, routes, running
from deniable._state.database import (
    DIRECT_TABLE,
    ROUTED_TABLE,
    DamagedError,
    NewerError,
    StateError,
)

T = TypeVar("T")
_NOTHING_ROUTED: dict[str, Any] = {"routes": {}, "running": [], "turns": []}


class StoredState:
    def __init__(
        self,
        db: sqlite3.Connection,
        device: DeviceState,
        backoff: Backoff,
        sent: int,
        last_error: str | None = None,
    ) -> None:
        self.db, self.device, self.backoff, self.sent = db, device, backoff, sent
        self.last_error = last_error  # why an upload failed, until all that were tried have arrived
        self.routes: dict[str, str] = {}  # of each upload and running value, by key
        self.turns: list[str] = []  # metrics, in the order of their last attempts through a relay
        self.rows: dict[str, outbox.Uploads] = {DIRECT_TABLE: {}, ROUTED_TABLE: {}}  # as loaded

    def verify(self) -> None:
        """Look for damage that would hide uploads, and so never be met."""
        if self.db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise DamagedError

    def manifest(self) -> bytes | None:
        """The manifest that the app last ran with, for `python -m deniable`."""
        return records.read(self.db, "manifest")

    def keep_manifest(self, manifest: bytes) -> None:
        records.keep(self.db, "manifest", manifest)
        self.infer_routes()

    def infer_routes(self) -> None:
        """Give each upload that has no route that of the manifest which was last run."""
        if unstated := [key for key in routes.keys_in(self.device) if not self.routes.get(key)]:
            self.routes |= dict.fromkeys(unstated, routes.unstated_route(self.manifest()))


def change(folder: str, runtime: Runtime, patience: float, action: Callable[[StoredState], T]) -> T:
    """Apply `action` durably or not at all. It runs again if it meets damage."""
    for _ in range(4):
        try:
            with _database.transaction(folder, patience) as db:
                spare = files.read(os.path.join(folder, files.SPARE))
                rescued = _unpack(spare)
                if not _database.version(db):
                    # Committed alone: a crash before the first spare must not look like damage.
                    _create(db, rescued, day_of(runtime.now()), damaged=spare is not None)
                    continue
                state = _load(db)
                result = action(state)
                _save(state)
                _save_spare(folder, state, spare)
                return result
        except DamagedError:
            _database.discard(folder)
    raise StateError("the state is damaged and cannot be replaced")


def inspect(
    folder: str, patience: float, action: Callable[[StoredState], T], queue: bool = True
) -> T | None:
    """Apply `action` to the state without changing it. None if there is no state yet."""
    had_state = os.path.exists(os.path.join(folder, files.SPARE))
    if os.path.exists(os.path.join(folder, files.DATABASE)):
        with _database.transaction(folder, patience, write=False) as db:
            if _database.version(db):
                return action(_load(db, queue))
    if had_state:
        raise DamagedError
    return None


def secret(folder: str) -> bytes | None:
    """From the spare, which can be read without the lock. None before the first commit."""
    with suppress(OSError, StateError):
        if spare := _unpack(files.read(os.path.join(folder, files.SPARE))):
            return bytes.fromhex(spare["secret"])
    return None


def _create(
    db: sqlite3.Connection, rescued: dict[str, Any] | None, day: int, damaged: bool
) -> None:
    rescued = rescued or {"secret": os.urandom(SECRET_BYTES).hex(), "lifetime": {}}
    ledger = DeviceLedger.from_json({"pages": [], "lifetime": rescued["lifetime"]})
    past = rescued.get("periods") or {"used": {}, "lost": day if damaged else None}
    days = {day: DaySpending(closed=damaged)}
    ledger = ledger._replace(days=days, periods=PeriodLedger.from_json(past))
    device = DeviceState(bytes.fromhex(rescued["secret"]), ledger, {}, Counter())
    device = device._replace(installed=past.get("installed", day))
    device = _with_history(device, rescued.get("history", {}))
    _database.create_tables(db)
    _save(StoredState(db, device, Backoff(), 0))


def _load(db: sqlite3.Connection, queue: bool = True) -> StoredState:
    data = _unpack(records.read(db, "device"))
    if data is None:
        raise DamagedError
    secret, ledger = bytes.fromhex(data["secret"]), DeviceLedger.from_json(data["ledger"])
    packed = records.read(db, "periods")
    if packed is None and "running" not in data:  # only an SDK without periods has run here
        past: dict[str, Any] | None = {"used": {}, "lost": None, "installed": min(ledger.days)}
    else:
        past = _unpack(packed)
    packed = records.read(db, "history")
    history = {} if packed is None else _unpack(packed)
    if past is None or history is None:
        raise DamagedError
    device = DeviceState(
        secret,
        ledger._replace(periods=PeriodLedger.from_json(past)),
        {},
        Counter(data["dropped"]),
        running.from_json(data.get("running", [])),
        past["installed"],
    )
    backoff, last_error = Backoff(**data["backoff"]), data.get("last_error")
    state = StoredState(db, _with_history(device, history), backoff, data["sent"], last_error)
    if queue:
        _load_queues(state)
    return state


def _load_queues(state: StoredState) -> None:
    packed = records.read(state.db, "routed")
    routed = _NOTHING_ROUTED if packed is None else _unpack(packed)
    if routed is None:
        raise DamagedError
    state.turns = list(routed["turns"])
    state.routes = {key: route for route, keys in routed["routes"].items() for key in keys}
    state.rows = {table: outbox.load(state.db, table) for table in state.rows}
    if state.rows[ROUTED_TABLE].keys() - state.routes.keys():
        raise DamagedError
    seen, hidden = state.device.running, running.from_json(routed["running"])
    # An earlier SDK, which does not see a running value, may have begun the next period's.
    ended = [it.upload._replace(ranks=None) for name, it in hidden.items() if name in seen]
    uploads = [it for rows in state.rows.values() for it in rows.values()]
    state.device = state.device._replace(running={**hidden, **seen}).with_uploads(*uploads, *ended)
    state.infer_routes()


def _save_queues(state: StoredState) -> list[Any]:
    """Returns the running values that go direct, which the record "device" holds."""
    device, by_route = state.device, defaultdict(list)
    for key in sorted(routes.keys_in(device)):
        by_route[state.routes[key]].append(key)
    direct = set(by_route.pop(routes.DIRECT, ()))
    for table, before in state.rows.items():
        is_direct = table == DIRECT_TABLE
        after = {key: it for key, it in device.uploads.items() if (key in direct) == is_direct}
        outbox.save(state.db, table, before, after)
    seen = {name: it for name, it in device.running.items() if it.upload.key in direct}
    hidden = {name: it for name, it in device.running.items() if name not in seen}
    routed = {"routes": by_route, "running": running.to_json(hidden), "turns": state.turns}
    if routed != _NOTHING_ROUTED or records.read(state.db, "routed"):
        records.keep(state.db, "routed", _pack(**routed))
    return running.to_json(seen)


def _save(state: StoredState) -> None:
    packed = _pack(
        secret=state.device.secret.hex(),
        ledger=state.device.ledger.to_json(),
        backoff=state.backoff._asdict(),
        dropped=state.device.dropped,
        sent=state.sent,
        last_error=state.last_error,
        running=_save_queues(state),
    )
    records.keep(state.db, "device", packed)
    records.keep(state.db, "periods", _pack(**_periods(state)))
    records.keep(state.db, "history", _pack(**_history(state)))


def _periods(state: StoredState) -> dict[str, Any]:
    return {**state.device.ledger.periods._asdict(), "installed": state.device.installed}


def _history(state: StoredState) -> dict[str, Any]:
    return {**state.device.history.to_json(), "renewed_at": state.device.ledger.renewed_at}


def _with_history(device: DeviceState, data: dict[str, Any]) -> DeviceState:
    ledger = device.ledger._replace(renewed_at=data.get("renewed_at", {}))
    return device._replace(ledger=ledger, history=DeviceHistory.from_json(data))


def _save_spare(folder: str, state: StoredState, before: bytes | None) -> None:
    """Before the commit, so that the spare never shows less than was spent."""
    secret, lifetime = state.device.secret.hex(), state.device.ledger.to_json()["lifetime"]
    packed = _pack(
        secret=secret, lifetime=lifetime, periods=_periods(state), history=_history(state)
    )
    if packed != before:
        path = os.path.join(folder, files.SPARE)
        files.replace(path, packed, f"{path}.new")


def _pack(**data: object) -> bytes:
    return records.pack(version=_database.VERSION, **data)


def _unpack(packed: bytes | None) -> dict[str, Any] | None:
    data = records.unpack(packed)
    if data and data["version"] > _database.VERSION:
        raise NewerError
    return data
