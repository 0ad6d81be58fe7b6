"""Takes events from memory to the state on disk."""

from _thread import allocate_lock
from collections import Counter
from collections.abc import Callable

from deniable import _log
from deniable._privacy.budget import day_of
from deniable._privacy.drops import EXPLANATIONS, Drop
from deniable._privacy.events import EventBuffer, RankedEvent, Recorder
from deniable._privacy.queue import release_padded_days
from deniable._privacy.sampling import Schedule
from deniable._privacy.spending import Spender
from deniable._randomness import SYSTEM
from deniable._runtime import Runtime
from deniable._source import ManifestFile
from deniable._state import database, device, losses, routes
from deniable._state.agreement import Agreement
from deniable._state.database import NewerError, StateError
from deniable._state.device import StoredState
from deniable._state.pending import Pending
from deniable_shared.domains.base import Encoded


class EventWriter:
    """One thread at a time calls its methods, but for those that take `_moving` with a timeout."""

    def __init__(
        self,
        folder: str,
        manifest: ManifestFile,
        spender: Spender,
        recorder: Recorder,
        pending: Pending,
        agreement: Agreement,
        allowed: Callable[[], bool],
        began: float,
        runtime: Runtime,
    ) -> None:
        self._folder = folder
        self._manifest, self._route = manifest, routes.route_of(manifest.parse())
        self._pending, self._agreement = pending, agreement
        self._replayed: list[str] = []  # the pending files that the commit under way has taken in
        self._spender = spender
        self._recorder = recorder
        self._allowed = allowed
        self._began, self._runtime = began, runtime
        self._batch: dict[EventBuffer, list[RankedEvent]] = {}  # in the order of arrival
        self._announced: list[EventBuffer] = []
        # Held while events are on the move, so that they are committed or given up, never both.
        self._moving = allocate_lock()
        self._writing = self._given_up = self._is_newer = False
        self._has_committed = self._has_uploads = False
        self._covered = manifest.parse()  # what the user's yes covered at the last commit
        self._saved_day: int | None = None
        self._padded_day: int | None = None  # the last that was committed, or set aside
        # The day and the values in the run's checkpoint. None if it keeps none.
        self._checkpoint: tuple[int, dict[str, Encoded]] | None = None
        # Any thread may set this, and the next commit is then the run's last.
        self.run_is_over = False
        self._unlogged: Counter[str] = Counter()
        self.unsaved_drops: Counter[str] = Counter()
        self._left_empty_at: int | None = None  # the database's time, if its queue was empty then
        self.leaves_checkpoint = False  # in place of ending the run
        self.problem: str | None = None  # why the last commit failed

    def expect(self, buffer: EventBuffer) -> None:
        """Any thread may call this, at any time."""
        self._announced.append(buffer)

    def begin_checkpoints(self) -> bool:
        """The first is written at once, so that whether there is one never depends on an event.

        False if another thread is at work, so that only the next commit will write it.
        """
        if self._checkpoint is None:
            self._checkpoint = (0, {})
            if not self._moving.acquire(timeout=0):
                return False
            try:
                self._follow_run()
            finally:
                self._moving.release()
        return True

    def set_aside(self, patience: float) -> None:
        """The process may soon end, so store its events where no lock is needed."""
        if self._moving.acquire(timeout=patience):
            try:
                self._set_aside()
            finally:
                self._moving.release()

    def give_up(self, patience: float) -> None:
        """The process is ending. Let a write that has begun finish, and keep or count the rest."""
        if self._moving.acquire(timeout=patience):
            try:
                if self._set_aside():
                    lost = sum(it.merged for events in self._batch.values() for it in events)
                    losses.note(self._folder, {**self.unsaved_drops, Drop.CUT_SHORT: lost})
                self._given_up = True
                if not self.leaves_checkpoint:
                    self._pending.drop_checkpoint()
            finally:
                self._moving.release()

    def _set_aside(self) -> bool:
        """False if nothing may be written."""
        if self._given_up or self._is_newer or not self._allowed():
            return False
        self._gather()
        # A replay pads its day. If only events left a file, the day's reports would show them.
        today = day_of(self._runtime.now())
        covered = self._agreement.still_covered()
        is_padded = self._padded_day == today and covered is self._covered
        unpadded = bool(self._spender.padded) and not is_padded
        batch = {it: held for it, held in self._batch.items() if it.metric.name in covered.metrics}
        name, stored = self._pending.put(batch, even_if_empty=unpadded)
        if name:
            self._padded_day = today
        for buffer in stored:
            del self._batch[buffer]
        if name and not self._allowed():  # a no may have emptied the folder just before
            self._pending.remove([name])
        return True

    def _follow_run(self) -> None:
        now = self._runtime.now()
        if self.run_is_over and not (self.leaves_checkpoint and self._checkpoint):
            self._pending.drop_checkpoint()  # first: the run must not report twice
            self._recorder.end_run(now)
        elif self._checkpoint and not (self._given_up or self._is_newer):
            day, values = day_of(now), self._recorder.run_so_far()
            if (values or self._checkpoint[1]) and (day, values) != self._checkpoint:
                self._checkpoint = day, values
                kept = self._allowed() and self._pending.keep_checkpoint(day, values)
                if not (kept and self._allowed()):
                    self._end_checkpoints()

    def _end_checkpoints(self) -> None:
        """For good: if an event could bring one back, a killed run's report would show it."""
        self._checkpoint = None
        self._pending.drop_checkpoint()

    def _gather(self) -> None:
        self._follow_run()
        while self._announced:
            self._batch.setdefault(self._announced.pop(0), [])
        batch, drops = self._batch, self._recorder.collect_drops()
        for buffer, held in batch.items():
            events = held + buffer.take()
            batch[buffer] = buffer.kept(events)
            if not buffer.metric.combine:
                drops[Drop.DAILY_LIMIT] += len(events) - len(batch[buffer])
        self._unlogged += drops
        self.unsaved_drops = self.unsaved_drops + drops

    def is_up_to_date(self) -> bool:
        """Whether a commit would add nothing, and so need not take the lock from others."""
        with self._moving:
            self._gather()
            waiting = self._batch or self.unsaved_drops or self._pending.names()
            is_saved = not waiting and self._saved_day == day_of(self._runtime.now())
            is_saved = is_saved and self._agreement.still_covered() is self._covered
            return is_saved and self._allowed()  # or else a commit must forget the run's values

    def queue_is_empty(self) -> bool:
        """Whether that is known without a transaction. Any thread may ask."""
        then = self._left_empty_at
        return then is not None and then == database.changed_at(self._folder)

    def commit(self, patience: float) -> bool:
        """Commit what waits, or keep it for the next try. True if a prompt upload has grown."""
        try:
            return self._commit(patience)
        finally:
            self._stop_writing()
            # Not sooner: a fork takes the lock of `logging`, and then waits for the state's.
            drops, self._unlogged = self._unlogged, Counter()
            _log_drops(drops)

    def _start_writing(self) -> None:
        if not self._writing:
            self._writing = self._moving.acquire()
            self._gather()

    def _stop_writing(self) -> None:
        if self._writing:
            self._writing = False
            self._moving.release()

    def _commit(self, patience: float) -> bool:
        batch, today, self._saved_day = self._batch, day_of(self._runtime.now()), None
        self._left_empty_at = None
        try:
            refused = None
            if self._allowed():
                refused = device.change(self._folder, self._runtime, patience, self._apply)
        except Exception as error:
            # Only our own errors are quoted: another's message might hold a value.
            self.problem = str(error) if isinstance(error, StateError) else type(error).__name__
            self._is_newer = isinstance(error, NewerError)  # its folder is then left alone
            _log.debug("nothing was committed: %s", self.problem)
            self._start_writing()
            self._drop_old_buffers()
            return False
        self._start_writing()
        self._batch, self.unsaved_drops, self.problem = {}, Counter(), None
        if refused is None:
            self._recorder.start_over()
            self._end_checkpoints()
            return False
        self._pending.remove(self._replayed)
        self._has_committed, self._saved_day, self._padded_day = True, today, today
        self._left_empty_at = None if self._has_uploads else database.changed_at(self._folder)
        self._unlogged += refused
        return any(
            events and Schedule.of(it.metric) is Schedule.PROMPT for it, events in batch.items()
        )

    def _apply(self, state: StoredState) -> Counter[str] | None:
        """Returns what the ledger refused, or None if the user has opted out meanwhile."""
        if not self._allowed():
            return None
        if not self._has_committed:
            state.verify()
        state.keep_manifest(self._manifest.read_bytes())
        covered = self._covered = self._agreement.still_covered()
        state.routes |= routes.adopted(state.device, state.routes, covered)
        before = routes.closed_to_others(state.device, state.routes, self._route)
        state.device = before
        self._replayed = self._pending.take_in(state, covered)
        if not self._has_committed:
            state.device = release_padded_days(state.device, self._began)
        self._start_writing()  # only now: until here, exit can still set the events aside
        batch, drops = ({}, {}) if self._given_up else (self._batch, self.unsaved_drops)
        after = self._spender.within(covered).commit(
            state.device, batch, self._runtime.now(), SYSTEM
        )
        state.device = after.counting(drops)
        state.routes = dict.fromkeys(routes.keys_in(after), self._route) | state.routes
        self._has_uploads = bool(after.uploads)
        return after.dropped - before.dropped

    def _drop_old_buffers(self) -> None:
        """Memory stays bounded for however many days the disk fails."""
        today = day_of(self._runtime.now())
        for buffer in [buffer for buffer in self._batch if abs(today - buffer.day) > 1]:
            lost: Counter[str] = Counter({Drop.UNUSABLE_STATE: len(self._batch.pop(buffer))})
            self.unsaved_drops = self.unsaved_drops + lost


def _log_drops(drops: Counter[str]) -> None:
    # Not even an unknown metric's name is logged: with the arguments swapped, it is the value.
    for reason, count in (+drops).items():
        _log.debug("%d dropped (%s): %s", count, reason, EXPLANATIONS[reason])
