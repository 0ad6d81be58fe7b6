"""A running client's two threads: one commits, so that it never waits on the other, which sends.

The app's threads talk to them only through `SimpleQueue`, which is safe to re-enter.
"""

import os
import time
from _thread import allocate_lock
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from deniable import _log
from deniable._host import pools, process, uwsgi
from deniable._host.tasks import AT_EXIT, ONLY_IF_NEEDED, PendingTask, Task
from deniable._network.sender import Sender
from deniable._network.tls_work import TlsWork
from deniable._network.transport import Transport
from deniable._policy import DAY
from deniable._privacy.budget import day_of
from deniable._privacy.events import EventBuffer, Recorder, keyed_rank
from deniable._privacy.randomizers import randomizer
from deniable._privacy.spending import Spender
from deniable._runtime import Runtime
from deniable._source import ManifestFile
from deniable._state.agreement import Agreement
from deniable._state.consent import Consent
from deniable._state.pending import Pending
from deniable._state.routes import route_of
from deniable._state.writer import EventWriter
from deniable._threads import Empty, SimpleQueue, spawn
from deniable_shared.text import normalize

# After another process has opted out, a busy app must not have the choice read for every event.
_PAUSE_WHEN_OFF = 0.02
# Timers and the wall clock disagree a little.
_PAST_MIDNIGHT = 0.02


def _time_to_tick(now: float, tick: float) -> float:
    """Wake at midnight to pad the new day, so that padding never depends on an event."""
    return min((day_of(now) + 1) * DAY - now + _PAST_MIDNIGHT, tick)


class Worker:
    def __init__(
        self,
        manifest: ManifestFile,
        consent: Consent,
        transport: Transport,
        segments: Sequence[object],
        exit_timeout: float,
        runtime: Runtime,
        earlier: "Worker | None" = None,
    ) -> None:
        """`earlier` has run so far, without what a new yes covers. This one takes its place."""
        self._manifest = manifest
        self._consent = consent
        self._agreement = Agreement(consent, manifest.parse(), runtime)
        self._transport = transport
        self._runtime = runtime
        self._policy = runtime.policy.relayed() if manifest.parse().relay else runtime.policy
        self._spender = Spender(manifest.parse(), segments, self._policy)
        self._pending = Pending(consent.folder, manifest.parse(), segments, runtime)
        self._exit_timeout = exit_timeout
        self._began = runtime.now()
        self._abandoned = False
        self._closing: PendingTask | None = None
        # Not in the background: a fork in the middle of an import leaves its lock held.
        for metric in manifest.parse().metrics.values():
            randomizer(metric.mechanism.name)
        normalize("\xe9")  # loads a codec
        self._reset()
        if earlier:
            self._recorder.take_over(earlier.recorder)
        process.watch(self)
        pools.follow()
        uwsgi.follow()
        self.begin_run()
        self.look()

    def _reset(self) -> None:
        folder, allowed, runtime = self._consent.folder, self._allowed, self._runtime
        self._to_commit: SimpleQueue[PendingTask] = SimpleQueue()
        self._to_send: SimpleQueue[PendingTask] = SimpleQueue()
        rank = partial(keyed_rank, os.urandom(32))  # a forked child draws a key of its own
        self._recorder = Recorder(self._manifest.parse(), self._announce, rank, self._run_changed)
        parts = self._spender, self._recorder, self._pending, self._agreement
        self._writer = EventWriter(folder, self._manifest, *parts, allowed, self._began, runtime)
        route = route_of(self._manifest.parse())
        self._sender = Sender(folder, self._transport, route, allowed, runtime, self._policy)
        self._started = allocate_lock()
        self._committing_inline = allocate_lock()
        self._has_threads = True
        self._winding_down: PendingTask | None = None
        self._time_to_close = self._exit_timeout
        self._has_new_events = self._run_is_announced = False
        self._may_hold_tasks, self._held_at = self._exit_timeout, time.monotonic()

    def _allowed(self) -> bool:
        return not self._abandoned and self._consent.is_on()

    def after_fork(self) -> None:
        """The parent's events are the parent's to commit. Threads start with the child's first."""
        self._transport.link.endpoint.tls_work = TlsWork()  # the parent's is not ours to end
        self._pending.after_fork()
        self._reset()
        pools.follow()
        if self._closing:
            self._closing = PendingTask(Task.CLOSE)
            process.forget(self)
        elif self._spender.padded:
            self._start()  # or else a daemon's padded days would begin with its first event

    @property
    def recorder(self) -> Recorder:
        if process.pid != os.getpid():
            process.notice_fork()
        return self._recorder

    def begin_run(self) -> None:
        """This process is one that may be killed at its work, and its run must count even then.

        A bare fork is not told so, since it often goes on to `exec`.
        """
        if not (self._closing or uwsgi.will_fork() or self._writer.begin_checkpoints()):
            self._wake()  # so that a quiet task's result waits for it, as one with an event does

    def leave_run(self) -> None:
        """A kill is near, and could come between removing the checkpoint and storing its reports.

        So the run ends as a killed one does: the next commit of another process reports it.
        """
        self._writer.leaves_checkpoint = True

    def look(self) -> None:
        """Start the threads, if they have not started and now may."""
        if not (self._started.locked() or self._closing or uwsgi.will_fork()):
            self._submit(PendingTask(Task.LOOK))

    def finish_task(self) -> None:
        """The host may now kill or freeze this process, so wait for the commit of its events."""
        if self._has_new_events:
            self._has_new_events = self._run_is_announced = False
            began = time.monotonic()
            earned = (began - self._held_at) * self._policy.task_hold_share
            allowance = min(self._may_hold_tasks + earned, self._exit_timeout)
            if not self._ask(Task.COMMIT, max(allowance, 0)) and allowance > 0:
                self._writer.set_aside(0)
            self._held_at = time.monotonic()
            self._may_hold_tasks = allowance - (self._held_at - began)

    def commit(self, timeout: float) -> tuple[Counter[str], str | None]:
        """Returns the drops that could not be written down, and why."""
        self._ask(Task.COMMIT, timeout)
        return self._writer.unsaved_drops, self._writer.problem or self._transport.link.problem

    def flush(self, timeout: float) -> bool:
        return self._ask(Task.FLUSH, timeout)

    def wind_down(self, block: bool = True) -> None:
        """Exit has begun, and its deadline with it, but exit handlers may still record."""
        if self._winding_down is None and not self._closing and self._started.locked():
            self._has_new_events = False
            self._winding_down = PendingTask(Task.WIND_DOWN, self._exit_timeout)
            self._submit(self._winding_down)
        if block and (request := self._closing or self._winding_down):
            self._wait_at_exit(request)
            self._time_to_close = request.time_left()  # the host's other handlers use none of it

    def close(self, block: bool = True) -> None:
        """Commit, send and stop. The deadline runs from the first call."""
        if self._closing is None:  # else this may be a finalizer, for which our imports are gone
            process.notice_fork()
            ends_run = bool(self._recorder.run_so_far())
            self._writer.run_is_over = True
            has_news = self._has_new_events or ends_run
            late = self._exit_timeout * self._policy.late_event_share * has_news
            self._closing = PendingTask(Task.CLOSE, max(self._time_to_close, late))
            if self._started.locked() or uwsgi.will_fork() or ends_run:
                self._submit(self._closing)
            else:  # a forked child that never recorded
                self._finish(self._closing, True)
        if block:
            self._wait_at_exit(self._closing)

    def _wait_at_exit(self, request: PendingTask) -> None:
        if not request.ends_within(request.time_left() * self._policy.lock_wait_share):
            self._writer.set_aside(request.time_left())
            request.wait()

    def abandon(self) -> None:
        """Stop, committing and sending nothing more."""
        self._abandoned = True
        self.close(block=False)

    def halt(self) -> None:
        """The process is about to end: make it safe to leave the threads where they are."""
        self._writer.give_up(self._policy.write_patience)
        self._transport.link.endpoint.tls_work.halt(self._policy.tls_patience)

    def _ask(self, task: Task, timeout: float) -> bool:
        process.notice_fork()
        if self._closing:
            return False
        request = PendingTask(task, timeout)
        self._submit(request)
        return request.wait()

    def _start(self) -> None:
        if self._started.acquire(blocking=False):
            self._has_threads = spawn(self._send_forever) and spawn(self._commit_forever)

    def _announce(self, buffer: EventBuffer) -> None:
        self._writer.expect(buffer)
        if not self._writer.run_is_over:  # or else the last commit is on its way, or is the caller
            self._wake()

    def _run_changed(self) -> None:
        if not self._run_is_announced:
            self._run_is_announced = True
            self._wake()

    def _wake(self) -> None:
        self._has_new_events = True
        pools.hold_results()
        self._submit(PendingTask(Task.EVENT, self._policy.start_patience))

    def _submit(self, item: PendingTask) -> None:
        self._to_commit.put(item)
        if not uwsgi.will_fork():
            self._start()
            if self._has_threads or item.task in (Task.LOOK, Task.EVENT):
                return
        # Without threads the reports are kept for the next run: a request has no sure deadline.
        if self._committing_inline.acquire(blocking=False):
            try:
                for request in self._commit(0, item.time_left())[0]:
                    if request.task is Task.CLOSE:
                        self._to_send.put(PendingTask(Task.CLOSE))  # in case that thread did start
                    self._finish(request, False)
            finally:
                self._committing_inline.release()

    def _commit(self, wait: float, patience: float) -> tuple[list[PendingTask], bool]:
        """Wait for work, and commit. Returns the tasks, and whether to wake the sender."""
        requests = []
        with suppress(Empty):
            requests.append(self._to_commit.get(timeout=wait))
            while True:
                requests.append(self._to_commit.get_nowait())
        self._run_is_announced = False  # before the run's values are read
        unasked = requests and all(it.task in ONLY_IF_NEEDED for it in requests)
        if unasked and self._writer.is_up_to_date():
            return requests, False
        last_chances = (it.time_left() for it in requests if it.task in AT_EXIT)
        return requests, self._writer.commit(max([patience, *last_chances]))

    def _commit_forever(self) -> None:
        while True:
            wait = _time_to_tick(self._runtime.now(), self._policy.tick)
            requests, wake = self._commit(wait, self._policy.background_patience)
            # An event of a padded metric must not wake the sender, whose timing would show it.
            if wake:
                self._to_send.put(PendingTask(Task.LOOK))
            for request in requests:
                if request.task in AT_EXIT:
                    self._sender.hurry(request.time_left())
                if request.task in (Task.EVENT, Task.COMMIT):
                    request.finish(True)
                else:
                    self._to_send.put(request)
            if any(request.task is Task.CLOSE for request in requests):
                return
            if not self._allowed():
                time.sleep(_PAUSE_WHEN_OFF)

    def _send_forever(self) -> None:
        wait = self._policy.tick
        while True:
            try:
                request = self._to_send.get(timeout=min(wait, self._policy.tick))
            except Empty:
                request = PendingTask(Task.LOOK)
            result, wait = False, self._policy.send_gap[0]
            try:
                if self._writer.queue_is_empty() and request.task is not Task.FLUSH:
                    wait = self._policy.tick  # and the state's lock is left to others
                elif request.task is Task.LOOK:
                    wait = self._sender.send_one()
                elif request.task is Task.FLUSH:
                    result = self._sender.flush(request.deadline) and not self._writer.problem
                else:
                    self._sender.send_before_exit(request.deadline)
            except Exception as error:
                _log.debug("nothing was sent: %s", error)
                wait = self._policy.tick
            self._finish(request, result)
            if request.task is Task.CLOSE:
                return

    def _finish(self, request: PendingTask, result: bool) -> None:
        if request.task is Task.CLOSE:
            self._writer.give_up(self._policy.caller_patience)  # if the last commit failed
            process.forget(self)
        request.finish(result)
