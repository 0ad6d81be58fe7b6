"""Events that could not wait for the state's lock, in a file for each time that this happened.

They are randomized first, so no value is stored but part of a running value. Nothing here is paid
for, and nothing leaves from here: a later commit *replays* each file as the commit that it would
have been, and notes its name in the same transaction, so that it counts once.

A run with metrics that report as it ends also holds a file here, its *checkpoint*, with the reports
that it would make now. It removes that as it ends, so the file is replayed only after a kill.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from deniable._policy import DAY
from deniable._privacy.budget import day_of
from deniable._privacy.drops import Drop
from deniable._privacy.events import EventBuffer, RankedEvent, UnpaidReport
from deniable._privacy.queue import DeviceState
from deniable._privacy.spending import EventBatch, Spender, draw_report
from deniable._randomness import SYSTEM
from deniable._runtime import Runtime
from deniable._state import device, files, losses, records, routes, running
from deniable._state.device import StoredState
from deniable._state.held import HeldFile, is_abandoned
from deniable_shared.domains.base import Encoded
from deniable_shared.manifest import Manifest

_DRAFT, _CHECKPOINT = ".new", ".run"


class Pending:
    def __init__(
        self, folder: str, manifest: Manifest, labels: Sequence[object], runtime: Runtime
    ) -> None:
        self._state_folder, self._folder = folder, os.path.join(folder, files.PENDING)
        self._manifest, self._runtime, self._route = manifest, runtime, routes.route_of(manifest)
        self._labels = [it for it in labels if isinstance(it, str)]
        self._checkpoint: HeldFile | None = None

    def names(self) -> list[str]:
        """Of the files that can be replayed, oldest first."""
        return [
            name
            for name in files.listed(self._folder)
            if not name.endswith(_DRAFT)
            and (not name.endswith(_CHECKPOINT) or is_abandoned(os.path.join(self._folder, name)))
        ]

    def put(self, batch: EventBatch, even_if_empty: bool) -> tuple[str, list[EventBuffer]]:
        """Store what can be. Returns the file's name, and the buffers whose events it holds."""
        data, taken = self._pack(batch, self._runtime.now())
        if taken or even_if_empty:
            with suppress(OSError):
                path = self._new_path()
                try:  # Not synced, since exit is waiting. A file that a power cut tears is counted.
                    with open(path + _DRAFT, "wb", opener=files.open_private) as file:
                        file.write(data)
                    os.replace(path + _DRAFT, path)
                    return os.path.basename(path), taken
                except OSError:
                    os.unlink(path + _DRAFT)
        return "", []

    def keep_checkpoint(self, day: int, values: Mapping[str, Encoded]) -> bool:
        """False if the disk does not allow it. A run that ends in good order needs none.

        Its time is the day's start, or its reports' delay would run from the last event.
        """
        metrics = self._manifest.metrics
        batch = {EventBuffer(metrics[k], day): [RankedEvent(0, 0, it)] for k, it in values.items()}
        data, taken = self._pack(batch, day * DAY)
        if not taken:
            self.drop_checkpoint()
            return True
        try:
            self._checkpoint = self._checkpoint or HeldFile(self._new_path() + _CHECKPOINT)
            self._checkpoint.overwrite(data)
        except OSError:
            return False
        return True

    def drop_checkpoint(self) -> None:
        held, self._checkpoint = self._checkpoint, None
        if held:
            held.remove()

    def after_fork(self) -> None:
        held, self._checkpoint = self._checkpoint, None
        if held:
            held.close()

    def _pack(self, batch: EventBatch, time: float) -> tuple[bytes, list[EventBuffer]]:
        taken = [it for it in batch if batch[it]]
        needs_secret = [it for it in taken if it.metric.mechanism.fixed_answers]
        secret = device.secret(self._state_folder) if needs_secret else None
        taken = [it for it in taken if secret or it not in needs_secret]
        buffers = [_packed(it, batch[it], secret or b"") for it in taken]
        data = records.pack(time=time, route=self._route, labels=self._labels, buffers=buffers)
        return data, taken

    def _new_path(self) -> str:
        if len(files.listed(self._folder)) >= self._runtime.policy.max_pending_files:
            raise OSError("too many files are pending")
        files.make_folder(self._state_folder)
        files.make_folder(self._folder)
        return os.path.join(self._folder, f"{self._runtime.now():015.3f}-{os.urandom(8).hex()}")

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            with suppress(OSError):
                files.remove(self._folder, name)

    def take_in(self, state: StoredState, covered: Manifest) -> list[str]:
        """Replay some files. Returns the names to remove once the transaction is committed."""
        before = _replayed(state)
        done = [it for it in before if os.path.exists(os.path.join(self._folder, it))]
        if done != before:
            files.sync_folder(self._folder)  # a file that is forgotten must not come back
        new = [it for it in self.names() if it not in done][: self._runtime.policy.replays_at_once]
        state.device = self._replay(state.device, new, covered)
        if before or new:
            records.keep(state.db, files.PENDING, records.pack(names=done + new))
        return done + new

    def preview(self, state: StoredState) -> DeviceState:
        """The device as it will be once it has taken in every file."""
        done = _replayed(state)
        new = [it for it in self.names() if it not in done]
        return self._replay(state.device, new, self._manifest)

    def _replay(self, state: DeviceState, names: Sequence[str], manifest: Manifest) -> DeviceState:
        policy, today = self._runtime.policy, day_of(self._runtime.now())
        for data in _read(self._folder, names):
            if data is None:
                state = state.counting({Drop.CUT_SHORT: 1})
                continue
            # A replay must not pass for a clock that has gone far back.
            is_late = min(state.ledger.day, today) - day_of(data["time"]) > policy.max_setback_days
            fits, batch = routes.may_move_to(self._route, data["route"]) and not is_late, {}
            for name, fingerprint, day, is_raw, events in data["buffers"]:
                metric = manifest.metrics.get(name)
                if metric and metric.fingerprint == fingerprint and fits:
                    batch[EventBuffer(metric, day)] = [_event(is_raw, *it) for it in events]
                else:
                    state = state.counting({Drop.CUT_SHORT: _count(events)})
            if fits:  # even with no events, since it pads its day
                spender = Spender(manifest, data["labels"], policy)
                state = spender.commit(state, batch, data["time"], SYSTEM)
        return state


def erase_ended_values(state_folder: str, today: int) -> None:
    """Remove, and count, the files of earlier days that hold a raw value."""
    folder = os.path.join(state_folder, files.PENDING)
    for name in files.listed(folder):
        for data in filter(None, _read(folder, [name])):
            if day_of(data["time"]) < today and any(is_raw for *_, is_raw, _ in data["buffers"]):
                files.remove(folder, name)
                lost = sum(_count(events) for *_, events in data["buffers"])
                losses.note(state_folder, {Drop.CUT_SHORT: lost})


def _replayed(state: StoredState) -> list[str]:
    data = records.unpack(records.read(state.db, files.PENDING))
    return list(data["names"]) if data else []


def _read(folder: str, names: Sequence[str]) -> Iterator[dict[str, Any] | None]:
    """None for a file that is damaged. One that a no has just deleted is passed over."""
    for name in names:
        if (packed := files.read(os.path.join(folder, name))) is not None:
            yield records.unpack(packed.rstrip())


def _packed(buffer: EventBuffer, events: Sequence[RankedEvent], secret: bytes) -> list[object]:
    metric, is_raw = buffer.metric, buffer.metric.keeps_raw_value

    def stored(value: object) -> object:
        return value if is_raw else draw_report(metric, secret, SYSTEM, cast(Encoded, value))

    rows = [[it.rank, it.serial, running.plain(stored(it.value)), it.merged] for it in events]
    return [metric.name, metric.fingerprint, buffer.day, is_raw, rows]


def _event(is_raw: bool, rank: int, serial: int, stored: object, merged: int) -> RankedEvent:
    value = running.restored(stored)
    return RankedEvent(rank, serial, value if is_raw else UnpaidReport(value), merged)


def _count(events: list[list[Any]]) -> int:
    return sum(merged for *_, merged in events)
