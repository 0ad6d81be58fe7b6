"""The object that an app holds. What a client that is off does not need is imported on demand."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, Self

from deniable import _log
from deniable._host import process  # noqa: F401 (registers the exit handler early)
from deniable._policy import ClientPolicy
from deniable._runtime import Runtime
from deniable._source import ManifestFile
from deniable._state.consent import AGREED, Consent, as_choice, on_build_machine
from deniable._state.location import locate
from deniable_shared.errors import InputError

if TYPE_CHECKING:
    from deniable._host.worker import Worker
    from deniable._network.transport import Transport
    from deniable._state.agreement import Agreement
    from deniable._status_types import Status
    from deniable_shared.manifest import ManifestSource
    from deniable_shared.metric import Metric


class Client:
    """Records values, randomizes them on this device and uploads the reports in the background.

    Make one as the app starts. It closes itself at exit.

    >>> telemetry = Client("telemetry.toml", url="https://telemetry.example.com")
    >>> telemetry.ask()
    >>> telemetry.record("emoji", "🎉")

    Args:
        manifest: A path, or a file from `importlib.resources`.
        url: The aggregator's address. It is never contacted with a relay or a shuffler.
        consent: The default, until the user's choice is stored. None sends nothing, and True
            sends without asking, until the user opts out.
        state_dir: Holds a folder for each app. By default, the user's state folder.
        segment: A public label, sent in the clear with the metrics that declare it. Of a list,
            each metric takes the first that it declares.
        strict: Raise `ValueError` for a mistake, instead of counting it. For development.
        skip_ci: Stay off on build machines. By default, unless uploads go to loopback.
        exit_timeout: The most seconds that `close`, and so exit, may take.
        allow_http: Permit plain HTTP to another machine.
        ca_file: Trust the certificate authorities in this PEM file, instead of the system's.
    """

    _app: str | None = None
    _asks = True  # whether the app waits for a yes
    _worker: Worker | None = None
    _withheld: frozenset[str] = frozenset()  # the metrics that the worker runs without
    _runtime = Runtime()

    def __init__(
        self,
        manifest: ManifestSource,
        url: str,
        *,
        consent: bool | None = None,
        state_dir: str | os.PathLike[str] | None = None,
        segment: str | Sequence[str] | None = None,
        strict: bool = False,
        skip_ci: bool | None = None,
        exit_timeout: float = ClientPolicy.exit_timeout,
        allow_http: bool = False,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._url, self._allow_http, self._ca_file = url, allow_http, ca_file
        self._segments = _labels(segment)
        self._strict = strict
        self._closed = False
        self._before_close: list[Callable[[], None]] = []
        self._problem: str | None = None
        self._manifest: ManifestFile | None = None
        self._consent: Consent | None = None
        try:
            default = self._as_choice(consent)
            self._asks = not default
            self._manifest = ManifestFile.read(manifest)
            self._app = self._manifest.app()
            if skip_ci is None:
                skip_ci = not (on_build_machine() and self._uploads_to_loopback(self._manifest))
            self._consent = Consent(locate(self._app, state_dir), default, skip_ci)
            self._exit_timeout = _seconds(exit_timeout)
            if strict:  # mistakes must show on a developer's machine, where consent may be off
                from deniable._mistakes import check_segments

                check_segments(self._manifest.parse(), self._segments)
                self._transport(self._manifest)
            self._consent.start(self._runtime.policy.start_patience, self._runtime.now())
        except Exception as error:
            self._turn_off(error)
        self._follow_consent()

    @property
    def consent(self) -> Literal["on", "off", "unset"]:
        """The same as `status().consent`, for the price of reading one small file."""
        return self._consent.decision().consent if self._consent else "off"

    def ask(self) -> bool:
        """At a terminal, ask for consent if it is unset or outdated. True if it is then on.

        Any answer but yes is stored as a no. Ctrl-C and the end of input store nothing.
        """
        if self.consent != "off":
            from deniable import _prompt

            if _prompt.at_terminal() and (self.consent == "unset" or self._not_covered()):
                answer = _prompt.ask(self.status())
                if answer is not None and not self.set_consent(answer):
                    _prompt.say("Your answer could not be saved.\n")
        return self.consent == "on"

    def record(self, metric: str, value: object = None) -> None:
        """Report `value`, if consent is on and the budget allows. An event takes none.

        It never blocks or raises, and is safe in threads, coroutines, signal handlers and forks.
        """
        if self._strict and self._manifest:
            self._check_open()
            with suppress(ImportError):
                from deniable._mistakes import check_event

                check_event(self._manifest.parse(), metric, value)
        if worker := self._worker:
            try:  # noqa: SIM105 (`suppress` would double the cost of this call)
                worker.recorder.add(metric, value, self._runtime.now())
            except Exception:  # out of memory, or too deep in recursion
                pass

    def flush(self, timeout: float = 5) -> bool:
        """Send what is due now, ignoring back-off. True if none is left.

        Each upload is tried once. Those that wait for the day to end are not due.
        A closed client sends nothing, and returns False.
        """
        worker = self._follow_consent()
        return worker.flush(_seconds(timeout)) if worker else not self._closed

    def close(self) -> None:
        """Commit, send for at most `exit_timeout`, and stop. The next run sends the rest."""
        while self._before_close:
            self._before_close.pop()()
        self._closed = True
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def set_consent(self, consent: bool | None) -> bool:
        """Store the user's choice for every process of this app. None forgets it.

        A yes covers what the manifest collects now. A no deletes the reports that wait. False if
        the choice could not be stored, in which case a no still holds for this client.
        """
        choice = self._as_choice(consent)
        if self._consent is None:
            return False
        if choice is False:
            self._stop()
        try:
            self._consent.choose(choice, self._store_terms)
        except (OSError, ValueError):
            if self._strict:
                raise
            return False
        finally:
            self._follow_consent()
        return True

    def status(self) -> Status:
        """Consent, the budget spent and left, what was dropped, what waits, and a notice."""
        manifest = None
        try:
            manifest = self._manifest.parse() if self._manifest else None
        except (InputError, ImportError) as error:
            self._turn_off(error)
        worker = self._follow_consent()
        drops, problem = (
            worker.commit(self._runtime.policy.caller_patience) if worker else ({}, None)
        )
        runtime, problem = self._runtime, self._problem or problem or self._closed_problem()
        try:
            from deniable._status import read_status

            return read_status(
                runtime, manifest, self._consent, drops, problem, self._asks, self._segments
            )
        except ImportError as error:
            from deniable._status_types import bare_status

            self._turn_off(error)
            return bare_status(self._app, self._consent, self._problem, runtime.now())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._worker:
            self._worker.close(block=False)

    def _as_choice(self, consent: object) -> bool | None:
        if self._strict and not isinstance(consent, bool | None):
            from deniable._mistakes import check_choice

            check_choice(consent)
        return as_choice(consent)

    def _metric(self, name: str) -> Metric | None:
        """If it is declared. A client that is off does not parse its manifest to find out."""
        return self._manifest.parse().metrics.get(name) if self._worker and self._manifest else None

    def _closed_problem(self) -> str | None:
        return "the client is closed, so it records and sends nothing" if self._closed else None

    def _check_open(self) -> None:
        if problem := self._closed_problem():
            raise InputError(problem)

    def _uploads_to_loopback(self, manifest: ManifestFile) -> bool:
        """As an app's own tests do, which must work on a build machine."""
        from deniable._network.endpoint import is_loopback
        from deniable_shared.urls import split_url

        with suppress(InputError, ImportError):  # a client that is off does not look for mistakes
            return is_loopback(split_url(self._destination(manifest)).hostname)
        return False

    def _transport(self, manifest: ManifestFile) -> Transport:
        from deniable._network.endpoint import Endpoint
        from deniable._network.link import HttpLink

        parsed = manifest.parse()
        link = HttpLink(Endpoint(self._destination(manifest), self._allow_http, self._ca_file))
        if parsed.shuffler:
            from deniable._network.shuffled import ShuffledTransport

            return ShuffledTransport(link, parsed, self._runtime)
        if parsed.relay:
            from deniable._network.relayed import RelayedTransport

            return RelayedTransport(link, parsed, self._runtime)
        from deniable._network.transport import DirectTransport

        return DirectTransport(link, parsed, self._runtime)

    def _destination(self, manifest: ManifestFile) -> str:
        via = manifest.parse().shuffler or manifest.parse().relay
        return via.url if via else self._url

    def _follow_consent(self) -> Worker | None:
        """Start the worker if it should run. Once running, it reads the choice for itself."""
        earlier = self._worker
        if earlier and self._withheld and self._withheld - self._not_covered():
            earlier.commit(self._runtime.policy.caller_patience)
            self._worker = None  # a new yes has come, and the next worker takes in what it covers
            try:
                return self._start_worker(earlier)
            finally:
                earlier.abandon()
        return earlier or self._start_worker()

    def _start_worker(self, earlier: Worker | None = None) -> Worker | None:
        if self._closed or self._problem or not self._manifest:
            return None
        try:
            if self._consent and self._consent.is_on():
                from deniable._host.worker import Worker

                transport = self._transport(self._manifest)
                if self._consent.decision() == AGREED:
                    self._agreement().settle()
                ask_again = self._manifest.parse().ask_again
                self._withheld = self._not_covered() if ask_again else frozenset()
                manifest = self._manifest.narrowed(self._agreement().covered())
                # If two threads get here, the worker that loses is idle until exit closes it.
                settings = self._segments, self._exit_timeout, self._runtime
                self._worker = Worker(manifest, self._consent, transport, *settings, earlier)
        except Exception as error:
            self._turn_off(error)
        return self._worker

    def _agreement(self) -> Agreement:
        from deniable._state.agreement import Agreement

        assert self._consent
        assert self._manifest
        return Agreement(self._consent, self._manifest.parse(), self._runtime)

    def _store_terms(self) -> None:
        try:
            agreement = self._agreement()
        except Exception:  # this client cannot start, so it has nothing to agree to
            return
        agreement.store()

    def _not_covered(self) -> frozenset[str]:
        with suppress(Exception):  # a client that cannot start has said why
            return self._agreement().not_covered()
        return frozenset()

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.abandon()

    def _turn_off(self, error: Exception) -> None:
        if self._strict and not isinstance(error, ImportError):  # which is nobody's mistake
            raise error
        if self._problem is None:
            self._problem = _log.warn_off(error)


def _labels(segment: object) -> tuple[object, ...]:
    labels = segment if isinstance(segment, list | tuple) else [segment]
    return tuple(label for label in labels if label is not None)


def _seconds(timeout: float | None) -> float:
    """Something that a lock can wait for, even from None, infinity or NaN."""
    longest = ClientPolicy.max_timeout
    return longest if timeout is None else min(max(0, timeout), longest)
